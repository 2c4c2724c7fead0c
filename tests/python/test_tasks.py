"""Changes planned into tasks, run on other connections and committed. A local run is the reference."""

import collections
import contextlib
import json
import pickle
import threading
from decimal import Decimal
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


@contextlib.contextmanager
def no_rows(among=None):
    """Every data and delete file is out of reach meanwhile, so a driver that opened one would fail."""
    paths = [path for path in among or Path().rglob("*") if path.suffix in (".parquet", ".puffin")]
    hidden = {path: path.rename(f"{path}.away") for path in paths}
    try:
        yield
    finally:
        for path, away in hidden.items():
            away.rename(path)


class Scheduler:
    def __init__(self, job, source=None, pieces=None):
        self.job, self.pieces = job, pieces
        self.source = pieces[0].slice(0, 0) if pieces else source
        self.parcels = {}
        self.runs = collections.Counter()
        self.rounds = 0

    def run(self, task, **options):
        rows = self.pieces[task.piece] if self.pieces and task.piece is not None else self.source
        self.runs["route" if task.piece is not None else "work"] += 1
        with connect(threads=1, **options) as worker:
            return worker.run_task(
                pickle.loads(pickle.dumps(task)),
                sources={} if rows is None else {"s": rows},
                parcels=reversed(self.parcels.get(task.address, [])),
                send=self.send if task.sends else None,
            )

    def send(self, address, parcel):
        self.parcels.setdefault(address, []).append(parcel)

    def results(self):
        tasks = self.job.tasks()
        self.rounds += 1
        return [self.run(task) for task in reversed(tasks)]

    def finish(self):
        while not (result := self.job.commit(self.results())):
            pass
        return result


def without_the_driver(plan, source=None):
    """Runs a job whose driver can open no file that was there before it."""
    with no_rows():
        job = plan()
    with job:
        scheduler, before = Scheduler(job, source), set(Path().rglob("*"))
        while True:
            results = scheduler.results()
            with no_rows(among=before):
                if result := job.commit(results):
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


def one_row(key=7, value=1, nested=("a", "b")):
    return pa.table({"id": [key], "part": [value], "more": [dict.fromkeys(nested, 1)]})


@pytest.mark.parametrize("rounds", range(3), ids=["route", "join", "insert"])
@pytest.mark.parametrize(
    "other",
    [one_row().select([1, 0, 2]), one_row(value=1.0), one_row(nested=("b", "a"))],
    ids=["order", "type", "nested"],
)
def test_a_task_refuses_a_source_with_other_columns_than_were_planned(db, rounds, other):
    source, before = pa.concat_tables([one_row(), one_row(9000)]), files()
    merge = "MERGE INTO db.t t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET part = s.part "
    merge += "WHEN NOT MATCHED THEN INSERT (id, part) VALUES (s.id, s.more.a)"
    with db.plan(merge, sources={"s": source}) as job:
        scheduler = Scheduler(job, source)
        for _ in range(rounds):
            assert job.commit(scheduler.results()) is None
        scheduler.source = other
        with pytest.raises(package.Error, match="the source has other columns in a task"):
            scheduler.results()
    assert files() == before


def test_a_subquery_of_another_type_than_was_planned_is_refused(db):
    planned, given = (
        pa.table({"id": pa.array([Decimal(n)], pa.decimal128(9, scale))})
        for n, scale in (("7", 0), ("0.7", 1))
    )
    with db.plan("DELETE FROM db.t WHERE id IN (SELECT id FROM s)", sources={"s": planned}) as job:
        answers = Scheduler(job, given).results()
        with pytest.raises(package.Error, match="a subquery has other columns in a task"):
            job.commit(answers)
    assert_twins_agree(db)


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


