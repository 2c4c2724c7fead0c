"""Ctrl-C ends each wait for the outside. Left alone, every one of these would outlast the test's patience."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from pyiceberg.catalog.sql import SqlCatalog

PATIENCE = 30


@contextmanager
def interrupted(command, *words):
    """Starts the command, and sends Ctrl-C to it alone once the block has seen it wait."""
    arguments = {"env": command.environment(), "cwd": command.cwd, "stderr": subprocess.PIPE}
    with subprocess.Popen([command.binary, *words], **arguments) as process:
        try:
            yield
            process.send_signal(signal.SIGINT)
            assert b"cancelled" in process.communicate(timeout=PATIENCE)[1].lower()
            assert process.returncode not in (0, 5)
        finally:
            process.kill()


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server


def test_a_silent_postgres(configured, listener):
    uri = f"postgresql://me@127.0.0.1:{listener.getsockname()[1]}/db?connect_timeout=0"
    with interrupted(configured({"uri": uri}), "list"):
        connection, _ = listener.accept()
    connection.close()


@pytest.mark.parametrize("scheme", ["postgresql", "http"])
def test_the_lookup_of_a_name(configured, listener, tmp_path, scheme):
    """glibc reads RESOLV_HOST_CONF as a lookup starts, so a pipe there holds it before any query is sent."""
    os.mkfifo(pipe := tmp_path / "host.conf")

    def open_once_it_is_read():
        with suppress(OSError):
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)

    host = "localhost" if scheme == "postgresql" else socket.gethostname()  # libcurl knows localhost itself
    command = configured({"uri": f"{scheme}://{host}:{listener.getsockname()[1]}"})
    with interrupted(command.with_env(RESOLV_HOST_CONF=str(pipe)), "list"):
        held = eventually(open_once_it_is_read)
    os.close(held)


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "ACCESS EXCLUSIVE"], ids=["to commit", "to read"])
def test_a_lock_in_postgres(configured, postgres_settings, space, tmp_path, lock):
    lake, engine = configured(postgres_settings), SqlCatalog("admin", **postgres_settings).engine
    lake.sql(f"CREATE TABLE {space}.t AS SELECT 1 AS id")
    before = sorted(path for path in (tmp_path / "tables").rglob("*") if path.is_file())
    with engine.begin() as rival:
        rival.exec_driver_sql(f"LOCK TABLE iceberg_tables IN {lock} MODE")
        with interrupted(lake, "sql", f"INSERT INTO {space}.t VALUES (2)"):
            eventually(lambda: rival.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").all())
    assert lake.column(f"SELECT id FROM {space}.t") == [1]
    assert sorted(path for path in (tmp_path / "tables").rglob("*") if path.is_file()) == before


@pytest.mark.parametrize("output", ["", ">&-"], ids=["open", "closed"])
def test_a_credential_process(on_s3, listener, output):
    lake = on_s3({"s3.endpoint": f"http://127.0.0.1:{listener.getsockname()[1]}"})
    config = lake.write("config", f"[default]\ncredential_process = echo $$ >pid; exec sleep 600 {output}\n")
    noted = lake.cwd / "pid"
    with interrupted(lake.with_env(AWS_CONFIG_FILE=str(config)), "sql", "CREATE TABLE db.t (id INT)"):
        child = int(eventually(lambda: noted.exists() and noted.read_text()))
    assert not Path(f"/proc/{child}").exists()
