"""Many writers on one table at once, at the serializable level.

Each acknowledged commit names its snapshot. Replayed one at a time in the order of the table's history, those
statements must give the table's rows; and the history must hold no other change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from peers.command import Calve
from sim.checks import require
from sim.step import TABLE

Rows = list[tuple[int, int]]
KEYS = 24
FIRST_ROWS = [(key, 0) for key in range(KEYS)]
LOST = 4
TRIES = 10


@dataclass(frozen=True)
class Change:
    sql: str
    apply: Callable[[Rows], Rows]
    keyed: tuple[str, int, int] | None = None  # a command in place of SQL, and its one row


def draw_change(rng: Random, by_key: bool) -> Change:
    """Every value of `n` is the sum of the changes that reached its row, so none can be lost unseen."""
    key, n = rng.randrange(KEYS), rng.randrange(1, 10**6)

    def without(rows: Rows) -> Rows:
        return [row for row in rows if row[0] != key]

    def added(rows: Rows, span: int) -> Rows:
        return [(k, value + n * (key <= k < key + span)) for k, value in rows]

    update = Change(
        f"UPDATE {TABLE} SET n = n + {n} WHERE id >= {key} AND id < {key + 3}", lambda r: added(r, 3)
    )
    merge = Change(
        f"MERGE INTO {TABLE} t USING (SELECT {key} AS id, {n} AS n) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *",
        lambda rows: added(rows, 1) if without(rows) != rows else [*rows, (key, n)],
    )
    changes = [
        update,
        update,
        merge,
        Change(f"INSERT INTO {TABLE} VALUES ({key}, {n})", lambda rows: [*rows, (key, n)]),
        Change(f"DELETE FROM {TABLE} WHERE id = {key}", without),
    ]
    if by_key:
        changes.append(Change("", lambda rows: [*without(rows), (key, n)], ("upsert", key, n)))
        changes.append(Change("", without, ("delete-keys", key, n)))
    return rng.choice(changes)


def create(calve: Calve, version: int, layout: str = "", mode: str = "copy-on-write") -> None:
    settings = {f"write.{kind}.mode": mode for kind in ("delete", "update", "merge")}
    settings |= {"format-version": str(version), "commit.retry.num-retries": "8"}
    settings |= {"commit.retry.min-wait-ms": "10", "commit.retry.max-wait-ms": "400"}
    properties = ", ".join(f"'{key}'='{value}'" for key, value in settings.items())
    calve.sql(
        f"CREATE TABLE {TABLE} (id BIGINT, n BIGINT) {layout} TBLPROPERTIES ({properties});"
        f"INSERT INTO {TABLE} VALUES {', '.join(map(str, FIRST_ROWS))}"
    )


def write(calve: Calve, seed: int, count: int, by_key: bool = True) -> dict[str, Change]:
    """Makes changes one after another. Returns those that were acknowledged, by their snapshots."""
    rng, acknowledged = Random(seed), {}
    for _ in range(count):
        change = draw_change(rng, by_key)
        words = ["sql", change.sql, "--mode", rng.choice(["copy-on-write", "merge-on-read"])]
        if change.keyed:
            command, key, n = change.keyed
            words = [
                command,
                TABLE,
                str(calve.write_jsonl(f"{seed}.jsonl", [{"id": key, "n": n}])),
                "--key",
                "id",
            ]
        for _ in range(TRIES):  # so that how much gets through does not depend on the machine
            result = calve.attempt("--format", "jsonl", "--threads", 1, *words)
            if result.returncode != LOST:
                break
        require(result.returncode in (0, LOST), str(result))
        if result.returncode == 0 and (snapshot := result.rows()[0]["snapshot_id"]):
            acknowledged[snapshot] = change
    return acknowledged


def implied_rows(calve: Calve, acknowledged: dict[str, Change], upkeep: tuple[str, ...] = ()) -> Rows:
    """`upkeep` names the commands whose snapshots are meant to change no row."""
    query = f"SELECT snapshot_id, parent_id, summary['calve.command'] AS command FROM {TABLE}.snapshots"
    snapshots = calve.sql(query)
    children = {snapshot["parent_id"]: snapshot for snapshot in snapshots}
    require(len(children) == len(snapshots), "the history has forked")
    rows, pending, snapshot = FIRST_ROWS, dict(acknowledged), children[None]
    while snapshot["snapshot_id"] in children:
        snapshot = children[snapshot["snapshot_id"]]
        if snapshot["command"] not in upkeep:
            require(str(snapshot["snapshot_id"]) in pending, f"nobody was told of {snapshot}")
            rows = pending.pop(str(snapshot["snapshot_id"])).apply(rows)
    require(not pending, f"acknowledged commits are not in the history: {list(pending)}")
    return sorted(rows)


def actual_rows(calve: Calve) -> Rows:
    return sorted((row["id"], row["n"]) for row in calve.sql(f"SELECT * FROM {TABLE}"))
