"""The REST catalog, on Iceberg's own server and SeaweedFS's. Neither checks tokens, so a proxy does."""

import base64
import itertools
import json
import signal
import subprocess
import time

import pyarrow as pa
import pytest
from pyiceberg.catalog.rest import RestCatalog

from peers.proxy import Response, forward
from peers.servers import BUCKET


def error(status, kind="Refused", message="no"):
    return Response.of_json({"error": {"code": status, "type": kind, "message": message}}, status)


def is_commit(request):
    return request.method == "POST" and "/tables/" in request.path


def is_load(request):
    return (
        request.method == "GET" and "/tables/" in request.path and not request.path.endswith("/credentials")
    )


def overtaking(rest, rivals, run):
    """A proxy's handler that takes and runs one of `rivals` before it passes on each commit."""

    def overtake(request):
        if is_commit(request) and rivals:
            run(rivals.pop())
        return forward(rest, request)

    return overtake


def amended(response, members):
    return Response.of_json(json.loads(response.body) | members) if response.status == 200 else response


@pytest.fixture
def through(configured, minio):
    return lambda address, settings=None: configured({"uri": address} | minio.settings() | (settings or {}))


@pytest.fixture
def lake(through, rest):
    return through(rest)


@pytest.fixture
def table(lake, space):
    lake.sql(f"CREATE TABLE {space}.t (id INT); INSERT INTO {space}.t VALUES (1), (2), (3)")
    return f"{space}.t"


def ids(command, table):
    return command.column(f"SELECT id FROM {table} ORDER BY id")


def test_icebergs_server_passes_the_conformance_suite(run_checks, rest, minio, lake):
    settings = " ".join(map("=".join, ({"uri": rest} | minio.settings()).items()))
    before = lake.rows("list")
    assert "catalog: CALVE_TEST_CATALOG" in run_checks("test_catalog", CALVE_TEST_CATALOG=settings)
    for left in lake.rows("list"):  # their snapshots have no files, so later tests could delete nothing
        if left not in before:
            lake.sql("DROP TABLE " + ".".join(f"`{level}`" for level in left["table"].split(".")))


def test_seaweedfs_server_passes_the_conformance_suite(run_checks, seaweedfs):
    lacks = "atomic-commits,metadata-properties,missing-namespaces,odd-names,renaming"
    place = {"uri": seaweedfs.catalog, "prefix": "tables", "lacks": lacks}
    settings = " ".join(map("=".join, (place | seaweedfs.settings()).items()))
    assert "catalog: CALVE_TEST_CATALOG" in run_checks("test_catalog", CALVE_TEST_CATALOG=settings)


@pytest.fixture(params=[400, 406, "ignores"])
def unstaging(request, rest, serve):
    """A server without stage-create."""

    def answer(asked):
        if asked.path.endswith("/tables") and asked.body and (body := json.loads(asked.body))["stage-create"]:
            if request.param != "ignores":
                return error(request.param, message="Stage-create is not supported")
            asked.body = json.dumps(body | {"stage-create": False}).encode()
        return forward(rest, asked)

    return serve(answer)


def test_a_server_that_cannot_stage_still_gets_new_tables(through, unstaging, rest, minio, space):
    lake, theirs = through(unstaging.address), RestCatalog("other", uri=rest, **minio.settings())
    lake.sql(f"CREATE TABLE {space}.empty (id INT); CREATE TABLE {space}.t AS SELECT id FROM range(2)")
    assert theirs.load_table(f"{space}.t").scan().to_arrow().to_pylist() == [{"id": 0}, {"id": 1}]
    assert "already exists" in lake.fails("sql", f"CREATE TABLE {space}.empty AS SELECT 1 AS id")
    assert "zero" in lake.fails("sql", f"CREATE TABLE {space}.bad AS SELECT 1 / id AS n FROM range(2)")
    lake.attempt("sql", f"CREATE TABLE {space}.rehearsed (id INT)", "--dry-run")
    assert sorted(theirs.list_tables(space)) == [(space, "empty"), (space, "t")]


