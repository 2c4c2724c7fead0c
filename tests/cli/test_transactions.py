"""A transaction's statements stay one change, when a rival alters the table and when it is rolled back."""

import pytest

from peers.gate import GATE, race

ROWS = [(1, 10, 100), (2, 20, 200)]
INSERT = "INSERT INTO db.t VALUES (3, 30, 300)"


@pytest.fixture
def calve(calve):
    calve.sql("CREATE TABLE db.t (a INT, b INT, c INT); INSERT INTO db.t VALUES (1, 10, 100), (2, 20, 200)")
    return calve


def rows(calve):
    return [tuple(row.values()) for row in calve.sql("SELECT * FROM db.t ORDER BY a")]


def alter_twice(calve, mine, change, theirs):
    text = f"BEGIN; ALTER TABLE db.t {mine}; {change}; SELECT count(*) FROM '{GATE}'; COMMIT"
    return race(calve, ["sql", text], [{"a": 1}], lambda: calve.sql(f"ALTER TABLE db.t {theirs}"))


@pytest.mark.parametrize(
    ("mine", "change", "theirs", "cause"),
    [
        ("ADD PARTITION FIELD a", INSERT, "ADD PARTITION FIELD b", "partitioning"),
        ("ADD PARTITION FIELD bucket(4, a)", INSERT, "ADD PARTITION FIELD bucket(8, a)", "partitioning"),
        ("WRITE ORDERED BY a", INSERT, "WRITE ORDERED BY b", "sort order"),
        ("WRITE ORDERED BY a", INSERT, "WRITE ORDERED BY a DESC", "sort order"),
        ("DROP COLUMN IF EXISTS b", "DELETE FROM db.t WHERE a = 1", "RENAME COLUMN b TO z", "schema"),
    ],
)
def test_files_are_not_published_under_an_id_that_a_rival_took(calve, mine, change, theirs, cause):
    result = alter_twice(calve, mine, change, theirs)
    assert result.returncode == 4 and f"changed the {cause}" in result.stderr, result
    assert rows(calve) == ROWS


@pytest.mark.parametrize("mine", ["ADD PARTITION FIELD a", "WRITE ORDERED BY a", "DROP COLUMN c"])
def test_a_layout_of_its_own_survives_a_rival_that_takes_no_id(calve, mine):
    result = alter_twice(calve, mine, "DELETE FROM db.t WHERE a = 1", "SET TBLPROPERTIES ('owner'='them')")
    assert result.returncode == 0, result
    assert calve.column("SELECT b FROM db.t") == [20]


def test_a_rollback_to_a_time_never_stops_inside_a_transaction(calve):
    calve.sql(f"BEGIN; DELETE FROM db.t; {INSERT}; COMMIT")
    last = calve.column("SELECT max(committed_at) FROM db.t.snapshots")[0]
    calve.run("rollback", "db.t", "--to-time", last)
    assert rows(calve) == ROWS


@pytest.fixture
def copied(calve):
    """db.old is db.t as it was before it lost a row: the same location and UUID."""
    calve.run("register", "db.old", max(calve.warehouse.glob("db/t/metadata/*.metadata.json")))
    calve.sql("DELETE FROM db.t WHERE a = 1")
    return calve


@pytest.mark.parametrize("text", ["{}", "BEGIN; ASSERT (SELECT count(*) FROM db.old) = 2; {}; COMMIT"])
def test_rows_are_restored_from_a_registered_copy(copied, text):
    copied.sql(text.format("INSERT INTO db.t SELECT * FROM db.old WHERE a = 1"))
    assert rows(copied) == ROWS


def test_a_change_to_a_registered_copy_never_reaches_the_original(copied):
    assert "changes one table" in copied.fails("sql", f"BEGIN; {INSERT}; DELETE FROM db.old; COMMIT")
    assert rows(copied) == ROWS[1:]


def test_a_transaction_may_read_an_earlier_metadata_file_of_its_table(calve):
    earlier = max(calve.warehouse.glob("db/t/metadata/*.metadata.json"))
    calve.sql(INSERT)
    calve.sql(f"BEGIN; ASSERT (SELECT count(*) FROM '{earlier}') = 2; DELETE FROM db.t WHERE a = 3; COMMIT")
    assert rows(calve) == ROWS


def test_two_paths_to_one_folder_are_one_table(calve):
    folder = calve.cwd / "plain"
    calve.sql(f"CREATE TABLE '{folder}' (a INT)")
    calve.sql(
        f"BEGIN; INSERT INTO '{folder}' VALUES (1); INSERT INTO './plain' SELECT a + 1 FROM './plain'; COMMIT"
    )
    assert calve.column(f"SELECT a FROM '{folder}' ORDER BY a") == [1, 2]
