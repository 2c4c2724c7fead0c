"""The rest of sql/known_bugs.sql: cases that need a second engine, or files that Calve would not write."""

import fastavro
import pytest

from peers.gate import GATE, race
from peers.spelling import assert_same_rows


def renumber_deletes(calve, sequence):
    """Makes the table what it would be, had its delete files been committed with that sequence number."""
    path = calve.column("SELECT manifest_list FROM db.t.snapshots ORDER BY committed_at")[-1]
    with open(path.removeprefix("file:"), "r+b") as file:
        reader = fastavro.reader(file)
        manifests = list(reader)
        for manifest in manifests:
            if manifest["content"] == 1:
                manifest["sequence_number"] = manifest["min_sequence_number"] = sequence
        file.seek(0)
        file.truncate()
        fastavro.writer(file, reader.writer_schema, manifests)


def assert_both_read(calve, java, rows):
    assert_same_rows(java.rows("db.t"), rows)
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)


@pytest.mark.parametrize("version", [2, 3])
def test_a_position_delete_applies_to_a_file_of_its_own_commit(calve, java, version):
    """commandprompt/pgcolumnar#643"""
    calve.sql(f"CREATE TABLE db.t (id INT) TBLPROPERTIES ('format-version'='{version}')")
    calve.sql(
        "INSERT INTO db.t VALUES (11), (12), (13); DELETE FROM db.t WHERE id = 12", "--mode", "merge-on-read"
    )
    renumber_deletes(calve, 1)
    assert_both_read(calve, java, [{"id": 11}, {"id": 13}])
    calve.sql("DELETE FROM db.t WHERE id = 13")
    assert_both_read(calve, java, [{"id": 11}])


def test_a_narrow_key_is_widened_to_meet_a_promoted_column(calve, java):
    """apache/doris#68267"""
    java.create("db.t", {"k": "int"})
    java.delete_keys("db.t", [{"k": None}])
    calve.sql(
        "ALTER TABLE db.t ALTER COLUMN k TYPE BIGINT;"
        "INSERT INTO db.t VALUES (NULL), (3), (6000000000); INSERT INTO db.t VALUES (4)"
    )
    renumber_deletes(calve, 3)
    assert_both_read(calve, java, [{"k": 3}, {"k": 6000000000}, {"k": 4}])
    calve.sql("DELETE FROM db.t WHERE k = 3")
    assert_both_read(calve, java, [{"k": 6000000000}, {"k": 4}])


@pytest.mark.parametrize("version", [2, 3])
def test_masks_are_written_under_the_spec_of_their_files(calve, java, version):
    """duckdb/duckdb-iceberg#1274"""
    day = "DATE '2024-05-06'"
    calve.sql(
        "CREATE TABLE db.t (id INT, s STRING, d DATE) PARTITIONED BY (month(d)) "
        f"TBLPROPERTIES ('format-version'='{version}');"
        f"INSERT INTO db.t VALUES (1, 'a', {day}), (2, 'b', {day}), (3, 'c', {day});"
        "ALTER TABLE db.t REPLACE PARTITION FIELD month(d) WITH day(d);"
        "DELETE FROM db.t WHERE id = 1; UPDATE db.t SET s = 'z' WHERE id = 2",
        *["--mode", "merge-on-read"],
    )
    assert_both_read(
        calve, java, [{"id": 2, "s": "z", "d": "2024-05-06"}, {"id": 3, "s": "c", "d": "2024-05-06"}]
    )


def test_a_delete_under_another_partitioned_spec_leaves_the_older_rows(calve, java):
    """apache/iceberg#17018"""
    calve.sql(
        "CREATE TABLE db.t (region STRING, id INT) PARTITIONED BY (region);"
        "INSERT INTO db.t VALUES ('east', 1), ('east', 2), ('east', 3);"
        "ALTER TABLE db.t REPLACE PARTITION FIELD region WITH bucket(1, id)"
    )
    java.delete_keys("db.t", [{"id": 1}])
    calve.sql("DELETE FROM db.t WHERE id = 3")
    assert_both_read(calve, java, [{"region": "east", "id": 1}, {"region": "east", "id": 2}])


def test_a_compaction_notices_one_position_delete_file_for_several_of_its_files(calve, java, spark):
    """apache/iceberg-go#1428"""
    calve.sql(
        """CREATE TABLE db.t (id INT)
           TBLPROPERTIES ('write.delete.mode'='merge-on-read', 'write.delete.granularity'='partition');
           INSERT INTO db.t VALUES (1), (2); INSERT INTO db.t VALUES (3), (4)"""
    )

    def rival():
        spark.sql("DELETE FROM db.t WHERE id IN (1, 3)")
        assert calve.column("SELECT record_count FROM db.t.delete_files") == [2]

    where = f"id > 0 OR id IN (SELECT id FROM '{GATE}')"
    result = race(calve, ["compact", "db.t", "--where", where], [{"id": 1}], rival)
    assert (result.returncode, calve.column("SELECT record_count FROM db.t.files")) == (0, [2]), result
    assert_both_read(calve, java, [{"id": 2}, {"id": 4}])


@pytest.mark.parametrize("version", [2, 3])
def test_javas_equality_delete_survives_a_rewrite_that_was_already_running(calve, java, version):
    """The race that Spark's copy-on-write loses, in Iceberg 1.12.0."""
    java.create("db.t", {"id": "long"}, {"format-version": str(version)})
    java.append("db.t", [{"id": 1}, {"id": 2}, {"id": 3}])
    update = f"UPDATE db.t SET id = 30 WHERE id IN (SELECT id FROM '{GATE}')"
    assert (
        race(calve, ["sql", update], [{"id": 3}], lambda: java.delete_keys("db.t", [{"id": 2}])).returncode
        == 0
    )
    assert_both_read(calve, java, [{"id": 1}, {"id": 30}])


@pytest.mark.parametrize("version", [1, 2])
def test_files_outlive_the_column_that_they_were_partitioned_by(calve, java, version):
    calve.sql(
        "CREATE TABLE db.t (id INT, p STRING) PARTITIONED BY (p) "
        f"TBLPROPERTIES ('format-version'='{version}');"
        "INSERT INTO db.t VALUES (1, 'a'), (2, 'a'), (3, 'b'), (4, 'b');"
        "ALTER TABLE db.t DROP PARTITION FIELD p; ALTER TABLE db.t DROP COLUMN p; INSERT INTO db.t VALUES (5)"
    )
    calve.sql("DELETE FROM db.t WHERE id = 1", "--mode", "copy-on-write" if version == 1 else "merge-on-read")
    calve.sql("DELETE FROM db.t WHERE id = 3")
    assert_both_read(calve, java, [{"id": 2}, {"id": 4}, {"id": 5}])
