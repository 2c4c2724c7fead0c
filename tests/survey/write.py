"""Has Spark and Java Iceberg write a random history, and notes what each statement should have done.

Every version of a row has a value of its own, so a row that Java reads after a statement, and that the
statement applied to the rows before it does not give, has come back.
"""

import itertools
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from peers.command import Row
from peers.java import Spark

Version = tuple[int, str]  # a row's id and value
STEPS = 9


@dataclass
class Step:
    statement: str
    snapshots: list[str]
    returned: list[Version]  # rows that had been deleted, and are back unchanged
    wrong: list[Version]  # any other difference from what the statement should give
    reinserted: list[Version]  # deleted rows that it inserted again on purpose


@dataclass
class History:
    folder: str
    steps: list[Step] = field(default_factory=list)
    rows: list[Version] = field(default_factory=list)


class Writer:
    def __init__(self, spark: Spark, seed: int, versions: list[int]) -> None:
        self.spark, self.java, self.random = spark, spark.java, random.Random(seed)
        self.table = f"hadoop.db.h{seed}"
        self.folder = spark.folder(self.table)
        self.history = History(str(self.folder))
        self.rows: Counter[Version] = Counter()
        self.ever: set[Version] = set()
        self.reinserted: list[Version] = []
        self.snapshots: set[str] = set()
        self.stamps, self.next_id, self.value = itertools.count(), 0, "v"
        self.partitioned, self.takes_keys = self.random.random() < 0.35, True
        self.evolutions = ["add", "rename", "widen", "spec"]
        properties = {"format-version": str(self.random.choice(versions))}
        properties["write.format.default"] = self.random.choice(["parquet"] * 4 + ["avro"])
        for kind in ("delete", "update", "merge"):
            properties[f"write.{kind}.mode"] = self.random.choice(["copy-on-write"] * 3 + ["merge-on-read"])
        columns = {"id": "int", "part": "int", "v": "string"}
        self.java.create(self.folder, columns, properties, ["part"] if self.partitioned else [])

    def fresh(self, ids: list[int]) -> list[Version]:
        return [(key, f"w{next(self.stamps)}") for key in ids]

    def new_ids(self, count: int) -> list[int]:
        self.next_id += count
        return list(range(self.next_id - count, self.next_id))

    def near_ids(self) -> list[int]:
        """A few live ids that lie close together, as a streaming writer's keys often do."""
        live = sorted({key for key, _ in self.rows}) or [0]
        first = self.random.randrange(len(live))
        near = live[first : first + 5]
        return sorted(self.random.sample(near, self.random.randint(1, min(len(near), 4))))

    def spelled(self, versions: list[Version]) -> list[Row]:
        return [{"id": key, "part": key % 2, self.value: value} for key, value in versions]

    def without(self, ids: list[int]) -> Counter[Version]:
        return Counter(row for row in self.rows.elements() if row[0] not in ids)

    def condition(self) -> tuple[str, list[int]]:
        ids = self.near_ids()
        if self.random.random() < 0.5:
            return f"id IN ({', '.join(map(str, ids))})", ids
        return f"id BETWEEN {ids[0]} AND {ids[-1]}", list(range(ids[0], ids[-1] + 1))

    def sql(self, statement: str, expected: Counter[Version]) -> tuple[str, Counter[Version]]:
        self.spark.sql(statement)
        return statement, expected

    def append(self) -> tuple[str, Counter[Version]]:
        rows = self.fresh(self.new_ids(self.random.randint(8, 16)))
        self.java.append(self.folder, self.spelled(rows))
        return "append", self.rows + Counter(rows)

    def upsert(self) -> tuple[str, Counter[Version]]:
        ids = self.near_ids()
        rows = self.fresh(ids)
        self.java.upsert(self.folder, self.spelled(rows), ["id"])
        return f"upsert {ids}", self.without(ids) + Counter(rows)

    def delete_keys(self) -> tuple[str, Counter[Version]]:
        ids = self.near_ids()
        self.java.delete_keys(self.folder, [{"id": key, "part": key % 2} for key in ids], ["id"])
        return f"delete keys {ids}", self.without(ids)

    def delete(self) -> tuple[str, Counter[Version]]:
        where, ids = self.condition()
        return self.sql(f"DELETE FROM {self.table} WHERE {where}", self.without(ids))

    def update(self) -> tuple[str, Counter[Version]]:
        (where, ids), mark = self.condition(), f"u{next(self.stamps)}"
        rows = Counter((key, value + mark if key in ids else value) for key, value in self.rows.elements())
        return self.sql(
            f"UPDATE {self.table} SET {self.value} = concat({self.value}, '{mark}') WHERE {where}", rows
        )

    def merge(self) -> tuple[str, Counter[Version]]:
        live = {key for key, _ in self.rows}
        source = self.fresh(sorted({*self.near_ids(), *self.new_ids(self.random.randint(0, 2))}))
        gone = sorted(row for row in self.ever if row[0] not in live and row[0] not in dict(source))
        if gone and self.random.random() < 0.3:
            self.reinserted = [self.random.choice(gone)]
        source += self.reinserted
        new = dict(source)
        expected = Counter((key, new.get(key, value)) for key, value in self.rows.elements())
        expected += Counter(row for row in source if row[0] not in live)
        values = ", ".join(f"({key}, '{value}')" for key, value in source)
        scope = f" AND t.id >= {min(new)}" if self.random.random() < 0.5 else ""
        extra = "" if "add" in self.evolutions else ", extra"
        return self.sql(
            f"MERGE INTO {self.table} t USING (SELECT * FROM VALUES {values} AS s(id, v)) s"
            f" ON t.id = s.id{scope} WHEN MATCHED THEN UPDATE SET {self.value} = s.v WHEN NOT MATCHED THEN"
            f" INSERT (id, part, {self.value}{extra}) VALUES (s.id, s.id % 2, s.v{extra and ', NULL'})",
            expected,
        )

    def maintain(self) -> tuple[str, Counter[Version]]:
        table = f"table => '{self.table}', options => map('rewrite-all', 'true')"
        calls = [f"rewrite_data_files({table})"] * 2
        calls += [f"rewrite_data_files({table}, where => '{self.condition()[0]}')"] * 3
        call = self.random.choice([*calls, f"rewrite_position_delete_files({table})"])
        return self.sql(f"CALL hadoop.system.{call}", self.rows)

    def evolve(self) -> tuple[str, Counter[Version]]:
        kind = self.evolutions.pop(self.random.randrange(len(self.evolutions)))
        change = {
            "add": "ADD COLUMN extra string",
            "rename": "RENAME COLUMN v TO label",
            "widen": "ALTER COLUMN id TYPE bigint",
            "spec": f"{'DROP' if self.partitioned else 'ADD'} PARTITION FIELD part",
        }[kind]
        if kind == "rename":
            self.value = "label"
        # Under a new partition field, equality deletes would miss the older files.
        self.takes_keys &= kind != "spec" or self.partitioned
        return self.sql(f"ALTER TABLE {self.table} {change}", self.rows)

    def take(self, action: Callable[[], tuple[str, Counter[Version]]]) -> None:
        self.reinserted = []
        statement, expected = action()
        self.rows = Counter((row["id"], row[self.value]) for row in self.java.rows(self.folder))
        snapshots = {str(each["snapshot-id"]) for each in self.java.metadata(self.folder)["snapshots"]}
        extra = list((self.rows - expected).elements())
        wrong = [row for row in extra if row not in self.ever] + list((expected - self.rows).elements())
        returned = [row for row in extra if row in self.ever]
        self.history.steps.append(
            Step(statement, sorted(snapshots - self.snapshots), returned, wrong, self.reinserted)
        )
        self.snapshots = snapshots
        self.ever.update(self.rows)

    def write(self) -> History:
        self.take(self.append)
        for _ in range(STEPS - 1):
            actions = [self.append, self.delete, self.delete, self.update, self.merge, self.maintain]
            actions += [self.evolve] if self.evolutions else []
            actions += [self.upsert, self.delete_keys] * 3 if self.takes_keys else []
            self.take(self.random.choice(actions))
        self.history.rows = list(self.rows.elements())
        return self.history
