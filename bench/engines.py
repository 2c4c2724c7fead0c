"""How each engine does a workload. Peers run in a warm process; Calve's command starts afresh."""

import importlib
import json
import logging
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import duckdb
import polars
import pyarrow as pa
import pyarrow.compute as pc

from bench import process
from bench.tables import MERGE_SOURCE, TABLE, Fork
from bench.workloads import Workload
from peers import java, native, places
from peers.bridge import Bridge
from peers.rest_catalog import rest_catalog

UNSEEN = object()  # the answer of a scan that keeps no rows

# Without its own planner, Polars would fall back on PyIceberg's, which is slower.
os.environ["POLARS_ICEBERG_PLANNER"] = "plugin"
logging.getLogger("pyiceberg").setLevel(logging.ERROR)


@dataclass
class Run:
    seconds: float
    answer: Any
    peak_bytes: int | None = None


class Engine:
    """`stack` holds whatever must be stopped at the end."""

    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        self.fork = fork

    def perform(self, workload: Workload) -> Any:
        raise NotImplementedError

    def run(self, workload: Workload) -> Run:
        started = time.perf_counter()
        answer = self.perform(workload)
        return Run(time.perf_counter() - started, answer)


def calve_arguments(workload: Workload) -> list[str]:
    if workload.action == "compact":
        return ["compact", TABLE, "--rewrite-all"]
    return ["sql", workload.sql(TABLE, native.quoted(MERGE_SOURCE))]


def calve_command(workload: Workload, fork: Fork) -> list[str]:
    return [
        str(places.BINARY),
        "--warehouse",
        str(fork.warehouse),
        "--format",
        "jsonl",
        *calve_arguments(workload),
    ]


def calve_package() -> ModuleType:
    if (package := str(places.ROOT / "python")) not in sys.path:
        sys.path.insert(0, package)
    return importlib.import_module("calve")


def calve_rows(warehouse: Path, query: str) -> pa.Table:
    return pa.table(calve_package().connect(str(warehouse)).sql(query))


def duckdb_on(warehouse: Path, stack: ExitStack) -> duckdb.DuckDBPyConnection:
    """The warehouse's tables are `ice.namespace.name`."""
    engine = native.DuckDB(warehouse)
    engine.attach(stack.enter_context(rest_catalog(warehouse)))
    return engine.connection


def duckdb_create(connection: duckdb.DuckDBPyConnection, warehouse: Path, name: str, rows: str) -> None:
    for part in ("data", "metadata"):  # DuckDB makes no local folders
        warehouse.joinpath(*name.split("."), part).mkdir(parents=True, exist_ok=True)
    connection.execute(f"CREATE TABLE ice.{name} AS FROM {rows}")


def polars_on(warehouse: Path) -> polars.SQLContext[polars.DataFrame]:
    catalog = native.PyIceberg(warehouse).catalog
    return polars.SQLContext(eager=True).register_catalog("ice", catalog, default=True)


def without_stars(statement: str) -> str:
    """Polars' MERGE needs the columns spelt out."""
    names = list(polars.read_parquet_schema(MERGE_SOURCE))
    statement = statement.replace("SET *", "SET " + ", ".join(f"{name} = s.{name}" for name in names))
    return statement.replace("INSERT *", f"INSERT VALUES ({', '.join(f's.{name}' for name in names)})")


class Calve(Engine):
    def run(self, workload: Workload) -> Run:
        return self.scan(workload) if workload.action == "scan" else self.command(workload)

    def scan(self, workload: Workload) -> Run:
        calve_package()
        started = time.perf_counter()
        table = calve_rows(self.fork.warehouse, workload.sql(TABLE, ""))
        return Run(time.perf_counter() - started, table)

    def command(self, workload: Workload) -> Run:
        done = process.calve(self.fork.warehouse, *calve_arguments(workload))
        printed = done.record
        if workload.action in ("delete", "update", "merge") and printed["verified"] is not True:
            raise RuntimeError("the change was not verified")
        return Run(done.seconds, tuple(printed.values()), done.peak_bytes)


