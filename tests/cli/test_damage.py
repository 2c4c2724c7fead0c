"""A table's file that is missing or cut short stops a change, with one message that names it."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("version, file_format", [(2, "parquet"), (3, "avro")])
def test_a_damaged_file_is_named_and_nothing_changes(calve, version, file_format):
    calve.sql(
        f"CREATE TABLE db.t TBLPROPERTIES ('format-version'='{version}', "
        f"'write.format.default'='{file_format}') AS SELECT id, 0 AS n FROM range(10);"
        "DELETE FROM db.t WHERE id = 5",
        *["--mode", "merge-on-read"],
    )
    calve.run("delete-keys", "db.t", calve.write_jsonl("keys.jsonl", [{"id": 3}]), "--key", "id")
    paths = [
        *calve.column("SELECT file_path FROM db.t.files UNION ALL SELECT path FROM db.t.manifests"),
        *calve.column("SELECT manifest_list FROM db.t.snapshots ORDER BY committed_at DESC LIMIT 1"),
        calve.rows("describe", "db.t")[0]["metadata_file"],
    ]
    assert len(paths) == 8
    for path in map(Path, paths):
        content = path.read_bytes()
        for damaged in (None, content[: len(content) // 2]):
            if damaged:
                path.write_bytes(damaged)
            else:
                path.unlink()
            before = set(calve.warehouse.rglob("*"))
            message = calve.fails("sql", "UPDATE db.t SET n = 1 WHERE id = 1")
            assert str(path) in message and message.count("\n") == 1
            assert set(calve.warehouse.rglob("*")) == before
        path.write_bytes(content)
    assert calve.column("SELECT id FROM db.t WHERE n = 0") == [0, 1, 2, 4, 6, 7, 8, 9]
