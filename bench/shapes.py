"""Tables unlike `lineitem`, and loading, so that the tuning stays general. Every result is checked."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow.csv
import pyarrow.parquet as pq

from bench import cases, tables
from bench.process import calve
from bench.workloads import KEY, SAME_KEY
from peers import native
from peers.native import quoted
from peers.rest_catalog import rest_catalog

RUNS = 2
Times = dict[str, float]


@dataclass(frozen=True)
class Shape:
    """`k` runs from 0 to 99 in every page, and the DELETE takes the rows where it is 7."""

    columns: str
    rows: int
    writer: str = "calve"
    clause: str = ""


PLAIN = "(hash(i) % 1000000)::BIGINT AS a, (hash(i + 1) % 10000) / 100 AS b, 'name ' || hash(i) % 50000 AS c"
SHAPES = {
    "200-columns": Shape(", ".join(f"(hash(i + {n}) % 1000)::INT AS c{n}" for n in range(198)), 200_000),
    "string-keys": Shape("md5(i::VARCHAR) AS key, 'user ' || i % 9973 AS name", 2_000_000),
    "uuid-keys": Shape("md5(i::VARCHAR)::UUID AS key, i % 9973 AS amount", 2_000_000),
    "nested": Shape("{'x': i % 1000, 'y': 'y' || i % 77} AS s, range(i % 5) AS l", 2_000_000),
    "2000-partitions": Shape(
        "i // 500 AS p, 'name ' || i % 9973 AS c", 1_000_000, clause="PARTITIONED BY (p)"
    ),
    "snappy": Shape(PLAIN, 3_000_000, clause="TBLPROPERTIES ('write.parquet.compression-codec'='snappy')"),
    "by-pyarrow": Shape(PLAIN, 3_000_000, writer="pyiceberg"),
    "by-duckdb": Shape(PLAIN, 3_000_000, writer="duckdb"),
}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    answer = work()
    return time.perf_counter() - started, answer


def expect(found: Any, wanted: Any) -> None:
    if found != wanted:
        raise RuntimeError(f"wrong result: {found}, which should be {wanted}")


def duckdb_on(warehouse: Path, stack: ExitStack) -> duckdb.DuckDBPyConnection:
    engine = native.DuckDB(warehouse)
    engine.attach(stack.enter_context(rest_catalog(warehouse)))
    return engine.connection


def build(warehouse: Path, shape: Shape, source: Path) -> None:
    calve(warehouse, "sql", "CREATE NAMESPACE db")
    if shape.writer == "calve":
        calve(warehouse, "sql", f"CREATE TABLE db.t {shape.clause} AS SELECT * FROM {quoted(source)}")
    elif shape.writer == "pyiceberg":
        rows = pq.read_table(source)
        native.PyIceberg(warehouse).create("db.t", rows.schema).append(rows)
    else:
        with ExitStack() as stack:
            duckdb_on(warehouse, stack).execute(f"CREATE TABLE ice.db.t AS FROM {quoted(source)}")


def shape_times(folder: Path, shape: Shape) -> Iterator[tuple[str, Times]]:
    source, warehouse = folder / "source.parquet", folder / "warehouse"
    duckdb.execute(
        f"COPY (SELECT i AS id, i % 100 AS k, {shape.columns} FROM range({shape.rows}) t(i)) "
        f"TO {quoted(source)}"
    )
    build(warehouse, shape, source)
    catalog = warehouse / "catalog.db"
    shutil.copyfile(catalog, folder / "original.db")
    pyiceberg, reader = native.PyIceberg(warehouse), native.connect_duckdb()
    metadata = quoted(pyiceberg.table("db.t").metadata_location)

    query = "SELECT sum(id) FROM {} WHERE k < 50"
    sums: dict[str, Callable[[], Any]] = {
        "calve": lambda: next(iter(calve(warehouse, "sql", query.format("db.t")).record.values())),
        "duckdb": lambda: reader.execute(query.format(f"iceberg_scan({metadata})")).fetchall()[0][0],
        "polars": lambda: (
            polars.scan_iceberg(pyiceberg.table("db.t"))
            .filter(polars.col("k") < 50)
            .select(polars.col("id").sum())
            .collect()
            .item()
        ),
    }
    wanted = duckdb.execute(query.format(quoted(source))).fetchall()[0][0]
    times = {}
    for name, work in sums.items():
        times[name], answer = min(timed(work) for _ in range(RUNS))
        expect(answer, wanted)
    yield "sum", times

    deletes: dict[str, Callable[[], Any]] = {
        "calve": lambda: calve(warehouse, "sql", "DELETE FROM db.t WHERE k = 7"),
        "pyiceberg": lambda: pyiceberg.table("db.t").delete("k = 7"),
    }
    wanted = duckdb.execute(f"SELECT count(*), sum(id) FROM {quoted(source)} WHERE k <> 7").fetchall()
    times = {}
    for name, work in deletes.items():
        for _ in range(RUNS):
            catalog.write_bytes((folder / "original.db").read_bytes())
            times[name] = min(timed(work)[0], times.get(name, float("inf")))
        result = quoted(pyiceberg.table("db.t").metadata_location)
        expect(reader.execute(f"SELECT count(*), sum(id) FROM iceberg_scan({result})").fetchall(), wanted)
    yield "delete", times


def load_times(folder: Path) -> Iterator[tuple[str, Times]]:
    files = sorted(tables.LINEITEM.glob("*.parquet"))
    text, changes, warehouse = folder / "lineitem.csv", folder / "changes.parquet", folder / "warehouse"
    duckdb.execute(f"COPY (FROM {tables.GENERATED_ROWS}) TO {quoted(text)}")
    changed = "* REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity)"
    duckdb.execute(
        f"COPY (SELECT {changed} FROM {tables.GENERATED_ROWS} WHERE l_partkey % 6 = 0) TO {quoted(changes)}"
    )
    totals = "SELECT count(*) AS n, sum(l_quantity)::BIGINT AS q FROM {}"
    ((count, quantity),) = duckdb.execute(totals.format(tables.GENERATED_ROWS)).fetchall()
    calve(warehouse, "sql", "CREATE NAMESPACE db")
    pyiceberg = native.PyIceberg(warehouse)

    def measure(works: dict[str, Callable[[], Any]], suffix: str, added: int) -> Times:
        times = {name: timed(work)[0] for name, work in works.items()}
        for name in works:
            found = calve(warehouse, "sql", totals.format(f"db.{name}_{suffix}")).record
            expect(tuple(found.values()), (count, quantity + added))
        return times

    def append(name: str, rows: Any) -> None:
        pyiceberg.create(f"db.{name}", rows.schema).append(rows)

    with ExitStack() as stack:
        duck = duckdb_on(warehouse, stack)
        works: dict[str, Callable[[], Any]] = {
            "calve": lambda: calve(warehouse, "import", "db.calve_a", *files),
            "pyiceberg": lambda: append("pyiceberg_a", pq.read_table(tables.LINEITEM)),
            "duckdb": lambda: duck.execute(f"CREATE TABLE ice.db.duckdb_a AS FROM {tables.GENERATED_ROWS}"),
        }
        yield "Parquet", measure(works, "a", 0)
        works = {
            "calve": lambda: calve(warehouse, "import", "db.calve_b", text),
            "pyiceberg": lambda: append("pyiceberg_b", pyarrow.csv.read_csv(text)),
            "duckdb": lambda: duck.execute(f"CREATE TABLE ice.db.duckdb_b AS FROM {quoted(text)}"),
        }
        yield "CSV", measure(works, "b", 0)
        # PyIceberg's upsert builds a filter from every key, and is not timed.
        merge = f"MERGE INTO ice.db.duckdb_a t USING {quoted(changes)} s ON {SAME_KEY}"
        works = {
            "calve": lambda: calve(warehouse, "upsert", "db.calve_a", changes, "--key", ",".join(KEY)),
            "duckdb": lambda: duck.execute(f"{merge} WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"),
        }
        yield "upsert", measure(works, "a", pq.read_metadata(changes).num_rows)


def main() -> int:
    names = cases.chosen("shapes", __doc__, [*SHAPES, "load"])
    tables.ensure_built()
    print("| case | Calve (s) | fastest peer (s) | speed |\n|---|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            for action, times in (
                load_times(Path(folder)) if name == "load" else shape_times(Path(folder), SHAPES[name])
            ):
                ours, rival = times.pop("calve"), min(times, key=times.__getitem__)
                ratio = times[rival] / ours
                verdict = "ahead" if ratio > 1 else "BEHIND"
                print(
                    f"| {name}, {action} | {ours:.3f} | {rival} {times[rival]:.3f} "
                    f"| {ratio:.2f}x: {verdict} |",
                    flush=True,
                )
    return 0


if __name__ == "__main__":
    sys.exit(main())
