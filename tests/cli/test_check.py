"""check finds damage and broken rules, and stays quiet on sound tables."""

import json
import re
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from upkeep import edit_metadata, metadata_file

from peers.gate import GATE, race

ORDERS = """
CREATE TABLE db.t (id BIGINT, region STRING, price DECIMAL(9, 2), at TIMESTAMP, p STRUCT<x: INT>)
  TBLPROPERTIES ('write.delete.mode' = 'merge-on-read');
INSERT INTO db.t VALUES
  (1, 'eu', 5, TIMESTAMP '2020-01-01', named_struct('x', 1)), (2, 'us', -1, NULL, named_struct('x', 1)),
  (2, 'eu', 200, NULL, NULL), (3, NULL, NULL, NULL, NULL), (3, NULL, 7, NULL, NULL),
  (1, 'mars', -9, NULL, NULL);
DELETE FROM db.t WHERE region = 'mars'
"""


def check(calve, *options, code=0, table="db.t"):
    return calve.run("--format", "json", "check", table, *options, code=code).json()


def found(calve, *options):
    return [(finding["kind"], finding["name"]) for finding in check(calve, *options, code=3)["findings"]]


def rules(calve, *items):
    return "--rules", calve.write("rules.yaml", "rules:\n" + "".join(f"  - {item}\n" for item in items))


def two_files(calve, layout=""):
    calve.sql(
        f"CREATE TABLE db.t (id BIGINT, g INT) {layout};"
        "INSERT INTO db.t VALUES (1, 1), (2, 1); INSERT INTO db.t VALUES (3, 2)"
    )
    return [
        Path(path) for path in calve.column("SELECT file_path FROM db.t.files ORDER BY record_count DESC")
    ]


def edit_manifest(calve, data_file, change):
    """Rewrites the manifest that lists `data_file`, and the length that its lists record."""

    def edit(path, change):
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            records, header = list(reader), reader.metadata
        change(records)
        with path.open("wb") as file:
            kept = {key: value for key, value in header.items() if not key.startswith("avro.")}
            fastavro.writer(file, json.loads(header["avro.schema"]), records, metadata=kept)

    def lists(path):
        with path.open("rb") as file:
            return any(
                entry["data_file"]["file_path"].endswith(data_file.name) for entry in fastavro.reader(file)
            )

    def fix_length(manifests):
        for item in manifests:
            if item["manifest_path"].endswith(manifest.name):
                item["manifest_length"] = manifest.stat().st_size

    avro = list(calve.warehouse.rglob("*.avro"))
    (manifest,) = (path for path in avro if not path.name.startswith("snap-") and lists(path))
    edit(manifest, change)
    for path in avro:
        if path.name.startswith("snap-"):
            edit(path, fix_length)


def test_each_rule_counts_the_live_rows_that_break_it(calve):
    calve.sql(ORDERS)
    calve.write("erased.csv", "ID;Region\n2;us\n3;\n9;eu\n")
    expected = {
        "unique: id": 2,
        "unique: [id, region]": 0,
        "unique: p.x": 1,
        "{unique: id, where: price > 0}": 0,
        "not_null: id": 0,
        "not_null: [region, p.x]": 3,
        "range: {column: price, min: 0, max: 100}": 2,
        "{range: price, min: -1, name: floor}": 0,
        "{accepted_values: region, values: [eu, null]}": 1,
        "{accepted_values: region, values: [eu, us], name: earth}": 0,
        "condition: price < id * 100": 1,
        "{absent: id, values: [3, 4]}": 2,
        "{absent: region, values: [mars]}": 0,
        "{absent: [region, id], values: [[eu, 2], [us, 1]]}": 1,
        "{absent: [id, region], file: erased.csv}": 3,
        "row_count: {min: 5, max: 5}": 0,
        "row_count: {min: 3, where: region = 'eu'}": 1,
        "freshness: {max_age: 1h}": 0,
        "freshness: {max_age: 0s, name: instant}": 1,
        "freshness: {column: at, max_age: 30d}": 1,
        "freshness: {column: at, max_age: 90000d, name: ancient}": 0,
        "health: {dead_row_share: 0.1}": 1,
        "health: {dangling_deletes: 0}": 0,
    }
    report = check(calve, *rules(calve, *expected), code=3)
    assert dict(zip(expected, (rule["violations"] for rule in report["rules"]), strict=True)) == expected
    findings = {finding["name"]: finding for finding in report["findings"]}
    assert len(findings) == report["finding_count"] == sum(map(bool, expected.values()))
    assert list(map(json.loads, findings["accepted_values(region)"]["rows"])) == [{"id": 2, "region": "us"}]
    assert (
        "FAIL  range(price): 2 rows are out of range"
        in calve.run("check", "db.t", *rules(calve, *expected), code=3).stdout
    )


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("uniqe: id", "line 2: 'uniqe' is no rule"),
        ("{range: price, min: 0, mx: 9}", "no use for 'mx'"),
        ("{unique: id, not_null: id}", "no use for 'not_null'"),
        ("unique: idd", "idd"),
        ("{range: price, min: cheap}", "'cheap'"),
        ("{absent: [id, region], values: [1]}", "2 parts"),
        ("{absent: id, file: other.csv}", "other.csv"),
        ("freshness: {max_age: 6M}", "max_age"),
        ("freshness: {column: id, max_age: 1d}", "does not apply"),
        ("health: {dead_row_share: 20}", "below 1"),
        ("condition: price >", "rule condition"),
        ("&loop [*loop]", "no rule"),
        ("unique: [id", "rules.yaml: line"),
    ],
)
def test_a_faulty_rule_is_an_error_and_not_a_pass(calve, rule, said):
    calve.sql(ORDERS)
    calve.write("other.csv", "region\neu\n")
    assert said in calve.fails("check", "db.t", *rules(calve, rule))


