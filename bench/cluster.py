"""Times `scatter` and `compact` on a standalone Spark cluster: Calve's tasks beside Spark's own Iceberg.

Both use the same two executors, one after the other, and every run is checked.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench import tables
from bench.check import check
from bench.tables import TABLE, Fork
from bench.workloads import WORKLOADS, Workload
from peers import cluster, places
from peers.bridge import CURRENT, SQLITE_DRIVER

TARGET = 4


def settings(fork: Fork) -> dict[str, str]:
    jars = os.pathsep.join(str(places.jar(name)) for name in (CURRENT.runtime, SQLITE_DRIVER))
    found = {
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.shuffle.partitions": "2",
    }
    for role, memory in (("driver", "1g"), ("executor", "3g")):
        found |= {
            f"spark.{role}.extraClassPath": jars,
            f"spark.{role}.extraJavaOptions": "",
            f"spark.{role}.memory": memory,
        }
    catalog = {
        "": "org.apache.iceberg.spark.SparkCatalog",
        ".type": "jdbc",
        ".uri": f"jdbc:sqlite:{fork.warehouse}/catalog.db",
        ".warehouse": str(fork.warehouse),
        ".clients": "1",
        ".cache-enabled": "false",
    }
    return (
        found
        | {f"spark.sql.catalog.default{key}": value for key, value in catalog.items()}
        | {"spark.sql.defaultCatalog": "default"}
    )


def by_calve(session: Any, fork: Fork, workload: Workload) -> None:
    import calve

    with calve.connect(fork.warehouse, spark=session) as db:
        result = (
            db.run("compact", TABLE, rewrite_all=True)
            if workload.action == "compact"
            else db.sql(workload.sql(TABLE, ""))
        )
        if not result.record()["verified"]:
            raise RuntimeError("the change was not verified")


def by_spark(session: Any, _: Fork, workload: Workload) -> None:
    call = (
        f"CALL default.system.rewrite_data_files(table => '{TABLE}', options => map('rewrite-all', 'true'))"
    )
    session.sql(call if workload.action == "compact" else workload.sql(TABLE, "")).collect()


def cpu_seconds() -> float:
    """Of this process and the whole cluster, which it started."""
    ticks = 0
    for pid in cluster.family(os.getpid()):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(session: Any, fork: Fork, workload: Workload, runs: int) -> str:
    best = {}
    for engine in (by_calve, by_spark):
        times = []
        for _ in range(runs):
            fork.restore(workload)
            os.sync()
            cpu, wall = cpu_seconds(), time.perf_counter()
            engine(session, fork, workload)
            times.append((time.perf_counter() - wall, cpu_seconds() - cpu))
            print(
                f"{engine.__name__} {workload.name}: {times[-1][0]:.2f} s, {times[-1][1]:.2f} s of CPU",
                file=sys.stderr,
            )
            check(workload, fork, None)
        best[engine] = min(times)
    ratio = best[by_spark][0] / best[by_calve][0]
    cells = [f"{wall:.2f} ({cpu:.2f})" for wall, cpu in best.values()]
    speed = f"{ratio:.2f}x, target {TARGET}x: {'met' if ratio >= TARGET else 'MISSED'}"
    return f"| {' | '.join([workload.name, *cells, speed])} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.cluster", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts; default: 3")
    options = parser.parse_args()
    tables.ensure_built()
    sys.path.insert(0, str(places.ROOT / "python"))
    with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as scratch:
        fork = Fork(Path(scratch) / "warehouse")
        os.environ.update(cluster.environment(Path(scratch)))
        with (
            cluster.standalone(Path(scratch), cores=1) as started,
            cluster.session(started.url, 2, settings(fork)) as session,
        ):
            rows = [
                measure(session, fork, each, options.runs)
                for each in WORKLOADS
                if each.name in ("scatter", "compact")
            ]
    print("| workload | calve, s (CPU s) | spark, s (CPU s) | speed |\n|---|---|---|---|", *rows, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
