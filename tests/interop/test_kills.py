"""Real signals at random moments. CALVE_KILLS sets how many kills each catalog gets."""

import os
import random
import signal
import subprocess
import time

import pytest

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


@pytest.mark.parametrize("catalog", ["sqlite", "folder"])
def test_java_reads_a_whole_version_after_each_kill(calve, java, catalog):
    table = "db.t" if catalog == "sqlite" else str(calve.cwd / "t")
    name = table if catalog == "sqlite" else f"'{table}'"
    calve.sql(
        f"CREATE TABLE {name} PARTITIONED BY (bucket(4, id)) TBLPROPERTIES ('format-version'='3', "
        f"'write.merge.mode'='merge-on-read') AS SELECT id, 0 AS generation FROM range({ROWS})"
    )
    commands = [(["sql", change.format(t=name)], 1) for change in CHANGES]
    commands += [([chore[0], table, *chore[1:]], 0) for chore in CHORES]
    rng = random.Random(catalog)
    generation = kills = 0
    longest_wait = 0.1
    while kills < KILLS:
        words, step = rng.choice(commands)
        process = start(calve, *words)
        time.sleep(rng.uniform(0, longest_wait))
        process.kill()
        code = process.wait()
        assert code in (0, -signal.SIGKILL), words
        kills += code != 0
        # The wait settles where half of the runs finish, so that kills fall all over a run on any machine.
        longest_wait *= 0.9 if code == 0 else 1.1
        found = generation_of(java.rows(table))
        assert found == generation + step or (found == generation and code != 0), words
        generation = found
    calve.sql(CHANGES[0].format(t=name))
    assert generation_of(java.rows(table)) == generation + 1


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
