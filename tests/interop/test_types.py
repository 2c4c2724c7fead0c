"""Every type crosses between Calve and each peer unchanged, through reads, fresh writes and rewrites."""

import pytest
from samples import NANOSECONDS, NESTED, PRIMITIVES, columns_of, rows_of, without

from peers.spelling import assert_same_rows

ALL = PRIMITIVES | NESTED
# Spark has no time type, and PyIceberg reads a NULL list of structs as an empty one.
READABLE = {"spark": without(ALL, "clock"), "pyiceberg": without(ALL, "people"), "duckdb": ALL}


def written_by_java(java, table, sample):
    java.create(table, columns_of(sample))
    java.append(table, rows_of(sample))
    return rows_of(sample)


@pytest.mark.parametrize("file_format", ["parquet", "avro"])
@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_javas_values_are_read_copied_and_rewritten(java, calve, version, file_format):
    sample = ALL | NANOSECONDS if version == "3" else ALL
    rows = rows_of(sample)
    for table in ("db.t", "db.copy"):
        java.create(
            table, columns_of(sample), {"format-version": version, "write.format.default": file_format}
        )
    java.append("db.t", rows)
    assert_same_rows(java.rows("db.t"), rows)

    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    calve.sql("INSERT INTO db.copy SELECT * FROM db.t")
    assert_same_rows(java.rows("db.copy"), rows)
    assert {file["format"] for file in java.files("db.copy")} == {file_format.upper()}
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert_same_rows(java.rows("db.t"), rows[:1] + rows[2:])


@pytest.mark.parametrize(
    ("file_format", "codec"),
    [("parquet", codec) for codec in ("uncompressed", "snappy", "gzip", "lz4_raw")]
    + [("avro", codec) for codec in ("uncompressed", "snappy", "zstd")],
)
def test_each_codec_is_read_and_written(java, calve, file_format, codec):
    properties = {"write.format.default": file_format, f"write.{file_format}.compression-codec": codec}
    rows = rows_of(ALL)
    java.create("db.t", columns_of(ALL), properties)
    java.append("db.t", rows)
    calve.sql("INSERT INTO db.t SELECT * FROM db.t")
    assert_same_rows(java.rows("db.t"), rows * 2)


@pytest.mark.parametrize("peer", READABLE)
def test_peers_read_what_calve_wrote(request, java, calve, peer):
    rows = written_by_java(java, "db.source", READABLE[peer])
    reader = request.getfixturevalue(peer)
    assert_same_rows(reader.rows("db.source"), rows)
    calve.sql("CREATE TABLE db.t AS SELECT * FROM db.source")
    assert_same_rows(reader.rows("db.t"), rows)
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert_same_rows(reader.rows("db.t"), rows[:1] + rows[2:])


def copy_with_spark(request):
    request.getfixturevalue("spark").sql("INSERT INTO db.t SELECT * FROM db.source")


def copy_with_pyiceberg(request):
    pyiceberg = request.getfixturevalue("pyiceberg")
    pyiceberg.table("db.t").append(pyiceberg.table("db.source").scan().to_arrow())


def copy_with_duckdb(request):
    duckdb = request.getfixturevalue("duckdb")
    duckdb.attach(request.getfixturevalue("rest_address"))
    duckdb.sql("INSERT INTO ice.db.t SELECT * FROM ice.db.source")


COPIERS = {"spark": copy_with_spark, "pyiceberg": copy_with_pyiceberg, "duckdb": copy_with_duckdb}


@pytest.mark.parametrize("peer", COPIERS)
def test_calve_reads_and_rewrites_what_peers_wrote(request, java, calve, peer):
    sample = READABLE[peer]
    rows = written_by_java(java, "db.source", sample)
    java.create("db.t", columns_of(sample))
    COPIERS[peer](request)
    assert_same_rows(java.rows("db.t"), rows)
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert_same_rows(java.rows("db.t"), rows[:1] + rows[2:])


def test_peers_that_prune_by_calves_bounds_find_every_value(java, calve, pyiceberg, spark):
    rows = written_by_java(java, "db.source", without(PRIMITIVES, "clock"))
    calve.sql("CREATE TABLE db.t AS SELECT * FROM db.source")
    for row in rows[:3]:
        for name in ("i", "l", "d9", "d18", "d38", "day", "ts", "tz"):
            found = pyiceberg.rows("db.t", f"{name} = '{row[name]}'")
            assert [match["id"] for match in found] == [row["id"]], name
    # Long values, whose bounds are truncated, and values that bounds leave out.
    for where, wanted in [
        (f"s = '{rows[2]['s']}'", 2),
        (f"x = X'{rows[1]['x']}'", 1),
        ("isnan(f)", 1),
        ("d < -1e308", 0),
        ("s IS NULL", 3),
    ]:
        assert spark.sql(f"SELECT id FROM db.t WHERE {where}") == [{"id": wanted}], where


def test_variants_survive_a_rewrite(spark, calve):
    documents = ['{"a":[1,"two",null],"b":{"c":1.5}}', '"gone"', "null", "7"]
    values = ", ".join(f"({i}, parse_json('{text}'))" for i, text in enumerate(documents))
    spark.sql(
        "CREATE TABLE db.t (id INT, v VARIANT) TBLPROPERTIES ('format-version'='3')",
        f"INSERT INTO db.t SELECT /*+ COALESCE(1) */ * FROM VALUES {values}, (4, NULL)",
    )
    calve.sql("DELETE FROM db.t WHERE id = 1")
    left = spark.sql("SELECT to_json(v) AS v FROM db.t ORDER BY id")
    assert [row["v"] for row in left] == [documents[0], *documents[2:], None]


def test_shapes_and_unknown_columns_survive_a_rewrite(java, calve):
    point = "0101000000000000000000f03f0000000000000040"
    sample = {"g": ("geometry", [point] * 3), "h": ("geography", [point] * 3), "k": ("unknown", [None] * 3)}
    rows = rows_of(sample)
    java.create("db.t", columns_of(sample), {"format-version": "3"})
    java.append("db.t", rows)
    calve.sql("DELETE FROM db.t WHERE id = 1")
    assert_same_rows(java.rows("db.t"), rows[:1] + rows[2:])


def test_orc_is_refused_by_name(java, calve):
    java.create("db.t", {"id": "int"}, {"write.format.default": "orc"})
    java.append("db.t", [{"id": 1}, {"id": 2}])
    assert "ORC" in calve.fails("sql", "DELETE FROM db.t WHERE id = 1")
    assert_same_rows(java.rows("db.t"), [{"id": 1}, {"id": 2}])


def test_javas_lz4_is_read_where_hadoop_cuts_a_page_into_several_blocks(java, calve):
    """Hadoop compresses 256 KB at a time, and gives one length for all the blocks of a longer write."""
    java.create("db.t", {"id": "long", "s": "string"}, {"write.parquet.compression-codec": "lz4"})
    rows = [{"id": i, "s": f"{i} " * size} for i, size in enumerate([1, 400_000, 3, 200_000])]
    java.append("db.t", rows)
    assert_same_rows(calve.sql("SELECT * FROM db.t"), rows)
    calve.sql("DELETE FROM db.t WHERE id = 0")
    assert_same_rows(java.rows("db.t"), rows[1:])
