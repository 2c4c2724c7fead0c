"""Every command, on a table that Spark filled in a REST catalog on S3, with Spark judging the result."""

import json

import pytest

from peers.bridge import CURRENT_WITH_S3, Bridge
from peers.java import Spark
from peers.servers import BUCKET


@pytest.fixture
def spark(rest, minio, tmp_path, request):
    bridge = Bridge(CURRENT_WITH_S3)
    request.addfinalizer(bridge.close)
    engine = Spark(bridge, tmp_path / "unused")
    settings = {"type": "rest", "uri": rest, "cache-enabled": "false"} | minio.settings()
    engine.sql(
        "SET spark.sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog",
        *(f"SET `spark.sql.catalog.lake.{key}`={value}" for key, value in settings.items()),
    )
    return engine


def test_every_command_works_and_spark_agrees(calve, spark, rest, minio, space, folder):
    lake, table = calve.with_env(CALVE_WAREHOUSE=""), f"{space}.orders"
    lake.write(".pyiceberg.yaml", json.dumps({"catalog": {"default": {"uri": rest} | minio.settings()}}))
    spark.sql(
        f"CREATE NAMESPACE lake.{space}",
        f"CREATE TABLE lake.{table} (id BIGINT, customer STRING) PARTITIONED BY (bucket(2, id)) "
        "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
        f"INSERT INTO lake.{table} SELECT id, concat('c', id % 10) FROM range(100)",
        f"DELETE FROM lake.{table} WHERE id = 1",
    )
    rows = {n: f"c{n % 10}" for n in range(100) if n != 1}

    def agree():
        expected = [{"id": n, "customer": rows[n]} for n in sorted(rows)]
        assert lake.sql(f"SELECT * FROM {table} ORDER BY id") == expected
        assert spark.sql(f"SELECT * FROM lake.{table} ORDER BY id") == expected

    assert lake.rows("list", space) == [{"table": table}]
    assert f"s3://{BUCKET}/rest/{space}/orders" in lake.run("describe", table).stdout
    lake.sql(f"DELETE FROM {table} WHERE customer = 'c7'", "--mode", "copy-on-write", "--verify", "full")
    lake.sql(f"UPDATE {table} SET customer = 'moved' WHERE id = 2")
    lake.run("import", table, lake.write("new.csv", "id,customer\n200,new\n"))
    lake.run("upsert", table, lake.write("changed.csv", "id,customer\n3,changed\n"), "--key", "id")
    lake.run("delete-keys", table, lake.write("keys.csv", "id\n4\n"), "--key", "id")
    lake.run("sql", "SELECT 5 AS id", "--output", f"{folder}/source.parquet")
    lake.sql(
        f"MERGE INTO {table} t USING '{folder}/source.parquet' s ON t.id = s.id WHEN MATCHED THEN DELETE"
    )
    rows = {n: name for n, name in rows.items() if name != "c7" and n not in (4, 5)}
    rows |= {2: "moved", 3: "changed", 200: "new"}
    agree()

    *_, before, last = (row["snapshot_id"] for row in lake.rows("history", table))
    changed = lake.rows("changes", table, "--from", before, "--to", last)
    assert [(row["id"], row["_change_type"]) for row in changed] == [(5, "DELETE")]
    assert lake.run("audit", table, "--format", "json").json()["findings"] == []
    lake.run("repair", table, "--yes")
    lake.run("check", table)
    lake.run("rollback", table, "--to", before, "--yes")
    rows[5] = "c5"
    for command in ("convert-deletes", "compact", "rewrite-manifests"):
        lake.run(command, table, "--yes")
    agree()

    lake.run("erase", table, "--where", "customer = 'c8'", "--yes")
    stray = f"rest/{space}/orders/data/stray.parquet"
    minio.client().put_object(Bucket=BUCKET, Key=stray, Body=b"x")
    lake.run("expire", table, "--older-than", "0s", "--yes")
    lake.run("remove-orphans", table, "--older-than", "0s", "--force", "--yes")
    rows = {n: name for n, name in rows.items() if name != "c8"}
    agree()
    live = {row["file_path"] for row in spark.sql(f"SELECT file_path FROM lake.{table}.all_files")}
    assert {f"s3://{BUCKET}/{key}" for key in minio.keys(f"rest/{space}/orders/data/")} == live
    lake.sql(f"DROP TABLE {table} PURGE", "--yes")
    assert minio.keys(f"rest/{space}/orders/") == []
