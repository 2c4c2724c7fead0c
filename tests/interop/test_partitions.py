"""Calve and Java put each row in the same partition, under every transform."""

from collections import Counter

import pytest
from samples import PRIMITIVES, columns_of, rows_of

from peers.spelling import assert_same_rows

COLUMNS = "id INT, l BIGINT, m DECIMAL(9, 2), s STRING, x BINARY, d DATE, ts TIMESTAMP, n TIMESTAMP_NTZ"
VALUES = """
    (-11, -4294967297, -0.01, 'żółw', X'FF0001', DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.999999',
     TIMESTAMP_NTZ '1968-01-01 00:00:00'),
    (0, 0, 0, '', X'', DATE '1970-01-01', TIMESTAMP '1970-01-01 00:00:00',
     TIMESTAMP_NTZ '1970-01-01 00:59:59'),
    (34, 34, 14.20, 'a/b c=%', X'00010203', DATE '2017-11-16', TIMESTAMP '2017-11-16 22:31:08',
     TIMESTAMP_NTZ '2017-11-16 22:31:08'),
    (35, 35, 14.21, 'a/b d', X'000102', DATE '2017-11-17', TIMESTAMP '2017-11-16 22:59:59',
     TIMESTAMP_NTZ '2017-11-16 23:00:00'),
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
SPECS = {
    "identity": "id, l, m, s, x, d, ts, n",
    "bucket": ", ".join(f"bucket(1000, {name})" for name in ("id", "l", "m", "s", "x", "d", "ts", "n")),
    "truncate": "truncate(10, id), truncate(1000, l), truncate(50, m), truncate(2, s), truncate(2, x)",
    "year": "years(d), years(ts), years(n)",
    "month": "months(d), months(ts), months(n)",
    "day": "days(d), days(ts), days(n)",
    "hour": "hours(ts), hours(n)",
}


def rows_by_partition(java, table):
    counts = Counter()
    for file in java.files(table):
        counts[file["partition"]] += file["rows"]
    return counts


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_transforms_agree_with_sparks(spark, java, calve, spec):
    for engine, table in ((spark, "db.theirs"), (calve, "db.ours")):
        engine.sql(f"CREATE TABLE {table} ({COLUMNS}) PARTITIONED BY ({spec})")
        engine.sql(f"INSERT INTO {table} VALUES {VALUES}")
    rows = java.rows("db.theirs")
    assert len(rows) == 5
    assert rows_by_partition(java, "db.ours") == rows_by_partition(java, "db.theirs")
    assert_same_rows(java.rows("db.ours"), rows)
    assert_same_rows(calve.sql("SELECT * FROM db.theirs"), rows)

    where = "id = 34 AND s = 'a/b c=%' AND d = DATE '2017-11-16' AND ts = TIMESTAMP '2017-11-16 22:31:08'"
    calve.sql(f"DELETE FROM db.theirs WHERE {where}")
    spark.sql(f"DELETE FROM db.ours WHERE {where}")
    left = [row for row in rows if row["id"] != 34]
    assert_same_rows(java.rows("db.theirs"), left)
    assert_same_rows(calve.sql("SELECT * FROM db.ours"), left)


def test_fixed_partitions_are_refused_since_java_encodes_them_wrongly(java, calve):
    # apache/iceberg#17501: Java puts a length before the value, so it and the Avro spec disagree.
    sample = {"fx": PRIMITIVES["fx"]}
    for table in ("db.theirs", "db.ours"):
        java.create(table, columns_of(sample), partition_by=["fx"])
    java.append("db.theirs", rows_of(sample))
    assert "manifest" in calve.fails("sql", "SELECT * FROM db.theirs")
    assert "Java Iceberg misreads" in calve.fails("sql", "INSERT INTO db.ours (fx) VALUES (X'010203')")
    assert java.rows("db.ours") == []


@pytest.mark.parametrize("column", [name for name in PRIMITIVES if name != "fx"])
def test_identity_partitions_of_every_type_agree_with_javas(java, calve, column):
    sample = {column: PRIMITIVES[column]}
    rows = rows_of(sample)
    for table in ("db.theirs", "db.ours"):
        java.create(table, columns_of(sample), partition_by=[column])
    java.append("db.theirs", rows)
    assert_same_rows(calve.sql("SELECT * FROM db.theirs"), rows)
    calve.sql("INSERT INTO db.ours SELECT * FROM db.theirs")
    assert_same_rows(java.rows("db.ours"), rows)
    assert rows_by_partition(java, "db.ours") == rows_by_partition(java, "db.theirs")
