"""Eight processes make 200 changes to one table, while a ninth maintains it."""

import itertools
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from sim import crowd

WRITERS, CHANGES = 8, 25
UPKEEP = ("compact", "convert-deletes", "rewrite-manifests")


@pytest.mark.parametrize(
    "catalog, version, layout", [("sql", 2, ""), ("hadoop", 3, "PARTITIONED BY (truncate(8, id))")]
)
def test_the_table_ends_with_the_rows_that_acknowledged_commits_imply(calve, catalog, version, layout):
    if catalog == "hadoop":
        settings = f"default-catalog: h\ncatalog:\n  h:\n    type: hadoop\n    warehouse: {calve.warehouse}\n"
        calve.write(".pyiceberg.yaml", settings)
        calve = calve.with_env(CALVE_WAREHOUSE="")
    crowd.create(calve, version, layout)
    assert (calve.warehouse / "catalog.db").exists() == (catalog == "sql")

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(crowd.write, calve, seed, CHANGES) for seed in range(WRITERS)]
        for command in itertools.cycle(UPKEEP):
            result = calve.attempt(command, "db.t")
            assert result.returncode in (0, crowd.LOST), result
            if not wait(writers, timeout=0.1).not_done:
                break
    acknowledged = {snapshot: change for writer in writers for snapshot, change in writer.result().items()}

    assert len(acknowledged) > WRITERS * CHANGES // 2
    assert crowd.actual_rows(calve) == crowd.implied_rows(calve, acknowledged, UPKEEP)
    calve.run("audit", "db.t")
