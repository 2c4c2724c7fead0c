"""Runs a connection's tasks on a Spark cluster: `calve.connect(..., spark=session)`.

Spark only schedules and shuffles. Each executor's Python worker opens the catalog by its own configuration,
and Calve's library does the reading, writing and verifying there.
"""

import functools
import itertools
import os
import pickle
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

import calve
from calve._errors import CalveWarning, Error, OutOfMemoryError, StorageError, UnsupportedError, UsageError
from calve._native import lib
from calve._result import Result
from calve._tasks import DRIVER_ADDRESS, Job, Task
from calve._values import ArrowData

# The only catalog settings that go to executors. Anything else may be a secret.
PUBLIC_SETTINGS = frozenset(
    {
        "type",
        "uri",
        "warehouse",
        "prefix",
        "s3.endpoint",
        "s3.region",
        "client.region",
        "s3.path-style-access",
    }
)
PIECE_BYTES = 256 << 20


def _may_hold_secret(url: str) -> bool:
    """Not by a URL parser, which finds no password after `jdbc:`, or in one that has a bare / or #."""
    scheme, _, rest = url.partition("://")
    user = rest.rpartition("@")[0]
    may_be_token = scheme.lower() in ("http", "https") and "@" in rest.partition("/")[0]
    return "?" in rest or ":" in user or may_be_token


@dataclass(frozen=True)
class Address:
    """How an executor finds the driver's catalog."""

    warehouse: str | None
    catalog: str | None
    settings: dict[str, str] | None

    @classmethod
    def of(cls, warehouse: str | None, catalog: str | None, settings: Mapping[str, str] | None) -> "Address":
        public = settings and {
            key.lower(): v for key, v in settings.items() if key.lower() in PUBLIC_SETTINGS
        }
        for key, value in {**(public or {}), "the warehouse": warehouse or ""}.items():
            if _may_hold_secret(value):
                raise UsageError(
                    f"{key} may hold a secret, which tasks must not carry: configure the catalog by name, "
                    "on the driver and on the executors"
                )
        if warehouse is None and catalog is None and settings is None:
            embedded = "warehouse" if os.path.exists("warehouse/catalog.db") else None
            warehouse = os.environ.get("CALVE_WAREHOUSE") or embedded
        if warehouse and catalog is None and settings is None and ":" not in warehouse:
            warehouse = os.path.abspath(warehouse)
        return cls(warehouse, catalog, None if public is None else dict(public))


@dataclass
class Report:
    """What an attempt gives the driver. A failure that no retry would cure comes back as a value, so that it
    keeps its type and the other tasks end cleanly."""

    result: bytes = field(default=b"", repr=False)
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)
    sent_to: range = range(0)  # encloses the addresses of its parcels


def _to_bytes(schema: Any, batches: Iterable[Any]) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def _as_blobs(batches: Iterable[Any]) -> Iterator[Any]:
    for batch in batches:
        yield pa.record_batch([pa.array([_to_bytes(batch.schema, [batch])], pa.binary())], names=["rows"])


def _from_blobs(schema: Any, blobs: Iterable[bytes]) -> Any:
    # The batches name the session's time zone, and the schema may name another for the same instants.
    batches = (batch.cast(schema) for blob in blobs for batch in pa.ipc.open_stream(blob))
    return pa.RecordBatchReader.from_batches(schema, batches)


class Spool:
    """A queue in a temporary file: first it is written, then it is read."""

    def __init__(self, stack: ExitStack) -> None:
        self.file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115

    def add(self, item: object) -> None:
        pickle.dump(item, self.file)

    def __iter__(self) -> Iterator[Any]:
        end = self.file.tell()
        self.file.seek(0)
        while self.file.tell() < end:
            yield pickle.load(self.file)


@functools.cache
def _machine_memory() -> int:
    """Calve's default limit, read before the first task replaces it."""
    return int(lib.calve_memory_limit())


