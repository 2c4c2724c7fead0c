"""Parquet and Avro files give a table's fields the same values: by id, by name mapping or by default."""

import json
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

MAPPING = "schema.name-mapping.default"
pytestmark = pytest.mark.parametrize("form", ["parquet", "avro"])


def create(calve, form, columns):
    """A table in a folder, with one row. Its files have no bounds by which a scan could pass them over."""
    table = calve.cwd / "t"
    properties = (
        f"'format-version'='3', 'write.format.default'='{form}', 'write.metadata.metrics.default'='none'"
    )
    calve.sql(
        f"CREATE TABLE '{table}' ({' INT, '.join(columns)} INT) TBLPROPERTIES ({properties});"
        f"INSERT INTO '{table}' ({columns[0]}) VALUES (0)"
    )
    return table


def edit_metadata(table, edit):
    path = max(table.glob("metadata/v*.metadata.json"))
    metadata = json.loads(path.read_text())
    edit(metadata)
    path.write_text(json.dumps(metadata))


def map_names(table, names_by_id):
    mapping = [{"field-id": id, "names": names} for id, names in names_by_id.items()]
    edit_metadata(table, lambda metadata: metadata["properties"].update({MAPPING: json.dumps(mapping)}))


def replace_file(calve, table, form, row):
    """Puts a file without field ids in the place of the table's."""
    path = Path(*calve.column(f"SELECT file_path FROM '{table}'.files"))
    if form == "parquet":
        pq.write_table(pa.table({name: pa.array([value], pa.int32()) for name, value in row.items()}), path)
        return
    fields = [{"name": name, "type": "int"} for name in row]
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, [row])


def test_a_wide_file_is_read_through_any_of_each_fields_names(calve, form):
    ids = range(1, 101)
    table = create(calve, form, [f"c{id}" for id in ids])
    map_names(table, {id: [f"old{id}", f"c{id}", f"old{id}"] for id in ids})
    stored = {f"old{id}" if id % 2 else f"c{id}": id for id in reversed(ids) if id % 7}
    replace_file(calve, table, form, stored | {"unmapped": -1, "C7": -1})
    assert calve.sql(f"SELECT * FROM '{table}'") == [{f"c{id}": id if id % 7 else None for id in ids}]


@pytest.mark.parametrize("query", ["SELECT a FROM '{}'", "SELECT b FROM '{}' WHERE a = 2"])
def test_two_columns_that_map_to_one_field_are_refused(calve, form, query):
    table = create(calve, form, ["a", "b"])
    map_names(table, {1: ["a", "old"], 2: ["b"]})
    replace_file(calve, table, form, {"old": 1, "a": 2, "b": 3})
    assert "have the same id" in calve.fails("sql", query.format(table))
    assert calve.column(f"SELECT b FROM '{table}'") == [3]


def test_a_name_that_maps_to_two_fields_is_refused(calve, form):
    table = create(calve, form, ["a", "b"])
    replace_file(calve, table, form, {"a": 1})
    map_names(table, {1: ["a"], 2: ["b", "a"]})
    assert 'two fields have the name "a"' in calve.fails("sql", f"SELECT * FROM '{table}'")


def test_a_struct_with_a_default_has_the_defaults_of_its_fields(calve, form):
    inner = {"id": 3, "name": "x", "type": "int", "required": False, "initial-default": 5}
    outer = {"id": 2, "name": "s", "type": {"type": "struct", "fields": [inner]}, "required": False}

    def add_struct(metadata):
        metadata["schemas"][-1]["fields"].append(outer | {"initial-default": {}})
        metadata["last-column-id"] = 3

    table = create(calve, form, ["a"])
    edit_metadata(table, add_struct)
    assert calve.sql(f"SELECT s FROM '{table}' WHERE s.x = 5") == [{"s": {"x": 5}}]


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ("DROP COLUMN s.x", {"y": 6}, {"y": 6}),
        ("ALTER COLUMN s.y FIRST", {"x": 5, "y": 6}, {"x": 5, "y": 6}),
        ("ADD COLUMN s.z INT DEFAULT 7 FIRST", {"x": 5, "y": 6, "z": 7}, {"x": 5, "y": 6, "z": 7}),
        ("ALTER COLUMN s.y SET DEFAULT 8", {"x": 5, "y": 6}, {"x": 5, "y": 8}),
    ],
)
def test_a_structs_default_follows_a_change_to_its_fields(calve, form, change, old, new):
    def field(number, name, kind, default):
        defaults = {"initial-default": default, "write-default": default}
        return {"id": number, "name": name, "type": kind, "required": False, **defaults}

    def add_struct(metadata):
        inner = {"type": "struct", "fields": [field(3, "x", "int", 5), field(4, "y", "int", 6)]}
        metadata["schemas"][-1]["fields"].append(field(2, "s", inner, {}))
        metadata["last-column-id"] = 4

    table = create(calve, form, ["a"])
    edit_metadata(table, add_struct)
    calve.sql(f"ALTER TABLE '{table}' {change}; INSERT INTO '{table}' (a) VALUES (1)")
    assert calve.column(f"SELECT s FROM '{table}' ORDER BY a") == [old, new]
    stored = json.loads(max(table.glob("metadata/v*.metadata.json")).read_text())["schemas"][-1]["fields"][1]
    assert stored["initial-default"] == stored["write-default"] == {}
