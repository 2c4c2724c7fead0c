"""expire, remove-orphans and maintain delete the files that nothing needs, and no others."""

import json
import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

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
    snapshots,
    stray,
)

NOW = ["--older-than", "0s"]
ANY_AGE = [*NOW, "--force"]


def snapshot_ids(calve):
    return [str(snapshot["snapshot_id"]) for snapshot in snapshots(calve)]


def at(calve, version):
    return ids(calve, f"db.t VERSION AS OF {version}")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_expiry_leaves_no_orphan_and_every_retained_snapshot_readable(calve, version):
    create(calve, version)
    insert(calve, [1, 2, 3], [4, 5])
    calve.sql("DELETE FROM db.t WHERE id IN (1, 4); ALTER TABLE db.t CREATE TAG kept")
    calve.sql("DELETE FROM db.t WHERE id = 2")
    one(calve, "compact", "db.t")
    insert(calve, [6])
    before = files_on_disk(calve)
    sizes = {path: path.stat().st_size for path in before}
    assert one(calve, "expire", "db.t")["snapshots_expired"] == 0
    foreseen = one(calve, "expire", "db.t", *NOW, "--retain-last", "2", "--dry-run")
    assert files_on_disk(calve) == before

    report = one(calve, "expire", "db.t", *NOW, "--retain-last", "2")
    gone = before - files_on_disk(calve)
    assert (report["files_deleted"], report["bytes_deleted"]) == (len(gone), sum(map(sizes.get, gone)))
    assert {**foreseen, "committed": True, "dry_run": False} == report
    assert [at(calve, id) for id in snapshot_ids(calve)] == [[2, 3, 5], [3, 5], [3, 5, 6]]
    assert one(calve, "remove-orphans", "db.t", *ANY_AGE)["orphans"] == []


def test_expiring_the_snapshot_that_dropped_a_file_keeps_it_for_an_earlier_one(calve):
    create(calve)
    insert(calve, [1, 2])
    calve.sql("DELETE FROM db.t")
    insert(calve, [3])
    first, second, third = snapshot_ids(calve)
    one(calve, "expire", "db.t", "--snapshots", second)
    assert (snapshot_ids(calve), at(calve, first), ids(calve)) == ([first, third], [1, 2], [3])
    assert "while main names it" in calve.fails("expire", "db.t", "--snapshots", third)


def test_expiry_after_a_rollback_does_not_carry_out_the_abandoned_removals(calve):
    create(calve)
    insert(calve, [5, 6])
    calve.sql("DELETE FROM db.t")
    calve.run("rollback", "db.t", "--to", snapshot_ids(calve)[0])
    insert(calve, [7])
    assert one(calve, "expire", "db.t", *NOW)["snapshots_after"] == 1
    assert ids(calve) == [5, 6, 7]


def test_an_age_of_zero_takes_in_snapshots_that_are_ahead_of_the_clock(calve):
    create(calve)
    insert(calve, [1], [2])
    stored = json.loads(metadata_file(calve).read_text())["snapshots"]
    edit_metadata(
        calve, snapshots=[each | {"timestamp-ms": each["timestamp-ms"] + 50_000} for each in stored]
    )
    assert one(calve, "expire", "db.t", "--older-than", "1h")["snapshots_expired"] == 0
    assert one(calve, "expire", "db.t", *NOW)["snapshots_expired"] == 1


def test_branches_keep_their_own_history_and_old_refs_go(calve):
    create(calve)
    insert(calve, [1], [2], [3])
    calve.sql("ALTER TABLE db.t CREATE BRANCH b WITH SNAPSHOT RETENTION 2 SNAPSHOTS")
    insert(calve, [4])
    calve.sql("ALTER TABLE db.t CREATE TAG old")
    insert(calve, [5])
    history = snapshot_ids(calve)
    calve.sql("ALTER TABLE db.t CREATE BRANCH young RETAIN 1 DAYS; ALTER TABLE db.t DROP BRANCH young")
    one(calve, "expire", "db.t", *NOW)
    assert snapshot_ids(calve) == history[1:]
    calve.sql("ALTER TABLE db.t SET TBLPROPERTIES ('history.expire.max-ref-age-ms'='1')")
    assert one(calve, "expire", "db.t", *NOW)["refs_removed"] == 2
    assert (snapshot_ids(calve), ids(calve)) == (history[4:], [1, 2, 3, 4, 5])