def test_uniqueness_is_checked_within_the_memory_limit(calve):
    calve.sql("CREATE TABLE db.t AS SELECT concat(repeat('k', 200), id % 99990) AS k FROM range(100000)")
    report = check(calve, *rules(calve, "unique: k"), "--memory-limit", "16MB", "--threads", 1, code=3)
    assert report["rules"][0]["violations"] == 10


def test_health_advice_is_no_finding_and_its_commands_help(calve):
    calve.sql(ORDERS)
    for key in range(5):
        calve.run("upsert", "db.t", calve.write_jsonl("k.jsonl", [{"id": key, "price": 1}]), "--key", "id")
    report = check(calve)
    assert (
        report["health"]["live_rows"],
        report["health"]["dead_rows"],
        report["health"]["small_files"],
    ) == (5, 6, 6)
    advice = {item["measure"]: item["command"] for item in report["advice"]}
    assert report["health"]["dangling_deletes"] == 2  # no file could hold the keys 0 and 4
    assert set(advice) == {"dead_row_share", "small_files", "dangling_deletes"}
    calve.run(*advice["dead_row_share"].split()[1:])
    assert check(calve)["advice"] == []


def test_deletes_that_apply_to_nothing_are_counted_and_dropped(calve):
    two_files(calve)
    calve.run("delete-keys", "db.t", calve.write("k.csv", "id\n99\n"), "--key", "id")
    report = check(calve)
    assert report["health"]["dangling_deletes"] == 1
    calve.run(*report["advice"][0]["command"].split()[1:])
    assert check(calve)["health"]["dangling_deletes"] == 0


def test_missing_and_resized_files_are_found_and_no_rule_passes_over_them(calve):
    first, second = two_files(calve)
    first.unlink()
    second.write_bytes(second.read_bytes() + b"x")
    report = check(calve, *rules(calve, "unique: id"), code=3)
    assert {(finding["name"], finding["path"]) for finding in report["findings"]} == {
        ("missing", str(first)),
        ("wrong-size", str(second)),
        ("unique(id)", None),
    }


def test_the_files_of_older_snapshots_count_unless_left_out(calve):
    _, second = two_files(calve)
    calve.sql("DELETE FROM db.t WHERE id = 3")
    second.unlink()
    assert found(calve) == [("file", "missing")]
    assert check(calve, "--current-only")["ok"]


def test_a_missing_manifest_list_is_a_finding(calve):
    two_files(calve)
    for path in calve.warehouse.rglob("snap-*.avro"):
        path.unlink()
    assert found(calve) == [("file", "missing")] * 2


@pytest.mark.parametrize(
    ("change", "options", "finding"),
    [
        (lambda entries: entries[0]["data_file"].update(record_count=7), (), ("file", "unreadable")),
        (lambda entries: entries.append(entries[0]), (), ("metadata", "duplicate-file")),
        (
            lambda entries: entries[0]["data_file"]["partition"].update(g=9),
            ("--deep",),
            ("file", "false-claim"),
        ),
        (
            lambda entries: entries[0]["data_file"]["upper_bounds"][0].update(
                value=(1).to_bytes(8, "little")
            ),
            ("--deep",),
            ("file", "false-claim"),
        ),
    ],
    ids=["row count", "listed twice", "partition", "bound"],
)
def test_a_manifest_that_lies_is_found(calve, change, options, finding):
    first, _ = two_files(calve, "PARTITIONED BY (g)")
    assert check(calve, "--deep")["ok"]
    edit_manifest(calve, first, change)
    assert finding in found(calve, *options)
    if options:
        assert check(calve)["ok"]


def test_a_damaged_deletion_vector_is_found(calve):
    two_files(calve, "TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')")
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert check(calve)["health"]["dead_rows"] == 1
    (path,) = calve.warehouse.rglob("*.puffin")
    content = bytearray(path.read_bytes())
    content[30] ^= 1
    path.write_bytes(content)
    assert found(calve) == [("file", "unreadable")]


