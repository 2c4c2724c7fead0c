"""How Calve's time changes with threads, verification, delete files, rows and history."""

import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from bench import cases, memory, tables
from bench.check import check
from bench.engines import calve_arguments
from bench.process import Measured, calve
from bench.workloads import CDC_KEYS, KEY, SCATTER, WORKLOADS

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


def in_turns(*works: Callable[[], Measured], runs: int) -> list[list[Measured]]:
    """So that a machine whose speed drifts treats each alike."""
    turns = [[work() for work in works] for _ in range(runs)]
    return [list(each) for each in zip(*turns, strict=True)]


def least(runs: list[Measured]) -> float:
    return min(run.seconds for run in runs)


def best_of_each(folder: Path, name: str, *settings: list[str]) -> list[float]:
    workload, fork = BY_NAME[name], tables.Fork(folder)

    def run(options: list[str]) -> Measured:
        fork.restore(workload)
        os.sync()
        measured = calve(folder, *options, *calve_arguments(workload))
        check(workload, fork, None)
        fork.remove_new_files()
        return measured

    return [least(runs) for runs in in_turns(*(partial(run, options) for options in settings), runs=RUNS)]


def threads(folder: Path) -> Iterator[Ratio]:
    for name in ("scatter", "compact"):
        one, two = best_of_each(folder, name, ["--threads", "1"], ["--threads", "2"])
        yield Ratio(f"`{name}`: one thread / two", one, two, 1.8, at_least=True)


def verification(folder: Path) -> Iterator[Ratio]:
    for name in ("scatter-clean", "scatter", "merge-cow", "compact"):
        verified, unverified = best_of_each(folder, name, [], ["--verify", "off"])
        yield Ratio(f"`{name}`: verified / not", verified, unverified, 1.3)


def spread_keys(count: int, warehouse: Path) -> None:
    """The rows of `cdc`, with its keys in `count` commits of one delete file each."""
    for file in sorted(tables.LINEITEM.glob("*.parquet")):
        calve(warehouse, "import", "db.t", file)
    columns = f"{', '.join(KEY)}, l_partkey // 6 % {count} AS file"
    keys = duckdb.execute(f"SELECT {columns} FROM {tables.GENERATED_ROWS} WHERE {CDC_KEYS}").pl()
    for index, part in enumerate(keys.sort(KEY).partition_by("file", include_key=False)):
        part.write_parquet(warehouse / "keys.parquet")
        calve(warehouse, "delete-keys", "db.t", warehouse / "keys.parquet", "--key", ",".join(KEY))
        if index % 100 == 99:
            expire(warehouse)
    if calve(warehouse, "sql", "SELECT count(*) AS n FROM db.t.delete_files").record["n"] != count:
        raise RuntimeError(f"there should be {count} delete files")


def delete_files(folder: Path) -> Iterator[Ratio]:
    workload = BY_NAME["sum-cdc"]
    warehouses = [tables.kept(f"growth-1/keys-in-{n}", partial(spread_keys, n)) for n in (2000, 200)]
    sums = (partial(calve, warehouse, "sql", workload.sql("db.t", "")) for warehouse in warehouses)
    many, few = in_turns(*sums, runs=3 * RUNS)
    for run in (*many, *few):
        check(workload, tables.Fork(folder), tuple(run.record.values()))
    yield Ratio("`sum-cdc`: 2,000 delete files / 200", least(many), least(few), 1.5)


def rows(folder: Path) -> Iterator[Ratio]:
    memory.generate()
    memory.fork_large(folder / "large")
    calve(folder / "small", "import", "db.t", *sorted(tables.LINEITEM.glob("*.parquet")))
    # Scale 10 has ten times the suppliers, so this takes 1% of each.
    large = calve(folder / "large", "sql", f"DELETE FROM db.t WHERE {SCATTER}0")
    small = calve(folder / "small", "sql", f"DELETE FROM db.t WHERE {SCATTER}")
    memory.expect(folder / "large", f"{memory.LARGE_ROWS} WHERE NOT ({SCATTER}0)")
    memory.expect(folder / "small", f"{tables.GENERATED_ROWS} WHERE NOT ({SCATTER})")
    name = f"`scatter-clean`: scale 10, in {large.peak_bytes / 1e6:.0f} MB / scale 1"
    yield Ratio(name, large.seconds, small.seconds, 11)


def expire(warehouse: Path) -> None:
    calve(warehouse, "expire", "db.t", "--older-than", "0s", "--retain-last", "10")


def small_commits(warehouse: Path) -> Iterator[Measured]:
    calve(warehouse, "sql", "CREATE TABLE db.t (id BIGINT, note STRING)")
    for index in itertools.count():
        if index % 50 == 25:
            expire(warehouse)
        yield calve(warehouse, "sql", f"INSERT INTO db.t VALUES ({index}, 'row')")


def commits(folder: Path) -> Iterator[Ratio]:
    """The medians of the last few commits of two tables, one with a long history and one with a short."""
    last, totals = 11, (5000, 50)
    writers = [small_commits(folder / str(total)) for total in totals]
    for writer, total in zip(writers, totals, strict=True):
        for _ in range(total - last):
            next(writer)
    timed = in_turns(*(writer.__next__ for writer in writers), runs=last)
    for total in totals:
        found = calve(folder / str(total), "sql", "SELECT count(*) AS n, sum(id) AS ids FROM db.t").record
        if found != {"n": total, "ids": sum(range(total))}:
            raise RuntimeError(f"{total} commits left {found}")
    late, early = (statistics.median(run.seconds for run in runs) for runs in timed)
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
    print("| Comparison | Seconds | Target |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            for ratio in CASES[name](Path(folder)):
                print(ratio, flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
