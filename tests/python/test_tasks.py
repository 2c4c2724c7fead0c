"""Changes planned into tasks, run on other connections and committed. A local run is the reference."""

import collections
import json
import pickle
from pathlib import Path

import pyarrow as pa
import pytest

import calve as package
from peers import places
from peers.changes import COMMANDS, MERGE, STATEMENTS, fill, rows_of, source_rows


def connect(**options):
    return package.connect("warehouse", **options)


@pytest.fixture
def db():
    """db.t is for tasks, and its twin db.local for one process."""
    with connect() as connection:
        for table in ("db.t", "db.local"):
            fill(connection, table)
        yield connection


class Scheduler:
    def __init__(self, job, source=None, pieces=None):
        self.job, self.pieces = job, pieces
        self.source = pieces[0].slice(0, 0) if pieces else source
        self.parcels = {}
        self.runs = collections.Counter()

    def run(self, task, **options):
        rows = self.pieces[task.piece] if self.pieces and task.piece is not None else self.source
        self.runs["route" if task.piece is not None else "work"] += 1
        with connect(threads=1, **options) as worker:
            return worker.run_task(
                pickle.loads(pickle.dumps(task)),
                sources={} if rows is None else {"s": rows},
                parcels=reversed(self.parcels.get(task.address, [])),
                send=lambda address, parcel: self.parcels.setdefault(address, []).append(parcel),
            )

    def results(self):
        tasks = self.job.tasks()
        if tasks and tasks[0].piece is not None:
            self.parcels = {}
        return [self.run(task) for task in reversed(tasks)]

    def finish(self):
        while not (result := self.job.commit(self.results())):
            pass
        return result


def files():
    return {path for path in Path("warehouse/db/t").rglob("*") if path.is_file()}


def assert_twins_agree(db):
    assert rows_of(db, "db.t") == rows_of(db, "db.local")
    assert not db.run("audit", "db.t").has_findings
    named = set()
    for snapshot in db.sql("SELECT snapshot_id FROM db.t.snapshots").records():
        listed = db.sql(f"SELECT file_path FROM db.t.files VERSION AS OF {snapshot['snapshot_id']}")
        named |= {Path(row["file_path"]).name for row in listed.records()}
    assert {path.name for path in files() if path.parent.name != "metadata"} == named


def counts(result):
    return {name: value for name, value in result.record().items() if name.startswith("rows_")}


@pytest.mark.parametrize(
    "layout",
    [
        {"version": 1},
        {"partition": "PARTITIONED BY (part)"},
        {"mode": "merge-on-read", "partition": "PARTITIONED BY (bucket(2, id))"},
        {"version": 3, "mode": "merge-on-read"},
        {"version": 3, "partition": "PARTITIONED BY (part, truncate(10, price))"},
    ],
    ids=str,
)
def test_each_change_gives_what_a_local_run_gives(layout):
    db, source = connect(), source_rows()
    for table in ("db.t", "db.local"):
        fill(db, table, **layout)
    for statement in STATEMENTS:
        expected = db.sql(statement.format(t="db.local"), sources={"s": source})
        with db.plan(statement.format(t="db.t"), sources={"s": source}, slots=3) as job:
            result = Scheduler(job, source).finish()
        assert counts(result) == counts(expected) and any(counts(result).values()), statement
        assert result.record()["verified"]
        assert rows_of(db, "db.t") == rows_of(db, "db.local"), statement
    assert_twins_agree(db)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("partition", ["", "PARTITIONED BY (part)"])
@pytest.mark.parametrize(("command", "options"), COMMANDS, ids=str)
def test_maintenance_leaves_the_files_that_a_local_run_leaves(version, partition, command, options):
    db = connect(threads=1)  # as the tasks have, since that decides where a writer cuts its files
    for table in ("db.t", "db.local"):
        fill(db, table, version, partition=partition)
    expected = db.run(command, "db.local", **options).record()
    with db.plan_command(command, "db.t", slots=3, **options) as job:
        assert job.tasks()
        result = Scheduler(job).finish().record()
    assert result["verified"]
    assert {k: v for k, v in result.items() if "_files_" in k} == {
        k: v for k, v in expected.items() if "_files_" in k
    }
    assert_twins_agree(db)


