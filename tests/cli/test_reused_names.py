"""A file without field ids is read by name, so a name that it uses must not pass to another column."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peers.gate import GATE, race

CREATE = "CREATE TABLE db.t (k BIGINT, s STRING, p STRUCT<x: BIGINT, y: BIGINT>, unused INT)"
REUSES = [
    ("RENAME COLUMN k TO j", "ADD COLUMN k BIGINT", "k", [None, None]),
    ("DROP COLUMN s", "ADD COLUMN s STRING", "s", [None, None]),
    ("DROP COLUMN s", "RENAME COLUMN k TO s", "s", [1, 3]),
    ("RENAME COLUMN p.x TO z", "ADD COLUMN p.x BIGINT", "p.x", [None, None]),
]


def adopt(calve):
    path = calve.cwd / "plain.parquet"
    points = [{"x": n, "y": -n} for n in (1, 2, 3)]
    pq.write_table(pa.table({"k": [1, 2, 3], "s": ["a", "b", "c"], "p": points}), path)
    calve.run("add-files", "db.t", path)


@pytest.fixture
def adopted(calve):
    calve.sql(CREATE)
    adopt(calve)
    calve.run("delete-keys", "db.t", calve.write_jsonl("k.jsonl", [{"k": 2}]), "--key", "k")
    return calve


@pytest.mark.parametrize(("frees", "takes", "column", "values"), REUSES)
def test_a_name_is_reused_only_once_the_files_have_ids(adopted, frees, takes, column, values):
    adopted.sql(f"ALTER TABLE db.t {frees}")
    message = adopted.fails("sql", f"ALTER TABLE db.t {takes}")
    assert f"cannot reuse the name {column[-1]}" in message and "plain.parquet" in message
    adopted.run("compact", "db.t", "--rewrite-all")
    adopted.sql(f"ALTER TABLE db.t {takes}")
    assert adopted.column(f"SELECT {column} FROM db.t ORDER BY 1") == values


def test_a_name_that_no_file_uses_is_free(adopted):
    adopted.sql("ALTER TABLE db.t DROP COLUMN unused; ALTER TABLE db.t ADD COLUMN unused STRING")
    assert adopted.column("SELECT k FROM db.t WHERE unused IS NULL ORDER BY k") == [1, 3]


def test_a_tag_keeps_its_files_names(adopted):
    adopted.sql("ALTER TABLE db.t CREATE TAG kept; ALTER TABLE db.t DROP COLUMN s")
    adopted.run("compact", "db.t", "--rewrite-all")
    assert "tag kept: cannot reuse" in adopted.fails("sql", "ALTER TABLE db.t ADD COLUMN s STRING")


def test_a_file_that_arrives_meanwhile_keeps_its_names(calve):
    calve.sql(CREATE)
    text = (
        "BEGIN; ALTER TABLE db.t RENAME COLUMN k TO j; ALTER TABLE db.t ADD COLUMN k BIGINT;"
        f"SELECT count(*) FROM '{GATE}'; COMMIT"
    )
    result = race(calve, ["sql", text], [{"a": 1}], lambda: adopt(calve))
    assert "cannot reuse the name k" in result.stderr, result
    assert calve.column("SELECT k FROM db.t ORDER BY k") == [1, 2, 3]