class Spark(Engine):
    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        self.spark = java.Spark(stack.enter_context(closing(Bridge(tuned=True))), fork.warehouse)
        path = native.quoted(MERGE_SOURCE)
        self.spark.sql(f"CREATE TEMPORARY VIEW source USING parquet OPTIONS (path {path})")

    def perform(self, workload: Workload) -> Any:
        if workload.action == "compact":
            arguments = f"table => '{TABLE}', options => map('rewrite-all', 'true')"
            return self.spark.sql(f"CALL default.system.rewrite_data_files({arguments})")
        if workload.action == "scan":
            self.spark.drain(workload.sql(TABLE, "source"))
            return UNSEEN
        return [value for row in self.spark.sql(workload.sql(TABLE, "source")) for value in row.values()]


class PyIceberg(Engine):
    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        self.catalog = native.PyIceberg(fork.warehouse).catalog

    def perform(self, workload: Workload) -> Any:
        table = self.catalog.load_table(TABLE)
        if workload.action == "delete":
            table.delete(workload.where)
            return None
        if workload.action == "scan":
            return table.scan().to_arrow()
        prices = table.scan(workload.where, selected_fields=("l_extendedprice",)).to_arrow()[0]
        return len(prices), pc.sum(prices).as_py()


class Polars(PyIceberg):
    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        super().__init__(fork, stack)
        self.context = polars_on(fork.warehouse).register("source", polars.scan_parquet(MERGE_SOURCE))

    def perform(self, workload: Workload) -> Any:
        if workload.writes:
            return self.context.execute(without_stars(workload.sql(TABLE, "source")))
        frame = polars.scan_iceberg(self.catalog.load_table(TABLE))
        if workload.action == "scan":
            return frame.collect().to_arrow(compat_level=polars.CompatLevel.newest())
        matching = frame.filter(polars.sql_expr(workload.where))
        return matching.select(polars.len(), polars.col("l_extendedprice").sum()).collect().row(0)


class DuckDB(Engine):
    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        self.fork = fork
        self.connection = duckdb_on(fork.warehouse, stack)

    def perform(self, workload: Workload) -> Any:
        # Reads go straight to the metadata file, which spares DuckDB the REST calls.
        table = (
            f"ice.{TABLE}" if workload.writes else f"iceberg_scan({native.quoted(self.fork.metadata_file())})"
        )
        result = self.connection.execute(workload.sql(table, native.quoted(MERGE_SOURCE)))
        return result.to_arrow_table() if workload.action == "scan" else result.fetchall()[0]


class IcebergGo(Engine):
    """The program in `go/`. It writes the next metadata file, and the catalog is told of it from here."""

    PROGRAM = places.PEERS / "go" / "iceberg-go"

    def __init__(self, fork: Fork, stack: ExitStack) -> None:
        self.fork = fork
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen([self.PROGRAM], stdin=pipe, stdout=pipe, text=True)
        )

    def perform(self, workload: Workload) -> Any:
        assert self.process.stdin and self.process.stdout
        request: dict[str, Any] = {"metadata": str(self.fork.metadata_file()), "action": workload.action}
        if workload.where:
            column, limit = workload.where.split(" < ")
            request |= {"column": column, "below": int(limit)}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if answer["error"]:
            raise RuntimeError(answer["error"])
        if workload.writes:
            self.fork.point_at(Path(answer["metadata"]))
        return answer["rows"], answer["total"]


ENGINES: dict[str, type[Engine]] = {
    "calve": Calve,
    "spark": Spark,
    "pyiceberg": PyIceberg,
    "duckdb": DuckDB,
    "polars": Polars,
}
if IcebergGo.PROGRAM.exists():
    ENGINES["iceberg-go"] = IcebergGo
