"""The Python package, beside the libraries that its users have."""

import _thread
import ctypes
import datetime
import decimal
import functools
import gc
import operator
import os
import queue
import re
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

import calve as package
from peers import places

ENDLESS = "range(1000000000000)"


def ids(table):
    return sorted(pa.table(table)["id"].to_pylist())


def test_the_documented_examples_run(capsys):
    blocks = (places.ROOT / "docs" / "python.md").read_text().split("```python\n")[1:]
    scope = {}
    exec("".join(block.split("```")[0] for block in blocks), scope)
    assert capsys.readouterr().out == "1\n[{'user_id': 41, 'page': '/'}]\n"
    assert scope["events"].scan().records() == []


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -(2**31),
        2**63 - 1,
        2**64,
        0.1,
        float("-inf"),
        decimal.Decimal("-0.001"),
        decimal.Decimal("12E+3"),
        "",
        "'; DROP TABLE db.t; --\0é",
        b"",
        b"\0\xff",
        datetime.date(1, 1, 1),
        datetime.time(23, 59, 59, 1),
        datetime.datetime(2024, 2, 29, 12, 0, 0, 5),
        datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=5, minutes=30))),
        uuid.UUID(int=7),
    ],
    ids=repr,
)
def test_a_parameter_comes_back_as_it_went(db, value):
    assert pa.table(db.sql("SELECT ? AS v", [value])).to_pylist() == [{"v": value}]
    assert pa.table(db.sql("SELECT :v AS v", {"v": value})).to_pylist() == [{"v": value}]


def test_bad_arguments_are_refused_before_anything_runs(db, table):
    attempts = [
        lambda: db.sql("DELETE FROM db.t\0 WHERE id = 1"),
        lambda: db.sql("DELETE FROM db.t WHERE s <> ?", "a"),
        lambda: db.sql("DELETE FROM db.t WHERE id IN (?)", [[1, 2]]),
        lambda: db.sql("DELETE FROM db.t WHERE id <> ?", [decimal.Decimal("NaN")]),
        lambda: db.sql("DELETE FROM db.t", dryrun=True),
        lambda: db.sql("DELETE FROM db.t", dry_run="yes"),
        lambda: db.sql("DELETE FROM db.t", sources={"rows": [1]}),
        lambda: table.rollback(1, colour="red"),
        lambda: db.run("history", "db.t", data=pa.table({"id": [1]})),
    ]
    for attempt in attempts:
        with pytest.raises(package.UsageError):
            attempt()
    assert ids(table) == [1, 2, 3]


def test_each_status_has_its_own_exception(db, table):
    statuses = re.findall(r"CALVE_\w+ = ([1-9]\d*)", (places.ROOT / "include/calve/error.h").read_text())
    assert sorted(kind.status for kind in package.Error.__subclasses__()) == [int(n) for n in statuses]
    for text, kind in [
        ("SELEC", package.InvalidError),
        ("SELECT * FROM db.absent", package.NotFoundError),
        ("CREATE TABLE db.t (id INT)", package.ExistsError),
        ("CALL system.snapshot('a', 'b')", package.UnsupportedError),
        ("SELECT 1 / (id - 1) FROM db.t", package.InvalidError),
    ]:
        with pytest.raises(kind):
            db.sql(text).to_arrow()


def test_rows_come_from_and_go_to_pyarrow_polars_and_duckdb(db, table):
    table.import_(pl.DataFrame({"id": [4], "s": ["a string too long to be inlined"]}))
    table.import_(duckdb.sql("SELECT 5::BIGINT AS id, 'e' AS s"))
    db.sql("INSERT INTO db.t SELECT id + 5, s FROM old", sources={"old": table.scan("id = ?", [1])})
    result = db.sql("SELECT * FROM db.t ORDER BY id")
    expected = list(enumerate(["a", "b", None, "a string too long to be inlined", "e", "a"], start=1))
    assert pl.DataFrame(result).rows() == expected
    assert duckdb.sql("SELECT * FROM result").fetchall() == expected
    assert [(row["id"], row["s"]) for row in result.to_arrow().to_pylist()] == expected


