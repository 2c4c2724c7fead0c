"""Calve and Spark write to one table: in turns through random histories, and at the same time."""

from concurrent.futures import ThreadPoolExecutor, wait
from random import Random

import pytest

from peers.bridge import JavaError
from sim import crowd
from sim.history import Simulator


@pytest.mark.parametrize("seed", range(4))
def test_each_reads_what_the_other_wrote(calve, jvm, seed):
    Simulator(calve.binary, jvm).check(seed, steps=8, shrinks=False)


def write_with_spark(spark, calve, count):
    """Spark does not say which snapshot it made, but every one that is not Calve's is Spark's."""
    rng, acknowledged = Random(0), {}
    for attempt in range(10 * count):
        if attempt >= count and len(acknowledged) >= 3:
            break
        change = crowd.draw_change(rng, by_key=False)
        try:
            spark.sql(change.sql)
        except JavaError as error:
            assert "ValidationException" in str(error) or "CommitFailedException" in str(error), error
            continue
        made = calve.column("SELECT snapshot_id FROM db.t.snapshots WHERE summary['engine-name'] <> 'calve'")
        acknowledged |= {str(snapshot): change for snapshot in made if str(snapshot) not in acknowledged}
    return acknowledged


# Spark's copy-on-write misses an equality delete that commits while it runs, so those two never meet here.
@pytest.mark.parametrize("version, mode, by_key", [(2, "copy-on-write", False), (3, "merge-on-read", True)])
def test_writing_at_once_leaves_the_rows_that_acknowledged_commits_imply(calve, spark, version, mode, by_key):
    crowd.create(calve, version, "PARTITIONED BY (truncate(4, id))", mode)
    spark.rows("db.t")
    with ThreadPoolExecutor(1) as pool:
        sparks, calves = pool.submit(write_with_spark, spark, calve, 15), {}
        for seed in range(60):
            calves |= crowd.write(calve, seed, 1, by_key)
            if wait([sparks], timeout=0.3).done and len(calves) >= 3:
                break

    assert len(sparks.result()) >= 3 and len(calves) >= 3
    expected = crowd.implied_rows(calve, calves | sparks.result())
    assert crowd.actual_rows(calve) == expected
    assert sorted((row["id"], row["n"]) for row in spark.rows("db.t")) == expected
