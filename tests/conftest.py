"""The fixtures that the Python-driven tests share. tests/README.md describes them."""

import os
import signal
import zlib
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from peers import bridge, places
from peers.command import Calve
from peers.java import Java, Spark
from peers.rest_catalog import rest_catalog


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="run a fixed sample of the tests")


def pytest_collection_modifyitems(config, items):
    share = config.getoption("--one-in")
    left_out = [item for item in items if zlib.crc32(item.nodeid.encode()) % share]
    if left_out:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def built(path):
    if not path.is_file():
        pytest.fail(f"{path} is not built: run `make test`, or set CALVE_BIN", pytrace=False)
    return path


@pytest.fixture
def calve(tmp_path):
    """The command, working in tmp_path, with tmp_path/warehouse as its warehouse."""
    return Calve.in_scratch(built(places.BINARY), tmp_path)


@pytest.fixture
def faulty(calve):
    """The command whose fault switch can be turned on, on the same warehouse as `calve`."""
    return replace(calve, binary=built(places.tool_path("calve-faulty")))


@pytest.fixture(scope="session")
def tool():
    """tool("NAME") is the path of the program built from tests/tools/NAME.c."""
    return lambda name: built(places.tool_path(name))


@pytest.fixture(scope="session")
def shared_data():
    """Tables and files that others wrote. Read-only."""
    if not places.DATA.is_dir():
        pytest.skip(f"{places.DATA} is absent: set CALVE_TEST_DATA")
    return places.DATA


@pytest.fixture
def copy_data(shared_data, tmp_path):
    """copy_data("histories") is a writable copy of that folder of the shared data."""
    return lambda name: places.writable_copy(shared_data / name, tmp_path / name)


@pytest.fixture
def histories(calve, copy_data):
    """The command, working in a writable copy of the histories, whose tables are 't/NAME'."""
    return calve.at(copy_data("histories"))


@contextmanager
def needing_peer():
    try:
        yield
    except places.MissingPeer as missing:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def needs_peer():
    """Inside `with needs_peer():` a peer that is not installed skips the test, or in CI fails it."""
    return needing_peer


def running(release):
    with needing_peer():
        jvm = bridge.Bridge(release)
    yield jvm
    jvm.close()


@pytest.fixture(scope="session")
def jvm():
    yield from running(bridge.CURRENT)


@pytest.fixture(scope="session")
def jvm_with_bug():
    yield from running(bridge.SPARK35_WITH_BUG)


@pytest.fixture
def java(jvm, tmp_path):
    """Java Iceberg 1.12.0. Like every peer, it shares the warehouse of `calve`."""
    return Java(jvm, tmp_path / "warehouse")


@pytest.fixture
def spark(jvm, tmp_path):
    """Spark 4.1 with Iceberg 1.12.0."""
    return Spark(jvm, tmp_path / "warehouse")


@pytest.fixture
def spark_with_bug(jvm_with_bug, tmp_path):
    """Spark 3.5 with Iceberg 1.8.1, whose copy-on-write brings deleted rows back."""
    return Spark(jvm_with_bug, tmp_path / "warehouse")


@pytest.fixture
def pyiceberg(tmp_path):
    from peers.native import PyIceberg  # slow to import, and most tests do without it

    return PyIceberg(tmp_path / "warehouse")


@pytest.fixture
def duckdb(tmp_path):
    from peers.native import DuckDB

    return DuckDB(tmp_path / "warehouse")


@pytest.fixture
def rest_address(tmp_path):
    """A REST catalog on the warehouse's catalog.db."""
    with ExitStack() as stack:
        with needing_peer():
            address = stack.enter_context(rest_catalog(tmp_path / "warehouse"))
        yield address
