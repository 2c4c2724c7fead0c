"""`repair` removes the rows that came back, and nothing else."""

import pytest
from staging import Stage, audit, gist


@pytest.fixture(params=["2-copy-on-write", "2-merge-on-read", "3-copy-on-write", "3-merge-on-read"])
def stage(calve, request):
    return Stage(calve, *request.param.split("-", 1))


def test_sparks_damaged_table_ends_empty_and_a_second_repair_does_nothing(histories):
    def repair(*options):
        return histories.rows("repair", "t/seed_damaged", *options)[0]

    (finding,) = audit(histories, "t/seed_damaged")["findings"]
    assert repair("--yes")["snapshot_id"] is None
    assert "remove 3 rows" in histories.fails("repair", "t/seed_damaged", "--suspect")
    assert [repair("--suspect", "--dry-run")[key] for key in ("rows_deleted", "committed")] == [3, False]
    done = repair("--suspect", "--yes")
    assert (done["rows_deleted"], done["verified"], done["repaired"]) == (3, True, [finding["id"]])
    assert histories.column("SELECT id FROM 't/seed_damaged'") == []
    report = audit(histories, "t/seed_damaged")
    assert (report["findings"], [each["id"] for each in report["repaired"]]) == ([], [finding["id"]])
    files = set(histories.cwd.rglob("*"))
    assert repair("--suspect", "--yes")["committed"] is False
    assert set(histories.cwd.rglob("*")) == files


@pytest.mark.parametrize(
    ("table", "options", "left"),
    [
        ("compaction_damaged", [], [2]),
        ("race_damaged", ["--suspect"], [1, 3, 4, 5]),
        ("innocent_reinsert", ["--suspect"], [2, 4]),
    ],
)
def test_sparks_other_tables_keep_their_honest_rows(histories, table, options, left):
    histories.run("repair", f"t/{table}", "--yes", *options)
    assert histories.column(f"SELECT id FROM 't/{table}' ORDER BY id") == left


def test_rows_are_followed_through_rewrites_and_an_innocent_twin_stays(stage):
    stage.damage()
    stage.insert(3, 7)
    stage.run("compact", "--rewrite-all")
    stage.sql("ALTER TABLE $t ADD COLUMN extra INT; UPDATE $t SET v = 'new' WHERE id = 5")
    stage.run("compact", "--rewrite-all")
    assert stage.repair("--suspect")["rows_deleted"] == 2
    assert stage.rows() == [1, 3, (5, "new"), 6, 7]
    assert stage.audit()["findings"] == []


def test_a_row_that_was_deleted_again_and_then_inserted_stays(stage):
    stage.damage()
    stage.sql("DELETE FROM $t WHERE id = 3")
    stage.delete_keys(4)
    stage.insert(3, 4)
    stage.run("compact", "--rewrite-all")
    assert stage.audit()["findings"][0]["still_live"] is False
    assert stage.repair("--suspect")["rows_deleted"] == 0
    assert (stage.rows(), stage.audit()["findings"]) == ([1, 3, 4, 5, 6], [])


def test_a_row_that_changed_since_is_left_for_a_person(stage):
    stage.damage()
    stage.sql("UPDATE $t SET v = 'new' WHERE id = 4")
    stage.run("compact", "--rewrite-all")
    done = stage.repair("--suspect")
    assert (done["rows_deleted"], done["rows_left_to_judge"], done["repaired"]) == (1, 1, [])
    assert stage.rows() == [1, (4, "new"), 5, 6]
    (finding,) = stage.audit()["findings"]
    assert finding["refs"] == [{"name": "main", "live_rows": 0, "changed_rows": 1, "missing_rows": 0}]
    assert stage.repair("--suspect")["committed"] is False


def test_a_rollback_undoes_the_repair_and_opens_the_finding_again(stage):
    damaged = stage.damage()
    (finding,) = stage.repair("--suspect")["repaired"]
    stage.run("rollback", "--to", damaged)
    assert stage.rows() == [1, 3, 4, 5, 6]
    assert finding in [each["id"] for each in stage.audit()["findings"]]
    stage.repair("--suspect")
    assert stage.rows() == [1, 5, 6]


def test_each_branch_is_repaired_on_its_own(stage):
    stage.damage()
    stage.sql("ALTER TABLE $t CREATE BRANCH dev")
    stage.repair("--suspect")
    assert (stage.rows(".branch_dev"), len(stage.audit()["findings"])) == ([1, 3, 4, 5, 6], 1)
    stage.repair("--suspect", "--branch", "dev")
    assert (stage.rows(".branch_dev"), stage.audit()["findings"]) == ([1, 5, 6], [])


