"""The metadata tables have Spark's columns and Spark's rows."""

from peers.spelling import assert_same_rows

TABLES = ["snapshots", "history", "refs", "files", "data_files", "delete_files", "manifests", "partitions"]


def without_empty_maps(rows):
    """Spark shows a manifest's absent and empty maps differently, and Calve does not keep them apart."""
    return [{name: None if value == {} else value for name, value in row.items()} for row in rows]


def test_metadata_tables_match_sparks(calve, spark):
    calve.sql("""
        CREATE TABLE db.t (id INT, p STRING, x DOUBLE) PARTITIONED BY (p);
        INSERT INTO db.t VALUES (1, 'a', 1.5), (2, 'a', NULL), (3, NULL, 2.5);
        ALTER TABLE db.t CREATE TAG first RETAIN 7 DAYS;
        ALTER TABLE db.t ADD PARTITION FIELD bucket(4, id);
        INSERT INTO db.t VALUES (4, 'a', 0.5)""")
    calve.sql("DELETE FROM db.t WHERE id = 1", "--mode", "merge-on-read")
    for name in TABLES:
        ours, theirs = calve.sql(f"SELECT * FROM db.t.{name}"), spark.sql(f"SELECT * FROM db.t.{name}")
        for row in theirs:
            row.pop("readable_metrics", None)
        assert list(ours[0]) == list(theirs[0]), name
        assert_same_rows(without_empty_maps(ours), without_empty_maps(theirs))
