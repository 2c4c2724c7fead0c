"""Statements whose keys, source, groups or output do not fit in the memory limit."""

import itertools
import json
import resource
import subprocess

import pytest

ROWS = 300_000
TIGHT = ["--memory-limit", "40MB", "--threads", 2]
TOTALS = "SELECT count(*) AS count, sum(id) AS ids, sum(n) AS ns, sum(length(s)) AS letters FROM db.t"


def totals(rows):
    return [{"count": len(rows), "ids": sum(rows), "ns": sum(rows.values()), "letters": 40 * len(rows)}]


def numbers(ids, n):
    source = f"range({ids.start}, {ids.stop}, {ids.step})"
    return f"SELECT id, {n} AS n, lpad(CAST(id AS STRING), 40, '0') AS s FROM {source}"


@pytest.mark.parametrize("version, mode", [(2, "copy-on-write"), (3, "merge-on-read")])
def test_an_upsert_a_merge_and_an_update_give_the_same_rows_in_little_memory(calve, version, mode):
    options = [*TIGHT, "--mode", mode]
    calve.sql(
        "CREATE TABLE db.t (id BIGINT, n INT, s STRING) PARTITIONED BY (bucket(3, id)) "
        f"TBLPROPERTIES ('format-version'='{version}'); INSERT INTO db.t {numbers(range(ROWS), 0)}",
        *options,
    )
    rows = dict.fromkeys(range(ROWS), 0)

    upserted = range(0, ROWS, 2)
    calve.run("sql", f"{numbers(upserted, 5)} UNION ALL {numbers(upserted, 1)}", "--output", "up.parquet")
    calve.run("upsert", "db.t", "up.parquet", "--key", "s", *options)
    rows |= dict.fromkeys(upserted, 1)
    assert calve.sql(TOTALS, *options) == totals(rows)

    source = range(ROWS // 4, ROWS + 1000)
    merge = (
        "MERGE INTO db.t t USING ({}) s ON t.s = s.s WHEN MATCHED AND t.id % 5 = 0 THEN DELETE "
        "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT * "
        "WHEN NOT MATCHED BY SOURCE AND t.id % 7 = 0 THEN DELETE"
    )
    again = range(source.start + 1, source.start + 2)
    repeating = merge.format(f"{numbers(source, 10)} UNION ALL {numbers(again, 10)}")
    assert "more than one source row" in calve.fails("sql", repeating, *options)
    calve.sql(merge.format(numbers(source, 10)), *options)
    kept = {key: n + 10 * (key in source) for key, n in rows.items() if key % (5 if key in source else 7)}
    rows = kept | dict.fromkeys(range(ROWS, source.stop), 10)
    assert calve.sql(TOTALS, *options) == totals(rows)

    calve.sql("UPDATE db.t SET id = -id WHERE id % 3 = 1", *options)
    assert calve.sql(TOTALS, *options) == totals({-k if k % 3 == 1 else k: n for k, n in rows.items()})


def test_that_limit_does_make_equality_deletes_spill(calve):
    calve.sql(f"CREATE TABLE db.t AS {numbers(range(ROWS), 0)}")
    calve.run("sql", numbers(range(0, ROWS, 2), 0), "--output", "keys.parquet")
    calve.run("delete-keys", "db.t", "keys.parquet", "--key", "s")
    nowhere = ["--temp-dir", calve.cwd / "absent"]
    assert calve.sql(TOTALS, *nowhere) == totals(dict.fromkeys(range(1, ROWS, 2), 0))
    assert "absent" in calve.fails("sql", TOTALS, *nowhere, *TIGHT)


# Small enough that a few hundred thousand rows go to disk.
TINY = ["--memory-limit", "20MB", "--threads", 2]


def parquet(calve, duckdb, name, query):
    """A plain file that both engines can name, and a DuckDB table of its rows."""
    duckdb.connection.execute(f"CREATE TABLE {name} AS {query}")
    duckdb.connection.execute(f"COPY {name} TO '{calve.cwd / name}.parquet' (ROW_GROUP_SIZE 20000)")


def differences(calve, duckdb, query, expected, *options):
    """The rows that only Calve's query or only DuckDB's has."""
    found = calve.cwd / "found.parquet"
    found.unlink(missing_ok=True)
    calve.run("sql", query, "--output", found, *options)
    ours, theirs = f"(FROM '{found}')", f"({expected})"
    return duckdb.sql(f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}) LIMIT 5")