def test_a_table_created_at_once_is_dropped_on_ctrl_c_but_not_once_a_rival_has_written(
    through, lake, unstaging, minio, serve, space
):
    plain, ours = unstaging.handler, through(unstaging.address)

    def interrupt_after_creating(request):
        response = plain(request)
        if request.path.endswith("/tables") and response.status == 200:
            process.send_signal(signal.SIGINT)
        return response

    unstaging.handler = interrupt_after_creating
    lake.sql(f"CREATE NAMESPACE {space}")
    endless = f"CREATE TABLE {space}.t AS SELECT max(id) AS id FROM range(1000000000000)"
    process = subprocess.Popen([ours.binary, "sql", endless], env=ours.environment(), cwd=ours.cwd)
    assert process.wait(60) != 0
    assert lake.rows("list", space) == []

    def let_a_rival_write_first(request):
        if is_commit(request):
            lake.sql(f"INSERT INTO {space}.t VALUES (7)")
        return plain(request)

    unstaging.handler = let_a_rival_write_first
    assert "another writer" in ours.fails("sql", f"CREATE TABLE {space}.t AS SELECT 1 AS id", code=4)
    assert ids(lake, f"{space}.t") == [7]


@pytest.mark.parametrize("server", ["iceberg", "seaweedfs"])
def test_pyiceberg_and_calve_take_turns(request, configured, space, server):
    store = request.getfixturevalue("minio" if server == "iceberg" else "seaweedfs")
    place = (
        {"uri": store.catalog, "prefix": "tables"}
        if store.catalog
        else {"uri": request.getfixturevalue("rest")}
    )
    lake, catalog = configured(place | store.settings()), RestCatalog("other", **place, **store.settings())
    lake.sql(f"CREATE TABLE {space}.ours (id BIGINT, s STRING) PARTITIONED BY (s)")
    lake.sql(f"INSERT INTO {space}.ours VALUES (1, 'a'), (2, 'a'), (3, 'b')")
    rows = catalog.load_table(f"{space}.ours").scan().to_arrow()
    catalog.create_table(f"{space}.theirs", rows.schema).append(rows)
    for name in (f"{space}.ours", f"{space}.theirs"):
        lake.sql(f"DELETE FROM {name} WHERE id = 2; ALTER TABLE {name} ADD COLUMN n INT")
        catalog.load_table(name).append(pa.table({"id": [4], "s": ["c"], "n": pa.array([7], pa.int32())}))
        lake.sql(f"UPDATE {name} SET id = id + n WHERE n = 7")
        assert (
            sorted(catalog.load_table(name).scan().to_arrow()["id"].to_pylist())
            == ids(lake, name)
            == [1, 3, 11]
        )
    lake.sql(f"DROP TABLE {space}.ours")
    assert catalog.list_tables(space) == [(space, "theirs")]
    listed = lake.run("list").stdout
    assert "theirs" in listed and "ours" not in listed


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_table_made_from_a_query_keeps_its_nested_columns_and_layout(
    lake, table, space, rest, minio, version
):
    lake.write_jsonl("rows.jsonl", [{"a": {"x": 1, "y": [2]}, "id": 5}])
    lake.sql(
        f"CREATE TABLE {space}.inner.u PARTITIONED BY (bucket(4, id)) "
        f"TBLPROPERTIES ('format-version' = '{version}') AS SELECT * FROM './rows.jsonl'"
    )
    made = RestCatalog("other", uri=rest, **minio.settings()).load_table((space, "inner", "u"))
    assert made.format_version == version and str(made.spec().fields[0].transform) == "bucket[4]"
    assert made.scan("id = 5").to_arrow().to_pylist() == [{"a": {"x": 1, "y": [2]}, "id": 5}]


