"""What `audit` finds, in Spark's own damaged tables and in staged ones."""

import html.parser
import json
import shutil
import subprocess

import pytest
from staging import SPARK_1_8, SPARK_1_12, Stage, audit, gist

STRONG = ("resurrected", "suspect", "high")
WEAK = ("resurrected", "suspect", "low")
PROVEN = ("resurrected", "proven", "high")


@pytest.fixture
def stage(calve):
    return Stage(calve)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("seed_damaged", [(*STRONG, [3, 4, 5])]),
        ("compaction_damaged", [(*PROVEN, [3, 4, 5])]),
        ("race_damaged", [(*STRONG, [2])]),
        ("innocent_reinsert", [(*WEAK, [4])]),
        ("seed_before", []),
        ("seed_before_avro", []),
        ("seed_fixed", []),
    ],
)
def test_sparks_tables_get_their_verdicts(histories, table, expected):
    report = audit(histories, f"t/{table}")
    assert gist(report) == expected
    truth = json.loads((histories.cwd / "expected" / f"{table}.json").read_text())["resurrected"]
    confident = [each for each in report["findings"] if each["confidence"] == "high"]
    assert [each["snapshot_id"] for each in confident] == [str(each["snapshot_id"]) for each in truth]


def test_a_finding_names_the_writer_the_cause_and_the_delete_that_was_undone(histories):
    (finding,) = audit(histories, "t/seed_damaged")["findings"]
    assert finding["id"] == "6968dfbb10f7"  # tables store ids, so they may never change
    assert finding["writer"] == "spark 3.5.10, Apache Iceberg 1.8.1"
    assert "#12467" in finding["cause"]
    assert [(each["kind"], each["snapshot_id"]) for each in finding["undone_deletes"]] == [
        ("equality delete", "3361746302194522074")
    ]
    assert (finding["row_count"], finding["still_live"]) == (3, True)
    assert finding["remedy"] == "calve repair t/seed_damaged --suspect"


@pytest.mark.parametrize(
    ("rows", "operation", "expected"),
    [
        ([1, 2, 5, 6], "replace", []),
        ([1, 2, 3, 5, 6], "replace", [(*PROVEN, [3])]),
        ([1, 2, 3, 5], "replace", [(*PROVEN, [3]), ("lost", "proven", "high", [6])]),
        ([1, 2, 2, 2, 2, 5, 6], "replace", [("duplicated", "proven", "high", [2, 2, 2])]),
        ([1, (2, "other"), 5, 6], "replace", [("altered", "proven", "high", [2])]),
        ([1, 2, 5, 6, 7], "replace", [("appeared", "proven", "high", [7])]),
        ([1, 5], "delete", []),
        ([1, 4, 5], "delete", [(*PROVEN, [4])]),
        ([1, 2, 5, 7], "append", [("lost", "proven", "high", [6])]),
        ([1, (2, "other"), 7], "overwrite", []),
        ([1, (2, "other"), 3, 4, 5, 6, 7], "overwrite", [(*STRONG, [3, 4])]),
        ([1, 2, 4, 5, 6], "overwrite", [(*WEAK, [4])]),
    ],
)
def test_a_rewrite_is_held_to_its_label(stage, rows, operation, expected):
    stage.delete_keys(3, 4)
    stage.rewrite(rows, operation)
    assert gist(stage.audit()) == expected


def test_the_surviving_twin_of_a_deleted_row_is_no_finding(stage):
    stage.delete_keys(3)
    stage.insert(3)
    stage.rewrite([1, 3, 4, 5, 6])
    assert gist(stage.audit()) == []


def test_an_overlooked_delete_is_told_from_a_row_that_the_same_merge_inserts_again(stage):
    stage.delete_keys(1, 2)
    stage.delete_keys(4, 5)
    stage.rewrite([1, 2, 4, 6])
    assert gist(stage.audit()) == [(*STRONG, [1, 2]), (*WEAK, [4])]