def needs_disk(calve, *command):
    said = calve.fails(*command, *TINY, "--temp-dir", calve.cwd / "absent")
    return "a temporary file in" in said and "absent" in said


def scattered(count, start=0):
    """Each of `count` ids from `start` once, in an order that no statistics help with."""
    return f"(SELECT range * 7919 % {count} + {start} AS id FROM range({count}))"


UPSERT = "WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.j, s.n)"
JOINS = {
    "every clause": (
        "SELECT id AS k, 'j' || id % 3 AS j, id % 10 AS n",
        "t.k = s.k AND t.j = s.j AND t.n <> s.n WHEN MATCHED AND t.k % 5 = 0 THEN DELETE "
        f"{UPSERT} WHEN NOT MATCHED BY SOURCE AND t.k % 7 = 0 THEN DELETE",
    ),
    "keys that are mostly NULL": (
        "SELECT if(id % 4 = 0, id, NULL) AS k, 'new' AS j, 1::BIGINT AS n",
        f"t.k = s.k {UPSERT}",
    ),
    "one key that outgrows memory": (
        "SELECT if(id % 4 = 0, id, 200001) AS k, 'new' AS j, id AS n",
        "t.k = s.k AND s.n = t.k WHEN MATCHED THEN UPDATE SET j = s.j "
        "WHEN NOT MATCHED THEN INSERT VALUES (s.k, s.j, s.n)",
    ),
    "keys of two types": (
        "SELECT id::DOUBLE AS k, 'new' AS j, 1::BIGINT AS n",
        "t.k = s.k AND t.k % 13 <> 0 WHEN MATCHED THEN UPDATE SET j = s.j",
    ),
}


def load_target(calve, duckdb):
    parquet(calve, duckdb, "t", "SELECT range AS k, 'j' || range % 2 AS j, range % 9 AS n FROM range(300000)")
    calve.sql(
        "CREATE TABLE db.t PARTITIONED BY (bucket(3, k)) AS SELECT * FROM 't.parquet';"
        "DELETE FROM db.t WHERE k % 11 = 0",
        "--mode",
        "merge-on-read",
    )
    duckdb.connection.execute("DELETE FROM t WHERE k % 11 = 0")


@pytest.mark.parametrize("case", JOINS)
def test_a_merge_that_joins_on_disk_gives_the_rows_that_duckdb_does(calve, duckdb, case):
    columns, rest = JOINS[case]
    load_target(calve, duckdb)
    parquet(calve, duckdb, "s", f"{columns} FROM {scattered(500_000, 20_000)}")
    merge = f"MERGE INTO db.t t USING 's.parquet' s ON {rest}"
    assert needs_disk(calve, "sql", merge, "--dry-run")
    calve.sql(merge, *TINY)
    duckdb.connection.execute(f"MERGE INTO t USING s ON {rest}")
    assert differences(calve, duckdb, "SELECT * FROM db.t", "FROM t") == []


def test_two_source_rows_for_one_target_row_are_judged_alike_on_disk(calve, duckdb):
    load_target(calve, duckdb)
    parquet(calve, duckdb, "s", f"FROM {scattered(500_000, 1000)} UNION ALL VALUES (NULL), (7), (7)")
    merge = "MERGE INTO db.t t USING 's.parquet' s ON t.k = s.id WHEN MATCHED"
    assert "same target row, for k = 7" in calve.fails("sql", f"{merge} AND t.n >= 0 THEN DELETE", *TINY)
    (outcome,) = calve.sql(f"{merge} THEN DELETE", *TINY)
    (deleted,) = duckdb.connection.execute("DELETE FROM t WHERE k IN (FROM s)").fetchone()
    assert outcome["rows_deleted"] == deleted
    assert differences(calve, duckdb, "SELECT * FROM db.t", "FROM t") == []


