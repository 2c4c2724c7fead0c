"""Whichever way a statement rewrites a file, the same rows come out, and no removed value does."""

import random
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peers.spelling import assert_same_rows

PAGE_ROWS = "write.parquet.page-row-limit"
CODEC = "write.parquet.compression-codec"


def data_files(calve, table):
    return [calve.cwd / path for path in calve.column(f"SELECT file_path FROM {table}.data_files")]


def random_rows(rng, secret_ids):
    """Only the rows of `secret_ids` hold "SECRET", which sorts below and above the rest of its columns."""

    def row(i):
        def text(common):
            if i in secret_ids:
                return f"{rng.choice('!~')}SECRET{i}"
            return None if rng.random() < 0.1 else f"v{rng.randrange(common)}"

        return {
            "id": i,
            "few": text(4),
            "many": text(10**9),
            "number": rng.choice([None, rng.random()]),
            "items": rng.choice([None, [text(9) for _ in range(rng.randrange(4))]]),
            "inner": rng.choice([None, {"a": text(9), "b": rng.randrange(3)}]),
        }

    return [row(i) for i in range(rng.randrange(300, 600))]


@pytest.mark.parametrize("seed", range(4))
def test_a_splice_and_a_full_rewrite_agree_and_keep_no_removed_value(calve, seed):
    rng = random.Random(seed)
    start = rng.randrange(200)
    masked, keyed, updated, *deleted = secret_ids = sorted(
        {*rng.sample(range(300), 8), *range(start, start + 70)}
    )
    rows = random_rows(rng, set(secret_ids))
    pq.write_table(pa.Table.from_pylist(rows), calve.cwd / "rows.parquet")
    calve.write_jsonl("keys.jsonl", [{"id": keyed}])
    blank = {"few": "x", "many": "x", "items": None, "inner": None}
    expected = [
        row | blank if row["id"] == updated else row
        for row in rows
        if row["id"] not in {masked, keyed, *deleted}
    ]
    properties = (
        f"'format-version'='{2 + seed % 2}', 'write.parquet.page-version'='v{1 + seed // 2}', "
        f"'{PAGE_ROWS}'='{rng.randrange(7, 40)}', 'write.parquet.bloom-filter-enabled.column.many'='true'"
    )

    # A change of codec rules out a splice. Both tables end uncompressed, so that their bytes can be searched.
    groups = {}
    for table, codec in [("db.spliced", "uncompressed"), ("db.full", "snappy")]:
        calve.sql(
            f"CREATE TABLE {table} TBLPROPERTIES ({properties}, '{CODEC}'='{codec}') "
            "AS SELECT * FROM 'rows.parquet';"
            f"ALTER TABLE {table} SET TBLPROPERTIES ('{CODEC}'='uncompressed', "
            "'write.parquet.row-group-size-bytes'='1');"
            f"DELETE FROM {table} WHERE id = {masked}",
            *["--mode", "merge-on-read"],
        )
        assert b"SECRET" in data_files(calve, table)[0].read_bytes()
        calve.run("delete-keys", table, "keys.jsonl", "--key", "id")
        calve.sql(f"DELETE FROM {table} WHERE id IN ({', '.join(map(str, deleted))})")
        groups[table] = sum(pq.read_metadata(path).num_row_groups for path in data_files(calve, table))
        calve.sql(
            f"UPDATE {table} SET few = 'x', many = 'x', items = NULL, `inner` = NULL WHERE id = {updated}"
        )
        paths = data_files(calve, table)
        assert not any(b"SECRET" in path.read_bytes() for path in paths)
        stored = [row for path in paths for row in pq.read_table(path, columns=list(rows[0])).to_pylist()]
        assert_same_rows(stored, expected)
    # A splice keeps its source's row groups, whatever the table now asks for, so the paths did differ.
    assert groups["db.spliced"] == 1 < groups["db.full"]

    lineage = ", _row_id" if seed % 2 else ""
    spliced, full = (calve.sql(f"SELECT *{lineage} FROM {table} ORDER BY id") for table in groups)
    assert spliced == full


REWRITES = {
    "delete": ["sql", "DELETE FROM db.t WHERE id = 0"],
    "update": ["sql", "UPDATE db.t SET n = 1 WHERE id < 3"],
    "update on read": ["sql", "UPDATE db.t SET n = 1 WHERE id < 3", "--mode", "merge-on-read"],
    "merge": ["sql", "MERGE INTO db.t t USING range(3) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 2"],
    "new spec": ["sql", "ALTER TABLE db.t ADD PARTITION FIELD bucket(2, id); UPDATE db.t SET n = 3"],
    "sorted": ["sql", "ALTER TABLE db.t WRITE ORDERED BY id DESC; INSERT OVERWRITE db.t SELECT * FROM db.t"],
    "to Avro": [
        "sql",
        "ALTER TABLE db.t SET TBLPROPERTIES ('write.format.default'='avro'); UPDATE db.t SET n = 4",
    ],
    "from Avro": [
        "sql",
        "ALTER TABLE db.t SET TBLPROPERTIES ('write.format.default'='parquet'); UPDATE db.t SET n = 5",
    ],
}


