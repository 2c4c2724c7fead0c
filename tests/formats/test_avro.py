"""Avro files, manifests and deletion vectors, in both directions against fastavro, PyIceberg and Java."""

import datetime as dt
import json
import struct
import subprocess
import zlib
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import pytest
from pyiceberg.table import StaticTable
from pyroaring import BitMap

from peers.spelling import arrow_rows, assert_same_rows


@pytest.fixture
def run(tool):
    def run(name, *args, cwd=None, code=0):
        done = subprocess.run([tool(name), *map(str, args)], cwd=cwd, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    return run


def records(path):
    with open(str(path).removeprefix("file:"), "rb") as file:
        return list(fastavro.reader(file))


def write_avro(path, types, rows, **options):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    with open(path, "wb") as file:
        fastavro.writer(
            file, {"type": "record", "name": "r", "namespace": "n", "fields": fields}, rows, **options
        )
    return path


POINT = {"type": "record", "name": "point", "fields": [{"name": "x", "type": ["double", "null"]}]}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}
INSTANT = dt.datetime(1969, 12, 31, 23, 59, 59, 250000, dt.UTC)
# name: the Avro type, a value, and its spelling
COLUMNS = {
    "b": ("boolean", True, True),
    "i": ("int", -(2**31), -(2**31)),
    "l": (["null", "long"], 2**63 - 1, 2**63 - 1),
    "f": ("float", 1.5, 1.5),
    "s": ("string", 'é"\0', 'é"\0'),
    "y": ("bytes", b"\0\xff", "00ff"),
    "x": ({"type": "fixed", "name": "two", "size": 2}, b"ab", "6162"),
    "e": ({"type": "enum", "name": "suit", "symbols": ["A", "B"]}, "B", "B"),
    "m": (DECIMAL, Decimal("-1234567890123456789012.50"), "-1234567890123456789012.50"),
    "d": ({"type": "int", "logicalType": "date"}, dt.date(1900, 2, 28), "1900-02-28"),
    "t": ({"type": "int", "logicalType": "time-millis"}, dt.time(1, 2, 3, 4000), "01:02:03.004000"),
    "ts": (
        {"type": "long", "logicalType": "timestamp-millis"},
        INSTANT,
        "1969-12-31T23:59:59.250000+00:00",
    ),
    "p": (["null", POINT], {"x": None}, {"x": None}),
    "ps": ({"type": "array", "items": ["null", "n.point"]}, [None, {"x": 2.5}], [None, {"x": 2.5}]),
    "mp": (
        {"type": "map", "values": {"type": "array", "items": "int"}},
        {"k": [], "": [1]},
        {"k": [], "": [1]},
    ),
    "nothing": ("null", None, None),
}


# fastavro needs further packages for snappy and zstandard, so Java checks those, below.
@pytest.mark.parametrize(("theirs", "ours"), [("null", "uncompressed"), ("deflate", "gzip")])
def test_fastavro_and_calve_read_each_other(run, tmp_path, theirs, ours):
    types, values, spelled = ({name: column[i] for name, column in COLUMNS.items()} for i in range(3))
    changes = [{"i": n, "l": None, "p": None, "ps": []} if n % 3 else {} for n in range(3000)]
    source = write_avro(tmp_path / "in.avro", types, [values | c for c in changes], codec=theirs)

    assert [json.loads(line) for line in run("dump_file", source).splitlines()] == [
        spelled | c for c in changes
    ]
    run("transcribe", "rows", source, tmp_path / "out.avro", ours)
    assert records(tmp_path / "out.avro") == records(source)


@pytest.mark.parametrize(
    ("annotation", "spelled"),
    [
        ({"logicalType": "timestamp-micros"}, "1970-01-01T00:00:00+00:00"),
        ({"logicalType": "timestamp-nanos"}, "1970-01-01T00:00:00+00:00"),
        ({"logicalType": "timestamp-micros", "adjust-to-utc": True}, "1970-01-01T00:00:00+00:00"),
        ({"logicalType": "timestamp-micros", "adjust-to-utc": False}, "1970-01-01T00:00:00"),
        ({"logicalType": "local-timestamp-micros"}, "1970-01-01T00:00:00"),
    ],
)
def test_a_timestamp_is_an_instant_unless_it_says_otherwise(run, tmp_path, annotation, spelled):
    source = write_avro(tmp_path / "t.avro", {"t": {"type": "long"} | annotation}, [{"t": 0}])
    assert json.loads(run("dump_file", source)) == {"t": spelled}


