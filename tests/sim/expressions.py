"""Random conditions and assignments, each as SQL and as a Python function. None is NULL and UNKNOWN."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from sim.model import Model, Path, Values
from sim.values import FLOATING, ID, draw, literal, rank

COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Expression:
    sql: str
    of: Callable[[Values], Any]


def either(outcomes: list[bool | None]) -> bool | None:
    return True if True in outcomes else None if None in outcomes else False


def negate(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def compare(symbol: str, left: Any, right: Any) -> bool | None:
    return None if left is None or right is None else bool(COMPARISONS[symbol](rank(left), rank(right)))


def _membership(rng: Random, path: Path, name: str, subqueries: bool) -> Expression:
    listed = [draw(rng, path.leaf, 0.08) for _ in range(rng.randint(1, 5))]
    texts = [literal(path.leaf, value) for value in listed]
    source = f"VALUES {', '.join(f'({text})' for text in texts)} AS listed(k)"

    def is_listed(row: Values) -> bool | None:
        return either([compare("=", path.of(row), value) for value in listed])

    form = rng.randrange(4) if subqueries else 0
    if form == 1:
        return Expression(f"{name} IN (SELECT k FROM {source})", is_listed)
    if form == 2:
        return Expression(f"EXISTS (SELECT 1 FROM {source} WHERE k = {name})", lambda r: bool(is_listed(r)))
    return Expression(f"{name} IN ({', '.join(texts)})", is_listed)


def _test(rng: Random, model: Model, alias: str, subqueries: bool) -> Expression:
    path = model.path() if rng.random() < 0.4 else rng.choice(model.paths())
    name, form = alias + path.name, rng.random()
    if form < 0.12 or not path.leaf.is_primitive:
        return Expression(f"{name} IS NULL", lambda row: path.of(row) is None)
    if form < 0.35:
        return _membership(rng, path, name, subqueries)
    if form < 0.55 and path.leaf.id == ID:
        rest = rng.randrange(3)
        return Expression(
            f"pmod({name}, 3) = {rest}",
            lambda row: None if path.of(row) is None else path.of(row) % 3 == rest,
        )
    # A comparison with NULL inside _opaque() can crash Spark 4.1's optimiser.
    value = draw(rng, path.leaf, 0 if model.with_spark else 0.03)
    if form > 0.93:
        return Expression(
            f"{name} <=> {literal(path.leaf, value)}", lambda row: rank(path.of(row)) == rank(value)
        )
    symbol = rng.choice(["=", "=", *COMPARISONS])
    sql = f"{name} {symbol} {literal(path.leaf, value)}"
    if model.with_spark and (path.leaf.kind in FLOATING or symbol == "<>"):
        sql = _opaque(sql)
    return Expression(sql, lambda row: compare(symbol, path.of(row), value))


def _opaque(sql: str) -> str:
    """In a form that Spark cannot hand to Iceberg, which misjudges NaN and a negated NULL."""
    return f"coalesce({sql}, {sql})"


def condition(
    rng: Random, model: Model, alias: str = "", subqueries: bool = False, depth: int = 2
) -> Expression:
    form = rng.random()
    if depth == 0 or form < 0.55:
        test = _test(rng, model, alias, subqueries and not model.with_spark)
        is_real = any(kind in test.sql for kind in FLOATING)
        return Expression(_opaque(test.sql), test.of) if model.with_spark and is_real else test
    a, b = (condition(rng, model, alias, subqueries, depth - 1) for _ in range(2))
    if form < 0.75:
        sql = f"({a.sql} AND {b.sql})"
        return Expression(sql, lambda row: negate(either([negate(a.of(row)), negate(b.of(row))])))
    if form < 0.9:
        return Expression(f"({a.sql} OR {b.sql})", lambda row: either([a.of(row), b.of(row)]))
    return Expression(f"NOT ({_opaque(a.sql) if model.with_spark else a.sql})", lambda row: negate(a.of(row)))


def _value(rng: Random, model: Model, path: Path, alias: str) -> Expression:
    form, value = rng.random(), draw(rng, path.leaf)
    name, text = alias + path.name, literal(path.leaf, value)
    if form < 0.4 and path.leaf.kind in ("INT", "BIGINT"):
        return Expression(f"{name} + 1", lambda row: None if path.of(row) is None else path.of(row) + 1)
    if form < 0.2:
        return Expression(f"coalesce({name}, {text})", lambda r: value if path.of(r) is None else path.of(r))
    if form < 0.5 and path.leaf.is_primitive and not path.leaf.required:
        twin = rng.choice([other for other in model.paths() if other.leaf.kind == path.leaf.kind])
        return Expression(alias + twin.name, twin.of)
    return Expression(text, lambda _: value)


def assignments(rng: Random, model: Model, alias: str = "") -> Expression:
    """A SET list, and the whole row that it makes. Every value is of the row as it was."""
    chosen: dict[int, Path] = {}
    for _ in range(rng.choice([1, 1, 2, 3])):
        path = rng.choice(model.paths())
        chosen[path.steps[0].id] = path
    pairs = [(path, _value(rng, model, path, alias)) for path in chosen.values()]

    def assign(row: Values) -> Values:
        result = row
        for path, value in pairs:
            result = path.replaced(result, value.of(row))
        return result

    return Expression(", ".join(f"{alias}{path.name} = {value.sql}" for path, value in pairs), assign)
