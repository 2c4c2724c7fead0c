"""The column layer against other implementations: pyarrow, Polars and DuckDB for Arrow, Python for floats.

Arrow's C interface works only within one process, so the layer is built as a library and called directly.
"""

import ctypes
import math
import os
import random
import struct
import subprocess
import uuid
from datetime import date, time
from decimal import Decimal
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[2]
LONG = "longer than the twelve bytes that a view holds"


class Refused(Exception):
    pass


class Bytes(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t)]


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    library = tmp_path_factory.mktemp("column") / "column.so"
    sources = [*ROOT.glob("src/base/*.c"), *ROOT.glob("src/column/*.c")]
    flags = ["-std=c11", "-D_GNU_SOURCE", "-shared", "-fPIC", "-pthread", "-Iinclude", "-Isrc"]
    command = [os.environ.get("CC", "cc"), *flags, *sources, "-o", library, "-ljansson", "-lxxhash", "-lm"]
    subprocess.run(command, cwd=ROOT, check=True)
    return ctypes.CDLL(library)


@pytest.fixture
def echo(layer):
    """Passes a stream into Calve's columns and out again."""

    def run(source):
        capsule = source.__arrow_c_stream__()
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_array_stream")
        rows, stream, error = ctypes.c_void_p(), (ctypes.c_void_p * 5)(), ctypes.create_string_buffer(2048)
        if layer.calve_arrow_import_rows(ctypes.byref(rows), ctypes.c_void_p(pointer), error):
            raise Refused(error.value.decode())
        assert layer.calve_arrow_export_rows(stream, rows, error) == 0
        try:
            table = pa.RecordBatchReader._import_from_c(ctypes.addressof(stream)).read_all()
        except pa.ArrowInvalid as failure:
            raise Refused(str(failure)) from None
        table.validate(full=True)
        return table

    return run


WORDS = ["a", None, "", LONG, "é世"]
LISTS = [[1, None], None, [], [2, 3, 4]]
INTS = pa.list_(pa.int32())
POINT = pa.struct([pa.field("x", pa.int32(), nullable=False), ("tags", pa.list_(pa.string()))])
CASES = [
    (pa.null(), [None], None),
    (pa.bool_(), [True, None, False], None),
    (pa.int8(), [-128, None, 127], pa.int32()),
    (pa.uint8(), [255, None], pa.int32()),
    (pa.int16(), [-32768, None], pa.int32()),
    (pa.uint16(), [65535, None], pa.int32()),
    (pa.uint32(), [2**32 - 1, None], pa.int64()),
    (pa.int64(), [-(2**63), None], None),
    (pa.uint64(), [2**64 - 1, None, 0], pa.decimal128(20, 0)),
    (pa.float16(), [1.5, None, -(2.0**-24), 65504.0, math.inf], pa.float32()),
    (pa.float64(), [0.1, None], None),
    (pa.decimal32(9, 2), [Decimal("-1.25"), None], pa.decimal128(9, 2)),
    (pa.decimal64(18, 2), [Decimal("-1.25"), None], pa.decimal128(18, 2)),
    (pa.decimal128(38, 0), [Decimal(1 - 10**38), None], None),
    (pa.date64(), [date(1969, 12, 31), None], pa.date32()),
    (pa.time32("s"), [time(23, 59, 59), None], pa.time64("us")),
    (pa.time32("ms"), [time(1, 2, 3, 4000), None], pa.time64("us")),
    (pa.time64("ns"), [time(1, 2, 3, 4), None], pa.time64("us")),
    (pa.timestamp("s"), [-1, None], pa.timestamp("us")),
    (pa.timestamp("ms", "+09:00"), [-1, None], pa.timestamp("us", "UTC")),
    (pa.timestamp("ns"), [-1000, None], None),
    (pa.uuid(), [uuid.UUID(int=7).bytes, None], None),
    (pa.binary(3), [b"abc", None], None),
    (pa.string(), WORDS, None),
    (pa.large_string(), WORDS, pa.string()),
    (pa.string_view(), WORDS, pa.string()),
    (pa.binary_view(), [b"\xff" * 13, None, b"\xff" * 12], pa.binary()),
    (pa.dictionary(pa.int8(), pa.string()), WORDS, pa.string()),
    (pa.run_end_encoded(pa.int16(), pa.string()), ["a", "a", None, None, None, LONG], pa.string()),
    (pa.large_list(pa.int8()), LISTS, INTS),
    (pa.list_view(pa.int32()), LISTS, INTS),
    (pa.large_list_view(pa.int32()), LISTS, INTS),
    (pa.list_(pa.int32(), 2), [[1, None], None, [2, 3]], INTS),
    (pa.list_(pa.dictionary(pa.uint16(), pa.string())), [WORDS, None], pa.list_(pa.string())),
    (POINT, [{"x": 1, "tags": WORDS}, None, {"x": 2, "tags": None}], None),
    (pa.map_(pa.string(), INTS), [[("a", [1]), ("b", None)], None, []], None),
]


