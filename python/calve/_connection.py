"""Connections: SQL, commands and settings."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, Protocol, Self

from calve import _native
from calve._engine import Confirm, Engine, Progress
from calve._errors import UsageError
from calve._native import encode, lib
from calve._result import Result
from calve._table import Table
from calve._values import ArrowData, Option, Parameters, Path, capsule_of, native_parameters, option_text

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
        encoded, values = encode(text), native_parameters(parameters)
        capsules = {name: capsule_of(data) for name, data in (sources or {}).items()}
        streams = [
            _native.Source(encode(name), _native.stream_in(capsule)) for name, capsule in capsules.items()
        ]
        inputs = _native.Inputs(
            ctypes.sizeof(_native.Inputs),
            (_native.Parameter * len(values))(*values),
            len(values),
            (_native.Source * len(streams))(*streams),
            len(streams),
        )
        return self._execute(lib.calve_sql, (encoded, ctypes.byref(inputs)), settings, self._confirm)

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
        settings = {name: options.pop(name) for name in self._settings if name in options}
        words = [
            word
            for name, value in options.items()
            if value is not None
            for word in (name.rstrip("_").replace("_", "-"), option_text(value))
        ]
        capsule = None if data is None else capsule_of(data)
        stream = None if capsule is None else _native.stream_in(capsule)
        arguments = (encode(command), _native.text_list(operands), _native.text_list(words), stream)
        return self._execute(
            lib.calve_run, arguments, settings, (lambda _: True) if yes is True else self._confirm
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

    def _execute(
        self,
        function: Callable[..., int],
        arguments: tuple[object, ...],
        settings: Mapping[str, Option],
        confirm: Confirm | None,
    ) -> Result:
        def work() -> Result:
            result = ctypes.c_void_p()
            _native.check(function, ctypes.byref(result), self._engine.handle, *arguments)
            return Result(self._engine, result)

        with self._turn(), ExitStack() as restore:
            for name, value in settings.items():
                if name not in self._settings:
                    raise UsageError(f"{name} is not one of the settings {', '.join(self._settings)}")
                if value is not None and option_text(value) != (before := self._settings[name]):
                    self._set(name, option_text(value))
                    restore.callback(self._restore, name, before)
            return self._engine.wait_for(work, confirm)

    def _restore(self, name: str, value: str) -> None:
        if name in ("dry_run", "verify") and self.in_transaction:
            _native.check(lib.calve_sql, None, self._engine.handle, b"ROLLBACK", None)
            self._set(name, value)
            raise UsageError(f"a transaction cannot outlast the call that sets {name}, so it was rolled back")
        self._set(name, value)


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
) -> Connection:
    """Connects to the embedded catalog of `warehouse`, or to a named one, as the command line does.

    `catalog_settings` take the place of configured ones. `memory_limit` holds for the whole process.
    `progress(step, done, total)` is called about ten times a second, and `confirm(plan)` decides on repairs
    and erasures; both run on the caller's thread.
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