@pytest.mark.parametrize(
    "where",
    [
        "k IN (SELECT id FROM {})",
        "n < 8 AND (k, j) IN (SELECT id, j FROM {}) AND k NOT IN (SELECT 5002)",
        "EXISTS (SELECT 1 FROM {} s WHERE s.id = t.k AND s.id % 10 <> 4 AND t.n > 0)",
    ],
)
def test_a_delete_takes_more_keys_from_a_subquery_than_fit_in_memory(calve, duckdb, where):
    load_target(calve, duckdb)
    calve.sql("ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode'='merge-on-read')")
    keys = f"SELECT nullif(id // 2 * 2, 9000) AS id, 'j' || id % 3 % 2 AS j FROM {scattered(900_000, 5000)}"
    parquet(calve, duckdb, "s", keys)
    delete = "DELETE FROM db.t AS t WHERE " + where.format("'s.parquet'")
    assert needs_disk(calve, "sql", delete, "--dry-run")
    (outcome,) = calve.sql(delete, *TINY)
    (deleted,) = duckdb.connection.execute(f"DELETE FROM t WHERE {where.format('s')}").fetchone()
    assert (outcome["rows_deleted"], outcome["data_files_removed"]) == (deleted, 0)
    assert differences(calve, duckdb, "SELECT * FROM db.t", "FROM t") == []


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM db.t WHERE id NOT IN ({})",
        "DELETE FROM db.t WHERE id = 1 OR id IN ({})",
        "UPDATE db.t SET id = 0 WHERE id IN ({})",
    ],
)
def test_any_other_subquery_with_too_many_keys_is_refused_in_favour_of_merge(calve, statement):
    calve.sql("CREATE TABLE db.t AS SELECT id FROM range(-3, 3)")
    said = calve.fails("sql", statement.format("SELECT id FROM range(3000000)"), *TINY)
    assert "MERGE INTO table USING (subquery)" in said and "memory limit of 20 MB" in said
    assert calve.column("SELECT id FROM db.t") == list(range(-3, 3))


def test_a_source_that_is_clustered_like_its_target_needs_no_disk(calve):
    calve.sql("CREATE TABLE db.t AS SELECT id FROM range(600000)")
    merge = "MERGE INTO db.t t USING range(1000, 600000) s ON t.id = s.id WHEN MATCHED THEN DELETE"
    calve.sql(merge, *TINY, "--temp-dir", calve.cwd / "absent")
    assert calve.sql("SELECT count(*) AS n, max(id) AS top FROM db.t") == [{"n": 1000, "top": 999}]


def test_wide_rows_fit_in_a_limit_that_one_usual_batch_for_each_thread_would_not(calve):
    options = ["--memory-limit", "48MB", "--threads", 4]
    wide = "SELECT id, 0 AS n, lpad(CAST(id AS STRING), 2000, 'x') AS s FROM range({}, {})"
    calve.sql(f"CREATE TABLE db.t AS {wide.format(0, 20_000)}", *options)
    calve.run("sql", wide.format(10_000, 30_000), "--output", "s.parquet", *options)
    calve.sql(
        "MERGE INTO db.t t USING 's.parquet' s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT *;"
        "UPDATE db.t SET s = concat(s, '!') WHERE id % 2 = 0; DELETE FROM db.t WHERE s LIKE '%7'",
        *options,
    )
    calve.run("sql", "SELECT * FROM db.t", "--output", "all.parquet", *options)
    ids = [i for i in range(30_000) if i % 10 != 7]
    expected = {"count": len(ids), "ids": sum(ids), "ns": 9000, "letters": 2000 * len(ids) + 15_000}
    assert calve.sql(TOTALS.replace("db.t", "'all.parquet'"), *options) == [expected]


GROUPINGS = [
    "SELECT a, b, count(*), count(x), sum(id), sum(d), avg(x), min(s), max(x), max(id) FROM {} GROUP BY a, b",
    "SELECT DISTINCT s, z FROM {}",
    "SELECT count(DISTINCT s), sum(DISTINCT a), min(s), count(*) FROM {}",
    "SELECT b, count(DISTINCT id), count(DISTINCT z), sum(x) FROM {} GROUP BY b",
    "SELECT a, count(DISTINCT s), max(s) FROM {} GROUP BY a",
]


