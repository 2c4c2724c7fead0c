"""Times Calve and DuckDB reading every column of TPC-H lineitem from CSV and from JSON Lines."""

import argparse
import json
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from bench.tables import CACHE, GENERATED_ROWS, ensure_built
from peers.native import quoted
from peers.places import BINARY

Answer = tuple[int, ...]


def query(path: Path) -> str:
    names = duckdb.sql(f"FROM {GENERATED_ROWS}").columns
    counts = ", ".join(f"count({name}) AS {name}" for name in names)
    return f"SELECT sum(l_orderkey) AS total, {counts} FROM {quoted(path)}"


def by_calve(sql: str) -> Answer:
    done = subprocess.run([BINARY, "--format", "jsonl", "sql", sql], capture_output=True, check=True)
    return tuple(json.loads(done.stdout).values())


def by_duckdb(sql: str) -> Answer:
    with duckdb.connect() as connection:
        return tuple(connection.execute(sql).fetchall()[0])


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(engine: Callable[[str], Answer], sql: str, right: Answer) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    if engine(sql) != right:
        raise SystemExit(f"{engine.__name__} gave a wrong answer")
    return time.perf_counter() - wall, cpu_seconds() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_001_215)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    ensure_built()
    with TemporaryDirectory(dir=CACHE) as folder:
        source = Path(folder, "lineitem.parquet")
        duckdb.execute(f"COPY (FROM {GENERATED_ROWS} LIMIT {options.rows}) TO {quoted(source)}")
        right = by_duckdb(query(source))
        for ending in (".csv", ".jsonl"):
            path = source.with_suffix(ending)
            duckdb.execute(f"COPY (FROM {quoted(source)}) TO {quoted(path)}")
            for name, engine in (("calve", by_calve), ("duckdb", by_duckdb)):
                walls, cpus = zip(
                    *(timed(engine, query(path), right) for _ in range(options.runs)), strict=True
                )
                megabytes = path.stat().st_size // 10**6
                print(f"{ending:7}{megabytes:5} MB  {name:7}{min(walls):7.2f} s{min(cpus):7.2f} s of CPU")


if __name__ == "__main__":
    main()
