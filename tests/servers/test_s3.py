"""Storage on MinIO and SeaweedFS, directly and through a proxy that meddles."""

import base64
import hashlib
import itertools
import json
import random
import signal
import subprocess
import threading
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog

from peers.proxy import Response, forward
from peers.servers import BUCKET, CUSTOMER_KEY, SECRET

CREATE = "CREATE TABLE db.t (id INT, s STRING); INSERT INTO db.t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
IDS = "SELECT id FROM db.t ORDER BY id"


def refusal(status, code, message="refused", **headers):
    return Response(
        status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode(), headers
    )


def open_uploads(store):
    return store.client().list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])


@pytest.fixture
def check(run_checks, folder):
    return lambda tests, settings: run_checks(
        "storage_check", folder, tests, *map("=".join, settings.items())
    )


@pytest.mark.parametrize("server", ["minio", "seaweedfs"])
def test_the_store_passes_every_check_of_storage(request, check, server):
    store = request.getfixturevalue(server)
    check("*", store.settings())
    assert open_uploads(store) == []


def test_reads_are_merged_cached_and_run_ahead(check, minio, serve):
    proxy = serve(minio.address)
    check("counted_*", minio.settings(proxy.address))
    gets = [request.path.rpartition("/")[2] for request in proxy.requests if request.method == "GET"]
    assert gets.count("hinted") == 4  # two openings and two clusters
    assert gets.count("walked") <= 10  # for 115 reads
    assert len({request.connection for request in proxy.requests}) < len(proxy.requests) / 2


def test_passing_failures_are_retried_whatever_the_request(check, minio, serve):
    seen, kinds = set(), itertools.cycle(["busy", "hang up", "lose the answer", "cut short"])

    def fail_each_once(request):
        identity = (request.method, request.target, request.headers.get("range"))
        kind = None if identity in seen else next(kinds)
        seen.add(identity)
        if kind in ("busy", "hang up") or (kind and "uploads" in request.query):
            return refusal(503, "SlowDown") if kind == "busy" else None
        response = forward(minio.address, request)
        response.cut_at = len(response.body) // 2 if kind else None
        return None if kind == "lose the answer" else response

    settings = minio.settings(serve(fail_each_once).address) | {"s3.multipart.part-size-bytes": str(5 << 20)}
    check("conformance", settings)


@pytest.mark.parametrize("trouble", ["broken XML", "an error"])
def test_a_200_that_holds_no_result_is_retried(check, minio, serve, trouble):
    seen = set()

    def fail_each_once(request):
        has_xml = request.method == "POST" or "list-type" in request.query
        if not has_xml or (request.target, request.body) in seen:
            return forward(minio.address, request)
        seen.add((request.target, request.body))
        return (
            refusal(200, "ServiceUnavailable") if trouble == "an error" else Response(200, b" <?xml version=")
        )

    check(
        "conformance",
        minio.settings(serve(fail_each_once).address) | {"s3.multipart.part-size-bytes": str(5 << 20)},
    )
    assert all(
        any(word in target for target, _ in seen) for word in ("list-type", "uploads", "uploadId", "delete")
    )


def test_an_upload_that_was_damaged_on_its_way_is_sent_again(on_s3, minio, serve):
    refusals = iter([refusal(400, "BadDigest")])
    proxy = serve(lambda r: (r.method == "PUT" and next(refusals, None)) or forward(minio.address, r))
    on_s3(minio.settings(proxy.address)).sql(CREATE)
    assert (on_s3(minio.settings()).column(IDS), list(refusals)) == ([1, 2, 3], [])


def test_files_are_removed_where_libcrypto_has_no_md5(on_s3, minio, space):
    """Asking for FIPS without its provider leaves no SHA-256 either, so the requests go unsigned."""
    everyone = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [f"arn:aws:s3:::{space}", f"arn:aws:s3:::{space}/*"],
    }
    client = minio.client()
    client.create_bucket(Bucket=space)
    client.put_bucket_policy(
        Bucket=space, Policy=json.dumps({"Version": "2012-10-17", "Statement": [everyone]})
    )
    lake = on_s3({"s3.endpoint": minio.address, "s3.anonymous": "true", "warehouse": f"s3://{space}/w"})
    lake.sql(CREATE)
    for name in "ab":
        client.put_object(Bucket=space, Key=f"w/db/t/data/stray-{name}.parquet", Body=b"x")
    fips = lake.write(
        "fips.cnf", "openssl_conf = a\n[a]\nalg_section = b\n[b]\ndefault_properties = fips=yes\n"
    )
    lake.with_env(OPENSSL_CONF=str(fips)).run(
        "remove-orphans", "db.t", "--before", datetime.now(UTC).isoformat(), "--force", "--yes"
    )
    assert client.list_objects_v2(Bucket=space, Prefix="w/db/t/data/stray-")["KeyCount"] == 0


