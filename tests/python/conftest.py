"""A connection and a table, apart from the user's own settings."""

import os

import pyarrow as pa
import pytest

import calve as package


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PYICEBERG_", "CALVE_WAREHOUSE", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def db(tmp_path):
    with package.connect(tmp_path / "warehouse") as connection:
        yield connection


@pytest.fixture
def table(db):
    table = db.table("db.t")
    table.import_(pa.table({"id": [1, 2, 3], "s": ["a", "b", None]}))
    return table
