"""One table, with a method for each command."""

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from calve._errors import UsageError
from calve._result import Result
from calve._values import ArrowData, Parameters, Path

if TYPE_CHECKING:
    from calve._connection import Connection

Snapshot = int | str
Duration = str | datetime.timedelta
Columns = str | Sequence[str]


def _string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _dotted(name: str) -> str:
    return ".".join(map(_identifier, name.split(".")))


class Table:
    """A name and a connection; each call sees the table as it then is. Made by Connection.table().

    `**options` are the command's other options, with underscores for dashes, and settings such as `dry_run`.
    Conditions and expressions are SQL, so pass values from outside as parameters.
    """

    def __init__(self, connection: "Connection", name: str) -> None:
        self.connection = connection
        self.name = name

    def __repr__(self) -> str:
        return f"<calve.Table {self.name!r}>"

    @property
    def _sql_name(self) -> str:
        return _string(self.name) if "/" in self.name else _dotted(self.name)

    def _run(self, command: str, **options: Any) -> Result:
        return self.connection.run(command, self.name, **options)

    def _feed(self, command: str, data: ArrowData | Path, **options: Any) -> Result:
        if isinstance(data, str | os.PathLike):
            return self.connection.run(command, self.name, data, **options)
        return self._run(command, data=data, **options)

    def scan(
        self,
        where: str | None = None,
        parameters: Parameters = (),
        *,
        columns: Sequence[str] | None = None,
        snapshot: Snapshot | None = None,
    ) -> Result:
        """The live rows, now or at a snapshot, branch or tag."""
        if isinstance(columns, str):
            columns = [columns]
        text = f"SELECT {'*' if columns is None else ', '.join(map(_dotted, columns))} FROM {self._sql_name}"
        if snapshot is not None:
            text += f" VERSION AS OF {_string(snapshot) if isinstance(snapshot, str) else int(snapshot)}"
        return self.connection.sql(text if where is None else f"{text} WHERE {where}", parameters)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__(requested_schema)

    def delete(self, where: str, parameters: Parameters = (), **options: Any) -> Result:
        return self.connection.sql(f"DELETE FROM {self._sql_name} WHERE {where}", parameters, **options)

    def update(
        self, values: Mapping[str, str], where: str, parameters: Parameters = (), **options: Any
    ) -> Result:
        """Sets each column of `values` to a SQL expression."""
        if not all(isinstance(expression, str) for expression in values.values()):
            raise UsageError("new values are SQL expressions, such as 'n + 1' or ':name'")
        # Each on a line of its own, so that a comment in one cannot hide the condition.
        settings = "\n, ".join(f"{_dotted(column)} = {expression}" for column, expression in values.items())
        return self.connection.sql(
            f"UPDATE {self._sql_name} SET {settings}\nWHERE {where}", parameters, **options
        )

    def import_(self, data: ArrowData | Path, **options: Any) -> Result:
        """Appends rows or a file, creating the table if it is absent."""
        return self._feed("import", data, **options)

    def upsert(self, data: ArrowData | Path, key: Columns | None = None, **options: Any) -> Result:
        return self._feed("upsert", data, key=key, **options)

    def delete_keys(self, data: ArrowData | Path, key: Columns | None = None, **options: Any) -> Result:
        return self._feed("delete-keys", data, key=key, **options)

    def add_files(self, path: Path, **options: Any) -> Result:
        """Makes a file, or those in a folder, part of the table without copying them."""
        return self.connection.run("add-files", self.name, path, **options)

    def describe(self) -> Result:
        return self._run("describe")

    def history(self) -> Result:
        return self._run("history")

    def changes(self, from_: Snapshot | None = None, to: Snapshot | None = None, **options: Any) -> Result:
        return self._run("changes", from_=from_, to=to, **options)

    def audit(self, *, html: Path | None = None, **options: Any) -> Result:
        """Findings raise nothing: see `has_findings` and `record()`."""
        return self._run("audit", html=html, **options)

    def repair(self, *, suspect: bool = False, yes: bool = False, **options: Any) -> Result:
        return self._run("repair", suspect=suspect, yes=yes, **options)

    def check(self, *, rules: Path | None = None, **options: Any) -> Result:
        return self._run("check", rules=rules, **options)

    def erase(self, where: str, *, yes: bool = False, **options: Any) -> Result:
        return self._run("erase", where=where, yes=yes, **options)

    def compact(self, **options: Any) -> Result:
        return self._run("compact", **options)

    def convert_deletes(self, **options: Any) -> Result:
        return self._run("convert-deletes", **options)

    def rewrite_manifests(self, **options: Any) -> Result:
        return self._run("rewrite-manifests", **options)

    def expire(
        self, *, older_than: Duration | None = None, retain_last: int | None = None, **options: Any
    ) -> Result:
        return self._run("expire", older_than=older_than, retain_last=retain_last, **options)

    def remove_orphans(self, *, older_than: Duration | None = None, **options: Any) -> Result:
        return self._run("remove-orphans", older_than=older_than, **options)

    def maintain(self, **options: Any) -> Result:
        return self._run("maintain", **options)

    def rollback(self, to: Snapshot | None = None, **options: Any) -> Result:
        return self._run("rollback", to=to, **options)

    def fast_forward(self, to: str, *, branch: str = "main", **options: Any) -> Result:
        return self._run("fast-forward", to=to, branch=branch, **options)

    def register(self, metadata_file: Path, **options: Any) -> Result:
        return self.connection.run("register", self.name, metadata_file, **options)
