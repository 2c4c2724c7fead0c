"""pyarrow and DuckDB judge the files of the Parquet writer and of the splicer."""

import datetime as dt
import json
import math
import random
import struct
import subprocess
import uuid
from decimal import Decimal
from itertools import count

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

CODEC = "write.parquet.compression-codec"
SMALL_PAGES = {"write.parquet.page-row-limit": 100, "write.parquet.row-group-size-bytes": 40_000}
UNSUPPORTED = 6


class Rewriter:
    def __init__(self, program, folder):
        self.program = program
        self.names = (folder / f"{i}.parquet" for i in count())

    def run(self, *arguments, properties):
        settings = [f"{key}={value}" for key, value in (properties or {}).items()]
        command = [self.program, *arguments, *settings]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)

    def succeed(self, target, done):
        assert done.returncode == 0, done.stderr
        self.entry = json.loads(done.stdout)
        self.metrics = {column.pop("id"): column for column in self.entry["metrics"]}
        assert self.entry["size"] == target.stat().st_size
        return target

    def by_pyarrow(self, table, **options):
        path = next(self.names)
        pq.write_table(table, path, store_decimal_as_integer=True, **options)
        return path

    def try_write(self, table, properties=None):
        target = next(self.names)
        return target, self.run("write", self.by_pyarrow(table), target, properties=properties)

    def write(self, table, properties=None):
        return self.succeed(*self.try_write(table, properties))

    def try_splice(self, source, keep, properties=None):
        target = next(self.names)
        mask = target.with_suffix(".keep")
        mask.write_bytes(bytes(keep))
        return target, self.run("splice", source, target, mask, properties=properties)

    def splice(self, source, keep, properties=None):
        return self.succeed(*self.try_splice(source, keep, properties))


@pytest.fixture
def rewrite(tool, tmp_path):
    return Rewriter(tool("parquet_rewrite"), tmp_path)


def make_mixed_table(rows):
    rng = random.Random(7)
    epoch = dt.datetime(2020, 1, 1)

    def maybe(value):
        return None if rng.random() < 0.15 else value

    def some(make):
        return [maybe(make()) for _ in range(rng.randrange(5))]

    def number(limit):
        return rng.randrange(-limit, limit)

    pair = pa.struct([("a", pa.int32()), ("b", pa.string())])
    columns = {
        "flag": (pa.bool_(), lambda: rng.random() < 0.5),
        "small": (pa.int32(), lambda: number(3)),
        "rare": (pa.int64(), lambda: number(150)),
        "long": (pa.int64(), lambda: number(2**63)),
        "float": (pa.float32(), lambda: rng.choice([0.0, -0.0, 1.5, -math.inf, math.nan])),
        "double": (pa.float64(), rng.random),
        "d9": (pa.decimal128(9, 2), lambda: Decimal(number(10**9 - 1)).scaleb(-2)),
        "d18": (pa.decimal128(18, 0), lambda: Decimal(number(20))),
        "d38": (pa.decimal128(38, 0), lambda: Decimal(number(10**27))),
        "date": (pa.date32(), lambda: epoch.date() + dt.timedelta(number(30_000))),
        "time": (pa.time64("us"), lambda: dt.time(rng.randrange(24), 1, 2, 3)),
        "local": (pa.timestamp("us"), lambda: epoch + dt.timedelta(seconds=number(10**9))),
        "word": (pa.string(), lambda: rng.choice(["", "a", "żółw", "a much longer string"])),
        "text": (pa.string(), lambda: "é" * rng.randrange(80) + str(rng.random())),
        "binary": (pa.binary(), lambda: rng.randbytes(rng.randrange(20))),
        "fixed": (pa.binary(3), lambda: rng.randbytes(3)),
        "nothing": (pa.int32(), lambda: None),
        "pair": (pair, lambda: {"a": maybe(number(9)), "b": maybe(str(number(500)))}),
        "list": (pa.list_(pa.int64()), lambda: some(lambda: number(400))),
        "deep": (pa.list_(pa.list_(pair)), lambda: some(lambda: some(lambda: {"a": 1, "b": maybe("x")}))),
        "map": (
            pa.map_(pa.string(), pa.float64()),
            lambda: [(str(k), v) for k, v in enumerate(some(rng.random))],
        ),
    }
    arrays = [pa.array([maybe(make()) for _ in range(rows)], kind) for kind, make in columns.values()]
    table = pa.table(arrays, names=list(columns))
    return table.add_column(0, pa.field("id", pa.int64(), nullable=False), pa.array(range(rows)))


