"""Connections: SQL, commands and settings."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

from calve import _native
from calve._engine import Confirm, Engine, Progress
from calve._errors import UnsupportedError, UsageError
from calve._native import encode, lib
from calve._result import Result
from calve._table import Table
from calve._tasks import Attempt, Job, Script, Task
from calve._values import ArrowData, NativeInputs, Option, Parameters, Path, capsule_of, option_text

if TYPE_CHECKING:
    from calve.spark import Cluster

Verify = Literal["off", "standard", "full"]
Mode = Literal["table", "copy-on-write", "merge-on-read", "auto"]


class IcebergTable(Protocol):
    """What Calve needs of a PyIceberg table."""

    @property
    def catalog(self) -> Any: ...
    @property
    def metadata_location(self) -> str: ...
    def name(self) -> tuple[str, ...]: ...


class Connection:
    """A catalog, settings and at most one transaction. Threads take turns on it. Made by connect()."""

    def __init__(self, engine: Engine, confirm: Confirm | None) -> None:
        self._engine = engine
        self._confirm = confirm
        self._lock = threading.RLock()
        self._busy = False
        self._cluster: Cluster | None = None
        self._settings = {
            "verify": "standard",
            "mode": "table",
            "dry_run": "false",
            "relocate": "false",
            "record_condition": "false",
        }

    def sql(
        self,
        text: str,
        parameters: Parameters = (),
        *,
        sources: Mapping[str, ArrowData] | None = None,
        **settings: Option,
    ) -> Result:
        """Runs the statements and gives the last one's result. A query is computed as it is read.

        `parameters` fill `?` or `:name`, and `sources` are rows that the SQL reads by name. `settings`, such
        as `dry_run=True` or `mode="merge-on-read"`, hold for this call alone.
        """
        if self._cluster:
            return self._sql_on_cluster(self._cluster, text, parameters, sources, settings)
        inputs = NativeInputs(parameters, sources)
        return self._execute(lib.calve_sql, (encode(text), inputs.pointer), settings, self._confirm)

    def run(
        self,
        command: str,
        *operands: Path,
        data: ArrowData | None = None,
        yes: bool = False,
        **options: Option,
    ) -> Result:
        """Runs any command of the command line, such as `run("expire", "db.t", older_than="5d")`.

        `data` stands in for the operand FILE, and `yes` agrees to any plan. Options that are None are left
        out, and settings may be among them.
        """
        if self._cluster and data is None:
            with self._lock, ExitStack() as stack:
                call = self._cluster.call(None, stack)
                if job := self._plan_command(
                    command, operands, dict(options), _task_options(**call.options())
                ):
                    return call.finish(stack.enter_context(job))
        settings, words = self._split_options(options)
        capsule = None if data is None else capsule_of(data)
        stream = None if capsule is None else _native.stream_in(capsule)
        arguments = (encode(command), _native.text_list(operands), _native.text_list(words), stream)
        return self._execute(
            lib.calve_run, arguments, settings, (lambda _: True) if yes is True else self._confirm
        )

    def plan(
        self,
        text: str,
        parameters: Parameters = (),
        *,
        sources: Mapping[str, ArrowData] | None = None,
        slots: int = 1,
        task_bytes: int = 0,
        divided: tuple[str, int] | None = None,
        **settings: Option,
    ) -> Job:
        """Plans one DELETE, UPDATE or MERGE into tasks, at least `slots` of them if its files allow.

        `divided` gives the name of a MERGE's source that is in pieces, and their number. Here, and to tasks
        that have no `piece`, pass that source with no rows.
        """
        with self._using(settings):
            script = self._parse(text, parameters, sources)
            options = _task_options(slots, task_bytes, divided)
            job = self._plan_next(script, options) if lib.calve_statements_count(script.handle) == 1 else None
        if not job:
            raise UnsupportedError("only one DELETE, UPDATE or MERGE can be planned into tasks")
        return job

    def plan_command(
        self, command: str, *operands: Path, slots: int = 1, task_bytes: int = 0, **options: Option
    ) -> Job:
        """The same for `compact`, `convert-deletes` or `audit`."""
        if job := self._plan_command(command, operands, options, _task_options(slots, task_bytes, None)):
            return job
        raise UnsupportedError(f"{command} cannot be planned into tasks")

    def run_task(
        self,
        task: Task,
        *,
        sources: Mapping[str, ArrowData] | None = None,
        parcels: Iterable[bytes] = (),
        send: Callable[[int, bytes], object] | None = None,
    ) -> bytes:
        """Does and verifies one task's work, in any process, and gives its result for Job.commit().

        `sources` are the statement's. In a MERGE, `send(address, parcel)` takes the parcels of a task that
        has a `piece`, and `parcels` are those for any other.
        """
        with self._turn():
            return self._engine.wait_for(
                lambda: Attempt(parcels, send).run(self._engine.handle, task, sources)
            )

    def table(self, name: Path) -> Table:
        """A table by `namespace.name`, or by a path or URL. It is not opened until it is used."""
        return Table(self, name if isinstance(name, str) else os.path.abspath(name))

    def tables(self, namespace: str | None = None) -> list[str]:
        return [row["table"] for row in self.run("list", *[namespace] if namespace else []).records()]

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Publishes the block's changes to one table at once, or none of them if it raises."""
        with self._lock:
            self.sql("BEGIN")
            try:
                yield self
            except BaseException:
                self.sql("ROLLBACK")
                raise
            self.sql("COMMIT")

    @property
    def in_transaction(self) -> bool:
        with self._lock:
            return bool(lib.calve_in_transaction(self._engine.handle))

    def interrupt(self) -> None:
        """From another thread, makes the running work raise CancelledError."""
        self._engine.interrupt()

    def close(self) -> None:
        """Rolls back any transaction. Results stay readable."""
        with self._turn():
            self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._busy:
                raise UsageError("a callback cannot use the connection that called it")
            self._busy = True
            try:
                yield
            finally:
                self._busy = False

    def _set(self, name: str, value: str) -> None:
        _native.check(lib.calve_set, self._engine.handle, encode(name.replace("_", "-")), encode(value))
        if name in self._settings:
            self._settings[name] = value

    def _split_options(self, options: dict[str, Option]) -> tuple[dict[str, Option], list[str]]:
        settings = {name: options.pop(name) for name in self._settings if name in options}
        words = [
            word
            for name, value in options.items()
            if value is not None
            for word in (name.rstrip("_").replace("_", "-"), option_text(value))
        ]
        return settings, words

    @contextmanager
    def _using(self, settings: Mapping[str, Option]) -> Iterator[None]:
        with self._lock, ExitStack() as restore:
            with self._turn():
                for name, value in settings.items():
                    if name not in self._settings:
                        raise UsageError(f"{name} is not one of the settings {', '.join(self._settings)}")
                    if value is not None and option_text(value) != (before := self._settings[name]):
                        self._set(name, option_text(value))
                        restore.callback(self._restore, name, before)
            yield

    def _execute(
        self,
        function: Callable[..., int],
        arguments: tuple[object, ...],
        settings: Mapping[str, Option],
        confirm: Confirm | None,
    ) -> Result:
        with self._using(settings):
            return self._result_of(function, (self._engine.handle, *arguments), confirm)

    def _result_of(
        self, function: Callable[..., int], arguments: tuple[object, ...], confirm: Confirm | None
    ) -> Result:
        def work() -> Result:
            result = ctypes.c_void_p()
            _native.check(function, ctypes.byref(result), *arguments)
            return Result(self._engine, result)

        with self._turn():
            return self._engine.wait_for(work, confirm)

    def _parse(self, text: str, parameters: Parameters, sources: Mapping[str, ArrowData] | None) -> Script:
        script, inputs = Script(), NativeInputs(parameters, sources)
        _native.check(
            lib.calve_statements_open,
            ctypes.byref(script.handle),
            self._engine.handle,
            encode(text),
            inputs.pointer,
        )
        return script

    def _plan(self, script: Script | None, function: Callable[..., int], *arguments: object) -> Job | None:
        job = Job(self, script)
        with self._turn():
            self._engine.wait_for(lambda: _native.check(function, ctypes.byref(job._handle), *arguments))
        return job if job._handle else None

    def _plan_next(self, script: Script, options: object) -> Job | None:
        return self._plan(script, lib.calve_tasks_plan, script.handle, options)

    def _plan_command(
        self, command: str, operands: Iterable[Path], options: dict[str, Option], task_options: object
    ) -> Job | None:
        settings, words = self._split_options(options)
        arguments = (encode(command), _native.text_list(operands), _native.text_list(words), task_options)
        with self._using(settings):
            return self._plan(None, lib.calve_tasks_plan_command, self._engine.handle, *arguments)

    def _sql_on_cluster(
        self,
        cluster: "Cluster",
        text: str,
        parameters: Parameters,
        sources: Mapping[str, ArrowData] | None,
        settings: Mapping[str, Option],
    ) -> Result:
        with self._using(settings), ExitStack() as stack:
            call = cluster.call(sources, stack)
            script = stack.enter_context(closing(self._parse(text, parameters, call.sources())))
            result = None
            for _ in range(lib.calve_statements_count(script.handle)):
                if result and not result.committed:  # a query that nobody reads must still be able to fail
                    self._engine.wait_for(
                        partial(_native.check, lib.calve_result_finish, None, result._handle)
                    )
                if job := self._plan_next(script, _task_options(**call.options())):
                    with job:
                        result = call.finish(job)
                else:
                    result = self._result_of(lib.calve_statements_next, (script.handle,), self._confirm)
            return result or self._execute(lib.calve_sql, (b"", None), {}, None)

    def _restore(self, name: str, value: str) -> None:
        if name in ("dry_run", "verify") and self.in_transaction:
            _native.check(lib.calve_sql, None, self._engine.handle, b"ROLLBACK", None)
            self._set(name, value)
            raise UsageError(f"a transaction cannot outlast the call that sets {name}, so it was rolled back")
        self._set(name, value)


