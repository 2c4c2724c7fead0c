"""Tables whose schema, spec or format version Spark changed read right, and stay right through a DELETE."""

import pytest

from peers.spelling import assert_same_rows

pytestmark = pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])


def insert(values):
    return f"INSERT INTO db.t SELECT /*+ COALESCE(1) */ * FROM VALUES {values}"


def test_columns_are_found_by_id_after_schema_changes(spark, java, calve, mode):
    spark.sql(
        "CREATE TABLE db.t (id INT, a STRING, b STRING, f FLOAT, m DECIMAL(4, 1), p STRUCT<x: INT, y: INT>) "
        f"TBLPROPERTIES ('write.delete.mode'='{mode}')",
        insert(
            ", ".join(f"({i}, 'a{i}', 'b{i}', 0.5F, -1.5, named_struct('x', {i}, 'y', 9))" for i in (1, 2, 3))
        ),
    )
    first = java.metadata("db.t")["current-snapshot-id"]
    original = java.rows("db.t")
    changes = [
        "DROP COLUMN a",
        "RENAME COLUMN b TO a",
        "ADD COLUMN b STRING FIRST",
        "ALTER COLUMN id TYPE BIGINT",
        "ALTER COLUMN f TYPE DOUBLE",
        "ALTER COLUMN m TYPE DECIMAL(20, 1)",
        "DROP COLUMN p.y",
        "ADD COLUMN p.y INT",
        "RENAME COLUMN p.x TO z",
    ]
    spark.sql(*(f"ALTER TABLE db.t {change}" for change in changes))
    spark.sql(insert("('new', 5000000000, 'b4', 0.5D, -1.5, named_struct('z', 4, 'y', 8))"))
    rows = [
        {"b": None, "id": i, "a": f"b{i}", "f": 0.5, "m": "-1.5", "p": {"z": i, "y": None}} for i in (1, 2, 3)
    ]
    rows.append({"b": "new", "id": 5000000000, "a": "b4", "f": 0.5, "m": "-1.5", "p": {"z": 4, "y": 8}})

    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    assert_same_rows(calve.sql(f"SELECT * FROM db.t VERSION AS OF {first}"), original)
    calve.sql("DELETE FROM db.t WHERE a = 'b1' AND b IS NULL AND id < 4000000000 AND m < 0")
    assert_same_rows(java.rows("db.t"), rows[1:])


def test_files_of_three_specs_lose_only_the_matching_rows(spark, java, calve, mode):
    def batch(first):
        return insert(", ".join(f"({first + i}, '{'ab'[i % 2]}')" for i in range(4)))

    spark.sql(
        f"CREATE TABLE db.t (id INT, g STRING) TBLPROPERTIES ('write.delete.mode'='{mode}')",
        batch(0),
        "ALTER TABLE db.t ADD PARTITION FIELD g",
        batch(10),
        "ALTER TABLE db.t REPLACE PARTITION FIELD g WITH truncate(2, id)",
        batch(20),
    )
    calve.sql("DELETE FROM db.t WHERE id % 10 = 0")
    assert sorted(row["id"] for row in java.rows("db.t")) == [1, 2, 3, 11, 12, 13, 21, 22, 23]
    calve.sql("DELETE FROM db.t WHERE g = 'b'")
    rows = [{"id": i, "g": "a"} for i in (2, 12, 22)]
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    assert_same_rows(spark.rows("db.t"), rows)


def test_a_table_upgraded_from_v1_to_v3_keeps_the_deletes_of_each_age(spark, java, calve, mode):
    spark.sql(
        "CREATE TABLE db.t (id INT, g STRING) PARTITIONED BY (g) TBLPROPERTIES ('format-version'='1')",
        insert("(1, 'a'), (2, 'a'), (3, 'a'), (4, 'a')"),
        "ALTER TABLE db.t DROP PARTITION FIELD g",  # which v1 records as a void transform
        insert("(5, 'a'), (6, 'b')"),
        "ALTER TABLE db.t SET TBLPROPERTIES ('format-version'='2', 'write.delete.mode'='merge-on-read')",
        "DELETE FROM db.t WHERE id = 1",
        f"ALTER TABLE db.t SET TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='{mode}')",
    )
    calve.sql("DELETE FROM db.t WHERE id IN (2, 5)")
    rows = [{"id": 3, "g": "a"}, {"id": 4, "g": "a"}, {"id": 6, "g": "b"}]
    assert_same_rows(java.rows("db.t"), rows)
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)


def test_an_equality_delete_follows_its_key_through_a_rename_and_a_promotion(spark, java, calve, mode):
    spark.sql(
        f"CREATE TABLE db.t (id INT, k INT) TBLPROPERTIES ('write.delete.mode'='{mode}')",
        insert("(1, -1), (2, -2), (3, -3)"),
    )
    spark.delete_keys("db.t", [{"k": -2}])
    spark.sql("ALTER TABLE db.t RENAME COLUMN k TO wide", "ALTER TABLE db.t ALTER COLUMN wide TYPE BIGINT")
    assert calve.column("SELECT id FROM db.t ORDER BY id") == [1, 3]
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert_same_rows(java.rows("db.t"), [{"id": 3, "wide": -3}])