def test_the_servers_configuration_and_pages_are_followed(configured, lake, rest, minio, serve, space):
    names = [f"t{n}" for n in range(5)]
    lake.sql("; ".join(f"CREATE TABLE {space}.sub.{name} (id INT)" for name in names))
    config = {"defaults": minio.settings() | {"rest-page-size": "100"}, "overrides": {"prefix": "ws/one"}}

    def prefixed(request):
        if request.path == "/base/v1/config":
            return Response.of_json(config) if request.query == {"warehouse": "a&b c"} else error(404)
        if not request.path.startswith("/base/v1/ws/one/"):
            return error(404)
        request.target = request.target.replace("/base/v1/ws/one/", "/v1/").replace("%1F", "%2E")
        return forward(rest, request)

    proxy = serve(prefixed)
    settings = {
        "uri": f"{proxy.address}/base/",
        "warehouse": "a&b c",
        "prefix": "mine",
        "rest-page-size": "2",
    }
    command = configured(settings | {"header.X-Team": "blue"})
    listed = command.run("sql", f"SHOW TABLES IN {space}.sub").stdout
    assert all(name in listed for name in names)
    assert sum(request.path.endswith("/tables") for request in proxy.requests) == 3
    command.sql(f"INSERT INTO {space}.sub.t0 VALUES (1)")
    assert ids(lake, f"{space}.sub.t0") == [1]
    assert {request.headers["x-team"] for request in proxy.requests} == {"blue"}
    assert "no catalog or warehouse" in configured(settings | {"warehouse": "other"}).fails("list")


class Gate:
    """Issues OAuth2 tokens, and lets through only the requests that bear a valid one."""

    def __init__(self, rest, expires_in=3600, uses=1000):
        self.rest, self.expires_in, self.uses = rest, expires_in, uses
        self.left, self.refused = {}, 0

    def __call__(self, request):
        given = request.headers.get("authorization", "")
        if request.path.endswith("/tokens"):
            pair = base64.b64decode(given.removeprefix("Basic ")).decode()
            pair = pair or "{client_id}:{client_secret}".format(**request.form)
            if pair != "me:s3cr&t:+word":
                return Response.of_json({"error": "invalid_client", "error_description": f"not {pair}"}, 401)
            self.left[token := f"issued-token-{len(self.left)}"] = self.uses
            return Response.of_json(
                {"access_token": token, "token_type": "bearer", "expires_in": self.expires_in}
            )
        if self.left.get(token := given.removeprefix("Bearer "), 0) <= 0:
            self.refused += 1
            return error(419 if token in self.left else 401, "NotAuthorizedException", f"bad token {token}")
        self.left[token] -= 1
        return forward(self.rest, request)


def test_a_bearer_token_is_sent_and_a_rejected_one_is_not_shown(through, table, rest, serve):
    proxy = serve(gate := Gate(rest))
    gate.left["my-own-token"] = 1000
    assert ids(through(proxy.address, {"token": "my-own-token"}), table) == [1, 2, 3]
    message = through(proxy.address, {"token": "a-stale-token"}).fails("sql", f"DELETE FROM {table}")
    assert "401" in message and "a-stale-token" not in message and gate.refused == 1
    message = through(proxy.address, {"credential": "me:wrong-secret"}).fails("list")
    assert "invalid_client" in message and "wrong-secret" not in message


def test_a_token_that_dies_before_each_request_is_replaced_and_the_commit_lands_once(
    through, lake, table, rest, serve
):
    proxy = serve(gate := Gate(rest, uses=1))
    through(proxy.address, {"credential": "me:s3cr&t:+word", "scope": "PRINCIPAL_ROLE:ALL"}).sql(
        f"INSERT INTO {table} VALUES (4)"
    )
    assert gate.refused >= 2 and ids(lake, table) == [1, 2, 3, 4]
    assert proxy.requests[0].form["scope"] == "PRINCIPAL_ROLE:ALL"


