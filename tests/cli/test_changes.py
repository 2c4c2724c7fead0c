"""`changes` gives the rows that changed, and replaying them gives the table."""

import random
from collections import Counter

import pytest
from staging import Stage

FORMATS = pytest.mark.parametrize(
    ("version", "mode"), [(v, m) for v in (2, 3) for m in ("copy-on-write", "merge-on-read")]
)


def changes(stage, *options):
    rows = stage.calve.rows("changes", stage.table, *options)
    return [(row["_change_ordinal"], row["_change_type"], row["id"], row["v"]) for row in rows]


@FORMATS
def test_copied_rows_never_appear_and_updates_are_paired(calve, version, mode):
    stage = Stage(calve, version, mode)
    deleted = stage.sql("DELETE FROM $t WHERE id = 1")
    stage.run("compact", "--rewrite-all")
    updated = stage.sql("UPDATE $t SET v = 'new' WHERE id IN (2, 3)")
    stage.delete_keys(4, 99)
    stage.run("convert-deletes")
    pairs = [
        (1, "UPDATE_BEFORE", 2, "v2"),
        (1, "UPDATE_AFTER", 2, "new"),
        (1, "UPDATE_BEFORE", 3, "v3"),
        (1, "UPDATE_AFTER", 3, "new"),
    ]
    assert changes(stage, "--from", stage.first, "--key", "id") == [
        (0, "DELETE", 1, "v1"),
        *pairs,
        (2, "DELETE", 4, "v4"),
    ]
    rows = calve.rows("changes", "db.t", "--from", deleted, "--to", updated)
    assert {row["_commit_snapshot_id"] for row in rows} == {updated}
    by_row_id = ["UPDATE_BEFORE", "UPDATE_AFTER"] * 2
    assert [row["_change_type"] for row in rows] == (
        by_row_id if version == 3 else ["DELETE"] * 2 + ["INSERT"] * 2
    )


def test_identifier_fields_pair_an_upsert(calve):
    calve.sql("CREATE TABLE db.t (id INT NOT NULL, v STRING); ALTER TABLE db.t SET IDENTIFIER FIELDS id")
    (first,) = calve.sql("INSERT INTO db.t VALUES (1, 'a'), (2, 'b')")
    rows = [{"id": 1, "v": "a"}, {"id": 2, "v": "new"}, {"id": 3, "v": "c"}]
    calve.run("upsert", "db.t", calve.write_jsonl("rows.jsonl", rows))
    found = calve.rows("changes", "db.t", "--from", first["snapshot_id"])
    assert [(row["_change_type"], row["v"]) for row in found] == [
        ("UPDATE_BEFORE", "b"),
        ("UPDATE_AFTER", "new"),
        ("INSERT", "c"),
    ]


def test_ranges_and_keys_that_make_no_sense_are_refused(calve):
    stage = Stage(calve)
    later = stage.insert(7)
    assert changes(stage, "--from", later) == []
    assert "no retained history leads" in calve.fails("changes", "db.t", "--from", later, "--to", stage.first)
    assert "no snapshot" in calve.fails("changes", "db.t", "--to", "nope")
    assert "idd" in calve.fails("changes", "db.t", "--key", "idd")


@FORMATS
def test_a_random_history_audits_clean_and_its_changes_replay_to_every_snapshot(calve, version, mode):
    chance = random.Random(f"{version} {mode}")
    stage = Stage(calve, version, mode, ids=[1, 1, 2, 3, 4, 5, 6, 7, 8, 8])
    for _ in range(12):
        a, b = chance.sample(range(1, 10), 2)
        rows = [{"id": a, "v": f"v{a}"}, {"id": b, "v": chance.choice("xy")}]
        merge = (
            "MERGE INTO $t t USING 'rows.jsonl' s ON t.id = s.id"
            " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )
        calve.write_jsonl("rows.jsonl", rows)
        action, *arguments = chance.choice(
            [
                (stage.insert, a, b),
                (stage.delete_keys, a),
                (stage.sql, f"DELETE FROM $t WHERE id = {a}"),
                (stage.sql, f"UPDATE $t SET v = 'x' WHERE id IN ({a}, {b})"),
                (stage.sql, merge),
                (stage.run, "upsert", "rows.jsonl", "--key", "id"),
                (stage.run, "compact", "--rewrite-all"),
                (stage.run, "convert-deletes"),
            ]
        )
        action(*arguments)
    assert stage.audit()["findings"] == []
    log = calve.rows("changes", "db.t")
    table = Counter()
    for snapshot in (each["snapshot_id"] for each in calve.rows("history", "db.t")):
        own = [row for row in log if row["_commit_snapshot_id"] == snapshot]
        come = Counter(
            (row["id"], row["v"]) for row in own if row["_change_type"] in ("INSERT", "UPDATE_AFTER")
        )
        gone = Counter((row["id"], row["v"]) for row in own) - come
        assert not come & gone and gone <= table
        table = table - gone + come
        assert table == Counter(
            tuple(row.values()) for row in calve.sql(f"SELECT * FROM db.t VERSION AS OF {snapshot}")
        )
    # Without the verifier's word for them, the commits must pass on their rows alone.
    with stage.metadata() as document:
        for snapshot in document["snapshots"]:
            snapshot["summary"]["calve.verified"] = "false"
    assert stage.audit()["findings"] == []