@pytest.mark.parametrize("command", ["expire", "remove-orphans"])
def test_nothing_goes_while_a_retained_manifest_is_unreadable(calve, command):
    create(calve)
    insert(calve, [1], [2])
    one(calve, "compact", "db.t")
    stray(location(calve) / "data" / "stray.parquet")
    for path in calve.column("SELECT path FROM db.t.manifests"):
        Path(path).write_bytes(b"damaged")
    before = files_on_disk(calve)
    assert "cannot be read" in calve.fails(command, "db.t", *ANY_AGE)
    assert files_on_disk(calve) == before


def test_expiry_keeps_the_evidence_of_a_finding_unless_forced(histories):
    table = "t/seed_damaged"
    report = one(histories, "expire", table, *NOW, code=3)
    assert report["snapshots_held_for_audit"] >= 1
    assert histories.run("--format", "json", "audit", table, code=3).json()["findings"]
    assert one(histories, "expire", table, *ANY_AGE)["snapshots_after"] == 1


def test_only_old_unreferenced_files_of_the_tables_own_are_orphans(calve, tmp_path):
    create(calve, partition="g")
    insert(calve, [1, 2], [3])
    delete_keys(calve, [{"id": 3, "g": 1}])
    table = location(calve)
    for path in files_on_disk(calve):
        os.utime(path, (1e9, 1e9))
    orphans = [stray(table / name) for name in ("data/a.txt", "data/_p=1/b.parquet", "metadata/c.avro")]
    for name in ("data/_temporary/d.parquet", "data/.hidden", "notes.txt"):
        stray(table / name)
    stray(table / "data" / "young.parquet", days_old=2)
    victim = stray(tmp_path / "outside" / "victim.parquet")
    (table / "data" / "folder").symlink_to(victim.parent)
    (table / "data" / "file.parquet").symlink_to(victim)
    calve.sql(
        f"CREATE TABLE db.inner (id INT) LOCATION '{table}/data/inner'; INSERT INTO db.inner VALUES (1)"
    )
    calve.sql(f"CREATE TABLE db.lost (id INT) LOCATION '{table}/data/lost'; INSERT INTO db.lost VALUES (1)")
    calve.sql("DROP TABLE db.lost")
    for path in [*table.glob("data/inner/*/*"), *table.glob("data/lost/*/*")]:
        os.utime(path, (1e9, 1e9))
    before = files_on_disk(calve)

    assert "24 hours" in calve.fails("remove-orphans", "db.t", "--older-than", "23h", code=2)
    assert "outside" in calve.fails("remove-orphans", "db.t", "--location", victim.parent)
    assert one(calve, "remove-orphans", "db.t", "--dry-run")["files_deleted"] == len(orphans)
    assert files_on_disk(calve) == before
    report = one(calve, "remove-orphans", "db.t")
    assert before - files_on_disk(calve) == set(orphans) == set(map(Path, report["orphans"]))
    assert (victim.exists(), report["files_too_young"], ids(calve)) == (True, 1, [1, 2])
    assert {file["reason"] for file in report["kept"]} == {
        "it is a symbolic link",
        "it is in the location of table db.inner",
        "it is in a folder with another table's metadata",
        "no table writes such a file there",
    }


def test_another_spelling_of_the_location_makes_no_live_file_an_orphan(calve, tmp_path):
    create(calve)
    insert(calve, [1])
    table, before = location(calve), files_on_disk(calve)
    orphan = stray(table / "data" / "stray.parquet")
    one(calve, "remove-orphans", "db.t", *ANY_AGE, "--location", f"file:{table}/")
    assert (files_on_disk(calve), orphan.exists()) == (before, False)

    link = tmp_path / "link"
    link.symlink_to(table)
    edit_metadata(calve, location=f"file://{link}")
    moved = link / "metadata" / metadata_file(calve).name
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE iceberg_tables SET metadata_location = ?", [str(moved)])
    report = one(calve, "remove-orphans", "db.t", *ANY_AGE)
    assert (files_on_disk(calve), ids(calve)) == (before, [1])
    assert {file["reason"] for file in report["kept"]} == {"the table uses the same file under another path"}


def test_a_location_that_is_not_the_tables_alone_is_not_swept(calve, tmp_path):
    create(calve)
    insert(calve, [1])
    calve.sql(f"DROP TABLE db.t; CREATE TABLE db.t (id INT) LOCATION '{location(calve)}'")
    stray(tmp_path / "data" / "mine.parquet")
    before = files_on_disk(calve)
    assert "shares its location" in calve.fails("remove-orphans", "db.t", *ANY_AGE)
    for forged in (tmp_path, location(calve).parent):
        edit_metadata(calve, location=str(forged))
        assert "may not be the table's own" in calve.fails("remove-orphans", "db.t", *ANY_AGE)
    assert files_on_disk(calve) == before
    assert (tmp_path / "data" / "mine.parquet").exists()