def test_a_token_is_renewed_before_it_expires(through, table, rest, serve):
    gate = Gate(rest, expires_in=1)

    def slow_to_configure(request):
        time.sleep(0.6 if request.path.endswith("/config") else 0)
        return gate(request)

    issuer, proxy = serve(gate), serve(slow_to_configure)
    block = {"client_id": "me", "client_secret": "s3cr&t:+word", "token_url": f"{issuer.address}/tokens"}
    command = through(proxy.address)
    command.write(
        ".pyiceberg.yaml", json.dumps({"catalog": {"default": {"auth": {"type": "oauth2", "oauth2": block}}}})
    )
    assert ids(command, table) == [1, 2, 3]
    assert len(issuer.requests) >= 2 and gate.refused == 0


def test_sigv4_matches_awss_own_signer(through, rest, serve, is_signed, space):
    def check(request):
        return forward(rest, request) if is_signed(request, "aws-secret", "glue", "eu-west-1") else error(403)

    proxy = serve(check)
    settings = {"rest.sigv4-enabled": "true", "rest.signing-name": "glue", "rest.signing-region": "eu-west-1"}
    command = through(
        proxy.address, settings | {"warehouse": "1:s3tables/a b", "token": "inner", "header.X-A": " b  c"}
    )
    signed = command.with_env(
        AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="aws-secret", AWS_SESSION_TOKEN="session"
    )
    signed.sql(f"CREATE TABLE {space}.a.`é t` (id INT); INSERT INTO {space}.a.`é t` VALUES (1)")
    assert "é t" in signed.run("sql", f"SHOW TABLES IN {space}.a").stdout
    assert proxy.requests[0].headers["original-authorization"] == "Bearer inner"
    assert "403" in signed.with_env(AWS_SECRET_ACCESS_KEY="other").fails("list")


@pytest.mark.parametrize("answer", [None, 500, 502, 503, 504, 408])
@pytest.mark.parametrize("landed", [True, False])
def test_a_commit_without_a_verdict_is_looked_for_and_never_sent_again(
    through, lake, table, rest, serve, answer, landed
):
    held = []

    def lose(request):
        if not is_commit(request):
            return forward(rest, request)
        held.append(request)
        if landed:
            forward(rest, request)
        return answer and error(answer)

    through(serve(lose).address).run("sql", f"DELETE FROM {table} WHERE id = 2", code=0 if landed else 5)
    assert len(held) == 1
    if not landed:  # it arrives after all, so its files must have been kept
        assert forward(rest, held[0]).status == 200
    assert ids(lake, table) == [1, 3]


def test_a_gateways_page_for_signing_in_is_not_taken_for_a_commit(through, lake, table, rest, serve):
    page = Response(200, b"<html>Sign in</html>", {"content-type": "text/html"})
    proxy = serve(lambda request: page if is_commit(request) else forward(rest, request))
    assert "not the JSON" in through(proxy.address).fails("sql", f"DELETE FROM {table} WHERE id = 2", code=5)
    assert ids(lake, table) == [1, 2, 3]


@pytest.mark.parametrize("change", ["ADD COLUMN s STRING", "SET TBLPROPERTIES ('a' = 'b')", "CREATE TAG v1"])
@pytest.mark.parametrize("landed", [True, False])
def test_a_lost_alteration_is_not_mistaken_for_a_rivals(through, lake, table, rest, serve, change, landed):
    def lose(request):
        if not is_commit(request):
            return forward(rest, request)
        if landed:
            forward(rest, request)
        else:
            lake.sql(f"ALTER TABLE {table} ADD COLUMN rival INT")

    through(serve(lose).address).run("sql", f"ALTER TABLE {table} {change}", code=0 if landed else 5)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 419])
def test_a_refused_commit_leaves_no_file(through, table, rest, minio, serve, space, status):
    before = minio.keys(f"rest/{space}/")
    proxy = serve(
        lambda request: error(status, message="the reason") if is_commit(request) else forward(rest, request)
    )
    assert "the reason" in through(proxy.address).fails("sql", f"DELETE FROM {table} WHERE id = 2")
    assert before and minio.keys(f"rest/{space}/") == before


