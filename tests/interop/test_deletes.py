"""Position deletes, equality deletes and deletion vectors mean the same to Calve and its peers."""

import pytest
from samples import PRIMITIVES, columns_of, rows_of, without

from peers.spelling import assert_same_rows

MODES = ["copy-on-write", "merge-on-read"]
# Small pages and row groups, so that a rewrite both copies and re-encodes.
SMALL_PAGES = "'write.parquet.page-row-limit'='100', 'write.parquet.row-group-size-bytes'='8192'"


def ids(rows):
    return sorted(row["id"] for row in rows)


def numbered(live):
    return [{"id": i, "s": f"row {i}", "g": i % 3} for i in live]


def fill(spark, table, properties, count=3000):
    spark.sql(
        f"CREATE TABLE {table} (id BIGINT, s STRING, g BIGINT) TBLPROPERTIES ({properties}, {SMALL_PAGES})",
        f"INSERT INTO {table} SELECT id, concat('row ', id), id % 3 FROM range(0, {count}, 1, 2)",
    )


@pytest.mark.parametrize("table", ["t/seed_before", "t/seed_before_avro"])
def test_java_finds_the_seed_empty_after_calves_delete(java, histories, table):
    assert ids(java.rows(table, cwd=histories.cwd)) == [2]
    histories.sql(f"DELETE FROM '{table}' WHERE id = 2")
    assert java.rows(table, cwd=histories.cwd) == []


def test_calve_keeps_deleted_the_rows_that_iceberg_1_8_1_brings_back(spark_with_bug, java, calve):
    for table in ("db.theirs", "db.ours"):
        spark_with_bug.sql(
            f"CREATE TABLE {table} (id BIGINT) USING iceberg",
            f"INSERT INTO {table} SELECT * FROM range(1, 6, 1, 1)",
        )
        spark_with_bug.delete_keys(table, [{"id": i} for i in (3, 4, 5)])
    spark_with_bug.sql("DELETE FROM db.theirs WHERE id = 2")
    assert ids(java.rows("db.theirs")) == [1, 3, 4, 5]
    calve.sql("DELETE FROM db.ours WHERE id = 2")
    assert ids(java.rows("db.ours")) == ids(spark_with_bug.rows("db.ours")) == [1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("version", "file_format"), [(2, "parquet"), (3, "parquet"), (2, "avro")])
def test_calve_and_spark_take_turns_deleting(spark, java, calve, version, file_format, mode):
    properties = f"'format-version'='{version}', 'write.format.default'='{file_format}'"
    fill(spark, "db.t", f"{properties}, 'write.delete.mode'='merge-on-read'")
    live = set(range(3000))

    def expect_gone(gone):
        live.difference_update(gone)
        assert_same_rows(java.rows("db.t"), numbered(live))
        assert_same_rows(calve.sql("SELECT * FROM db.t"), numbered(live))

    spark.sql("DELETE FROM db.t WHERE id % 700 = 1")
    java.delete_keys("db.t", [{"id": 5}, {"id": 2999}])
    expect_gone([*range(1, 3000, 700), 5, 2999])
    calve.run("delete-keys", "db.t", calve.write_jsonl("keys.jsonl", [{"s": "row 6"}]), "--key", "s")
    expect_gone([6])
    calve.sql(f"ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode'='{mode}')")
    calve.sql("DELETE FROM db.t WHERE id BETWEEN 1400 AND 1650")
    expect_gone(range(1400, 1651))
    kinds = {kind for file in java.files("db.t") for kind in file["deletes"]}
    if mode == "copy-on-write":
        assert not kinds
    else:
        assert f"POSITION_DELETES {'PUFFIN' if version == 3 else file_format.upper()}" in kinds
    spark.sql("DELETE FROM db.t WHERE id % 1000 = 8")
    expect_gone([8, 1008, 2008])


