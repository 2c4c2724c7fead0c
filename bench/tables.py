"""Builds the tables once, outside the checkout, and hands out disposable forks of them."""

import fcntl
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import duckdb

from bench.manifests import LiveFile, live_files, local_path
from bench.workloads import CDC_KEYS, KEY, LIVE_ROWS, MIXED_KEYS, POSITION_DELETES, Workload
from peers.bridge import Bridge
from peers.java import Spark
from peers.native import quoted

CACHE = Path(os.environ.get("CALVE_BENCH") or Path.home() / ".cache" / "calve" / "bench").absolute()
# Raise the number when the recipe changes: everything cached depends on it.
BUILT = CACHE / "tables-1"
LINEITEM = BUILT / "lineitem"
MERGE_SOURCE = BUILT / "merge-source.parquet"
ORIGINALS = BUILT / "warehouse"
GENERATED_ROWS = f"read_parquet({quoted(LINEITEM / '*.parquet')})"
TABLE = "bench.lineitem"


def ensure_built() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (BUILT / "complete").exists():
            print(f"Building the tables in {BUILT}; this takes a few minutes, once.", file=sys.stderr)
            shutil.rmtree(BUILT, ignore_errors=True)
            _generate()
            with closing(Bridge(tuned=True)) as bridge:
                _write_tables(Spark(bridge, ORIGINALS))
            (BUILT / "complete").touch()


def kept(name: str, build: Callable[[Path], None]) -> Path:
    """A folder of the cache, which `build` fills the first time. The name must change with the recipe."""
    folder = CACHE / name
    if not (folder / "complete").exists():
        print(f"Building {folder}, once.", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "complete").touch()
    return folder


def _generate() -> None:
    generator = Path(sys.executable).with_name("tpchgen-cli")
    options = ["--scale-factor=1", "--tables=lineitem", "--parts=8", "--quiet", f"--output-dir={BUILT}"]
    subprocess.run([str(generator), "parquet", *options], check=True)
    duckdb.execute(f"""COPY (
        SELECT * REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity)
        FROM {GENERATED_ROWS} WHERE l_partkey % 10 = 1
        UNION ALL
        SELECT * REPLACE (l_orderkey + 6000000 AS l_orderkey) FROM {GENERATED_ROWS} WHERE l_partkey % 100 = 2
    ) TO {quoted(MERGE_SOURCE)}""")


def _write_tables(spark: Spark) -> None:
    spark.sql(
        # One task, and so one data file, for each generated file.
        "SET spark.sql.files.openCostInBytes = 1g",
        "SET spark.sql.files.maxPartitionBytes = 1g",
        f"CREATE TEMPORARY VIEW generated USING parquet OPTIONS (path {quoted(LINEITEM)})",
        *(f"CREATE TABLE bench.{name} USING iceberg AS SELECT * FROM generated" for name in LIVE_ROWS),
        "ALTER TABLE bench.mixed SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
        f"DELETE FROM bench.mixed WHERE {POSITION_DELETES}",
    )
    for table, where, file in (
        ("bench.mixed", MIXED_KEYS, "l_partkey // 100 % 20"),
        ("bench.cdc", CDC_KEYS, "l_partkey // 6 % 200"),
    ):
        key = ", ".join(KEY)
        batches = f"""SELECT list(struct_pack({key}) ORDER BY {key}) FROM {GENERATED_ROWS}
                      WHERE {where} GROUP BY {file} ORDER BY {file}"""
        for (keys,) in duckdb.execute(batches).fetchall():
            spark.delete_keys(table, keys)


class Fork:
    """A warehouse whose one table starts from an original's files and writes new ones in its own folder."""

    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse
        self.folder = warehouse / "lineitem"
        self._inherited: set[str] = set()
        warehouse.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ORIGINALS / "catalog.db", warehouse / "catalog.db")

    def restore(self, workload: Workload) -> None:
        original = _metadata_file(ORIGINALS, workload.table)
        self._inherited = {file.local for file in live_files(original)}
        metadata = json.loads(original.read_bytes())
        metadata["location"] = str(self.folder)
        metadata["metadata-log"] = []
        metadata["properties"] |= {
            f"write.{verb}.mode": workload.mode for verb in ("delete", "update", "merge")
        }
        shutil.rmtree(self.folder, ignore_errors=True)
        (self.folder / "metadata").mkdir(parents=True)
        (self.folder / "data").mkdir()
        path = self.folder / "metadata" / f"00000-{uuid.uuid4()}.metadata.json"
        path.write_text(json.dumps(metadata))
        self.point_at(path)

    def point_at(self, metadata_file: Path) -> None:
        with closing(sqlite3.connect(self.warehouse / "catalog.db")) as catalog, catalog:
            catalog.execute("DELETE FROM iceberg_tables")
            catalog.execute(
                "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) "
                "VALUES ('default', ?, ?, ?)",
                (*TABLE.split("."), str(metadata_file)),
            )

    def metadata_file(self) -> Path:
        return _metadata_file(self.warehouse, TABLE.split(".")[1])

    def files(self) -> list[LiveFile]:
        return list(live_files(self.metadata_file()))

    def new_files(self) -> list[LiveFile]:
        """The data and delete files committed since the restore."""
        return [file for file in self.files() if file.local not in self._inherited]

    def remove_new_files(self) -> None:
        """DuckDB puts its delete files beside the original's data files, where a restore leaves them."""
        for file in self.new_files():
            Path(file.local).unlink()


def _metadata_file(warehouse: Path, name: str) -> Path:
    with closing(sqlite3.connect(warehouse / "catalog.db")) as catalog:
        query = "SELECT metadata_location FROM iceberg_tables WHERE table_name = ?"
        return local_path(catalog.execute(query, (name,)).fetchone()[0])
