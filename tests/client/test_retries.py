"""A call is tried again only where that can do no harm."""

import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

from fitline import Client, FitlineError
from tests.servers import free_port

CSV = b"x,y\n1,5\n2,8\n3,11\n"


class Relay(BaseHTTPRequestHandler):
    """Passes each call on, then fails as the next of its server's `faults` says."""

    def relay(self):
        gateway = self.server
        passed = ("Accept", "Content-Type", "Idempotency-Key")
        headers = {name: self.headers[name] for name in passed if name in self.headers}
        reply = gateway.upstream.request(
            self.command, self.path, content=self.body(), headers=headers
        )
        gateway.calls += 1
        fault = gateway.faults.pop(0) if gateway.faults else None
        if fault == "silence":
            gateway.released.wait()
        if fault in ("hang up", "silence"):
            return
        is_page = isinstance(fault, int)
        content = b"<h1>Gateway</h1>" if is_page else reply.content
        self.send_response(fault if is_page else reply.status_code)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Content-Length", len(content))
        if fault == 503:
            self.send_header("Retry-After", 7)
        self.end_headers()
        self.wfile.write(content[:5] if fault == "cut short" else content)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = b""
        while size := int(self.rfile.readline(), 16):
            content += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return content


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that the client would have waited."""
    seconds = []
    monkeypatch.setattr("fitline.client.connection.time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.fixture
def gateway(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as gateway:
        gateway.upstream, gateway.faults, gateway.calls = server.http, [], 0
        gateway.released, gateway.url = threading.Event(), f"127.0.0.1:{gateway.server_port}"
        threading.Thread(target=gateway.serve_forever, args=[0.01], daemon=True).start()
        with Client(gateway.url) as gateway.client:
            yield gateway
        gateway.released.set()
        gateway.shutdown()


CREATIONS = {
    "file": lambda client, name: client.fit(io.BytesIO(CSV), target="y", name=name),
    "frame": lambda client, name: client.fit(pd.read_csv(io.BytesIO(CSV)), target="y", name=name),
    "arrays": lambda client, name: client.fit([1, 2, 3], [5, 8, 11], name=name),
    "form": lambda client, name: client.fit(CSV, target="y", name=name, features=["x"] * 999),
    "append": lambda client, name: client.append(name, CSV),
}


@pytest.mark.parametrize("creation", CREATIONS)
def test_lost_replies_make_one_model(client, gateway, creation):
    name = f"retried {creation}"
    client.fit(CSV, target="y", name=name)
    gateway.faults = ["hang up", 502, "cut short"]
    model = CREATIONS[creation](gateway.client, name)
    assert (gateway.calls, model.coefficients) == (4, pytest.approx([3]))
    assert [each.version for each in client.versions(name)] == [2, 1]


def test_two_calls_make_two_models_unless_they_share_a_key(client):
    keys = [None, None, "week 14", "week 14"]
    models = [client.fit(CSV, target="y", name="keyed", idempotency_key=key) for key in keys]
    assert [model.version for model in models] == [1, 2, 3, 3]


@pytest.mark.parametrize("fault", ["hang up", 502, 503])
def test_a_deletion_or_a_move_that_may_have_arrived_is_not_repeated(client, gateway, fault):
    name = f"deleted once {fault}"
    for _ in range(3):
        client.fit(CSV, target="y", name=name)
    gateway.faults = [fault, fault]
    with pytest.raises(FitlineError):
        gateway.client.delete(name)
    with pytest.raises(FitlineError):
        gateway.client.set_alias(name, "live", 1)
    assert gateway.calls == 2
    assert [each.version for each in client.versions(name)] == [2, 1]


def test_a_pipe_is_not_sent_again_as_if_it_were_empty(gateway):
    reading_end, writing_end = os.pipe()
    os.write(writing_end, CSV)
    os.close(writing_end)
    gateway.faults = [502]
    with open(reading_end, "rb") as pipe, pytest.raises(FitlineError) as raised:
        gateway.client.fit(pipe, target="y")
    assert (raised.value.status, gateway.calls) == (502, 1)


def test_pauses_grow_follow_retry_after_and_end(gateway, pauses):
    gateway.faults = [502, 503, 429, 504, 502]
    with pytest.raises(FitlineError) as raised:
        gateway.client.models()
    assert (raised.value.code, raised.value.status) == ("unexpected_reply", 504)
    for pause, least in zip(pauses, [0.25, 7, 1], strict=True):
        assert least <= pause <= 1.5 * least


def test_a_refusal_is_not_repeated(gateway):
    with pytest.raises(FitlineError, match="unknown_column"):
        gateway.client.fit(CSV, target="absent")
    assert gateway.calls == 1


def test_a_sign_in_page_is_not_taken_for_a_result(gateway):
    gateway.faults = [200]
    with pytest.raises(FitlineError, match="unexpected_reply"):
        gateway.client.export("any", "sql")


def test_a_download_that_is_cut_short_is_an_error(client, gateway):
    gateway.faults = ["cut short"]
    with pytest.raises(FitlineError, match="unreachable"):
        gateway.client.predict_to_file(client.fit(CSV, target="y"), CSV, io.BytesIO())


def test_silence_is_a_timeout(gateway):
    gateway.faults = ["silence"]
    with Client(gateway.url, timeout=0.2) as client, pytest.raises(FitlineError) as raised:
        client.models(limit=1)
    assert raised.value.code == "timeout"


def test_without_a_server_every_call_is_tried_again_and_no_password_is_shown(pauses):
    url = f"http://ann:secret@127.0.0.1:{free_port()}"
    with Client(url, retries=2) as client, pytest.raises(FitlineError) as raised:
        client.delete("any")
    assert (raised.value.code, raised.value.status, len(pauses)) == ("unreachable", None, 2)
    assert "secret" not in str(raised.value)