@pytest.fixture(scope="module")
def mixed():
    return make_mixed_table(1200)


def spelled(table):
    """Text, so that NaN equals NaN and the zeros differ."""
    return [repr(column.to_pylist()) for column in table.columns]


def read(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def query(sql, path):
    with duckdb.connect() as db:
        return db.execute(sql, [str(path)]).fetchall()


def assert_holds(path, table):
    assert spelled(read(path)) == spelled(table)
    with duckdb.connect() as db:
        db.register("wanted", table)
        found = db.execute("SELECT t::VARCHAR FROM read_parquet(?) t", [str(path)]).fetchall()
        assert found == db.execute("SELECT t::VARCHAR FROM wanted t").fetchall()


def assert_statistics_are_true(path):
    file = pq.ParquetFile(path)
    for g in range(file.num_row_groups):
        values = file.read_row_group(g).flatten()
        for i in range(file.metadata.num_columns):
            chunk = file.metadata.row_group(g).column(i)
            if chunk.path_in_schema not in values.column_names:
                continue
            column, stated = values[chunk.path_in_schema], chunk.statistics
            assert stated.null_count == column.null_count, chunk.path_in_schema
            present = column.drop_null().to_pylist()
            has_nan = any(isinstance(value, float) and math.isnan(value) for value in present)
            assert stated.has_min_max == (bool(present) and not has_nan), chunk.path_in_schema
            if stated.has_min_max and chunk.path_in_schema == "text":  # indexes shorten long values
                assert stated.min <= min(present)
                assert stated.max >= max(present)
            elif stated.has_min_max:
                assert (stated.min, stated.max) == (min(present), max(present)), chunk.path_in_schema


@pytest.mark.parametrize("codec", ["zstd", "gzip", "snappy", "lz4", "brotli", "uncompressed"])
def test_others_read_every_type_in_every_codec(rewrite, mixed, codec):
    path = rewrite.write(mixed, {CODEC: codec, **SMALL_PAGES})
    assert_holds(path, mixed)
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups > 2
    assert metadata.row_group(0).column(0).compression == codec.upper()
    assert metadata.row_group(0).column(0).has_column_index
    assert metadata.row_group(0).column(0).has_offset_index
    groups = [metadata.row_group(g).column(0) for g in range(metadata.num_row_groups)]
    assert rewrite.entry["splits"] == [c.dictionary_page_offset or c.data_page_offset for c in groups]
    assert_statistics_are_true(path)


def test_annotations_ids_and_escaped_names_are_javas(rewrite):
    table = pa.table(
        {
            "a b": pa.array([1], pa.timestamp("us", "UTC")),
            "1st": pa.array([1], pa.timestamp("ns")),
            "zażółć😀": pa.array([uuid.UUID(int=1).bytes], pa.uuid()),
            "m": pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int32()))),
        }
    )
    path = rewrite.write(table)
    assert spelled(read(path).select([2, 3])) == spelled(table.select([2, 3]))
    assert read(path).schema.types[:3] == table.schema.types[:3]
    assert query("SELECT name, field_id FROM parquet_schema(?)", path) == [
        ("table", None),
        ("a_x20b", 1),
        ("_1st", 2),
        ("zażółć_xD83D_xDE00", 3),
        ("m", 4),
        ("key_value", None),
        ("key", 5),
        ("value", 6),
        ("list", None),
        ("element", 7),
    ]


def test_a_damaged_page_fails_its_checksum(rewrite):
    path = rewrite.write(pa.table({"v": ["findme", "other"]}), {CODEC: "uncompressed"})
    path.write_bytes(path.read_bytes().replace(b"findme", b"finDme", 1))
    with pytest.raises(OSError, match="checksum"):
        read(path)