def test_a_source_can_be_read_twice(db):
    rows = pa.Table.from_batches(pa.table({"n": range(50_000)}).to_batches(4096)).to_reader()
    text = "CREATE TABLE db.a AS SELECT * FROM rows; SELECT sum(n) AS total FROM rows"
    assert db.sql(text, sources={"rows": rows}).record() == {"total": sum(range(50_000))}


def test_a_failing_source_commits_nothing(table):
    def batches():
        yield pa.record_batch({"id": [9], "s": ["z"]})
        raise ValueError("the source broke")

    with pytest.raises(package.Error, match="the source broke"):
        table.import_(pa.RecordBatchReader.from_batches(pa.table(table).schema, batches()))
    assert ids(table) == [1, 2, 3]


def test_a_large_result_is_never_silently_short(db):
    result = db.sql("SELECT * FROM range(100000)")
    assert "..." in repr(result)
    assert pa.table(result)["id"].to_pylist() == list(range(100000))
    for read_again in (result.to_arrow, result.records):
        with pytest.raises(package.UsageError, match="already read"):
            read_again()


def test_a_stream_outlives_its_result_and_connection(db, table):
    reader = pa.RecordBatchReader.from_stream(table.scan())
    table.scan().__arrow_c_stream__()  # dropped unread
    db.close()
    gc.collect()
    assert reader.read_all().num_rows == 3
    with pytest.raises(package.UsageError, match="closed"):
        table.scan()


def test_table_methods_change_the_table(db, table, pyiceberg):
    first = table.history().record()["snapshot_id"]
    assert table.delete("id = ?", [1], dry_run=True).committed is False
    assert table.delete("id = ?", [1], mode="merge-on-read").record()["delete_files_added"] == 1
    assert table.update({"s": ":s -- a comment"}, "id = :id", {"s": "c", "id": 3}).committed
    assert sorted((row["id"], row["s"]) for row in pyiceberg.rows("db.t")) == [(2, "b"), (3, "c")]
    table.upsert(pa.table({"id": [3, 4], "s": ["C", "d"]}), key=["id"])
    table.delete_keys(pa.table({"id": [2]}), key="id")
    assert ids(table) == [3, 4]
    assert table.scan(columns=["s"], snapshot=int(first)).columns == ["s"]
    table.rollback(first)
    assert (ids(table), db.tables()) == ([1, 2, 3], ["db.t"])
    assert [db.sql("DROP TABLE db.t", dry_run=dry).committed for dry in (True, False)] == [False, True]


def test_odd_names_stay_names(db, tmp_path):
    for name in ("db.a` b", str(tmp_path / "it's \\ here")):
        db.table(name).import_(pa.table({"id": [1, 2]}))
        db.table(name).delete("id = 1")
        assert ids(db.table(name)) == [2]


def test_a_transaction_publishes_all_or_nothing(db, table):
    with pytest.raises(RuntimeError), db.transaction():
        table.delete("id = 1")
        raise RuntimeError
    with pytest.raises(package.UsageError), db.transaction():
        table.delete("id = 1", dry_run=True)
    with pytest.raises(package.UsageError):
        db.sql("BEGIN; DELETE FROM db.t", dry_run=True)
    assert ids(table) == [1, 2, 3]
    with db.transaction():
        table.delete("id = 1")
        table.delete("id = 2")
    assert ids(table) == [3]


def test_a_pyiceberg_table_opens_through_its_own_catalog(pyiceberg):
    rows = pa.table({"id": [1, 2]})
    theirs = pyiceberg.create("db.p", rows.schema)
    theirs.append(rows)
    frozen = package.open_table(StaticTable.from_metadata(theirs.metadata_location))
    package.open_table(theirs).delete("id = 1")
    assert theirs.refresh().scan().to_arrow().to_pylist() == [{"id": 2}]
    assert ids(frozen) == [1, 2]
    with pytest.raises(package.DeniedError):
        frozen.delete("id = 2")


