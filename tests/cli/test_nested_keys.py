"""Equality deletes whose key is a field of a struct."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def write(calve):
    calve.sql(
        "CREATE TABLE db.t (n INT, who STRUCT<id: INT, name: STRING NOT NULL>);"
        "INSERT INTO db.t VALUES (1, struct(7, 'a')), (2, struct(8, 'b')), (3, struct(NULL, 'c'))"
    )

    def write_keys(ending, who):
        if ending == "parquet":
            pq.write_table(pa.Table.from_pylist([{"who": who}]), calve.cwd / "keys.parquet")
        else:
            calve.write_jsonl("keys.jsonl", [{"who": who}])
        return f"keys.{ending}"

    return write_keys


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
@pytest.mark.parametrize("who", [{"id": 7}, {"id": 7, "name": "any"}])
def test_a_file_of_keys_may_hold_the_structs_other_fields(calve, write, ending, who):
    calve.run("delete-keys", "db.t", write(ending, who), "--key", "who.id")
    assert calve.column("SELECT n FROM db.t ORDER BY n") == [2, 3]


@pytest.mark.parametrize("command", ["delete-keys", "upsert"])
def test_a_file_without_the_key_field_is_refused_and_not_read_as_null(calve, write, command):
    message = calve.fails(command, "db.t", write("parquet", {"name": "a"}), "--key", "who.id")
    assert "keys.parquet" in message and "no field id" in message
    assert calve.column("SELECT n FROM db.t ORDER BY n") == [1, 2, 3]