@pytest.mark.parametrize(
    ("rival", "left"),
    [("INSERT INTO {} VALUES (9)", [1, 3, 9]), ("UPDATE {} SET id = 7 WHERE id = 2", [1, 3, 7])],
)
def test_a_conflict_is_validated_and_retried(through, lake, table, rest, serve, rival, left):
    rivals = [rival.format(table)]
    overtake = overtaking(rest, rivals, lake.sql)
    through(serve(overtake).address).run("sql", f"DELETE FROM {table} WHERE id = 2")
    assert ids(lake, table) == left


def test_a_rivals_spec_does_not_take_the_id_that_global_deletes_name(through, lake, rest, serve, space):
    table = f"{space}.t"
    lake.sql(f"CREATE TABLE {table} (id INT, p INT, q INT) PARTITIONED BY (p, q)")
    lake.sql(f"INSERT INTO {table} VALUES (1, 1, 1), (2, 2, 2)")
    rivals = [f"ALTER TABLE {table} DROP PARTITION FIELD q"]
    overtake = overtaking(rest, rivals, lake.sql)
    keys = lake.write("keys.csv", "id\n2\n")
    through(serve(overtake).address).run("delete-keys", table, keys, "--key", "id")
    assert not rivals and ids(lake, table) == [1]


def test_expiry_does_not_remove_a_snapshot_that_a_rival_just_returned_to(through, lake, table, rest, serve):
    first = lake.column(f"SELECT snapshot_id FROM {table}.snapshots")[0]
    lake.sql(f"DELETE FROM {table} WHERE id = 2")
    rivals = [("rollback", table, "--to", first, "--yes")]
    overtake = overtaking(rest, rivals, lambda words: lake.run(*words))
    through(serve(overtake).address).run("expire", table, "--older-than", "0s", "--yes")
    assert not rivals and ids(lake, table) == [1, 2, 3]


@pytest.mark.parametrize("trouble", ["none", "expired", "refused", "refused, with no endpoint for keys"])
def test_vended_keys_are_used_by_prefix_and_renewed(
    configured, lake, table, rest, minio, serve, mint, trouble
):
    first, second = mint(), mint()
    grants = itertools.chain(
        [(first, -1 if trouble == "expired" else 3600)], itertools.repeat((second, 3600))
    )

    def credentials():
        keys, seconds = next(grants)
        config = dict(
            zip(("s3.access-key-id", "s3.secret-access-key", "s3.session-token"), keys.values(), strict=True)
        )
        config["s3.session-token-expires-at-ms"] = str(int((time.time() + seconds) * 1000))
        wrong = {"s3.access-key-id": "wrong", "s3.secret-access-key": "wrong"}
        pairs = [
            ("s3", wrong),
            (f"s3://{BUCKET}/rest/", config),
            (f"s3://{BUCKET}/rest/another/table", wrong),
        ]
        return {"storage-credentials": [{"prefix": prefix, "config": config} for prefix, config in pairs]}

    def vend(request):
        assert request.headers["x-iceberg-access-delegation"] == "vended-credentials"
        if request.path.endswith("/credentials"):
            return error(404) if "no endpoint" in trouble else Response.of_json(credentials())
        response = forward(rest, request)
        return (
            amended(response, credentials() | {"config": {"s3.endpoint": store.address}})
            if is_load(request)
            else response
        )

    def judge(request):
        if trouble != "none" and request.headers["x-amz-security-token"] == first["SessionToken"]:
            return Response(400, b"<Error><Code>ExpiredToken</Code></Error>")
        return forward(minio.address, request)

    store = serve(judge)
    # The endpoint here is only a safety net: the one that the catalog sends must win.
    configured({"uri": serve(vend).address, "s3.endpoint": minio.address}).sql(
        f"DELETE FROM {table} WHERE id = 2"
    )
    assert ids(lake, table) == [1, 3]
    stale = sum(
        request.headers["x-amz-security-token"] == first["SessionToken"] for request in store.requests
    )
    assert stale == {"none": len(store.requests), "expired": 0}.get(trouble, 1) and store.requests


