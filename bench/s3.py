"""Counts requests and bytes on S3, and times Calve beside its peers with a delay on each request."""

import argparse
import math
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.compute as pc
from pyiceberg.catalog.rest import RestCatalog

from bench import tables
from bench.workloads import WORKLOADS, Workload
from peers import native, places, servers
from peers.command import Calve
from peers.proxy import Request, Response, forward, serving
from peers.rest_catalog import rest_catalog

POINT, SUM = (next(w for w in WORKLOADS if w.name == name) for name in ("point-clean", "sum"))
# DuckDB deletes only by merge-on-read, and PyIceberg only by copy-on-write.
CASES = [
    replace(POINT, peers=("pyiceberg",)),
    replace(POINT, name="point-clean, merge-on-read", mode="merge-on-read", peers=("duckdb",)),
    replace(SUM, peers=("pyiceberg", "duckdb")),
]

Engine = Callable[[Workload, str], tuple[Any, ...]]


@dataclass(order=True)
class Cost:
    seconds: float
    round_trips: int
    requests: int
    bytes_read: int
    bytes_written: int


@dataclass(order=True)
class Exchange:
    ended: float
    started: float
    bytes_read: int
    bytes_written: int


def round_trips(traffic: list[Exchange]) -> int:
    """The most requests of which each began after the one before had ended."""
    count, reached = 0, -math.inf
    for exchange in sorted(traffic):
        if exchange.started >= reached:
            count, reached = count + 1, exchange.ended
    return count


class Lake:
    """The clean table's files in MinIO, behind a slow proxy, and a REST catalog that is not slowed."""

    def __init__(self, stack: ExitStack, delay: float) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="s3-", dir=tables.CACHE)))
        self.store = stack.enter_context(servers.minio(self.folder))
        place = {
            "warehouse": f"s3://{servers.BUCKET}/tables",
            "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        }
        self.uri = stack.enter_context(rest_catalog(self.folder, self.store.settings() | place))
        self.delay = delay
        self.traffic: list[Exchange] = []
        self.proxy = stack.enter_context(serving(self.slowly))
        self.catalog = RestCatalog("direct", uri=self.uri, **self.store.settings())
        self.catalog.create_namespace("bench")

        original = native.PyIceberg(tables.ORIGINALS).table("bench.clean")
        self.schema, self.files = original.schema(), []
        for task in original.scan().plan_files():
            path = Path(task.file.file_path.removeprefix("file:"))
            self.store.client().put_object(Bucket=servers.BUCKET, Key=path.name, Body=path.read_bytes())
            self.files.append(f"s3://{servers.BUCKET}/{path.name}")

    def slowly(self, request: Request) -> Response:
        started = time.perf_counter()
        time.sleep(self.delay)
        response = forward(self.store.address, request)
        self.traffic.append(Exchange(time.perf_counter(), started, len(response.body), len(request.body)))
        self.proxy.requests.clear()
        return response

    def fresh_table(self, workload: Workload) -> str:
        name = f"bench.t{uuid.uuid4().hex}"
        self.catalog.create_table(
            name, self.schema, properties={"write.delete.mode": workload.mode}
        ).add_files(self.files)
        return name


def calve_on(lake: Lake) -> Engine:
    command = Calve.in_scratch(places.BINARY, lake.folder).with_env(CALVE_WAREHOUSE="")
    settings = {"uri": lake.uri} | lake.store.settings(lake.proxy.address)
    command.write_jsonl(".pyiceberg.yaml", [{"catalog": {"default": settings}}])
    return lambda workload, table: tuple(command.sql(workload.sql(table, ""))[0].values())


def pyiceberg_on(lake: Lake) -> Engine:
    catalog = RestCatalog("slow", uri=lake.uri, **lake.store.settings(lake.proxy.address))

    def perform(workload: Workload, name: str) -> tuple[Any, ...]:
        table = catalog.load_table(name)
        if workload.writes:
            table.delete(workload.where)
            return ()
        prices = table.scan(workload.where, selected_fields=("l_extendedprice",)).to_arrow()[0]
        return len(prices), pc.sum(prices).as_py()

    return perform


def duckdb_on(lake: Lake) -> Engine:
    engine = native.DuckDB(lake.folder)
    engine.connection.execute(f"""
        SET enable_external_file_cache = false;
        CREATE SECRET (TYPE s3, KEY_ID '{servers.KEY_ID}', SECRET '{servers.SECRET}', REGION 'us-east-1',
            ENDPOINT '{lake.proxy.address.removeprefix("http://")}', URL_STYLE 'path', USE_SSL false);
        ATTACH '' AS ice (TYPE iceberg, ENDPOINT '{lake.uri}', AUTHORIZATION_TYPE 'none',
            ACCESS_DELEGATION_MODE 'none')""")
    return lambda workload, table: engine.connection.execute(workload.sql(f"ice.{table}", "")).fetchall()[0]


ENGINES = {"calve": calve_on, "pyiceberg": pyiceberg_on, "duckdb": duckdb_on}


def check(lake: Lake, workload: Workload, table: str, answer: tuple[Any, ...]) -> None:
    """The right answer comes from the generated files, through no Iceberg reader."""
    query = workload.sql(tables.GENERATED_ROWS, "")
    if workload.writes:
        keys = lake.catalog.load_table(table).scan(selected_fields=("l_orderkey",)).to_arrow()[0]
        answer = len(keys), pc.sum(keys).as_py()
        query = f"SELECT count(*), sum(l_orderkey) FROM {tables.GENERATED_ROWS} WHERE NOT ({workload.where})"
    expected = duckdb.execute(query).fetchall()[0]
    if list(map(str, answer)) != list(map(str, expected)):
        raise AssertionError(f"{workload.name}: expected {expected}, got {answer}")


def measure(lake: Lake, engine: Engine, workload: Workload) -> Cost:
    table = lake.fresh_table(workload)
    lake.traffic.clear()
    started = time.perf_counter()
    answer = engine(workload, table)
    seconds = time.perf_counter() - started
    read, written = sum(e.bytes_read for e in lake.traffic), sum(e.bytes_written for e in lake.traffic)
    cost = Cost(seconds, round_trips(lake.traffic), len(lake.traffic), read, written)
    check(lake, workload, table, answer)
    return cost


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.s3", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts; default: 3")
    parser.add_argument("--delay-ms", type=float, default=20, help="added to each request; default: 20")
    options = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    tables.ensure_built()
    print("| Workload | Engine | Seconds | Round trips | Requests | MB read | MB written | Calve's lead |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with ExitStack() as stack:
        lake = Lake(stack, options.delay_ms / 1000)
        engines = {name: start(lake) for name, start in ENGINES.items()}
        for workload in CASES:
            costs: dict[str, Cost] = {}
            for name in ("calve", *workload.peers):
                cost = costs[name] = min(measure(lake, engines[name], workload) for _ in range(options.runs))
                ratio = cost.seconds / costs["calve"].seconds
                lead = "" if name == "calve" else f"{ratio:.2f}x{'' if ratio > 1 else ' MISSED'}"
                traffic = f"{cost.round_trips} | {cost.requests} | {cost.bytes_read / 1e6:.1f}"
                traffic += f" | {cost.bytes_written / 1e6:.1f}"
                print(f"| {workload.name} | {name} | {cost.seconds:.3f} | {traffic} | {lead} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
