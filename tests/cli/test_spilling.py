"""Changes whose keys, source or output do not fit in the memory limit."""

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