def merge_counts(inserted):
    prefix = "spark.merge-into.num-target-rows"
    return {**SPARK_1_12, f"{prefix}-inserted": str(inserted), f"{prefix}-updated": "1"}


@pytest.mark.parametrize(
    ("summary", "later_delete", "expected"),
    [
        (SPARK_1_12, False, STRONG),
        (SPARK_1_12, True, WEAK),  # it saw a later delete, so it was not racing with this one
        (SPARK_1_8, True, STRONG),
        (merge_counts(inserted=1), False, PROVEN),
        (merge_counts(inserted=2), False, WEAK),
        ({**SPARK_1_8, "replace-partitions": "true"}, False, WEAK),
    ],
)
def test_confidence_follows_what_the_writer_could_have_done(stage, summary, later_delete, expected):
    stage.delete_keys(2)
    if later_delete:
        stage.delete_keys(6)
    stage.rewrite([1, 2, (3, "updated"), 4, 5, 7] + [6] * (not later_delete), summary=summary)
    assert gist(stage.audit()) == [(*expected, [2])]


@pytest.mark.parametrize("by_key", [True, False])
def test_dropping_a_delete_that_still_applies_is_proven_under_any_label(stage, by_key):
    stage.delete_keys(3) if by_key else stage.sql("DELETE FROM $t WHERE id = 3", "--mode", "merge-on-read")
    stage.restate(stage.first, "overwrite")
    assert gist(stage.audit()) == [(*PROVEN, [3])]


def test_adding_a_removed_file_again_is_proven(stage):
    stage.sql("DELETE FROM $t WHERE id IN (2, 5)")
    stage.restate(stage.first, "overwrite")
    assert gist(stage.audit()) == [(*PROVEN, [2, 5])]


def raced(stage, first, second, *options):
    """Commits `second`, planned on the first snapshot, after `first`, and keeps only its own files."""
    middle = stage.sql(first, *options)
    stage.forget()
    stage.sql(second, *options)
    with stage.metadata() as document:
        document["snapshots"][-1]["parent-snapshot-id"] = int(middle)
    stage.disguise("overwrite", SPARK_1_12)


def test_row_ids_prove_a_resurrection_even_when_the_values_changed(calve):
    stage = Stage(calve, version=3)
    raced(stage, "DELETE FROM $t WHERE id = 2", "UPDATE $t SET v = 'new' WHERE id IN (2, 3)")
    (finding,) = stage.audit()["findings"]
    assert (finding["grade"], finding["rows"]) == ("proven", [{"id": 2, "v": "new"}])


def test_a_compaction_that_drops_row_ids_is_told_from_lost_rows(calve):
    stage = Stage(calve, version=3, ids=[1, 2])
    stage.rewrite([1, 2], "replace")
    assert gist(stage.audit()) == [("lineage-lost", "proven", "high", [1, 2])]


def test_positions_in_a_file_that_was_already_rewritten_are_a_suspect(stage):
    late = stage.sql("DELETE FROM $t WHERE id = 2", "--mode", "merge-on-read")
    stage.forget()
    stage.run("compact", "--rewrite-all")
    stage.graft(late, "delete")
    report = stage.audit()
    assert gist(report) == [("ineffective-delete", "suspect", "low", [2])]
    stage.repair("--finding", report["findings"][0]["id"])
    assert stage.rows() == [1, 3, 4, 5, 6]


def test_updating_a_row_that_was_deleted_meanwhile_is_a_suspect(stage):
    late = stage.sql("UPDATE $t SET v = 'new' WHERE id IN (2, 3)", "--mode", "merge-on-read")
    stage.forget()
    stage.delete_keys(2)
    stage.graft(late, "overwrite")
    assert gist(stage.audit()) == [("stale-update", "suspect", "low", [2])]


