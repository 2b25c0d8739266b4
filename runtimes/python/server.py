"""Serves a Python handler over HTTP. The handler itself runs in a pool of processes."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from typing import NoReturn
from urllib.parse import unquote

from flatplane_metrics import Metrics
from flatplane_pool import Busy, Pool
from flatplane_worker import Answer, failure, start_loader

METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")


def setting(name: str, default: float, least: float = 0) -> float:
    text = os.environ.get(name) or str(default)
    if not re.fullmatch(r"\d+(\.\d+)?", text) or float(text) < least:
        sys.exit(f"error: {name} must be a number of at least {least}, not {text!r}")
    return float(text)


def default_concurrency() -> int:
    """One process for each 32 MiB of the memory limit, from 2 to 16."""
    found = re.fullmatch(r"(\d+)([kKMG]?)(i?)", os.environ.get("FUNC_MEMORY_LIMIT", ""))
    if not found or not int(found[1]):
        return 16
    unit: int = (1024 if found[3] else 1000) ** " KMG".index(found[2].upper() or " ")
    return max(2, min(16, int(found[1]) * unit >> 25))


TIMEOUT = setting("FUNC_TIMEOUT", 180, least=0.001)
BODY_LIMIT = int(setting("FUNC_MEMFILE_MAX", 100 << 20))
DRAIN = setting("FUNC_DRAIN_SECONDS", 5)
PORT = int(setting("FUNC_PORT", 8080))
CONCURRENCY = int(setting("FUNC_CONCURRENCY", default_concurrency(), least=1))


class Malformed(Exception):
    """The request's body is not framed as its headers say."""