def test_a_source_in_pieces_goes_only_to_the_tasks_that_may_match_it(db):
    source = source_rows()
    pieces = [source.slice(0, 7), source.slice(7, 0), source.slice(7)]
    expected = db.sql(MERGE.format(t="db.local"), sources={"s": source})
    with db.plan(
        MERGE.format(t="db.t"), sources={"s": source.slice(0, 0)}, divided=("s", 3), task_bytes=1
    ) as job:
        scheduler = Scheduler(job, pieces=pieces)
        assert counts(scheduler.finish()) == counts(expected)
    assert_twins_agree(db)
    with db.plan(MERGE.format(t="db.t"), sources={"s": source.slice(0, 1)}, task_bytes=1) as job:
        scheduler = Scheduler(job, source.slice(0, 1))
        scheduler.finish()
    assert 1 <= scheduler.runs["work"] <= 2 < len(db.sql("SELECT file_path FROM db.t.data_files").records())


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM db.t WHERE id IN (SELECT id FROM s)",
        MERGE.replace("USING s", "USING (SELECT DISTINCT * FROM s) s"),
        "MERGE INTO db.t t USING s ON t.id = s.id "
        "WHEN MATCHED AND t.id IN (SELECT max(id) FROM s) THEN DELETE",
    ],
)
def test_a_source_in_pieces_cannot_be_queried(db, text):
    with pytest.raises(package.UnsupportedError, match="divided among tasks"):
        db.plan(text.format(t="db.t"), sources={"s": source_rows().slice(0, 0)}, divided=("s", 2))


@pytest.mark.parametrize("tamper", [lambda parcels: [], lambda parcels: parcels * 2], ids=["lost", "doubled"])
def test_a_task_refuses_other_parcels_than_were_sent(db, tamper):
    before = files()
    with db.plan(MERGE.format(t="db.t"), sources={"s": source_rows()}) as job:
        scheduler = Scheduler(job, source_rows())
        assert job.commit(scheduler.results()) is None
        scheduler.parcels = {address: tamper(sent) for address, sent in scheduler.parcels.items()}
        with pytest.raises(package.VerifyFailedError, match="lost or doubled"):
            scheduler.results()
    assert files() == before


def test_duplicates_and_lost_attempts_leave_no_file(db):
    statement = "UPDATE {t} SET price = price + 1 WHERE id % 5 = 0"
    db.sql(statement.format(t="db.local"))
    with db.plan(statement.format(t="db.t"), slots=3) as job:
        scheduler = Scheduler(job)
        first, second, _lost = scheduler.results(), scheduler.results(), scheduler.results()
        assert job.commit(first[:1]) is None and len(job.tasks()) == 2
        assert job.commit(second + first + second).committed
        with pytest.raises(package.UsageError, match="ended"):
            job.commit(first)
    assert_twins_agree(db)


def test_an_abandoned_job_leaves_the_table_as_it_was(db):
    before = files()
    with db.plan("DELETE FROM db.t WHERE id % 2 = 0", slots=3) as job:
        job.commit(Scheduler(job).results()[1:])
        assert files() > before
    assert files() == before


def test_damaged_and_foreign_messages_are_refused_and_the_job_goes_on(db):
    statement = "DELETE FROM {t} WHERE id % 2 = 0"
    with db.plan(statement.format(t="db.t")) as job, db.plan(statement.format(t="db.local")) as other:
        (task,), (result,), (foreign,) = job.tasks(), Scheduler(job).results(), Scheduler(other).results()
        for damaged in (b"", result[:-1], result[:40] + bytes([result[40] ^ 1]) + result[41:]):
            with pytest.raises(package.CorruptError, match="checksum"):
                job.commit([damaged])
        with pytest.raises(package.UsageError, match="is of the job"):
            job.commit([foreign])
        with pytest.raises(package.UsageError, match="a result was given in place of a task"):
            db.run_task(package.Task(result, task.address, None))
        assert job.commit([result]).committed and other.commit([foreign]).committed
    assert_twins_agree(db)


@pytest.mark.parametrize(
    ("rival", "redone"),
    [
        ("DELETE FROM {t} WHERE id = 11", 1),
        ("INSERT INTO {t} VALUES (10, 1, 1, 'new')", 1),
        ("ALTER TABLE {t} SET TBLPROPERTIES ('a' = 'b')", 0),
        ("ALTER TABLE {t} ADD COLUMN extra INT", 6),
    ],
)
def test_a_conflict_redoes_only_the_tasks_that_it_touches(db, rival, redone):
    statement = "UPDATE {t} SET price = price + 1 WHERE id % 5 = 0"
    with db.plan(statement.format(t="db.t"), task_bytes=1) as job:
        scheduler = Scheduler(job)
        results = scheduler.results()
        assert len(results) == 6
        db.sql(rival.format(t="db.t"))
        if not job.commit(results):
            scheduler.finish()
    assert scheduler.runs["work"] == 6 + redone
    db.sql(f"{rival}; {statement}".format(t="db.local"))
    assert_twins_agree(db)


@pytest.mark.parametrize("rounds", [0, 1, 2])
@pytest.mark.parametrize(
    "rival",
    [
        "DELETE FROM {t} WHERE id = 10",
        "DELETE FROM {t} WHERE id = 11",
        "INSERT INTO {t} VALUES (610, 1, 1, 'new')",
        "CALL system.rewrite_data_files('{t}', options => map('rewrite-all', 'true'))",
    ],
)
@pytest.mark.parametrize(
    "statement",
    [MERGE, "MERGE INTO {t} t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *"],
    ids=["upsert", "insert"],
)
def test_a_merge_that_loses_a_race_decides_its_inserts_again(db, rounds, rival, statement):
    with db.plan(statement.format(t="db.t"), sources={"s": source_rows()}, task_bytes=1) as job:
        scheduler = Scheduler(job, source_rows())
        for _ in range(rounds):
            assert job.commit(scheduler.results()) is None
        db.sql(rival.format(t="db.t"))
        scheduler.finish()
    db.sql(f"{rival}; {statement}".format(t="db.local"), sources={"s": source_rows()})
    assert_twins_agree(db)


