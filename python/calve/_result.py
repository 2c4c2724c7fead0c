"""Results: as Arrow, as records, as files and on display."""

import ctypes
import importlib
import itertools
import json
import signal
import threading
from collections.abc import Callable
from typing import Any

from calve import _native, _notebook
from calve._engine import Engine
from calve._errors import Error, UsageError
from calve._native import glue, lib
from calve._values import Path

TABLE, JSONL = 0, 3
SHOWN_ROWS = 20


def _output(kind: int, raw: bool = False, max_rows: int = 0) -> object:
    return ctypes.byref(
        _native.OutputOptions(ctypes.sizeof(_native.OutputOptions), kind, raw, False, max_rows)
    )


def _ctrl_c_is_meant_for_this_thread() -> bool:
    """The main one, or one that Python did not start, such as those on which DuckDB works for it."""
    thread = threading.current_thread()
    serves_main = thread is threading.main_thread() or type(thread).__name__ == "_DummyThread"
    return serves_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler


class Result:
    """What a statement or command gave back. pyarrow, Polars, pandas and DuckDB take it as it is.

    Each way of reading starts at the first row. The first 10,000 rows are kept; later ones can be read once.
    """

    def __init__(self, engine: Engine, handle: ctypes.c_void_p) -> None:
        self._engine = engine
        self._handle = handle
        self._connection = engine.handle  # which the result keeps alive, even once it is closed

    def __del__(self, free: Callable[[object], None] = lib.calve_result_free) -> None:
        free(self._handle)

    def __reduce__(self) -> str:
        raise TypeError("a Result cannot be copied or pickled; use to_arrow() or records()")

    @property
    def columns(self) -> list[str]:
        names = (lib.calve_result_column(self._handle, index) for index in itertools.count())
        return [name.decode(errors="replace") for name in itertools.takewhile(lambda n: n is not None, names)]

    @property
    def committed(self) -> bool:
        """Whether a table or the catalog changed."""
        return bool(lib.calve_result_committed(self._handle))

    @property
    def has_findings(self) -> bool:
        """Whether an audit or a check found something."""
        return bool(lib.calve_result_has_findings(self._handle))

    @property
    def summary(self) -> str:
        return str(lib.calve_result_summary(self._handle).decode(errors="replace"))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        capsule: object = glue.calve_python_new_capsule()
        stream = _native.stream_in(capsule)
        _native.check(lib.calve_result_arrow, stream, self._handle)
        heeding = (stream, self._connection, threading.main_thread().ident)
        if _ctrl_c_is_meant_for_this_thread() and not glue.calve_python_heed_interrupts(*heeding):
            raise MemoryError
        return capsule

    def to_arrow(self) -> Any:
        """A pyarrow.Table. Unlike `pyarrow.table(result)`, it raises Calve's own errors."""
        pyarrow = importlib.import_module("pyarrow")

        def read() -> Any:
            try:
                return pyarrow.table(self)
            except (OSError, pyarrow.ArrowException) as failure:
                _native.check(lib.calve_result_finish, None, self._handle)
                raise UsageError(str(failure)) from None  # the rows were computed, but are gone

        return self._engine.wait_for(read)

    def records(self) -> list[dict[str, Any]]:
        """The rows as dicts, spelt as `--format jsonl` spells them. It needs no other package."""
        if len(set(self.columns)) != len(self.columns):
            raise UsageError("two columns have one name; rename one with AS")
        return [json.loads(line) for line in self._render(JSONL).splitlines()]

    def record(self) -> dict[str, Any]:
        """The only row, such as the report of a change."""
        rows = self.records()
        if len(rows) != 1:
            raise UsageError(f"the result has {len(rows)} rows, not one")
        return rows[0]

    def save(self, path: Path, *, raw: bool = False) -> None:
        """Writes a .parquet, .csv, .jsonl or .json file. Without `raw`, CSV is safe for a spreadsheet."""
        arguments = (self._handle, _native.encode(path), _output(TABLE, raw))
        self._engine.wait_for(lambda: _native.check(lib.calve_result_save, *arguments))

    def _render(self, kind: int, max_rows: int = 0) -> bytes:
        pieces: list[bytes] = []
        failures: list[MemoryError] = []

        def write(_context: int, data: int, size: int) -> bool:
            try:
                pieces.append(ctypes.string_at(data, size))
            except MemoryError as failure:
                failures.append(failure)
            return not failures

        arguments = (self._handle, _output(kind, max_rows=max_rows), _native.WriteFunction(write), None)
        try:
            self._engine.wait_for(lambda: _native.check(lib.calve_result_render, *arguments))
        except Error:
            if failures:
                raise failures[0] from None
            raise
        return b"".join(pieces)

    def __repr__(self) -> str:
        return self._render(TABLE, SHOWN_ROWS).decode().rstrip("\n") or "<calve.Result with no rows>"

    def _repr_html_(self) -> str:
        lines = self._render(JSONL, SHOWN_ROWS + 1).splitlines()
        text = lib.calve_result_text(self._handle).decode(errors="replace")
        return _notebook.page(self.columns, lines, SHOWN_ROWS, bool(text), self.summary)