def test_tables_that_spark_wrote_are_sound(histories):
    for table in sorted((histories.cwd / "t").iterdir()):
        assert check(histories, "--deep", table=f"t/{table.name}")["files_checked"] > 2


def test_a_table_that_pyiceberg_wrote_is_sound_and_keeps_its_rules(calve, pyiceberg):
    rows = pa.table({"id": [1, 2, None], "s": ["a" * 40, "é" * 40, None], "d": [0.0, float("nan"), -0.0]})
    pq.write_table(rows, calve.cwd / "rows.parquet")
    calve.run("import", "db.t", "rows.parquet")
    calve.run("check", "db.t", *rules(calve, "unique: id"), "--enforce")
    assert check(calve, "--deep")["ok"]
    pyiceberg.table("db.t").append(rows)
    assert found(calve, "--deep") == [("rule", "unique(id)")]


def test_prometheus_labels_are_escaped(calve):
    calve.sql(ORDERS)
    name = 'a "b"\\c\nd} 1'
    rule = json.dumps({"unique": "id", "name": name})
    text = calve.run("check", "db.t", *rules(calve, rule), "--prometheus", code=3).stdout
    label = r'(\w+)=("(?:[^"\\\n]|\\["\\n])*")'
    samples = {}
    for line in text.splitlines():
        if not line.startswith(("# HELP calve_", "# TYPE calve_")):
            assert re.fullmatch(rf"\w+\{{{label}(,{label})*\}} [-0-9.]+", line)
            labels = [json.loads(value) for _, value in re.findall(label, line)]
            samples[line.split("{")[0], *labels] = float(line.split()[-1])
    assert samples["calve_check_rule_violations", "db.t", name] == 2
    assert samples["calve_check_ok", "db.t"] == 0
    assert samples["calve_dead_row_share", "db.t"] == 0.166667


def test_enforced_rules_refuse_a_commit_and_leave_nothing_behind(calve):
    two_files(calve)
    stored = rules(calve, "unique: id", "row_count: {min: 3}", "freshness: {max_age: 0s}")
    calve.run("check", "db.t", *stored, "--enforce")
    before = set(calve.warehouse.rglob("*"))
    for statement, rule in [
        ("INSERT INTO db.t VALUES (3, 0)", "unique(id)"),
        ("DELETE FROM db.t WHERE id = 1", "row_count"),
        ("BEGIN; UPDATE db.t SET id = 7; COMMIT", "unique(id)"),
        ("ALTER TABLE db.t DROP COLUMN id", "unique(id)"),
    ]:
        assert f"rule {rule}" in calve.fails("sql", statement)
    assert set(calve.warehouse.rglob("*")) == before
    calve.sql("BEGIN; INSERT INTO db.t VALUES (3, 0); DELETE FROM db.t WHERE g = 2; COMMIT")
    calve.sql("ALTER TABLE db.t UNSET TBLPROPERTIES ('calve.check.enforce'); INSERT INTO db.t VALUES (3, 0)")
    assert ("rule", "unique(id)") in found(calve)
    assert "unique(id)" in calve.fails("check", "db.t", *stored, "--enforce")


@pytest.mark.parametrize("enforced", ["before", "meanwhile"])
def test_two_racing_writers_cannot_break_a_rule_between_them(calve, enforced):
    two_files(calve)

    def enforce():
        calve.run("check", "db.t", *rules(calve, "unique: id"), "--enforce")

    def rival():
        calve.sql("INSERT INTO db.t VALUES (9, 0)")
        if enforced == "meanwhile":
            enforce()

    if enforced == "before":
        enforce()
    result = race(calve, ["import", "db.t", GATE], [{"id": 9, "g": 1}], rival)
    assert result.returncode == 1, result
    assert "unique(id)" in result.stderr
    assert calve.column("SELECT g FROM db.t WHERE id = 9") == [0]


def test_prometheus_is_never_dropped_for_another_format(calve):
    calve.sql("CREATE TABLE db.t (id INT)")
    assert "--prometheus" in calve.fails("check", "db.t", "--prometheus", "--format", "csv", code=2)


@pytest.mark.parametrize("command", ["convert-deletes", "compact", "rewrite-manifests"])
def test_maintenance_is_no_change_to_the_rules(calve, command):
    two_files(calve)
    calve.run("delete-keys", "db.t", calve.write_jsonl("k.jsonl", [{"id": 1}]), "--key", "id")
    calve.run("check", "db.t", *rules(calve, "row_count: {min: 9}", "freshness: {max_age: 1d}"), "--store")
    document = json.loads(metadata_file(calve).read_text())
    for entry in document["snapshots"] + document["snapshot-log"]:
        entry["timestamp-ms"] -= 2 * 86400 * 1000
    document["properties"]["calve.check.enforce"] = "true"  # as if another engine had broken the first rule
    edit_metadata(calve, **document)
    assert calve.run("--format", "json", command, "db.t").json()["committed"]
    assert found(calve) == [("rule", "row_count"), ("rule", "freshness")]
