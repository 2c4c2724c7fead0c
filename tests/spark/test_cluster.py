"""Each operation on a real cluster gives what a local run gives, whatever dies meanwhile."""

import json
import os
import pickle
import signal
import subprocess
import sys

import pyarrow as pa
import pyspark
import pytest
from pyspark.sql import functions

import calve as package
from peers import cluster as spark_cluster
from peers import servers
from peers.changes import MERGE, STATEMENTS, fill, rows_of, source_rows


@pytest.fixture
def twins(local, space):
    """twins() fills a table for the cluster, and its twin for one process."""

    def make(**layout):
        for name in ("t", "twin"):
            fill(local, f"{space}.{name}", **layout)
        return f"{space}.t", f"{space}.twin"

    return make


@pytest.fixture
def agree(local, minio, space):
    """The twins have the same rows, and the store holds no file of a task's that no snapshot names."""

    def check():
        assert rows_of(local, f"{space}.t") == rows_of(local, f"{space}.twin")
        named = set()
        for row in local.sql(f"SELECT snapshot_id FROM {space}.t.snapshots").records():
            files = local.sql(f"SELECT file_path FROM {space}.t.files VERSION AS OF {row['snapshot_id']}")
            named |= {file["file_path"].removeprefix(f"s3://{servers.BUCKET}/") for file in files.records()}
        stored = minio.keys(f"s3://{servers.BUCKET}/spark/{space}/t/")
        assert {key for key in stored if not key.endswith((".avro", ".json"))} == named

    return check


@pytest.fixture
def divided(session):
    session.conf.set("spark.calve.broadcastBytes", "0")
    yield
    session.conf.unset("spark.calve.broadcastBytes")


def frame_of(session):
    rows = [tuple(row.values()) for row in source_rows().to_pylist()]
    return session.createDataFrame(rows, "id long, part int, price decimal(9, 2), note string").repartition(3)


def counts(result):
    return {name: value for name, value in result.record().items() if name.startswith("rows_")}


def ports_of_this_process():
    return {port for _, port, _ in spark_cluster.sockets([os.getpid()])}


@pytest.mark.parametrize(
    "layout",
    [{"partition": "PARTITIONED BY (part)"}, {"version": 3, "mode": "merge-on-read"}],
    ids=["v2", "v3"],
)
def test_each_operation_gives_what_a_local_run_gives(db, local, twins, agree, other_engine, layout):
    table, twin = twins(**layout)
    for statement in STATEMENTS[:3]:
        expected = local.sql(statement.format(t=twin), sources={"s": source_rows()})
        result = db.sql(statement.format(t=table), sources={"s": source_rows()})
        assert counts(result) == counts(expected) and result.record()["verified"], statement
    for name in (table, twin):
        local.table(name).delete_keys(source_rows().select(["id"]).slice(0, 9), key="id")
    assert db.table(table).convert_deletes().committed
    agree()
    seen = other_engine.load_table(table).scan().to_arrow()
    assert sorted(map(str, seen.to_pylist())) == sorted(
        map(str, local.table(twin).scan().to_arrow().to_pylist())
    )
    assert db.table(table).compact(target_size="4KB").record()["delete_files_after"] == 0
    assert db.table(table).audit().records() == local.table(table).audit().records()
    agree()


def test_the_driver_opens_no_data_file(db, gate, twins, session, divided, monkeypatch):
    table, twin = twins()
    before = db.sql(f"SELECT snapshot_id FROM {table}.refs").record()["snapshot_id"]
    source, own, serve = frame_of(session), [], gate.server.handler

    def watch(request):
        if "/data/" in request.path:
            own.append(request.connection in ports_of_this_process())
        return serve(request)

    monkeypatch.setattr(gate.server, "handler", watch)
    db.sql(MERGE.format(t=table), sources={"s": source})
    db.sql(f"DELETE FROM {table} WHERE id IN (SELECT id + 1 FROM {twin} WHERE id % 9 = 0)")
    db.table(table).rollback(before)
    assert db.table(table).convert_deletes(dry_run=True).record()["delete_files_removed"]
    db.table(table).compact(delete_file_threshold=99)
    assert db.table(table).audit().record()["findings"][0]["rows"]
    assert own and not any(own)
    assert db.sql(f"SELECT sum(id) FROM {table}").records() and any(own)