@pytest.fixture
def scattered():
    """Twelve files that each span all the keys, and a source in which a third of the rows are new."""
    db = connect()
    for table in ("db.t", "db.local"):
        db.sql(f"CREATE TABLE {table} (id BIGINT, part INT, x DOUBLE, note STRING)")
        for first in range(12):
            values = "nullif(id, 5), id % 2, id - 7, concat('n', id)"
            db.sql(f"INSERT INTO {table} SELECT {values} FROM range({first}, 1200, 12)")
        db.sql(f"DELETE FROM {table} WHERE id % 50 = 3", mode="merge-on-read")
    ids = [*range(1, 1800, 3), None]
    source = {
        "id": ids,
        "part": pa.array([n and n % 2 for n in ids], pa.int32()),
        "x": [n and -(7.0 - n) for n in ids],  # with a negative zero
        "note": [f"{n}" * 60 for n in ids],
    }
    return db, pa.table(source)


def plan_in_pieces(db, statement, source):
    job = db.plan(statement.format(t="db.t"), sources={"s": source[:0]}, divided=("s", 2), task_bytes=1)
    return Scheduler(job, pieces=[source[:250], source[250:]])


@pytest.mark.parametrize(
    "statement",
    [
        MERGE,
        MERGE.replace("t.id = s.id", "t.id <=> s.id AND t.part = 1"),
        MERGE.replace("t.id = s.id", "t.x = s.x AND t.part = s.part AND t.id + s.id < 2000"),
        MERGE.replace("t.id = s.id", "t.id - t.id % 3 + 1 = s.id"),
        MERGE + " WHEN NOT MATCHED BY SOURCE AND t.id % 5 = 0 THEN DELETE",
    ],
)
def test_a_table_that_is_not_clustered_is_not_sent_the_source_once_for_each_task(scattered, statement):
    db, source = scattered
    expected = db.sql(statement.format(t="db.local"), sources={"s": source})
    scheduler = plan_in_pieces(db, statement, source)
    assert counts(scheduler.finish()) == counts(expected) and counts(expected)["rows_updated"] > 100
    assert scheduler.rounds == 5
    assert sum(len(parcel) for sent in scheduler.parcels.values() for parcel in sent) < 5 * source.nbytes
    assert_twins_agree(db)


def test_a_task_that_joins_on_disk_still_tells_which_source_rows_matched():
    class Cramped(Scheduler):
        def run(self, task):
            usual = package._native.lib.calve_memory_limit()
            try:
                return super().run(task, memory_limit="24MB", temp_dir="temp")
            finally:
                connect(memory_limit=usual).close()

    ids = [n * 7919 % 800_000 for n in range(800_000)]
    pieces = [pa.table({"id": ids[first : first + 20_000]}) for first in range(0, len(ids), 20_000)]
    merge = "MERGE INTO db.t t USING s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"
    with connect() as db:
        db.sql("CREATE TABLE db.t AS SELECT id FROM range(0, 800000, 2)")
        plan = {"sources": {"s": pieces[0][:0]}, "divided": ("s", len(pieces))}
        with db.plan(merge, **plan) as job, pytest.raises(package.Error, match="temporary file in temp"):
            Cramped(job, pieces=pieces).finish()
        Path("temp").mkdir()
        with db.plan(merge, **plan) as job:
            Cramped(job, pieces=pieces).finish()
        found = db.sql("SELECT count(*) AS n, count(DISTINCT id) AS ids, sum(id % 2) AS odd FROM db.t")
        assert found.records() == [{"n": 400_000, "ids": 400_000, "odd": 400_000}]


def test_a_small_source_is_copied_rather_than_the_keys_shuffled(scattered):
    db, source = scattered
    expected = db.sql(MERGE.format(t="db.local"), sources={"s": source[100:102]})
    with db.plan(MERGE.format(t="db.t"), sources={"s": source[100:102]}, task_bytes=1) as job:
        scheduler = Scheduler(job, source[100:102])
        assert counts(scheduler.finish()) == counts(expected)
    assert scheduler.rounds <= 3
    assert_twins_agree(db)


