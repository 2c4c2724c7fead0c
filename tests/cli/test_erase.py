"""After erase, no file of the table holds the erased values, however they got there."""

import functools
import json
import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from upkeep import (
    create,
    data_files,
    delete_keys,
    edit_metadata,
    files_on_disk,
    ids,
    insert,
    location,
    metadata_file,
    one,
    parquet,
    snapshots,
    upsert,
)

from peers.gate import GATE, race
from peers.residue import residue

# Each is the greatest of its column, so that it is in the bounds too.
SECRET, SECRET_ID = "zzsecret", 0x7A5A5A5A5A5A
VALUES = [SECRET.encode(), SECRET_ID.to_bytes(8, "little")]
ROW = f"({SECRET_ID}, 0, '{SECRET}')"
ERASE = ["erase", "db.t", "--where", f"s = '{SECRET}'", "--yes"]


def left(calve):
    return residue(calve.warehouse, VALUES)


def with_history(calve, version, partition="", properties=""):
    """The row is masked on main, live on a branch and under a tag, and named by keys and a condition."""
    create(calve, version, partition, properties)
    insert(calve, [1, 2])
    calve.sql(f"INSERT INTO db.t VALUES (3, 1, 'a'), (4, 0, 'b'), (6, 0, 'b'), {ROW}")
    calve.sql("ALTER TABLE db.t CREATE TAG before; ALTER TABLE db.t CREATE BRANCH b")
    calve.sql(f"DELETE FROM db.t WHERE s = '{SECRET}' OR id = 4", "--record-condition")
    if version > 1:
        upsert(calve, [{"id": SECRET_ID, "g": 0, "s": SECRET}], key="id,g,s")
        delete_keys(calve, [{"id": SECRET_ID, "g": 0, "s": SECRET}, {"id": 1, "g": 1, "s": "row 1"}])
    else:
        calve.sql("DELETE FROM db.t WHERE id = 1")
    insert(calve, [5])


def assert_only_it_is_gone(calve):
    assert left(calve) == []
    assert (ids(calve), ids(calve, "db.t VERSION AS OF 'b'")) == ([2, 3, 5, 6], [1, 2, 3, 4, 6])


@pytest.mark.parametrize(
    ("version", "partition", "properties"),
    [
        (1, "", ""),
        (2, "", "'write.parquet.bloom-filter-enabled.column.s'='true'"),
        (2, "s", "'write.metadata.compression-codec'='gzip'"),
        (2, "", "'write.format.default'='avro', 'write.metadata.previous-versions-max'='2'"),
        (3, "", ""),
        (3, "s", ""),
    ],
)
def test_no_remaining_file_holds_the_values(calve, version, partition, properties):
    with_history(calve, version, partition, properties)
    assert {".avro", ".json"} <= {path.suffix for path in left(calve)}
    assert any("data" in path.parts for path in left(calve))
    first = calve.column("SELECT snapshot_id FROM db.t.snapshots ORDER BY committed_at LIMIT 1")[0]
    result = calve.run("--format", "json", *ERASE)
    receipt = result.json()
    assert_only_it_is_gone(calve)
    assert SECRET not in result.stdout + result.stderr
    assert (receipt["complete"], receipt["tags"], receipt["rows_deleted"]) == (True, ["before"], 1)
    sizes = [path.stat().st_size for path in files_on_disk(calve)]
    assert (receipt["files_after"], receipt["bytes_after"]) == (len(sizes), sum(sizes))
    assert ids(calve, f"db.t VERSION AS OF {first}") == [1, 2]

    after = files_on_disk(calve)
    again = one(calve, *ERASE[:-1])
    assert (again["complete"], again["snapshots_expired"], files_on_disk(calve)) == (True, 0, after)


def test_the_key_of_an_erased_row_goes_though_the_condition_is_on_another_column(calve):
    create(calve)
    calve.sql(f"INSERT INTO db.t VALUES (1, 1, 'a'), (2, 0, 'b'), {ROW}")
    delete_keys(calve, [{"id": SECRET_ID}, {"id": 1}])
    assert one(calve, *ERASE)["delete_files_found"] == 1
    assert (left(calve), ids(calve)) == ([], [2])


@pytest.mark.parametrize("where", [f"s = '{SECRET}'", f"s = '{SECRET}' AND g = 0"])
def test_a_key_that_never_had_a_row_goes_too(calve, where):
    create(calve)
    insert(calve, [1, 2])
    delete_keys(calve, [{"s": SECRET}, {"s": "row 1"}])
    one(calve, "erase", "db.t", "--where", where, "--yes")
    assert (left(calve), ids(calve)) == ([], [2])


