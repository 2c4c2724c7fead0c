"""Spells Arrow values as `calve --format jsonl` does, and compares rows. Spelling.java is its twin."""

import datetime
import json
import math
import uuid
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from peers.command import Row

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAYS_IN_400_YEARS = 146097


def _date(days: int) -> str:
    # The calendar repeats every 400 years, which reaches the years that datetime cannot hold.
    eras, rest = divmod(days, DAYS_IN_400_YEARS)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(days=rest)
    year = date.year + 400 * eras
    return f"{year:04}-{date:%m-%d}" if 0 <= year <= 9999 else f"{year:+05}-{date:%m-%d}"


def _clock(ticks: int, unit: str) -> str:
    seconds, fraction = divmod(ticks, TICKS[unit])
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    if not fraction:
        return clock
    return f"{clock}.{fraction:09}" if unit == "ns" else f"{clock}.{fraction * 10**6 // TICKS[unit]:06}"


def _float(scalar: Any) -> float | str:
    value: float = scalar.as_py()
    if not math.isfinite(value):
        return json.dumps(value)
    # Through text, a 32-bit value gets its shortest digits: 0.1 and not 0.10000000149011612.
    return (
        value
        if scalar.type == pa.float64()
        else float(pa.scalar(value, pa.float32()).cast(pa.string()).as_py())
    )


def _key(spelled: Any) -> str:
    return spelled if isinstance(spelled, str) else json.dumps(spelled, separators=(",", ":"))


def spell(scalar: Any) -> Any:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_struct(kind):
        return {field.name: spell(scalar[i]) for i, field in enumerate(kind)}
    if pa.types.is_map(kind):
        return {_key(spell(entry[0])): spell(entry[1]) for entry in scalar.values}
    if isinstance(scalar, pa.ListScalar):
        return [spell(item) for item in scalar.values]
    if pa.types.is_floating(kind):
        return _float(scalar)
    if pa.types.is_decimal(kind):
        return f"{scalar.as_py():.{kind.scale}f}"
    if pa.types.is_date32(kind):
        return _date(scalar.value)
    if pa.types.is_time(kind):
        return _clock(scalar.value, kind.unit)
    if pa.types.is_timestamp(kind):
        days, ticks = divmod(scalar.value, 86400 * TICKS[kind.unit])
        return f"{_date(days)}T{_clock(ticks, kind.unit)}{'+00:00' if kind.tz else ''}"
    value = scalar.as_py()
    return value.hex() if isinstance(value, bytes) else str(value) if isinstance(value, uuid.UUID) else value


def arrow_rows(table: Any) -> list[Row]:
    columns = [[spell(scalar) for scalar in column] for column in table.columns]
    return [dict(zip(table.column_names, values, strict=True)) for values in zip(*columns, strict=True)]


def _canonical(value: Any) -> Any:
    """JSON has one kind of number, so 1.0 is 1; but true is not 1, and -0.0 is not 0."""
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in sorted(value.items())}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and repr(value) != "-0.0" else value


def row_text(row: Row) -> str:
    """Equal for equal rows. The order of columns counts, and that of a map's entries does not."""
    return json.dumps({name: _canonical(value) for name, value in row.items()}, ensure_ascii=False)


def assert_same_rows(actual: Iterable[Row], expected: Iterable[Row]) -> None:
    """Compares rows in any order, counting duplicates."""
    got, wanted = Counter(map(row_text, actual)), Counter(map(row_text, expected))
    if got != wanted:
        lines = [f"got {got.total()} rows, expected {wanted.total()}"]
        for label, rows in (("missing   ", wanted - got), ("unexpected", got - wanted)):
            lines += [f"{label} {row}" for row in sorted(rows.elements())[:5]]
        raise AssertionError("\n".join(lines))