@pytest.mark.parametrize("rounds", range(5))
def test_a_shuffled_merge_that_loses_a_race_decides_again(scattered, rounds):
    db, source = scattered
    rival = "DELETE FROM {t} WHERE id IN (10, 11, 12); INSERT INTO {t} VALUES (1501, 1, 1, 'new')"
    scheduler = plan_in_pieces(db, MERGE, source)
    for _ in range(rounds):
        assert scheduler.job.commit(scheduler.results()) is None
    db.sql(rival.format(t="db.t"))
    scheduler.finish()
    db.sql(f"{rival}; {MERGE}".format(t="db.local"), sources={"s": source})
    assert_twins_agree(db)


@pytest.mark.parametrize("lost", [0, -1], ids=["rows", "keys"])
def test_a_bucket_refuses_to_match_without_all_its_parcels(scattered, lost):
    scheduler = plan_in_pieces(scattered[0], MERGE, scattered[1])
    with scheduler.job as job:
        for _ in range(2):
            assert job.commit(scheduler.results()) is None
        del scheduler.parcels[job.tasks()[0].address][lost]
        with pytest.raises(package.VerifyFailedError, match="lost or doubled"):
            scheduler.results()


def test_the_tasks_of_an_earlier_round_are_refused_and_not_mistaken(db):
    with db.plan(MERGE.format(t="db.t"), sources={"s": source_rows()}) as job:
        first = job.tasks()
        assert first[:] == [first[-1]] == list(first)
        job.commit(Scheduler(job, source_rows()).results())
        with pytest.raises(package.UsageError, match="call tasks"):
            list(first)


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


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_job_may_be_collected_in_the_middle_of_a_call(db, is_closed):
    before, jobs = files(), [db.plan("DELETE FROM db.t WHERE id % 2 = 0")]
    Scheduler(jobs[0]).results()
    if is_closed:
        jobs[0].close()
    dropped = []

    def batches():
        dropper = threading.Thread(target=jobs.clear, daemon=True)
        dropper.start()
        dropper.join(60)
        dropped.append(not dropper.is_alive())
        yield from source_rows().to_batches()

    running = set(threading.enumerate())
    source = pa.RecordBatchReader.from_batches(source_rows().schema, batches())
    db.sql("INSERT INTO db.local SELECT * FROM s", sources={"s": source})
    for thread in set(threading.enumerate()) - running:
        if not thread.daemon:
            thread.join()
    assert dropped == [True] and files() == before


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
            db.run_task(package.Task(result, task.address, None, False))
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


def test_a_registered_copy_is_not_the_target(db, tmp_path):
    earlier = max(tmp_path.glob("warehouse/db/t/metadata/*.metadata.json"))
    db.table("db.old").register(earlier)
    db.sql("INSERT INTO db.t VALUES (9000, 1, 1, 'last')")
    with db.plan("DELETE FROM db.t WHERE id IN (SELECT id FROM db.old)") as job:
        Scheduler(job).finish()
    assert db.sql("SELECT id FROM db.t").records() == [{"id": 9000}]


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


def test_an_audit_by_tasks_reports_what_a_local_one_does_and_its_driver_reads_no_row(tmp_path, monkeypatch):
    if not (places.DATA / "histories").is_dir():
        pytest.skip("other projects' histories are absent")
    histories = places.writable_copy(places.DATA / "histories", tmp_path / "histories")
    monkeypatch.chdir(histories)
    db, kinds, pages = connect(), set(), [tmp_path / "local.html", tmp_path / "tasks.html"]
    for table in sorted({f"./{path.parent.parent}" for path in Path().rglob("version-hint.text")}):
        expected = db.run("audit", table, html=pages[0], rows=3)
        with db.plan_command("audit", table, slots=3, html=pages[1], rows=3) as job:
            scheduler, result, own = Scheduler(job), None, list(Path(table).rglob("*"))
            while not result:
                results = scheduler.results()
                with no_rows(among=own):
                    result = job.commit(results)
        assert json.dumps(result.records()) == json.dumps(expected.records()), table
        assert (str(result), pages[1].read_text()) == (str(expected), pages[0].read_text()), table
        kinds |= {finding["kind"] for finding in result.record()["findings"] if finding["rows"]}
    assert "resurrected" in kinds


