"""Columns and their values: how to draw one, write it in SQL, and spell it as `--format jsonl` does.

Each type has a few values, so that keys and conditions hit. They sit where engines go wrong: around zero and
1970, at the edges of truncated bounds, and at NaN. A struct's value maps field ids to values.
"""

import json
import math
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from random import Random
from typing import Any

MOMENTS = [
    datetime(1969, 12, 31, 23, 40),
    datetime(1970, 1, 1),
    datetime(1970, 1, 1, 0, 20, 0, 1),
    datetime(2024, 2, 29, 23, 59, 59, 999999),
    datetime(2024, 3, 1, 8),
]
REALS = [math.nan, -math.inf, -2.5, -0.0, 0.0, 1.0, 1.25, 96.5, math.inf]
DECIMALS = [Decimal(text) for text in ("-10.01", "-0.01", "0.00", "0.10", "9.99", "1234567.89")]
DOMAINS: dict[str, list[Any]] = {
    "BOOLEAN": [False, True],
    "INT": [-11, -1, 0, 1, 2, 9, 10, 70000],
    "BIGINT": [-11, -1, 0, 1, 2, 9, 10, 70000, 6_000_000_000],
    "FLOAT": REALS,
    "DOUBLE": REALS,
    "DECIMAL(9, 2)": DECIMALS,
    "DECIMAL(20, 2)": [*DECIMALS, Decimal("-123456789012345678.90")],
    "STRING": ["", "a", "ab", "it's", "a/b=c %", "é🧊", "sixteen letters and a", "sixteen letters and b"],
    "BINARY": [b"", b"\x00", b"a", b"\xff" * 17],
    "DATE": [date(1969, 12, 31), date(1970, 1, 1), date(2024, 2, 29), date(2024, 3, 1)],
    "TIMESTAMP": MOMENTS,
    "TIMESTAMP_NTZ": MOMENTS,
}
LIST, MAP, STRUCT = "ARRAY<INT>", "MAP<STRING, INT>", "STRUCT"
PROMOTIONS = {"INT": "BIGINT", "FLOAT": "DOUBLE", "DECIMAL(9, 2)": "DECIMAL(20, 2)"}
FLOATING = ("FLOAT", "DOUBLE")
ID = 1  # the field that every table has and keeps
IDS = range(-2, 22)


@dataclass
class Column:
    id: int
    name: str
    kind: str
    fields: list["Column"]
    required: bool = False
    default: Any = None  # for the rows from before it was added, and for those that leave it out

    @property
    def is_primitive(self) -> bool:
        return self.kind in DOMAINS

    @property
    def type(self) -> str:
        if self.kind != STRUCT:
            return self.kind
        return f"STRUCT<{', '.join(f'{field.name}: {field.type}' for field in self.fields)}>"

    def of(self, values: dict[int, Any] | None) -> Any:
        return None if values is None else values.get(self.id, self.default)


def draw(rng: Random, column: Column, nulls: float = 0.2) -> Any:
    if not column.required and rng.random() < (nulls / 4 if column.id == ID else nulls):
        return None
    if column.kind == STRUCT:
        return {field.id: draw(rng, field, nulls) for field in column.fields}
    if column.kind == LIST:
        return [rng.choice([None, 1, 2, 3]) for _ in range(rng.randrange(4))]
    if column.kind == MAP:
        return {key: rng.choice([None, 1, 2]) for key in rng.sample(["k", "l", "m"], rng.randrange(3))}
    return rng.choice(IDS if column.id == ID else DOMAINS[column.kind])


def quote(text: str) -> str:
    return "'" + text.replace("'", "\\'") + "'"


def literal(column: Column, value: Any) -> str:
    """SQL of exactly the column's type, in Calve and in Spark."""

    def number(item: int | None) -> str:
        return "CAST(NULL AS INT)" if item is None else str(item)

    kind = column.kind
    if value is None:
        return f"CAST(NULL AS {column.type})"
    if kind == STRUCT:
        return f"named_struct({', '.join(f'{f.name!r}, {literal(f, f.of(value))}' for f in column.fields)})"
    if kind == LIST:
        return f"array({', '.join(map(number, value))})" if value else f"CAST(array() AS {LIST})"
    if kind == MAP:
        entries = ", ".join(f"{key!r}, {number(item)}" for key, item in value.items())
        return f"map({entries})" if value else f"CAST(map() AS {MAP})"
    if kind in FLOATING:
        return f"CAST('{json.dumps(value)}' AS {kind})"
    if isinstance(value, Decimal):
        return f"CAST({value} AS {kind})"
    if isinstance(value, date):
        return f"{kind} '{value}'"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    return quote(value) if kind == "STRING" else f"{value}L" if kind == "BIGINT" else str(value).lower()


def spell(column: Column, value: Any) -> Any:
    if value is None:
        return None
    if column.kind == STRUCT:
        return spell_row(column.fields, value)
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, date):
        return value.isoformat() + ("+00:00" if column.kind == "TIMESTAMP" else "")
    return value.hex() if isinstance(value, bytes) else str(value) if isinstance(value, Decimal) else value


def spell_row(columns: list[Column], values: dict[int, Any]) -> dict[str, Any]:
    return {column.name: spell(column, column.of(values)) for column in columns}


def rank(value: Any) -> tuple[bool, Any]:
    """Orders as SQL does: NaN equals NaN and is highest, and the two zeros are equal."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return (True, 0) if is_nan else (False, value)
