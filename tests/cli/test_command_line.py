"""Arguments, output formats and exit codes."""

import csv
import io
import re
import shlex
import subprocess

import pyarrow.parquet as pq
import pytest

from peers import places


@pytest.fixture
def table(calve):
    calve.sql("CREATE TABLE db.t (id INT, s STRING); INSERT INTO db.t VALUES (1, 'a'), (2, NULL), (3, '')")


def ids(calve):
    return calve.column("SELECT id FROM db.t ORDER BY id")


def popen(calve, *args, **streams):
    return subprocess.Popen([calve.binary, *args], cwd=calve.cwd, env=calve.environment(), **streams)


@pytest.mark.parametrize(
    ("args", "phrase"),
    [
        ([], "Usage"),
        (["frobnicate"], "frobnicate"),
        (["--to", "1", "rollback", "db.t"], "--to"),
        (["list", "--nope"], "--nope"),
        (["list", "-x"], "-x"),
        (["list", "a", "b"], "[NAMESPACE]"),
        (["describe"], "TABLE"),
        (["list", "--format"], "needs a value"),
        (["list", "--format", "xml"], "xml"),
        (["list", "--format", "csv", "--format", "json"], "twice"),
        (["list", "--warehouse", "--dry-run"], "needs a value"),
        (["list", "--warehouse", ""], "empty"),
        (["list", "--dry-run=false"], "no value"),
        (["list", "--mode", "fast"], "merge-on-read"),
        (["list", "--threads", "-1"], "threads"),
        (["list", "--memory-limit", "512"], "1MB"),
        (["list", "--memory-limit", "99999999999TB"], "512MB"),
        (["sql", "DELETE FROM db.t", "WHERE id = 1"], "one quoted argument"),
        (["sql", "CREATE TABLE db.t (id INT)", "--output", "rows.xlsx"], ".parquet"),
        (["rollback", "db.t"], "--to"),
        (["rollback", "db.t", "--to", "yesterday"], "yesterday"),
    ],
)
def test_wrong_usage_is_exit_2_and_touches_nothing(calve, args, phrase):
    result = calve.run(*args, code=2)
    assert phrase in result.stderr
    assert result.stdout == ""
    assert not calve.warehouse.exists()


def test_every_command_has_help_whose_examples_use_real_options(calve):
    commands = calve.run("__complete", "").stdout.split()
    assert {"sql", "list", "describe", "history", "rollback"} <= set(commands)
    overview = calve.run("--help").stdout
    for command in commands:
        assert f"\n  {command} " in overview
        examples = re.findall(r"^  (?:.*\| )?calve (.*)", calve.run(command, "--help").stdout, re.MULTILINE)
        assert examples, command
        for example in examples:
            calve.run("--help", *shlex.split(example.split(" | ")[0]))


def test_the_man_page_has_every_global_option(calve):
    page = (places.ROOT / "cli" / "calve.1").read_text().replace("\\-", "-")
    options = calve.run("__complete", "-").stdout.split()
    assert "--warehouse" in options
    assert [option for option in options if option not in page] == []


def test_statements_come_from_an_argument_a_file_or_standard_input(calve):
    text = "-- a comment\nSELECT 1 AS n;\nSELECT 2 AS n"
    calve.write("script.sql", "\ufeff" + text)
    expected = [{"n": 1}, {"n": 2}]
    assert calve.rows("sql", text) == expected
    assert calve.rows("sql", "-f", "script.sql") == expected
    assert calve.run("sql", "--format=jsonl", stdin=text).rows() == expected
    assert "absent.sql" in calve.fails("sql", "-f", "absent.sql")


def test_a_script_with_a_nul_or_a_syntax_error_runs_nothing(calve, table):
    assert "NUL" in calve.fails("sql", stdin="DELETE FROM db.t\0 WHERE id = 1")
    calve.fails("sql", "DELETE FROM db.t; SELEC 1")
    assert ids(calve) == [1, 2, 3]


def test_json_is_one_document_whatever_runs(calve, table):
    def document(text, code=0):
        return calve.run("sql", text, "--format", "json", code=code).json()

    assert document("SELECT id FROM db.t WHERE id > 9") == []
    assert document("SELECT id FROM db.t ORDER BY id LIMIT 2") == [{"id": 1}, {"id": 2}]
    assert document("CREATE NAMESPACE other") == {}
    assert document("") == []
    change, rows = document("DELETE FROM db.t WHERE id = 1; SELECT count(*) AS n FROM db.t")
    assert (change["rows_deleted"], change["verified"], rows) == (1, True, [{"n": 2}])
    assert change["snapshot_id"] == calve.rows("history", "db.t")[-1]["snapshot_id"]
    assert document("SELECT 1 AS n; SELECT * FROM db.absent", code=1) == [[{"n": 1}]]


