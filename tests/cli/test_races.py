"""A statement reads the table, a rival commits, and then the statement tries to."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest
from staging import Stage

from peers.gate import GATE, race

COW, MOR = MODES = ["copy-on-write", "merge-on-read"]
LEVELS = ["serializable", "snapshot"]
FIRST_FILE, SECOND_FILE = "(1, 'a'), (2, 'b'), (3, 'c')", "(11, 'k'), (12, 'l')"
GIVEN = [{"id": 3, "s": "mine"}]
CHOSEN = f"id IN (SELECT id FROM '{GATE}')"
DELETE = f"DELETE FROM db.t WHERE {CHOSEN}"
UPDATE = f"UPDATE db.t SET s = 'mine' WHERE {CHOSEN}"
USING = f"MERGE INTO db.t t USING '{GATE}' s ON t.id = s.id"
MERGE = f"{USING} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
WAIT = f"SELECT count(*) FROM '{GATE}'"


def create(calve, version=2, mode=COW, level="serializable", retries=4, layout=""):
    """Returns the snapshot that the statement will read."""
    settings = {"format-version": version, "commit.retry.min-wait-ms": 1, "commit.retry.num-retries": retries}
    for kind in ("delete", "update", "merge"):
        settings |= {f"write.{kind}.mode": mode, f"write.{kind}.isolation-level": level}
    properties = ", ".join(f"'{key}'='{value}'" for key, value in settings.items())
    return calve.sql(
        f"CREATE TABLE db.t (id BIGINT, s STRING) {layout} TBLPROPERTIES ({properties});"
        f"INSERT INTO db.t VALUES {FIRST_FILE}; INSERT INTO db.t VALUES {SECOND_FILE}"
    )[-1]["snapshot_id"]


def contents(calve, table="db.t"):
    return " ".join(calve.column(f"SELECT concat(id, s) FROM {table} ORDER BY id, s"))


def files(calve):
    return {path for path in calve.warehouse.rglob("*") if path.is_file()}


def by_key(key):
    return lambda calve: calve.run(
        "delete-keys", "db.t", calve.write_jsonl("k.jsonl", [{"id": key}]), "--key", "id"
    )


def sql(text, mode=COW):
    return lambda calve: calve.sql(text, "--mode", mode)


def upsert_3(calve):
    calve.run("upsert", "db.t", calve.write_jsonl("k.jsonl", [{"id": 3, "s": "theirs"}]), "--key", "id")


def roll_back(calve):
    first = calve.column("SELECT snapshot_id FROM db.t.snapshots WHERE parent_id IS NULL")[0]
    calve.run("rollback", "db.t", "--to", first)


@dataclass
class Case:
    """`valid` says when the first plan may stand. It then leaves `rows_if_valid`, where those differ."""

    statement: str
    rival: object
    rows: str
    valid: object = lambda **_: False
    rows_if_valid: str | None = None


def always(**_):
    return True


def masks(mode, **_):
    return mode == MOR


def masks_in_v2(mode, version, **_):
    return mode == MOR and version == 2


def under_snapshot(level, **_):
    return level == "snapshot"


MASK_2, MASK_3 = (sql(f"DELETE FROM db.t WHERE id = {key}", MOR) for key in (2, 3))
REWRITE_2 = sql("DELETE FROM db.t WHERE id = 2")
APPEND_3 = sql("INSERT INTO db.t VALUES (3, 'theirs')")
CASES = {
    # Java 1.12.0 brings row 2 back here: it tests the new delete file's bounds against `id = 3`.
    "update, key deleted beside it": Case(UPDATE, by_key(2), "1a 3mine 11k 12l"),
    "merge, key deleted beside it": Case(MERGE, by_key(2), "1a 3mine 11k 12l"),
    "delete, key deleted beside it": Case(DELETE, by_key(2), "1a 11k 12l", masks),
    "update, its key deleted": Case(UPDATE, by_key(3), "1a 2b 11k 12l"),
    "update, its row masked": Case(UPDATE, MASK_3, "1a 2b 11k 12l"),
    "merge, its row masked": Case(MERGE, MASK_3, "1a 2b 3mine 11k 12l"),
    "update, its row upserted": Case(UPDATE, upsert_3, "1a 2b 3mine 11k 12l"),
    "update, its row updated": Case(
        UPDATE, sql("UPDATE db.t SET id = 4 WHERE id = 3", MOR), "1a 2b 4c 11k 12l"
    ),
    "delete, row masked beside it": Case(DELETE, MASK_2, "1a 11k 12l", masks_in_v2),
    "delete, its file rewritten": Case(DELETE, REWRITE_2, "1a 11k 12l"),
    "update, its file rewritten": Case(UPDATE, REWRITE_2, "1a 3mine 11k 12l"),
    "update, its file dropped": Case(UPDATE, sql("DELETE FROM db.t WHERE id < 10"), "11k 12l"),
    "delete, its file compacted": Case(DELETE, lambda calve: calve.run("compact", "db.t"), "1a 2b 11k 12l"),
    "delete, rolled back": Case(DELETE, roll_back, "1a 2b"),
    "delete, match appended": Case(
        DELETE, APPEND_3, "1a 2b 11k 12l", under_snapshot, "1a 2b 3theirs 11k 12l"
    ),
    "merge, match appended": Case(
        MERGE, APPEND_3, "1a 2b 3mine 3mine 11k 12l", under_snapshot, "1a 2b 3mine 3theirs 11k 12l"
    ),
    "update, others appended": Case(
        UPDATE, sql("INSERT INTO db.t VALUES (20, 'z')"), "1a 2b 3mine 11k 12l 20z", always
    ),
    "merge, another file rewritten": Case(
        MERGE, sql("DELETE FROM db.t WHERE id = 11"), "1a 2b 3mine 12l", always
    ),
    "update, key deleted elsewhere": Case(UPDATE, by_key(12), "1a 2b 3mine 11k", always),
}


@pytest.mark.parametrize("version, level", [(2, "serializable"), (2, "snapshot"), (3, "snapshot")])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_a_statement_is_planned_again_exactly_when_a_rival_invalidates_it(calve, name, mode, version, level):
    case, read = CASES[name], create(calve, version, mode, level)
    result = race(calve, ["sql", case.statement], GIVEN, lambda: case.rival(calve))
    assert result.returncode == 0, result

    is_valid = case.valid(mode=mode, version=version, level=level)
    assert contents(calve) == (is_valid and case.rows_if_valid or case.rows)
    planned_on = calve.column(
        "SELECT summary['calve.read-snapshot-id'] FROM db.t.snapshots "
        f"WHERE snapshot_id = {result.rows()[0]['snapshot_id'] or 'NULL'}"
    )
    assert (planned_on == [read]) == is_valid


@pytest.mark.parametrize("mode", MODES)
def test_two_merges_insert_a_key_once(calve, mode):
    create(calve, mode=mode)
    theirs = sql(MERGE.replace(f"'{GATE}'", "(SELECT 7 AS id, 'theirs' AS s)"), mode)
    assert race(calve, ["sql", MERGE], [{"id": 7, "s": "mine"}], lambda: theirs(calve)).returncode == 0
    assert contents(calve) == "1a 2b 3c 7mine 11k 12l"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("mode", MODES)
def test_a_merge_depends_on_the_rows_that_kept_it_from_inserting(calve, mode, level):
    """The rival deletes 3 and 7. Ending with only one of them fits neither order of the two statements."""
    create(calve, level=level)
    rival = sql("DELETE FROM db.t WHERE id IN (3, 7)", mode)
    rows = [*GIVEN, {"id": 7, "s": "mine"}]
    result = race(calve, ["sql", f"{USING} WHEN NOT MATCHED THEN INSERT *"], rows, lambda: rival(calve))
    assert result.returncode == 0, result
    assert contents(calve) == "1a 2b 3mine 7mine 11k 12l"


def test_two_deletes_leave_one_vector(calve):
    """apache/iceberg-go#1784: both take in the file's earlier vector."""
    create(calve, 3, MOR)
    calve.sql("INSERT INTO db.t VALUES (4, 'd'), (5, 'e'), (6, 'f'), (7, 'g'); DELETE FROM db.t WHERE id = 4")
    result = race(calve, ["sql", DELETE], [{"id": 5}], lambda: calve.sql("DELETE FROM db.t WHERE id = 6"))
    assert result.returncode == 0, result
    assert contents(calve) == "1a 2b 3c 7g 11k 12l"
    assert calve.column("SELECT record_count FROM db.t.delete_files") == [3]


