"""Calve reads what others wrote as pyarrow does, and turns damage into errors."""

import json
import math
import random
import re
import struct
import subprocess
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peers import places

REFUSED = {
    "byte_stream_split_extended.gzip": "FLOAT16",
    "datapage_v1-corrupt-checksum": "fails its checksum",
    "float16_nonzeros_and_nans": "FLOAT16",
    "float16_zeros_and_nans": "FLOAT16",
    "floating_orders_nan_count": "FLOAT16",
    "rle-dict-uncompressed-corrupt-checksum": "fails its checksum",
}
BEYOND_PYARROW = {"incorrect_map_schema", "int96_from_spark"}
CORPUS = sorted(path.stem for path in (places.DATA / "parquet").glob("*.parquet"))
NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@pytest.fixture
def run(tool):
    def run(*arguments):
        command = [tool("dump_file"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, timeout=120, errors="replace", check=False)

    return run


@pytest.fixture
def dump(run):
    """The rows of a file, with each JSON object as a list of pairs."""

    def dump(*arguments):
        result = run(*arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(f"[{','.join(result.stdout.split(chr(10))[:-1])}]", object_pairs_hook=list)

    return dump


def clock(nanos, digits):
    seconds, fraction = divmod(nanos, 10**9)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:09}"[: 9 + digits] if fraction else text


def instant(value, kind):
    days, nanos = divmod(value * NANOS[kind.unit], 86400 * 10**9)
    cycles, days = divmod(days, 146097)  # the calendar repeats every 400 years, and Python's ends in 9999
    day = date(1970, 1, 1) + timedelta(days)
    year = day.year + 400 * cycles
    time = clock(nanos, 9 if kind.unit == "ns" else 6) + ("+00:00" if kind.tz else "")
    return f"{'+' * (year > 9999)}{year:04}-{day:%m-%d}T{time}"


class Real:
    """Equal to the JSON of a float that has the same bits, or of any NaN if it is one."""

    def __init__(self, value, code):
        self.value, self.code = value, code

    def __eq__(self, other):
        if other is None or math.isnan(self.value):
            return other == "NaN"
        return struct.pack(self.code, self.value) == struct.pack(self.code, float(other))

    def __repr__(self):
        return repr(self.value)


def primitive_spelling(kind):
    """The storage type of a primitive, and how Calve spells a value of that."""
    types = pa.types
    if types.is_timestamp(kind):
        return pa.int64(), lambda v: instant(v, kind)
    if types.is_time(kind):
        storage = pa.int32() if types.is_time32(kind) else pa.int64()
        return storage, lambda v: clock(v * NANOS[kind.unit], 6)
    if types.is_floating(kind):
        return kind, lambda v: Real(v, "f" if types.is_float32(kind) else "d")
    if types.is_decimal(kind):
        return kind, lambda v: f"{v:f}"
    if types.is_uint64(kind) or types.is_date(kind) or kind == pa.uuid():
        return kind, str
    return kind, lambda v: v.hex() if isinstance(v, bytes) else v


def spell(array):
    """What `dump` should give for each value of an Arrow array."""
    kind = array.type
    if pa.types.is_struct(kind):
        columns = [spell(array.field(i)) for i in range(kind.num_fields)]
        values = [list(zip(kind.names, row, strict=True)) for row in zip(*columns, strict=True)]
    elif pa.types.is_list(kind) or pa.types.is_map(kind):
        items, offsets = spell(array.values), array.offsets.to_pylist()
        if pa.types.is_map(kind):
            items = [(str(key), value) for (_, key), (_, value) in items]
        values = [items[offsets[i] : offsets[i + 1]] for i in range(len(array))]
    else:
        storage, spelling = primitive_spelling(kind)
        return [None if v is None else spelling(v) for v in array.cast(storage).to_pylist()]
    return [v if valid else None for v, valid in zip(values, array.is_valid().to_pylist(), strict=True)]


def pyarrow_rows(path, without=lambda field: False):
    file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    int96 = {column.path for column in file.schema if column.physical_type == "INT96"}
    table = file.read()
    names, columns = [], []
    for field, column in zip(table.schema, table.columns, strict=True):
        if not without(field):
            column = column.cast(pa.timestamp("us", "UTC")) if field.name in int96 else column
            names.append(field.name)
            columns.append([value for chunk in column.chunks for value in spell(chunk)])
    return [list(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def assert_same(got, expected):
    assert len(got) == len(expected)
    for number, (row, wanted) in enumerate(zip(got, expected, strict=True)):
        assert wanted == row, f"row {number}"


def assert_reads_as_pyarrow(dump, path, masks=((1, 2), (3, 700))):
    expected = pyarrow_rows(path)
    assert_same(dump(path), expected)
    for keep, period in masks:
        kept = [row for i, row in enumerate(expected) if i % period >= period - keep]
        assert_same(dump("--keep", keep, period, path), kept)


@pytest.mark.parametrize("name", [n for n in CORPUS if n not in REFUSED and n not in BEYOND_PYARROW])
def test_a_file_of_the_corpus_has_pyarrows_values(dump, shared_data, name):
    assert_reads_as_pyarrow(dump, shared_data / "parquet" / f"{name}.parquet", masks=[(2, 5)])


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_a_refusal_names_the_file_and_the_cause(run, shared_data, name, cause):
    path = shared_data / "parquet" / f"{name}.parquet"
    result = run(path)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {path}: ")
    assert cause in result.stderr


@pytest.mark.parametrize("name", ["byte_stream_split_extended.gzip", "floating_orders_nan_count"])
def test_columns_beside_a_refused_one_can_be_read(dump, shared_data, name):
    path = shared_data / "parquet" / f"{name}.parquet"
    assert_same(dump("--readable", path), pyarrow_rows(path, lambda field: pa.types.is_float16(field.type)))


@pytest.mark.parametrize(
    ("dictionary", "encoding", "cause"),
    [
        (False, 10, "the ALP encoding is not supported"),
        (False, 11, "values have the unknown encoding 11"),
        (True, 9, "the dictionary has the unknown encoding 9"),
    ],
)
def test_an_encoding_that_calve_lacks_is_refused(run, tmp_path, dictionary, encoding, cause):
    path = tmp_path / "new.parquet"
    table = pa.table({"x": [0.5, 1.5, 2.5]})
    pq.write_table(table, path, use_dictionary=dictionary, compression="none", data_page_version="1.0")
    count = b"\x15\x06\x15"  # the first page's header: three values, and then their encoding, PLAIN
    path.write_bytes(path.read_bytes().replace(count + b"\0", count + bytes([2 * encoding]), 1))
    assert f"column x: {cause}" in run(path).stderr


def test_a_column_of_the_type_unknown_is_null_whatever_the_file_holds(calve):
    calve.sql("CREATE TABLE db.t (id INT, u UNKNOWN) TBLPROPERTIES ('format-version'='3')")
    calve.sql("INSERT INTO db.t (id) VALUES (1)")
    [path] = calve.column("SELECT file_path FROM db.t.files")
    kinds = {"id": pa.int32(), "u": pa.float16()}
    schema = pa.schema(
        pa.field(name, kind, metadata={"PARQUET:field_id": str(i)})
        for i, (name, kind) in enumerate(kinds.items(), 1)
    )
    pq.write_table(pa.table({"id": [1], "u": [1.5]}).cast(schema), calve.cwd / path)
    assert calve.sql("SELECT * FROM db.t") == [{"id": 1, "u": None}]


def test_a_map_whose_keys_are_declared_optional_is_read(dump, shared_data):
    [[(name, entries)]] = dump(shared_data / "parquet" / "incorrect_map_schema.parquet")
    assert (name, dict(entries)) == ("my_map", {"parent": "another", "name": "report"})


def test_sparks_int96_is_read_beyond_the_range_of_nanoseconds(dump, shared_data):
    values = [value for [(_, value)] in dump(shared_data / "parquet" / "int96_from_spark.parquet")]
    assert [value and value.removesuffix("+00:00") for value in values] == [
        "2024-01-01T20:34:56.123456",
        "2024-01-01T01:00:00",
        "9999-12-31T03:00:00",
        "2024-12-30T23:00:00",
        None,
        "+290000-12-30T23:00:00",
    ]


def random_value(rng, kind, nulls):
    types = pa.types
    if rng.random() < nulls:
        return None
    if types.is_struct(kind):
        return {f.name: random_value(rng, f.type, nulls * f.nullable) for f in kind}
    if types.is_map(kind):
        return [(f"k{i}", random_value(rng, kind.item_type, nulls)) for i in range(rng.randrange(4))]
    if types.is_list(kind):
        length = 1500 if rng.random() < 0.001 and not types.is_nested(kind.value_type) else rng.randrange(4)
        return [random_value(rng, kind.value_type, nulls) for _ in range(length)]
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        value = rng.getrandbits(rng.choice([3, kind.bit_width]))
        return value - 2 ** (kind.bit_width - 1) if types.is_signed_integer(kind) else value
    if types.is_floating(kind):
        return rng.choice([math.nan, -math.inf, rng.uniform(-1e9, 1e9), rng.random()])
    if types.is_decimal(kind):
        return Decimal(f"{rng.randrange(1 - 10**kind.precision, 10**kind.precision)}e-{kind.scale}")
    if types.is_time(kind):
        return rng.randrange(86400 * 10**3) * 10**6 // NANOS[kind.unit]
    if types.is_temporal(kind):
        return rng.randrange(-20000, 20000) * (1 if types.is_date(kind) else 10**6 + 1)
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(1) * kind.byte_width
    text = rng.choice(["", "é", "shared prefix " * 12]) + str(rng.randrange(40))[: rng.randrange(3)]
    return text if types.is_string(kind) else text.encode()


def random_table(kinds, rows=1600):
    """A required, an optional but full, and a nullable column of each type."""
    rng = random.Random(1)
    fields, arrays = [], []
    for number, kind in enumerate(kinds):
        for label, nulls in [("required", 0), ("full", 0), ("sparse", 0.3)]:
            fields.append(pa.field(f"{label}{number}", kind, nullable=label != "required"))
            arrays.append(pa.array([random_value(rng, kind, nulls) for _ in range(rows)], kind))
    return pa.table(arrays, schema=pa.schema(fields))


def write(tmp_path, table, **options):
    path = tmp_path / "file.parquet"
    defaults = {"data_page_size": 700, "write_batch_size": 100, "row_group_size": 1300, "store_schema": False}
    pq.write_table(table, path, **(defaults | options))
    return path


INTEGERS = [pa.int32(), pa.int64()]
BYTES = [pa.string(), pa.binary()]
FIXED = [pa.binary(3), pa.decimal128(25, 4)]
REALS = [pa.float32(), pa.float64()]
POINT = pa.struct([pa.field("x", pa.int32(), nullable=False), ("tags", pa.list_(pa.string()))])
NESTED = [
    pa.list_(pa.int64()),
    pa.list_(pa.list_(pa.bool_())),
    pa.struct([("a", pa.struct([("b", pa.float64()), ("c", pa.string())]))]),
    pa.list_(POINT),
    pa.map_(pa.string(), POINT),
]
ENCODINGS = {
    "PLAIN": [pa.bool_(), *INTEGERS, *REALS, *BYTES, *FIXED],
    "RLE": [pa.bool_()],
    "DELTA_BINARY_PACKED": INTEGERS,
    "DELTA_LENGTH_BYTE_ARRAY": BYTES,
    "DELTA_BYTE_ARRAY": BYTES + FIXED,
    "BYTE_STREAM_SPLIT": INTEGERS + REALS + FIXED,
}
PAGES = {
    "v1-large": {"data_page_version": "1.0", "data_page_size": 1 << 20, "compression": "none"},
    "v2-indexed": {"data_page_version": "2.0", "write_page_index": True, "write_page_checksum": True},
}


@pytest.mark.parametrize("pages", PAGES)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_is_read(dump, tmp_path, encoding, pages):
    table = random_table(ENCODINGS[encoding])
    path = write(tmp_path, table, use_dictionary=False, column_encoding=encoding, **PAGES[pages])
    assert encoding in pq.read_metadata(path).row_group(0).column(0).encodings
    assert_reads_as_pyarrow(dump, path)


@pytest.mark.parametrize("limit", [1 << 20, 900], ids=["whole", "falling-back"])
def test_dictionaries_are_read(dump, tmp_path, limit):
    table = random_table(INTEGERS + BYTES + FIXED)
    assert_reads_as_pyarrow(dump, write(tmp_path, table, dictionary_pagesize_limit=limit))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_codec_is_read(dump, tmp_path, codec, version):
    path = write(tmp_path, random_table([pa.string()], 300), compression=codec, data_page_version=version)
    assert_reads_as_pyarrow(dump, path, masks=[])


@pytest.mark.parametrize(
    "options",
    [{"use_compliant_nested_type": False}, {"data_page_version": "2.0"}, {"write_page_index": True}],
    ids=["v1", "v2", "indexed"],
)
def test_any_nesting_is_read(dump, tmp_path, options):
    assert_reads_as_pyarrow(dump, write(tmp_path, random_table(NESTED), **options))


WIDENED = {
    pa.int8(): "int",
    pa.uint16(): "int",
    pa.uint32(): "long",
    pa.uint64(): "decimal(20,0)",
    pa.decimal128(9, 2): "decimal(9,2)",
    pa.decimal128(18, 0): "decimal(18,0)",
    pa.decimal128(38, 10): "decimal(38,10)",
    pa.date32(): "date",
    pa.time32("ms"): "time",
    pa.time64("us"): "time",
    pa.time64("ns"): "time",
    pa.timestamp("ms"): "timestamp",
    pa.timestamp("us", "UTC"): "timestamptz",
    pa.timestamp("ns"): "timestamp_ns",
    pa.timestamp("ns", "UTC"): "timestamptz_ns",
}


@pytest.mark.parametrize("dictionary", [False, True])
def test_each_type_becomes_the_nearest_of_icebergs(run, dump, tmp_path, dictionary):
    table = random_table(WIDENED, 200)
    path = write(tmp_path, table, use_dictionary=dictionary, store_decimal_as_integer=True)
    schema = json.loads(run("--schema", "--count", path).stdout.splitlines()[0])
    assert [field["type"].replace(" ", "") for field in schema["fields"][::3]] == list(WIDENED.values())
    assert [field["id"] for field in schema["fields"]] == list(range(1, table.num_columns + 1))
    assert_reads_as_pyarrow(dump, path)


def test_uuids_and_int96_are_read(dump, tmp_path):
    uuids = pa.array([UUID(int=2**127 + 5).bytes, None], pa.binary(16)).cast(pa.uuid())
    table = pa.table({"u": uuids, "t": pa.array([-1, 10**15], pa.timestamp("us"))})
    assert_reads_as_pyarrow(dump, write(tmp_path, table, use_deprecated_int96_timestamps=True))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (pa.array([Decimal(1)], pa.decimal256(50, 0)), "DECIMAL of over 38 digits"),
        (pa.array([1], pa.time64("ns")), "nanoseconds"),
        (pa.array([2**62], pa.timestamp("ms")), "out of range for timestamp"),
        (pa.array([b"\xc3", b"\xa9"]).view(pa.string()), "not UTF-8"),
        (pa.array([86400 * 10**6]).view(pa.time64("us")), "out of range for time"),
        (pa.array([-(10**5)], pa.decimal128(9, 0)).view(pa.decimal128(5, 0)), "out of range for decimal"),
    ],
)
def test_what_iceberg_cannot_hold_is_refused(run, tmp_path, array, cause):
    result = run(write(tmp_path, pa.table({"odd": array})))
    assert result.returncode == 1
    assert cause in result.stderr
    assert "column odd" in result.stderr


@pytest.mark.parametrize("width", [2, 100])
def test_columns_may_differ_in_case_alone_but_not_share_a_name(run, dump, tmp_path, width):
    names = ["a", *(f"c{i}" for i in range(width)), "A"]
    assert dump(write(tmp_path, pa.table([[1]] * len(names), names))) == [[(name, 1) for name in names]]
    names.append("A")
    assert "two columns are named A" in run(write(tmp_path, pa.table([[1]] * len(names), names))).stderr


def test_an_encrypted_file_is_refused_by_name(run, tmp_path):
    path = write(tmp_path, pa.table({"a": [1]}))
    path.write_bytes(path.read_bytes().replace(b"PAR1", b"PARE"))
    assert "encrypted Parquet" in run(path).stderr


def failures(run, tmp_path, variants, *options):
    """The numbers of the variants that fail to read. Each must fail with one line that names it."""
    paths = [tmp_path / f"{number}.parquet" for number in range(len(variants))]
    for path, content in zip(paths, variants, strict=True):
        path.write_bytes(content)
    result = run("--count", *options, *paths)
    assert result.returncode in (0, 1), result.stderr[-4000:]
    assert "Sanitizer" not in result.stderr, result.stderr[-4000:]
    failed = re.findall(rf"^error: {re.escape(str(tmp_path))}/(\d+)\.parquet: .", result.stderr, re.MULTILINE)
    assert len(failed) + len(result.stdout.splitlines()) == len(paths), result.stderr[-4000:]
    return {int(number) for number in failed}


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return changed


def test_a_truncated_file_is_an_error(run, tmp_path):
    content = write(tmp_path, random_table([pa.string()], 50)).read_bytes()
    variants = [content[:size] for size in [*range(14), *range(14, len(content), 29), len(content) - 1]]
    assert failures(run, tmp_path, variants) == set(range(len(variants)))


def test_a_checksum_catches_every_flip_in_a_page(run, tmp_path):
    table = pa.table({"a": pa.array(range(40), pa.int64())})
    path = write(tmp_path, table, compression="none", use_dictionary=False, write_page_checksum=True)
    content = path.read_bytes()
    start = content.index(struct.pack("<3q", 0, 1, 2))
    variants = [flipped(content, 8 * start + bit) for bit in range(0, 40 * 64, 37)]
    assert failures(run, tmp_path, variants) == set(range(len(variants)))


@pytest.mark.parametrize("pages", PAGES)
@pytest.mark.parametrize("encoding", [*ENCODINGS, "dictionary", "nested"])
def test_flipped_bits_never_crash(run, tmp_path, encoding, pages):
    options = PAGES[pages] | {"compression": "none", "write_page_checksum": False, "write_statistics": False}
    if encoding in ENCODINGS:
        options |= {"use_dictionary": False, "column_encoding": encoding}
    kinds = ENCODINGS.get(encoding) or (NESTED[1:] if encoding == "nested" else INTEGERS + BYTES)
    content = write(tmp_path, random_table(kinds, 24), **options).read_bytes()
    rng = random.Random(2)
    variants = [flipped(content, rng.randrange(8 * len(content))) for _ in range(250)]
    assert failures(run, tmp_path, variants[:125])
    assert failures(run, tmp_path, variants[125:], "--keep", 2, 9)
