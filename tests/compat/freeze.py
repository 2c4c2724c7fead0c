"""Fills a release's folder with what the present build writes and prints."""

import json
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastavro

from compat import transcript
from peers import places
from peers.bridge import Bridge
from peers.command import Calve
from peers.java import Java
from peers.spelling import assert_same_rows

ON_READ = ", ".join(f"'write.{verb}.mode'='merge-on-read'" for verb in ("delete", "update", "merge"))
TABLES = {
    "v1": "(id BIGINT, s STRING) PARTITIONED BY (truncate(4, id)) TBLPROPERTIES ('format-version'='1')",
    "v2": f"(id BIGINT, s STRING) TBLPROPERTIES ({ON_READ})",
    "v3": f"(id BIGINT, s STRING) TBLPROPERTIES ('format-version'='3', {ON_READ})",
    "avro": f"(id BIGINT, s STRING) TBLPROPERTIES ('write.format.default'='avro', {ON_READ})",
    "damaged": "(id BIGINT, s STRING)",
    "types": "(b BOOLEAN, i INT, f FLOAT, d DOUBLE, n DECIMAL(9, 2), day DATE, t TIME, at TIMESTAMP, "
    "wall TIMESTAMP_NTZ, u UUID, x BINARY, l ARRAY<INT>, m MAP<STRING, INT>, r STRUCT<a: INT>)",
}
TYPED_ROW = (
    "true, -1, 1.5F, double('NaN'), 12.30, DATE '2024-01-31', TIME '08:00:01', TIMESTAMP '2024-01-31 08:00', "
    "TIMESTAMP_NTZ '1969-12-31 23:59:59.5', UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7', X'0aff', "
    "array(1, NULL), map('k', 2), named_struct('a', 3)"
)
INPUTS = {
    "changed.csv": "id,s\n4,upserted\n7,new\n",
    "keys.jsonl": '{"id": 5}\n',
    "rules.yaml": "rules:\n  - unique: [id]\n  - range: id\n    min: 0\n    max: 99\n",
}
# Sizes, layouts, advice and wording may all improve.
FREE_NAMES = {"cause", "reason", "message", "advice", "snapshots_expired"}
FREE_PARTS = {"bytes", "files", "manifests"}


def make_relative(folder: Path) -> None:
    """Calve records the absolute paths of a new table and of metadata files. Others follow the table's."""
    here = f"{folder}/"
    for path in folder.rglob("*.metadata.json"):
        path.write_text(path.read_text().replace(here, ""))
    with closing(sqlite3.connect(folder / "warehouse/catalog.db", isolation_level=None)) as catalog:
        for column in ("metadata_location", "previous_metadata_location"):
            catalog.execute(f"UPDATE iceberg_tables SET {column} = replace({column}, ?, '')", [here])
        catalog.execute("VACUUM")


def check_relative(folder: Path) -> None:
    for path in folder.rglob("*.*"):
        with path.open("rb") as file:
            contents = repr(list(fastavro.reader(file)) if path.suffix == ".avro" else file.read())
        if folder.name in contents:
            raise SystemExit(f"{path} holds a path of this machine")


def damage(calve: Calve) -> None:
    """Brings three rows back, by a planner that overlooks equality deletes. One finding is left open."""
    faulty = replace(calve, binary=places.tool_path("calve-faulty"))
    faulty = faulty.with_env(CALVE_FAULT="plan-drop-equality-delete")
    for key, remedy in ((1, "repair --yes --finding"), (3, "audit --accept"), (5, "")):
        calve.run("delete-keys", "db.damaged", "-", "--key", "id", stdin=f"id\n{key}\n")
        faulty.sql(f"DELETE FROM db.damaged WHERE id = {key + 1}", "--verify", "off")
        (finding,) = calve.run("audit", "db.damaged", "--format", "json", code=3).json()["findings"]
        if remedy:
            calve.run(*remedy.split(), finding["id"], "db.damaged")


def fill_tables(calve: Calve) -> None:
    for name, text in INPUTS.items():
        calve.write(name, text)
    calve.sql(f"INSERT INTO db.types VALUES ({TYPED_ROW})")
    for name in ("v1", "v2", "v3", "avro", "damaged"):
        calve.sql(f"INSERT INTO db.{name} SELECT id, concat('row ', id) FROM range(1, 7)")
    for table in ("db.v1", "db.v2", "db.v3", "db.avro"):
        calve.sql(f"ALTER TABLE {table} CREATE TAG loaded")
        calve.sql(f"DELETE FROM {table} WHERE id = 2", "--record-condition")
        calve.sql(f"UPDATE {table} SET s = 'updated' WHERE id = 3")
        if table != "db.v1":
            calve.run("upsert", table, "changed.csv", "--key", "id", "--commit-id", "batch-1")
            calve.run("delete-keys", table, "keys.jsonl", "--key", "id")
    calve.run("check", "db.v2", "--rules", "rules.yaml", "--enforce")
    damage(calve)


def check_with_java(calve: Calve) -> None:
    bridge = Bridge()
    try:
        for name in TABLES:
            newest = max(calve.cwd.glob(f"warehouse/db/{name}/metadata/*.metadata.json"))
            rows = Java(bridge, calve.cwd).rows(newest)
            assert_same_rows(rows, calve.sql(f"SELECT * FROM db.{name}"))
    finally:
        bridge.close()


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def freeze(release: Path, folder: Path) -> None:
    calve = replace(Calve.in_scratch(places.BINARY, folder), warehouse=Path("warehouse"))
    for name, definition in TABLES.items():
        calve.sql(f"CREATE TABLE db.{name} {definition}")
    make_relative(folder)
    fill_tables(calve)
    make_relative(folder)
    check_relative(folder)
    check_with_java(calve)
    shutil.copytree(places.ROOT / "include", folder / "include")
    shutil.copy(places.ROOT / "src/api/exports.txt", folder)
    with tarfile.open(release / "frozen.tar.xz", "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def promise(first: Any, second: Any, name: str = "") -> Any:
    """What two runs have in common."""
    if name in FREE_NAMES or (FREE_PARTS & set(name.split("_"))):
        return transcript.ANY
    if isinstance(first, dict):
        return {key: promise(first[key], second[key], key) for key in first}
    if isinstance(first, list):
        return [promise(*pair) for pair in zip(first, second, strict=True)]
    return first if first == second else transcript.ANY


def record(release: Path, title: str, exchanges: list[transcript.Exchange]) -> str:
    lines = [f"# {title}"]
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        twins = [transcript.thaw(release, places.BINARY, Path(folder)) for folder in (one, other)]
        for exchange in exchanges:
            lines.append(f"$ {exchange.command}")
            outputs = [map(transcript.value_of, transcript.play(twin, exchange.command)) for twin in twins]
            for value in map(promise, *outputs):
                lines.append(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return "\n".join(lines) + "\n"


def main() -> None:
    release = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        freeze(release, Path(folder))
    blocks = [record(release, *each) for each in transcript.read(release).items()]
    (release / "commands.txt").write_text("\n".join(blocks), encoding="utf-8")


if __name__ == "__main__":
    main()
