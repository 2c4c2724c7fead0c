"""Runs the command as a user would, and measures the whole process."""

import json
import resource
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers import places
from peers.command import Calve


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    stdout: str

    @property
    def record(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.stdout)
        return found


def calve(warehouse: Path, *arguments: str | Path, open_files: int | None = None) -> Measured:
    # A child inherits the peak memory of the process that it forks from, so a small one must start it.
    if not (gnu_time := shutil.which("time")):
        raise places.MissingPeer("GNU time is missing: run scripts/deps.sh bench")
    warehouse.mkdir(parents=True, exist_ok=True)
    peak = warehouse / "peak"
    words = [gnu_time, "--format=%M", f"--output={peak}", places.BINARY, "--warehouse", warehouse]

    def limit_files() -> None:
        assert open_files
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    started = time.perf_counter()
    done = subprocess.run(
        [str(word) for word in (*words, "--format", "jsonl", *arguments)],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=Calve.in_scratch(places.BINARY, warehouse).environment(),
        preexec_fn=limit_files if open_files else None,
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()}")
    return Measured(seconds, int(peak.read_text()) * 1024, done.stdout)
