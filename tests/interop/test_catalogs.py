"""Calve and its peers take turns on one SQLite catalog or Hadoop folder, whoever made it."""

import pyarrow as pa


def ids(rows):
    return sorted(row["id"] for row in rows)


def test_peers_write_to_calves_catalog(calve, spark, pyiceberg):
    calve.sql("CREATE TABLE db.t (id BIGINT)")
    calve.sql("INSERT INTO db.t VALUES (1), (2)")
    assert pyiceberg.catalog.list_tables("db") == [("db", "t")]
    pyiceberg.table("db.t").append(pa.table({"id": [3, 4]}))
    spark.sql("INSERT INTO db.t VALUES (5)", "CREATE TABLE db.u AS SELECT * FROM db.t")
    pyiceberg.table("db.t").delete("id = 1")
    calve.sql("DELETE FROM db.t WHERE id = 3")
    assert ids(calve.sql("SELECT * FROM db.t")) == ids(spark.rows("db.t")) == [2, 4, 5]
    assert ids(calve.sql("SELECT * FROM db.u")) == [1, 2, 3, 4, 5]


def test_calve_writes_to_pyicebergs_catalog(pyiceberg, calve):
    rows = pa.table({"id": [1, 2, 3]})
    pyiceberg.create("db.t", rows.schema).append(rows)
    calve.sql("DELETE FROM db.t WHERE id = 2")
    calve.sql("CREATE TABLE db.u AS SELECT * FROM db.t")
    assert ids(pyiceberg.rows("db.t")) == ids(pyiceberg.rows("db.u")) == [1, 3]


def test_spark_and_calve_take_turns_on_a_hadoop_folder(spark, calve):
    spark.sql("CREATE TABLE hadoop.db.t AS SELECT * FROM range(0, 5, 1, 1)")
    path = f"'{spark.folder('db.t')}'"
    calve.sql(f"DELETE FROM {path} WHERE id = 1")
    spark.sql("DELETE FROM hadoop.db.t WHERE id = 2")
    calve.sql(f"INSERT INTO {path} VALUES (9)")
    assert ids(spark.rows("hadoop.db.t")) == ids(calve.sql(f"SELECT * FROM {path}")) == [0, 3, 4, 9]


def test_a_commit_keeps_tags_branches_and_sort_orders(spark, java, calve):
    spark.sql(
        "CREATE TABLE db.t AS SELECT * FROM range(0, 3, 1, 1)",
        "ALTER TABLE db.t CREATE TAG kept RETAIN 30 DAYS",
        "ALTER TABLE db.t CREATE BRANCH side",
        "ALTER TABLE db.t WRITE ORDERED BY id DESC",
    )
    before = java.metadata("db.t")
    calve.sql("DELETE FROM db.t WHERE id = 1")
    after = java.metadata("db.t")
    assert before["refs"].pop("main") != after["refs"].pop("main")
    for name in ("refs", "sort-orders", "default-sort-order-id", "table-uuid", "schemas"):
        assert after[name] == before[name], name
    assert ids(spark.rows("db.t VERSION AS OF 'side'")) == [0, 1, 2]
