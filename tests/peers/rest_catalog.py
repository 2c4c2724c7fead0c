"""Serves a warehouse's catalog.db through Iceberg's own REST catalog, the only kind that DuckDB writes to."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from peers.bridge import AWS_BUNDLE, CURRENT, SQLITE_DRIVER, compiled, java_environment
from peers.places import PEERS, MissingPeer, jar


@contextmanager
def rest_catalog(warehouse: Path, on_s3: Mapping[str, str] | None = None) -> Iterator[str]:
    """Yields the server's address. `on_s3` holds the properties that put its tables in a bucket."""
    if not (PEERS / "rest").is_dir():
        raise MissingPeer(f"{PEERS / 'rest'} is missing: run scripts/peers.sh")
    hadoop = sorted(CURRENT.spark_jars().glob("hadoop-client-*.jar"))
    class_path = os.pathsep.join(map(str, [PEERS / "rest" / "*", jar(SQLITE_DRIVER), *hadoop]))
    classes = compiled(Path(__file__).parent / "rest", class_path)
    if on_s3:
        class_path += "".join(
            f"{os.pathsep}{jar(name)}" for name in ("iceberg-aws-1.12.0", "failsafe-3.3.2", AWS_BUNDLE)
        )
    warehouse.mkdir(parents=True, exist_ok=True)
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{classes}{os.pathsep}{class_path}"]
    command += ["org.apache.iceberg.rest.RestServer", str(warehouse)]
    command += [f"{key}={value}" for key, value in (on_s3 or {}).items()]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=java_environment(),
        ) as server,
    ):
        assert server.stdout
        address = server.stdout.readline().strip()
        if not address:
            log.seek(0)
            raise RuntimeError(f"the REST catalog did not start:\n{log.read()}")
        yield address
