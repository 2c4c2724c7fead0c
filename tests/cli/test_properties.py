"""Each table property for writing is honoured, as other readers see it, or refused by name."""

import pyarrow.parquet as pq
import pytest

from peers.spelling import assert_same_rows

PAGE_TYPES = {0: "v1", 2: "dictionary", 3: "v2"}
ROWS = (
    "SELECT id, if(id % 3 = 0, NULL, 's' || id % 7) AS s, id % 2 = 0 AS b, CAST(NULL AS INT) AS n, "
    "if(id % 5 = 0, NULL, array(id, NULL)) AS l FROM range(100)"
)


def first_page_types(path):
    """A page's header starts with its type, as a zigzag number after the field's own byte."""
    content, group = path.read_bytes(), pq.read_metadata(path).row_group(0)
    return {PAGE_TYPES[content[group.column(i).data_page_offset + 1] >> 1] for i in range(group.num_columns)}


def only_file(calve, kind="data_files"):
    (path,) = calve.column(f"SELECT file_path FROM db.t.{kind}")
    return calve.cwd / path


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "zstd"])
def test_version_2_pages_are_written_and_spliced(calve, duckdb, codec):
    calve.sql(
        "CREATE TABLE db.t TBLPROPERTIES ('write.parquet.page-version'='v2', "
        "'write.parquet.page-row-limit'='30', "
        f"'write.parquet.compression-codec'='{codec}', 'write.delete.parquet.page-version'='v1') AS {ROWS}"
    )
    rows = calve.sql(ROWS)
    assert first_page_types(only_file(calve)) == {"v2"}
    assert pq.read_table(only_file(calve)).to_pylist() == rows

    calve.sql("DELETE FROM db.t WHERE id IN (1, 70)")
    rows = [row for row in rows if row["id"] not in (1, 70)]
    assert first_page_types(only_file(calve)) == {"v2"}
    assert pq.read_table(only_file(calve)).to_pylist() == rows

    calve.sql("DELETE FROM db.t WHERE id = 0", "--mode", "merge-on-read")
    assert first_page_types(only_file(calve, "delete_files")) == {"v1"}
    assert_same_rows(duckdb.rows("db.t"), rows[1:])


def test_sort_columns_get_bounds_unless_their_own_setting_says_not(calve, pyiceberg):
    calve.sql(
        "CREATE TABLE db.t (a STRING, b INT, c INT, d INT) TBLPROPERTIES "
        "('write.metadata.metrics.default'='none', 'write.metadata.metrics.column.c'='counts');"
        "ALTER TABLE db.t WRITE ORDERED BY a, bucket(4, b), c;"
        "INSERT INTO db.t VALUES (repeat('m', 20), 1, 1, 1), (repeat('a', 20), 2, 2, 2), ('z', 3, 3, 3)"
    )
    for highest in (b"z", b"m" * 15 + b"n"):
        (task,) = pyiceberg.table("db.t").scan().plan_files()
        assert dict(task.file.lower_bounds) == {1: b"a" * 16}
        assert dict(task.file.upper_bounds) == {1: highest}
        assert set(task.file.value_counts) == {1, 3}
        calve.sql("DELETE FROM db.t WHERE d = 3")


def test_partitions_are_summarised_up_to_the_limit(calve):
    calve.sql(
        "CREATE TABLE db.t (id INT, p STRING) PARTITIONED BY (p) "
        "TBLPROPERTIES ('write.summary.partition-limit'='2');"
        "INSERT INTO db.t VALUES (1, 'a/b'), (2, 'a/b'), (3, NULL);"
        "INSERT INTO db.t VALUES (4, 'x'), (5, 'y'), (6, 'z'); DELETE FROM db.t WHERE id = 1"
    )
    two, three, one = calve.column("SELECT summary FROM db.t.snapshots ORDER BY committed_at")

    def counts(summary):
        return {
            key: {name: n for name, n in (part.split("=") for part in value.split(",")) if "records" in name}
            for key, value in summary.items()
            if key.startswith("partitions.")
        }

    assert counts(two) == {
        "partitions.p=a%2Fb": {"added-records": "2"},
        "partitions.p=null": {"added-records": "1"},
    }
    assert counts(one) == {"partitions.p=a%2Fb": {"added-records": "1", "deleted-records": "2"}}
    assert (counts(three), three["changed-partition-count"]) == ({}, "3")
    assert ["partition-summaries-included" in summary for summary in (two, three)] == [True, False]


@pytest.mark.parametrize(
    "key", ["write.location-provider.impl", "write.py-location-provider.impl", "write.folder-storage.path"]
)
def test_files_are_not_placed_by_a_guess(calve, key):
    calve.sql(f"CREATE TABLE db.t (id INT) TBLPROPERTIES ('{key}'='elsewhere')")
    assert key in calve.fails("sql", "INSERT INTO db.t VALUES (1)")
    calve.sql(f"ALTER TABLE db.t UNSET TBLPROPERTIES ('{key}'); INSERT INTO db.t VALUES (1)")


@pytest.mark.parametrize(
    "key, value",
    [
        ("write.parquet.page-version", "v3"),
        ("write.parquet.dict-size-bytes", "0"),
        ("write.delete.parquet.page-size-bytes", "1MB"),
        ("write.manifest.compression-codec", "lzo"),
        ("write.parquet.dict-encoding-enabled.column.id", "no"),
    ],
)
def test_a_value_that_would_fail_every_write_is_not_stored(calve, key, value):
    assert key in calve.fails("sql", f"CREATE TABLE db.t (id INT) TBLPROPERTIES ('{key}'='{value}')")
