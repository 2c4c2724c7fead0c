"""Looking at tables, moving their pointers, and dropping them."""

import shutil

import pytest


@pytest.fixture
def snapshots(calve):
    """db.t after three inserts of one row each."""
    calve.sql("CREATE TABLE db.t (id INT NOT NULL COMMENT 'key', p STRING) PARTITIONED BY (p)")
    inserts = "; ".join(f"INSERT INTO db.t VALUES ({n}, '{p}')" for n, p in [(1, "a"), (2, "b"), (3, "b")])
    return [row["snapshot_id"] for row in calve.sql(inserts)]


def ids(calve, table="db.t"):
    return calve.column(f"SELECT id FROM {table} ORDER BY id")


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "catalog.db")


def test_list_describe_and_history_agree_with_pyiceberg(calve, pyiceberg, snapshots):
    calve.sql("CREATE TABLE other.u (id INT)")
    assert calve.rows("list") == [{"table": "db.t"}, {"table": "other.u"}]
    assert calve.rows("list", "other") == [{"table": "other.u"}]

    table = pyiceberg.table("db.t")
    described = calve.run("describe", "db.t", "--format", "json").json()
    assert described["uuid"] == str(table.metadata.table_uuid)
    assert described["metadata_file"] == table.metadata_location
    assert described["snapshot_id"] == str(table.current_snapshot().snapshot_id)
    assert described["columns"][0] == {"id": 1, "name": "id", "type": "int", "required": True, "doc": "key"}
    assert (described["partitioning"], described["data_files"], described["data_records"]) == (["p"], 3, 3)
    assert described["bytes"] == sum(path.stat().st_size for path in calve.warehouse.rglob("*.parquet"))
    assert "id  int not null  -- key" in calve.run("describe", "db.t").stdout

    history = calve.rows("history", "db.t")
    assert [row["snapshot_id"] for row in history] == [str(s.snapshot_id) for s in table.snapshots()]
    assert [row["parent_id"] for row in history] == [None, *snapshots[:2]]
    assert [row["refs"] for row in history] == [[], [], ["main"]]


def test_rollback_goes_back_and_only_on_request_elsewhere(calve, pyiceberg, snapshots):
    first, _, last = snapshots
    assert calve.rows("rollback", "db.t", "--to", first, "--dry-run")[0]["committed"] is False
    assert ids(calve) == [1, 2, 3]
    (report,) = calve.rows("rollback", "db.t", "--to", first)
    assert (report["snapshot_id"], report["previous_snapshot_id"]) == (first, last)
    assert [row["id"] for row in pyiceberg.rows("db.t")] == [1]
    assert [row["is_current_ancestor"] for row in calve.rows("history", "db.t")] == [True, False, False]
    assert "ancestor" in calve.fails("rollback", "db.t", "--to", last)
    assert "12345" in calve.fails("rollback", "db.t", "--to", "12345")
    calve.run("rollback", "db.t", "--to", last, "--any-snapshot")
    assert ids(calve) == [1, 2, 3]


def test_sparks_procedures_run_as_commands(calve, snapshots):
    first, second, _ = snapshots
    calve.sql("ALTER TABLE db.t CREATE BRANCH ahead")
    calve.sql(f"CALL system.rollback_to_snapshot('db.t', {second})")
    assert ids(calve) == [1, 2]
    moment = calve.rows("history", "db.t")[1]["committed_at"]
    calve.sql(f"CALL system.rollback_to_timestamp(timestamp => TIMESTAMP '{moment}', table => 'db.t')")
    assert ids(calve) == [1]
    calve.sql("CALL system.fast_forward('db.t', 'main', 'ahead')")
    assert ids(calve) == [1, 2, 3]
    calve.sql(f"USE db; CALL system.set_current_snapshot('t', {first})")
    assert ids(calve) == [1]
    calve.sql("CALL system.set_current_snapshot(table => 'db.t', ref => 'ahead')")
    metadata = calve.rows("describe", "db.t")[0]["metadata_file"]
    calve.sql(f"DROP TABLE db.t; CALL system.register_table('db.again', '{metadata}')")
    assert ids(calve, "db.again") == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "code", "phrase"),
    [
        ("cherrypick_snapshot('db.t', 1)", 1, "cherrypick_snapshot is not supported"),
        ("rollback_to_snapshot('db.t')", 2, "snapshot_id"),
        ("rollback_to_snapshot('db.t', 1, 2)", 2, "too many"),
        ("rollback_to_snapshot(table => 'db.t', snapshot_id => 1, force => true)", 2, "force"),
    ],
)
def test_other_procedures_and_arguments_are_refused_by_name(calve, call, code, phrase):
    assert phrase in calve.fails("sql", f"CALL system.{call}", code=code)