def test_a_dictionary_is_kept_only_while_it_pays(rewrite):
    rows = range(6000)
    table = pa.table({"few": [i % 5 for i in rows], "unique": rows, "growing": [i // 4 for i in rows]})
    path = rewrite.write(table, {"write.parquet.page-row-limit": 500, "write.parquet.dict-size-bytes": 4000})
    assert_holds(path, table)
    few, unique, growing = (pq.read_metadata(path).row_group(0).column(i) for i in range(3))
    assert few.has_dictionary_page
    assert not unique.has_dictionary_page
    assert growing.has_dictionary_page
    assert growing.total_uncompressed_size > 4000 * 8  # most of its pages are PLAIN


def test_indices_of_every_width_are_packed_right(rewrite):
    rng = random.Random(1)
    rows = 140_000
    table = pa.table({f"w{w}": [rng.randrange(2**w) for _ in range(rows // 10)] * 10 for w in range(1, 14)})
    table = table.append_column("wide", pa.array([i // 2 for i in range(rows)]))
    assert read(rewrite.write(table, {CODEC: "uncompressed"})).equals(table)


def excluded(path, column, value):
    sql = f"SELECT bool_and(bloom_filter_excludes) FROM parquet_bloom_probe(?, '{column}', {value!r})"
    return query(sql, path)[0][0]


def test_bloom_filters_hold_exactly_the_surviving_values(rewrite):
    table = pa.table({"n": range(0, 2000, 2), "s": [f"v{i % 50}" for i in range(1000)]})
    properties = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in "ns"}
    properties |= {"write.parquet.bloom-filter-fpp.column.n": "1e-6", "write.parquet.page-row-limit": 100}
    path = rewrite.write(table, properties)
    assert [excluded(path, "n", n) for n in (0, 14, 15, 1998)] == [False, False, True, False]
    assert [excluded(path, "s", s) for s in ("v7", "w")] == [False, True]
    assert path.stat().st_size < 20_000

    path = rewrite.splice(path, [i % 50 != 7 or i > 500 for i in range(1000)], properties)
    assert [excluded(path, "n", n) for n in (0, 14, 1998)] == [False, True, False]
    assert not excluded(path, "s", "v7")
    assert query("SELECT count(*) FROM read_parquet(?) WHERE n = 1998", path) == [(1,)]


def test_metrics_count_everything_and_bound_the_rest(rewrite):
    table = pa.table(
        {
            "real": [math.nan, -0.0, None, math.nan, 2.5],
            "decimal": pa.array([Decimal("-1.29"), Decimal("1.28"), None, None, None], pa.decimal128(5, 2)),
            "list": [[1], [2], None, [], [3]],
            "struct": [{"a": 1}, None, {"a": None}, {"a": -2}, {"a": 0}],
        }
    )
    rewrite.write(table)
    assert all(column.pop("size") > 0 for column in rewrite.metrics.values())
    doubles = {"lower": struct.pack("<d", -0.0).hex(), "upper": struct.pack("<d", 2.5).hex()}
    longs = {"lower": struct.pack("<q", -2).hex(), "upper": struct.pack("<q", 1).hex()}
    assert rewrite.metrics == {
        1: {"values": 5, "nulls": 1, "nans": 2, **doubles},
        2: {"values": 5, "nulls": 3, "nans": -1, "lower": "ff7f", "upper": "0080"},
        6: {"values": 5, "nulls": 2, "nans": -1, **longs},
    }


@pytest.mark.parametrize(
    ("value", "lower", "upper"),
    [
        ("ab", "ab", "ab"),
        ("żółw", "żó", "żô"),
        ("a\x7fz", "a\x7f", "a\x80"),
        ("a\ud7ffz", "a\ud7ff", "a\ue000"),
        ("a\U0010ffffz", "a\U0010ffff", "b"),
        ("\U0010ffff" * 3, "\U0010ffff" * 2, None),
        (b"\x01\xff\x00", b"\x01\xff", b"\x02"),
        (b"\xff\xff\x00", b"\xff\xff", None),
    ],
)
def test_a_truncated_upper_bound_is_raised_or_left_out(rewrite, value, lower, upper):
    def stored(bound):
        return bound and (bound.encode() if isinstance(bound, str) else bound).hex()

    rewrite.write(pa.table({"v": [value]}), {"write.metadata.metrics.default": "truncate(2)"})
    assert (rewrite.metrics[1]["lower"], rewrite.metrics[1].get("upper")) == (stored(lower), stored(upper))


def test_metrics_modes_follow_the_properties(rewrite):
    table = pa.table({f"c{i}": ["x" * 20] for i in range(1, 104)})
    modes = {"c2": "none", "c3": "counts", "c4": "full", "c103": "truncate(1)"}
    rewrite.write(table, {f"write.metadata.metrics.column.{name}": mode for name, mode in modes.items()})
    assert list(rewrite.metrics) == [1, *range(3, 101), 103]
    lengths = [len(rewrite.metrics[i].get("lower", "")) // 2 for i in (1, 3, 4, 103)]
    assert lengths == [16, 0, 20, 1]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (CODEC, "lzo"),
        ("write.parquet.page-size-bytes", "0"),
        ("write.format.default", "orc"),
        ("write.metadata.metrics.default", "truncate(0)"),
    ],
)
def test_a_bad_property_is_refused_by_name(rewrite, key, value):
    target, done = rewrite.try_write(pa.table({"v": [1]}), {key: value})
    assert done.returncode != 0
    assert key in done.stderr
    assert not target.exists()


def source_by(writer, rewrite, table, codec):
    if writer == "calve":
        return rewrite.write(table, {CODEC: codec.replace("none", "uncompressed"), **SMALL_PAGES})
    if writer == "duckdb":
        path = next(rewrite.names)
        with duckdb.connect() as db:
            db.register("t", table)
            compression = codec.replace("none", "uncompressed")
            db.execute(f"COPY t TO '{path}' (COMPRESSION {compression}, PARQUET_VERSION V2)")
        return path
    options = {
        "pyarrow": {"dictionary_pagesize_limit": 1000},
        "pyarrow-indexed": {"write_page_index": True, "write_page_checksum": True},
        "pyarrow-v2": {"data_page_version": "2.0", "write_statistics": False},
        "pyarrow-delta": {
            "use_dictionary": False,
            "column_encoding": {
                "id": "DELTA_BINARY_PACKED",
                "text": "DELTA_BYTE_ARRAY",
                "double": "BYTE_STREAM_SPLIT",
            },
        },
    }[writer]
    return rewrite.by_pyarrow(
        table, compression=codec, row_group_size=500, data_page_size=200, write_batch_size=37, **options
    )


WRITERS = ["calve", "duckdb", "pyarrow", "pyarrow-indexed", "pyarrow-v2", "pyarrow-delta"]
KEEPERS = {
    "one": lambda i: i != 700,
    "scattered": lambda i: i * 7919 % 11 > 1,
    "stretch": lambda i: not 430 <= i < 1050,
    "almost-all": lambda i: i == 3,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_splice_holds_the_kept_rows(rewrite, mixed, writer):
    table = mixed.drop_columns(["fixed"]) if writer == "duckdb" else mixed  # it has no such type
    source = source_by(writer, rewrite, table, "zstd")
    table = read(source)  # DuckDB's dictionaries merge the two zeros
    for keeper in KEEPERS.values():
        keep = [keeper(i) for i in range(len(table))]
        path = rewrite.splice(source, keep, {CODEC: "zstd"})
        assert_holds(path, table.filter(keep))
        assert_statistics_are_true(path)
        assert rewrite.entry["rows"] == sum(keep)


@pytest.mark.parametrize("writer", WRITERS)
def test_no_removed_value_is_anywhere_in_a_splice(rewrite, writer):
    rows, doomed = range(1200), {0, 1, 2, 3, 600, 601, 602, 603, 1196, 1197, 1198, 1199}
    secret_number = 0x7EC2E7_5EC2E7_00

    def text(i, other):
        return f"{'!~'[i > 700]}secret{i // 4}" if i in doomed else other

    table = pa.table(
        {
            "id": [secret_number + i // 4 if i in doomed else i // 4 for i in rows],
            "text": [text(i, f"plain{i}") for i in rows],
            "word": [text(i, f"word{i % 7}") for i in rows],
            "list": [[text(i, "x"), "y"] for i in rows],
            "double": [0.5] * len(rows),
        }
    )
    marks = [b"secret", struct.pack("<q", secret_number)[2:]]
    source = source_by(writer, rewrite, table, "none")
    assert all(mark in source.read_bytes() for mark in marks)
    keep = [i not in doomed for i in rows]
    path = rewrite.splice(source, keep)
    assert_holds(path, table.filter(keep))
    for mark in marks:
        assert mark not in path.read_bytes()
        assert mark.hex() not in json.dumps(rewrite.entry)


def test_a_removed_value_leaves_a_dictionary_in_which_no_row_used_it(rewrite):
    first = pa.DictionaryArray.from_arrays(pa.array([0] * 50, pa.int32()), ["kept", "secret"])
    second = pa.DictionaryArray.from_arrays(pa.array([0, 1], pa.int32()), ["secret", "other"])
    source = rewrite.by_pyarrow(pa.table({"v": pa.chunked_array([first, second])}), compression="none")
    path = rewrite.splice(source, [i != 50 for i in range(52)])
    assert read(path)["v"].to_pylist() == ["kept"] * 50 + ["other"]
    assert b"secret" not in path.read_bytes()


def test_a_splice_copies_the_pages_that_lose_nothing(rewrite):
    table = pa.table({"v": pc.random(4000, initializer=1).cast(pa.string())})
    source = rewrite.write(
        table, {CODEC: "zstd", "write.parquet.compression-level": 12, "write.parquet.page-row-limit": 400}
    )
    old = source.read_bytes()
    new = rewrite.splice(
        source, [i != 3999 for i in range(4000)], {CODEC: "zstd", "write.parquet.compression-level": 1}
    )
    nine_pages = len(old) * 85 // 100
    assert new.read_bytes()[:nine_pages] == old[:nine_pages]


def test_a_splice_never_gives_a_damaged_page_a_fresh_checksum(rewrite):
    source = rewrite.write(pa.table({"v": ["findme", "other", "gone"]}), {CODEC: "uncompressed"})
    source.write_bytes(source.read_bytes().replace(b"findme", b"finDme", 1))
    target, done = rewrite.try_splice(source, [True, True, False])
    assert f"{source}: column v" in done.stderr
    assert "checksum" in done.stderr
    assert not target.exists()


def test_files_from_spark_are_spliced(rewrite, shared_data):
    def by_java(path):
        try:
            metadata = pq.read_metadata(path)
        except (OSError, pa.ArrowException):
            return False
        return metadata.created_by.startswith("parquet-mr") and 2 < metadata.num_rows <= 20_000

    by_table = {}
    for path in sorted((shared_data / "tables").rglob("*.parquet")):
        name = path.relative_to(shared_data).parts[1]
        if name not in by_table and by_java(path):
            by_table[name] = path
    spliced = 0
    for source in by_table.values():
        table = read(source)
        keep = [i % 3 != 1 for i in range(len(table))]
        target, done = rewrite.try_splice(source, keep)
        if done.returncode == UNSUPPORTED:
            continue
        assert spelled(read(rewrite.succeed(target, done))) == spelled(table.filter(keep)), source
        spliced += 1
    assert spliced > len(by_table) / 2


@pytest.mark.parametrize("writer", ["calve", "pyarrow", "pyarrow-v2"])
def test_spark_finds_rows_through_the_page_index_and_bloom_filters(rewrite, mixed, spark, writer):
    table = mixed.select(["id", "rare", "word", "d38", "list"])
    keep = [not 430 <= i < 650 and i != 1001 for i in range(len(table))]
    blooms = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in ("id", "word")}
    path = rewrite.splice(source_by(writer, rewrite, table, "zstd"), keep, blooms)
    rows = table.filter(keep).to_pylist()
    spark.sql(f"CREATE TEMPORARY VIEW v USING parquet OPTIONS (path '{path}')")
    conditions = {
        "id IN (429, 430, 1002)": lambda row: row["id"] in (429, 1002),
        "id > 900 AND word = 'żółw'": lambda row: row["id"] > 900 and row["word"] == "żółw",
        "rare < -145 OR d38 IS NULL": lambda row: (row["rare"] or 0) < -145 or row["d38"] is None,
    }
    for condition, holds in conditions.items():
        wanted = [{"id": row["id"], "list": row["list"]} for row in rows if holds(row)]
        assert wanted
        assert spark.sql(f"SELECT id, list FROM v WHERE {condition} ORDER BY id") == wanted