@pytest.mark.parametrize("partition", ["", "s"])
def test_what_a_delete_and_an_expiry_leave_behind_goes(calve, partition):
    create(calve, 2, partition)
    calve.sql(f"INSERT INTO db.t VALUES (1, 1, 'a'), {ROW}")
    calve.sql(f"DELETE FROM db.t WHERE id = {SECRET_ID}", "--mode", "copy-on-write")
    calve.run("expire", "db.t", "--older-than", "0s")
    assert left(calve)
    one(calve, *ERASE)
    assert (left(calve), ids(calve)) == ([], [1])


@pytest.mark.parametrize("expired", [False, True])
def test_a_puffin_file_does_not_keep_the_name_of_an_erased_partition(calve, expired):
    create(calve, 3, "s")
    calve.sql(f"INSERT INTO db.t VALUES (1, 1, 'a'), (2, 1, 'a'), (3, 1, '{SECRET}'), {ROW}")
    calve.sql("DELETE FROM db.t WHERE id IN (1, 3)")
    if expired:
        calve.sql(f"DELETE FROM db.t WHERE s = '{SECRET}'", "--mode", "copy-on-write")
        calve.run("rewrite-manifests", "db.t", "--rewrite-all")
        calve.run("expire", "db.t", "--older-than", "0s")
    assert ".puffin" in {path.suffix for path in left(calve)}
    one(calve, *ERASE)
    assert (left(calve), ids(calve)) == ([], [2])


def test_a_table_in_a_folder_stays_writable_and_passes_its_audit(calve, tmp_path):
    table = f"'{tmp_path}/events'"
    calve.sql(f"CREATE TABLE {table} (id BIGINT, g BIGINT, s STRING)")
    calve.sql(f"INSERT INTO {table} VALUES (1, 1, 'a'); INSERT INTO {table} VALUES (2, 0, 'b'), {ROW}")
    assert one(calve, "erase", tmp_path / "events", *ERASE[2:])["complete"]
    assert residue(tmp_path / "events", VALUES) == []
    calve.sql(f"INSERT INTO {table} VALUES (3, 1, 'c')")
    assert ids(calve, table) == [1, 2, 3]
    assert one(calve, "audit", tmp_path / "events")["findings"] == []


def test_statistics_files_go(calve):
    with_history(calve, 2)
    path, statistics = metadata_file(calve), location(calve) / "metadata" / "table.stats"
    statistics.write_text(SECRET)
    metadata = json.loads(path.read_text())
    file = {"snapshot-id": metadata["snapshots"][0]["snapshot-id"], "statistics-path": str(statistics)}
    metadata["partition-statistics"] = [{**file, "file-size-in-bytes": len(SECRET)}]
    path.write_text(json.dumps(metadata))
    assert one(calve, *ERASE)["statistics_files_removed"] == 1
    assert_only_it_is_gone(calve)


def test_it_shows_what_must_go_and_asks_first(calve):
    with_history(calve, 2)
    before = files_on_disk(calve)
    message = calve.fails(*ERASE[:-1])
    assert all(phrase in message for phrase in ("Tags to drop: before", "Snapshots to expire", "--yes"))
    foreseen = one(calve, *ERASE[:-1], "--dry-run")
    assert "--where" in calve.fails("erase", "db.t", "--yes", code=2)
    assert "no column _pos" in calve.fails("erase", "db.t", "--where", "_pos = 0", "--yes")
    assert one(calve, "erase", "db.t", "--where", "s = 'absent'")["snapshots_expired"] == 0
    assert files_on_disk(calve) == before
    receipt = one(calve, *ERASE)
    for key in ("rows_found", "rows_deleted", "data_files_rewritten", "snapshots", "tags", "branches"):
        assert foreseen[key] == receipt[key], key


def test_orphans_that_may_hold_the_values_are_listed_and_not_deleted(calve):
    create(calve)
    insert(calve, [1])
    (clean,) = data_files(calve)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    (tainted,) = set(data_files(calve)) - {clean}
    shutil.copy(clean, clean.with_name("clean.parquet"))
    shutil.copy(tainted, clean.with_name("copy.parquet"))
    clean.with_name("half-written.parquet").write_bytes(tainted.read_bytes()[:-20])
    receipt = one(calve, *ERASE, code=3)
    assert not receipt["complete"]
    assert sorted(file["path"] for file in receipt["remaining"]) == list(map(str, left(calve)))
    calve.run("remove-orphans", "db.t", "--older-than", "0s", "--force")
    assert (one(calve, *ERASE)["complete"], left(calve)) == (True, [])


