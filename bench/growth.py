"""How Calve's time changes with threads, verification, delete files, rows and history."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from bench import cases, memory, tables
from bench.check import check
from bench.engines import calve_arguments
from bench.process import calve
from bench.workloads import CDC_KEYS, KEY, SCATTER, SMALL, SUMS, WORKLOADS
from peers.native import quoted

RUNS = 3
BY_NAME = {workload.name: workload for workload in WORKLOADS}


@dataclass
class Ratio:
    name: str
    numerator: float
    denominator: float
    target: float
    at_least: bool = False

    def __str__(self) -> str:
        ratio = self.numerator / self.denominator
        met = ratio >= self.target if self.at_least else ratio <= self.target
        return (
            f"| {self.name} | {self.numerator:.3f} / {self.denominator:.3f} = {ratio:.2f} "
            f"| at {'least' if self.at_least else 'most'} {self.target:g}: {'met' if met else 'MISSED'} |"
        )


def best(folder: Path, name: str, *options: str) -> float:
    workload, fork = BY_NAME[name], tables.Fork(folder)
    seconds = []
    for _ in range(RUNS):
        fork.restore(workload)
        seconds.append(calve(folder, *options, *calve_arguments(workload)).seconds)
    check(workload, fork, None)
    return min(seconds)


def threads(folder: Path) -> Iterator[Ratio]:
    for name in ("scatter", "compact"):
        one, two = (best(folder, name, "--threads", count) for count in "12")
        yield Ratio(f"`{name}`: one thread / two", one, two, 1.8, at_least=True)


def verification(folder: Path) -> Iterator[Ratio]:
    for name in ("scatter-clean", "scatter", "merge-cow", "compact"):
        yield Ratio(
            f"`{name}`: verified / not", best(folder, name), best(folder, name, "--verify", "off"), 1.3
        )


def import_lineitem(warehouse: Path) -> None:
    for file in sorted(tables.LINEITEM.glob("*.parquet")):
        calve(warehouse, "import", "db.t", file)


def sum_under_key_files(warehouse: Path, count: int) -> float:
    import_lineitem(warehouse)
    columns = f"{', '.join(KEY)}, l_partkey // 6 % {count} AS file"
    keys = f"SELECT {columns} FROM {tables.GENERATED_ROWS} WHERE {CDC_KEYS}"
    duckdb.execute(
        f"COPY ({keys} ORDER BY file) TO {quoted(warehouse / 'keys')} (FORMAT parquet, PARTITION_BY file)"
    )
    for index, file in enumerate(sorted((warehouse / "keys").glob("*/*.parquet"))):
        calve(warehouse, "delete-keys", "db.t", file, "--key", ",".join(KEY))
        if index % 100 == 99:
            expire(warehouse)
    runs = [calve(warehouse, "sql", f"SELECT {SUMS} FROM db.t WHERE {SMALL}") for _ in range(RUNS)]
    (wanted,) = duckdb.execute(
        f"SELECT {SUMS} FROM {tables.GENERATED_ROWS} WHERE {SMALL} AND NOT ({CDC_KEYS})"
    ).fetchall()
    if list(map(str, runs[0].record.values())) != list(map(str, wanted)):
        raise RuntimeError(f"the sum is {runs[0].record}, and should be {wanted}")
    return min(run.seconds for run in runs)


def delete_files(folder: Path) -> Iterator[Ratio]:
    many, few = (sum_under_key_files(folder / str(count), count) for count in (2000, 200))
    yield Ratio("`sum-cdc`: 2,000 delete files / 200", many, few, 1.5)


def rows(folder: Path) -> Iterator[Ratio]:
    memory.generate()
    memory.fork_large(folder / "large")
    calve(folder / "small", "import", "db.t", *sorted(tables.LINEITEM.glob("*.parquet")))
    # Scale 10 has ten times the suppliers, so this takes 1% of each.
    large = calve(folder / "large", "sql", f"DELETE FROM db.t WHERE {SCATTER}0")
    small = calve(folder / "small", "sql", f"DELETE FROM db.t WHERE {SCATTER}")
    memory.expect(folder / "large", f"{memory.LARGE_ROWS} WHERE NOT ({SCATTER}0)")
    yield Ratio("`scatter-clean`: scale 10 / scale 1", large.seconds, small.seconds, 11)


def expire(warehouse: Path) -> None:
    calve(warehouse, "expire", "db.t", "--older-than", "0s", "--retain-last", "10")


def commits(folder: Path) -> Iterator[Ratio]:
    calve(folder, "sql", "CREATE TABLE db.t (id BIGINT, note STRING)")
    seconds = []
    for index in range(5000):
        seconds.append(calve(folder, "sql", f"INSERT INTO db.t VALUES ({index}, 'row')").seconds)
        if index % 50 == 24:
            expire(folder)
    if calve(folder, "sql", "SELECT count(*) AS n FROM db.t").record["n"] != len(seconds):
        raise RuntimeError("a commit was lost")
    late, early = statistics.median(seconds[-11:]), statistics.median(seconds[44:55])
    yield Ratio("the 5,000th small commit / the 50th", late, early, 3)


CASES: dict[str, Callable[[Path], Iterator[Ratio]]] = {
    "threads": threads,
    "verification": verification,
    "delete-files": delete_files,
    "rows": rows,
    "commits": commits,
}


def main() -> int:
    names = cases.chosen("growth", __doc__, CASES)
    tables.ensure_built()
    print("| comparison | seconds | target |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            for ratio in CASES[name](Path(folder)):
                print(ratio, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