def test_summaries_go_to_standard_error_unless_quiet(calve, table):
    result = calve.run("sql", "DELETE FROM db.t WHERE id = 1")
    assert result.stdout == "1 row deleted\n"
    assert result.stderr.startswith("Committed snapshot")
    assert calve.run("sql", "DELETE FROM db.t WHERE id = 2", "--quiet").stderr == ""


def test_a_dry_run_has_estimates_and_no_snapshot(calve, table):
    (report,) = calve.sql("DELETE FROM db.t WHERE id = 1", "--dry-run")
    assert (report["snapshot_id"], report["rows_deleted"], report["committed"]) == (None, 1, False)
    assert report["files_matched"] == 1
    assert ids(calve) == [1, 2, 3]


def test_a_transaction_left_open_is_rolled_back(calve, table):
    assert "rolled back" in calve.fails("sql", "BEGIN; DELETE FROM db.t WHERE id = 1")
    calve.fails("sql", "BEGIN; DELETE FROM db.t WHERE id = 1; SELECT 1 / (id - id) FROM db.t; COMMIT")
    assert ids(calve) == [1, 2, 3]


def test_tables_align_by_width_and_escape_control_characters(calve):
    rows = r"('日本語', 1), ('e\u0301', 22), ('a\nb\u001b[2J', NULL), ('\u202e', -3)"
    assert calve.run("sql", f"SELECT * FROM VALUES {rows} AS v(s, n)").stdout.splitlines() == [
        "s               n",
        "-----------  ----",
        "日本語          1",
        "e\u0301              22",
        "a\\nb\\x1b[2J  NULL",
        "\\u202e         -3",
    ]


def test_messages_escape_control_characters(calve):
    message = calve.fails("sql", "-f", "\x1b]0;title\x07")
    assert "\x1b" not in message
    assert "\\x1b]0;title\\x07" in message
    assert calve.fails("sql", "-f", "\u061c\u200e\u200f\u202e\u2066").isascii()


def test_csv_guards_text_cells_and_leaves_numbers(calve):
    texts = ["=1+1", "+1", "-1", "@x", " =1", "\tx", "＝1", "a;=1", 'say "hi",\nbye', "plain"]
    query = "SELECT " + ", ".join(f"'{text}' AS c{i}" for i, text in enumerate(texts)) + ", -1.5 AS `=n`"

    def cells(*options):
        return list(csv.reader(io.StringIO(calve.run("sql", query, "--format", "csv", *options).stdout)))

    header, row = cells()
    assert row == ["'" + text for text in texts[:7]] + [*texts[7:], "-1.5"]
    assert header[-1] == "'=n"
    header, row = cells("--raw")
    assert (header[-1], row) == ("=n", [*texts, "-1.5"])


def test_csv_tells_null_from_empty_text(calve, table):
    assert (
        calve.run("sql", "SELECT * FROM db.t ORDER BY id", "--format", "csv").stdout
        == 'id,s\n1,a\n2,\n3,""\n'
    )


def test_output_writes_the_last_statement_in_the_format_of_its_name(calve, table):
    for name in ("rows.parquet", "rows.csv", "rows.jsonl"):
        calve.write(name, "older")
        assert calve.rows("sql", "SELECT 7 AS n; SELECT * FROM db.t WHERE id < 3", "-o", name) == [{"n": 7}]
    assert pq.read_table(calve.cwd / "rows.parquet").to_pylist() == ROWS
    assert (calve.cwd / "rows.csv").read_text() == "id,s\n1,a\n2,\n"
    assert (calve.cwd / "rows.jsonl").read_text() == '{"id":1,"s":"a"}\n{"id":2,"s":null}\n'


ROWS = [{"id": 1, "s": "a"}, {"id": 2, "s": None}]


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_a_failing_query_leaves_the_older_output_file(calve, name):
    path = calve.write(name, "older")
    assert "zero" in calve.fails("sql", "SELECT 1 / (id - 50000) FROM range(60000)", "--output", name)
    assert (path.read_text(), list(calve.cwd.iterdir())) == ("older", [path])


def test_output_keeps_the_permissions_of_the_file_that_it_replaces(calve):
    path = calve.write("rows.csv", "older")
    path.chmod(0o600)
    calve.run("sql", "SELECT 1 AS n", "--output", "rows.csv")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("n\n1\n", 0o600)


def test_a_closed_pipe_is_quiet_and_the_script_goes_on(calve, table):
    text = "SELECT * FROM range(1000000000000); DELETE FROM db.t WHERE id = 1"
    with popen(calve, "-q", "sql", text, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"id"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert ids(calve) == [2, 3]


def test_a_full_output_fails_a_query_but_not_a_commit(calve, table):
    for text, code, phrase in [("SELECT 1", 1, b"No space"), ("DELETE FROM db.t", 0, b"was committed")]:
        with (
            open("/dev/full", "w") as full,
            popen(calve, "sql", text, stdout=full, stderr=subprocess.PIPE) as p,
        ):
            assert phrase in p.stderr.read()
            assert p.wait() == code
    assert ids(calve) == []
