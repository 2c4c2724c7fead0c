"""Holds a command still at a chosen moment, by giving it a named pipe to read.

A statement opens its sources after it has loaded the table. So while it waits for the pipe, whatever is
committed comes after what it read and before what it writes, on every run.
"""

import errno
import json
import os
import subprocess
import time
from collections.abc import Callable

from peers.command import TIMEOUT_SECONDS, Argument, Calve, Result, Row

GATE = "gate.jsonl"


def _open_when_read(path: os.PathLike[str], process: subprocess.Popen[str]) -> int:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.002)
    process.kill()
    raise AssertionError(f"it never opened {GATE}: {process.communicate()[1]}")


def race(calve: Calve, args: list[Argument], rows: list[Row], meanwhile: Callable[[], object]) -> Result:
    """Starts a command that reads GATE, calls `meanwhile` once it waits there, and then gives it `rows`."""
    path, words = calve.cwd / GATE, [str(calve.binary), "--format", "jsonl", *map(str, args)]
    os.mkfifo(path)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdout=pipe, stderr=pipe, text=True, cwd=calve.cwd, env=calve.environment()
    ) as process:
        try:
            with os.fdopen(_open_when_read(path, process), "w") as gate:
                meanwhile()
                gate.writelines(json.dumps(row) + "\n" for row in rows)
            stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
            path.unlink()
    return Result(words, process.returncode, stdout, stderr)
