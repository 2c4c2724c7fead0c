"""A small HTTP server on loopback, to stand in for a service or to meddle in front of a real one."""

import http.client
import json
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

HOP_HEADERS = ("connection", "transfer-encoding", "expect")


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    body: bytes = b""
    connection: int = 0

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_at: int | None = None  # hangs up after this much of the body

    @classmethod
    def of_json(cls, value: Any, status: int = 200) -> "Response":
        return cls(status, json.dumps(value).encode(), {"content-type": "application/json"})


# None hangs up without an answer.
Handler = Callable[[Request], Response | None]

_upstream = threading.local()


def forward(address: str, request: Request) -> Response:
    """Passes the request on unchanged, so that its signature still holds."""
    connections: dict[str, http.client.HTTPConnection] = vars(_upstream)
    if address not in connections:
        connections[address] = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection = connections[address]
    headers = {name: value for name, value in request.headers.items() if name not in HOP_HEADERS}
    headers.pop("content-length", None)
    try:
        connection.request(request.method, request.target, request.body or None, headers)
        answer = connection.getresponse()
        kept = {name.lower(): value for name, value in answer.getheaders() if name.lower() not in HOP_HEADERS}
        return Response(answer.status, answer.read(), kept)
    except (OSError, http.client.HTTPException):
        connection.close()
        raise


class Server(ThreadingHTTPServer):
    """Answers with `handler`, which may be replaced, and remembers each request."""

    request_queue_size = 128

    def __init__(self, handler: Handler, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.handler = handler
        self.requests: list[Request] = []
        self.address = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()
        for connection in vars(_upstream).values():
            connection.close()

    def read_body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.read_body(), self.client_address[1])
        self.server.requests.append(request)
        response = self.server.handler(request)
        self.close_connection |= response is None or response.cut_at is not None
        if response is None:
            return
        self.send_response_only(response.status)
        size = {} if self.command == "HEAD" else {"content-length": str(len(response.body))}
        for name, value in (response.headers | size).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(memoryview(response.body)[: response.cut_at])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


@contextmanager
def serving(handler: Handler, tls: ssl.SSLContext | None = None) -> Iterator[Server]:
    with Server(handler, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def self_signed(place: Path) -> tuple[str, ssl.SSLContext]:
    """A self-signed certificate for 127.0.0.1, and a server's context that presents it."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(command.split(), cwd=place, capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(place / "ca.pem", place / "key.pem")
    return str(place / "ca.pem"), context
