"""compact, convert-deletes and rewrite-manifests change a table's files and never its rows."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from upkeep import (
    create,
    data_files,
    delete_keys,
    files_on_disk,
    ids,
    insert,
    one,
    parquet,
    snapshots,
    upsert,
)

from peers.gate import GATE, race
from peers.spelling import assert_same_rows

VERSIONS = pytest.mark.parametrize("version", [2, 3])
GATED = ["--where", f"id >= 0 OR id IN (SELECT id FROM '{GATE}')"]


def worn_table(calve, version, partition=""):
    """Several small files, under position and equality deletes. Returns its rows."""
    create(calve, version, partition)
    insert(calve, range(10), range(10, 20), range(20, 30))
    calve.sql("DELETE FROM db.t WHERE id IN (1, 11)")
    upsert(calve, [{"id": 2, "g": 0, "s": "new"}, {"id": 99, "g": 1, "s": "new"}])
    delete_keys(calve, [{"id": 23, "g": 1}])
    return calve.sql("SELECT * FROM db.t")


@VERSIONS
@pytest.mark.parametrize(("partition", "files"), [("", 1), ("g", 2)])
def test_compaction_keeps_the_rows_and_leaves_no_deletes(calve, version, partition, files):
    rows = worn_table(calve, version, partition)
    report = one(calve, "compact", "db.t")
    assert (report["data_files_after"], report["delete_files_after"], report["verified"]) == (files, 0, True)
    assert report["data_bytes_after"] == sum(path.stat().st_size for path in data_files(calve))
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    assert snapshots(calve)[-1]["operation"] == "replace"
    assert one(calve, "compact", "db.t")["commits"] == 0


@pytest.mark.parametrize("command", ["compact", "convert-deletes", "rewrite-manifests"])
def test_a_dry_run_writes_nothing_and_foresees_the_files(calve, command):
    worn_table(calve, 2, "g")
    before = files_on_disk(calve)
    foreseen = one(calve, command, "db.t", "--dry-run")
    assert files_on_disk(calve) == before
    actual = one(calve, command, "db.t")
    assert (foreseen["committed"], actual["committed"]) == (False, True)
    for key in ("data_files_after", "delete_files_after", "data_files_removed", "delete_files_removed"):
        assert foreseen[key] == actual[key], key


@VERSIONS
def test_a_filter_chooses_files_and_never_deletes(calve, version):
    create(calve, version)
    insert(calve, [10, 20, 30, 40], [50, 60])
    delete_keys(calve, [{"id": 30}, {"id": 40}])
    delete_keys(calve, [{"id": 60}])
    report = one(calve, "compact", "db.t", "--where", "id = 20")
    assert (report["data_files_removed"], report["delete_files_after"]) == (1, 1)
    assert ids(calve) == [10, 20, 50]


def test_a_spent_delete_does_not_hit_a_row_that_is_inserted_again(calve):
    create(calve, 2, "g")
    calve.sql("INSERT INTO db.t VALUES (1, 0, ''), (2, 0, ''), (1, 1, ''), (2, 1, '')")
    delete_keys(calve, [{"id": 1, "g": 0}, {"id": 1, "g": 1}])
    assert one(calve, "compact", "db.t", "--where", "g = 0")["delete_files_after"] == 1
    calve.sql("INSERT INTO db.t VALUES (1, 0, '')")
    assert calve.column("SELECT g * 10 + id FROM db.t ORDER BY 1") == [1, 2, 12]


@VERSIONS
@pytest.mark.parametrize("command", ["compact", "convert-deletes"])
def test_a_global_equality_delete_stays_while_any_spec_needs_it(calve, version, command):
    create(calve, version, "g")
    insert(calve, [1, 2, 3, 4])
    calve.sql("ALTER TABLE db.t DROP PARTITION FIELD g")
    insert(calve, [101, 102])
    delete_keys(calve, [{"id": 1}, {"id": 101}])
    one(calve, command, "db.t", "--where", "id > 100")
    assert ids(calve) == [2, 3, 4, 102]
    assert calve.column("SELECT count(*) FROM db.t.delete_files WHERE content = 2") == [1]
    one(calve, command, "db.t")
    assert ids(calve) == [2, 3, 4, 102]
    assert calve.column("SELECT count(*) FROM db.t.delete_files WHERE content = 2") == [0]


def test_row_ids_and_their_ages_survive(calve):
    worn_table(calve, 3)
    query = "SELECT id, _row_id, _last_updated_sequence_number FROM db.t"
    before = calve.sql(query)
    steps = [["rewrite-manifests"], ["convert-deletes"], ["compact"], ["compact", "--rewrite-all"]]
    for command, *options in [*steps, ["compact", "--sort", "s DESC"]]:
        assert one(calve, command, "db.t", *options)["committed"]
        assert_same_rows(calve.sql(query), before)


def grid(calve, side):
    create(calve, 2)
    cells = [{"id": 10**12 + 10**6 * x, "g": y, "s": f"{x}/{y}"} for x in range(side) for y in range(side)]
    calve.run("import", "db.t", parquet(calve, cells))
    return cells


def test_a_file_of_the_right_size_is_left_alone_or_spliced(calve):
    grid(calve, 64)
    (file,) = data_files(calve)
    size = ["--target-size", file.stat().st_size]
    assert one(calve, "compact", "db.t", *size)["commits"] == 0
    calve.sql("DELETE FROM db.t WHERE g = 5")
    insert(calve, [1], [2])
    report = one(calve, "compact", "db.t", *size)
    assert (report["data_files_removed"], report["data_files_spliced"], report["data_files_after"]) == (
        3,
        1,
        2,
    )
    assert calve.column("SELECT count(*) FROM db.t") == [64 * 63 + 2]


def test_thresholds_choose_the_files(calve):
    create(calve, 2)
    insert(calve, range(10), range(10, 20), range(20, 30))
    delete_keys(calve, [{"id": 1}, {"id": 11}, {"id": 12}, {"id": 13}])
    delete_keys(calve, [{"id": 2}])

    def chosen(*options):
        return one(calve, "compact", "db.t", "--dry-run", *options)["data_files_removed"]

    never_small = ["--min-file-size", "0"]
    assert chosen(*never_small) == 2
    assert chosen(*never_small, "--delete-ratio-threshold", "0.3") == 1
    assert chosen(*never_small, "--delete-ratio-threshold", "0.31") == 0
    assert chosen(*never_small, "--delete-ratio-threshold", "1", "--delete-file-threshold", "2") == 1
    assert chosen("--delete-ratio-threshold", "1", "--min-input-files", "4") == 0
    assert chosen("--delete-ratio-threshold", "1", "--min-input-files", "3") == 3


def test_a_large_file_is_split(calve):
    cells = grid(calve, 100)
    (file,) = data_files(calve)
    assert one(calve, "compact", "db.t", "--target-size", file.stat().st_size // 3)["data_files_after"] >= 3
    assert_same_rows(calve.sql("SELECT * FROM db.t"), cells)


def test_sorting_follows_the_order_given_or_the_tables(calve):
    create(calve, 2)
    calve.sql("INSERT INTO db.t VALUES (1, 2, 'b'), (2, NULL, 'a')")
    calve.sql("INSERT INTO db.t VALUES (3, 2, 'a'), (4, 7, 'c')")

    def stored(*options):
        one(calve, "compact", "db.t", *options)
        (file,) = data_files(calve)
        return pq.read_table(file)["id"].to_pylist()

    assert stored("--sort", "g DESC NULLS FIRST, `s`") == [2, 4, 3, 1]
    assert "no sort order" in calve.fails("compact", "db.t", "--strategy", "sort")
    calve.sql("ALTER TABLE db.t WRITE ORDERED BY id DESC")
    assert stored("--strategy", "sort") == [4, 3, 2, 1]
    assert one(calve, "compact", "db.t", "--strategy", "sort")["commits"] == 0


def test_z_order_clusters_columns_whose_ranges_differ(calve):
    cells = grid(calve, 16)
    one(calve, "compact", "db.t", "--zorder", "id,g")
    (file,) = data_files(calve)
    rows = pq.read_table(file).to_pylist()
    assert_same_rows(rows, cells)
    for first in range(0, 256, 16):
        block = rows[first : first + 16]
        assert (len({row["id"] for row in block}), len({row["g"] for row in block})) == (4, 4)


@pytest.mark.parametrize(
    ("options", "code", "phrase"),
    [
        (["--sort", "nope"], 1, "nope"),
        (["--sort", "id sideways"], 2, "no sort order"),
        (["--sort", "bucket(4, id)"], 2, "plain columns"),
        (["--strategy", "binpack", "--zorder", "id"], 2, "binpack"),
        (["--target-size", "0"], 2, "above 0"),
        (["--target-size", "1MB", "--min-file-size", "2MB"], 2, "must lie between"),
        (["--delete-ratio-threshold", "30"], 2, "up to 1"),
        (["--max-commits", "3"], 2, "--partial-progress"),
        (["--branch", "nope"], 1, "no branch nope"),
    ],
)
def test_bad_options_are_refused(calve, options, code, phrase):
    create(calve, 2)
    insert(calve, [1], [2])
    before = files_on_disk(calve)
    assert phrase in calve.fails("compact", "db.t", *options, code=code)
    assert files_on_disk(calve) == before


def test_partial_progress_keeps_the_rounds_before_a_failure(calve, faulty):
    create(calve, 2, "g")
    insert(calve, range(4), range(4, 8))
    for nth in itertools.count(1):
        result = faulty.with_env(CALVE_FAULT=f"catalog:{nth}").attempt(
            "compact", "db.t", "--partial-progress"
        )
        if result.returncode != 1:
            break
        assert len(data_files(calve)) == 4
    assert (result.returncode, "stays committed" in result.stderr) == (5, True)
    assert (len(data_files(calve)), ids(calve)) == (3, list(range(8)))
    assert one(calve, "compact", "db.t", "--partial-progress")["data_files_after"] == 2


def test_a_failed_write_leaves_the_table_and_its_folder_untouched(calve, faulty):
    rows, failures = worn_table(calve, 2, "g"), 0
    before = files_on_disk(calve)
    for nth in itertools.count(1, 17):
        result = faulty.with_env(CALVE_FAULT=f"io:{nth}").attempt("compact", "db.t", "--threads", "1")
        if result.returncode == 0:
            break
        assert (result.returncode, files_on_disk(calve)) == (1, before), result
        failures += 1
    assert failures >= 3
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)


@VERSIONS
def test_conversion_rewrites_no_data_and_leaves_one_mask_a_file(calve, version):
    rows = worn_table(calve, version)
    before = data_files(calve)
    assert one(calve, "convert-deletes", "db.t", "--positions-only")["commits"] == 0
    one(calve, "convert-deletes", "db.t")
    assert data_files(calve) == before
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    masks = calve.sql("SELECT content, record_count FROM db.t.delete_files ORDER BY 2")
    assert [tuple(mask.values()) for mask in masks] == [(1, 1), (1, 1), (1, 2)]
    assert snapshots(calve)[-1]["operation"] == "delete"
    assert one(calve, "convert-deletes", "db.t")["commits"] == 0


def test_conversion_turns_an_upgraded_tables_position_deletes_into_vectors(calve):
    rows = worn_table(calve, 2)
    calve.sql("ALTER TABLE db.t SET TBLPROPERTIES ('format-version'='3')")
    one(calve, "convert-deletes", "db.t")
    assert set(calve.column("SELECT upper(file_format) FROM db.t.delete_files")) == {"PUFFIN"}
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)


def test_rewritten_manifests_keep_every_delete_in_force(calve):
    rows = worn_table(calve, 2, "g")
    assert one(calve, "rewrite-manifests", "db.t")["manifests_after"] == 2
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    assert one(calve, "rewrite-manifests", "db.t")["commits"] == 0


def assert_overtaken(calve, result):
    """Its commit stands on a rival's, and it did not have to start again."""
    (made,) = (each for each in snapshots(calve) if str(each["snapshot_id"]) == result.json()["snapshot_id"])
    assert made["summary"]["calve.read-snapshot-id"] != str(made["parent_id"])