@dataclass(frozen=True)
class Executor:
    """The part that is pickled and sent."""

    address: Address
    attempts: int
    whole_sources: Any  # a broadcast of each one's name and Arrow stream, or None
    divided: str | None

    def _attempt(self, task: Task, rows: Iterable[bytes] | None = None, **post: Any) -> Report:
        context = TaskContext.get()
        threads, where = context.cpus(), self.address
        memory = _machine_memory() * threads // max(os.cpu_count() or 1, threads)
        given = self.whole_sources.value if self.whole_sources else {}
        sources = {name: pa.ipc.open_stream(data) for name, data in given.items()}
        if self.divided and rows is not None:
            sources[self.divided] = _from_blobs(sources[self.divided].schema, rows)
        report = Report()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", CalveWarning)
            try:
                with calve.connect(
                    where.warehouse,
                    where.catalog,
                    catalog_settings=where.settings,
                    threads=threads,
                    memory_limit=memory,
                ) as db:
                    report.result = db.run_task(task, sources=sources, **post)
            except Error as error:
                if (
                    isinstance(error, StorageError | OutOfMemoryError)
                    and context.attemptNumber() + 1 < self.attempts
                ):
                    raise
                report.error = error
        report.warnings = [str(warning.message) for warning in caught if warning.category is CalveWarning]
        return report

    def run(
        self, task: Task, rows: Iterable[bytes] | None = None, parcels: Iterable[bytes] = ()
    ) -> Iterator[tuple[int, bytes | Report]]:
        """Its parcels, then its report. The engine pushes and Spark pulls, so they wait in a file."""
        with ExitStack() as stack:
            spool, addresses = Spool(stack), set()

            def send(address: int, parcel: bytes) -> None:
                addresses.add(address)
                spool.add((address, parcel))

            report = self._attempt(task, rows, parcels=parcels, send=send)
            if addresses and not report.error:
                report.sent_to = range(min(addresses), max(addresses) + 1)
                yield from spool
        yield DRIVER_ADDRESS, report

    def run_among(self, items: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, bytes | Report]]:
        """A partition has one task somewhere among its parcels, and is never in memory whole."""
        with ExitStack() as stack:
            early, rest = Spool(stack), (item for _, item in items)
            while not isinstance(item := next(rest), Task):
                early.add(item)
            yield from self.run(item, parcels=itertools.chain(early, rest))


