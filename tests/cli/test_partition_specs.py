"""Partition specs that Calve cannot evaluate, or whose source column has gone."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from staging import Stage


@pytest.mark.parametrize("kind, value", [("STRING", "a"), ("INT", "7"), ("DATE", "2024-02-29")])
def test_a_key_that_only_the_partition_holds_still_deletes_after_its_column_is_dropped(calve, kind, value):
    """Hive's files lack their partition columns."""
    folder = calve.cwd / "hive" / f"p={value}"
    folder.mkdir(parents=True)
    pq.write_table(pa.table({"id": pa.array([1, 2, 3], pa.int32())}), folder / "part-0.parquet")
    calve.sql(f"CREATE TABLE db.t (id INT, p {kind}) PARTITIONED BY (p)")
    calve.run("add-files", "db.t", "hive")
    keys = calve.write_jsonl("keys.jsonl", calve.sql("SELECT * FROM db.t WHERE id = 2"))
    calve.run("delete-keys", "db.t", keys, "--key", "id,p")

    calve.sql("ALTER TABLE db.t DROP PARTITION FIELD p; ALTER TABLE db.t DROP COLUMN p")
    assert calve.column("SELECT id FROM db.t ORDER BY id") == [1, 3]
    calve.sql("DELETE FROM db.t WHERE id = 3")
    assert calve.column("SELECT id FROM db.t") == [1]


@pytest.fixture
def stage(calve):
    """One file, under a transform of both columns."""
    stage = Stage(calve)
    stage.sql("DELETE FROM $t; ALTER TABLE $t ADD PARTITION FIELD bucket(1, id)")
    stage.insert(1, 2, 3)
    with stage.metadata() as document:
        (field,) = document["partition-specs"][-1]["fields"]
        del field["source-id"]
        field |= {"transform": "zorder", "source-ids": [1, 2]}
    return stage


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO db.t VALUES (4, 'v4')",
        "DELETE FROM db.t WHERE id = 2",
        "UPDATE db.t SET v = 'elsewhere' WHERE id = 2",
        "CALL system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))",
    ],
)
def test_no_data_file_is_written_under_an_unknown_transform(calve, stage, statement):
    assert "unknown partition transform zorder" in calve.fails("sql", statement)
    assert stage.rows() == [1, 2, 3]


def test_rows_under_an_unknown_transform_can_be_masked_or_dropped(stage):
    stage.sql("DELETE FROM $t WHERE id = 2", "--mode", "merge-on-read")
    assert stage.rows() == [1, 3]
    stage.sql("DELETE FROM $t WHERE id < 9")
    assert stage.rows() == []


def test_an_update_claims_no_sort_order_that_calve_cannot_evaluate(calve):
    stage = Stage(calve, ids=[1])
    stage.sql("DELETE FROM $t; ALTER TABLE $t WRITE ORDERED BY id")
    stage.insert(1, 2, 3)
    with stage.metadata() as document:
        (field,) = document["sort-orders"][-1]["fields"]
        del field["source-id"]
        field |= {"transform": "zorder", "source-ids": [1, 2]}
    assert calve.column("SELECT sort_order_id FROM db.t.files") == [1]
    stage.sql("UPDATE $t SET v = 'elsewhere' WHERE id = 2")
    assert calve.column("SELECT sort_order_id FROM db.t.files") == [0]
