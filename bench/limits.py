"""Runs extreme inputs at two sizes, ten times apart, and prints how the CPU time grows.

Usage: PYTHONPATH=tests python -m bench.limits [PATTERN]. Exits 1 if any step grows over 25 times."""

import json
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from peers import places
from peers.command import Calve

Step = tuple[str, list[str]]
WORST_GROWTH = 25
NOISE_SECONDS = 0.01


def sql(calve: Calve, name: str, text: str) -> Step:
    return name, ["sql", "-f", str(calve.write("statement.sql", text))]


def in_list(calve: Calve, size: int) -> Iterator[Step]:
    calve.sql(f"CREATE TABLE db.t AS SELECT id, concat('k', id) AS s FROM range({4 * size})")
    numbers = ", ".join(str(4 * i) for i in range(size))
    texts = ", ".join(f"'k{4 * i + 1}'" for i in range(size))
    yield sql(calve, "DELETE by numbers", f"DELETE FROM db.t WHERE id IN ({numbers})")
    yield sql(calve, "DELETE by strings", f"DELETE FROM db.t WHERE s IN ({texts})")
    pairs = ", ".join(f"({4 * i + 2}, 'k{4 * i + 2}')" for i in range(size))
    yield sql(calve, "DELETE by pairs", f"DELETE FROM db.t WHERE (id, s) IN ({pairs})")
    assert calve.column("SELECT count(*) FROM db.t") == [size]


def columns(calve: Calve, size: int) -> Iterator[Step]:
    names = [f"c{i}" for i in range(size)]
    yield sql(calve, "CREATE", f"CREATE TABLE db.t ({', '.join(f'{name} INT' for name in names)})")
    rows = ", ".join(f"({', '.join([str(row)] * size)})" for row in range(3))
    yield sql(calve, "INSERT", f"INSERT INTO db.t ({', '.join(names)}) VALUES {rows}")
    yield (
        "import CSV",
        ["import", "db.t", str(calve.write("a.csv", f"{','.join(names)}\n{'7,' * (size - 1)}7\n"))],
    )
    yield (
        "import JSON",
        ["import", "db.t", str(calve.write_jsonl("a.jsonl", [dict.fromkeys(reversed(names), 8)]))],
    )
    yield sql(calve, "SELECT", "SELECT * FROM db.t")
    yield sql(calve, "SELECT by name", f"SELECT {', '.join(reversed(names))} FROM db.t")
    yield sql(calve, "aggregates", f"SELECT {', '.join(f'max({name})' for name in names)} FROM db.t")
    yield sql(calve, "GROUP BY", f"SELECT {', '.join(names)} FROM db.t GROUP BY {', '.join(names)}")
    yield sql(calve, "CREATE AS", "CREATE TABLE db.u AS SELECT * FROM db.t")
    yield sql(calve, "MERGE", "MERGE INTO db.u USING db.t ON u.c0 = t.c0 WHEN MATCHED THEN UPDATE SET *")
    yield sql(
        calve, "UPDATE of all", f"UPDATE db.u SET {', '.join(f'{name} = {name} + 1' for name in names)}"
    )
    yield sql(calve, "DELETE", "DELETE FROM db.t WHERE c0 = 1")
    yield sql(calve, "UPDATE", "UPDATE db.t SET c1 = 9 WHERE c0 = 2")
    extras = [f"extra{i}" for i in range(size // 10)]
    yield sql(calve, "ADD COLUMNS", f"ALTER TABLE db.t ADD COLUMNS ({' INT, '.join(extras)} INT)")
    yield sql(calve, "DROP COLUMNS", f"ALTER TABLE db.t DROP COLUMNS ({', '.join(extras)})")
    yield "audit", ["audit", "db.t"]
    yield "compact", ["compact", "db.t"]
    assert calve.column("SELECT c1 FROM db.t ORDER BY c1") == [0, 7, 8, 9]


def snapshots(calve: Calve, size: int) -> Iterator[Step]:
    """The history is written as JSON, every snapshot naming the same manifest list."""
    table = str(calve.cwd / "t")
    calve.sql(f"CREATE TABLE '{table}' AS SELECT id FROM range(3)")
    (path,) = Path(table).glob("metadata/v*.metadata.json")
    metadata = json.loads(path.read_text())
    (first,) = metadata["snapshots"]
    history = [first]
    for i in range(1, size):
        place = {"snapshot-id": i, "parent-snapshot-id": history[-1]["snapshot-id"], "sequence-number": i + 1}
        history.append(first | place | {"timestamp-ms": first["timestamp-ms"]})
    metadata |= {"snapshots": history, "current-snapshot-id": size - 1, "last-sequence-number": size}
    metadata["refs"]["main"]["snapshot-id"] = size - 1
    metadata["snapshot-log"] = [{key: s[key] for key in ("snapshot-id", "timestamp-ms")} for s in history]
    path.write_text(json.dumps(metadata))
    yield sql(calve, "SELECT", f"SELECT * FROM '{table}'")
    yield sql(calve, "history", f"SELECT * FROM '{table}'.history")
    yield sql(calve, "DELETE", f"DELETE FROM '{table}' WHERE id = 1")
    yield "expire", ["expire", table, "--older-than", "0s", "--force"]
    assert calve.column(f"SELECT count(*) FROM '{table}'.snapshots") == [1]


def cell(calve: Calve, size: int) -> Iterator[Step]:
    text = "abcdefghi " * (size // 10)
    yield "import CSV", ["import", "db.t", str(calve.write("a.csv", f'id,s\n1,"{text}"\n2,b\n3,c\n'))]
    yield "import JSON", ["import", "db.u", str(calve.write_jsonl("a.jsonl", [{"s": text}]))]
    yield sql(calve, "DELETE", "DELETE FROM db.t WHERE id = 2")
    yield sql(calve, "UPDATE", "UPDATE db.t SET s = upper(s) WHERE s LIKE '%i a%'")
    assert calve.column("SELECT length(s) FROM db.t WHERE startswith(s, 'ABC')") == [size]


CASES: list[tuple[Callable[[Calve, int], Iterator[Step]], int]] = [
    (in_list, 100_000),
    (columns, 10_000),
    (snapshots, 100_000),
    (cell, 100_000_000),
]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(case: Callable[[Calve, int], Iterator[Step]], size: int) -> dict[str, float]:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        calve = Calve.in_scratch(places.BINARY, Path(scratch))
        for name, words in case(calve, size):
            started = cpu_seconds()
            calve.run("--format", "csv", *words)
            seconds[name] = cpu_seconds() - started
    return seconds


def main() -> int:
    worst = 0.0
    for case, size in CASES:
        if sys.argv[1:] and sys.argv[1] not in case.__name__:
            continue
        small, large = measure(case, size // 10), measure(case, size)
        for name in large:
            growth = large[name] / max(small[name], NOISE_SECONDS)
            worst = max(worst, growth)
            figures = f"{small[name]:.2f} s, then {large[name]:.2f} s at {size:,} ({growth:.0f}x)"
            print(f"{case.__name__}, {name}: {figures}", flush=True)
    return 1 if worst > WORST_GROWTH else 0


if __name__ == "__main__":
    sys.exit(main())
