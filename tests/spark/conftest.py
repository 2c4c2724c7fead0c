"""One cluster for the whole run. Its tables are in MinIO, behind Iceberg's REST catalog."""

import os
import threading
import uuid

import pytest
from pyiceberg.catalog.rest import RestCatalog

import calve as package
from peers import cluster as spark_cluster
from peers import servers
from peers.proxy import forward, serving
from peers.rest_catalog import rest_catalog


@pytest.fixture(scope="session", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    variables = spark_cluster.environment(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "PYICEBERG_", "SPARK_"))]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        yield folder


class Gate:
    """Stands before MinIO, so that a test can act at the moment of one request."""

    def __init__(self, address):
        self.address, self.lock, self.trap = address, threading.Lock(), None
        self.sprung = threading.Event()

    def after_first(self, method, action):
        """Runs `action(request)` when MinIO has served a data or delete file, before the client hears so."""
        self.sprung.clear()
        self.trap = method, action

    def __call__(self, request):
        response = forward(self.address, request)
        with self.lock:
            is_caught = self.trap and request.method == self.trap[0] and "/data/" in request.path
            if is_caught:
                (_, action), self.trap = self.trap, None
        if is_caught:
            action(request)
            self.sprung.set()
        return response


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio")) as store:
        yield store


@pytest.fixture(scope="session")
def gate(minio):
    gate = Gate(minio.address)
    with serving(gate) as server:
        gate.server = server
        yield gate


@pytest.fixture(scope="session")
def catalog(minio, gate, tmp_path_factory):
    """Calve's settings. Executors are not sent the keys among them, and have their own."""
    place = {"warehouse": f"s3://{servers.BUCKET}/spark", "io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}
    with rest_catalog(
        tmp_path_factory.mktemp("rest"), minio.settings(gate.server.address) | place
    ) as address:
        yield {"type": "rest", "uri": address} | minio.settings(gate.server.address)


@pytest.fixture(scope="session")
def cluster(folder):
    keys = {"AWS_ACCESS_KEY_ID": servers.KEY_ID, "AWS_SECRET_ACCESS_KEY": servers.SECRET}
    with spark_cluster.standalone(folder, 2, keys) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def session(cluster, folder):
    (folder / "events").mkdir()
    events = {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(folder / "events"),
    }
    session = spark_cluster.session(cluster.url, 2, events)
    yield session
    session.stop()


@pytest.fixture
def local(catalog):
    with package.connect(catalog_settings=catalog) as db:
        yield db


@pytest.fixture
def db(catalog, session):
    with package.connect(catalog_settings=catalog, spark=session) as db:
        yield db


@pytest.fixture
def space():
    return f"n{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def other_engine(catalog):
    return RestCatalog("other", **catalog)
