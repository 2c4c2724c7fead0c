"""The fixtures that the Python-driven tests share. tests/README.md describes them."""

from dataclasses import replace

import pytest

from peers import places
from peers.command import Calve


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