def test_variants_and_shapes_survive_every_kind_of_rewrite(calve):
    documents = [0, {"a": [1, "two", None], "b": {"c": 1.5}}, "text", None, [], 7]
    points = [None if i == 2 else f"0101000000{i:016x}0000000000000040" for i in range(6)]
    rows = [
        {"id": i, "v": v, "l": [v], "g": g, "h": g}
        for i, (v, g) in enumerate(zip(documents, points, strict=True))
    ]
    calve.sql(
        "CREATE TABLE db.t (id INT, n INT, v VARIANT, l ARRAY<VARIANT>, g GEOMETRY, h GEOGRAPHY, u UNKNOWN) "
        "TBLPROPERTIES ('format-version'='3')"
    )
    calve.run("import", "db.t", calve.write_jsonl("rows.jsonl", rows))

    def stored():
        """The variants' own bytes, which their JSON would not show."""
        calve.run("sql", "SELECT v, l FROM db.t WHERE id > 0 ORDER BY id", "--output", "out.parquet")
        return pq.read_table(calve.cwd / "out.parquet").to_pylist()

    before = stored()
    for name, words in REWRITES.items():
        calve.run(*words, "--verify", "full")
        assert calve.sql("SELECT id, v, l, g, h FROM db.t ORDER BY id") == rows[1:], name
        assert stored() == before, name


def adopt(calve, path, columns, codec):
    calve.sql(f"CREATE TABLE db.t ({columns}) TBLPROPERTIES ('{CODEC}'='{codec}')")
    calve.run("add-files", "db.t", path)


def categories_by_pyarrow(path, rows):
    table = pa.Table.from_pylist(rows)
    table = table.set_column(1, "name", table["name"].dictionary_encode())
    pq.write_table(table, path, row_group_size=2048, compression="none")


def categories_by_duckdb(path, rows):
    with duckdb.connect() as db:
        db.register("given", pa.Table.from_pylist(rows))
        db.execute("CREATE TYPE names AS ENUM (SELECT DISTINCT name FROM given WHERE name IS NOT NULL)")
        db.sql("SELECT id, name::names AS name FROM given").write_parquet(
            str(path), row_group_size=2048, compression="uncompressed"
        )


@pytest.mark.parametrize("write", [categories_by_pyarrow, categories_by_duckdb])
def test_a_removed_category_leaves_the_row_groups_that_listed_it_and_never_used_it(calve, write):
    rows = [{"id": i, "name": "SECRET" if i == 5 else f"name {i % 3}"} for i in range(3 * 2048)]
    rows += [{"id": i, "name": None} for i in range(3 * 2048, 4 * 2048)]
    path = calve.cwd / "categories.parquet"
    write(path, rows)
    last = pq.read_metadata(path).row_group(2).column(1)
    assert b"SECRET" in path.read_bytes()[last.dictionary_page_offset : last.data_page_offset]
    adopt(calve, path, "id BIGINT, name STRING", "uncompressed")

    calve.sql("DELETE FROM db.t WHERE id IN (5, 3000)")
    [spliced] = data_files(calve, "db.t")
    assert pq.read_metadata(spliced).num_row_groups == 4
    assert b"SECRET" not in spliced.read_bytes()
    kept = [row for row in rows if row["id"] not in (5, 3000)]
    assert pq.read_table(spliced).to_pylist() == kept
    assert duckdb.read_parquet(str(spliced)).fetchall() == [(row["id"], row["name"]) for row in kept]


def test_a_splice_does_not_adopt_the_bounds_of_a_writer_that_got_them_wrong(calve):
    """The first parquet-cpp ordered the bytes of negative decimals wrongly."""
    amounts = [Decimal(-i) for i in range(2000, 0, -1)]
    path = calve.cwd / "old.parquet"
    table = pa.table({"id": range(2000), "d": pa.array(amounts, pa.decimal128(38, 0))})
    pq.write_table(table, path, row_group_size=1000, compression="gzip", use_dictionary=False)
    writer = pq.read_metadata(path).created_by.encode()
    true, untrue = (bound.to_bytes(16, signed=True) for bound in (-2000, -1500))
    old_writer = b"parquet-cpp version 1.5.1".ljust(len(writer))
    path.write_bytes(path.read_bytes().replace(true, untrue).replace(writer, old_writer))
    assert pq.read_metadata(path).row_group(0).column(1).statistics.min == -1500
    adopt(calve, path, "id BIGINT, d DECIMAL(38, 0)", "gzip")
    assert calve.column("SELECT id FROM db.t WHERE d = -1999") == [1]

    calve.sql("DELETE FROM db.t WHERE id = 1999")
    [spliced] = data_files(calve, "db.t")
    assert pq.read_metadata(spliced).num_row_groups == 2
    assert pq.read_metadata(spliced).row_group(0).column(1).statistics.min == -2000
    assert calve.column("SELECT id FROM db.t WHERE d = -1999") == [1]


@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        ("int32", -(2**31), 2**31 - 1),
        ("int64", -(2**63), 2**63 - 1),
        ("int64", -7, 10**6),
        ("float64", -7, 1e6),
    ],
)
def test_a_merge_of_many_keys_reaches_the_files_of_the_lowest_and_the_highest(calve, kind, low, high):
    """So many keys prune files by their range, and each end has a file to itself."""

    def write(name, keys, notes):
        pq.write_table(pa.table({"k": pa.array(keys, kind), "note": notes}), calve.cwd / name)

    for key in (low, 5, high):
        write("target.parquet", [key], ["old"])
        calve.run("import", "db.t", "target.parquet")
    keys = [None, *range(1, 30_000), high, None, low, *range(30_000, 60_000)]
    # The notes outgrow the room that the first of them suggest.
    notes = ["n" * (i // 1000) for i in range(len(keys))]
    write("source.parquet", keys, notes)
    calve.sql(
        "MERGE INTO db.t t USING 'source.parquet' s ON t.k = s.k "
        "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    found = [(row["k"], row["note"]) for row in calve.sql("SELECT * FROM db.t")]
    assert Counter(found) == Counter(zip(keys, notes, strict=True))