@pytest.mark.parametrize("options", [{}, {"metadata_only": True}])
def test_a_namespace_with_a_rollback_is_audited_at_once_and_off_the_driver(db, options):
    before = db.sql("SELECT snapshot_id FROM db.t.refs").record()["snapshot_id"]
    db.sql("DELETE FROM db.t WHERE id % 7 = 0")
    db.table("db.t").rollback(before)
    db.sql("UPDATE db.t SET price = 0 WHERE id % 14 = 0")
    expected = db.run("audit", "db", **options).record()
    assert expected["at_risk"] and (options or expected["findings"][0]["rows"])
    assert without_the_driver(lambda: db.plan_command("audit", "db", slots=2, **options)).record() == expected
    with db.plan_command("audit", "db", **options) as job:
        scheduler = Scheduler(job)
        scheduler.finish()
    assert scheduler.rounds == (1 if options else 2)
    if not options:
        with db.plan_command("audit", "db.t", accept=expected["findings"][0]["id"]) as job:
            assert Scheduler(job).finish().committed
        assert db.run("audit", "db.t").record()["accepted"]


@pytest.mark.parametrize("pattern", ["*.metadata.json", "snap-*.avro"])
def test_an_unreadable_table_does_not_end_the_audit_of_its_namespace(db, pattern):
    for path in Path("warehouse/db/t/metadata").glob(pattern):
        path.unlink()
        path.mkdir()
    expected = db.run("audit", "db").record()
    with db.plan_command("audit", "db", slots=2) as job:
        assert Scheduler(job).finish().record() == expected
    assert [(found["table"], found["snapshot_id"]) for found in expected["findings"]] == [("db.t", None)]


MANY = "SELECT id * 3 + 400 FROM range(30000)"  # too many keys to carry in a task


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM {t} WHERE id IN (SELECT id + 1 FROM db.other WHERE id % 9 = 0)",
        "DELETE FROM {t} WHERE id IN (SELECT id FROM db.other WHERE id > (SELECT avg(id) FROM {t}))",
        "DELETE FROM {t} t WHERE NOT EXISTS (SELECT 1 FROM db.other o WHERE o.id = t.id + 1)",
        "UPDATE {t} SET price = (SELECT max(price) FROM db.other) WHERE id < 150",
        f"DELETE FROM {{t}} WHERE id IN ({MANY})",
        f"DELETE FROM {{t}} WHERE id NOT IN ({MANY})",
        "DELETE FROM {t} WHERE (id IN (SELECT nullif(id + 400, 500) FROM range(30000))) IS NULL",
        "DELETE FROM {t} WHERE id IN (SELECT cast(id + 95 AS STRING) FROM range(30000))",
        "DELETE FROM {t} WHERE (part, id) IN (SELECT 1, id FROM range(30000))",
        f"DELETE FROM {{t}} WHERE id < 50 AND 406 IN ({MANY})",
        "MERGE INTO {t} t USING db.other s ON t.id = s.id + 300 WHEN MATCHED AND s.id IN "
        "(SELECT id FROM db.other WHERE part = 1) THEN DELETE WHEN NOT MATCHED THEN INSERT *",
    ],
)
def test_the_driver_reads_no_row_for_a_subquery_or_a_source(db, statement):
    fill(db, "db.other")
    expected = db.sql(statement.format(t="db.local"))
    result = without_the_driver(lambda: db.plan(statement.format(t="db.t"), task_bytes=1))
    assert counts(result) == counts(expected) and any(counts(result).values())
    assert_twins_agree(db)