def test_a_vector_takes_in_a_position_delete_file_that_arrives_meanwhile(calve):
    """The rival adds one to a v3 table, against the spec. Beside a vector it would count for nothing."""
    stage = Stage(calve, 3, MOR)

    def delete_as_in_v2():
        with stage.metadata() as document:
            document["format-version"] = 2
        stage.sql("DELETE FROM $t WHERE id = 2")
        with stage.metadata() as document:
            document["format-version"] = 3

    result = race(calve, ["sql", DELETE], [{"id": 3}], delete_as_in_v2)
    assert result.returncode == 0, result
    assert stage.rows() == [1, 4, 5, 6]


@pytest.mark.parametrize("rival", [REWRITE_2, MASK_2, by_key(2), APPEND_3])
def test_an_overwrite_leaves_only_its_own_rows(calve, rival):
    create(calve)
    result = race(
        calve, ["sql", f"INSERT OVERWRITE db.t SELECT * FROM '{GATE}'"], GIVEN, lambda: rival(calve)
    )
    assert result.returncode == 0, result
    assert contents(calve) == "3mine"


@pytest.mark.parametrize("mode", MODES)
def test_running_out_of_retries_is_exit_4_and_leaves_no_file(calve, mode):
    create(calve, mode=mode, retries=0)
    before = set()
    result = race(calve, ["sql", UPDATE], GIVEN, lambda: (by_key(2)(calve), before.update(files(calve))))
    assert result.returncode == 4 and "nothing committed" in result.stderr, result
    assert contents(calve) == "1a 3c 11k 12l"
    assert files(calve) == before


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("mode", MODES)
def test_a_transaction_that_a_rival_invalidates_publishes_none_of_its_statements(calve, mode, version):
    create(calve, version, mode)
    text = f"BEGIN; DELETE FROM db.t WHERE id = 11; UPDATE db.t SET s = 'mine' WHERE id = 3; {WAIT}; COMMIT"
    assert race(calve, ["sql", text], GIVEN, lambda: by_key(2)(calve)).returncode == 4
    assert contents(calve) == "1a 3c 11k 12l"


