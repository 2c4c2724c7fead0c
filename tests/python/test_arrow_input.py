"""Arrow input is used where it lies: never copied, never written to, and never read beyond its end."""

import ctypes
import datetime
import decimal
import gc
import mmap
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import calve as package
from peers import places

ROWS = 20_000
COPIED_ROWS = 64  # the last of each array


@pytest.fixture(scope="module")
def rows():
    n = range(ROWS)
    return pa.table(
        {
            "id": pa.array(n, pa.int64()),
            "int": pa.array([None if i % 7 == 0 else i % 100 for i in n], pa.int32()),
            "real": pa.array([-0.0 if i % 2 else i / 4 for i in n]),
            "money": pa.array([decimal.Decimal(i) / 100 for i in n], pa.decimal128(9, 2)),
            "day": pa.array(n, pa.int32()).cast(pa.date32()),
            "time": pa.array([datetime.time(microsecond=i) for i in n]),
            "instant": pa.array(n, pa.timestamp("us", "UTC")),
            "text": pa.array([None if i % 5 == 0 else f"é{i}" for i in n]),
            "large": pa.array([b"%d" % i for i in n], pa.large_binary()),
            "code": pa.array([b"%05d" % i for i in n], pa.binary(5)),
            "list": pa.array([[i, i + 1] for i in n]),
            "struct": pa.array([{"x": i} for i in n]),
        }
    )


def rows_in_place(given, taken):
    """How many of the rows that came back lie in the buffer that was given."""
    home = given.chunk(0).buffers()[-1]
    return sum(len(c) for c in taken.chunks if 0 <= c.buffers()[-1].address - home.address < home.size)


def test_values_pass_through_a_query_without_being_copied(db, rows):
    back = pa.table(db.sql("SELECT * FROM rows", sources={"rows": rows}))
    assert back.to_pylist() == rows.to_pylist()
    assert {rows_in_place(rows[name], back[name]) for name in rows.column_names} == {ROWS - COPIED_ROWS}


def test_a_second_reading_borrows_too(db, rows):
    back = pa.table(db.sql("SELECT count(*) FROM rows; SELECT id FROM rows", sources={"rows": rows}))
    assert rows_in_place(rows["id"], back["id"]) == ROWS - COPIED_ROWS


def test_the_numbers_of_a_polars_frame_are_borrowed(db):
    frame = pl.DataFrame({"n": range(ROWS)})
    back = pa.table(db.sql("SELECT * FROM rows", sources={"rows": frame}))
    assert rows_in_place(pa.table(frame)["n"], back["n"]) == ROWS - COPIED_ROWS


def test_what_is_not_in_calves_layout_is_copied_with_the_right_values(db):
    numbers = pa.array(range(1, ROWS + 1))
    odd = pa.array([i % 2 == 1 for i in range(ROWS)]).buffers()[1]
    shifted = pa.py_buffer(b"x" + numbers.buffers()[1].to_pybytes()).slice(1)
    texts = numbers.cast(pa.string())
    given = pa.table(
        {
            "hidden": pa.Array.from_buffers(pa.int64(), ROWS, [odd, numbers.buffers()[1]]),
            "hidden_text": pa.Array.from_buffers(pa.string(), ROWS, [odd, *texts.buffers()[1:]]),
            "unaligned": pa.Array.from_buffers(pa.int64(), ROWS, [None, shifted]),
            "millis": numbers.cast(pa.timestamp("ms")),
        }
    ).slice(3)
    back = pa.table(db.sql("SELECT * FROM rows", sources={"rows": given}))
    assert back.to_pylist() == given.to_pylist()
    assert [rows_in_place(given[name], back[name]) for name in given.column_names] == [0] * 4
    too_long = numbers.cast(pa.decimal128(19, 0)).view(pa.decimal128(3, 0))
    with pytest.raises(package.InvalidError, match="1000 is out of range"):
        db.table("db.t").import_(pa.table({"n": too_long}))


