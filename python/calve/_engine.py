"""A native connection, and the way to wait for it.

Python runs signal handlers only between bytecodes, so work goes to a thread while the caller's waits. That
one hears Ctrl-C, and runs every callback.
"""

import ctypes
import queue
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from calve import _native
from calve._errors import CalveWarning, CommitUnknownError, UsageError
from calve._native import glue, lib

T = TypeVar("T")
Progress = Callable[[str, int, int], object]
Confirm = Callable[[str], bool]

POLL_SECONDS = 0.1


class _Call(threading.Thread, Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(name="calve")
        self.work = work
        self.values: list[T] = []
        self.failure: BaseException | None = None
        self.finished = self.abandoned = False
        self.plans: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None only wakes the caller
        self.answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.running = threading.Lock()

    def run(self) -> None:
        with self.running:
            try:
                if not self.abandoned:
                    self.values.append(self.work())
            except BaseException as failure:
                self.failure = failure
            self.finished = True
        self.plans.put(None)


@_native.ConfirmFunction  # type: ignore[untyped-decorator]
def _ask_caller(_context: int, plan: bytes) -> bool:
    call = threading.current_thread()
    if not isinstance(call, _Call):
        return False
    call.plans.put(plan.decode(errors="replace"))
    return call.answers.get()


class Engine:
    def __init__(
        self,
        warehouse: bytes | None,
        catalog: bytes | None,
        settings: Iterable[str] | None,
        progress: Progress | None,
    ) -> None:
        self._handle = ctypes.c_void_p()
        self._closing = threading.RLock()
        self._inbox = _native.Inbox()
        self._progress = progress
        options = _native.Options(
            struct_size=ctypes.sizeof(_native.Options),
            warehouse=warehouse,
            catalog=catalog,
            catalog_settings=None if settings is None else _native.text_list(settings),
            context=ctypes.addressof(self._inbox),
            warn=ctypes.cast(glue.calve_python_warn, ctypes.c_void_p),
            progress=ctypes.cast(glue.calve_python_progress, ctypes.c_void_p) if progress else None,
            confirm=_ask_caller,
        )
        _native.check(lib.calve_connect, ctypes.byref(self._handle), ctypes.byref(options))

    @property
    def handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise UsageError("the connection is closed")
        return self._handle

    def close(self, close: Callable[[object], None] = lib.calve_close) -> None:
        with self._closing:
            handle, self._handle = self._handle, type(self._handle)()
        close(handle)

    __del__ = close

    def interrupt(self) -> None:
        with self._closing:
            lib.calve_interrupt(self._handle)

    def deliver_news(self) -> None:
        news = _native.Inbox()
        if not glue.calve_python_collect(ctypes.byref(news), ctypes.byref(self._inbox)):
            return
        messages = [
            text.decode(errors="replace") for text in bytes(news.warnings)[: news.size].split(b"\0")[:-1]
        ]
        for message in messages + [f"and {news.dropped} more warnings"] * bool(news.dropped):
            warnings.warn(message, CalveWarning, stacklevel=5)
        if self._progress and news.total:
            self._progress(news.step.decode(errors="replace"), news.done, news.total)

    def wait_for(self, work: Callable[[], T], confirm: Confirm | None = None) -> T:
        """Runs `work`. Ctrl-C, or a callback's exception, cancels it and is raised once it has stopped."""
        call = _Call(work)
        try:
            call.start()
            while not call.finished:
                try:
                    plan = call.plans.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    plan = None
                if plan is not None:
                    call.answers.put(bool(confirm and confirm(plan)))
                self.deliver_news()
            self.deliver_news()
        except BaseException as reason:
            self._stop(call)
            if isinstance(call.failure, CommitUnknownError):
                raise call.failure from reason
            if any(getattr(value, "committed", False) for value in call.values):
                reason.add_note("It came too late to stop the change, which was committed.")
            raise
        if call.failure:
            failure, call.failure = call.failure, None
            raise failure
        return call.values.pop()

    def _stop(self, call: _Call[T]) -> None:
        call.abandoned = True
        while call.running.locked():
            try:
                # Again and again, since work that starts after an interrupt clears it.
                self.interrupt()
                call.answers.put(False)
                call.join(POLL_SECONDS / 10)
            except KeyboardInterrupt:
                pass  # the work still uses the caller's memory