@pytest.mark.parametrize(("keys", "files"), [("SELECT 450", 1), (MANY, 2)])
def test_a_subquery_still_narrows_the_plan_and_many_keys_stay_off_the_driver(db, keys, files):
    with db.plan(f"DELETE FROM db.t WHERE id IN ({keys})", task_bytes=1) as job:
        (answer,) = Scheduler(job).results()
        assert len(answer) < 1000 and job.commit([answer]) is None
        assert len(job.tasks()) == files


@pytest.mark.parametrize("count", [10, 30000])
def test_a_subquery_means_the_same_in_every_task_or_fails(db, count):
    first, other = (pa.table({"id": range(start, start + count)}) for start in (20, 21))
    with db.plan("DELETE FROM db.t WHERE id IN (SELECT id FROM s)", sources={"s": first}) as job:
        assert job.commit(Scheduler(job, first).results()) is None
        if count > 10:
            with pytest.raises(package.VerifyFailedError, match="gave other rows"):
                Scheduler(job, other).finish()
        else:
            Scheduler(job, other).finish()
            db.sql("DELETE FROM db.local WHERE id BETWEEN 20 AND 29")
    assert_twins_agree(db)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("convert-deletes", {"dry_run": True}),
        ("convert-deletes", {"dry_run": True, "where": "id < 200"}),
        ("compact", {"dry_run": True, "delete_file_threshold": 99, "min_file_size": "1"}),
        ("compact", {"delete_file_threshold": 99, "min_file_size": "1"}),
        ("compact", {"where": "id < (SELECT count(*) FROM db.local WHERE id < 90)"}),
    ],
    ids=str,
)
def test_the_driver_reads_no_row_to_plan_or_rehearse_maintenance(db, command, options):
    for table in ("db.t", "db.local"):
        db.table(table).delete_keys(pa.table({"id": range(200, 260)}), key="id")
    result = without_the_driver(lambda: db.plan_command(command, "db.t", slots=3, **options)).record()
    expected = db.run(command, "db.local", **options).record()
    assert expected["data_files_removed"] == (command == "compact") and expected["commits"]
    for name in expected:
        assert "_files_" not in name or result[name] == expected[name], name
    assert_twins_agree(db)


@pytest.fixture
def enforced(db):
    Path("rules.yaml").write_text(
        "rules:\n  - unique: [id]\n  - condition: id IN (SELECT id FROM range(2000))\n"
    )
    db.run("check", "db.t", rules="rules.yaml", enforce=True)


def test_enforced_rules_are_tried_by_a_task(db, enforced):
    before = files()
    for value in ("id + 1", "id + 5000"):
        with pytest.raises(package.VerifyFailedError, match="enforces its rules"):
            without_the_driver(lambda v=value: db.plan(f"UPDATE db.t SET id = {v} WHERE id = 299", slots=3))
    assert files() == before
    statement = "UPDATE {t} SET id = id + 1000 WHERE id % 9 = 0"
    assert without_the_driver(lambda: db.plan(statement.format(t="db.t"), slots=3)).committed
    db.sql(statement.format(t="db.local"))
    assert_twins_agree(db)


@pytest.mark.parametrize("rounds", [0, 1])
@pytest.mark.parametrize(("rival", "is_refused"), [(1000, True), (1001, False)])
def test_rules_are_tried_again_on_what_others_commit_meanwhile(db, enforced, rounds, rival, is_refused):
    statement, insert = (
        "UPDATE {t} SET id = 1000 WHERE id = 7",
        f"INSERT INTO {{t}} VALUES ({rival}, 1, 1, '')",
    )
    with db.plan(statement.format(t="db.t")) as job:
        scheduler = Scheduler(job)
        for _ in range(rounds):
            assert job.commit(scheduler.results()) is None
        results = scheduler.results()
        for table in ("db.t", "db.local"):
            db.sql(insert.format(t=table))
        assert job.commit(results) is None
        if is_refused:
            with pytest.raises(package.VerifyFailedError, match="enforces its rules"):
                scheduler.finish()
        else:
            scheduler.finish()
            db.sql(statement.format(t="db.local"))
    assert_twins_agree(db)