@pytest.mark.parametrize(
    ("kind", "value", "spelled"),
    [
        (["int"], -7, -7),
        (["null"], None, None),
        ([POINT], {"x": 2.5}, {"x": 2.5}),
        ({"type": "array", "items": ["null"]}, [None, None], [None, None]),
        ({"type": "map", "values": ["string"]}, {"k": "v"}, {"k": "v"}),
        (POINT | {"type": "error"}, {"x": 2.5}, {"x": 2.5}),
    ],
)
def test_a_union_of_one_and_an_error_are_read_and_skipped(run, tmp_path, kind, value, spelled):
    source = write_avro(tmp_path / "t.avro", {"v": kind, "n": "int"}, [{"v": value, "n": n} for n in (1, 2)])
    assert json.loads(run("dump_file", "--keep", 1, 2, source)) == {"v": spelled, "n": 2}


@pytest.mark.parametrize("fault", [b'"precision":  0', b'"precision":  1', b'"precisian": 30'])
def test_an_invalid_decimal_is_its_underlying_type(run, tmp_path, fault):
    source = write_avro(tmp_path / "t.avro", {"v": DECIMAL}, [{"v": Decimal("2.58")}])
    source.write_bytes(source.read_bytes().replace(b'"precision": 30', fault))
    assert json.loads(run("dump_file", source)) == {"v": "0102"}


UUID_TEXT = {"type": "string", "logicalType": "uuid"}
UUIDS = ["f79c3e09-677c-4bbd-a479-3f349cb785e7", "00112233-4455-6677-8899-aabbccddeeff"]


def test_uuids_stored_as_text_fill_a_uuid_column(calve, tmp_path):
    calve.sql("CREATE TABLE db.t (a UUID, b UUID, s STRING)")
    types = {"a": UUID_TEXT, "b": ["null", UUID_TEXT], "s": UUID_TEXT}
    rows = [dict(zip(types, values, strict=True)) for values in ([*UUIDS, UUIDS[0]], [UUIDS[1], None, ""])]
    calve.run("add-files", "db.t", write_avro(tmp_path / "t.avro", types, rows))
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)


@pytest.mark.parametrize("text", ["", UUIDS[0] + "0", UUIDS[0].replace("-", "0"), UUIDS[0][:-1] + "g"])
def test_text_that_is_no_uuid_is_refused(calve, tmp_path, text):
    calve.sql("CREATE TABLE db.t (a UUID)")
    source = write_avro(tmp_path / "t.avro", {"a": UUID_TEXT}, [{"a": "x" * len(text)}])
    content = source.read_bytes()
    source.write_bytes(content[: -16 - len(text)] + text.encode() + content[-16:])
    assert 'a value of "a"' in calve.fails("add-files", "db.t", source)


def test_a_manifest_may_store_uuid_partitions_as_text(calve):
    calve.sql("CREATE TABLE db.t (a UUID, b UUID) PARTITIONED BY (a, b)")
    calve.sql("INSERT INTO db.t VALUES ('{0}', '{1}'), ('{1}', '{0}')".format(*UUIDS))
    (path,) = calve.column("SELECT path FROM db.t.manifests")
    with open(calve.cwd / path, "rb") as file:
        reader = fastavro.reader(file)
        entries, metadata = list(reader), reader.metadata
    schema = json.loads(metadata.pop("avro.schema"))

    def type_of(record, name):
        return next(field["type"] for field in record["fields"] if field["name"] == name)

    for field in type_of(type_of(schema, "data_file"), "partition")["fields"]:
        field["type"] = ["null", UUID_TEXT]
    for partition in (entry["data_file"]["partition"] for entry in entries):
        partition.update({name: UUID(bytes=value) for name, value in partition.items()})
    with open(calve.cwd / path, "wb") as file:
        fastavro.writer(file, schema, entries, metadata=metadata)
    for a, b in (UUIDS, reversed(UUIDS)):
        assert calve.sql(f"SELECT * FROM db.t WHERE a = '{a}'") == [{"a": a, "b": b}]