@VERSIONS
def test_maintenance_completes_beside_a_streaming_writer_and_loses_nothing(calve, version):
    create(calve, version, properties="'commit.retry.num-retries'='50', 'commit.retry.max-wait-ms'='200'")
    model = {i: {"id": i, "g": 0, "s": "first"} for i in range(40_000)}
    calve.run("import", "db.t", parquet(calve, list(model.values())))
    stop, upserted = threading.Event(), threading.Event()

    def stream():
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            started = time.monotonic()
            rows = [{"id": (n * 7 + k * 1999) % 40_100, "g": 0, "s": f"round {n}"} for k in range(20)]
            upsert(calve, rows, key="id")
            model.update({row["id"]: row for row in rows})
            upserted.set()
            time.sleep(max(0.0, started + 0.1 - time.monotonic()))

    def until_overtaken():
        for _ in range(2):  # the first may have committed before the table was read
            upserted.clear()
            while not upserted.wait(0.1):
                assert not writer.done(), writer.exception()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(stream)
        try:
            until_overtaken()
            for command in ["convert-deletes", "compact"] * 2:
                result = race(calve, [command, "db.t", "--rewrite-all", *GATED], [{"id": 0}], until_overtaken)
                assert result.returncode == 0, result
                assert_overtaken(calve, result)
        finally:
            stop.set()
    writer.result()
    assert_same_rows(calve.sql("SELECT * FROM db.t"), model.values())