@pytest.mark.parametrize("mode", MODES)
def test_a_transaction_survives_a_rival_that_it_does_not_depend_on(calve, mode):
    create(calve, mode=mode)
    text = (
        "BEGIN; DELETE FROM db.t WHERE id = 7; DELETE FROM db.t WHERE id = 11;"
        f"UPDATE db.t SET s = 'mine' WHERE id = 3; {WAIT}; COMMIT"
    )
    result = race(calve, ["sql", text], GIVEN, lambda: calve.sql("INSERT INTO db.t VALUES (20, 'z')"))
    assert result.returncode == 0, result
    assert contents(calve) == "1a 2b 3mine 12l 20z"
    assert calve.column("SELECT count(*) FROM db.t.history") == [4]


@pytest.mark.parametrize("first", ["DELETE FROM db.t WHERE id = 7", "UPDATE db.t SET id = 8 WHERE id = 7"])
def test_a_transaction_depends_on_having_found_no_row(calve, first):
    """Each makes room for the key 7 and inserts it. If both committed, it would be there twice."""
    create(calve)
    text = f"BEGIN; {first}; INSERT INTO db.t VALUES (7, '{{}}'); {{}} COMMIT"
    result = race(
        calve, ["sql", text.format("mine", f"{WAIT};")], GIVEN, lambda: calve.sql(text.format("theirs", ""))
    )
    assert result.returncode == 4, result
    assert contents(calve) == "1a 2b 3c 7theirs 11k 12l"


def test_an_assertion_holds_of_what_is_published(calve):
    create(calve)
    text = f"BEGIN; DELETE FROM db.t WHERE id < 10; ASSERT (SELECT count(*) FROM db.t) > 0; {WAIT}; COMMIT"
    assert (
        race(calve, ["sql", text], GIVEN, lambda: calve.sql("DELETE FROM db.t WHERE id > 10")).returncode == 4
    )
    assert contents(calve) == "1a 2b 3c"