@pytest.mark.parametrize("by_signal", [True, False])
def test_an_interrupt_stops_a_change_with_nothing_committed(db, tmp_path, by_signal):
    db.sql("CREATE TABLE db.t (id BIGINT) TBLPROPERTIES ('write.target-file-size-bytes' = '65536')")
    over = threading.Event()

    def interrupt_once_writing():  # runs only if the GIL is free
        while not any(tmp_path.rglob("*.parquet")):
            if over.wait(0.01):
                return
        os.kill(os.getpid(), signal.SIGINT) if by_signal else db.interrupt()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_writing).start()
    try:
        with pytest.raises(KeyboardInterrupt if by_signal else package.CancelledError):
            db.sql(f"INSERT INTO db.t SELECT id FROM {ENDLESS}")
    finally:
        over.set()
        signal.signal(signal.SIGINT, before)
    assert (db.table("db.t").history().records(), list(tmp_path.rglob("*.parquet"))) == ([], [])


def test_warnings_and_progress_arrive_on_the_callers_thread(tmp_path, table):
    threads = set()
    db = package.connect(tmp_path / "warehouse", progress=lambda *_: threads.add(threading.current_thread()))
    db.sql(f"ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path' = '{tmp_path}/apart')")
    db.sql("DELETE FROM db.t WHERE id = 1; ALTER TABLE db.t UNSET TBLPROPERTIES ('write.data.path')")
    with pytest.warns(package.CalveWarning, match="outside the table's locations"):
        db.sql("DROP TABLE db.t PURGE")
    assert threads == {threading.current_thread()}


def test_a_notebook_shows_text_as_text(db, table):
    page = db.sql("SELECT '<script>$x$' AS `<b>`, NULL AS n FROM range(30)")._repr_html_()
    assert "<script>" not in page and "<b>" not in page and "$x$" not in page
    assert page.count("&lt;script&gt;") == 20
    assert "<th>name</th><th>type</th>" in table.describe()._repr_html_()


# Another process, since a reader may hold the GIL.
PRESS_ONCE_BUSY = """if True:
    import os, signal, sys, time
    def ticks():
        return int(open(f"/proc/{os.getppid()}/stat").read().rpartition(")")[2].split()[11])
    sys.stdin.read()
    start = ticks()
    while ticks() < start + 30:
        time.sleep(0.01)
    os.kill(os.getppid(), signal.SIGINT)"""
READERS = {
    "pyarrow": pa.table,
    "polars": pl.DataFrame,
    "duckdb": lambda result: duckdb.sql("SELECT * FROM result").fetchall(),
}


@pytest.fixture
def press_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def heard_ctrl_c(read):
    """The reader's own error may come first. Python then runs its handler at the next call."""
    with pytest.raises(KeyboardInterrupt):
        try:
            read()
        except Exception as error:
            # DuckDB runs the handler itself while a helper thread reads, and wraps what that raises.
            if isinstance(error.__cause__, KeyboardInterrupt):
                raise error.__cause__ from None
            signal.pthread_sigmask(signal.SIG_BLOCK, [])
    return True


@pytest.mark.parametrize("reader", READERS)
def test_ctrl_c_stops_another_library_that_waits_for_a_batch(db, press_ctrl_c, reader):
    result = db.sql(f"SELECT max(id) FROM {ENDLESS}")
    READERS[reader](db.sql("SELECT 1"))  # so that it has imported all that it needs
    with subprocess.Popen([sys.executable, "-c", PRESS_ONCE_BUSY], stdin=subprocess.PIPE) as presser:
        assert heard_ctrl_c(lambda: (presser.stdin.close(), READERS[reader](result)))
    assert db.sql("SELECT 1 AS n").record() == {"n": 1}