def test_the_producers_memory_lives_as_long_as_it_is_needed_and_no_longer(db):
    gc.collect()
    before = pa.total_allocated_bytes()
    back = pa.table(db.sql("SELECT * FROM rows", sources={"rows": pa.table({"n": pa.array(range(ROWS))})}))
    assert pa.total_allocated_bytes() >= before + 8 * ROWS
    assert pc.sum(back["n"]).as_py() == sum(range(ROWS))
    del back
    assert pa.total_allocated_bytes() == before


def guarded(buffer):
    """A read-only copy that ends where an unreadable page begins."""
    if buffer is None:
        return None
    size = -(-buffer.size // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = mmap.mmap(-1, size + mmap.PAGESIZE)
    pages[size - buffer.size : size] = buffer.to_pybytes()
    whole, protect = pa.py_buffer(pages), ctypes.CDLL(None).mprotect
    protect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    assert (
        protect(whole.address, size, mmap.PROT_READ) == protect(whole.address + size, mmap.PAGESIZE, 0) == 0
    )
    return whole.slice(size - buffer.size, buffer.size)


def guard(array):
    children = [array.values] if pa.types.is_list(array.type) else None
    children = array.flatten() if pa.types.is_struct(array.type) else children
    buffers = [guarded(buffer) for buffer in array.buffers()[: array.type.num_buffers]]
    return pa.Array.from_buffers(
        array.type, len(array), buffers, children=children and list(map(guard, children))
    )


@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
def test_no_statement_writes_to_its_input_or_reads_past_its_end(db, rows, mode):
    safe = pa.table({name: guard(rows[name].chunk(0)) for name in rows.column_names})
    queries = [
        "SELECT * FROM rows WHERE id % 3 = 0 AND text LIKE '%1%'",
        "SELECT * FROM rows ORDER BY real DESC, text, id LIMIT 9000",
        "SELECT real, max(text), sum(money), count(DISTINCT code) FROM rows GROUP BY real ORDER BY 1",
        "SELECT id FROM rows WHERE real IN (SELECT real FROM rows) AND text IN (SELECT text FROM rows)",
        "SELECT upper(text), CAST(`int` AS DOUBLE), coalesce(`int`, id), list[1], struct.x FROM rows",
    ]
    for query in queries:
        assert (
            db.sql(query, sources={"rows": safe}).records() == db.sql(query, sources={"rows": rows}).records()
        )
    db.sql(
        """CREATE TABLE db.t PARTITIONED BY (bucket(2, text)) AS SELECT * FROM rows;
        ALTER TABLE db.t WRITE ORDERED BY text; INSERT OVERWRITE db.t SELECT * FROM rows;
        DELETE FROM db.t WHERE id IN (SELECT `int` FROM rows);
        MERGE INTO db.t t USING rows s ON t.id = s.id AND t.real = s.real
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
        sources={"rows": safe},
        mode=mode,
    )
    plain = db.table("db.plain")
    plain.import_(safe)
    plain.delete_keys(safe.select(["large"]), key="large")
    plain.upsert(safe, key="id")
    for name in ("db.t", "db.plain"):
        assert pa.table(db.sql(f"SELECT * FROM {name} ORDER BY id")).to_pylist() == rows.to_pylist()


def test_a_stream_larger_than_memory_is_let_go_of_and_can_still_be_read_twice(tmp_path):
    program = """if True:
        import calve, pyarrow as pa
        held = []
        def batches():
            for n in range(40):
                held.append(pa.total_allocated_bytes())
                yield pa.record_batch({"n": pa.repeat(n, 125_000)})
        rows = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())
        text = "SELECT count(*) FROM rows; SELECT sum(n) AS total FROM rows"
        db = calve.connect(memory_limit="32MB")
        print(db.sql(text, sources={"rows": rows}).record()["total"], max(held))"""
    environment = {"PYTHONPATH": str(places.ROOT / "python"), "TMPDIR": str(tmp_path)}
    total, held = map(int, subprocess.check_output([sys.executable, "-c", program], env=environment).split())
    assert total == 125_000 * sum(range(40))
    assert held <= 10_000_000  # of 40 MB