class Server:
    """Accepts connections, and knows when it is safe to exit."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.metrics = Metrics()
        self.stop_at: float | None = None
        self.active: set[Connection] = set()

    def drain(self) -> None:
        self.stop_at = self.stop_at or time.monotonic() + DRAIN

    def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        accepted = 0.0
        while self.stop_at is None or time.monotonic() < self.stop_at:
            select.select([listener], [], [], 0.2)
            # This empties the backlog, which closing the listener would reset.
            with contextlib.suppress(BlockingIOError):
                while self.accept(listener):
                    accepted = time.monotonic()
            self.pool.tidy()
        listener.close()
        # A connection that has just opened may not have sent its request yet.
        while self.active or time.monotonic() < accepted + 1:
            time.sleep(0.02)

    def accept(self, listener: socket.socket) -> bool:
        try:
            peer = listener.accept()
            threading.Thread(target=self.converse, args=peer, daemon=True).start()
        except BlockingIOError:
            raise
        except (OSError, RuntimeError) as error:
            print(f"cannot accept a connection: {error}", file=sys.stderr)
            time.sleep(0.1)
            return False
        return True

    def converse(self, peer: socket.socket, address: tuple[str, int]) -> None:
        with peer, contextlib.suppress(OSError):
            Connection(peer, address, self)  # type: ignore[arg-type]


class Connection(BaseHTTPRequestHandler):
    """One client's requests."""

    server: Server  # type: ignore[assignment]
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # Longer than proxies keep an idle connection, so that they close it first.
    timeout = 620

    def handle_one_request(self) -> None:
        try:
            super().handle_one_request()
        finally:
            self.server.active.discard(self)

    def parse_request(self) -> bool:
        parsed = super().parse_request()
        self.server.active.add(self)
        return parsed

    def log_message(self, format: str, *args: object) -> None:
        """Say nothing: the base class would log queries, which may hold secrets."""

    def route(self) -> None:
        path = self.path.partition("?")[0]
        reads = self.command in ("GET", "HEAD")
        self.connection.settimeout(max(TIMEOUT, 10))
        try:
            if reads and path == "/healthz":
                self.refuse((200, [("Content-Type", "text/plain")], b"OK"))
            elif reads and path == "/metrics":
                kind = ("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.refuse((200, [kind], self.server.metrics.render().encode()))
            elif self.command not in METHODS:
                self.refuse((405, [("Allow", ",".join(METHODS))], b""))
            else:
                status = self.call()
                sys.stdout.write(f"{self.command} {ascii(path)[1:-1]} {status}\n")
        except Malformed:
            self.close_connection = True
            self.answer(failure(400, "Malformed request body"))
        self.connection.settimeout(self.timeout)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = do_PUT = do_OPTIONS = route

    def call(self) -> int:
        # Bodies are in memory only while they hold a slot, which bounds the total.
        try:
            with self.server.pool.slot(TIMEOUT):
                body = bytearray()
                chunks = self.chunks()
                for chunk in chunks:
                    body += chunk
                    if len(body) > BODY_LIMIT:
                        del body
                        return self.refuse(failure(413, "Request too large"), chunks)
                start = time.monotonic()
                self.server.metrics.begin(self.command)
                answer, failed = self.server.pool.call(self.environ(), body, TIMEOUT)
                self.server.metrics.end(self.command, time.monotonic() - start, failed)
                return self.answer(answer)
        except Busy:
            return self.refuse(failure(503, "Too many requests are waiting"))

    def chunks(self) -> Iterator[bytes]:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            while size := self.size(self.rfile.readline(1024).decode("latin1"), 16):
                yield from self.read(size)
                self.rfile.readline(2)
            while self.rfile.readline(1 << 16).strip():
                pass
        else:
            yield from self.read(self.size(self.headers.get("Content-Length", "0"), 10))

    @staticmethod
    def size(text: str, base: int) -> int:
        with contextlib.suppress(ValueError):
            if (size := int(text.partition(";")[0], base)) >= 0:
                return size
        raise Malformed

    def read(self, size: int) -> Iterator[bytes]:
        while size:
            if not (chunk := self.rfile.read(min(size, 1 << 16))):
                raise Malformed
            size -= len(chunk)
            yield chunk

    def environ(self) -> dict[str, str]:
        """The request as WSGI has it."""
        path, _, query = self.path.partition("?")
        environ = {
            "REQUEST_METHOD": self.command,
            "SCRIPT_NAME": "",
            "PATH_INFO": unquote(path, "latin1"),
            "QUERY_STRING": query,
            "REMOTE_ADDR": self.client_address[0].removeprefix("::ffff:"),
            "SERVER_PROTOCOL": self.request_version,
            "wsgi.url_scheme": "http",
        }
        for name, value in self.headers.items():
            # With an underscore, a client could pose as a header that a proxy sets.
            if "_" not in name:
                key = name.upper().replace("-", "_")
                if key not in ("CONTENT_TYPE", "CONTENT_LENGTH"):
                    key = f"HTTP_{key}"
                joint = "; " if key == "HTTP_COOKIE" else ", "
                environ[key] = environ[key] + joint + value if key in environ else value
        return environ

    def refuse(self, answer: Answer, rest: Iterator[bytes] | None = None) -> int:
        """Answer without the handler. Closing on an unread body would lose the answer."""
        for _ in rest or self.chunks():
            pass
        return self.answer(answer)

    def answer(self, answer: Answer) -> int:
        status, headers, body = answer
        self.send_response_only(status)
        self.send_header("Date", self.date_time_string())
        for name, value in headers:
            if name.lower() not in (
                "content-length",
                "transfer-encoding",
                "connection",
            ):
                self.send_header(name, value)
        empty = status in (204, 304)
        if not empty:
            self.send_header("Content-Length", str(len(body)))
        if self.close_connection or self.server.stop_at:
            self.send_header("Connection", "close")
        elif self.request_version == "HTTP/1.0":
            self.send_header("Connection", "keep-alive")
        self.end_headers()
        if not empty and self.command != "HEAD":
            self.wfile.write(body)
        return status


def listen() -> socket.socket:
    host = os.environ.get("FUNC_ADDRESS", "")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    listener = socket.create_server(
        (host, PORT), family=family, dualstack_ipv6=both, backlog=1024
    )
    host, port = listener.getsockname()[:2]
    print(f"listening on {f'[{host}]' if ':' in host else host}:{port}")
    return listener


def main() -> NoReturn:
    pool = Pool(*start_loader(TIMEOUT), CONCURRENCY)
    server = Server(pool)
    try:
        # PID 1 gets only the signals that it handles.
        signal.signal(signal.SIGINT, lambda *_: sys.exit(0))
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        pool.await_loader()
        signal.signal(signal.SIGTERM, lambda *_: server.drain())
        try:
            listener = listen()
        except (OSError, OverflowError) as error:
            sys.exit(f"error: cannot listen on port {PORT}: {error}")
        server.serve(listener)
        sys.exit(0)
    finally:
        pool.close()


if __name__ == "__main__":
    main()