def test_a_completion_that_fails_inside_a_200_is_a_failure_and_the_upload_is_aborted(
    on_s3, minio, serve, folder
):
    def fail_completion(request):
        if request.method == "POST" and "uploadId" in request.query:
            return refusal(200, "InternalError", "We encountered an internal error")
        return forward(minio.address, request)

    settings = {"s3.multipart.part-size-bytes": str(5 << 20), "s3.retry.num-retries": "1"}
    lake = on_s3(minio.settings(serve(fail_completion).address) | settings)
    lake.sql(
        "CREATE TABLE db.t (s STRING) TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')"
    )
    before = minio.keys(folder)
    rows = lake.write_jsonl("rows.jsonl", [{"s": f"{n:01000}"} for n in range(6000)])
    message = lake.fails("import", "db.t", rows)
    assert "InternalError" in message and f"{folder}/db/t/data/" in message
    assert open_uploads(minio) == [] and minio.keys(folder) == before


def test_pyiceberg_and_calve_share_a_table_whose_partitions_need_escaping(on_s3, minio, folder, tmp_path):
    lake = on_s3(minio.settings())
    lake.sql("CREATE TABLE db.t (id INT, s STRING) PARTITIONED BY (s)")
    lake.sql("INSERT INTO db.t VALUES (1, 'a b+c'), (2, 'é/%20?'), (3, 'é/%20?')")
    table = SqlCatalog("default", uri=f"sqlite:///{tmp_path}/s3.db", **minio.settings()).load_table("db.t")
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]
    table.delete("id = 2")
    assert lake.sql("SELECT * FROM db.t ORDER BY id") == [{"id": 1, "s": "a b+c"}, {"id": 3, "s": "é/%20?"}]
    for scheme in ("s3a", "s3n"):
        path = table.metadata_location.replace("s3", scheme, 1)
        assert lake.column(f"SELECT count(*) FROM '{path}'") == [2]


def test_a_small_file_costs_one_request(on_s3, minio, serve):
    on_s3(minio.settings()).sql(CREATE)
    proxy = serve(minio.address)
    assert on_s3(minio.settings(proxy.address)).column(IDS) == [1, 2, 3]
    assert len(proxy.requests) == 4  # the metadata, the manifest list, a manifest and the data


def test_a_rewrite_and_its_verification_take_few_requests(on_s3, minio, serve):
    lake = on_s3(minio.settings())
    lake.sql(
        "CREATE TABLE db.t (id INT, s STRING) "
        "TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')"
    )
    lake.run(
        "import", "db.t", lake.write_jsonl("rows.jsonl", [{"id": n, "s": f"{n:01000}"} for n in range(3500)])
    )
    proxy = serve(minio.address)
    assert on_s3(minio.settings(proxy.address)).sql("DELETE FROM db.t WHERE id = 7")[0]["verified"]
    # Four openings, two hints for the source, and one for the result.
    reads = [
        (r.path[-12:], r.headers["range"])
        for r in proxy.requests
        if r.method == "GET" and ".parquet" in r.path
    ]
    assert len(reads) <= 7, " ".join(map(str, reads))


def test_files_are_opened_ahead_of_their_turn_and_only_once(on_s3, minio, serve):
    lake = on_s3(minio.settings())
    lake.sql("CREATE TABLE db.t (id INT) PARTITIONED BY (id); INSERT INTO db.t VALUES (1), (2), (3), (4)")
    together = threading.Barrier(4, timeout=30)

    def wait_for_all_four(request):
        if request.path.endswith(".parquet"):
            together.wait()
        return forward(minio.address, request)

    proxy = serve(wait_for_all_four)
    assert on_s3(minio.settings(proxy.address)).column(IDS, "--threads", 1) == [1, 2, 3, 4]
    assert len(proxy.requests) == 3 + 4


