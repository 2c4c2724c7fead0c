"""PyIceberg and DuckDB on a warehouse's catalog.db. Their rows come out in Calve's jsonl spelling."""

import importlib.resources
from pathlib import Path
from typing import Any

import duckdb
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

from peers.command import Row
from peers.spelling import arrow_rows


class PyIceberg:
    def __init__(self, warehouse: Path) -> None:
        self.warehouse = warehouse

    @property
    def catalog(self) -> SqlCatalog:
        """Opened at each use, so that a test decides which engine makes the catalog's tables."""
        self.warehouse.mkdir(parents=True, exist_ok=True)
        return SqlCatalog(
            "default", uri=f"sqlite:///{self.warehouse}/catalog.db", warehouse=self.warehouse.as_uri()
        )

    def table(self, name: str) -> Table:
        return self.catalog.load_table(name)

    def create(self, name: str, schema: Any, **options: Any) -> Table:
        self.catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
        return self.catalog.create_table(name, schema, **options)

    def rows(self, name: str, where: str = "true", snapshot: int | None = None) -> list[Row]:
        return arrow_rows(self.table(name).scan(where, snapshot_id=snapshot).to_arrow())


def quoted(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    """A connection with the extensions of the pinned packages, which never downloads others."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("avro", "httpfs", "iceberg"):
        package = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
        connection.execute(f"LOAD {quoted(next(package.rglob(f'{name}.duckdb_extension')))}")
    connection.execute("SET TimeZone = 'UTC'")
    return connection


class DuckDB:
    def __init__(self, warehouse: Path) -> None:
        self.connection = connect_duckdb()
        self._names = PyIceberg(warehouse)

    def attach(self, address: str) -> None:
        """Makes a REST catalog's tables writable as `ice.namespace.name`."""
        options = f"TYPE iceberg, ENDPOINT {quoted(address)}, AUTHORIZATION_TYPE 'none'"
        self.connection.execute(f"ATTACH '' AS ice ({options})")

    def sql(self, text: str) -> list[Row]:
        return arrow_rows(self.connection.execute(text).to_arrow_table())

    def rows(self, name: str, where: str = "true") -> list[Row]:
        metadata = self._names.table(name).metadata_location
        return self.sql(f"SELECT * FROM iceberg_scan({quoted(metadata)}) WHERE {where}")