def test_groups_and_distinct_values_that_go_to_disk_are_those_that_duckdb_finds(calve, duckdb):
    parquet(
        calve,
        duckdb,
        "g",
        "SELECT id, nullif(id % 90000, 5) AS a, 'b' || id % 4 AS b, if(id % 3 = 0, NULL, id / 4) AS x, "
        "(id / 100)::DECIMAL(20, 2) AS d, if(id % 5 = 0, NULL, md5((id % 130000)::TEXT)) AS s, "
        f"if(id < 130000, 0.0::DOUBLE, -(0.0::DOUBLE)) AS z FROM {scattered(200_000)}",
    )
    calve.sql("CREATE TABLE db.g PARTITIONED BY (bucket(4, id)) AS SELECT * FROM 'g.parquet'")
    for query in GROUPINGS:
        assert needs_disk(calve, "sql", query.format("db.g")), query
        assert differences(calve, duckdb, query.format("db.g"), query.format("g"), *TINY) == [], query


def test_the_verifier_agrees_with_the_scan_when_both_apply_equality_deletes_on_disk(calve, duckdb):
    parquet(calve, duckdb, "t", "SELECT nullif(range, 3) AS k, 0 AS n FROM range(1200000)")
    parquet(calve, duckdb, "gone", "SELECT nullif(range, 3) AS k FROM range(0, 1200000, 3)")
    parquet(calve, duckdb, "back", "SELECT range AS k, 1 AS n FROM range(0, 1200000, 30)")
    (loaded,) = calve.rows("import", "db.t", "t.parquet")
    calve.run("delete-keys", "db.t", "gone.parquet", "--key", "k")
    # The changelog finds live rows by the verifier's code alone.
    changes = ["changes", "db.t", "--from", loaded["snapshot_id"], "--format", "csv"]
    assert needs_disk(calve, *changes)
    deleted = f"SELECT k FROM '{calve.write('changes.csv', calve.run(*changes, *TINY).stdout)}'"
    assert duckdb.sql(f"({deleted} EXCEPT ALL FROM gone) UNION ALL (FROM gone EXCEPT ALL {deleted})") == []
    calve.run("upsert", "db.t", "back.parquet", "--key", "k")
    calve.run("compact", "db.t", *TINY)
    expected = "FROM t WHERE k % 3 <> 0 UNION ALL FROM back"
    assert differences(calve, duckdb, "SELECT * FROM db.t", expected) == []


@pytest.mark.parametrize(
    "statement",
    [
        "MERGE INTO db.t t USING 's.parquet' s ON t.k = s.id WHEN MATCHED THEN DELETE",
        "INSERT INTO db.t SELECT id, 'new', count(*) FROM 's.parquet' GROUP BY id",
    ],
)
def test_a_spill_that_cannot_be_written_is_a_clear_error_and_changes_nothing(calve, duckdb, statement):
    load_target(calve, duckdb)
    parquet(calve, duckdb, "s", f"FROM {scattered(500_000)}")
    temp = calve.cwd / "temp"
    temp.mkdir()
    before = sorted(calve.warehouse.rglob("*")), calve.rows("history", "db.t")
    failed = subprocess.run(
        [calve.binary, "sql", statement, *map(str, TINY), "--temp-dir", temp],
        cwd=calve.cwd,
        env=calve.environment(),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20)),
    )
    assert failed.returncode == 1
    assert f"writing a temporary file in {temp}: File too large" in failed.stderr
    assert (sorted(calve.warehouse.rglob("*")), calve.rows("history", "db.t")) == before
    assert not list(temp.iterdir())


def test_a_grouping_on_disk_fails_cleanly_or_is_right_wherever_its_files_fail(faulty):
    query = (
        "SELECT count(*), sum(n) FROM (SELECT count(DISTINCT id) AS n FROM range(30000) GROUP BY id % 20000)"
    )
    options = ["--memory-limit", "8MB", "--threads", 1, "--format", "csv"]
    for power in itertools.count():
        result = faulty.with_env(CALVE_FAULT=f"io:{round(1.7**power)}").attempt("sql", query, *options)
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "a temporary file in" in result.stderr, result
    assert power > 8 and result.stdout.split()[-1] == "20000,30000"


def test_metadata_that_would_outgrow_the_limit_once_parsed_is_refused_by_name(calve):
    calve.sql("CREATE TABLE db.t AS SELECT 1 AS id")
    path = max(calve.warehouse.rglob("*.metadata.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"unknown": [{}] * 150_000}))
    assert path.stat().st_size < 1 << 20
    said = calve.fails("sql", "SELECT * FROM db.t", *TINY)
    assert path.name in said and "memory limit of 20 MB" in said
    assert calve.column("SELECT * FROM db.t", "--memory-limit", "100MB") == [1]