def in_waves(minio, serve, sizes):
    """A proxy that answers only once each wave of requests is whole, so that fewer at a time would stall."""
    waves = iter([barrier for size in sizes for barrier in [threading.Barrier(size, timeout=30)] * size])

    def answer(request):
        next(waves).wait()
        return forward(minio.address, request)

    return serve(answer)


@pytest.fixture
def wide(on_s3, minio):
    """Three files in which the columns `a` and `b` lie well apart, and before the last 256 KB."""
    lake = on_s3(minio.settings())
    noise = random.Random(1)
    rows = {"part": [n % 3 for n in range(210_000)], "a": range(210_000)}
    rows |= {name: [noise.getrandbits(40) for _ in range(210_000)] for name in ("w", "x", "b", "y", "z")}
    pq.write_table(pa.table(rows), lake.cwd / "wide.parquet")
    lake.sql("CREATE TABLE db.t PARTITIONED BY (part) AS SELECT * FROM './wide.parquet'")
    return rows


def test_a_filtered_sum_takes_one_round_trip_for_all_footers_and_one_for_all_columns(
    on_s3, minio, serve, wide
):
    # The metadata, the manifest list, the manifest, three footers, and two columns of each file.
    proxy = in_waves(minio, serve, [1, 1, 1, 3, 6])
    total = on_s3(minio.settings(proxy.address)).column(
        "SELECT sum(b) FROM db.t WHERE a % 2 = 0", "--threads", 1
    )
    assert (total, len(proxy.requests)) == ([sum(wide["b"][::2])], 12)


def test_a_scan_in_order_looks_ahead_only_once_it_is_past_its_first_file(on_s3, minio, serve, wide):
    def ranges(proxy):
        return [r.path for r in proxy.requests if r.method == "GET" and "=-" not in r.headers["range"]]

    proxy = serve(minio.address)
    assert len(on_s3(minio.settings(proxy.address)).column("SELECT b FROM db.t LIMIT 1", "--threads", 1)) == 1
    assert len(set(ranges(proxy))) == 1
    proxy = in_waves(minio, serve, [1, 1, 1, 3, 1, 2])
    assert sum(on_s3(minio.settings(proxy.address)).column("SELECT b FROM db.t", "--threads", 1)) == sum(
        wide["b"]
    )


def test_a_small_change_writes_its_manifests_and_reads_its_delete_file_at_once(on_s3, minio, serve):
    on_s3(minio.settings()).sql(CREATE)
    # Four files are read, the delete file is written, and the metadata comes last.
    proxy = in_waves(minio, serve, [1, 1, 1, 1, 1, 3, 2, 1])
    lake = on_s3(minio.settings(proxy.address) | {"s3.retry.num-retries": "0"})
    assert lake.sql("DELETE FROM db.t WHERE id = 2", "--mode", "merge-on-read", "--threads", 1)[0]["verified"]


def test_rows_that_fail_verification_while_their_manifests_travel_are_not_published(
    on_s3, faulty, minio, serve, folder
):
    lake, proxy = on_s3(minio.settings()), serve(minio.address)
    lake.sql(CREATE)
    lake.sql("DELETE FROM db.t WHERE id = 2", "--mode", "merge-on-read")
    before = minio.keys(folder)
    careless = replace(on_s3(minio.settings(proxy.address)), binary=faulty.binary)
    careless = careless.with_env(CALVE_FAULT="plan-drop-position-delete")
    assert "verification failed" in careless.fails("sql", "UPDATE db.t SET s = 'x' WHERE id = 1")
    assert any(r.method == "PUT" and "/snap-" in r.path for r in proxy.requests)
    assert (lake.column(IDS), minio.keys(folder)) == ([1, 3], before)


def test_a_failed_read_ahead_is_made_again_and_only_that_can_fail_the_scan(on_s3, minio, serve, wide):
    refused = set()

    def is_column(request):
        return request.path.endswith(".parquet") and "=-" not in request.headers["range"]

    def refuse_each_files_first(request):
        if not is_column(request) or request.path in refused:
            return forward(minio.address, request)
        refused.add(request.path)
        return refusal(403, "AccessDenied")

    query = "SELECT sum(b) FROM db.t"
    lake = on_s3(minio.settings(serve(refuse_each_files_first).address))
    assert (lake.column(query), len(refused)) == ([sum(wide["b"])], 3)
    proxy = serve(lambda r: refusal(403, "AccessDenied") if is_column(r) else forward(minio.address, r))
    message = on_s3(minio.settings(proxy.address)).fails("sql", query)
    assert ".parquet" in message and "AccessDenied" in message