def _task_options(slots: int, task_bytes: int, divided: tuple[str, int] | None) -> object:
    name, pieces = (encode(divided[0]), divided[1]) if divided else (None, 0)
    if min(slots, task_bytes, pieces) < 0:
        raise UsageError("slots, task_bytes and a number of pieces cannot be negative")
    return ctypes.byref(
        _native.TaskOptions(ctypes.sizeof(_native.TaskOptions), task_bytes, slots, name, pieces)
    )


def connect(
    warehouse: Path | None = None,
    catalog: str | None = None,
    *,
    catalog_settings: Mapping[str, object] | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: Path | None = None,
    verify: Verify = "standard",
    mode: Mode = "table",
    dry_run: bool = False,
    relocate: bool = False,
    record_condition: bool = False,
    progress: Progress | None = None,
    confirm: Confirm | None = None,
    spark: object = None,
) -> Connection:
    """Connects to the embedded catalog of `warehouse`, or to a named one, as the command line does.

    `catalog_settings` take the place of configured ones. `memory_limit` holds for the whole process.
    `progress(step, done, total)` is called about ten times a second, and `confirm(plan)` decides on repairs
    and erasures; both run on the caller's thread. With `spark`, a SparkSession, its executors do the work
    of DELETE, UPDATE, MERGE, compact, convert-deletes and audit, and a source may be one of its DataFrames.
    """
    engine = Engine(
        None if warehouse is None else encode(warehouse),
        None if catalog is None else encode(catalog),
        None if catalog_settings is None else _flatten(catalog_settings, ""),
        progress,
    )
    connection = Connection(engine, confirm)
    settings: dict[str, Option] = {
        "threads": threads,
        "memory_limit": memory_limit,
        "temp_dir": temp_dir,
        "verify": verify,
        "mode": mode,
        "dry_run": dry_run,
        "relocate": relocate,
        "record_condition": record_condition,
    }
    for name, value in settings.items():
        if value is not None:
            connection._set(name, option_text(value))
    if spark is not None:
        from calve.spark import Address, Cluster

        words = list(_flatten(catalog_settings or {}, ""))
        given = None if catalog_settings is None else dict(zip(words[::2], words[1::2], strict=True))
        folder = None if warehouse is None else os.fspath(warehouse)
        connection._cluster = Cluster(spark, Address.of(folder, catalog, given))
    return connection


def _flatten(settings: Mapping[str, object], prefix: str) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield from (prefix + name, str(value).lower() if isinstance(value, bool) else str(value))


def open_table(table: IcebergTable, **options: Any) -> Table:
    """A PyIceberg table, through a new connection to its own catalog. `options` are those of connect().

    PyIceberg sees Calve's changes after `table.refresh()`. A StaticTable is opened read-only.
    """
    catalog = table.catalog
    if type(catalog).__name__ == "NoopCatalog":
        return connect(**options).table(table.metadata_location)
    if any("." in part or "/" in part for part in table.name()):
        raise UsageError(f"Calve cannot address {table.name()}, since a part holds a dot or a slash")
    # A catalog that was made from its class has no "type" among its properties.
    kind = type(catalog).__name__.removesuffix("Catalog").lower()
    settings = {"type": kind, **catalog.properties}
    return connect(catalog=catalog.name, catalog_settings=settings, **options).table(".".join(table.name()))
