"""A method of Table for each command, judged by PyIceberg."""

import ctypes
import datetime
import re
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.io.pyarrow import _dataframe_to_data_files

import calve as package
from calve._native import lib

NOW = datetime.timedelta(0)


@pytest.fixture
def theirs(pyiceberg):
    return lambda: sorted(row["id"] for row in pyiceberg.rows("db.t"))


def snapshots(table):
    return [row["snapshot_id"] for row in table.history().records()]


def data_files(pyiceberg):
    return list(pyiceberg.table("db.t").scan().plan_files())


def test_every_command_has_a_method():
    fields, commands = (ctypes.c_char_p * 4)(), []
    help_of = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_size_t)(("calve_command_help", lib))
    while help_of(fields, len(commands)):
        commands.append(fields[0].decode())
    methods = {name.rstrip("_").replace("_", "-") for name in dir(package.Table)}
    assert set(commands) - methods == {"list"}  # which is Connection.tables()


@pytest.fixture
def damaged(table, pyiceberg):
    """Row 1 is deleted, and then comes back in a rewrite that claims to change nothing."""
    table.delete("id = 1", mode="merge-on-read")
    careless = pyiceberg.table("db.t")
    (task,) = careless.scan().plan_files()
    rows = pq.read_table(task.file.file_path.removeprefix("file:"))
    with careless.transaction() as change, change.update_snapshot().overwrite() as rewrite:
        rewrite.delete_data_file(task.file)
        for file in _dataframe_to_data_files(careless.metadata, rows, careless.io):
            rewrite.append_data_file(file)
    return table


def test_audit_finds_a_row_that_came_back_and_repair_removes_it(damaged, theirs, tmp_path):
    report = damaged.audit(html=tmp_path / "report.html")
    (finding,) = report.record()["findings"]
    assert (report.has_findings, finding["kind"], finding["row_count"]) == (True, "resurrected", 1)
    assert finding["id"] in (tmp_path / "report.html").read_text()
    assert "<table" in report._repr_html_() and "resurrected" in report._repr_html_()
    assert not damaged.repair(finding=[finding["id"]], dry_run=True).committed
    assert theirs() == [1, 2, 3]
    assert damaged.repair(finding=[finding["id"]], yes=True).record()["rows_deleted"] == 1
    assert (theirs(), damaged.audit().has_findings) == ([2, 3], False)


@pytest.mark.parametrize("command", ["repair", "erase"])
def test_a_plan_is_carried_out_only_once_it_is_confirmed(damaged, theirs, tmp_path, command):
    (finding,) = damaged.audit().record()["findings"]
    asked = []

    def attempt(confirm, **options):
        table = package.connect(tmp_path / "warehouse", confirm=confirm).table("db.t")
        return (
            table.repair(finding=finding["id"], **options)
            if command == "repair"
            else table.erase("id = 1", **options)
        )

    def answering(answer):
        return lambda plan: asked.append((plan, threading.current_thread())) or answer

    def broken(plan):
        raise LookupError

    for confirm, options in [(None, {}), (answering(False), {}), (None, {"yes": "no"})]:
        with pytest.raises(package.DeniedError, match="not confirmed"):
            attempt(confirm, **options)
    with pytest.raises(LookupError):
        attempt(broken)
    assert theirs() == [1, 2, 3]
    assert attempt(answering(True)).committed
    assert theirs() == [2, 3]
    assert [(bool(re.search(r"\b1\b", plan)), thread) for plan, thread in asked] == [
        (True, threading.current_thread())
    ] * 2


def test_erase_leaves_the_row_in_no_file(table, theirs, tmp_path):
    table.update({"s": "'B'"}, "id = 2")
    table.erase("id = 2", yes=True)
    stored = [n for path in tmp_path.rglob("*.parquet") for n in pq.read_table(path)["id"].to_pylist()]
    assert sorted(stored) == theirs() == [1, 3]


def test_check_reports_a_broken_rule_and_a_missing_file(table, tmp_path):
    assert not table.check(deep=True).has_findings
    (tmp_path / "rules.yaml").write_text("rules:\n  - not_null: [s]\n")
    assert table.check(rules=tmp_path / "rules.yaml").has_findings
    (path,) = tmp_path.rglob("*.parquet")
    path.unlink()
    report = table.check()
    assert report.has_findings and path.name in str(report.record())


def test_changes_are_arrow_rows(table):
    table.update({"s": "'B'"}, "id = 2")
    table.delete("id = 3")
    first, second, _ = snapshots(table)

    def seen(result):
        return [(row["_change_type"], row["id"], row["s"]) for row in pa.table(result).to_pylist()]

    assert seen(table.changes(int(first), second, key=["id"])) == [
        ("UPDATE_BEFORE", 2, "b"),
        ("UPDATE_AFTER", 2, "B"),
    ]
    assert seen(table.changes(second)) == [("DELETE", 3, None)]


def test_each_step_of_maintenance_does_its_part_and_keeps_the_rows(table, pyiceberg, theirs, tmp_path):
    table.import_(pa.table({"id": [4], "s": ["d"]}))
    table.delete_keys(pa.table({"id": [1]}), key="id")
    table.convert_deletes()  # PyIceberg reads no equality deletes
    assert theirs() == [2, 3, 4]

    def manifests():
        current = pyiceberg.table("db.t")
        return [m for m in current.current_snapshot().manifests(current.io) if m.content == 0]

    assert len(manifests()) == 2
    table.rewrite_manifests()
    assert (len(manifests()), len(data_files(pyiceberg))) == (1, 2)
    table.compact(sort="id DESC")
    (task,) = data_files(pyiceberg)
    assert (
        task.delete_files,
        pq.read_table(task.file.file_path.removeprefix("file:"))["id"].to_pylist(),
    ) == (set(), [4, 3, 2])
    table.expire(older_than=NOW, retain_last=2)
    older, newer = (each.snapshot_id for each in pyiceberg.table("db.t").snapshots())
    table.expire(snapshots=[older])
    assert [each.snapshot_id for each in pyiceberg.table("db.t").snapshots()] == [newer]
    stray = tmp_path / "warehouse/db/t/data/stray.parquet"
    stray.write_text("x")
    table.remove_orphans(older_than=datetime.timedelta(days=2), yes=True)
    assert stray.exists()
    now = datetime.datetime.now(datetime.UTC)
    table.remove_orphans(before=now, force=True, yes=True)
    assert (stray.exists(), theirs()) == (False, [2, 3, 4])


def test_maintain_does_what_the_table_needs(table, pyiceberg, theirs):
    table.delete_keys(pa.table({"id": [1]}), key="id")
    assert not table.maintain(dry_run=True).committed
    assert table.maintain(older_than=NOW, yes=True).committed
    assert (theirs(), len(snapshots(table))) == ([2, 3], 1)


def test_files_branches_and_metadata_are_adopted(db, table, pyiceberg, theirs, tmp_path):
    pq.write_table(pa.table({"id": [4], "s": ["d"]}), tmp_path / "more.parquet")
    table.add_files(tmp_path / "more.parquet")
    assert theirs() == [1, 2, 3, 4]
    db.sql("ALTER TABLE db.t CREATE BRANCH work; DELETE FROM db.t.branch_work WHERE id = 1")
    table.fast_forward("work")
    assert theirs() == [2, 3, 4]
    location = pyiceberg.table("db.t").metadata_location
    db.sql("DROP TABLE db.t")
    table.register(location)
    assert theirs() == [2, 3, 4]