def test_a_row_that_was_updated_twice_at_once_is_a_proven_duplicate(calve):
    stage = Stage(calve, version=3, mode="merge-on-read")
    late = stage.sql("UPDATE $t SET v = 'one' WHERE id = 2")
    stage.forget()
    stage.sql("UPDATE $t SET v = 'other' WHERE id = 2")
    stage.graft(late, "overwrite", with_deletes=False)
    assert gist(stage.audit()) == [("duplicated", "proven", "high", [2])]


def test_calves_own_ledger_proves_what_an_unverified_commit_did(stage, faulty):
    stage.delete_keys(3, 4)
    careless = faulty.with_env(CALVE_FAULT="plan-drop-equality-delete")
    careless.sql("UPDATE db.t SET v = 'new' WHERE id = 2", "--verify", "off")
    assert gist(stage.audit()) == [(*PROVEN, [3, 4])]


def test_broken_metadata_is_a_finding(stage):
    stage.insert(7)
    with stage.metadata() as document:
        document["snapshots"][-1]["sequence-number"] = 1
    causes = [each["cause"] for each in stage.audit()["findings"] if each["kind"] == "corrupt"]
    assert any("though its parent has 1" in cause for cause in causes)


def test_every_branch_is_audited_and_each_ref_says_whether_the_rows_are_live(stage):
    stage.damage()
    stage.sql("ALTER TABLE $t CREATE BRANCH dev; ALTER TABLE $t CREATE TAG v1; DELETE FROM $t WHERE id = 3")
    (finding,) = stage.audit()["findings"]
    assert {ref["name"]: ref["live_rows"] for ref in finding["refs"]} == {"main": 1, "dev": 2, "v1": 2}
    stage.run("rollback", "--to", stage.first)
    (on_branch,) = (each for each in stage.audit()["findings"] if each["confidence"] == "high")
    assert on_branch["id"] == finding["id"]
    assert on_branch["remedy"] == "calve repair db.t --suspect --branch dev"


def test_a_rollback_is_reported_until_it_is_accepted(stage):
    stage.sql("DELETE FROM $t WHERE id = 2")
    stage.run("rollback", "--to", stage.first)
    stage.insert(7)
    report = stage.audit()
    assert gist(report) == [(*WEAK, [2])]
    assert stage.repair("--suspect")["rows_deleted"] == 0
    finding = report["findings"][0]["id"]
    assert stage.audit("--accept", finding, "--dry-run")["findings"] != []
    assert stage.audit("--accept", finding)["findings"] == []
    assert [each["id"] for each in stage.audit()["accepted"]] == [finding]
    assert "no finding 'nope'" in stage.calve.fails("audit", "db.t", "--accept", "nope")


def test_since_reads_only_what_changed_after_it(stage):
    damaged = stage.damage()
    earlier = set((stage.folder() / "data").iterdir())
    last = stage.insert(7)
    for path in earlier:
        path.unlink()
    report = stage.audit("--since", damaged)
    assert report["findings"] == []
    assert [report["window"][key] for key in ("from_snapshot_id", "to_snapshot_id", "commits")] == [
        damaged,
        last,
        1,
    ]
    assert "no snapshot" in stage.calve.fails("audit", "db.t", "--since", 12)


@pytest.mark.parametrize("pattern", ["data/*.parquet", "metadata/*-m*.avro", "metadata/snap-*"])
def test_any_missing_file_in_the_window_is_unknown_and_never_clean(histories, pattern):
    paths = sorted((histories.cwd / "t/seed_fixed").glob(pattern))
    assert len(paths) > 3
    for path in paths:
        path.rename(histories.cwd / "aside")
        findings = audit(histories, "t/seed_fixed")["findings"]
        assert {each["grade"] for each in findings} == {"unknown"}
        assert path.name in findings[0]["cause"]
        (histories.cwd / "aside").rename(path)


