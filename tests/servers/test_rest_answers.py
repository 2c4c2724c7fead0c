"""A stand-in for a REST catalog that answers oddly, or lies behind a proxy."""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from peers.proxy import Response


def catalog(**answers):
    """Answers by the last segment of the path, and otherwise with an empty object."""
    return lambda request: Response.of_json(answers.get(request.path.rpartition("/")[2], {}))


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        ({"tables": {"identifiers": {"name": "t"}}}, "not in a list"),
        ({"tables": {"identifiers": [{"name": "t\0u"}]}}, "not text"),
        ({"tables": {"identifiers": [], "next-page-token": 2}}, "next-page-token"),
        ({"namespaces": {"namespaces": "db"}}, "not in a list"),
        ({"namespaces": {"namespaces": ["db"]}}, "not a list"),
        ({"config": {"overrides": {"prefix": "a\0b"}}}, "NUL"),
    ],
)
def test_an_answer_of_the_wrong_shape_is_not_taken_for_a_shorter_one(configured, serve, answers, words):
    server = serve(catalog(**{"namespaces": {"namespaces": [["db"]]}} | answers))
    assert words in configured({"uri": server.address}).fails("list")


def test_a_null_member_of_a_listing_is_an_absent_one(configured, serve):
    server = serve(catalog(namespaces={"namespaces": None, "next-page-token": None}))
    assert configured({"uri": server.address}).rows("list") == []


@pytest.mark.parametrize(("seconds", "tokens"), [(0.001, 2), (3600.0, 1), (1e300, 1)])
def test_a_tokens_life_may_have_a_fraction(configured, serve, seconds, tokens):
    answer = catalog(tokens={"access_token": "issued", "expires_in": seconds})
    server = serve(lambda request: time.sleep(0.01) or answer(request))
    configured({"uri": server.address, "credential": "me:secret"}).run("list")
    assert sum(request.path.endswith("/tokens") for request in server.requests) == tokens


def test_a_header_of_blanks_is_sent_since_it_is_signed(configured, serve, is_signed):
    server = serve(catalog())
    keys = {"rest.sigv4-enabled": "true", "rest.access-key-id": "id", "rest.secret-access-key": "secret"}
    configured({"uri": server.address, "header.x-blank": " "} | keys).run("list")
    assert server.requests[0].headers["x-blank"] == ""
    assert is_signed(server.requests[0], "secret", "execute-api")


def test_a_proxy_that_speaks_tls_is_verified_against_the_named_ca(configured, serve, certificate):
    bundle, context = certificate
    behind, proxy = serve(catalog()), serve(catalog(), context)
    assert "ssl.cabundle" in configured({"uri": behind.address}).with_env(http_proxy=proxy.address).fails(
        "list"
    )
    configured({"uri": behind.address, "ssl.cabundle": bundle}).with_env(http_proxy=proxy.address).run("list")
    assert (len(proxy.requests), behind.requests) == (2, [])


class Tunnel(socketserver.BaseRequestHandler):
    """Answers CONNECT with what `server.decide()` gives, and after a 200 relays to `server.port`."""

    def handle(self):
        self.request.recv(65536)
        status = self.server.decide()
        with suppress(OSError), socket.socket() as behind:
            self.request.sendall(f"HTTP/1.1 {status} X\r\n\r\n".encode())
            if status != 200:
                return
            behind.connect(("127.0.0.1", self.server.port))
            while data := (ready := select.select([self.request, behind], [], [])[0][0]).recv(65536):
                (behind if ready is self.request else self.request).sendall(data)


@pytest.fixture
def tunnelled(configured, serve, certificate):
    """tunnelled(decide) gives the command, and the catalog that it reaches through a proxy."""
    bundle, context = certificate
    server = serve(catalog(), context)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()

        def make(decide, settings=None):
            proxy.decide, proxy.port = decide, server.server_port
            command = configured({"uri": server.address, "ssl.cabundle": bundle} | (settings or {}))
            return command.with_env(https_proxy=f"http://127.0.0.1:{proxy.server_address[1]}"), server

        yield make
        proxy.shutdown()


@pytest.mark.parametrize(("statuses", "code"), [([200, 407], 1), ([200, 502, 200], 0)])
def test_a_change_that_got_no_tunnel_is_known_not_to_have_been_sent(tunnelled, statuses, code):
    left = iter(statuses)
    command, server = tunnelled(lambda: next(left, 200))
    command.run("sql", "CREATE NAMESPACE db", code=code)
    assert (list(left), sum(request.method == "POST" for request in server.requests)) == ([], 1 - code)


def test_connecting_does_not_count_as_silence(tunnelled):
    limits = {"rest.client.connection-timeout-ms": "60000", "rest.client.socket-timeout-ms": "2000"}
    command, server = tunnelled(lambda: time.sleep(3.5) or 200, limits)
    command.run("list")
    assert len(server.requests) == 2
