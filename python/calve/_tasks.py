"""A change in three steps, for any scheduler: plan it, run each task anywhere, commit the results."""

import ctypes
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from calve import _native
from calve._errors import UsageError
from calve._native import lib
from calve._result import Result
from calve._values import ArrowData, NativeSources

if TYPE_CHECKING:
    from calve._connection import Connection

DRIVER_ADDRESS = 2**64 - 1
BATCH_TASKS = 64  # made in one turn at the connection


@dataclass(frozen=True)
class Task:
    """It can be pickled, holds no credential, and may run any number of times.

    A MERGE begins with tasks that each read a `piece` of the source. Those and some later ones are marked
    `sends`. Each task must be given the parcels that one attempt at each of them sent to its `address`.
    """

    data: bytes = field(repr=False)
    address: int
    piece: int | None
    sends: bool = False


def _message(data: bytes) -> _native.Message:
    """Valid while `data` lives."""
    return _native.Message(ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p), len(data))


class Script:
    """Parsed statements, with their parameters and sources."""

    def __init__(self) -> None:
        self.handle = ctypes.c_void_p()

    def close(self, free: Callable[[object], None] = lib.calve_statements_free) -> None:
        handle, self.handle = self.handle, type(self.handle)()
        free(handle)

    __del__ = close


class DueTasks(Sequence[Task]):
    """Each task is made when it is asked for, so that a large plan is not in memory twice."""

    def __init__(self, job: "Job", count: int) -> None:
        self._job, self._round, self._places = job, job._round, range(count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._job._tasks(self._round, self._places[index])
        return self._job._tasks(self._round, [self._places[index]])[0]

    def __iter__(self) -> Iterator[Task]:
        for first in self._places[::BATCH_TASKS]:
            yield from self[first : first + BATCH_TASKS]


class Job:
    """A planned change or audit. Closing it removes what its tasks wrote, unless that was committed."""

    def __init__(self, connection: "Connection", script: Script | None) -> None:
        self._connection = connection
        self._script = script
        self._handle = ctypes.c_void_p()
        self._round = 0

    def tasks(self) -> Sequence[Task]:
        """Those that are due, until the next commit(). They are independent of one another."""
        with self._connection._turn():
            return DueTasks(self, lib.calve_tasks_count(self._open_handle()))

    def _tasks(self, of_round: int, places: Iterable[int]) -> list[Task]:
        with self._connection._turn():
            if of_round != self._round:
                raise UsageError("these tasks were due before the last commit(): call tasks() again")
            sends = lib.calve_tasks_send_parcels(self._open_handle())
            return [self._task(index, sends) for index in places]

    def _task(self, index: int, sends: bool) -> Task:
        task = _native.Task()
        _native.check(lib.calve_tasks_get, ctypes.byref(task), self._handle, index)
        data = ctypes.string_at(task.message.data, task.message.size)
        return Task(data, task.address, None if task.piece < 0 else task.piece, sends)

    def commit(self, results: Iterable[bytes]) -> Result | None:
        """Uses the first result of each task, and publishes once it has them all. None means that tasks are
        due: those without a result, a next round, or those that a conflict touched."""
        kept = list(results)
        messages = (_native.Message * len(kept))(*map(_message, kept))
        engine = self._connection._engine

        def work() -> Result | None:
            result = ctypes.c_void_p()
            _native.check(
                lib.calve_tasks_commit, ctypes.byref(result), self._open_handle(), messages, len(kept)
            )
            return Result(engine, result) if result else None

        with self._connection._turn():
            self._round += 1
            return engine.wait_for(work)

    def _open_handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise UsageError("the job is closed")
        return self._handle

    def close(self, free: Callable[[object], None] = lib.calve_tasks_free) -> None:
        with self._connection._lock:
            handle, self._handle = self._handle, type(self._handle)()
            free(handle)
            self._script = None

    def __del__(self) -> None:
        """The collector may run during a call of this connection, even on the thread that it waits for."""
        if not self._handle:
            return
        if self._connection._busy:
            threading.Thread(target=self.close, daemon=False).start()
        else:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._connection._engine.deliver_news()


class Attempt:
    """One run of a task. An exception in a callback stops it, and is raised in place of the engine's."""

    def __init__(self, parcels: Iterable[bytes], send: Callable[[int, bytes], object] | None) -> None:
        self._parcels = iter(parcels)
        self._send = send
        self._parcel: bytes | None = None
        self._result = b""
        self._failure: BaseException | None = None

    def _on_send(self, _context: int, address: int, pointer: int) -> bool:
        try:
            message = _native.Message.from_address(pointer)
            data = ctypes.string_at(message.data, message.size)
            if address == DRIVER_ADDRESS:
                self._result = data
            elif self._send:
                self._send(address, data)
            else:
                raise UsageError("a task that sends parcels needs send=")
        except BaseException as failure:
            self._failure = failure
        return not self._failure

    def _on_receive(self, _context: int, pointer: int) -> bool:
        try:
            if (parcel := next(self._parcels, None)) is not None:
                self._parcel = bytes(parcel)
                ctypes.cast(pointer, ctypes.POINTER(_native.Message))[0] = _message(self._parcel)
        except BaseException as failure:
            self._failure = failure
        return not self._failure

    def run(self, handle: ctypes.c_void_p, task: Task, sources: Mapping[str, ArrowData] | None) -> bytes:
        given = NativeSources(sources)
        callbacks = _native.SendFunction(self._on_send), _native.ReceiveFunction(self._on_receive)
        io = _native.TaskIo(ctypes.sizeof(_native.TaskIo), given.items, len(given.items), None, *callbacks)
        try:
            _native.check(lib.calve_task_run, handle, ctypes.byref(_message(task.data)), ctypes.byref(io))
        finally:
            if self._failure:
                raise self._failure
        return self._result
