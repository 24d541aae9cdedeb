"""Logs, metrics, prefixes, workers and stopping."""

import logging
import signal
import sys
from datetime import datetime

import httpx
import orjson
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fitline.api.telemetry import JsonFormatter
from tests.api.connections import Post, logged
from tests.registry.lines import at_once
from tests.servers import Server, wait_until

LINE = {"X": [1, 2, 3], "y": [2, 4, 6]}


def log_line(server, reply):
    def lines():
        wanted = reply.headers["X-Request-Id"]
        return [line for line in logged(server) if line.get("request_id") == wanted]

    (line,) = wait_until(lines)
    return line


def test_a_request_is_logged_as_json_under_the_id_in_its_reply(server):
    line = log_line(server, server.http.get("/models/absent"))
    assert datetime.fromisoformat(line["time"]).tzinfo
    expected = {"method": "GET", "route": "/models/{ref}", "status": 404, "client": "127.0.0.1"}
    assert line.items() >= expected.items()


@pytest.mark.parametrize(("given", "kept"), [("trace-1.2", True), ('a" b', False)])
def test_a_plain_request_id_is_passed_on(server, given, kept):
    reply = server.http.get("/models", headers={"X-Request-Id": given})
    assert (log_line(server, reply)["request_id"] == given) == kept


def test_a_logged_exception_shows_its_place_but_not_its_text():
    try:
        float("hush")
    except ValueError:
        record = logging.makeLogRecord({"levelname": "ERROR", "exc_info": sys.exc_info()})
    text = JsonFormatter().format(record)
    assert "hush" not in text
    assert orjson.loads(text)["error"] == "ValueError"
    assert __file__ in orjson.loads(text)["frames"][0]


# The server, with a core that panics in each prediction, and fails in a fit as `seed` says.
FAULTY = """
import polars
import warnings
from fitline.api.prediction import Prediction
from fitline.api.routes import fit
from fitline.cli.main import main

def panic(*_):
    raise polars.exceptions.PanicException("hush")

def train(source, options, *_):
    faults = {1: polars.exceptions.PanicException, 2: SystemExit, 3: StopIteration}
    if options.seed in faults:
        raise faults[options.seed]("hush")
    if options.seed == 4:
        warnings.warn("hush", FutureWarning)
    return real_train(source, options, *_)

real_train, fit.train, Prediction.whole = fit.train, train, panic
main(["serve"])
"""


def test_a_panic_or_the_like_is_a_logged_500():
    tensors = {"inputs": [{"name": "X", "shape": [1], "datatype": "FP64", "data": [1]}]}
    with Server(prefix=[sys.executable, "-c", FAULTY], max_fits=1, max_queued=0) as server:
        server.fit(**LINE, name="line")
        for path, body, error in [
            ("/fit", LINE | {"seed": 1}, "PanicException"),
            ("/fit", LINE | {"seed": 2}, "SystemExit"),
            ("/fit", LINE | {"seed": 3}, "RuntimeError"),
            ("/predict", {"model_id": "line", "X": [1]}, "PanicException"),
            ("/v2/models/line/infer", tensors, "PanicException"),
        ]:
            reply = server.http.post(path, json=body)
            assert (reply.status_code, reply.json()["code"]) == (500, "internal_error")
            faults = [line for line in logged(server) if "error" in line]
            assert faults[-1]["request_id"] == reply.headers["X-Request-Id"]
            assert faults[-1]["error"] == error
        server.fit(**LINE)  # The one place is free again.
        metrics = server.http.get("/metrics").text
        assert 'route="/fit",status="500"} 3' in metrics
        assert 'status="0"' not in metrics
        assert "hush" not in server.log()


def test_a_librarys_warning_is_logged_as_json_without_its_text():
    with Server(prefix=[sys.executable, "-c", FAULTY]) as server:
        server.fit(**LINE, seed=4)
        warned = [line["warning"] for line in logged(server) if line["level"] == "warning"]
        assert warned == ["FutureWarning"]
        assert "hush" not in server.log()


