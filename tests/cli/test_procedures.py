"""Spark's maintenance procedures, with their usual arguments."""

import os

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from upkeep import create, data_files, delete_keys, files_on_disk, ids, insert, location, snapshots


def test_the_procedures_run_their_commands(calve):
    create(calve)
    insert(calve, [1, 2], [3, 4], [5, 6])
    calve.sql("DELETE FROM db.t WHERE id = 1")
    delete_keys(calve, [{"id": 3}])

    def call(text):
        (record,) = calve.sql(f"CALL system.{text}")
        return record

    assert call("rewrite_manifests('db.t')")["manifests_after"] == 2
    merged = call("rewrite_position_delete_files(table => 'db.t', options => map('rewrite-all', 'true'))")
    assert (merged["delete_files_removed"], merged["delete_files_after"]) == (1, 2)
    options = (
        "map('min-input-files', '2', 'partial-progress.enabled', 'true', 'remove-dangling-deletes', 'true')"
    )
    call(f"rewrite_data_files('db.t', 'sort', 'id DESC NULLS LAST', {options}, where => 'id > 0')")
    assert [pq.read_table(file)["id"].to_pylist() for file in data_files(calve)] == [[6, 5, 4, 2]]
    assert call(f"expire_snapshots('db.t', snapshot_ids => ARRAY({snapshots(calve)[0]['snapshot_id']}))")[
        "committed"
    ]
    assert call("expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00', 2)")["snapshots_after"] == 2

    orphan = location(calve) / "data" / "orphan.parquet"
    orphan.write_text("stray")
    os.utime(orphan, (1e9, 1e9))
    assert call("remove_orphan_files(table => 'db.t', dry_run => true)")["orphans"] == [str(orphan)]
    assert orphan.exists()
    call("remove_orphan_files('db.t', TIMESTAMP '2020-01-01 00:00:00')")
    assert (orphan.exists(), ids(calve)) == (False, [2, 4, 5, 6])


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("rewrite_data_files('db.t', options => map('output-spec-id', '0'))", "output-spec-id"),
        (
            "rewrite_data_files('db.t', options => map('use-starting-sequence-number', 'false'))",
            "use-starting",
        ),
        ("expire_snapshots('db.t', clean_expired_metadata => true)", "clean_expired_metadata"),
        ("remove_orphan_files('db.t', current_timestamp())", "24 hours"),
        ("remove_orphan_files('db.t', dry_run => 'perhaps')", "dry_run"),
        ("add_files('db.t', 'x', check_duplicate_files => false)", "check_duplicate_files"),
    ],
)
def test_what_calve_lacks_is_refused_by_name(calve, call, name):
    create(calve)
    assert name in calve.fails("sql", f"CALL system.{call}", code=2)


def test_maintenance_does_not_run_inside_a_transaction(calve):
    create(calve)
    insert(calve, [1], [2])
    for call in ("rewrite_data_files('db.t')", "expire_snapshots('db.t', TIMESTAMP '2999-01-01 00:00:00')"):
        assert "inside a transaction" in calve.fails("sql", f"BEGIN; CALL system.{call}; ROLLBACK")
    assert len(snapshots(calve)) == 2


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_added_files_stay_where_they_are_and_take_partitions_from_folders(calve, tmp_path, version):
    create(calve, version, "s")
    hive = tmp_path / "hive"
    write(hive / "s=a%2Fb" / "part-0.parquet", id=[1, 2], g=[7, None])
    write(hive / "s=__HIVE_DEFAULT_PARTITION__" / "part-0.parquet", id=[3], g=[8])
    (hive / "_SUCCESS").touch()
    call = f"CALL system.add_files(table => 'db.t', source_table => '`parquet`.`{hive}`')"
    assert (calve.sql(call, "--dry-run")[0]["rows_inserted"], ids(calve)) == (3, [])
    calve.sql(call)
    rows = [tuple(row.values()) for row in calve.sql("SELECT * FROM db.t ORDER BY id")]
    assert rows == [(1, 7, "a/b"), (2, None, "a/b"), (3, 8, None)]
    assert data_files(calve) == sorted(hive.glob("*/*"))
    assert calve.sql("DELETE FROM db.t WHERE id > 2", "--dry-run")[0]["files_matched"] == 1
    assert "already in the table" in calve.fails("sql", call)

    calve.sql("DELETE FROM db.t")
    calve.run("expire", "db.t", "--older-than", "0s")
    assert len(list(hive.glob("*/*"))) == 2


