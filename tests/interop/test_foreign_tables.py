"""Every table of the shared data reads as Java reads it, or as its files say where Java refuses it."""

import json

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema

from peers.places import DATA
from peers.spelling import arrow_rows, assert_same_rows, spell

ROOT = DATA / "tables"
PERSISTENT = ROOT / "data" / "persistent"
FOLDERS = {str(path.parent.relative_to(PERSISTENT)): path for path in sorted(PERSISTENT.rglob("metadata"))}
REFUSED = {"equality_delete_extra_column": "snapshot-id", "timestamptz_ns": "next-row-id"}
WRONG_SIZES = ("partition_", "hive_partitioned_table", "name_mapping")
# Its files are in a bucket that does not exist, and must never be opened.
METADATA_ONLY = "generated_bounds"
# Java's generic reader ignores name mappings, and so reads its struct as NULL.
NESTED_MAPPING = "column_mapping"


def named(*prefixes):
    return [name for name in FOLDERS if name.startswith(prefixes)]


def newest_metadata(name):
    return max(FOLDERS[name].glob("*.metadata.json"))


def records(path):
    with open(ROOT / path, "rb") as file:
        return list(fastavro.reader(file))


def rows_from_bare_files(metadata):
    """Reads a table that has no deletes, with pyarrow and fastavro alone."""
    (schema,) = (s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    (snapshot,) = (s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"])
    types = schema_to_pyarrow(Schema.model_validate(schema))
    names = {field["id"]: field["name"] for field in schema["fields"]}
    specs = {spec["spec-id"]: spec["fields"] for spec in metadata["partition-specs"]}
    for manifest in records(snapshot["manifest-list"]):
        for entry in records(manifest["manifest_path"]):
            if entry["status"] == 2:
                continue
            file, constants = entry["data_file"], {}
            assert not file.get("content")
            for field in specs[manifest["partition_spec_id"]]:
                assert field["transform"] == "identity"
                name = names[field["source-id"]]
                constants[name] = spell(pa.scalar(file["partition"][field["name"]], types.field(name).type))
            for stored in arrow_rows(pq.ParquetFile(ROOT / file["file_path"]).read()):
                yield {name: (stored | constants)[name] for name in names.values()}


@pytest.mark.parametrize(
    "name", sorted(set(FOLDERS) - set(named(*REFUSED, *WRONG_SIZES, METADATA_ONLY, NESTED_MAPPING)))
)
def test_a_regular_table_reads_as_in_java(java, calve, name):
    moved = name.startswith("iceberg/")
    metadata = newest_metadata(name)
    expected = java.rows(metadata, cwd=ROOT, moved_to=FOLDERS[name].parent if moved else None)
    options = ["--relocate"] if moved else []
    assert_same_rows(calve.at(ROOT).sql(f"SELECT * FROM '{metadata}'", *options), expected)


@pytest.mark.parametrize("name", named(NESTED_MAPPING))
def test_a_name_mapping_finds_nested_fields(calve, name):
    metadata = newest_metadata(name)
    expected = list(rows_from_bare_files(json.loads(metadata.read_bytes())))
    assert all(row["profile"] for row in expected)
    assert_same_rows(calve.at(ROOT).sql(f"SELECT * FROM '{metadata}'"), expected)


@pytest.mark.parametrize("name", named(*WRONG_SIZES))
def test_files_of_the_wrong_size_are_read_with_a_warning(calve, name):
    metadata = newest_metadata(name)
    expected = list(rows_from_bare_files(json.loads(metadata.read_bytes())))
    assert expected
    result = calve.at(ROOT).run("--format", "jsonl", "sql", f"SELECT * FROM '{metadata}'")
    assert_same_rows(result.rows(), expected)
    assert ".parquet" in result.stderr


@pytest.mark.parametrize("name", named(*REFUSED))
def test_invalid_metadata_is_refused_with_its_cause(calve, name):
    metadata = newest_metadata(name)
    message = calve.at(ROOT).fails("sql", f"SELECT * FROM '{metadata}'")
    assert metadata.name in message
    assert REFUSED[name.split("/")[0]] in message


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("histories/t/*")))
def test_every_snapshot_of_a_history_reads_as_in_java(java, calve, name):
    folder = DATA / "histories"
    snapshots = [snapshot["snapshot-id"] for snapshot in java.metadata(f"t/{name}", cwd=folder)["snapshots"]]
    assert snapshots
    for snapshot in snapshots:
        expected = java.rows(f"t/{name}", snapshot, cwd=folder)
        assert_same_rows(calve.at(folder).sql(f"SELECT * FROM 't/{name}' VERSION AS OF {snapshot}"), expected)
