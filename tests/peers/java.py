"""Java Iceberg and Spark on a warehouse. A table is `namespace.name` in its catalog.db, or a Path."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from peers.bridge import Bridge
from peers.command import Row

Table = str | Path


def schema_json(columns: Mapping[str, Any]) -> Any:
    """Numbers optional columns. A type is its Iceberg name, [element], (key, value) or {name: type}."""
    ids = itertools.count(1)

    def convert(kind: Any) -> Any:
        if isinstance(kind, Mapping):
            fields = [
                {"id": next(ids), "name": n, "required": False, "type": convert(t)} for n, t in kind.items()
            ]
            return {"type": "struct", "fields": fields}
        if isinstance(kind, list):
            element = {"element-id": next(ids), "element": convert(kind[0])}
            return {"type": "list", **element, "element-required": False}
        if isinstance(kind, tuple):
            key = {"key-id": next(ids), "key": convert(kind[0])}
            return {
                "type": "map",
                **key,
                "value-id": next(ids),
                "value": convert(kind[1]),
                "value-required": False,
            }
        return kind

    return convert(columns)


class Java:
    """Java Iceberg without Spark. Rows go in and come out in Calve's jsonl spelling."""

    def __init__(self, bridge: Bridge, warehouse: Path, rest: Mapping[str, str] | None = None) -> None:
        """With the settings of a REST catalog, tables are loaded from that."""
        warehouse.mkdir(parents=True, exist_ok=True)
        self.bridge, self.warehouse, self.rest = bridge, warehouse, rest

    def _ask(self, op: str, table: Table, cwd: Path | None = None, **request: Any) -> Any:
        cwd = cwd or self.warehouse
        if isinstance(table, Path) or "/" in table:
            table = cwd / table
        return self.bridge.ask(op, table=table, warehouse=self.warehouse, cwd=cwd, rest=self.rest, **request)

    def rows(
        self,
        table: Table,
        snapshot: int | str | None = None,
        cwd: Path | None = None,
        moved_to: Path | None = None,
    ) -> list[Row]:
        """Relative paths are opened from `cwd`. `moved_to` stands in for the table's recorded location."""
        return list(self._ask("rows", table, cwd, snapshot=snapshot, moved_to=moved_to))

    def files(self, table: Table, cwd: Path | None = None) -> list[Row]:
        """The live data files: path, format, rows, bytes, partition, and the kinds of deletes that apply."""
        return list(self._ask("files", table, cwd))

    def metadata(self, table: Table, cwd: Path | None = None) -> Any:
        return json.loads(Path(self._ask("locate", table, cwd).removeprefix("file:")).read_bytes())

    def create(
        self,
        table: Table,
        columns: Mapping[str, Any],
        properties: Mapping[str, str] | None = None,
        partition_by: Sequence[str] = (),
    ) -> None:
        schema = schema_json(columns)
        self._ask("create", table, schema=schema, properties=properties or {}, partition_by=partition_by)

    def append(self, table: Table, rows: Sequence[Row]) -> int:
        return int(self._ask("write", table, rows=rows, deletes=[], key=[]))

    def delete_keys(self, table: Table, keys: Sequence[Row], key: Sequence[str] = ()) -> int:
        """Commits equality deletes on `key` (default: all given columns). Rows must name their partition."""
        return int(self._ask("write", table, rows=[], deletes=keys, key=key or list(keys[0])))

    def upsert(self, table: Table, rows: Sequence[Row], key: Sequence[str]) -> int:
        return int(self._ask("write", table, rows=rows, deletes=rows, key=key))


class Spark:
    """Spark SQL. `db.t` is in the warehouse's catalog.db; `hadoop.db.t` is the folder `folder("db.t")`."""

    def __init__(self, bridge: Bridge, warehouse: Path) -> None:
        self.java = Java(bridge, warehouse)

    def folder(self, table: str) -> Path:
        return self.java.warehouse.joinpath("hadoop", *table.removeprefix("hadoop.").split("."))

    def sql(self, *statements: str) -> list[Row]:
        """Runs each statement and returns the rows of the last."""
        results = [
            self.java.bridge.ask("spark-sql", warehouse=self.java.warehouse, sql=s) for s in statements
        ]
        return list(results[-1])

    def drain(self, query: str) -> None:
        """Computes every row of the query and keeps none."""
        self.java.bridge.ask("spark-drain", warehouse=self.java.warehouse, sql=query)

    def rows(self, table: str) -> list[Row]:
        return self.sql(f"SELECT * FROM {table}")

    def delete_keys(self, table: str, keys: Sequence[Row], key: Sequence[str] = ()) -> int:
        return self.java.delete_keys(self.folder(table) if table.startswith("hadoop.") else table, keys, key)
