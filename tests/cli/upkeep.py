"""The table that the tests of maintenance share: db.t (id, g, s), where g is id % 2 unless a test says so."""

import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def create(calve, version=2, partition="", properties="", table="db.t"):
    settings = [f"'format-version'='{version}'", *([properties] if properties else [])]
    if version > 1:
        settings += ["'write.delete.mode'='merge-on-read'"]
    layout = f"PARTITIONED BY ({partition})" if partition else ""
    calve.sql(
        f"CREATE TABLE {table} (id BIGINT, g BIGINT, s STRING) {layout} TBLPROPERTIES ({', '.join(settings)})"
    )


def insert(calve, *batches, table="db.t"):
    """One commit for each batch of ids."""
    values = [", ".join(f"({i}, {i % 2}, 'row {i}')" for i in batch) for batch in batches]
    calve.sql(";".join(f"INSERT INTO {table} VALUES {rows}" for rows in values))


def parquet(calve, rows):
    path = calve.cwd / "input.parquet"
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def upsert(calve, rows, key="id,g"):
    calve.run("upsert", "db.t", parquet(calve, rows), "--key", key)


def delete_keys(calve, keys):
    calve.run("delete-keys", "db.t", parquet(calve, keys), "--key", ",".join(keys[0]))


def one(calve, *args, code=0):
    """The record that a command prints."""
    return calve.run("--format", "json", *args, code=code).json()


def ids(calve, source="db.t"):
    return calve.column(f"SELECT id FROM {source} ORDER BY id")


def snapshots(calve):
    return calve.sql("SELECT * FROM db.t.snapshots ORDER BY committed_at")


def data_files(calve):
    return sorted(map(Path, calve.column("SELECT file_path FROM db.t.data_files")))


def location(calve):
    (folder,) = [path.parent for path in calve.warehouse.glob("db*/t/metadata")]
    return folder


def files_on_disk(calve):
    return {path for path in calve.warehouse.rglob("*") if path.is_file() and "catalog.db" not in path.name}


def metadata_file(calve, name="t"):
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as catalog:
        query = "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?"
        return Path(catalog.execute(query, [name]).fetchone()[0].removeprefix("file:"))


def edit_metadata(calve, **members):
    path = metadata_file(calve)
    path.write_text(json.dumps(json.loads(path.read_text()) | members))


def age(*paths, days=4):
    for path in paths:
        os.utime(path, (time.time() - days * 86400,) * 2)


def stray(path, days_old=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("stray")
    age(path, days=days_old)
    return path
