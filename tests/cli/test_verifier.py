"""A fault in the planner or the writer gets the change refused, with nothing published and the rows shown."""

import pytest
from staging import Stage

ROWS = ", ".join(f"({i}, 'name {i}', {i * 10})" for i in range(1, 7))
FULL_PATH = "ALTER TABLE db.t SET TBLPROPERTIES ('write.parquet.compression-codec'='snappy')"
MERGE = """MERGE INTO db.t t USING (VALUES (2, 'two', 0), (7, 'seven', 1), (8, 'eight', 2)) s(id, name, n)
           ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""


@pytest.fixture(params=[2, 3], ids=["v2", "v3"])
def table(request, calve):
    calve.sql(
        "CREATE TABLE db.t (id INT, name STRING, n BIGINT) "
        f"TBLPROPERTIES ('format-version'='{request.param}');"
        f"INSERT INTO db.t VALUES {ROWS}"
    )


@pytest.fixture
def refused(calve, faulty, tmp_path):
    def run(fault, *arguments):
        def state():
            return calve.sql("SELECT * FROM db.t ORDER BY id"), sorted(p for p in tmp_path.rglob("*.*"))

        before = state()
        message = faulty.with_env(CALVE_FAULT=fault).fails(*arguments)
        assert "verification failed, so nothing was published" in message
        assert state() == before
        return message

    return run


@pytest.mark.parametrize("path", ["splice", "full"])
@pytest.mark.parametrize(
    "statement", ["DELETE FROM db.t WHERE id = 2", "UPDATE db.t SET n = 0 WHERE id = 2", MERGE]
)
@pytest.mark.parametrize("kind", ["equality", "position"])
def test_a_planner_that_drops_a_delete_file_revives_no_row(calve, table, refused, kind, statement, path):
    if kind == "equality":
        calve.run("delete-keys", "db.t", calve.write("keys.jsonl", '{"id": 4}\n'), "--key", "id")
    else:
        calve.run("--mode", "merge-on-read", "sql", "DELETE FROM db.t WHERE id = 4")
    if path == "full":
        calve.sql(FULL_PATH)
    assert '"name":"name 4"' in refused(f"plan-drop-{kind}-delete", "sql", statement)


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_a_dead_row_is_never_updated_back_to_life(calve, table, refused, mode):
    calve.run("delete-keys", "db.t", calve.write("keys.jsonl", '{"id": 4}\n'), "--key", "id")
    message = refused(
        "plan-drop-equality-delete", "--mode", mode, "sql", "UPDATE db.t SET n = 0 WHERE id = 4"
    )
    assert "already deleted" in message and '"name":"name 4"' in message


def test_a_mask_that_forgets_earlier_positions_is_refused(calve, table, refused):
    calve.run("--mode", "merge-on-read", "sql", "DELETE FROM db.t WHERE id = 4")
    message = refused(
        "write-drop-row" if is_v2(calve) else "plan-drop-position-delete",
        "--mode",
        "merge-on-read",
        "sql",
        "DELETE FROM db.t WHERE id IN (4, 5)",
    )
    assert '"name":"name 4"' in message


def is_v2(calve):
    return calve.sql("SELECT file_format FROM db.t.delete_files")[0]["file_format"] != "PUFFIN"


@pytest.mark.parametrize(
    "fault",
    ["write-drop-row", "write-repeat-row", "write-alter-row", "write-shift-column", "write-wrong-bound"],
)
@pytest.mark.parametrize(
    "statement",
    [
        f"INSERT INTO db.t VALUES {ROWS}",
        "DELETE FROM db.t WHERE id = 2",
        "UPDATE db.t SET n = 0 WHERE id > 4",
        MERGE,
    ],
    ids=["insert", "delete", "update", "merge"],
)
def test_a_faulty_writer_is_caught_and_its_rows_shown(calve, table, refused, fault, statement):
    calve.sql(FULL_PATH)
    assert '{"id":' in refused(fault, "sql", statement)


@pytest.mark.parametrize(
    "fault", ["splice-drop-row", "splice-alter-value", "splice-shift-column", "write-wrong-bound"]
)
def test_a_faulty_splice_is_caught_and_its_rows_shown(table, refused, fault):
    assert '{"id":' in refused(fault, "sql", "DELETE FROM db.t WHERE id = 2")


def test_a_large_file_is_checked_in_parts_that_cover_it(calve, refused):
    count = 270_001
    rows = calve.write("rows.csv", "id,n\n" + "".join(f"{i},{i % 7 or ''}\n" for i in range(count)))
    calve.sql("CREATE TABLE db.t (id INT, n INT)")
    command = ("--threads", "2", "import", "db.t", rows)
    for fault in ("write-drop-row", "write-alter-row", "write-wrong-bound", "write-wrong-null-count"):
        refused(fault, *command)
    calve.run(*command)
    assert calve.column("SELECT count(n) FROM db.t") == [sum(i % 7 > 0 for i in range(count))]


def test_a_wrong_null_count_is_refused(table, refused):
    assert "NULLs in id" in refused("write-wrong-null-count", "sql", f"INSERT INTO db.t VALUES {ROWS}")


@pytest.mark.parametrize("fault", ["write-drop-row", "write-alter-row", "write-wrong-bound"])
def test_a_wrong_equality_delete_file_is_refused(calve, table, refused, fault):
    refused(fault, "delete-keys", "db.t", calve.write("keys.jsonl", '{"id": 1}\n{"id": 4}\n'), "--key", "id")


def test_the_faults_do_real_damage_when_verification_is_off(calve, faulty, table):
    calve.run("delete-keys", "db.t", calve.write("keys.jsonl", '{"id": 4}\n'), "--key", "id")
    careless = faulty.with_env(CALVE_FAULT="plan-drop-equality-delete")
    careless.run("--verify", "off", "sql", "DELETE FROM db.t WHERE id = 2")
    assert calve.column("SELECT id FROM db.t ORDER BY id") == [1, 3, 4, 5, 6]


def test_a_delete_file_that_still_applies_is_never_dropped(calve, faulty):
    """It is listed twice, against the spec, and only the older listing is spent."""
    stage = Stage(calve, ids=[1, 2])
    by_key = stage.delete_keys(11)
    stage.insert(11, 12)
    stage.graft(by_key, "delete")
    delete, careless = (
        "DELETE FROM db.t WHERE id < 10",
        faulty.with_env(CALVE_FAULT="commit-drop-live-delete"),
    )
    assert "drop a delete that still applies" in careless.fails("sql", delete)
    assert stage.rows() == [1, 2, 12]
    calve.sql(delete)
    assert stage.rows() == [12]
