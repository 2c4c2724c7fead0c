"""Real signals at random moments. CALVE_KILLS sets how many kills each catalog gets."""

import json
import os
import random
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from peers.bridge import CURRENT_WITH_S3, Bridge
from peers.java import Java
from peers.proxy import forward, serving
from peers.rest_catalog import rest_catalog
from peers.servers import BUCKET, minio

KILLS = int(os.environ.get("CALVE_KILLS", "12"))
ROWS = 3000

# Each statement alone moves every row on by one generation, and so a mix of two states cannot pass for one.
CHANGES = [
    "UPDATE {t} SET generation = generation + 1",
    "MERGE INTO {t} t USING range(3000) r ON t.id = r.id WHEN MATCHED THEN UPDATE SET "
    "generation = generation + 1",
    "INSERT OVERWRITE {t} SELECT id, generation + 1 FROM {t}",
]
CHORES = [
    ["compact", "--rewrite-all"],
    ["expire", "--older-than", "0s"],
    ["remove-orphans", "--older-than", "0s", "--force"],
]


def start(calve, *words):
    return subprocess.Popen(
        [calve.binary, *words],
        env=calve.environment(),
        cwd=calve.cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def generation_of(rows):
    assert sorted(row["id"] for row in rows) == list(range(ROWS))
    (generation,) = {row["generation"] for row in rows}
    return generation


@pytest.fixture(scope="module")
def reader(needs_peer):
    with needs_peer():
        bridge = Bridge(CURRENT_WITH_S3)
    yield bridge
    bridge.close()


class Local:
    def __init__(self, calve, reader, table):
        self.calve, self.java, self.table = calve, Java(reader, calve.warehouse), table

    @contextmanager
    def one_run(self):
        yield self.calve


class Remote:
    """A commit that a dead process had sent could land at any later time. So each run has a token of its own,
    and once the run is over its requests have been answered or never will be."""

    table = "db.t"

    def __init__(self, calve, reader, store, catalog, stack):
        self.calve, self.store, self.catalog = calve.with_env(CALVE_WAREHOUSE=""), store, catalog
        self.java = Java(reader, calve.warehouse, {"uri": catalog} | store.settings())
        self.lock, self.token = threading.Lock(), 0
        self.front = stack.enter_context(serving(self.admit))

    def admit(self, request):
        with self.lock:
            is_current = request.headers["authorization"] == f"Bearer {self.token}"
            return forward(self.catalog, request) if is_current else None

    @contextmanager
    def one_run(self):
        settings = {"uri": self.front.address, "token": str(self.token)} | self.store.settings()
        self.calve.write(".pyiceberg.yaml", json.dumps({"catalog": {"default": settings}}))
        yield self.calve
        with self.lock:
            self.token += 1


@pytest.fixture(params=["sqlite", "folder", "rest"])
def place(request, calve, reader, needs_peer, tmp_path):
    if request.param != "rest":
        yield Local(calve, reader, "db.t" if request.param == "sqlite" else str(calve.cwd / "t"))
        return
    with ExitStack() as stack:
        with needs_peer():
            store = stack.enter_context(minio(tmp_path / "minio"))
            bucket = {"warehouse": f"s3://{BUCKET}/rest", "io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}
            catalog = stack.enter_context(rest_catalog(tmp_path / "rest", store.settings() | bucket))
        yield Remote(calve, reader, store, catalog, stack)


def run_for(seconds, place, words):
    """Whether it had to be killed."""
    with place.one_run() as calve:
        process = start(calve, *words)
        time.sleep(seconds)
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL), words
    return process.returncode != 0


def time_whole_run(place, words):
    with place.one_run() as calve:
        started = time.monotonic()
        calve.run(*words)
        return time.monotonic() - started


def test_java_reads_a_whole_version_after_each_kill(place):
    name = f"'{place.table}'" if "/" in place.table else place.table
    create = (
        f"CREATE TABLE {name} PARTITIONED BY (bucket(4, id)) TBLPROPERTIES ('format-version'='3', "
        f"'write.merge.mode'='merge-on-read') AS SELECT id, 0 AS generation FROM range({ROWS})"
    )
    time_whole_run(place, ["sql", create])
    changes = [("sql", change.format(t=name)) for change in CHANGES]
    chores = [(chore[0], place.table, *chore[1:]) for chore in CHORES]
    longest_wait = {words: time_whole_run(place, words) for words in changes + chores}
    generation = len(changes)
    rng = random.Random(0)
    kills = after_commit = 0
    while kills < KILLS:
        words = rng.choice(changes + chores)
        was_killed = run_for(rng.uniform(0, longest_wait[words]), place, words)
        # The wait settles where a quarter of the runs finish, so kills fall all over a run on any machine.
        longest_wait[words] *= 1.05 if was_killed else 0.86
        found = generation_of(place.java.rows(place.table))
        assert found == generation + (words in changes) or (found == generation and was_killed), words
        kills += was_killed
        after_commit += was_killed and found != generation
        generation = found
    time_whole_run(place, changes[0])
    assert generation_of(place.java.rows(place.table)) == generation + 1
    print(f"{kills} kills, {after_commit} of them between a change's commit and its exit")


ENDLESS = "range(4000000000000)"


@pytest.mark.parametrize(
    "statement",
    [
        f"INSERT INTO db.t SELECT id FROM {ENDLESS}",
        f"INSERT INTO db.t SELECT count(*) FROM {ENDLESS} WHERE id % 2 = 2",
        f"INSERT INTO db.t SELECT id FROM {ENDLESS} ORDER BY id DESC",
        f"DELETE FROM db.t WHERE id IN (SELECT id % 2 FROM {ENDLESS} WHERE id < 0)",
        f"MERGE INTO db.t t USING {ENDLESS} r ON t.id = r.id WHEN NOT MATCHED THEN INSERT *",
    ],
)
def test_ctrl_c_stops_endless_work_and_leaves_no_file(calve, statement):
    calve.sql("CREATE TABLE db.t AS SELECT id FROM range(10)")

    def files():
        return {path for path in calve.warehouse.rglob("*") if path.is_file()}

    before = files()
    process = start(calve, "--threads", "2", "--memory-limit", "256MB", "sql", statement)
    try:
        time.sleep(0.4)
        process.send_signal(signal.SIGINT)
        sent = time.monotonic()
        assert process.wait(timeout=60) == 1
        print(f"stopped after {time.monotonic() - sent:.3f} s")
    finally:
        process.kill()
    assert files() == before
    assert calve.column("SELECT count(*) FROM db.t") == [10]