def test_a_tables_own_token_is_used_for_its_commit(through, table, rest, serve):
    proxy = serve(lambda request: amended(forward(rest, request), {"config": {"token": "for-the-table"}}))
    through(proxy.address, {"token": "for-the-catalog"}).sql(f"DELETE FROM {table}")
    assert [r.headers["authorization"] for r in proxy.requests if is_commit(r)] == ["Bearer for-the-table"]


def test_a_tables_own_token_outlasts_the_renewal_of_its_keys(configured, table, rest, minio, serve, mint):
    def expiring():
        names = ("s3.access-key-id", "s3.secret-access-key", "s3.session-token")
        config = dict(zip(names, mint().values(), strict=True)) | {"s3.session-token-expires-at-ms": "1"}
        return {"storage-credentials": [{"prefix": "s3://", "config": config}]}

    def answer(request):
        if request.path.endswith("/credentials"):
            return Response.of_json(expiring())
        config = {"token": "for-the-table", "s3.endpoint": minio.address}
        response = forward(rest, request)
        return amended(response, expiring() | {"config": config}) if is_load(request) else response

    proxy = serve(answer)
    assert ids(configured({"uri": proxy.address, "token": "for-the-catalog"}), table) == [1, 2, 3]
    renewals = [r.headers["authorization"] for r in proxy.requests if r.path.endswith("/credentials")]
    assert len(renewals) > 1 and set(renewals) == {"Bearer for-the-table"}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"config": {"s3.remote-signing-enabled": "true"}}, "remote signing"),
        ({"remote-signing-config": {}}, "remote signing"),
        ({"config": {"scan-planning-mode": "server"}}, "scan-planning-mode"),
        ({"metadata": {"format-version": 9}}, "v9 is not supported"),
    ],
)
def test_what_a_table_needs_and_calve_lacks_is_refused_by_name(through, table, rest, serve, members, words):
    proxy = serve(lambda request: amended(forward(rest, request), members))
    assert words in through(proxy.address).fails("sql", f"SELECT * FROM {table}")


def test_secrets_stay_with_the_configured_server(through, rest, serve, certificate):
    bundle, context = certificate
    elsewhere = serve(rest)
    moved = serve(lambda request: Response(302, headers={"location": elsewhere.address + request.target}))
    assert "redirects are not followed" in through(moved.address, {"token": "hush"}).fails("list")
    secure = serve(
        lambda _: Response.of_json({"defaults": {}, "overrides": {"uri": elsewhere.address}}), context
    )
    assert (
        "ssl.cabundle" in through(secure.address, {"token": "hush"}).fails("list") and secure.requests == []
    )
    assert "without TLS" in through(secure.address, {"token": "hush", "ssl.cabundle": bundle}).fails("list")
    message = through(elsewhere.address, {"token": "hush\r\nx-injected: 1"}).fails("list", code=2)
    assert "control character" in message and "hush" not in message
    assert "auth.type google" in through(elsewhere.address, {"auth.type": "google"}).fails("list")
    assert elsewhere.requests == []


@pytest.mark.parametrize("member", ["overrides", "config"])
def test_the_server_chooses_neither_whom_tls_trusts_nor_who_gets_a_web_identity(
    configured, table, rest, minio, serve, certificate, member
):
    bundle, context = certificate
    store, own_sts, theirs = serve(minio.address, context), serve(lambda _: Response(400)), serve(rest)
    given = {"s3.endpoint": store.address, "ssl.cabundle": bundle, "sts.endpoint": theirs.address}
    proxy = serve(lambda request: amended(forward(rest, request), {"config": {}, member: given}))
    query = f"SELECT * FROM {table}"
    assert "ssl.cabundle" in configured({"uri": proxy.address} | minio.settings()).fails("sql", query)
    keyless = configured({"uri": proxy.address})
    keyless.with_env(
        AWS_WEB_IDENTITY_TOKEN_FILE=str(keyless.write("token", "hush")),
        AWS_ROLE_ARN="arn:aws:iam::0:role/r",
        AWS_ENDPOINT_URL_STS=own_sts.address,
    ).fails("sql", query)
    assert own_sts.requests and store.requests == theirs.requests == []