def test_a_small_data_frame_is_broadcast_and_may_be_queried(db, local, twins, agree, session):
    table, twin = twins()
    script = f"SET TIME ZONE '+01:00'; {STATEMENTS[4]}; SELECT count(*) AS n FROM {{t}}"
    result = db.sql(script.format(t=table), sources={"s": frame_of(session)})
    assert result.records() == local.sql(script.format(t=twin), sources={"s": source_rows()}).records()
    agree()


def test_a_large_data_frame_is_shuffled(db, local, twins, agree, session, divided):
    table, twin = twins()
    source = frame_of(session).withColumn("seen", functions.current_timestamp())
    expected = local.sql(MERGE.format(t=twin), sources={"s": source_rows()})
    assert counts(db.sql(MERGE.format(t=table), sources={"s": source})) == counts(expected)
    with pytest.raises(package.InvalidError, match="more than one source row"):
        db.sql(MERGE.format(t=table), sources={"s": source.union(source)})
    with pytest.raises(package.UnsupportedError, match="divided among tasks"):
        db.sql(STATEMENTS[4].format(t=table), sources={"s": source})
    agree()


def test_a_failure_in_one_task_undoes_the_others(db, twins, agree):
    table, _ = twins()
    with pytest.raises(package.InvalidError, match="zero"):
        db.sql(f"UPDATE {table} SET price = 1 / (id - 550)")
    agree()


def test_a_commit_during_the_tasks_is_not_undone(db, local, twins, agree, gate):
    table, twin = twins()
    gate.after_first("PUT", lambda _: local.sql(f"DELETE FROM {table} WHERE id = 7", mode="merge-on-read"))
    db.sql(STATEMENTS[1].format(t=table))
    assert gate.sprung.is_set()
    local.sql(f"DELETE FROM {twin} WHERE id = 7; {STATEMENTS[1].format(t=twin)}")
    agree()


