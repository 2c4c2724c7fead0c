"""The SQL catalog on PostgreSQL, shared with PyIceberg."""

import select
import socket
import threading
from contextlib import suppress

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog


@pytest.fixture
def settings(postgres_settings):
    return postgres_settings


def test_postgres_passes_the_conformance_suite(run_checks, settings):
    catalog = " ".join(map("=".join, settings.items()))
    assert "catalog: CALVE_TEST_CATALOG" in run_checks("test_catalog", CALVE_TEST_CATALOG=catalog)


@pytest.mark.parametrize("first", ["calve", "pyiceberg"])
def test_either_engine_can_lay_the_catalog_out_and_both_share_it(configured, settings, space, first):
    with SqlCatalog("admin", **settings, init_catalog_tables="false").engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {space}")
    settings["uri"] += f"?options=-csearch_path%3D{space}"
    lake = configured(settings)
    if first == "calve":
        lake.sql("CREATE TABLE db.t (id BIGINT)")
    catalog = SqlCatalog("default", **settings)
    if first == "pyiceberg":
        catalog.create_namespace("db")
        catalog.create_table("db.t", pa.schema({"id": pa.int64()}))
    catalog.load_table("db.t").append(pa.table({"id": [1, 2, 3]}))
    lake.sql("DELETE FROM db.t WHERE id = 2; ALTER TABLE db.t RENAME TO db.`it's é`")
    assert catalog.list_tables("db") == [("db", "it's é")]
    assert catalog.load_table(("db", "it's é")).scan().to_arrow()["id"].to_pylist() == [1, 3]


def test_each_spelling_of_the_uri_connects_and_no_failure_shows_the_password(configured, postgres):
    host, password = postgres
    configured({"uri": f"postgresql://postgres:{password}@{host}/postgres"}).run("list")
    configured(
        {"uri": f"jdbc:postgresql://{host}/postgres", "jdbc.user": "postgres", "jdbc.password": password}
    ).run("list")
    for uri, code, words in [
        (f"postgresql://postgres:hush@{host}/postgres", 1, "authentication failed"),
        (f"postgresql://postgres:hush%zz@{host}/postgres", 2, "malformed"),
        (f"postgresql://postgres:hush/?x@{host}/postgres", 2, "malformed"),
    ]:
        message = configured({"uri": uri}).fails("list", code=code)
        assert words in message and "hush" not in message


@pytest.mark.parametrize("landed, outage, code", [(True, 0, 0), (False, 0, 5), (True, 4, 0), (True, 100, 5)])
def test_a_connection_that_dies_in_a_commit_is_resolved_by_looking(
    configured, settings, postgres, space, landed, outage, code
):
    """After the commit, the first `outage` connections are turned away."""
    host, _ = postgres
    swaps, refused = [], []

    def relay(client):
        with (
            client,
            socket.create_connection(("127.0.0.1", int(host.split(":")[1]))) as server,
            suppress(OSError),
        ):
            is_swapping = False
            while True:
                (ready, *_), _, _ = select.select([client, server], [], [])
                if not (data := ready.recv(65536)) or (is_swapping and ready is server):
                    return
                if is_swapping := b"UPDATE iceberg_tables" in data:
                    swaps.append(data)
                    if not landed:
                        return
                (server if ready is client else client).sendall(data)

    def accept(listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                if swaps and len(refused) < outage:
                    refused.append(client.close())
                else:
                    threading.Thread(target=relay, args=(client,), daemon=True).start()

    lake = configured(settings)
    checks = "'commit.status-check.num-retries'='4', 'commit.status-check.min-wait-ms'='1'"
    lake.sql(f"CREATE TABLE {space}.t (id INT) TBLPROPERTIES ({checks})")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        uri = settings["uri"].replace(host, f"127.0.0.1:{listener.getsockname()[1]}") + "?sslmode=disable"
        configured(settings | {"uri": uri}).run("sql", f"INSERT INTO {space}.t VALUES (1)", code=code)
    assert len(swaps) == 1 and lake.column(f"SELECT id FROM {space}.t") == [1] * landed
    assert len(refused) == min(outage, 6)  # five looks by the catalog, and one for the snapshot


def test_libpqs_variable_for_the_time_to_connect_applies_unless_the_uri_has_its_own(configured, settings):
    assert "connect_timeout" in configured(settings).with_env(PGCONNECT_TIMEOUT="soon").fails("list")
    settings["uri"] += "?connect_timeout=30"
    configured(settings).with_env(PGCONNECT_TIMEOUT="soon").run("list")
