"""Each source of AWS keys. The issuers are stand-ins, and MinIO judges the keys that they hand out."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from peers.proxy import Response, forward
from peers.servers import BUCKET, KEY_ID, SECRET

ROLE = "arn:aws:iam::123456789012:role/a role+x"
WORK = "CREATE TABLE db.t (id INT); INSERT INTO db.t VALUES (1)"


@pytest.fixture
def store(minio, serve):
    return serve(minio.address)


@pytest.fixture
def keyless(on_s3, store):
    return lambda settings=None: on_s3({"s3.endpoint": store.address} | (settings or {}))


def users(store):
    return {request.headers["authorization"].split("=")[1].split("/")[0] for request in store.requests}


def expiring(keys, seconds=3600):
    return keys | {
        "Expiration": (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
    }


def sts_answer(keys):
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
    return Response(
        200, f"<Response><Result><Credentials>{fields}</Credentials></Result></Response>".encode()
    )


def role_answer(keys):
    return Response.of_json({name.removeprefix("Session"): value for name, value in keys.items()})


def write_aws_files(command, **files):
    (command.home / ".aws").mkdir()
    for name, text in files.items():
        command.write(f".aws/{name}", text)


def test_without_keys_the_message_says_how_to_give_them(keyless, store):
    assert "s3.access-key-id" in keyless().fails("sql", WORK)
    assert "both or neither" in keyless({"s3.access-key-id": KEY_ID}).fails("sql", WORK, code=2)
    assert store.requests == []
    assert "AccessDenied" in keyless({"s3.anonymous": "true"}).fails("sql", WORK)
    assert "authorization" not in store.requests[0].headers


def test_the_environment_gives_keys_and_the_endpoint_and_settings_beat_it(on_s3, store, mint):
    keys = mint()
    variables = {"AWS_ACCESS_KEY_ID": keys["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"]}
    variables |= {"AWS_SESSION_TOKEN": keys["SessionToken"], "AWS_ENDPOINT_URL_S3": store.address}
    on_s3({}).with_env(**variables).sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}
    store.requests.clear()
    own = on_s3({"client.access-key-id": KEY_ID, "client.secret-access-key": SECRET}).with_env(**variables)
    assert own.column("SELECT id FROM db.t") == [1] and users(store) == {KEY_ID}


def test_a_profile_is_read_from_both_files(keyless, store):
    write_aws_files(
        keyless(),
        config="[profile work]\r\ns3 =\r\n  region = nested\r\nregion = eu-north-1\r\n"
        "[profile sso]\nsso_session = x\n",
        credentials=f"[default]\naws_access_key_id=no\naws_secret_access_key=no\n\n# mine\n[work]\n"
        f"AWS_ACCESS_KEY_ID = {KEY_ID}\naws_secret_access_key = {SECRET}\n",
    )
    keyless().with_env(AWS_PROFILE="work").sql(WORK)
    assert keyless({"s3.profile-name": "work"}).column("SELECT id FROM db.t") == [1]
    assert all("/eu-north-1/" in request.headers["authorization"] for request in store.requests)
    assert "profile typo does not exist" in keyless({"s3.profile-name": "typo"}).fails(
        "sql", "SELECT * FROM db.t", code=2
    )
    assert "sso_session is not supported" in keyless({"s3.profile-name": "sso"}).fails(
        "sql", "SELECT * FROM db.t"
    )


def test_a_credential_process_gives_keys_and_its_output_is_never_shown(keyless, store, mint):
    keys, command = mint(), keyless()
    command.write("my keys.json", json.dumps({"Version": 1} | expiring(keys)))
    write_aws_files(
        command,
        config='[default]\ncredential_process = cat "my keys.json"\n'
        "[profile bad]\ncredential_process = echo hush\n"
        "[profile failing]\ncredential_process = exit 3\n",
    )
    command.sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}
    message = command.with_env(AWS_PROFILE="bad").fails("sql", "SELECT * FROM db.t")
    assert "credential_process" in message and "hush" not in message
    assert "exit code 3" in command.with_env(AWS_PROFILE="failing").fails("sql", "SELECT * FROM db.t")


@pytest.mark.parametrize("by", ["setting", "profile"])
def test_a_role_is_assumed_with_a_signed_request(keyless, store, serve, mint, is_signed, by):
    keys = mint()
    sts = serve(lambda _: sts_answer(expiring(keys)))
    own = {"s3.access-key-id": "source", "s3.secret-access-key": "source-secret", "s3.role-arn": ROLE}
    command = keyless(own if by == "setting" else {}).with_env(AWS_ENDPOINT_URL_STS=sts.address)
    write_aws_files(
        command,
        config=f"[default]\nrole_arn = {ROLE}\nsource_profile = source\n",
        credentials="[source]\naws_access_key_id = source\naws_secret_access_key = source-secret\n",
    )
    command.sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}
    assert (sts.requests[0].form["Action"], sts.requests[0].form["RoleArn"]) == ("AssumeRole", ROLE)
    assert is_signed(sts.requests[0], "source-secret", "sts") and not is_signed(
        sts.requests[0], "other", "sts"
    )


def test_minios_own_sts_accepts_the_request(on_s3, minio, store):
    on_s3(minio.settings(store.address) | {"s3.role-arn": ROLE, "sts.endpoint": minio.address}).sql(WORK)
    assert KEY_ID not in users(store)


def test_a_web_identity_is_exchanged_and_never_shown(keyless, store, serve, mint):
    keys = mint()
    sts = serve(lambda _: sts_answer(expiring(keys)))
    token = str(keyless().write("token", "web.identity+token\n"))
    command = keyless().with_env(
        AWS_WEB_IDENTITY_TOKEN_FILE=token, AWS_ROLE_ARN=ROLE, AWS_ENDPOINT_URL_STS=sts.address
    )
    command.sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}
    assert sts.requests[0].form["WebIdentityToken"] == "web.identity+token"
    sts.handler = lambda _: Response(
        400, b"<E><Code>InvalidIdentityToken</Code><Message>web.identity+token</Message></E>"
    )
    message = command.fails("sql", "SELECT * FROM db.t")
    assert "InvalidIdentityToken" in message and ROLE in message and "web.identity" not in message


def test_an_instances_role_is_fetched_with_a_session_token_unless_switched_off(keyless, store, serve, mint):
    keys = mint()

    def instance(request):
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Response(200, b"session")
        if request.headers.get("x-aws-ec2-metadata-token") != "session":
            return Response(401)
        role = request.path.removeprefix("/latest/meta-data/iam/security-credentials/")
        return role_answer(expiring(keys)) if role == "worker" else Response(200, b"worker\n")

    service = serve(instance)
    command = keyless().with_env(AWS_EC2_METADATA_SERVICE_ENDPOINT=service.address)
    assert "found no AWS credentials" in command.fails("sql", WORK) and service.requests == []
    command.with_env(AWS_EC2_METADATA_DISABLED="false").sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}


@pytest.mark.parametrize(("trouble", "asked"), [("none", 1), ("expired", 2), ("refused", 2)])
def test_a_containers_keys_are_kept_until_they_expire_or_are_refused(
    on_s3, keyless, minio, store, serve, mint, trouble, asked
):
    on_s3(minio.settings()).sql(WORK)
    first, second = mint(), mint()
    answers = iter([expiring(first, -1 if trouble == "expired" else 3600), expiring(second)])
    agent = serve(
        lambda request: (
            role_answer(next(answers)) if request.headers["authorization"] == "pod" else Response(401)
        )
    )
    if trouble == "refused":
        store.handler = lambda request: (
            Response(400, b"<Error><Code>ExpiredToken</Code></Error>")
            if request.headers["x-amz-security-token"] == first["SessionToken"]
            else forward(minio.address, request)
        )
    command = keyless().with_env(
        AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{agent.address}/v1/credentials",
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=str(keyless().write("pod-token", "pod\n")),
    )
    assert command.column("SELECT id FROM db.t") == [1]
    assert len(agent.requests) == len(users(store)) == asked
    assert all(request.path.startswith(f"/{BUCKET}/") for request in store.requests)


@pytest.fixture
def web_identity(keyless):
    """web_identity(sts) is the command, with a token to exchange there."""
    token = str(keyless().write("token", "web.identity+token"))
    return lambda sts: keyless().with_env(
        AWS_WEB_IDENTITY_TOKEN_FILE=token, AWS_ROLE_ARN=ROLE, AWS_ENDPOINT_URL_STS=sts.address
    )


def sts_refusal(code, message="no"):
    return Response(
        400,
        f"<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>".encode(),
    )


@pytest.mark.parametrize(
    ("code", "tries"), [("Throttling", 3), ("IDPCommunicationError", 3), ("ExpiredTokenException", 1)]
)
def test_sts_is_asked_again_only_after_a_refusal_that_may_pass(web_identity, store, serve, mint, code, tries):
    sts = serve(lambda _: sts_refusal(code))
    assert code in web_identity(sts).fails("sql", WORK) and len(sts.requests) == tries
    if tries > 1:
        keys, refusals = mint(), iter([sts_refusal(code)])
        sts.handler = lambda _: next(refusals, sts_answer(expiring(keys)))
        web_identity(sts).sql(WORK)
        assert users(store) == {keys["AccessKeyId"]}


def test_a_token_that_names_its_session_overrules_only_the_default_name(web_identity, store, serve, mint):
    keys = mint()

    def claim_a_name(request):
        agrees = request.form.get("RoleSessionName", "claimed") == "claimed"
        return sts_answer(expiring(keys)) if agrees else sts_refusal("ValidationError", "the names differ")

    sts = serve(claim_a_name)
    assert "the names differ" in web_identity(sts).with_env(AWS_ROLE_SESSION_NAME="mine").fails("sql", WORK)
    assert len(sts.requests) == 1
    web_identity(sts).sql(WORK)
    assert users(store) == {keys["AccessKeyId"]}
    sts.handler = lambda r: sts_refusal(
        "ValidationError", "bad role" if "RoleSessionName" in r.form else "no name"
    )
    assert "bad role" in web_identity(sts).fails("sql", "SELECT * FROM db.t")


def test_a_web_identity_is_sent_with_only_the_parameters_that_its_action_has(keyless, serve):
    sts = serve(lambda _: sts_refusal("AccessDenied"))
    command = keyless().with_env(AWS_ENDPOINT_URL_STS=sts.address)
    token = command.write("token", "web.identity+token")
    write_aws_files(
        command, config=f"[default]\nrole_arn = {ROLE}\nweb_identity_token_file = {token}\nexternal_id = x\n"
    )
    assert "AccessDenied" in command.fails("sql", WORK)
    assert set(sts.requests[0].form) == {
        "Action",
        "Version",
        "RoleArn",
        "RoleSessionName",
        "WebIdentityToken",
    }
