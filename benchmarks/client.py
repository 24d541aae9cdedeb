"""An HTTP client that costs next to nothing, since it shares the cores with the servers."""

import select
import socket
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import httptools
import orjson

JSON = {"Content-Type": "application/json"}


class Reply:
    """Its `on_` methods are httptools' callbacks."""

    def __init__(self):
        self.parts, self.complete = [], False

    def on_body(self, part):
        self.parts.append(part)

    def on_message_complete(self):
        self.complete = True

    @property
    def body(self):
        return b"".join(self.parts)

    def json(self):
        return orjson.loads(self.body)


class Connection:
    """One socket to a port on loopback, kept alive."""

    def __init__(self, port):
        self.port, self.url, self._socket = port, f"http://127.0.0.1:{port}", None

    def request(self, method, path, body=b"", headers=JSON):
        return Request(self, method, path, body, headers if body else {})

    def get(self, path):
        return self.request("GET", path)()

    def post(self, path, body, headers=JSON):
        return self.request("POST", path, body, headers)()

    def exchange(self, start, file):
        # An idle socket that can be read has been closed by the server.
        if not self._socket or select.select([self._socket], [], [], 0)[0]:
            self.close()
            self._socket = socket.create_connection(("127.0.0.1", self.port), timeout=600)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(start)
        if file:
            with file.open("rb") as source:
                self._socket.sendfile(source)
        reply = Reply()
        parser = httptools.HttpResponseParser(reply)
        while not reply.complete:
            if not (received := self._socket.recv(1 << 16)):
                raise ConnectionError(f"{self.url} closed the connection before it had replied.")
            parser.feed_data(received)
        if (status := parser.get_status_code()) // 100 != 2:
            line = start.partition(b"\r\n")[0].decode()
            raise RuntimeError(f"{line} got {status}: {reply.body[:600].decode(errors='replace')}")
        return reply

    def close(self):
        if self._socket:
            self._socket.close()
            self._socket = None


@dataclass(frozen=True)
class Request:
    """Encoded once, and sent each time that it is called."""

    connection: Connection
    method: str
    path: str
    body: bytes | Path
    headers: dict[str, str]

    @cached_property
    def _encoded(self):
        on_disk = isinstance(self.body, Path)
        size = self.body.stat().st_size if on_disk else len(self.body)
        headers = {"Host": f"127.0.0.1:{self.connection.port}", "Content-Length": size}
        lines = [f"{name}: {value}" for name, value in (headers | self.headers).items()]
        head = "\r\n".join([f"{self.method} {self.path} HTTP/1.1", *lines, "", ""]).encode()
        if on_disk and size > 1 << 20:
            return head, self.body
        return head + (self.body.read_bytes() if on_disk else self.body), None

    def __call__(self):
        return self.connection.exchange(*self._encoded)
