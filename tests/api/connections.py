"""Requests sent a part at a time, as slow or departing clients send them."""

import http.client
from contextlib import closing

import orjson


class Post(closing):
    """Promises `length` bytes, by default those of `start`, and sends `start`."""

    def __init__(self, server, path, start=b"", length=None, headers=None):
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        super().__init__(self.connection)
        self.connection.putrequest("POST", path)
        self.connection.putheader("Content-Length", length or len(start))
        for name, value in (headers or {}).items():
            self.connection.putheader(name, value)
        self.connection.endheaders(start)
        self.send = self.connection.send

    def __enter__(self):
        return self

    def reply(self):
        response = self.connection.getresponse()
        return response.status, orjson.loads(response.read())


def logged(server):
    """The lines of the server's log, each of which must be JSON."""
    return [orjson.loads(line) for line in server.log().split("\n")[:-1]]
