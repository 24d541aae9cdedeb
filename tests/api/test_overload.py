"""A busy server stays responsive, and spends nothing on clients that have left."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import orjson
import psutil
import pytest

from tests.api.connections import Post, logged
from tests.servers import Server, wait_until

MB = 1 << 20
LINE = {"X": [1, 2, 3], "y": [2, 4, 6]}
LARGE = b"x,y\n" + b"1,2\n3,5\n" * 200_000


@pytest.fixture(scope="module")
def narrow():
    """It runs one large fit, and one more may wait."""
    with Server(max_fits=1, max_queued=1) as server:
        server.fit(**LINE, name="only")
        yield server


def departures(server):
    return sum(line.get("status") == 499 for line in logged(server))


def assert_nothing_more_is_stored(server):
    after_earlier_fits = server.fit(LARGE, target="y")
    server.http.delete(f"/models/{after_earlier_fits['model_id']}")
    assert [model["name"] for model in server.http.get("/models").json()["models"]] == ["only"]


@contextmanager
def endless_fit(server):
    """A fit that would take several minutes is running."""
    x = np.random.default_rng(0).integers(0, 99, (40, 900))
    body = {"X": x.tolist(), "y": x[:, 0].tolist(), "optimizer": "gd", "num_iterations": 10**6}
    process = psutil.Process(server.process.pid)
    before = process.cpu_times().user
    with Post(server, "/fit", orjson.dumps(body)):
        wait_until(lambda: process.cpu_times().user > before + 1, 60)
        yield


def test_a_full_queue_is_a_503_while_predictions_go_on(narrow):
    with ThreadPoolExecutor(4) as threads:
        with endless_fit(narrow):
            post = partial(narrow.http.post, "/fit?target=y", content=LARGE)
            fits = [threads.submit(post) for _ in range(4)]
            wait_until(lambda: sum(fit.done() for fit in fits) == 3, 30)
            assert narrow.predict("only", X=[5])["predictions"] == pytest.approx([10])
            assert narrow.predict("only", b"x0\n5\n")["predictions"] == pytest.approx([10])
        queued, *refused = sorted((fit.result() for fit in fits), key=lambda r: r.status_code)
    assert narrow.http.delete(f"/models/{queued.json()['model_id']}").status_code == 204
    for reply in refused:
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert (reply.json()["code"], reply.json()["limit"]) == ("overloaded", "max_queued")


def test_a_client_that_leaves_stops_its_fit(narrow):
    before = departures(narrow)
    with endless_fit(narrow):
        pass
    wait_until(lambda: departures(narrow) > before, 20)
    assert_nothing_more_is_stored(narrow)


@pytest.mark.parametrize("rows", [10, 2_000_000])
def test_an_upload_that_is_cut_short_stores_nothing(narrow, rows):
    before = departures(narrow)
    with Post(narrow, "/fit?target=y", b"x,y\n" + b"1,2\n3,5\n" * rows, 100 * MB):
        pass
    wait_until(lambda: departures(narrow) > before, 20)
    assert_nothing_more_is_stored(narrow)


def test_memory_that_others_hold_is_a_503_until_they_let_go():
    numbers = b",".join([b"1.00000000001,2.00000000001"] * 100_000)
    body = b'{"X":[%b],"y":[%b]}' % (numbers, numbers)
    with Server(memory_budget_bytes=60 * MB) as server:

        def refusal_beside_an_upload():
            with Post(server, "/fit", b'{"X":[' + b"1," * 9 * MB, 20 * MB):
                time.sleep(
                    0.2
                )  # If the fit below still comes first, the upload is the one refused.
                reply = server.http.post("/fit", content=body)
            return reply.status_code == 503 and reply.json()

        assert wait_until(refusal_beside_an_upload, 60)["limit"] == "memory_budget_bytes"
        wait_until(lambda: server.http.post("/fit", content=body).status_code == 201)


def hundred_megabytes(form):
    block = np.random.default_rng(0).normal(size=(2500, 21))
    if form == "JSON":
        x, y = (orjson.dumps(part.tolist())[1:-1] for part in (block[:, 1:], block[:, 0]))
        return "/fit", b'{"X":[%b],"y":[%b]}' % (b",".join([x] * 100), b",".join([y] * 100))
    rows = orjson.dumps(block.tolist())[2:-2].replace(b"],[", b"\n") + b"\n"
    return "/fit?target=c0", b",".join(b"c%d" % n for n in range(21)) + b"\n" + rows * 100


@pytest.mark.parametrize("form", ["JSON", "CSV"])
def test_probes_answer_throughout_a_100_mb_fit(server, form):
    path, body = hundred_megabytes(form)
    assert len(body) > 100_000_000

    def send():
        with Post(server, path, body) as post:
            return post.reply()

    def stays_responsive():
        with ThreadPoolExecutor(1) as thread:
            times, fit = [time.monotonic()], thread.submit(send)
            while not fit.done():
                assert server.http.get("/readyz").status_code == 200
                times.append(time.monotonic())
        status, model = fit.result()
        assert (status, model["metrics"]["train"]["rows"]) == (201, 250_000)
        return len(times) > 20 and max(np.diff(times)) < (times[-1] - times[0]) / 4

    # A busy machine can stall a probe in one fit. A parser that blocks would in all of them.
    assert any(stays_responsive() for _ in range(5))