INTS = {"type": "array", "items": "int"}


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ({"name": "l", "type": INTS}, "its column l has the field id -1"),
        ({"name": "l", "type": INTS, "field-id": 3}, "its column l has the field id 3"),
    ],
)
def test_a_file_whose_ids_would_hide_or_misplace_a_column_is_not_added(calve, tmp_path, field, cause):
    calve.sql("CREATE TABLE db.t (a INT, l ARRAY<INT>, other ARRAY<INT>)")
    schema = {"type": "record", "name": "r", "fields": [{"name": "a", "type": "int", "field-id": 1}, field]}
    with open(tmp_path / "t.avro", "wb") as file:
        fastavro.writer(file, schema, [{"a": 1, "l": [2]}])
    assert cause in calve.fails("add-files", "db.t", tmp_path / "t.avro")


PAIR = {
    "type": "record",
    "name": "pair",
    "fields": [{"name": "key", "type": ["null", "int"]}, {"name": "value", "type": "int"}],
}


@pytest.mark.parametrize(
    ("kind", "value", "codec", "cause"),
    [
        (
            {"type": "array", "logicalType": "map", "items": PAIR},
            [{"key": None, "value": 1}],
            "null",
            "NULL key",
        ),
        (DECIMAL, b"\x7f" * 15, "null", "out of range for decimal(30,2)"),
        ({"type": "int", "logicalType": "time-millis"}, -1, "null", "out of range for time"),
        (["int", "string"], 1, "null", "union"),
        (DECIMAL | {"precision": 39}, Decimal(1), "null", "precision"),
        ("int", 1, "bzip2", "bzip2"),
    ],
)
def test_what_iceberg_cannot_hold_is_refused_by_name(run, tmp_path, kind, value, codec, cause):
    message = run(
        "dump_file", write_avro(tmp_path / "odd.avro", {"v": kind}, [{"v": value}], codec=codec), code=1
    )
    assert "odd.avro" in message and cause in message


