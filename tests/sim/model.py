"""What the table should be: lists of rows, with no files, deletes or statistics to get wrong."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sim.values import ID, Column, spell_row

Values = dict[int, Any]


@dataclass(frozen=True)
class Record:
    """A row. Its lineage is None until it has been seen, and must stay the same from then on."""

    values: Values
    row_id: int | None = None
    last_updated: int | None = None
    is_written: bool = False  # inserted or updated by the step under way

    def updated(self, values: Values) -> "Record":
        return Record(values, self.row_id, is_written=True)


@dataclass(frozen=True)
class Snapshot:
    id: str
    parent: "Snapshot | None"
    records: list[Record]
    spelled: list[dict[str, Any]]  # under the schema of its time
    has_row_ids: bool

    def ancestry(self) -> Iterator["Snapshot"]:
        snapshot: Snapshot | None = self
        while snapshot:
            yield snapshot
            snapshot = snapshot.parent


@dataclass
class Ref:
    records: list[Record] = field(default_factory=list)
    head: Snapshot | None = None
    is_tag: bool = False


@dataclass(frozen=True)
class Path:
    """A column, or a field within structs."""

    steps: tuple[Column, ...]

    @property
    def leaf(self) -> Column:
        return self.steps[-1]

    @property
    def name(self) -> str:
        return ".".join(step.name for step in self.steps)

    def of(self, values: Values) -> Any:
        value: Any = values
        for step in self.steps:
            value = step.of(value)
        return value

    def replaced(self, values: Values | None, value: Any) -> Values:
        """As in Spark, setting a field of a NULL struct makes the struct."""
        first, rest = self.steps[0], self.steps[1:]
        return {**(values or {}), first.id: Path(rest).replaced(first.of(values), value) if rest else value}


@dataclass(frozen=True)
class Term:
    """Of a partition spec: a transform of a field."""

    source: int
    transform: str  # a format for the field's name


@dataclass
class Model:
    version: int = 2
    columns: list[Column] = field(default_factory=list)
    spec: list[Term] = field(default_factory=list)
    refs: dict[str, Ref] = field(default_factory=lambda: {"main": Ref()})
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    with_spark: bool = False  # keep to what Spark gets right

    last_column_id: int = 0
    free_names: list[str] = field(default_factory=list)
    laid_out_by: set[int] = field(default_factory=set)  # the sources of any spec or sort order so far
    keyed_by: set[int] = field(default_factory=set)  # the keys of any equality delete so far
    has_old_specs: bool = False
    has_expired: bool = False
    erased: set[str] = field(default_factory=set)  # the snapshots that had an erased row
    rolled_back_to: set[str] = field(default_factory=set)
    commit_ids: set[tuple[str, str]] = field(default_factory=set)
    row_ids: set[int] = field(default_factory=set)
    last_sequence: int = 0

    def paths(self) -> list[Path]:
        def below(columns: list[Column], steps: tuple[Column, ...]) -> Iterator[Path]:
            for column in columns:
                yield Path((*steps, column))
                yield from below(column.fields, (*steps, column))

        return list(below(self.columns, ()))

    def primitives(self) -> list[Path]:
        return [path for path in self.paths() if path.leaf.is_primitive]

    def path(self, field_id: int = ID) -> Path:
        return next(path for path in self.paths() if path.leaf.id == field_id)

    def branches(self) -> list[str]:
        return [name for name, ref in self.refs.items() if not ref.is_tag]

    def spelled(self, records: list[Record]) -> list[dict[str, Any]]:
        return [spell_row(self.columns, record.values) for record in records]