@pytest.mark.parametrize(
    ("command", "options"),
    [("compact", {"rewrite_all": True, "target_size": "1KB"}), ("convert-deletes", {})],
)
def test_keys_deleted_during_maintenance_stay_deleted(db, command, options):
    with db.plan_command(command, "db.t", task_bytes=1, **options) as job:
        scheduler = Scheduler(job)
        results = scheduler.results()
        for table in ("db.t", "db.local"):
            db.table(table).delete_keys(pa.table({"id": [20, 220, 420]}), key="id")
            db.sql(f"DELETE FROM {table} WHERE id = 11")
        assert job.commit(results) is None
        assert len(job.tasks()) < len(results)
        scheduler.finish()
    assert_twins_agree(db)


def test_tasks_share_the_planners_time_zone_clock_parameters_and_versions(db):
    db.sql("ALTER TABLE db.t ADD COLUMN seen TIMESTAMP")
    db.sql("CREATE TABLE db.few AS SELECT id * 100 AS id FROM range(6)")
    db.sql("USE db; SET TIME ZONE '+05:00'")
    text = "UPDATE t SET seen = now(), note = concat(:word, :empty, hour(TIMESTAMP '2025-01-01 00:00:00Z')) "
    text += "WHERE id IN (SELECT id FROM few)"
    with db.plan(text, {"word": "it's\0", "empty": ""}, slots=6) as job:
        db.sql("DELETE FROM few")
        Scheduler(job).finish()
    groups = db.sql("SELECT note, count(*) AS n FROM t WHERE seen IS NOT NULL GROUP BY note, seen").records()
    assert groups == [{"note": "it's\x005", "n": 6}]


def test_a_statement_that_reads_its_target_starts_over_after_any_commit(db):
    statement = "DELETE FROM {t} WHERE id IN (SELECT max(id) FROM {t})"
    with db.plan(statement.format(t="db.t")) as job:
        db.sql("INSERT INTO db.t VALUES (9000, 1, 1, 'last')")
        Scheduler(job).finish()
    assert_twins_agree(db)


def test_a_dry_run_adds_up_and_writes_nothing(db):
    statement, before = "DELETE FROM db.t WHERE id % 2 = 0", files()
    with db.plan(statement, slots=3, dry_run=True) as job:
        result = Scheduler(job).finish().record()
    expected = db.sql(statement, dry_run=True).record()
    assert files() == before
    assert [result[k] for k in ("rows_deleted", "data_files_removed")] == [expected["rows_deleted"], 6]


def test_a_task_reads_no_manifest(db):
    with db.plan("DELETE FROM db.t WHERE id % 2 = 0", slots=3) as job:
        hidden = {path: path.rename(path.with_suffix(".away")) for path in files() if path.suffix == ".avro"}
        results = Scheduler(job).results()
        for path, away in hidden.items():
            away.rename(path)
        assert job.commit(results).committed


def test_what_tasks_cannot_do_is_refused(db):
    for text in ("SELECT 1", "DELETE FROM db.t; DELETE FROM db.t"):
        with pytest.raises(package.UnsupportedError, match="only one"):
            db.plan(text)
    with pytest.raises(package.UnsupportedError, match="partial progress"):
        db.plan_command("compact", "db.t", partial_progress=True)
    with pytest.raises(package.UnsupportedError, match="inside a transaction"), db.transaction():
        db.plan("DELETE FROM db.t")


def test_an_audit_by_tasks_reports_what_a_local_one_does(tmp_path, monkeypatch):
    if not (places.DATA / "histories").is_dir():
        pytest.skip("other projects' histories are absent")
    monkeypatch.chdir(places.writable_copy(places.DATA / "histories", tmp_path / "histories"))
    db, found = connect(), 0
    for table in sorted({f"./{path.parent.parent}" for path in Path().rglob("version-hint.text")}):
        expected = db.run("audit", table)
        with db.plan_command("audit", table, slots=3) as job:
            result = Scheduler(job).finish()
        assert json.dumps(result.records()) == json.dumps(expected.records()), table
        found += result.has_findings
    assert found


def test_the_driver_of_a_clean_audit_reads_no_rows(db):
    db.sql("UPDATE db.t SET price = 0 WHERE id % 7 = 0")
    expected = db.run("audit", "db").records()
    with db.plan_command("audit", "db", slots=2) as job:
        results = Scheduler(job).results()
        for path in files():
            if path.suffix == ".parquet":
                path.unlink()
        assert job.commit(results).records() == expected
    assert db.run("audit", "db").records() != expected