@pytest.mark.parametrize("verify", ["off", "standard"])
@pytest.mark.parametrize("name", ["-m0.avro", "/snap-"])
def test_a_manifest_that_fails_to_upload_stops_the_commit(on_s3, minio, serve, folder, name, verify):
    lake = on_s3(minio.settings())
    lake.sql(CREATE)
    before = minio.keys(folder)
    proxy = serve(
        lambda r: Response(403) if r.method == "PUT" and name in r.path else forward(minio.address, r)
    )
    message = on_s3(minio.settings(proxy.address)).fails(
        "sql", "INSERT INTO db.t (id) VALUES (4)", "--verify", verify
    )
    assert "cannot write" in message and name in message and "403" in message
    assert (lake.column(IDS), minio.keys(folder)) == ([1, 2, 3], before)


def test_a_bucket_with_object_lock_gets_the_checksums_that_it_wants(check, minio, serve):
    refusal = (
        b"<Error><Code>InvalidRequest</Code><Message>Content-MD5 HTTP header is required</Message></Error>"
    )
    refused = []

    def answer(request):
        if request.method == "PUT" and "content-md5" not in request.headers:
            refused.append(request)
            return Response(400, refusal)
        return forward(minio.address, request)  # which checks the checksum

    check("*", minio.settings(serve(answer).address))
    assert refused


@pytest.mark.parametrize("server", ["minio", "seaweedfs"])
def test_keys_that_xml_cannot_hold_are_listed_and_removed_as_they_are(request, on_s3, folder, space, server):
    store = request.getfixturevalue(server)
    lake = on_s3(store.settings())
    lake.sql(CREATE)
    before = store.keys(folder)
    for name in ("a\x01b", "a+b", "a b", "a%20b", "a&<é"):
        store.client().put_object(Bucket=BUCKET, Key=f"{space}/db/t/data/{name}.parquet", Body=b"x")
    lake.run("remove-orphans", "db.t", "--before", datetime.now(UTC).isoformat(), "--force", "--yes")
    assert store.keys(folder) == before


@pytest.mark.parametrize("landed", [True, False])
def test_a_lost_answer_to_a_conditional_put_commits_once(configured, minio, serve, folder, landed):
    lost = []

    def lose_first(request):
        if request.path.endswith("/v2.metadata.json") and request.method == "PUT" and not lost:
            lost.append(forward(minio.address, request) if landed else None)
            return None
        return forward(minio.address, request)

    lake = configured({"type": "hadoop", "warehouse": folder} | minio.settings(serve(lose_first).address))
    lake.sql(CREATE)
    assert lost and lake.column(IDS) == [1, 2, 3]


@pytest.mark.parametrize("gateway", ["sends it twice", 408, 499])
def test_a_conditional_put_that_a_gateway_misreports_commits_once(configured, minio, serve, folder, gateway):
    def misreport(request):
        response = forward(minio.address, request)
        if not (request.path.endswith("/v2.metadata.json") and request.method == "PUT"):
            return response
        return forward(minio.address, request) if gateway == "sends it twice" else Response(gateway)

    settings = {"type": "hadoop", "warehouse": folder, "s3.retry.num-retries": "0"}
    lake = configured(settings | minio.settings(serve(misreport).address))
    lake.sql("CREATE TABLE db.t (id INT) TBLPROPERTIES ('commit.retry.num-retries' = '0')")
    done = lake.attempt("sql", "INSERT INTO db.t VALUES (1)")
    assert (lake.column(IDS), done.returncode) == ([1], 0)


def test_a_store_without_conditional_put_serves_a_sql_catalog_but_no_hadoop_one(
    configured, on_s3, minio, serve, folder
):
    proxy = serve(
        lambda r: (
            refusal(501, "NotImplemented") if "if-none-match" in r.headers else forward(minio.address, r)
        )
    )
    lake = on_s3(minio.settings(proxy.address))
    lake.sql(CREATE)
    assert lake.column(IDS) == [1, 2, 3]
    hadoop = configured({"type": "hadoop", "warehouse": f"{folder}/h"} | minio.settings(proxy.address))
    assert "no conditional PUT" in hadoop.fails("sql", CREATE)