def test_drop_keeps_the_files_and_purge_takes_only_the_tables_own(calve, snapshots):
    folder = calve.warehouse / "db" / "t"
    stranger = folder / "data" / "notes.txt"
    stranger.write_text("not the table's")
    calve.sql("DELETE FROM db.t WHERE id = 1")
    before, metadata = files(folder), calve.rows("describe", "db.t")[0]["metadata_file"]
    calve.sql("DROP TABLE db.t PURGE", "--dry-run")
    calve.sql("DROP TABLE db.t")
    assert (calve.rows("list"), files(folder)) == ([], before)
    calve.run("register", "db.t", metadata)
    calve.sql("DROP TABLE db.t PURGE")
    assert (calve.rows("list"), files(folder)) == ([], [stranger])


def test_purge_keeps_a_file_outside_the_tables_locations(calve):
    outside = calve.warehouse / "db" / "t2"  # the table's own folder is a prefix of this
    calve.sql(f"""CREATE TABLE db.t (id INT) TBLPROPERTIES ('write.data.path' = '{outside}');
                  INSERT INTO db.t VALUES (1);
                  ALTER TABLE db.t UNSET TBLPROPERTIES ('write.data.path')""")
    (kept,) = files(outside)
    assert "outside the table's locations" in calve.run("sql", "DROP TABLE db.t PURGE").stderr
    assert files(calve.warehouse) == [kept]


def test_purge_never_follows_a_symbolic_link(calve, snapshots):
    data, moved = calve.warehouse / "db" / "t" / "data" / "p=b", calve.cwd / "moved"
    data.rename(moved)
    data.symlink_to(moved)
    assert "symbolic link" in calve.run("sql", "DROP TABLE db.t PURGE").stderr
    assert len(files(moved)) == 2
    assert not files(data.with_name("p=a"))


def test_purge_is_refused_when_the_files_may_be_shared(calve, snapshots):
    copy = shutil.copy(calve.rows("describe", "db.t")[0]["metadata_file"], calve.cwd)
    calve.run("register", "db.copy", copy)
    calve.sql("ALTER TABLE db.t SET TBLPROPERTIES ('gc.enabled' = 'false')")
    before = files(calve.warehouse)
    assert "gc.enabled" in calve.fails("sql", "DROP TABLE db.t PURGE")
    assert "copy" in calve.fails("sql", "DROP TABLE db.copy PURGE")
    calve.fails("sql", f"DROP TABLE '{calve.warehouse}/db/t' PURGE")
    assert (len(calve.rows("list")), files(calve.warehouse)) == (2, before)


def test_a_table_whose_files_cannot_be_listed_is_not_purged(calve, snapshots):
    lost = next(calve.warehouse.rglob("snap-*.avro"))
    lost.unlink()
    assert lost.name in calve.fails("sql", "DROP TABLE IF EXISTS db.t PURGE")
    assert calve.rows("list") == [{"table": "db.t"}]


def test_a_folder_is_dropped_only_with_its_files(histories):
    assert "PURGE" in histories.fails("sql", "DROP TABLE 't/seed_before'")
    histories.sql("DROP TABLE 't/seed_before' PURGE")
    assert [path for path in files(histories.cwd / "t" / "seed_before") if path.suffix != ".crc"] == []
    assert ids(histories, "'t/seed_fixed'") == []