@VERSIONS
@pytest.mark.parametrize("verify", ["standard", "full"])
def test_files_with_good_row_groups_are_joined_without_encoding(calve, faulty, version, verify):
    calve.sql(
        f"""CREATE TABLE db.t (id BIGINT, s STRING, l ARRAY<BIGINT>)
            TBLPROPERTIES ('format-version'='{version}', 'write.parquet.page-row-limit'='100',
            'write.parquet.bloom-filter-enabled.column.s'='true')"""
    )
    for first in (0, 2000, 4000):
        calve.sql(
            f"INSERT INTO db.t SELECT id, concat('s', id * 7919), array(id, 1) "
            f"FROM range({first}, {first + 2000})"
        )
    calve.sql("DELETE FROM db.t WHERE id % 500 = 1", "--mode", "merge-on-read")
    delete_keys(calve, [{"id": key} for key in (2, 2002, 5999)])
    calve.sql("ALTER TABLE db.t SET TBLPROPERTIES ('write.parquet.row-group-size-bytes'='4096')")
    query = f"SELECT *{', _row_id, _last_updated_sequence_number' if version == 3 else ''} FROM db.t"
    before = calve.sql(query)

    for fault in ("splice-alter-value:3", "write-wrong-bound", "plan-drop-equality-delete"):
        assert "verification failed" in faulty.with_env(CALVE_FAULT=fault).fails("compact", "db.t")
    report = one(calve, "--verify", verify, "compact", "db.t")
    assert (report["data_files_spliced"], report["data_files_after"]) == (3, 1)
    assert_same_rows(calve.sql(query), before)
    (file,) = data_files(calve)
    assert pq.ParquetFile(file).num_row_groups == 3
    assert sorted(pq.read_table(file)["id"].to_pylist()) == sorted(row["id"] for row in before)
    assert calve.column("SELECT id FROM db.t WHERE s = concat('s', 4321 * 7919)") == [4321]


def compact_while(calve, rival):
    """The rival commits after the compaction has read the table."""
    result = race(calve, ["compact", "db.t", "--rewrite-all", *GATED], [{"id": 0}], rival)
    assert result.returncode == 0, result
    assert_overtaken(calve, result)


@VERSIONS
def test_merging_manifests_keeps_a_compacted_file_in_reach_of_a_rivals_delete(calve, version):
    """apache/iceberg#3842"""
    create(calve, version, properties="'commit.manifest.min-count-to-merge'='1'")
    insert(calve, [1, 2], [3])
    compact_while(calve, lambda: delete_keys(calve, [{"id": 2}]))
    assert (len(data_files(calve)), ids(calve)) == (1, [1, 3])
    insert(calve, [4])
    assert ids(calve) == [1, 3, 4]


@VERSIONS
def test_a_compaction_that_an_append_overtakes_leaves_each_row_once(calve, version):
    """apache/iceberg-go#1427"""
    create(calve, version)
    insert(calve, [21, 22])
    (old,) = data_files(calve)
    compact_while(calve, lambda: insert(calve, [23]))
    assert (old in data_files(calve), ids(calve)) == (False, [21, 22, 23])
