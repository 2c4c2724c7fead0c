"""A standalone Spark master and two workers on loopback, from whichever PySpark is on the path."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import SparkSession

from peers.bridge import java_environment
from peers.places import ROOT
from peers.servers import START_SECONDS, free_ports

LOOPBACK = "127.0.0.1"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SPARK_HOME = Path(pyspark.__file__).resolve().parent


def environment(folder: Path) -> dict[str, str]:
    """With no credential and no configuration of the user's."""
    path = [str(ROOT / "python"), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    return java_environment() | {
        "HOME": str(folder),
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, path)),
    }


def children(pid: int) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    return [pid, *(member for child in children(pid) for member in family(child))]


def kill(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def sockets(pids: list[int]) -> list[tuple[str, int, bool]]:
    """Each TCP socket of theirs: its own address in the kernel's hex, its port, and whether it listens."""
    held = set()
    for pid in pids:
        with suppress(OSError):
            for link in list(Path(f"/proc/{pid}/fd").iterdir()):
                with suppress(OSError):
                    held.add(os.readlink(link))
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    return [
        (row[1][:-5], int(row[1][-4:], 16), row[3] == "0A") for row in rows if f"socket:[{row[9]}]" in held
    ]


@dataclass(frozen=True)
class Cluster:
    url: str
    folder: Path
    master: int
    workers: list[int]

    def kill_executor_on(self, port: int) -> None:
        """Kills the executor, and its Python workers, that has a socket on this port."""
        families = [family(executor) for worker in self.workers for executor in children(worker)]
        (guilty,) = (pids for pids in families if any(own == port for _, own, _ in sockets(pids)))
        kill(guilty)


@contextmanager
def standalone(folder: Path, cores: int, secrets: Mapping[str, str] | None = None) -> Iterator[Cluster]:
    """`cores` is what each worker offers, and `secrets` are variables that its executors inherit."""
    port, *others = free_ports(6)
    url = f"spark://{LOOPBACK}:{port}"
    options = f"{QUICK_JVM} -Dspark.master.rest.enabled=false -Dspark.deploy.maxExecutorRetries=-1"
    variables = environment(folder) | {"SPARK_DAEMON_MEMORY": "256m", "SPARK_DAEMON_JAVA_OPTS": options}
    variables |= secrets or {}
    with ExitStack() as stack:

        def start(name: str, role: str, own_port: int, *arguments: str) -> int:
            command = [
                str(SPARK_HOME / "bin/spark-class"),
                f"org.apache.spark.deploy.{role}",
                "--host",
                LOOPBACK,
            ]
            command += ["--port", str(own_port), "--webui-port", str(others.pop()), *arguments]
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables, cwd=folder
            )
            stack.callback(process.wait)
            stack.callback(lambda: kill(family(process.pid)))
            return process.pid

        master = start("master", "master.Master", port)
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(ConnectionError), socket.create_connection((LOOPBACK, port)):
                break
            if time.monotonic() > deadline:
                raise RuntimeError(f"Spark's master did not start:\n{(folder / 'master.log').read_text()}")
            time.sleep(0.1)
        offer = ["--cores", str(cores), "--memory", "8g"]
        workers = [
            start(name, "worker.Worker", others.pop(), *offer, "--work-dir", str(folder / name), url)
            for name in ("worker1", "worker2")
        ]
        yield Cluster(url, folder, master, workers)


def session(url: str, executors: int, settings: Mapping[str, str] | None = None) -> Any:
    """An application with one core for each executor. Its driver's environment must be environment()."""
    usual = {
        "spark.cores.max": str(executors),
        "spark.executor.cores": "1",
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.driver.memory": "512m",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.locality.wait": "0s",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.session.timeZone": "UTC",
    }
    return SparkSession.builder.master(url).config(map=usual | dict(settings or {})).getOrCreate()