def named(stage, kind):
    (finding,) = (each["id"] for each in stage.audit()["findings"] if each["kind"] == kind)
    return finding


def test_lost_rows_come_back_only_by_name_and_not_if_deleted_or_restored_since(stage):
    stage.rewrite([1, 2, 3], "replace")
    stage.delete_keys(4)
    stage.insert(5)
    assert stage.repair("--suspect")["rows_inserted"] == 0
    finding = named(stage, "lost")
    assert stage.repair("--finding", finding)["rows_inserted"] == 1
    assert stage.repair("--finding", finding)["rows_inserted"] == 0
    assert stage.rows() == [1, 2, 3, 5, 6]
    assert {kind for kind, *_ in gist(stage.audit())} <= {"lineage-lost"}


def test_a_lost_row_stays_away_if_its_key_was_deleted_under_a_later_partitioning(calve):
    stage = Stage(calve, ids=[1])
    stage.sql("ALTER TABLE $t ADD PARTITION FIELD truncate(2, id)")
    stage.insert(2, 3, 4, 5, 6)
    stage.sql("ALTER TABLE $t REPLACE PARTITION FIELD truncate(2, id) WITH id")
    stage.rewrite([1, 2], "replace")
    stage.run("rewrite-manifests", "--rewrite-all")
    with stage.metadata() as document:  # so that the keys are confined to their partitions, as Flink's are
        *earlier, latest = document["partition-specs"]
        document["partition-specs"] = [latest]
    stage.delete_keys(3, 4)
    with stage.metadata() as document:
        document["partition-specs"] = [*earlier, latest]
    assert set(calve.column("SELECT spec_id FROM db.t.delete_files")) == {latest["spec-id"]}
    stage.repair("--finding", named(stage, "lost"))
    assert stage.rows() == [1, 2, 5, 6]


def test_altered_rows_get_their_values_back_unless_one_was_deleted_since(calve):
    stage = Stage(calve)
    damaged = stage.rewrite([(1, "x"), (2, "x"), 3, 4, 5, 6], "replace")
    finding = named(stage, "altered")
    stage.sql("DELETE FROM $t WHERE id = 1")
    assert "changed or deleted since" in calve.fails("repair", "db.t", "--finding", finding, "--yes")
    stage.run("rollback", "--to", damaged)
    stage.repair("--finding", finding)
    assert stage.rows() == [1, 2, 3, 4, 5, 6]


def test_rows_that_cannot_be_followed_are_not_guessed_at(calve):
    stage = Stage(calve)
    stage.delete_keys(3, 4)
    stage.rewrite([1, 3, 4, 5, 6])
    before = set((stage.folder() / "data").iterdir())
    stage.run("compact", "--rewrite-all")
    (middle,) = set((stage.folder() / "data").iterdir()) - before
    stage.run("compact", "--rewrite-all")
    middle.unlink()
    finding = named(stage, "resurrected")
    assert stage.repair("--suspect")["rows_deleted"] == 0
    assert middle.name in calve.fails("repair", "db.t", "--finding", finding, "--yes")


@pytest.mark.parametrize(("point", "stride"), [("io", 7), ("alloc", 97)])
def test_a_failure_anywhere_leaves_the_table_repaired_or_as_it_was(calve, faulty, point, stride):
    stage = Stage(calve)
    stage.damage()
    stage.run("compact", "--rewrite-all")
    for nth in range(1, 100_000, stride):
        result = faulty.with_env(CALVE_FAULT=f"{point}:{nth}").attempt("repair", "db.t", "--suspect", "--yes")
        if result.returncode != 1:
            break
    assert nth > 3 * stride
    assert result.returncode in (0, 5), result
    assert (stage.rows(), len(calve.rows("history", "db.t"))) == ([1, 5, 6], 5)


def test_a_returned_row_whose_key_was_updated_keeps_its_finding_open(histories):
    histories.sql("UPDATE 't/seed_damaged' SET id = id + 100")
    histories.attempt("repair", "t/seed_damaged", "--suspect", "--yes")
    report = histories.run("--format", "json", "audit", "t/seed_damaged", code=3).json()
    assert len(report["findings"]) == 1 and report["repaired"] == []
    assert histories.column("SELECT id FROM 't/seed_damaged' ORDER BY id") == [103, 104, 105]
