"""A few of the survey's random histories. `make survey` runs two hundred."""

from survey.judge import Score, judge
from survey.write import Writer


def scored(calve, spark, seeds, versions):
    score = Score()
    for seed in seeds:
        judge(score, Writer(spark, seed, versions).write(), calve, spark.java.rows)
    assert score.faults == []
    return score.counts


def test_rows_that_iceberg_1_8_1_brings_back_are_found_and_removed(calve, spark_with_bug):
    counts = scored(calve, spark_with_bug, [9, 22], [2])
    assert counts["rows that came back, found as proven, high confidence"] > 0
    assert counts["rows that came back, found as suspect, high confidence"] > 0
    assert counts["rows removed by repair"] > 0


def test_histories_of_iceberg_1_12_are_clean(calve, spark):
    counts = scored(calve, spark, range(3), [2, 3])
    assert (counts["histories"], counts["rows that came back"]) == (3, 0)


def test_java_reads_the_repaired_table_as_empty(histories, java):
    histories.run("repair", "t/seed_damaged", "--suspect", "--yes")
    assert java.rows("t/seed_damaged", cwd=histories.cwd) == []


def test_an_upsert_that_misses_an_older_partitioning_is_a_suspect(calve, java):
    calve.sql("CREATE TABLE db.t (id INT, part INT); INSERT INTO db.t VALUES (1, 0), (2, 0)")
    calve.sql("ALTER TABLE db.t ADD PARTITION FIELD part")
    java.upsert("db.t", [{"id": 2, "part": 0}], ["id"])
    (finding,) = calve.run("audit", "db.t", "--format", "json", code=3).json()["findings"]
    assert (finding["kind"], finding["rows"]) == ("ineffective-delete", [{"id": 2, "part": 0}])
    calve.run("repair", "db.t", "--finding", finding["id"], "--yes")
    assert sorted(row["id"] for row in java.rows("db.t")) == [1, 2]
