"""Calve maintains tables that its peers wrote, and they read what it leaves."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peers.residue import residue
from peers.spelling import assert_same_rows

COLUMNS = {"id": "long", "g": "long", "s": "string"}
NOW = ["--older-than", "0s"]


def numbered(ids, text="row"):
    return [{"id": i, "g": i % 2, "s": f"{text} {i}"} for i in ids]


def stream_into(java, version, partition_by):
    """Appends, upserts and deletes as a streaming writer does."""
    java.create("db.t", COLUMNS, {"format-version": str(version)}, partition_by)
    java.append("db.t", numbered(range(50)))
    java.append("db.t", numbered(range(50, 100)))
    java.upsert("db.t", numbered(range(40, 60), "newer"), ["id", "g"])
    java.upsert("db.t", numbered(range(55, 110, 5), "newest"), ["id", "g"])
    java.delete_keys("db.t", [{"id": i, "g": i % 2} for i in range(0, 100, 7)])
    return java.rows("db.t")


def history(java):
    return [snapshot["snapshot-id"] for snapshot in java.metadata("db.t")["snapshots"]]


@pytest.mark.parametrize(("version", "partition_by"), [(2, []), (2, ["g"]), (3, ["g"])])
def test_every_peer_agrees_after_each_step(calve, java, pyiceberg, duckdb, version, partition_by):
    rows = stream_into(java, version, partition_by)
    with pytest.raises(ValueError, match="equality deletes"):
        pyiceberg.rows("db.t")
    past = {snapshot: java.rows("db.t", snapshot) for snapshot in history(java)}
    for step in (
        ["convert-deletes"],
        ["rewrite-manifests"],
        ["expire", *NOW, "--retain-last", "4"],
        ["compact", "--zorder", "id,s"],
        ["remove-orphans", *NOW, "--force"],
    ):
        calve.run(*step, "db.t")
        for peer in (java, pyiceberg, duckdb):
            assert_same_rows(peer.rows("db.t"), rows)
        for snapshot in history(java):
            assert_same_rows(java.rows("db.t", snapshot), past.get(snapshot, rows))
    assert len(history(java)) == 5
    java.delete_keys("db.t", [{"id": 1, "g": 1}])
    calve.run("maintain", "db", *NOW)
    assert_same_rows(java.rows("db.t"), [row for row in rows if row["id"] != 1])


def test_java_goes_on_writing_a_table_after_an_erasure(calve, java):
    rows = stream_into(java, 2, ["g"])
    secret = [{"id": 500, "g": 0, "s": "zzsecret"}]
    java.upsert("db.t", secret, ["id", "g"])
    java.upsert("db.t", [{**secret[0], "s": "zzlater"}], ["id", "g"])
    assert residue(calve.warehouse, [b"zzsecret"])
    calve.run("erase", "db.t", "--where", "id = 500", "--yes")
    assert residue(calve.warehouse, [b"zzsecret", b"zzlater"]) == []
    assert_same_rows(java.rows("db.t"), rows)
    java.append("db.t", numbered([600]))
    assert_same_rows(java.rows("db.t"), rows + numbered([600]))
    assert all(java.rows("db.t", snapshot) for snapshot in history(java))


def test_erase_deletes_the_files_that_pyicebergs_expiry_leaves(calve, pyiceberg):
    rows = pa.Table.from_pylist([*numbered([1]), {"id": 2, "g": 0, "s": "zzsecret"}])
    table = pyiceberg.create("db.t", rows.schema)
    table.append(rows)
    table.delete("id = 2")
    table.maintenance.expire_snapshots().by_id(table.snapshots()[0].snapshot_id).commit()
    assert ".parquet" in {path.suffix for path in residue(calve.warehouse, [b"zzsecret"])}
    calve.run("erase", "db.t", "--where", "id = 2", "--yes")
    assert (residue(calve.warehouse, [b"zzsecret"]), pyiceberg.rows("db.t")) == ([], numbered([1]))


def test_sparks_shared_position_deletes_become_one_a_file(calve, spark, java, duckdb):
    spark.sql(
        "CREATE TABLE db.t (id BIGINT) TBLPROPERTIES "
        "('write.delete.mode'='merge-on-read', 'write.delete.granularity'='partition')",
        "INSERT INTO db.t SELECT * FROM range(0, 30, 1, 3)",
        "DELETE FROM db.t WHERE id % 10 = 1",
        "DELETE FROM db.t WHERE id IN (2, 12)",
    )
    rows = java.rows("db.t")
    calve.sql("CALL system.rewrite_position_delete_files('db.t')")
    assert calve.column("SELECT record_count FROM db.t.delete_files ORDER BY 1") == [1, 2, 2]
    for peer in (java, duckdb):
        assert_same_rows(peer.rows("db.t"), rows)


def test_peers_read_and_prune_added_files(calve, java, spark, pyiceberg, tmp_path):
    java.create("db.t", {**COLUMNS, "d": "double", "tags": ["string"]}, partition_by=["g"])
    rows = [{**row, "d": row["id"] / 2, "tags": [row["s"]]} for row in numbered(range(6), "long text " * 3)]
    for g in (0, 1):
        (folder := tmp_path / "hive" / f"g={g}").mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(rows[g::2]).drop_columns("g"), folder / "part-0.parquet")
    calve.run("add-files", "db.t", "hive")
    for peer in (spark, pyiceberg):  # Java's generic reader ignores name mappings
        assert_same_rows(peer.rows("db.t"), rows)
    assert pyiceberg.rows("db.t", f"s = '{rows[5]['s']}'") == [rows[5]]
    assert len(pyiceberg.table("db.t").scan("d > 2.0").plan_files()) == 1