def test_the_first_pass_lists_the_commits_at_risk_without_any_data_file(stage):
    damaged = stage.damage()
    stage.rewrite([1, 3, 4, 5, 6], "replace")
    shutil.rmtree(stage.folder() / "data")
    report = stage.audit("--metadata-only")
    assert (report["verdict"], [each["snapshot_id"] for each in report["at_risk"]]) == ("at-risk", [damaged])


def test_expiry_keeps_the_evidence_until_the_repair_and_then_the_window_says_so(stage):
    stage.damage()
    stage.insert(7)
    stage.insert(8)
    stage.calve.attempt("expire", "db.t", "--older-than", "0s", "--yes")
    assert gist(stage.audit()) == [(*STRONG, [3, 4])]
    stage.repair("--suspect")
    stage.run("expire", "--older-than", "0s", "--yes")
    report = stage.audit()
    assert (report["verdict"], report["repaired"], report["window"]["history_expired"]) == ("clean", [], True)
    with stage.metadata() as document:
        assert [key for key in document["properties"] if key.startswith("calve.audit")] == []


def test_a_namespace_is_audited_table_by_table(stage, calve):
    stage.damage()
    calve.sql("CREATE TABLE db.fine (x DOUBLE)")
    report = audit(calve, "db")
    assert {each["table"]: each["verdict"] for each in report["tables"]} == {
        "db.t": "suspect",
        "db.fine": "clean",
    }
    assert gist(report) == [(*STRONG, [3, 4])]
    other = Stage(calve, table="db.u")
    other.damage()
    other.sql("ALTER TABLE $t RENAME COLUMN v TO w")
    assert audit(calve, "db", "--rows", 1)["findings"][1]["rows"] == [{"id": "3", "w": "v3"}]
    assert "nowhere" in calve.fails("audit", "nowhere")


def test_a_comparison_larger_than_memory_gives_the_same_rows(calve):
    rows = "".join(f"{key},v{key % 1000}\n" for key in range(150_000))
    stage = Stage(calve, ids=[-1])
    stage.run("import", calve.write("rows.csv", "id,v\n" + rows))
    stage.delete_keys(5, 70_000)
    stage.sql("INSERT OVERWRITE $t SELECT * FROM 'rows.csv'")
    stage.disguise("replace")
    expected = [(*PROVEN, [5, 70_000]), ("lost", "proven", "high", [-1])]
    assert gist(stage.audit("--memory-limit", "12MB", "--threads", 2)) == gist(stage.audit()) == expected
    assert "absent" in calve.fails("audit", "db.t", "--memory-limit", "12MB", "--temp-dir", "absent")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.attributes = [], [], {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self.texts.append(data)


MARKUP = '</td><script>document.title="x"</script><img src=x onerror=alert(1)>&amp;'


@pytest.mark.parametrize("in_browser", [False, True])
def test_the_page_shows_the_verdict_and_keeps_table_text_as_text(stage, in_browser):
    if in_browser and not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    stage.insert((7, MARKUP))
    stage.delete_keys(7)
    stage.rewrite([1, (7, MARKUP)], summary={"engine-name": MARKUP + "\x1b[2J"})
    stage.sql("ALTER TABLE $t RENAME COLUMN v TO `<b>`")
    assert "\x1b" not in stage.calve.run("audit", "db.t", "--html", "page.html", code=3).stdout
    path = stage.calve.cwd / "page.html"
    text = path.read_text()
    if in_browser:
        options = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
        words = ["chromium", *options, f"--user-data-dir={stage.calve.cwd / 'profile'}", path.as_uri()]
        text = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    page = Page(text)
    assert not {"script", "img", "b", "link"} & set(page.tags)
    assert not {"src", "onerror"} & page.attributes.keys()
    assert {MARKUP, "<b>", "suspect, with 1 finding", "calve repair db.t --suspect"} <= set(page.texts)
    live = [text.split(": ")[1].split()[0] for text in page.texts if text.startswith("Snapshot ")]
    assert (live, page.tags.count("rect")) == (["6", "7", "6", "2"], 4)