@pytest.mark.parametrize("command", [["remove-orphans", *ANY_AGE], ["erase", "--where", "id = 1", "--yes"]])
def test_files_stay_while_another_catalog_commits_to_the_same_table(calve, tmp_path, command):
    create(calve)
    insert(calve, [1])
    other = replace(calve, warehouse=tmp_path / "other")
    other.run("register", "db.t", metadata_file(calve))
    insert(other, [2], [3])
    before = files_on_disk(calve)
    assert "another catalog" in calve.fails(*command, "db.t")
    assert (files_on_disk(calve), ids(other)) == (before, [1, 2, 3])


def test_versions_that_left_the_log_are_orphans(calve):
    create(calve, properties="'write.metadata.previous-versions-max'='1'")
    insert(calve, [1], [2], [3], [4])
    report = one(calve, "remove-orphans", "db.t", *ANY_AGE)
    assert [Path(path).name[:5] for path in report["orphans"]] == ["00000", "00001", "00002"]


def results(rows):
    return {(row["table"], row["step"]): row["result"] for row in rows if row["result"] != "not needed"}


def test_maintain_gives_each_table_of_a_namespace_what_it_needs(calve):
    create(calve)
    insert(calve, *([i, i + 100] for i in range(6)))
    delete_keys(calve, [{"id": 0}])
    stray(location(calve) / "data" / "stray.parquet")
    create(calve, table="db.shared", properties="'gc.enabled'='false'")
    rows, before = ids(calve), files_on_disk(calve)
    assert results(calve.rows("maintain", "db", *NOW, "--dry-run"))["db.t", "compact"] == "needed"
    assert files_on_disk(calve) == before

    done = ["examine", "convert-deletes", "compact", "expire", "remove-orphans"]
    assert results(calve.rows("maintain", "db", *NOW)) == {
        **{("db.t", step): "done" for step in done},
        ("db.shared", "examine"): "done",
        ("db.shared", "expire"): "skipped",
        ("db.shared", "remove-orphans"): "skipped",
    }
    assert (ids(calve), list(location(calve).glob("data/*"))) == (rows, data_files(calve))
    assert results(calve.rows("maintain", "db.t", *NOW)) == {("db.t", "examine"): "done"}
    assert "no table or namespace" in calve.fails("maintain", "nope")


def test_maintain_goes_on_past_a_broken_table_and_deletes_nothing_of_it(calve):
    for table in ("db.t", "db.u"):
        create(calve, table=table)
        insert(calve, *([i] for i in range(5)), table=table)
    data_files(calve)[0].unlink()
    assert ".parquet" in calve.fails("maintain", "db.t", *NOW)
    found = results(calve.run("--format", "jsonl", "maintain", "db", *NOW, code=3).rows())
    assert (found["db.t", "compact"], found["db.u", "expire"]) == ("failed", "done")
    assert len(snapshots(calve)) == 5


@pytest.mark.parametrize("damage", ["missing", "garbage", "a folder"])
def test_a_table_that_cannot_be_loaded_does_not_stop_its_namespace(calve, damage):
    for table in ("db.a", "db.t", "db.z"):
        create(calve, table=table)
        insert(calve, *([i] for i in range(5)), table=table)
    broken = metadata_file(calve)
    broken.unlink()
    {"missing": lambda: None, "garbage": lambda: broken.write_text("{"), "a folder": broken.mkdir}[damage]()

    report = one(calve, "audit", "db", "--html", "audit.html", code=3)
    assert [each["verdict"] for each in report["tables"]] == ["clean", "unknown", "clean"]
    (finding,) = report["findings"]
    assert (finding["table"], finding["grade"], finding["snapshot_id"]) == ("db.t", "unknown", None)
    assert broken.name in finding["cause"] and broken.name in (calve.cwd / "audit.html").read_text()
    assert "an unreadable table" in calve.run("--format", "table", "audit", "db", code=3).stdout
    assert broken.name in calve.fails("audit", "db.t")

    found = results(calve.run("--format", "jsonl", "maintain", "db", *NOW, code=3).rows())
    assert found["db.t", "examine"] == "failed"
    assert {found[table, step] for table in ("db.a", "db.z") for step in ("compact", "expire")} == {"done"}
