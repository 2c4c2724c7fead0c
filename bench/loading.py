"""Imports `lineitem` from Parquet and from CSV, and upserts a million of its rows."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench import tables
from bench.check import expect_rows
from bench.engines import duckdb_create, duckdb_on, polars_on, without_stars
from bench.manifests import local_path
from bench.process import calve
from bench.race import Cost, Works, race
from bench.workloads import CDC_KEYS, KEY, WORKLOADS
from peers import native
from peers.native import quoted

MORE_QUANTITY = "(l_quantity + 1)::DECIMAL(15, 2)"
CASES = ("import", "upsert")


def write_inputs(folder: Path) -> None:
    duckdb.execute(f"COPY (FROM {tables.GENERATED_ROWS}) TO {quoted(folder / 'lineitem.csv')}")
    changed = f"SELECT * REPLACE ({MORE_QUANTITY} AS l_quantity) FROM {tables.GENERATED_ROWS}"
    duckdb.execute(f"COPY ({changed} WHERE {CDC_KEYS}) TO {quoted(folder / 'changes.parquet')}")


def imports(warehouse: Path, text: Path) -> Iterator[tuple[str, dict[str, Cost]]]:
    files = sorted(tables.LINEITEM.glob("*.parquet"))
    catalog = native.PyIceberg(warehouse).catalog
    catalog.create_namespace("db")

    def drop_tables() -> None:
        for name in catalog.list_tables("db"):
            location = local_path(catalog.load_table(name).location())
            catalog.drop_table(name)
            shutil.rmtree(location)

    def check(name: str, _: object) -> None:
        metadata = local_path(catalog.load_table(f"db.{name}").metadata_location)
        expect_rows(metadata, f"FROM {tables.GENERATED_ROWS}")

    def append(rows: pa.Table) -> None:
        catalog.create_table("db.pyiceberg", rows.schema).append(rows)

    def sink(rows: polars.LazyFrame) -> None:
        rows.sink_iceberg("db.polars", mode="append", catalog=catalog, create_if_not_exists=True)

    with ExitStack() as stack:
        duck = duckdb_on(warehouse, stack)
        works: Works = {
            "calve": lambda: calve(warehouse, "import", "db.calve", *files),
            "pyiceberg": lambda: append(pq.read_table(tables.LINEITEM)),
            "duckdb": lambda: duckdb_create(duck, warehouse, "db.duckdb", tables.GENERATED_ROWS),
            "polars": lambda: sink(polars.scan_parquet(files)),
        }
        yield "import from Parquet", race(works, check, drop_tables)
        works = {
            "calve": lambda: calve(warehouse, "import", "db.calve", text),
            "pyiceberg": lambda: append(pyarrow.csv.read_csv(text)),
            "duckdb": lambda: duckdb_create(duck, warehouse, "db.duckdb", quoted(text)),
            "polars": lambda: sink(polars.scan_csv(text, try_parse_dates=True)),
        }
        yield "import from CSV", race(works, check, drop_tables)


def upsert(warehouse: Path, changes: Path) -> dict[str, Cost]:
    """PyIceberg is left out: its upsert was stopped unfinished after ten times Calve's processor time."""
    fork = tables.Fork(warehouse)
    masking = next(workload for workload in WORKLOADS if workload.name == "merge-mor")
    changed = f"* REPLACE (if({CDC_KEYS}, {MORE_QUANTITY}, l_quantity) AS l_quantity)"

    def restore() -> None:
        fork.remove_new_files()
        fork.restore(masking)

    def check(name: str, _: object) -> None:
        expect_rows(fork.metadata_file(), f"SELECT {changed} FROM {tables.GENERATED_ROWS}")

    fork.restore(masking)
    with ExitStack() as stack:
        duck, frames = duckdb_on(warehouse, stack), polars_on(warehouse)
        frames.register("changes", polars.scan_parquet(changes))
        works: Works = {
            "calve": lambda: calve(warehouse, "upsert", tables.TABLE, changes, "--key", ",".join(KEY)),
            "duckdb": lambda: duck.execute(masking.sql(f"ice.{tables.TABLE}", quoted(changes))),
            "polars": lambda: frames.execute(without_stars(masking.sql(tables.TABLE, "changes"))),
        }
        return race(works, check, restore)


def costs(folder: Path, case: str) -> Iterator[tuple[str, dict[str, Cost]]]:
    inputs = tables.kept("loading-1", write_inputs)
    if case == "import":
        yield from imports(folder, inputs / "lineitem.csv")
    else:
        yield "upsert of a million rows", upsert(folder, inputs / "changes.parquet")
