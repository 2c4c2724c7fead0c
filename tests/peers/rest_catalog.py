"""Serves a warehouse's catalog.db through Iceberg's own REST catalog, the only kind that DuckDB writes to."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from peers.bridge import CURRENT, SQLITE_DRIVER, compiled
from peers.places import PEERS, MissingPeer, jar


@contextmanager
def rest_catalog(warehouse: Path) -> Iterator[str]:
    """Yields the server's address."""
    if not (PEERS / "rest").is_dir():
        raise MissingPeer(f"{PEERS / 'rest'} is missing: run scripts/peers.sh")
    hadoop = sorted(CURRENT.spark_jars().glob("hadoop-client-*.jar"))
    class_path = os.pathsep.join(map(str, [PEERS / "rest" / "*", jar(SQLITE_DRIVER), *hadoop]))
    classes = compiled(Path(__file__).parent / "rest", class_path)
    warehouse.mkdir(parents=True, exist_ok=True)
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{classes}{os.pathsep}{class_path}"]
    command += ["org.apache.iceberg.rest.RestServer", str(warehouse)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as server,
    ):
        assert server.stdout
        address = server.stdout.readline().strip()
        if not address:
            log.seek(0)
            raise RuntimeError(f"the REST catalog did not start:\n{log.read()}")
        yield address