@pytest.mark.parametrize(
    "switch", [{"s3.path-style-access": "false"}, {"s3.force-virtual-addressing": "true"}]
)
def test_the_bucket_can_be_in_the_hosts_name(on_s3, minio, serve, switch):
    def as_a_proxy(request):
        request.target = "/" + request.target.split("/", 3)[3]
        return forward(minio.address, request)

    proxy = serve(as_a_proxy)
    endpoint = minio.address.replace("127.0.0.1", "localhost")
    settings = minio.settings(endpoint) | {"s3.proxy-uri": proxy.address}
    del settings["s3.path-style-access"]
    on_s3(settings | switch).sql(CREATE)
    assert on_s3(settings | switch).column(IDS) == [1, 2, 3]
    assert {request.headers["host"] for request in proxy.requests} == {
        endpoint.replace("http://", f"{BUCKET}.")
    }


@pytest.mark.parametrize(
    ("settings", "stored"),
    [
        ({"s3.sse.type": "s3"}, "AES256"),
        ({"s3.sse.type": "kms", "s3.sse.key": "main"}, "aws:kms"),
        ({"s3.server-side-encryption": "aws:kms", "s3.sse-kms-key-id": "main"}, "aws:kms"),
    ],
)
def test_objects_are_encrypted_as_asked(check, minio, folder, settings, stored):
    check("conformance", minio.settings() | settings | {"s3.multipart.part-size-bytes": str(5 << 20)})
    heads = [minio.client().head_object(Bucket=BUCKET, Key=key) for key in minio.keys(folder)]
    assert [head.get("ServerSideEncryption") for head in heads] == [stored] * 3


def test_a_customers_key_is_needed_to_read_what_was_written_with_it(check, seaweedfs, space):
    check("conformance", seaweedfs.settings() | {"s3.sse.type": "custom", "s3.sse.key": CUSTOMER_KEY})
    place, client = {"Bucket": BUCKET, "Key": f"{space}/conformance/m/v1"}, seaweedfs.client()
    with pytest.raises(client.exceptions.ClientError):
        client.get_object(**place)
    digest = base64.b64encode(hashlib.md5(base64.b64decode(CUSTOMER_KEY)).digest()).decode()
    key = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": CUSTOMER_KEY, "SSECustomerKeyMD5": digest}
    assert client.get_object(**place, **key)["Body"].read() == b"3"


def test_a_customers_key_may_end_in_blanks_but_must_have_256_bits(on_s3, minio, serve):
    store = serve(lambda _: refusal(403, "AccessDenied"))
    settings = minio.settings(store.address) | {"s3.sse.type": "custom"}
    message = on_s3(settings | {"s3.sse.key": base64.b64encode(bytes(16)).decode()}).fails(
        "sql", CREATE, code=2
    )
    assert "16 bytes" in message and store.requests == []
    on_s3(settings | {"s3.sse.key": f"{CUSTOMER_KEY} \n"}).fails(
        "sql", f"SELECT * FROM 's3://{BUCKET}/a.parquet'"
    )
    sent, name = store.requests[0].headers, "x-amz-server-side-encryption-customer-key"
    digest = base64.b64encode(hashlib.md5(base64.b64decode(CUSTOMER_KEY)).digest()).decode()
    assert (sent[name], sent[f"{name}-md5"]) == (CUSTOMER_KEY, digest)


def test_tls_is_verified_against_the_named_ca(on_s3, minio, serve, certificate):
    bundle, context = certificate
    proxy = serve(minio.address, context)
    settings = minio.settings(proxy.address)
    assert "ssl.cabundle" in on_s3(settings).fails("sql", CREATE)
    misnamed = {"s3.endpoint": proxy.address.replace("127.0.0.1", "localhost"), "ssl.cabundle": bundle}
    assert "certificate" in on_s3(settings | misnamed).fails("sql", CREATE)
    assert proxy.requests == []
    on_s3(settings | {"ssl.cabundle": bundle}).sql(CREATE)
    assert on_s3(settings).with_env(AWS_CA_BUNDLE=bundle).column(IDS) == [1, 2, 3]