class Call:
    """One call of sql() or run(): its sources as Spark holds them, and the rounds of its tasks."""

    def __init__(self, cluster: "Cluster", sources: Mapping[str, object], stack: ExitStack) -> None:
        self.cluster = cluster
        self.context = cluster.session.sparkContext
        self.stack = stack
        self.whole: dict[str, bytes] = {}
        self.divided: str | None = None
        self.pieces: Any = None
        self.mail: list[tuple[range, Any]] = []  # for each round that sent any, its addresses and parcels
        for name, data in sources.items():
            if isinstance(data, DataFrame):
                self._add_frame(name, data)
            elif hasattr(data, "__arrow_c_stream__"):
                reader = pa.RecordBatchReader.from_stream(data)
                self.whole[name] = _to_bytes(reader.schema, reader)
            else:
                raise UsageError(f"{name} is neither a Spark DataFrame nor has it __arrow_c_stream__")

    def _persisted(self, rdd: Any, level: Any) -> Any:
        self.stack.callback(rdd.unpersist)
        return rdd.persist(level)

    def _add_frame(self, name: str, frame: Any) -> None:
        """Computes it once. Two copies are kept, since computing it again might give other rows."""
        schema = to_arrow_schema(frame.schema)
        blobs = frame.mapInArrow(_as_blobs, "rows binary").rdd.map(lambda row: bytes(row[0]))
        blobs = self._persisted(blobs, StorageLevel.DISK_ONLY_2)
        size = blobs.map(len).sum()
        if size <= self.cluster.broadcast_bytes:
            self.whole[name] = _to_bytes(schema, _from_blobs(schema, blobs.collect()))
            return
        if self.divided:
            raise UnsupportedError(
                f"only one source may be too large to broadcast, and {self.divided} and {name} are"
            )
        self.whole[name], self.divided = _to_bytes(schema, []), name
        self.pieces = blobs.coalesce(max(size // PIECE_BYTES + 1, self.context.defaultParallelism))

    def sources(self) -> dict[str, ArrowData]:
        return {name: pa.ipc.open_stream(data) for name, data in self.whole.items()}

    def options(self) -> dict[str, Any]:
        divided = self.divided and (self.divided, self.pieces.getNumPartitions())
        return {
            "slots": self.context.defaultParallelism,
            "task_bytes": self.cluster.task_bytes,
            "divided": divided,
        }

    def _route(self, executor: Executor, tasks: Sequence[Task]) -> Any:
        pieces = self.pieces if self.divided else self.context.parallelize([], 1)
        by_piece = self.context.broadcast({task.piece: task for task in tasks})
        self.stack.callback(by_piece.destroy)
        return pieces.mapPartitionsWithIndex(lambda index, rows: executor.run(by_piece.value[index], rows))

    def _deliver(self, executor: Executor, tasks: Sequence[Task]) -> Any:
        places = {task.address: place for place, task in enumerate(tasks)} if self.mail else {}
        sent = [
            parcels for addresses, parcels in self.mail if any(address in addresses for address in places)
        ]
        if not sent:
            return self.context.parallelize(tasks, len(tasks)).flatMap(executor.run)
        numbered = self.context.parallelize(tasks, 1).map(lambda task: (task.address, task))
        mixed = self.context.union([numbered, *sent]).filter(lambda pair: pair[0] in places)
        return mixed.partitionBy(len(tasks), places.__getitem__).mapPartitions(executor.run_among)

    def _round(self, executor: Executor, tasks: Sequence[Task]) -> list[Report]:
        output = (self._deliver if tasks[0].piece is None else self._route)(executor, tasks)
        if tasks[0].sends:
            output = self._persisted(output, StorageLevel.DISK_ONLY)
        reports: list[Report] = output.filter(lambda pair: pair[0] == DRIVER_ADDRESS).values().collect()
        if spans := [report.sent_to for report in reports if report.sent_to]:
            self.mail.append((range(min(s.start for s in spans), max(s.stop for s in spans)), output))
        return reports

    def finish(self, job: Job) -> Result:
        """Runs rounds of tasks until the job commits."""
        shared = self.context.broadcast(self.whole) if self.whole else None
        if shared:
            self.stack.callback(shared.destroy)
        executor = Executor(self.cluster.address, self.cluster.attempts, shared, self.divided)
        self.mail = []
        description = self.context.getLocalProperty("spark.job.description")
        self.stack.callback(self.context.setLocalProperty, "spark.job.description", description)
        while True:
            tasks = job.tasks()
            # Never the statement, whose literals may be private.
            self.context.setJobDescription(description or f"Calve: {len(tasks)} tasks")
            reports = self._round(executor, tasks) if tasks else []
            for message in dict.fromkeys(message for report in reports for message in report.warnings):
                warnings.warn(message, CalveWarning, stacklevel=4)
            for report in reports:
                if report.error:
                    raise report.error
            if result := job.commit(report.result for report in reports):
                return result


class Cluster:
    """A Spark session, and what its executors need to know."""

    def __init__(self, session: Any, address: Address) -> None:
        try:
            context = session.sparkContext
        except Exception as error:
            raise UsageError("spark= takes a classic SparkSession: Spark Connect cannot run tasks") from error
        self.session, self.address = session, address
        is_local = context.master.startswith("local") and "," not in context.master
        self.attempts = 1 if is_local else int(context.getConf().get("spark.task.maxFailures", "4"))

    def _size(self, name: str, usual: int) -> int:
        text = self.session.conf.get(name, str(usual))
        if not text.isdecimal():
            raise UsageError(f"{name} is a number of bytes, not {text!r}")
        return int(text)

    @property
    def task_bytes(self) -> int:
        return self._size("spark.calve.taskBytes", 1 << 30)

    @property
    def broadcast_bytes(self) -> int:
        return self._size("spark.calve.broadcastBytes", 32 << 20)

    def call(self, sources: Mapping[str, object] | None, stack: ExitStack) -> Call:
        return Call(self, sources or {}, stack)
