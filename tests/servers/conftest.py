"""Real servers, each started once, and the command configured as a PyIceberg user would have it."""

import os
import subprocess
import uuid
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from peers import places, servers
from peers.proxy import forward, self_signed, serving
from peers.rest_catalog import rest_catalog

POSTGRES_PASSWORD = "pg/secret@word"


@pytest.fixture(scope="session", autouse=True)
def no_real_endpoints():
    """For the clients in this process. The command and the JVMs get environments of their own."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="session")
def start():
    """start(server) enters a server's context until the last test has run."""
    with ExitStack() as stack:

        def enter(server):
            try:
                return stack.enter_context(server)
            except places.MissingPeer as missing:
                if os.environ.get("CI") == "true":
                    raise
                pytest.skip(str(missing))

        yield enter


@pytest.fixture(scope="session")
def minio(start, tmp_path_factory):
    return start(servers.minio(tmp_path_factory.mktemp("minio")))


@pytest.fixture(scope="session")
def seaweedfs(start, tmp_path_factory):
    return start(servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")))


@pytest.fixture(scope="session")
def postgres(start):
    """Its host and port, and its password."""
    return start(servers.postgres(POSTGRES_PASSWORD)), POSTGRES_PASSWORD


@pytest.fixture
def postgres_settings(postgres, tmp_path):
    host, password = postgres
    uri = f"postgresql+psycopg2://postgres:{quote(password, safe='')}@{host}/postgres"
    return {"uri": uri, "warehouse": (tmp_path / "tables").as_uri()}


@pytest.fixture(scope="session")
def rest(start, minio, tmp_path_factory):
    """The address of Iceberg's own REST catalog, whose tables are in MinIO."""
    place = {"warehouse": f"s3://{servers.BUCKET}/rest", "io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}
    return start(rest_catalog(tmp_path_factory.mktemp("rest"), minio.settings() | place))


@pytest.fixture
def space():
    """A namespace's name that no other test has."""
    return f"n{uuid.uuid4().hex[:8]}"


@pytest.fixture
def folder(space):
    return f"s3://{servers.BUCKET}/{space}"


@pytest.fixture
def serve():
    """serve(handler) starts a stand-in, and serve(address) a proxy that passes everything on."""
    with ExitStack() as stack:

        def enter(to, tls=None):
            handler = to if callable(to) else lambda request: forward(to, request)
            return stack.enter_context(serving(handler, tls))

        yield enter


@pytest.fixture
def configured(calve):
    """configured(settings) is the command, with those as its default catalog's."""

    def make(settings):
        names = {key: key.upper().replace(".", "__").replace("-", "_") for key in settings}
        variables = {f"PYICEBERG_CATALOG__DEFAULT__{names[key]}": value for key, value in settings.items()}
        return calve.with_env(CALVE_WAREHOUSE="", **variables)

    return make


@pytest.fixture
def on_s3(configured, tmp_path, folder):
    """on_s3(settings) is the command with a SQLite catalog whose tables are in `folder`."""
    return lambda settings: configured({"uri": f"sqlite:///{tmp_path}/s3.db", "warehouse": folder} | settings)


@pytest.fixture
def run_checks(calve, tool):
    """Runs a cmocka program, which must pass and must have run something."""

    def run(name, *arguments, **variables):
        environment = calve.with_env(**variables).environment()
        done = subprocess.run(
            [tool(name), *arguments], env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0 and "[       OK ]" in done.stdout, (
            done.stdout[-1000:] + done.stderr[:4000]
        )
        return done.stdout

    return run


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def mint(minio):
    """mint() gives new temporary keys that MinIO accepts."""
    client = minio.client("sts")

    def keys():
        given = client.assume_role(RoleArn="arn:aws:iam::0:role/any-role", RoleSessionName="test")[
            "Credentials"
        ]
        return {name: given[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")}

    return keys


@pytest.fixture(scope="session")
def is_signed():
    """is_signed(request, secret, service, region) asks AWS's own signer whether the signature is right."""

    def check(request, secret, service, region="us-east-1"):
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        fields = dict(
            part.strip().split("=") for part in request.headers["authorization"].split(" ", 1)[1].split(",")
        )
        headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
        copy = AWSRequest(request.method, f"http://{headers['host']}{request.target}", headers, request.body)
        copy.context["timestamp"] = headers["x-amz-date"]
        signer = SigV4Auth(Credentials("", secret), service, region)
        expected = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
        return fields["Signature"] == expected and headers["x-amz-content-sha256"] == signer.payload(copy)

    return check
