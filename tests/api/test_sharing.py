"""Small calls never wait behind large or slow ones, and no tenant takes every place."""

import gzip
import http.client
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import orjson
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.api.lanes import Places
from fitline.errors import Unavailable
from fitline.settings import Settings
from tests.api.connections import Post, logged
from tests.servers import Server, wait_until

MB = 1 << 20
LINE = {"X": [1, 2, 3], "y": [2, 4, 7]}
TOWNS = "town,x,y\nZürich,1,3\nZürich,2,5\nBern,1,1\nBern,3,5\n".encode()
ROWS = b"1.00000000000001,2.00000000000002\n2.00000000000001,4.00000000000002\n"
LARGE = b"x0,y\n" + ROWS * 20_000
GZIP = {"Content-Encoding": "gzip"}


def stalled(server, path, headers=None):
    """An upload that holds a large place: it has sent more than a waiting one is allowed to."""
    return Post(server, path, b"x0,y\n" + ROWS * 400_000, 100 * MB, headers)


@contextmanager
def every_large_place_taken(server):
    with stalled(server, "/fit?target=y"), stalled(server, "/predict?model_id=line"):
        yield


def wide(rows, columns):
    x = np.random.default_rng(0).integers(0, 9, (rows, columns))
    return {"X": x.tolist(), "y": (x[:, 0] + x[::-1, 1]).tolist()}


@pytest.fixture(scope="module")
def full():
    """Nothing may wait on this server, so a call that would gets a 503."""
    with Server(max_fits=1, max_queued=0, upload_timeout_seconds=3600) as server:
        server.fit(**LINE, name="line")
        server.fit(TOWNS, target="y", name="towns")
        server.fit(**wide(400, 300), name="wide")
        with every_large_place_taken(server):
            yield server