def test_a_redirect_takes_nothing_to_another_host(on_s3, minio, serve):
    elsewhere = serve(minio.address)
    proxy = serve(lambda request: Response(307, headers={"location": elsewhere.address + request.target}))
    assert "redirects are not followed" in on_s3(minio.settings(proxy.address)).fails("sql", CREATE)
    assert elsewhere.requests == []


def test_a_buckets_region_is_learnt_once(on_s3, minio, serve):
    def insist(request):
        if "/eu-west-1/s3/" in request.headers["authorization"]:
            return forward(minio.address, request)
        return refusal(301, "PermanentRedirect", **{"x-amz-bucket-region": "eu-west-1"})

    on_s3(minio.settings()).sql(CREATE)
    proxy = serve(insist)
    assert on_s3(minio.settings(proxy.address)).column(IDS) == [1, 2, 3]
    assert len(proxy.requests) == 5


def test_refusals_name_the_file_and_the_cause_but_no_secret(on_s3, minio, serve, folder):
    on_s3(minio.settings()).sql(CREATE)
    message = on_s3(minio.settings() | {"s3.secret-access-key": "a-wrong-secret"}).fails("sql", IDS)
    assert "SignatureDoesNotMatch" in message and folder in message and "a-wrong-secret" not in message
    echo = serve(
        lambda request: refusal(403, "AccessDenied", f"bad {request.headers['x-amz-security-token']}")
    )
    message = on_s3(minio.settings(echo.address) | {"s3.session-token": "token-of-the-session"}).fails(
        "sql", IDS
    )
    assert "bad ***" in message and SECRET not in message
    absent = on_s3(minio.settings() | {"warehouse": "s3://absent/w"})
    assert "NoSuchBucket" in absent.fails("sql", "CREATE TABLE db.u (id INT)")


@pytest.mark.parametrize(
    ("key", "value", "code", "words"),
    [
        ("s3.signer", "S3V4RestSigner", 1, "remote signing"),
        ("s3.remote-signing-enabled", "true", 1, "s3.remote-signing-enabled"),
        ("ssl.cabundle", "false", 1, "always verified"),
        ("s3.sse.type", "rot13", 2, "s3.sse.type"),
        ("s3.sse.key", "unused", 2, "s3.server-side-encryption"),
        ("s3.connect-timeout", "soon", 2, "s3.connect-timeout"),
        ("s3.endpoint", "http://me:hush@127.0.0.1:1", 2, "user or password"),
        ("s3.region", "x/y", 2, "region"),
        ("s3.session-token", "hush\r\nx-injected: 1", 2, "control character"),
        ("warehouse", "gs://bucket/w", 1, '"gs"'),
        ("warehouse", "s3://a@b/w", 1, "s3://bucket/key"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_before_any_request(
    on_s3, minio, serve, key, value, code, words
):
    proxy = serve(minio.address)
    message = on_s3(minio.settings(proxy.address) | {key: value}).fails("sql", CREATE, code=code)
    assert words in message and "hush" not in message and proxy.requests == []


def test_a_silent_store_times_out_and_can_be_interrupted(on_s3, minio, serve):
    asked, finished = threading.Event(), threading.Event()

    def stay_silent(_):
        asked.set()
        finished.wait()

    settings = minio.settings(serve(stay_silent).address)
    lake = on_s3(settings)
    try:
        with subprocess.Popen(
            [lake.binary, "sql", CREATE], env=lake.environment(), stderr=subprocess.PIPE
        ) as process:
            assert asked.wait(30)
            process.send_signal(signal.SIGINT)
            assert b"cancelled" in process.communicate(timeout=30)[1].lower()
        impatient = on_s3(settings | {"s3.request-timeout": "0.2", "s3.retry.num-retries": "0"})
        assert "timed out" in impatient.fails("sql", CREATE)
    finally:
        finished.set()


def test_a_local_statement_loads_none_of_the_networks_libraries(calve, on_s3, minio):
    def loaded(command):
        trace = command.with_env(LD_DEBUG="files").run("sql", CREATE).stderr
        return {name for name in ("libcurl", "libcrypto", "libexpat", "libpq") if f"file={name}" in trace}

    assert loaded(calve) == set()
    assert loaded(on_s3(minio.settings())) == {"libcurl", "libcrypto", "libexpat"}
