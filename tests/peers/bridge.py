"""Compiles and runs jvm/Bridge.java: one long-lived JVM with Java Iceberg and, on demand, Spark."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers.places import PEERS, MissingPeer, jar

SQLITE_DRIVER = "sqlite-jdbc-3.50.3.0"
AWS_BUNDLE = "iceberg-aws-bundle-1.12.0"
OPENED_TO_SPARK = [
    "java.lang", "java.lang.invoke", "java.lang.reflect", "java.io", "java.net", "java.nio", "java.util",
    "java.util.concurrent", "java.util.concurrent.atomic", "jdk.internal.ref", "sun.nio.ch", "sun.nio.cs",
    "sun.security.action", "sun.util.calendar",
]  # fmt: skip


class JavaError(Exception):
    """Java Iceberg or Spark threw."""


@dataclass(frozen=True)
class Release:
    """A Spark, by the Python environment that holds its jars, and an Iceberg runtime."""

    environment: str
    runtime: str
    extra_jars: tuple[str, ...] = ()

    def spark_jars(self) -> Path:
        spark = next((PEERS / self.environment).glob("lib/*/site-packages/pyspark/jars"), None)
        if not spark or not shutil.which("javac"):
            raise MissingPeer(f"no JDK, or no Spark in {PEERS / self.environment}: run scripts/peers.sh")
        return spark

    def class_path(self) -> str:
        jars = map(jar, [self.runtime, SQLITE_DRIVER, *self.extra_jars])
        return os.pathsep.join(map(str, [*jars, self.spark_jars() / "*"]))


CURRENT = Release("python", "iceberg-spark-runtime-4.1_2.13-1.12.0")
CURRENT_WITH_S3 = Release(CURRENT.environment, CURRENT.runtime, (AWS_BUNDLE,))
SPARK35 = Release("spark35", "iceberg-spark-runtime-3.5_2.12-1.12.0")
SPARK35_WITH_BUG = Release("spark35", "iceberg-spark-runtime-3.5_2.12-1.8.1")


def java_environment() -> dict[str, str]:
    """None of the user's credentials, and no looking for an instance's."""
    return {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}


def compiled(folder: Path, class_path: str) -> Path:
    """The classes of the folder's sources, cached beside the peers."""
    sources = sorted(folder.glob("*.java"))
    digest = hashlib.sha256(class_path.encode() + b"".join(path.read_bytes() for path in sources))
    classes = PEERS / "classes" / digest.hexdigest()[:16]
    if not classes.is_dir():
        classes.parent.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=classes.parent))
        command = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", class_path, "-d", str(partial)]
        done = subprocess.run([*command, *map(str, sources)], capture_output=True, text=True)
        if done.returncode == 0 and not classes.is_dir():
            partial.rename(classes)
        shutil.rmtree(partial, ignore_errors=True)
        if done.returncode != 0:
            raise JavaError(done.stderr)
    return classes


class Bridge:
    """`cwd` is where Spark opens relative paths. `tuned` trades a quick start for peak speed."""

    def __init__(self, release: Release = CURRENT, cwd: Path | None = None, tuned: bool = False) -> None:
        class_path = release.class_path()
        classes = compiled(Path(__file__).parent / "jvm", class_path)
        self._scratch = tempfile.TemporaryDirectory(prefix="calve-jvm-")
        self._log = Path(self._scratch.name) / "log"
        options = ["-Xmx6g"] if tuned else ["-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        options += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_TO_SPARK]
        options += [f"-Djava.io.tmpdir={self._scratch.name}", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["java", *options, "-cp", f"{classes}{os.pathsep}{class_path}", "Bridge"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=cwd or self._scratch.name,
                env={**java_environment(), "SPARK_LOCAL_IP": "127.0.0.1"},
            )

    def ask(self, op: str, **request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps({"op": op, **request}, default=str).encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the JVM ended:\n{self._log.read_text(errors='replace')[-4000:]}")
        reply = json.loads(line)
        if "error" in reply:
            lines = reply["error"].splitlines()
            causes = [line for line in lines[12:] if line.startswith("Caused by")]
            raise JavaError("\n".join(lines[:12] + causes))
        return reply["result"]

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._scratch.cleanup()