@pytest.mark.parametrize(
    "alteration",
    [
        "SET TBLPROPERTIES ('format-version'='3')",
        "ADD COLUMN extra INT",
        "ADD PARTITION FIELD bucket(2, id)",
        "ALTER COLUMN id SET NOT NULL",
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_an_update_survives_a_change_to_the_table_around_it(calve, mode, alteration):
    create(calve, mode=mode)
    result = race(calve, ["sql", UPDATE], GIVEN, lambda: calve.sql(f"ALTER TABLE db.t {alteration}"))
    assert result.returncode == 0, result
    assert contents(calve) == "1a 2b 3mine 11k 12l"
    if "format-version" in alteration:
        assert calve.column("SELECT file_format FROM db.t.delete_files") == ["PUFFIN"] * (mode == MOR)


def test_a_query_sees_one_version_of_a_table_that_it_names_twice(calve):
    create(calve)
    count = "(SELECT count(*) FROM db.t)"
    query = f"SELECT {count} AS early, ({WAIT}) AS gate, {count} AS late"
    result = race(calve, ["sql", query], GIVEN, lambda: APPEND_3(calve))
    assert result.rows() == [{"early": 5, "gate": 1, "late": 5}]


def test_a_column_is_not_made_required_over_a_null_that_arrives_meanwhile(calve):
    create(calve)
    text = f"BEGIN; ALTER TABLE db.t ALTER COLUMN s SET NOT NULL; {WAIT}; COMMIT"
    result = race(calve, ["sql", text], GIVEN, lambda: calve.sql("INSERT INTO db.t VALUES (20, NULL)"))
    assert result.returncode == 4, result
    assert calve.column("SELECT id FROM db.t WHERE s IS NULL") == [20]


def test_an_upsert_reaches_rows_added_under_a_newer_partitioning(calve):
    create(calve, layout="PARTITIONED BY (truncate(10, id))")
    rival = "ALTER TABLE db.t ADD PARTITION FIELD s; INSERT INTO db.t VALUES (3, 'theirs')"
    result = race(calve, ["upsert", "db.t", GATE, "--key", "id"], GIVEN, lambda: calve.sql(rival))
    assert result.returncode == 0, result
    assert contents(calve) == "1a 2b 3mine 11k 12l"


def test_a_batch_sent_twice_at_once_is_applied_once(calve):
    create(calve)
    upsert = ["upsert", "db.t", "--key", "id", "--commit-id", "batch-1"]

    def send_it_and_move_on():
        calve.run(*upsert, calve.write_jsonl("same.jsonl", GIVEN))
        calve.sql("DELETE FROM db.t WHERE id = 3")

    assert race(calve, [*upsert, GATE], GIVEN, send_it_and_move_on).returncode == 0
    assert contents(calve) == "1a 2b 11k 12l"


@pytest.fixture
def unanswered(faulty):
    return faulty.with_env(CALVE_FAULT="catalog-lost-answer")


def test_a_lost_answer_is_success_once_the_snapshot_is_found(calve, unanswered):
    create(calve)
    unanswered.sql("UPDATE db.t SET id = id + 1 WHERE id = 3")
    assert contents(calve) == "1a 2b 4c 11k 12l"


def swallow_swaps(calve):
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as catalog:
        catalog.execute("CREATE TRIGGER busy BEFORE UPDATE ON iceberg_tables BEGIN SELECT RAISE(IGNORE); END")


def test_a_swap_that_is_always_lost_is_exit_4_and_leaves_no_file(calve):
    create(calve, retries=2)
    swallow_swaps(calve)
    before = files(calve)
    assert "3 attempts" in calve.fails("sql", "DELETE FROM db.t WHERE id = 3", code=4)
    assert files(calve) == before


def test_a_commit_that_may_yet_land_is_exit_5_and_is_neither_redone_nor_cleaned_up(calve, unanswered):
    create(calve)
    swallow_swaps(calve)
    before = files(calve)
    assert "cannot tell" in unanswered.fails("sql", "DELETE FROM db.t WHERE id = 3", code=5)
    (pending,) = [path for path in files(calve) - before if path.name.endswith(".metadata.json")]
    assert contents(calve) == "1a 2b 3c 11k 12l"
    assert contents(calve, f"'{pending}'") == "1a 2b 11k 12l"
