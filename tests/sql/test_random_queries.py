"""Random queries over rows with many NULLs give what DuckDB gives."""

import random

import duckdb
import pytest

ITEMS = ["a", "b", "s", "a + b", "a % 3", "coalesce(s, 'none')", "a > b"]
AGGREGATES = [
    "count(*)", "count(a)", "count(DISTINCT s)", "sum(b)", "sum(DISTINCT a)", "min(s)", "max(a - b)",
    "bool_and(a > 1)", "bool_or(s = 'x')", "count(*) FILTER (WHERE b > 2)",
]  # fmt: skip
TESTS = [
    "a > {n}", "b IS NULL", "s IS DISTINCT FROM 'x'", "a BETWEEN {n} AND b", "a IN ({n}, 3, NULL)",
    "a IN (SELECT b FROM db.k WHERE a > {n})", "b IN (SELECT a FROM db.k WHERE a < {n})",
    "a = (SELECT max(b) - {n} FROM db.k)", "EXISTS (SELECT 1 FROM db.k WHERE k.a = t.b AND k.b > {n})",
    "EXISTS (SELECT 1 FROM db.k WHERE t.s = k.s AND k.a + 1 = t.a AND t.b < {n})",
]  # fmt: skip


def condition(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice(TESTS).format(n=rng.randrange(7))
    left, right = condition(rng, depth - 1), condition(rng, depth - 1)
    return rng.choice([f"NOT ({left})", f"({left}) AND ({right})", f"({left}) OR ({right})"])


def query(rng, number):
    keys = rng.sample(ITEMS, rng.randrange(3))
    items, tail = keys or ["a"], ""
    if rng.random() < 0.6:
        items = keys + rng.sample(AGGREGATES, 3)
        tail = f"GROUP BY {', '.join(keys)} " if keys else ""
        tail += rng.choice(["", "HAVING count(b) > 1"])
    columns = ", ".join(f"{item} AS c{i}" for i, item in enumerate(items))
    order = ", ".join(
        f"c{i} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}" for i in range(len(items))
    )
    return (
        f"SELECT {rng.choice(['', 'DISTINCT'])} {number} AS number, {columns} FROM db.t "
        f"WHERE {condition(rng)} {tail} ORDER BY {order} {rng.choice(['', 'LIMIT 5', 'LIMIT 4 OFFSET 2'])}"
    )


def insert(rng, table, count):
    numbers, texts = ["NULL", *range(7)], ["NULL", "''", "'x'", "'y'", "'xy'"]
    rows = (f"({rng.choice(numbers)}, {rng.choice(numbers)}, {rng.choice(texts)})" for _ in range(count))
    return f"INSERT INTO {table} VALUES {', '.join(rows)}"


@pytest.mark.parametrize("seed", range(2))
def test_queries_agree_with_duckdb(calve, seed):
    rng = random.Random(seed)
    setup = [f"CREATE TABLE db.{name} (a INT, b BIGINT, s STRING)" for name in "tk"]
    setup = "; ".join([*setup, *(insert(rng, "db.t", 25) for _ in range(4)), insert(rng, "db.k", 12)])
    peer = duckdb.connect()
    peer.execute(f"CREATE SCHEMA db; {setup}")
    calve.sql(setup)
    queries = [query(rng, number) for number in range(150)]
    rows = [tuple(row.values()) for row in calve.sql("; ".join(queries))]
    assert len(rows) > len(queries)
    for number, text in enumerate(queries):
        assert [row for row in rows if row[0] == number] == peer.execute(text).fetchall(), text
