"""Names stay names: in the catalog's SQL, in folders and in listings."""

import signal
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

LONG = "n" * 256


@pytest.fixture
def hadoop(calve):
    """The command on a Hadoop warehouse."""
    return replace(calve, warehouse="").with_env(
        PYICEBERG_CATALOG__DEFAULT__TYPE="hadoop", PYICEBERG_CATALOG__DEFAULT__WAREHOUSE=str(calve.warehouse)
    )


@pytest.mark.parametrize(
    "words, cause",
    [
        (["sql", "DROP TABLE t"], "needs a namespace"),
        (["sql", "ALTER TABLE t RENAME TO u"], "needs a namespace"),
        (["sql", "ALTER TABLE db.t RENAME TO `a\\b`"], "slash"),
        (["sql", "ALTER TABLE db.t RENAME TO `a\nb`"], "control character"),
        (["sql", f"ALTER TABLE db.t RENAME TO {LONG}.t"], "longer than 255"),
        (["sql", f"DROP TABLE {LONG}.t"], "longer than 255"),
        (["sql", "CREATE NAMESPACE `../x`"], "slash"),
        (["sql", "CREATE NAMESPACE `..`"], "empty part"),
        (["sql", "DROP NAMESPACE `..`"], "empty part"),
        (["list", ".."], "empty part"),
        (["register", "t", "METADATA"], "needs a namespace"),
    ],
)
def test_every_way_into_the_catalog_checks_its_names(calve, words, cause):
    calve.sql("CREATE TABLE db.t (id INT)")
    (metadata,) = calve.warehouse.glob("db/t/metadata/*.json")
    assert cause in calve.fails(*[metadata if word == "METADATA" else word for word in words])
    assert calve.sql("SHOW TABLES") == [{"namespace": "db", "tableName": "t"}]
    assert calve.column("SHOW NAMESPACES") == ["db"]


def test_a_name_that_reads_as_sql_is_stored_as_it_is(calve):
    name = "x'); DROP TABLE iceberg_tables; -- $1 %"
    calve.sql(f"CREATE TABLE `{name}`.t AS SELECT 1 AS id; ALTER TABLE `{name}`.t RENAME TO `{name}`")
    with closing(sqlite3.connect(calve.warehouse / "catalog.db")) as db:
        assert db.execute("SELECT table_namespace, table_name FROM iceberg_tables").fetchall() == [
            (name, name)
        ]
    assert calve.column(f"SELECT id FROM `{name}`.`{name}`") == [1]


@pytest.mark.parametrize("level", ["db", "db-journal", "db-wal", "db-shm"])
def test_a_namespace_cannot_take_the_place_of_the_catalogs_files(calve, level):
    calve.sql(f"CREATE TABLE catalog.`{level}`.t AS SELECT 1 AS id")
    calve.sql("CREATE TABLE db.u (id INT)")
    assert calve.column(f"SELECT id FROM catalog.`{level}`.t") == [1]
    assert not (calve.warehouse / f"catalog.{level}").is_dir()


def test_partition_names_and_values_stay_in_the_data_folder(calve):
    values = ["..", "../../../x", "/etc/x", "a\\b", "a?b#c%2F", "", "." * 400, "a\0b"]
    calve.sql("CREATE TABLE db.t (`../..` STRING) PARTITIONED BY (`../..`)")
    literals = ", ".join(f"(CAST(X'{value.encode().hex()}' AS STRING))" for value in values)
    calve.sql(f"INSERT INTO db.t VALUES {literals}")
    files = [Path(path) for path in calve.column("SELECT file_path FROM db.t.files")]
    assert len(files) == len(values)
    assert {file.resolve().parent.parent for file in files} == {calve.warehouse.resolve() / "db/t/data"}
    assert sorted(calve.column("SELECT * FROM db.t")) == sorted(values)


def test_what_a_failed_create_or_a_purge_leaves_is_no_namespace(hadoop):
    hadoop.sql("CREATE TABLE db.purged AS SELECT 1 AS id; DROP TABLE db.purged PURGE")
    query = "SELECT 1 / (id - 90000) AS x FROM range(100000)"
    assert "division by zero" in hadoop.fails("--threads", 1, "sql", f"CREATE TABLE db.failed AS {query}")
    assert (hadoop.home / "warehouse/db/failed/data").is_dir()
    hadoop.sql("CREATE TABLE db.inner.data (id INT); CREATE TABLE db.deep.metadata.t (id INT)")
    (hadoop.home / "warehouse/db/empty").mkdir()

    assert hadoop.column("SHOW NAMESPACES") == ["db", "db.deep", "db.deep.metadata", "db.empty", "db.inner"]
    assert "does not exist" in hadoop.fails("list", "db.failed")
    hadoop.sql("CREATE TABLE db.failed (id INT)")


def test_hadoop_tables_never_lie_inside_each_other(hadoop):
    hadoop.sql("CREATE TABLE db.t (id INT); CREATE TABLE db.space.deeper.t (id INT)")
    assert "folder of table db.t" in hadoop.fails("sql", "CREATE TABLE db.t.data (id INT)")
    assert "holds tables" in hadoop.fails("sql", "CREATE TABLE db.space (id INT)")
    assert [row["table"] for row in hadoop.rows("list")] == ["db.space.deeper.t", "db.t"]


def test_ctrl_c_ends_the_wait_for_a_locked_catalog(calve):
    calve.sql("CREATE TABLE db.t (id INT)")
    with closing(sqlite3.connect(calve.warehouse / "catalog.db", isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        words = [calve.binary, "sql", "INSERT INTO db.t VALUES (1)"]
        with subprocess.Popen(words, env=calve.environment(), stderr=subprocess.PIPE) as waiting:
            # The new version is written just before the row is swapped.
            while not list(calve.warehouse.glob("db/t/metadata/00001-*")):
                assert waiting.poll() is None
            waiting.send_signal(signal.SIGINT)
            assert waiting.wait(timeout=30) == 1  # the lock alone is waited on for a minute
            assert b"cancel" in waiting.stderr.read()
    assert calve.column("SELECT count(*) FROM db.t") == [0]