@pytest.mark.parametrize("version", [2, 3])
def test_pyiceberg_and_duckdb_apply_calves_masks(spark, calve, pyiceberg, duckdb, version):
    fill(spark, "db.t", f"'format-version'='{version}', 'write.delete.mode'='merge-on-read'", 20000)
    # Scattered rows, then a run, then most rows: the three kinds of Roaring container.
    calve.sql("DELETE FROM db.t WHERE id % 1000 = 0")
    calve.sql("DELETE FROM db.t WHERE id < 9000")
    calve.sql("DELETE FROM db.t WHERE id > 10000 AND id % 3 <> 0")
    rows = numbered(i for i in range(9000, 20000) if i % 1000 and (i <= 10000 or i % 3 == 0))
    for peer in (pyiceberg, duckdb, spark):
        assert_same_rows(peer.rows("db.t"), rows)


def test_duckdb_applies_calves_equality_deletes(calve, duckdb):
    calve.sql("CREATE TABLE db.t (id INT, s STRING)")
    calve.sql("INSERT INTO db.t VALUES (1, 'a'), (2, 'b')")
    calve.run("delete-keys", "db.t", calve.write_jsonl("keys.jsonl", [{"id": 1}]), "--key", "id")
    calve.sql("INSERT INTO db.t VALUES (1, 'c')")
    assert_same_rows(duckdb.rows("db.t"), [{"id": 2, "s": "b"}, {"id": 1, "s": "c"}])


def test_calve_applies_duckdbs_masks(spark, java, duckdb, rest_address, calve):
    duckdb.attach(rest_address)
    for version in (2, 3):
        table = f"db.v{version}"
        fill(spark, table, f"'format-version'='{version}'", 10)
        duckdb.sql(f"DELETE FROM ice.{table} WHERE id % 2 = 0")
        assert any(file["deletes"] for file in java.files(table))
        assert_same_rows(calve.sql(f"SELECT * FROM {table}"), numbered([1, 3, 5, 7, 9]))
        calve.sql(f"DELETE FROM {table} WHERE id = 3")
        assert_same_rows(duckdb.rows(table), numbered([1, 5, 7, 9]))


@pytest.mark.parametrize("column", without(PRIMITIVES, "f", "d"))
def test_javas_equality_deletes_match_on_every_type_of_key(java, calve, column):
    sample = {column: PRIMITIVES[column]}
    rows = rows_of(sample)
    java.create("db.t", columns_of(sample))
    java.append("db.t", rows)
    java.delete_keys("db.t", [{column: rows[1][column]}, {column: None}])
    assert_same_rows(calve.sql("SELECT * FROM db.t"), [rows[0], rows[2]])


def test_an_upsert_hides_older_rows_of_its_own_partition_alone(java, calve):
    java.create("db.t", {"id": "int", "g": "string", "n": "int"}, partition_by=["g"])
    java.append("db.t", [{"id": i, "g": g, "n": 0} for i in (1, 2) for g in "ab"])
    java.upsert("db.t", [{"id": 1, "g": "a", "n": 1}], key=["id"])
    calve.sql("DELETE FROM db.t WHERE id = 2")
    rows = [{"id": 1, "g": "a", "n": 1}, {"id": 1, "g": "b", "n": 0}]
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    assert_same_rows(java.rows("db.t"), rows)


@pytest.mark.parametrize("file_format", ["parquet", "avro"])
def test_rewrites_keep_row_lineage(spark, calve, file_format):
    def lineage():
        return spark.sql("SELECT id, _row_id, _last_updated_sequence_number AS seq FROM db.t")

    fill(spark, "db.t", f"'format-version'='3', 'write.format.default'='{file_format}'")
    # One file now stores its lineage, and the other still inherits it.
    spark.sql("UPDATE db.t SET s = 'changed' WHERE id = 7")
    before = lineage()
    assert {row["seq"] for row in before} == {1, 2}
    for gone in ((3, 2000), (4, 2001)):
        calve.sql(f"DELETE FROM db.t WHERE id IN {gone}")
        before = [row for row in before if row["id"] not in gone]
        assert_same_rows(lineage(), before)

    calve.sql("INSERT INTO db.t VALUES (-1, 'ours', 0)")
    spark.sql("INSERT INTO db.t VALUES (-2, 'theirs', 0)")
    row_ids = [row["_row_id"] for row in lineage()]
    assert len(set(row_ids) - {None}) == len(before) + 2