OPERATIONS = {
    "delete": lambda db, table, _: db.sql(STATEMENTS[0].format(t=table)),
    "update": lambda db, table, _: db.sql(STATEMENTS[1].format(t=table)),
    "merge": lambda db, table, source: db.sql(MERGE.format(t=table), sources={"s": source}),
    "compact": lambda db, table, _: db.table(table).compact(target_size="4KB"),
    "convert-deletes": lambda db, table, _: db.table(table).convert_deletes(),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_killed_executor_costs_no_row_and_leaves_no_file(
    db, local, twins, agree, gate, cluster, session, divided, name
):
    table, twin = twins()
    OPERATIONS[name](local, twin, source_rows())
    gate.after_first("PUT", lambda request: cluster.kill_executor_on(request.connection))
    assert OPERATIONS[name](db, table, frame_of(session)).record()["verified"]
    assert gate.sprung.is_set()
    agree()


def test_a_merge_into_an_unclustered_table_is_shuffled_by_key_and_survives_a_killed_executor(
    db, local, space, agree, gate, cluster, session, divided, monkeypatch, request
):
    for table in (f"{space}.t", f"{space}.twin"):
        local.sql(f"CREATE TABLE {table} (id BIGINT, note STRING)")
        for first in range(6):
            local.sql(f"INSERT INTO {table} SELECT id, 'old' FROM range({first}, 600, 6)")
    rows = [(n, f"{n}" * 100) for n in range(0, 900, 5)]
    whole = pa.table(list(zip(*rows, strict=True)), names=["id", "note"])
    expected = local.sql(MERGE.format(t=f"{space}.twin"), sources={"s": whole})
    session.conf.set("spark.calve.taskBytes", "400000")
    request.addfinalizer(lambda: session.conf.unset("spark.calve.taskBytes"))
    rounds, commit = [], package.Job.commit
    monkeypatch.setattr(package.Job, "commit", lambda *arguments: rounds.append(1) or commit(*arguments))
    gate.after_first("PUT", lambda request: cluster.kill_executor_on(request.connection))
    source = session.createDataFrame(rows, "id long, note string")
    assert counts(db.sql(MERGE.format(t=f"{space}.t"), sources={"s": source})) == counts(expected)
    assert len(rounds) == 5 and gate.sprung.is_set()
    agree()


def test_an_audit_survives_a_killed_executor_and_finds_what_a_local_one_finds(
    db, local, twins, gate, cluster
):
    table, _ = twins()
    before = local.sql(f"SELECT snapshot_id FROM {table}.refs").record()["snapshot_id"]
    local.sql(STATEMENTS[0].format(t=table))
    local.table(table).rollback(before)
    local.sql(STATEMENTS[1].format(t=table))
    expected = local.table(table).audit().records()
    gate.after_first("GET", lambda request: cluster.kill_executor_on(request.connection))
    assert db.table(table).audit().records() == expected
    assert gate.sprung.is_set() and expected[0]["findings"]


DRIVER = """
import json, sys
import calve
from peers.cluster import session
calve.connect(catalog_settings=json.loads(sys.argv[1]), spark=session(sys.argv[2], 1)).sql(sys.argv[3])
"""


def test_a_lost_driver_leaves_the_table_as_it_was(local, twins, agree, gate, cluster, catalog, session):
    table, _ = twins()
    history = local.table(table).history().records()

    def lose_everything(request):
        doomed = spark_cluster.family(driver.pid)
        cluster.kill_executor_on(request.connection)  # first, or the master may beat us to it
        spark_cluster.kill(doomed)

    gate.after_first("PUT", lose_everything)
    arguments = [json.dumps(catalog), cluster.url, STATEMENTS[1].format(t=table)]
    with subprocess.Popen([sys.executable, "-c", DRIVER, *arguments], cwd=cluster.folder) as driver:
        try:
            assert driver.wait(servers.START_SECONDS * 2) == -signal.SIGKILL and gate.sprung.wait(10)
        finally:
            spark_cluster.kill(spark_cluster.family(driver.pid))
    assert local.table(table).history().records() == history
    assert local.table(table).remove_orphans(older_than="0s", force=True).records()
    agree()


def test_spark_is_given_no_secret_and_no_literal(catalog, session, twins, cluster, monkeypatch):
    table, _ = twins()
    secrets = {"token": "the-drivers-token", "s3.secret-access-key": servers.SECRET}
    sent, serialize = [], pyspark.serializers.CloudPickleSerializer.dumps
    monkeypatch.setattr(
        pyspark.serializers.CloudPickleSerializer,
        "dumps",
        lambda self, value: sent.append(serialize(self, value)) or sent[-1],
    )
    db = package.connect(catalog_settings=catalog | secrets, spark=session)
    statement = f"UPDATE {table} SET note = 'private-literal'"
    with db.plan(statement) as job:
        sent.append(pickle.dumps(list(job.tasks())))
    db.sql(statement)
    logs = [
        path.read_bytes()
        for path in cluster.folder.rglob("*")
        if path.name == "stderr" or "events" in path.parts and path.is_file()
    ]
    assert any(catalog["uri"].encode() in data for data in sent) and any(
        b"Calve: 2 tasks" in log for log in logs
    )
    for secret in secrets.values():
        assert not any(secret.encode() in data for data in sent + logs)
    assert not any(b"private-literal" in log for log in logs)
    with pytest.raises(package.UsageError, match="may hold a secret"):
        package.connect(catalog_settings={"uri": "postgresql://me:word@127.0.0.1/db"}, spark=session)


def test_the_cluster_listens_on_loopback_alone(session, cluster):
    listening = [
        address for address, _, listens in spark_cluster.sockets(spark_cluster.family(os.getpid())) if listens
    ]
    assert len(listening) > 6
    assert set(listening) <= {"0100007F", "0" * 16 + "FFFF00000100007F", "0" * 24 + "01000000"}