def handler_address():
    return ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))(signal.SIGINT)


def test_the_handler_is_given_back_and_a_ctrl_c_that_was_handled_stops_no_later_reading(db, press_ctrl_c):
    resting = handler_address()
    reader = pa.RecordBatchReader.from_stream(db.sql("SELECT 1"))
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    assert reader.read_all().num_rows == 1
    gc.collect()
    del reader
    assert handler_address() == resting


def test_ctrl_c_just_before_a_helper_thread_reads_stops_it(db, press_ctrl_c):
    reader = pa.RecordBatchReader.from_stream(db.sql("SELECT 1"))
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    with ThreadPoolExecutor() as helpers, pytest.raises(OSError, match="cancelled"):
        helpers.submit(reader.read_all).result()


@pytest.mark.parametrize("foreign", [True, False])
def test_ctrl_c_reaches_a_stream_opened_by_a_librarys_thread_but_not_by_the_users(db, press_ctrl_c, foreign):
    result, opened = db.sql("SELECT 1"), queue.SimpleQueue()

    def open_stream():
        opened.put(pa.RecordBatchReader.from_stream(result))

    _thread.start_new_thread(open_stream, ()) if foreign else threading.Thread(target=open_stream).start()
    reader = opened.get()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    with ThreadPoolExecutor() as helpers:
        assert (helpers.submit(reader.read_all).exception() is not None) == foreign


def test_ctrl_c_between_two_batches_stops_the_reader(db, press_ctrl_c):
    reader = pa.RecordBatchReader.from_stream(db.sql("SELECT 1"))
    # No Python code runs between the two calls, as none does inside pyarrow.table().
    steps = [functools.partial(ctypes.CDLL(None)["raise"], signal.SIGINT), reader.read_all]
    assert heard_ctrl_c(lambda: list(map(operator.call, steps)))
    with pytest.raises(OSError, match="cancelled"):
        reader.read_all()


def test_a_handler_of_the_users_own_decides_what_ctrl_c_does(db, press_ctrl_c):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))

    def batches():
        press_ctrl_c()
        yield from pa.table({"n": range(3)}).to_batches(1)

    rows = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())
    assert pa.table(db.sql("SELECT sum(n) AS n FROM rows", sources={"rows": rows}))["n"].to_pylist() == [3]
    assert heard == [True]


@pytest.mark.skipif(not (places.PEERS / "pandas").is_dir(), reason="run scripts/peers.sh cluster")
def test_rows_come_from_and_go_to_pandas(pyiceberg):
    program = """if True:
        import calve, pandas as pd, pyarrow as pa
        frame = pd.DataFrame({"id": range(3000), "x": 0.5, "at": pd.Timestamp("2025-03-14 10:30:00.000001")})
        frame["at"] = frame["at"].astype("datetime64[ns]")
        frame["kind"] = pd.Categorical(["a", None, "b"] * 1000)
        db = calve.connect("warehouse")
        db.table("db.t").import_(frame)
        db.table("db.t").delete_keys(frame[frame.id > 1], key="id")
        db.table("db.t").convert_deletes()
        print(db.table("db.t").scan(columns=["id", "kind"]).to_arrow().to_pandas().values.tolist())
        ids = pa.table(db.sql("SELECT id FROM frame", sources={"frame": frame}))["id"]
        print(ids.chunk(0).buffers()[1].address == frame["id"].values.ctypes.data)"""
    path = f"{places.ROOT / 'python'}:{places.PEERS / 'pandas'}"
    printed = subprocess.check_output([sys.executable, "-c", program], env={"PYTHONPATH": path}, text=True)
    assert printed == "[[0, 'a'], [1, None]]\nTrue\n"
    at = "2025-03-14T10:30:00.000001"
    assert pyiceberg.rows("db.t")[0] == {"id": 0, "x": 0.5, "at": at, "kind": "a"}
