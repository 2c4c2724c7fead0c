"""Comparisons of bytes look at a word first, which must not change their order."""

import itertools
import operator
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

OPERATORS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def near_zeros(sizes):
    """Values that differ in their length, or in one byte."""
    changed = [
        bytes(at) + byte + bytes(n - at - 1) for n in sizes for at in range(n) for byte in (b"\1", b"\xff")
    ]
    return [*map(bytes, sizes), *changed]


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [(pa.binary(), [0, 1, 7, 8, 9]), (pa.binary(3), [3]), (pa.binary(9), [9]), (pa.uuid(), [16])],
    ids=str,
)
def test_bytes_compare_unsigned_and_the_shorter_first(calve, tmp_path, kind, sizes):
    pairs = list(itertools.product(near_zeros(sizes), repeat=2))
    a, b = (pa.array(side, kind) for side in zip(*pairs, strict=True))
    pq.write_table(pa.table({"a": a, "b": b}), tmp_path / "pairs.parquet")
    one = pairs[-1][0]
    literal = f"'{uuid.UUID(bytes=one)}'" if kind == pa.uuid() else f"X'{one.hex()}'"
    tests = [f"{left} {sign} b" for left in ("a", literal) for sign in OPERATORS]
    columns = ", ".join(f"{test} AS c{i}" for i, test in enumerate(tests))
    found = calve.sql(f"SELECT {columns} FROM '{tmp_path / 'pairs.parquet'}'")
    assert [list(row.values()) for row in found] == [
        [holds(left, y) for left in (x, one) for holds in OPERATORS.values()] for x, y in pairs
    ]
