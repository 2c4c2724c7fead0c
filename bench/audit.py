"""Times the audit against its two targets. Exits 1 if an audit gives a wrong answer."""

import argparse
import json
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import process, tables
from bench.engines import Calve
from bench.tables import TABLE, Fork
from bench.workloads import WORKLOADS, Workload

SCANS_ALLOWED = 3
COMMITS = (250, 1000)
GROWTH_ALLOWED = 5


def audit_seconds(warehouse: Path, table: str, commits: int, runs: int, *options: str) -> float:
    results = [process.calve(warehouse, "audit", table, *options) for _ in range(runs)]
    for report in (result.record for result in results):
        if (report["verdict"], report["window"]["commits"]) != ("clean", commits):
            raise RuntimeError(f"the audit of {table} says {report['verdict']}, of {report['window']}")
    return min(result.seconds for result in results)


def verdict(name: str, seconds: float, base: float, unit: str, allowed: int) -> str:
    outcome = "met" if seconds < allowed * base else "MISSED"
    return (
        f"{name}: {seconds:.3f} s, {seconds / base:.2f}x {unit} ({base:.3f} s), target {allowed}x: {outcome}"
    )


def one_rewrite(folder: Path, runs: int) -> list[str]:
    """A DELETE that rewrites every file of `mixed`, audited with its ledger and as another writer's."""
    (scatter,) = (workload for workload in WORKLOADS if workload.name == "scatter")
    fork = Fork(folder)
    fork.restore(scatter)
    with ExitStack() as stack:
        engine = Calve(fork, stack)
        scan = min(engine.run(Workload("scan", "mixed", "scan", "", (), 1, "")).seconds for _ in range(runs))
    since = str(json.loads(fork.metadata_file().read_bytes())["current-snapshot-id"])
    process.calve(folder, "sql", scatter.sql(TABLE, ""))
    own = audit_seconds(folder, TABLE, 1, runs, "--since", since)
    path = fork.metadata_file()
    path.write_text(path.read_text().replace('"calve.rows-', '"hidden.rows-'))
    foreign = audit_seconds(folder, TABLE, 1, runs, "--since", since)
    return [
        verdict("audit-rewrite, with a ledger", own, scan, "a scan", SCANS_ALLOWED),
        verdict("audit-rewrite, without", foreign, scan, "a scan", SCANS_ALLOWED),
    ]


def many_commits(folder: Path, runs: int) -> list[str]:
    """Inserts, upserts and both kinds of DELETE in turn, on one growing table."""
    process.calve(folder, "sql", "CREATE TABLE db.t (id INT, v STRING)")
    keys, seconds = folder / "upsert.jsonl", []
    for n in range(max(COMMITS)):
        first = n // 4 * 10
        if n % 4 == 0:
            rows = ", ".join(f"({first + i}, 'row {i}')" for i in range(10))
            process.calve(folder, "sql", f"INSERT INTO db.t VALUES {rows}")
        elif n % 4 == 1:
            keys.write_text(json.dumps({"id": first + 1, "v": "upserted"}))
            process.calve(folder, "upsert", "db.t", keys, "--key", "id")
        else:
            mode = "merge-on-read" if n % 4 == 2 else "copy-on-write"
            process.calve(folder, "--mode", mode, "sql", f"DELETE FROM db.t WHERE id = {first + n % 4}")
        if n + 1 in COMMITS:
            seconds.append(audit_seconds(folder, "db.t", n + 1, runs))
    return [verdict("audit-commits, 1,000", seconds[1], seconds[0], "250", GROWTH_ALLOWED)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.audit", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts; default: 3")
    runs = max(parser.parse_args().runs, 1)
    tables.ensure_built()
    for workload in (one_rewrite, many_commits):
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            print(*workload(Path(folder), runs), sep="\n", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