@pytest.mark.parametrize(("given", "values", "wanted"), CASES, ids=[str(case[0]) for case in CASES])
def test_a_slice_of_each_arrow_type_keeps_its_values(echo, given, values, wanted):
    array = pa.array(values * 30, given)
    source = pa.table({"c": pa.chunked_array([array.slice(11, 17), array.slice(0, 0), array])})
    result = echo(source)
    assert result.schema.field("c").type == (wanted or given)
    assert result.to_pylist() == source.to_pylist()


def test_large_batches_are_cut_and_each_brings_its_own_dictionary(echo):
    chunks = [pa.array([f"{name}{i % 7}" for i in range(10000)]).dictionary_encode() for name in "ab"]
    source = pa.table({"c": pa.chunked_array(chunks)})
    result = echo(source)
    # An array's last 64 rows come apart, since kernels read past the end of a buffer that they borrow.
    assert [len(batch) for batch in result.to_batches()] == [8192, 1744, 64] * 2
    assert result.to_pylist() == source.to_pylist()


def test_a_variant_keeps_its_extension_name(echo):
    storage = pa.struct([pa.field(name, pa.binary(), nullable=False) for name in ("metadata", "value")])
    field = pa.field("v", storage, metadata={"ARROW:extension:name": "arrow.parquet.variant"})
    rows = [{"v": {"metadata": b"\x01\0\0", "value": b"\x04"}}, {"v": None}]
    result = echo(pa.Table.from_pylist(rows, pa.schema([field])))
    assert result.to_pylist() == rows
    assert "arrow.parquet.variant" in result.schema.to_string()


def test_fields_carry_fresh_ids(echo):
    schema = echo(pa.schema([("p", POINT), ("n", pa.int32())]).empty_table()).schema
    fields = [*schema, *schema.field("p").type, schema.field("p").type["tags"].type.value_field]
    assert [int(field.metadata[b"PARQUET:field_id"]) for field in fields] == [1, 2, 3, 4, 5]


def test_what_lies_under_a_null_is_neither_checked_nor_kept(echo):
    hidden = pa.array([False, True])
    children = [pa.array([1000, 1], pa.time64("ns")), pa.array(["kept", "secret"])]
    column = echo(pa.table({"c": pa.StructArray.from_arrays(children, ["t", "s"], mask=hidden)}))["c"]
    assert column.to_pylist() == [{"t": time(0, 0, 0, 1), "s": "kept"}, None]
    assert column.chunk(0).field("s").to_pylist() == ["kept", None]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (pa.array([1], pa.duration("s")), "duration"),
        (pa.array([1], pa.decimal256(50, 0)), "decimal"),
        (pa.array([1], pa.time64("ns")), "too precise for time"),
        (pa.array([2**62], pa.timestamp("s")), "out of range"),
        (pa.array([b"\xc3", b"\xa9"]).view(pa.string()), "not UTF-8"),
        (pa.DictionaryArray.from_arrays([5], ["a"], safe=False), "outside the dictionary"),
        (pa.StructArray.from_arrays([[1], [2]], ["x", "x"]), 'named "x"'),
        (pa.StructArray.from_arrays([pa.array([None], pa.int32())], fields=[POINT[0]]), "required"),
    ],
)
def test_what_iceberg_cannot_hold_is_refused_by_name(echo, array, cause):
    with pytest.raises(Refused, match=f"column price.*{cause}"):
        echo(pa.table({"price": array}))


def test_a_producers_failure_is_passed_on(echo):
    def batches():
        yield pa.record_batch({"c": [1]})
        raise ValueError("the source broke")

    with pytest.raises(Refused, match="the source broke"):
        echo(pa.RecordBatchReader.from_batches(pa.schema([("c", pa.int64())]), batches()))


def test_polars_and_duckdb_give_and_take_rows(echo):
    rows = [
        {"n": i, "s": WORDS[i % 5], "l": LISTS[i % 4], "p": {"x": None} if i % 3 else None} for i in range(50)
    ]
    result = echo(polars.DataFrame(rows))
    assert polars.from_arrow(result).to_dicts() == rows
    assert echo(duckdb.connect().from_arrow(result)).to_pylist() == rows


def test_doubles_are_printed_and_read_as_python_does(layer):
    chance, text, read = random.Random(1), ctypes.create_string_buffer(48), ctypes.c_double()
    layer.calve_print_real.restype = ctypes.c_void_p
    layer.calve_scan_real.restype = ctypes.c_bool
    values = [math.ldexp(1, power) for power in range(-1074, 1024)]
    values += [struct.unpack("d", chance.randbytes(8))[0] for _ in range(20000)]
    values += [
        round(chance.uniform(-1, 1) * 10 ** chance.randrange(18), chance.randrange(9)) for _ in range(20000)
    ]
    for value in filter(math.isfinite, values):
        end = layer.calve_print_real(text, ctypes.c_double(value), False)
        assert text.raw[: end - ctypes.addressof(text)].decode() == repr(value)
    tie = "9007199254740993." + "0" * 900
    for written in [tie, tie + "1", *(f"{v:.{chance.randrange(2, 30)}g}" for v in values if abs(v) < 1e308)]:
        assert layer.calve_scan_real(ctypes.byref(read), Bytes(written.encode(), len(written)), False)
        assert read.value == float(written)