# Unpartitioned, it masks, compacts twice, converts, rewrites manifests twice and expires. With a partition of
# its own, the row's files go whole.
@pytest.mark.parametrize(
    ("point", "partition", "commits"), [("io", "", 7), ("io", "s", 5), ("catalog", "", 7)]
)
def test_an_interrupted_erasure_returns_no_row_and_a_second_run_finishes(
    calve, faulty, tmp_path, point, partition, commits
):
    """The states that a failure can leave come in order, so bisection finds every one of them."""
    with_history(calve, 2, partition)
    saved = shutil.copytree(calve.warehouse, tmp_path / "saved")
    untouched, finished = metadata_file(calve), (None, None)
    checked = set()

    @functools.cache
    def state_after(nth):
        shutil.rmtree(calve.warehouse)
        shutil.copytree(saved, calve.warehouse)
        result = faulty.with_env(CALVE_FAULT=f"{point}:{nth}").attempt(*ERASE, "--threads", "1")
        if "injected fault" not in result.stderr:
            assert result.returncode == 0, result
            return finished
        state = (metadata_file(calve).name.partition("-")[0], len(files_on_disk(calve)))
        assert result.returncode in ((1,) if metadata_file(calve) == untouched else (0, 5)), result
        if state not in checked:
            checked.add(state)
            assert ids(calve) == [2, 3, 5, 6]
            assert set(ids(calve, "db.t VERSION AS OF 'b'")) - {SECRET_ID} == {1, 2, 3, 4, 6}
            assert one(calve, *ERASE)["complete"], result
            assert_only_it_is_gone(calve)
        return state

    def explore(low, high):
        if state_after(low) != state_after(high) and high - low > 1:
            explore(low, (low + high) // 2)
            explore((low + high) // 2, high)

    assert state_after(2048) == finished
    explore(1, 2048)
    versions = sorted({int(version) for version, _ in checked})
    assert versions == list(range(versions[0], versions[0] + commits + 1)), "a step was never interrupted"
    if point == "io":
        assert sum(int(version) == versions[-1] for version, _ in checked) >= 4, "nor was the unlinking"


BY_ID = ["erase", "db.t", "--where", f"id = {SECRET_ID}", "--yes"]


def remaining(calve, *command):
    receipt = one(calve, *command, code=3)
    assert not receipt["complete"]
    return sorted(Path(file["path"]) for file in receipt["remaining"])


def test_an_orphan_in_a_shared_folder_is_listed_and_the_other_tables_files_are_not(calve):
    shared = calve.warehouse / "shared"
    for table in ("db.t", "db.u"):
        paths = f"'write.data.path'='{shared}', 'write.metadata.path'='{shared}'"
        create(calve, properties=paths, table=table)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    orphan = shutil.copy(*data_files(calve), shared / "orphan.parquet")
    insert(calve, [1], [2], table="db.u")
    for _ in range(2):
        assert remaining(calve, *ERASE) == [orphan] == left(calve)
    orphan.unlink()
    assert (one(calve, *ERASE)["complete"], ids(calve, "db.u")) == (True, [1, 2])


@pytest.mark.parametrize("command", [ERASE, BY_ID, [*ERASE[:3], "upper(s) LIKE 'ZZ%'", "--yes"]])
@pytest.mark.parametrize("kind", ["empty", "other rows"])
def test_an_orphan_that_keeps_a_folder_named_after_the_value_is_listed(calve, command, kind):
    create(calve, partition="g, s")
    insert(calve, [2])
    (clean,) = data_files(calve)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    orphan = location(calve) / "data" / "g=0" / f"s={SECRET}" / "orphan.parquet"
    orphan.write_bytes(clean.read_bytes() if kind == "other rows" else b"")
    shutil.copy(clean, clean.with_name("harmless.parquet"))
    for _ in range(2):
        assert remaining(calve, *command) == [orphan]
    orphan.unlink()
    assert (one(calve, *command)["complete"], left(calve), ids(calve)) == (True, [], [2])


def test_a_folder_that_only_ever_held_an_orphan_is_known_by_its_name(calve):
    create(calve, partition="truncate(10, s)")
    insert(calve, [1])
    orphans = [location(calve) / "data" / f"s_trunc={name}" / "x.parquet" for name in ("ann+b%40exam", "bob")]
    for orphan in orphans:
        orphan.parent.mkdir()
        orphan.touch()
    assert remaining(calve, "erase", "db.t", "--where", "s = 'ann b@example.com'") == orphans[:1]


def test_hadoops_checksums_and_empty_folders_do_not_keep_a_partitions_name(calve):
    create(calve, partition="s")
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    (file,) = data_files(calve)
    file.with_name(f".{file.name}.crc").write_text("crc")
    (file.parent / "_temporary" / "0").mkdir(parents=True)
    assert (one(calve, *BY_ID)["complete"], left(calve)) == (True, [])


def test_what_lies_behind_a_link_is_listed_unless_the_link_is_a_location(calve, tmp_path):
    create(calve)
    insert(calve, [1])
    link = location(calve) / "link"
    (tmp_path / "disk").mkdir()
    link.symlink_to(tmp_path / "disk")
    assert remaining(calve, *ERASE) == [link]
    calve.sql(
        f"ALTER TABLE db.t SET TBLPROPERTIES ('write.data.path'='{link}'); INSERT INTO db.t VALUES {ROW}"
    )
    orphan = shutil.copy(*link.iterdir(), link / "orphan.parquet")
    assert remaining(calve.with_env(CALVE_ALLOWED_LOCATIONS=str(tmp_path / "disk")), *ERASE) == [orphan]


@pytest.mark.parametrize(
    ("stored", "where"),
    [(True, f"id = {SECRET_ID}"), (False, "s LIKE 'zz%'"), (False, f"upper(s) = '{SECRET.upper()}'")],
)
def test_a_recorded_condition_goes_though_it_shares_no_literal(calve, stored, where):
    create(calve)
    insert(calve, [1, 2, 3])
    calve.sql(f"DELETE FROM db.t WHERE s = '{SECRET}' OR id = 3", "--record-condition")
    if stored:
        calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    assert one(calve, "erase", "db.t", "--where", where, "--yes")["complete"]
    assert (left(calve), ids(calve)) == ([], [1, 2])


def test_a_recorded_condition_goes_from_the_head_of_an_empty_table(calve):
    create(calve)
    insert(calve, [1])
    calve.sql(f"DELETE FROM db.t WHERE s < '{SECRET}'", "--record-condition")
    assert (one(calve, *ERASE)["complete"], left(calve)) == (True, [])


@pytest.mark.parametrize("expired", [False, True])
def test_a_file_outside_the_table_is_listed_by_every_run_until_it_is_gone(calve, expired):
    create(calve)
    outside = parquet(calve, [{"id": 1, "g": 1, "s": "a"}, {"id": SECRET_ID, "g": 0, "s": SECRET}])
    calve.run("add-files", "db.t", outside)
    if expired:
        calve.sql(f"DELETE FROM db.t WHERE id = {SECRET_ID}", "--mode", "copy-on-write")
        calve.run("expire", "db.t", "--older-than", "0s")
    assert remaining(calve, *ERASE) == [outside]
    insert(calve, [2])
    calve.run("maintain", "db.t", "--older-than", "0s")
    assert one(calve, "erase", "db.t", "--where", "id = 2", "--yes")["complete"]
    assert remaining(calve, *ERASE) == [outside]
    assert remaining(calve, "erase", "db.t", "--where", "id = 1", "--yes") == [outside]
    outside.unlink()
    assert one(calve, *ERASE)["complete"]
    assert residue(calve.warehouse, [*VALUES, outside.name.encode()]) == []


@pytest.mark.parametrize("theirs", ["another row", SECRET])
def test_an_upsert_that_overtakes_an_erasure_is_kept_or_else_reported(calve, theirs):
    create(calve)
    calve.sql(f"INSERT INTO db.t VALUES (1, 1, 'a'), (2, 0, 'b'), {ROW}")
    erase = ["erase", "db.t", "--where", f"s IN (SELECT s FROM '{GATE}')", "--yes"]
    result = race(calve, erase, [{"s": SECRET}], lambda: upsert(calve, [{"id": 2, "g": 0, "s": theirs}]))
    if theirs == SECRET and result.returncode != 0:
        assert result.returncode in (3, 4, 5) and "again" in result.stderr, result
        calve.run(*ERASE)
    else:
        assert result.returncode == 0, result
    assert left(calve) == []
    assert calve.column("SELECT s FROM db.t ORDER BY id") == (["a"] if theirs == SECRET else ["a", theirs])


def categories(path, ids, writer="pyarrow", unused=SECRET):
    """Rows that use only the first category."""
    if writer == "duckdb":
        with duckdb.connect() as db:
            db.execute(f"CREATE TYPE e AS ENUM ('a', '{unused}')")
            query = f"SELECT unnest({ids})::BIGINT AS id, 0::BIGINT AS g, 'a'::e AS s"
            db.sql(query).write_parquet(str(path), compression="zstd")
        return path
    s = pa.DictionaryArray.from_arrays(pa.array([0 if i % 2 else None for i in ids], "int8"), ["a", unused])
    table = pa.table({"id": pa.array(ids, "int64"), "g": pa.array([0] * len(ids), "int64"), "s": s})
    pq.write_table(table, path, compression="zstd")
    return path


@pytest.mark.parametrize(
    ("version", "writer", "where"),
    [
        (1, "pyarrow", f"s = '{SECRET}'"),
        (2, "pyarrow", f"id = {SECRET_ID}"),
        (2, "pyarrow", f"upper(s) = '{SECRET.upper()}'"),
        (3, "duckdb", f"s = '{SECRET}' AND g = 0"),
        (2, "duckdb", f"id = {SECRET_ID}"),
    ],
)
def test_a_dictionary_entry_goes_from_a_file_that_has_no_such_row(calve, version, writer, where):
    create(calve, version)
    calve.run("add-files", "db.t", categories(location(calve) / "listed.parquet", [1, 2, 3], writer))
    assert left(calve)
    calve.sql("ALTER TABLE db.t CREATE BRANCH b")
    if where.startswith("id"):
        calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    rows = calve.sql("SELECT * FROM db.t WHERE id < 9 ORDER BY id")
    assert one(calve, "erase", "db.t", "--where", where, "--yes")["complete"]
    assert left(calve) == []
    for source in ["db.t", "db.t VERSION AS OF 'b'"]:
        assert calve.sql(f"SELECT * FROM {source} ORDER BY id") == rows


def test_a_dictionary_entry_goes_from_a_list(calve):
    calve.sql("CREATE TABLE db.t (id BIGINT, l ARRAY<STRING>)")
    items = pa.DictionaryArray.from_arrays(pa.array([0, None, 0], "int8"), ["a", SECRET])
    path = location(calve) / "listed.parquet"
    table = pa.table({"id": [1, 2, 3], "l": pa.ListArray.from_arrays([0, 2, 2, 3], items)})
    pq.write_table(table, path, compression="zstd")
    calve.run("add-files", "db.t", path)
    calve.sql(f"INSERT INTO db.t VALUES (4, array('b', '{SECRET}'))")
    assert path in left(calve)
    assert one(calve, "erase", "db.t", "--where", "id = 4", "--yes")["complete"]
    assert (left(calve), calve.column("SELECT l FROM db.t ORDER BY id")) == ([], [["a", None], [], ["a"]])


def test_other_entries_and_those_in_use_cost_no_file_and_no_snapshot(calve):
    create(calve)
    path = categories(location(calve) / "listed.parquet", [1, 2, 3], unused="b")
    calve.run("add-files", "db.t", path)
    calve.sql("INSERT INTO db.t VALUES (4, 0, 'a')")
    receipt = one(calve, "erase", "db.t", "--where", "id = 4 AND s = 'a'", "--yes")
    assert (receipt["data_files_found"], data_files(calve)) == (1, [path])


@pytest.mark.parametrize("rows", [[1, 2], [2]])
def test_an_orphan_with_such_a_dictionary_entry_is_listed(calve, rows):
    create(calve)
    calve.run("add-files", "db.t", categories(location(calve) / "live.parquet", [1], unused="b"))
    categories(location(calve) / "harmless.parquet", rows, unused="b")
    orphan = categories(location(calve) / "orphan.parquet", rows)
    assert left(calve) == [orphan]
    assert remaining(calve, *ERASE) == [orphan]


def test_statistics_go_though_they_are_the_last_trace(calve):
    create(calve)
    insert(calve, [1, 2])
    statistics = location(calve) / "metadata" / "table.stats"
    statistics.write_text(SECRET)
    file = {"snapshot-id": int(snapshots(calve)[0]["snapshot_id"]), "statistics-path": str(statistics)}
    edit_metadata(calve, **{"partition-statistics": [{**file, "file-size-in-bytes": len(SECRET)}]})
    assert "1 statistics file" in calve.fails(*ERASE[:-1])
    assert one(calve, *ERASE, "--dry-run")["statistics_files_removed"] == 1
    receipt = one(calve, *ERASE)
    assert (receipt["complete"], receipt["statistics_files_removed"]) == (True, 1)
    assert (left(calve), ids(calve), len(snapshots(calve))) == ([], [1, 2], 1)


@pytest.mark.parametrize("mapped", [False, True])
def test_an_orphan_without_ids_is_not_cleared_by_the_wrong_column(calve, mapped):
    create(calve)
    if mapped:
        calve.run("add-files", "db.t", categories(location(calve) / "live.parquet", [1], unused="b"))
    orphan = location(calve) / "orphan.parquet"
    pq.write_table(pa.table({"s": [SECRET], "id": [1], "note": ["a"]}), orphan)
    assert remaining(calve, *ERASE) == [orphan]


@pytest.mark.parametrize("is_orphan", [False, True])
def test_a_dictionary_entry_that_must_stay_is_listed_again_once_its_row_is_gone(calve, is_orphan):
    create(calve)
    calve.run("add-files", "db.t", categories(location(calve) / "live.parquet", [1], unused="b"))
    path = categories((location(calve) if is_orphan else calve.cwd) / "listed.parquet", [3])
    if not is_orphan:
        calve.run("add-files", "db.t", path)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    by_id = ["erase", "db.t", "--where", f"id = {SECRET_ID}", "--yes"]
    assert [remaining(calve, *by_id), remaining(calve, *by_id)] == [[path], [path]]
    path.unlink()
    assert (one(calve, *by_id)["complete"], left(calve)) == (True, [])


def test_more_keys_than_fit_in_memory_are_all_looked_for(calve):
    create(calve)
    calve.sql("INSERT INTO db.t SELECT id, id % 9, lpad(CAST(id AS STRING), 30, '0') FROM range(600000)")
    for id in [1, 9, 599_999]:  # the second is of a row that stays
        delete_keys(calve, [{"s": f"{id:030}"}])
    tight = ["--memory-limit", "24MB", "--threads", 2]
    receipt = one(calve, "erase", "db.t", "--where", "g > 0", "--yes", *tight)
    assert (receipt["complete"], receipt["delete_files_found"]) == (True, 2)
    assert ids(calve) == [id for id in range(0, 600_000, 9) if id != 9]


def test_a_damaged_metadata_file_in_the_log_is_listed(calve):
    create(calve)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    calve.sql(f"DELETE FROM db.t WHERE s = '{SECRET}'", "--record-condition")
    damaged = metadata_file(calve)
    insert(calve, [1])
    damaged.write_bytes(damaged.read_bytes()[:-9])
    for _ in range(2):
        assert remaining(calve, *ERASE) == [damaged] == left(calve)
    damaged.unlink()
    assert one(calve, *ERASE)["complete"]


def test_a_lost_puffin_file_of_other_rows_stops_no_erasure(calve):
    create(calve, 3, "s")
    calve.sql("INSERT INTO db.t VALUES (1, 1, 'a'), (2, 1, 'a'); DELETE FROM db.t WHERE id = 1")
    (lost,) = map(Path, calve.column("SELECT file_path FROM db.t.delete_files"))
    calve.run("compact", "db.t")
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    lost.unlink()
    assert (one(calve, *ERASE)["complete"], left(calve), ids(calve)) == (True, [], [2])


@pytest.mark.parametrize("removal", ["DROP COLUMN s", "RENAME COLUMN s TO former"])
def test_an_earlier_column_of_the_same_name_is_warned_of(calve, removal):
    create(calve)
    calve.sql(f"INSERT INTO db.t VALUES {ROW}")
    assert "another column" not in calve.attempt(*ERASE, "--dry-run").stderr
    calve.sql(f"ALTER TABLE db.t {removal}; ALTER TABLE db.t ADD COLUMN s STRING")
    assert "s was once the name of another column" in calve.attempt(*ERASE).stderr
    calve.run("erase", "db.t", "--where", f"id = {SECRET_ID}", "--yes")
    assert not left(calve)