def test_names_reach_the_server_as_single_segments_and_parameters(through, serve):
    def answer(request):
        if request.path == "/v1/config":
            return Response.of_json({})
        if request.query.get("pageToken") == "":
            return Response.of_json({"identifiers": [], "next-page-token": "a&b=c#d"})
        return error(404, "NoSuchTableException")

    proxy = serve(answer)
    through(proxy.address).fails("sql", "SELECT * FROM `a?b=#;`.`%2E%2E`.`c &%2F+é`")
    assert (
        proxy.requests[1].target == "/v1/namespaces/a%3Fb%3D%23%3B%1F%252E%252E/tables/c%20%26%252F%2B%C3%A9"
    )
    through(proxy.address).fails("list", "db")
    assert proxy.requests[-1].query == {"pageToken": "a&b=c#d"}


def test_a_server_that_is_not_a_catalog_is_named_as_such(through, serve):
    assert "not the JSON of a REST catalog" in through(
        serve(lambda _: Response(200, b"<html>")).address
    ).fails("list")


@pytest.mark.parametrize("case", ["a new table", "a table created at once", "the last try"])
def test_a_commit_that_a_gateway_sends_twice_keeps_its_files(through, lake, rest, minio, serve, space, case):
    """The second copy is refused because the first has landed, and Calve hears only the refusal."""
    refusals = []

    def repeat(request):
        if case == "a table created at once" and b'"stage-create":true' in request.body.replace(b" ", b""):
            return error(400)
        response = forward(rest, request)
        if is_commit(request):
            response = forward(rest, request)
            refusals.append(response.status)
        return response

    statement = f"CREATE TABLE {space}.t AS SELECT 7 AS id"
    if case == "the last try":
        lake.sql(f"CREATE TABLE {space}.t (id INT) TBLPROPERTIES ('commit.retry.num-retries' = '0')")
        statement = f"INSERT INTO {space}.t VALUES (7)"
    done = through(serve(repeat).address).attempt("sql", statement)
    theirs = RestCatalog("other", uri=rest, **minio.settings()).load_table(f"{space}.t")
    assert theirs.scan().to_arrow().to_pylist() == [{"id": 7}]
    assert (done.returncode, refusals) == (0, [409])


def test_a_refusal_that_cannot_be_checked_keeps_its_files(through, lake, rest, serve, space):
    refused = []

    def repeat_and_then_deny(request):
        if refused:
            return error(403)
        response = forward(rest, request)
        if is_commit(request):
            refused.append(response := forward(rest, request))
        return response

    lake.sql(f"CREATE TABLE {space}.t (id INT)")
    ours = through(serve(repeat_and_then_deny).address)
    assert "may have landed" in ours.fails("sql", f"INSERT INTO {space}.t VALUES (7)", code=5)
    assert ids(lake, f"{space}.t") == [7]


def test_a_first_row_keeps_a_column_from_becoming_required(through, lake, rest, serve, space):
    lake.sql(f"CREATE TABLE {space}.t (id INT)")
    rivals = [f"INSERT INTO {space}.t VALUES (NULL)"]
    overtake = overtaking(rest, rivals, lake.sql)
    alter = f"ALTER TABLE {space}.t ALTER COLUMN id SET NOT NULL"
    assert "NULL" in through(serve(overtake).address).fails("sql", alter)
    assert ids(lake, f"{space}.t") == [None]


def test_maintain_fails_a_sweep_that_storage_denies(through, table, rest, minio, serve):
    def deny_listing(request):
        if "list-type" in request.query:
            return Response(403, b"<Error><Code>AccessDenied</Code></Error>")
        return forward(minio.settings()["s3.endpoint"], request)

    denied = through(rest, {"s3.endpoint": serve(deny_listing).address})
    assert "AccessDenied" in denied.fails("maintain", table)