def current_snapshot(metadata):
    return next(s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"])


def said_by(manifest_list):
    """What fastavro finds below a list, less the spellings that mean the same."""

    def plain(value):
        if isinstance(value, list) and value and isinstance(value[0], dict) and "key" in value[0]:
            return {pair["key"]: pair["value"] for pair in value}
        return value.upper() if value in ("parquet", "puffin") else value

    for manifest in records(manifest_list):
        sequence = manifest.get("sequence_number", 0)
        for entry in records(manifest["manifest_path"]):
            file = {key: plain(value) for key, value in entry["data_file"].items() if value not in (None, [])}
            file["partition"] = list(file["partition"].values())
            for key in ("block_size_in_bytes", "first_row_id"):
                file.pop(key, None)
            numbers = [
                sequence if entry.get(key) is None else entry[key]
                for key in ("sequence_number", "file_sequence_number")
            ]
            yield (
                entry["status"],
                entry["snapshot_id"] or manifest["added_snapshot_id"],
                numbers,
                {"content": 0} | file,
            )


# Java refuses the first two. The rest record paths that are not here.
NOT_IN_PLACE = ("equality_delete_extra_column", "timestamptz_ns", "iceberg", "generated_bounds")


@pytest.mark.parametrize("folder", ["histories", "tables"])
def test_manifests_of_other_writers_lose_nothing_in_a_rewrite(
    run, shared_data, tmp_path, monkeypatch, folder
):
    monkeypatch.chdir(shared_data / folder)
    newest = {}
    for path in sorted(Path().rglob("*.metadata.json")):
        if not set(path.parts) & set(NOT_IN_PLACE) and ".gz." not in path.name:
            metadata = json.loads(path.read_text())
            if metadata.get("current-snapshot-id") not in (None, -1):
                newest[path.parent] = path, current_snapshot(metadata)["manifest-list"]
    assert len(newest) >= 7
    for number, (path, manifest_list) in enumerate(newest.values()):
        run("transcribe", "table", path, tmp_path / str(number))
        assert list(said_by(tmp_path / str(number) / "list.avro")) == list(said_by(manifest_list)), path


def transcribed(run, pyiceberg, tmp_path, mode, *more):
    """A metadata file for db.t whose current snapshot is Calve's copy."""
    source = Path(pyiceberg.table("db.t").metadata_location.removeprefix("file:"))
    run("transcribe", mode, source, tmp_path / "copy", *more)
    metadata = json.loads(source.read_text())
    current_snapshot(metadata)["manifest-list"] = str(tmp_path / "copy" / "list.avro")
    target = tmp_path / "copy" / "v1.metadata.json"
    target.write_text(json.dumps(metadata))
    return source, target


TYPED = {
    "id": ("long", 1),
    "1 odd.né": ("string", "a/b é"),
    "flag": ("boolean", True),
    "f": ("float", -1.5),
    "price": ("decimal(20,3)", "-12345678901234567.890"),
    "day": ("date", "1969-12-31"),
    "at": ("timestamptz", "2024-03-01T01:02:03.000004+00:00"),
    "clock": ("time", "23:59:59.999999"),
    "raw": ("binary", "00ff"),
    "two": ("fixed[2]", "beef"),
    "u": ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    "tags": (("string", ["int"]), {"k": [1, None]}),
    "by_id": (("int", {"x": "double"}), {"7": {"x": 2.5}}),
}


@pytest.mark.parametrize(("version", "codec"), [(1, "gzip"), (2, "snappy"), (3, "zstd")])
def test_java_reads_its_table_back_from_our_avro_files_and_manifests(
    run, java, pyiceberg, tmp_path, version, codec
):
    properties = {
        "format-version": str(version),
        "write.format.default": "avro",
        "write.avro.compression-codec": codec,
    }
    java.create("db.t", {name: c[0] for name, c in TYPED.items()}, properties, ["flag", "f", "price", "day"])
    full = {name: c[1] for name, c in TYPED.items()}
    rows = [full, dict.fromkeys(TYPED), full | {"id": 2, "f": 7.0, "price": "0.001", "flag": False}]
    java.append("db.t", rows)

    source, target = transcribed(run, pyiceberg, tmp_path, "data")
    assert_same_rows(java.rows(target), rows)
    assert all(file["path"].startswith(str(tmp_path / "copy")) for file in java.files(target))
    (theirs,), (ours,) = (
        records(current_snapshot(json.loads(p.read_text()))["manifest-list"]) for p in (source, target)
    )
    for key in ours.keys() - {"manifest_path", "manifest_length"}:
        assert ours[key] == theirs[key], key


def test_java_and_pyiceberg_apply_our_deletion_vectors(run, java, pyiceberg, tmp_path):
    java.create("db.t", {"id": "long", "p": "string"}, {"format-version": "3"}, ["p"])
    parts = [[{"id": n, "p": name} for n in range(size)] for name, size in (("a", 10), ('"b"', 15000))]
    java.append("db.t", parts[0] + parts[1])

    _, target = transcribed(run, pyiceberg, tmp_path, "table", 3)
    left = [row for part in parts for row in part if row["id"] % 3]
    assert_same_rows(java.rows(target), left)
    assert_same_rows(arrow_rows(StaticTable.from_metadata(str(target)).scan().to_arrow()), left)


def test_vectors_with_every_kind_of_container_are_read(run, tmp_path):
    bitmap = BitMap([0, 5, *range(70000, 130000, 3), *range(140000, 270000)])
    bitmap.run_optimize()
    body = b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + bitmap.serialize()
    path = tmp_path / "bare.puffin"
    path.write_bytes(struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body)))
    assert list(map(int, run("transcribe", "vector", path, len(bitmap), 270000).split())) == list(bitmap)