@pytest.mark.parametrize(
    ("columns", "phrase"),
    [
        ({"id": [1, 2], "g": [0, 1]}, "several partitions"),
        ({"id": [1]}, "neither a column nor a folder"),
        ({"id": ["one"], "g": [0]}, "id"),
        ({"other": [1]}, "none of the table's columns"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(calve, tmp_path, columns, phrase):
    create(calve, 2, "g")
    write(tmp_path / "new" / "good.parquet", id=[9], g=[9])
    write(tmp_path / "new" / "bad.parquet", **columns)
    before = files_on_disk(calve)
    message = calve.fails("add-files", "db.t", "new")
    assert phrase in message.rpartition("bad.parquet")[2]
    assert files_on_disk(calve) == before


def test_a_file_with_another_tables_field_ids_is_refused(calve):
    calve.sql("CREATE TABLE db.other (g BIGINT, id BIGINT); INSERT INTO db.other VALUES (1, 2)")
    create(calve)
    (file,) = calve.column("SELECT file_path FROM db.other.data_files")
    assert "field id" in calve.fails("add-files", "db.t", file)


def test_a_partition_filter_chooses_folders_by_their_typed_values(calve, tmp_path):
    create(calve, partition="g, s")
    folders = ["g=01/s=a%2Fb=+", "g=1/s=c", "g=2/s=c", "g=2/s=__HIVE_DEFAULT_PARTITION__", "g=3/s=c"]
    for key, folder in enumerate(folders):
        write(tmp_path / "hive" / folder / "part-0.parquet", id=[key])

    def call(pairs):
        return f"CALL system.add_files('db.t', '`parquet`.`{tmp_path}/hive`', map({pairs}))"

    calve.sql(call("'g', '1', 's', 'a/b=+'"))
    assert ids(calve) == [0]
    calve.sql(call("'s', NULL"))
    assert ids(calve) == [0, 3]
    calve.run("add-files", "db.t", "hive", "--partition-filter", "s=c/g=2")
    assert ids(calve) == [0, 2, 3]
    assert "no partition g=9" in calve.fails("sql", call("'g', '9'"))
    assert "names id" in calve.fails("sql", call("'id', '1'"))
    assert "'one'" in calve.fails("sql", call("'g', 'one'"))
    assert "COL=VALUE" in calve.fails("add-files", "db.t", "hive", "--partition-filter", "g", code=2)
    write(tmp_path / "hive" / "loose.parquet", id=[9], g=[3], s=["c"])
    assert "loose.parquet: no folder" in calve.fails("sql", call("'g', '3'"))
    assert ids(calve) == [0, 2, 3]


@pytest.mark.parametrize("kind", ["parquet", "avro"])
@pytest.mark.parametrize(
    ("type_", "value"), [("{}", "{}"), ("ARRAY<{}>", "array({})"), ("MAP<INT, {}>", "map(7, {})")]
)
def test_a_file_is_added_only_if_its_nested_ids_are_the_tables(calve, kind, type_, value):
    for table, fields in [("from", "a: INT, b: INT"), ("same", "a: INT, b: INT"), ("swap", "b: INT, a: INT")]:
        calve.sql(
            f"CREATE TABLE db.`{table}` (p {type_.format(f'STRUCT<{fields}>')}) "
            f"TBLPROPERTIES ('write.format.default'='{kind}')"
        )
    calve.sql("INSERT INTO db.`from` SELECT " + value.format("named_struct('a', 1, 'b', 2)"))
    (file,) = calve.column("SELECT file_path FROM db.`from`.files")
    assert "its column a has the field id" in calve.fails("add-files", "db.swap", file)
    calve.run("add-files", "db.same", file)
    assert calve.sql("SELECT * FROM db.same") == calve.sql("SELECT * FROM db.`from`")


def test_nested_columns_without_ids_are_added_by_name(calve, tmp_path):
    calve.sql("CREATE TABLE db.t (l ARRAY<STRUCT<b: INT, a: INT>>, m MAP<STRING, INT>)")
    pair = [{"name": "a", "type": "int"}, {"name": "b", "type": "int"}]
    fields = [
        {"name": "l", "type": {"type": "array", "items": {"type": "record", "name": "e", "fields": pair}}},
        {"name": "m", "type": {"type": "map", "values": "int"}},
    ]
    row, folder = {"l": [{"a": 1, "b": 2}], "m": {"k": 3}}, tmp_path / "in"
    folder.mkdir()
    with open(folder / "f.avro", "wb") as target:
        fastavro.writer(target, {"type": "record", "name": "r", "fields": fields}, [row])
    element = pa.struct({"a": pa.int32(), "b": pa.int32()})
    schema = pa.schema({"l": pa.list_(element), "m": pa.map_(pa.string(), pa.int32())})
    pq.write_table(pa.Table.from_pylist([row], schema), folder / "f.parquet", use_compliant_nested_type=False)
    calve.run("add-files", "db.t", folder)
    assert (
        calve.sql("SELECT l[0].a AS a, l[0].b AS b, m['k'] AS k FROM db.t") == [{"a": 1, "b": 2, "k": 3}] * 2
    )


def test_a_procedure_of_another_catalog_is_refused(calve):
    calve.sql("CREATE TABLE db.t (id INT); INSERT INTO db.t VALUES (1)")
    assert "prod is not this connection's" in calve.fails("sql", "CALL prod.system.expire_snapshots('db.t')")
    calve.run("sql", "CALL default.system.expire_snapshots('db.t')")