ZURICH = '{"model_id": "towns", "data": [{"town": "Zürich", "x": 1}]}'.encode()
TENSOR = orjson.dumps({"inputs": [{"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [1]}]})
SMALL_CALLS = {
    "non-ASCII JSON": ("/predict", {"content": ZURICH}),
    "a query string": ("/predict?model_id=line", {"json": {"X": [1]}}),
    "CSV": ("/predict?model_id=towns", {"content": TOWNS}),
    "CSV back": ("/predict?model_id=towns", {"content": TOWNS, "headers": {"Accept": "text/csv"}}),
    "gzip": ("/predict", {"content": gzip.compress(ZURICH), "headers": GZIP}),
    "a form": ("/predict", {"files": {"file": TOWNS}, "data": {"model_id": "towns"}}),
    "a wide model": ("/predict?model_id=wide&interval=0.9", {"json": {"X": [[1] * 300] * 50}}),
    "/v2": ("/v2/models/line/infer", {"content": TENSOR}),
    "/v2 in gzip": ("/v2/models/line/infer", {"content": gzip.compress(TENSOR), "headers": GZIP}),
    "evaluate": ("/models/towns/evaluate", {"content": TOWNS}),
    "fit": ("/fit", {"json": LINE}),
    "fit with folds": ("/fit", {"json": wide(40, 2) | {"cv": 3}}),
    "fit with a key": ("/fit?target=y", {"content": TOWNS, "headers": {"Idempotency-Key": "k"}}),
    "append": ("/models/line/rows", {"json": LINE}),
}


@pytest.mark.parametrize("call", SMALL_CALLS)
def test_a_small_call_is_served_while_slow_uploads_hold_every_large_place(full, call):
    path, request = SMALL_CALLS[call]
    reply = full.http.post(path, **request)
    assert reply.is_success, reply.text


@pytest.mark.parametrize("part", ["", "/export.json", "/export.sql", "/plots/cost.svg"])
def test_so_is_a_small_download(full, part):
    assert full.http.get(f"/models/line{part}").status_code == 200


def test_a_small_body_holds_no_place_while_it_arrives(full):
    with Post(full, "/fit?target=y", TOWNS[:20], len(TOWNS)) as slow:
        full.fit(**LINE)
        slow.send(TOWNS[20:])
        assert slow.reply()[0] == 201


def sparse_records():
    return orjson.dumps({"model_id": "line", "data": [{f"{n:x}": 1} for n in range(2500)]})


LARGE_CALLS = {
    "a large fit": ("/fit?target=y", LARGE),
    "a large prediction": ("/predict?model_id=line", LARGE),
    "gzip of many rows": ("/fit?target=y", gzip.compress(b"x0,y\n" + b"1,2\n3,5\n" * 10**6)),
    "gzip to predict": ("/predict?model_id=line", gzip.compress(b"x0\n" + b"1\n" * 10**7)),
    "many terms": ("/fit", orjson.dumps(wide(50, 40) | {"degree": 2, "interactions": True})),
    "many steps": ("/fit", orjson.dumps(LINE | {"optimizer": "gd", "num_iterations": 10**6})),
    "steps that never stop": (
        "/fit",
        orjson.dumps(LINE | {"optimizer": "gd", "num_iterations": 10**6, "target_cost": 0}),
    ),
    "many intervals": (
        "/predict?model_id=wide&interval=0.9",
        gzip.compress(orjson.dumps({"X": [[1] * 300] * 6000})),
    ),
    "records that fill a large table": ("/predict", sparse_records()),
}


@pytest.mark.parametrize("call", LARGE_CALLS)
def test_large_work_needs_a_large_place_however_short_its_body(full, call):
    path, body = LARGE_CALLS[call]
    reply = full.http.post(path, content=body)
    assert (reply.status_code, reply.json().get("limit")) == (503, "max_queued")


def test_calls_that_turn_out_large_wait_without_a_place_and_then_finish():
    body = gzip.compress(b"x0,y\n" + b"1,2\n3,5\n" * 10**6)
    with Server(max_fits=1) as server, ExitStack() as connections:
        with stalled(server, "/fit?target=y"):
            posts = [connections.enter_context(Post(server, "/fit?target=y", body)) for _ in "123"]
            server.fit(**LINE)
            posts.pop().connection.close()
            wait_until(lambda: any(line.get("status") == 499 for line in logged(server)), 60)
        for post in posts:
            status, model = post.reply()
            assert (status, model["metrics"]["train"]["rows"]) == (201, 2 * 10**6)
        assert len(server.http.get("/models").json()["models"]) == 3


def test_one_tenant_cannot_hold_every_place():
    ann, bob = ({"Authorization": f"Bearer {key}"} for key in "ab")
    with (
        Server(api_keys="ann:a,bob:b", max_fits=2, max_queued=0) as server,
        stalled(server, "/fit?target=y", ann),
    ):
        assert server.http.post("/fit?target=y", content=LARGE, headers=ann).status_code == 503
        assert server.http.post("/fit?target=y", content=LARGE, headers=bob).status_code == 201


def places(**settings):
    return Places(Settings(max_fits=4, max_queued=8, **settings))


def running(tickets):
    return [ticket.tenant for ticket in tickets if ticket.called.is_set()]


def test_the_only_tenant_gets_every_place():
    queue = places()
    assert len(running([queue.claim("default") for _ in range(12)])) == 4


def test_a_free_place_goes_to_the_tenant_with_the_fewest():
    queue = places(identity_header="X-User")
    first, *others = [queue.claim(tenant) for tenant in "aaabaac"]
    queue.release(first)
    assert running(others) == list("aabc")


@given(st.lists(st.sampled_from("aaaabc") | st.integers(0, 11), min_size=30, max_size=80))
def test_places_are_never_overfilled_hogged_or_left_idle(events):
    queue, tickets = places(identity_header="X-User"), []
    for event in events:
        if isinstance(event, str):
            try:
                tickets.append(queue.claim(event))
            except Unavailable:
                waiting = [ticket.tenant for ticket in tickets if not ticket.called.is_set()]
                assert len(waiting) == 8 or waiting.count(event) == 6
        elif tickets:
            queue.release(tickets.pop(event % len(tickets)))
        busy = running(tickets)
        waiting = [ticket.tenant for ticket in tickets if not ticket.called.is_set()]
        assert len(busy) <= 4
        assert len(waiting) <= 8
        assert all(busy.count(tenant) <= 3 and waiting.count(tenant) <= 6 for tenant in "abc")
        assert all(len(busy) == 4 or busy.count(tenant) == 3 for tenant in waiting)


def unread(server, method, path, body=None):
    """A reply of which only the head has been read."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    with closing(connection):
        connection.request(method, path, body, {"Connection": "close"})
        return connection.getresponse()  # It takes the socket over.


@pytest.mark.parametrize("reply", ["export", "predictions", "tensors"])
def test_unread_replies_stay_within_the_memory_budget(reply):
    budget, numbers = 160 * MB, list(range(400_000))
    tensor = {"name": "X", "shape": [len(numbers), 1], "datatype": "FP64", "data": numbers}
    request = {
        "export": ("GET", "/models/big/export.json"),
        "predictions": ("POST", "/predict?model_id=big&interval=0.9", orjson.dumps(numbers)),
        "tensors": (
            "POST",
            "/v2/models/big/infer",
            orjson.dumps({"inputs": [tensor], "parameters": {"interval": 0.9}}),
        ),
    }[reply]
    with Server(memory_budget_bytes=budget) as server, ExitStack() as replies:
        server.fit(**(wide(700, 600) | {"cv": 5} if reply == "export" else LINE), name="big")
        with unread(server, *request) as first:
            whole = first.read()
        assert first.status == 200
        assert 26 * len(whole) > 2 * budget
        process = psutil.Process(server.process.pid)
        before = process.memory_info().rss
        waiting = [replies.enter_context(unread(server, *request)) for _ in range(26)]
        assert process.memory_info().rss - before < budget
        assert waiting[0].read() == waiting[-1].read() == whole
