"""MinIO, SeaweedFS and PostgreSQL on loopback, each for the length of a `with` block."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers.places import PEERS, MissingPeer

KEY_ID, SECRET = "testkey", "test-secret-of-the-store"
CUSTOMER_KEY = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="  # 32 bytes
BUCKET = "lake"
START_SECONDS = 90


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def program(path: Path) -> str:
    if not path.is_file():
        raise MissingPeer(f"{path} is missing: run scripts/peers.sh servers")
    return str(path)


@contextmanager
def running(
    command: list[str], is_ready: Callable[[], object], stop: int = signal.SIGKILL, **options: Any
) -> Iterator[None]:
    """`is_ready` raises until the server is."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                try:
                    is_ready()
                    break
                except Exception as error:
                    if process.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-4000:]}") from error
                    time.sleep(0.1)
            yield
        finally:
            process.send_signal(stop)
            process.wait()


@dataclass(frozen=True)
class Store:
    address: str
    catalog: str = ""  # the address of its own REST catalog

    def client(self, service: str = "s3") -> Any:
        """AWS's own client, as the store's owner."""
        try:
            import botocore.config
            import botocore.session
        except ImportError as error:
            raise MissingPeer("botocore is missing: run scripts/peers.sh servers") from error
        config = botocore.config.Config(
            retries={"total_max_attempts": 1}, proxies={}, request_checksum_calculation="when_required"
        )
        return botocore.session.Session().create_client(
            service,
            "us-east-1",
            endpoint_url=self.address,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            config=config,
        )

    def settings(self, address: str | None = None) -> dict[str, str]:
        """What Calve, PyIceberg and Java all need, to reach it directly or through `address`."""
        return {
            "s3.endpoint": address or self.address,
            "s3.path-style-access": "true",
            "s3.access-key-id": KEY_ID,
            "s3.secret-access-key": SECRET,
            "s3.region": "us-east-1",
            "client.region": "us-east-1",
        }

    def keys(self, folder: str) -> list[str]:
        prefix = folder.removeprefix(f"s3://{BUCKET}/")
        pages = self.client().get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]


def _make_bucket(store: Store) -> Callable[[], object]:
    client = store.client()

    def attempt() -> None:
        if not client.list_buckets()["Buckets"]:
            client.create_bucket(Bucket=BUCKET)
        client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")

    return attempt


@contextmanager
def minio(folder: Path) -> Iterator[Store]:
    (port,) = free_ports(1)
    store = Store(f"http://127.0.0.1:{port}")
    command = [program(PEERS / "stores/bin/minio"), "server", f"--address=127.0.0.1:{port}"]
    command += [f"--certs-dir={folder / 'certs'}", str(folder / "objects")]
    settings = {
        "ROOT_USER": KEY_ID,
        "ROOT_PASSWORD": SECRET,
        "DOMAIN": "localhost",
        "KMS_SECRET_KEY": f"main:{CUSTOMER_KEY}",
    }
    settings |= dict.fromkeys(("BROWSER", "UPDATE", "CALLHOME_ENABLE"), "off")
    environment = {f"MINIO_{name}": value for name, value in settings.items()}
    with running(command, _make_bucket(store), env={"HOME": str(folder), **environment}):
        yield store


@contextmanager
def seaweedfs(folder: Path) -> Iterator[Store]:
    """Its catalog has the prefix `tables`."""
    weed = program(PEERS / "stores/bin/weed")
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports: Mapping[str, int] = dict(zip([*names, "s3.port.iceberg"], free_ports(9), strict=True))
    store = Store(*(f"http://127.0.0.1:{ports[name]}" for name in ("s3.port", "s3.port.iceberg")))
    owner = {
        "name": "owner",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [owner]}))
    command = [
        weed,
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=100", "-s3", f"-s3.config={folder / 's3.json'}"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    environment = {"HOME": str(folder)}
    with running(command, _make_bucket(store), env=environment, cwd=folder):
        subprocess.run(
            [weed, "shell", f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"],
            input=b"s3tables.bucket -create -name tables -account 000000000000\n",
            env=environment,
            capture_output=True,
            check=True,
            timeout=START_SECONDS,
        )
        yield store


@contextmanager
def postgres(password: str) -> Iterator[str]:
    """Yields host:port, where the user and the database are `postgres`."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [
        Path(shutil.which("initdb") or "initdb")
    ]
    initdb, (port,) = Path(program(found[-1])), free_ports(1)
    with tempfile.TemporaryDirectory(prefix="calve-postgres-") as folder:
        options: dict[str, Any] = {"cwd": folder, "env": {}}
        if os.geteuid() == 0:  # which it refuses to run as
            options["user"] = "postgres"
            shutil.chown(folder, "postgres")
        Path(folder, "password").write_text(password)
        setup = [
            "--auth=md5",
            "--username=postgres",
            "--pwfile=password",
            "--encoding=UTF8",
            "--no-sync",
            "data",
        ]
        subprocess.run([initdb, *setup], capture_output=True, check=True, **options)
        command = [
            str(initdb.with_name("postgres")),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
            "-F",
        ]
        probe = [str(initdb.with_name("pg_isready")), "-q", "-h", "127.0.0.1", "-p", str(port)]
        with running(command, lambda: subprocess.run(probe, check=True), signal.SIGQUIT, **options):
            yield f"127.0.0.1:{port}"