def test_a_trusted_proxy_tells_the_client_and_the_prefix(server):
    forwarded = {"X-Forwarded-For": "192.0.2.1, 192.0.2.2, ::1", "X-Forwarded-Prefix": "/ml/"}
    reply = server.http.get("/ml/models", headers=forwarded)
    assert (reply.status_code, log_line(server, reply)["client"]) == (200, "192.0.2.2")


def test_root_path_works_stripped_or_not_and_strangers_cannot_change_it():
    with Server(root_path="ml/", trusted_proxies="127.0.0.2") as server:
        for prefix in ("", "/ml"):
            assert server.http.post(f"{prefix}/fit", json=LINE).status_code == 201
            assert server.http.get(f"{prefix}/models").status_code == 200
        forwarded = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Prefix": "/other"}
        reply = server.http.get("/other/models", headers=forwarded)
        assert (reply.status_code, log_line(server, reply)["client"]) == (404, "127.0.0.1")


def test_workers_share_models_and_metrics(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with (
        Server(f"sqlite:///{tmp_path}/models.db", workers=2, env={"TMPDIR": str(scratch)}) as both,
        httpx.Client(base_url=both.url, headers={"Connection": "close"}, timeout=60) as http,
    ):

        def workers_of(replies):
            return {reply.headers["X-Request-Id"].partition("-")[0] for reply in replies}

        def fit(_):
            reply = http.post("/fit", json=LINE | {"name": "shared"})
            assert http.get("/models/shared").json()["version"] >= reply.json()["version"]
            return reply

        def counted():
            families = text_string_to_metric_families(http.get("/metrics").text)
            return {
                sample.name: sample.value
                for family in families
                for sample in family.samples
                if sample.labels.get("route") == "/fit" and sample.name.endswith(("total", "count"))
            }

        fits = []
        wait_until(lambda: fits.extend(at_once(fit, 8)) or len(workers_of(fits)) == 2, 60)
        assert sorted(fit.json()["version"] for fit in fits) == list(range(1, len(fits) + 1))
        names = ("fitline_requests_total", "fitline_request_seconds_count")
        expected = dict.fromkeys(names, len(fits))
        wait_until(lambda: at_once(lambda _: counted(), 16) == [expected] * 16)
        children = psutil.Process(both.process.pid).children()
    assert list(scratch.iterdir()) == []
    wait_until(lambda: not any(map(is_alive, children)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def refuses_connections(server):
    try:
        server.http.get("/healthz")
    except httpx.TransportError as error:
        return isinstance(error, httpx.ConnectError)


def test_sigterm_takes_requests_for_the_lame_duck_and_then_drains(tmp_path):
    store, body = f"sqlite:///{tmp_path}/models.db", orjson.dumps(LINE | {"name": "drained"})
    with (
        Server(store, lame_duck_seconds=3, access_log=False) as server,
        Post(server, "/fit", body[:5], len(body)) as running,
    ):
        server.process.terminate()
        wait_until(lambda: server.http.get("/healthz").headers.get("Connection") == "close")
        server.fit(**LINE, name="drained")
        wait_until(lambda: refuses_connections(server))
        running.send(body[5:])
        status, model = running.reply()
        assert (status, model["version"]) == (201, 2)
        assert server.process.wait(20) in (0, -signal.SIGTERM)
        assert [line["message"].split()[0] for line in logged(server)] == ["Serving"]


@pytest.mark.parametrize("rows", [1, 5_000_000], ids=["at the start", "in a job"])
def test_the_drain_has_an_end(rows):
    start = b"x,y\n" + b"1,2\n" * rows
    with Server(drain_seconds=1) as server, Post(server, "/fit?target=y", start, 10**8) as stuck:
        server.fit(**LINE)
        server.process.terminate()
        status, problem = stuck.reply()
        assert (status, problem["code"]) == (503, "shutting_down")
        assert server.process.wait(20) in (0, -signal.SIGTERM)
