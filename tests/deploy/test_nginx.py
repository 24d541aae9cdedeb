"""Two replicas behind a real nginx, with the shipped configuration."""

import itertools
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import psycopg
import pytest
import yaml

from tests.registry.lines import line
from tests.servers import ROOT, Server, free_port, program, wait_until

COMPOSE = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
LAME_DUCK = COMPOSE["services"]["fitline-1"]["environment"]["FITLINE_LAME_DUCK_SECONDS"]
ROWS = b"1.00000001,2.00000002\n2.00000001,4.00000002\n" * 25_000  # About 1 MB.


def start_nginx(folder, port, replica_ports):
    shipped = (ROOT / "deploy/nginx.conf").read_text()
    for there, here in {
        "fitline-1:8000": f"127.0.0.1:{replica_ports[0]}",
        "fitline-2:8000": f"127.0.0.1:{replica_ports[1]}",
        "listen 8080": f"listen 127.0.0.1:{port}",
        "/var/log/nginx": str(folder),
    }.items():
        assert there in shipped
        shipped = shipped.replace(there, here)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""  # Only its owner may enter the folder.
    (file := folder / "nginx.conf").write_text(
        f"{user} daemon off; pid {folder}/pid; events {{}} http {{ {scratch} {shipped} }}"
    )
    return subprocess.Popen([program("nginx"), "-c", file, "-e", folder / "error.log"])


class Deployment:
    def __init__(self, folder, store):
        self.store, self._ports = store, (free_port(), free_port())
        self.replicas = [self._replica(port) for port in self._ports]
        port = free_port()
        self._nginx = start_nginx(folder, port, self._ports)
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/fitline",
            headers={"Authorization": "Bearer key"},
            timeout=60,
            trust_env=False,
        )
        wait_until(self._answers)

    def _replica(self, port):
        settings = {"lame_duck_seconds": LAME_DUCK, "max_body_bytes": 30_000_000}
        return Server(self.store, port, api_keys="ann:key", **settings)

    def _answers(self):
        assert self._nginx.poll() is None
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def restart(self, number):
        self.replicas[number].stop()
        self.replicas[number] = self._replica(self._ports[number])

    def close(self):
        self.http.close()
        self._nginx.terminate()
        self._nginx.wait()
        for replica in self.replicas:
            replica.process.kill()
            replica.stop()


@pytest.fixture(scope="module")
def deployment(postgres, tmp_path_factory):
    running = Deployment(tmp_path_factory.mktemp("nginx"), postgres.new_database())
    yield running
    running.close()


def test_a_rolling_restart_loses_no_request_and_repeats_none(deployment):
    http, done, slopes, versions = deployment.http, threading.Event(), itertools.count(), []

    def fit_and_predict():
        while not done.wait(0.005):
            slope = next(slopes)
            fitted = http.post("/fit", json=line(slope) | {"name": "rolling"})
            assert fitted.status_code == 201, fitted.text
            versions.append(fitted.json()["version"])
            predicted = http.post(
                "/predict", json={"model_id": fitted.json()["model_id"], "X": [1]}
            )
            assert predicted.json()["predictions"] == pytest.approx([slope])

    with ThreadPoolExecutor(4) as threads:
        clients = [threads.submit(fit_and_predict) for _ in range(4)]
        try:
            for number in (0, 1):
                deployment.restart(number)
                replica = deployment.replicas[number]
                wait_until(lambda replica=replica: '"status":201' in replica.log())
        finally:
            done.set()
        for client in clients:
            client.result()
    assert sorted(versions) == list(range(1, len(versions) + 1))
    assert http.get("/models/rolling").json()["version"] == len(versions)


def test_a_request_whose_replica_dies_goes_to_the_other_under_nginxs_key(deployment):
    doomed = deployment.replicas[0].process
    doomed.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(2) as threads:
        fits = [threads.submit(deployment.http.post, "/fit", json=line(1)) for _ in range(2)]
        try:
            wait_until(lambda: any(fit.done() for fit in fits))
            assert wait(fits, timeout=0.5).not_done  # The replicas take turns.
        finally:
            doomed.kill()
    deployment.restart(0)
    with psycopg.connect(deployment.store) as database:
        keys = dict(database.execute("SELECT id, idempotency_key FROM fitline_models"))
    for reply in (fit.result() for fit in fits):
        assert keys[reply.json()["model_id"]] == reply.headers["X-Request-Id"]


@pytest.mark.parametrize("length", [{}, {"Content-Length": str(4 + 12 * len(ROWS))}])
def test_a_large_upload_reaches_a_replica_while_it_is_sent(deployment, length):
    def refusals():
        return sum(replica.log().count('"status":422') for replica in deployment.replicas)

    before = refusals()

    def body(pause):
        yield b"x,y\n"
        yield from [ROWS] * 11
        if pause:
            wait_until(lambda: refusals() > before)
        yield ROWS

    model = deployment.http.post("/fit?target=y", content=body(False), headers=length).json()
    assert model["metrics"]["train"]["rows"] == 12 * 50_000
    refused = deployment.http.post("/fit?taget=y", content=body(True), headers=length)
    assert refused.json()["code"] == "unknown_option"


class Replica(BaseHTTPRequestHandler):
    """Notes each DELETE. That of the model "lost" gets no reply."""

    def do_DELETE(self):
        self.server.deleted.append(self.path)
        if not self.path.endswith("lost"):
            self.send_response(204)
            self.end_headers()


@pytest.mark.parametrize("down", [None, 0, 1])
def test_a_delete_reaches_a_replica_that_is_up_and_is_never_repeated(tmp_path, down):
    port, ports, deleted = free_port(), [free_port(), free_port()], []
    with ExitStack() as stack:
        for number in {0, 1} - {down}:
            replica = stack.enter_context(HTTPServer(("127.0.0.1", ports[number]), Replica))
            replica.deleted = deleted
            threading.Thread(target=replica.serve_forever, args=[0.01]).start()
            stack.callback(replica.shutdown)
        stack.callback(stack.enter_context(start_nginx(tmp_path, port, ports)).terminate)
        wait_until((tmp_path / "pid").exists)  # It is written once the port is open.
        paths = ["/fitline/models/kept", "/fitline/models/lost"] * 2
        replies = [
            httpx.delete(f"http://127.0.0.1:{port}{path}", trust_env=False) for path in paths
        ]
    assert [reply.status_code for reply in replies] == [204, 502] * 2
    assert deleted == paths


def test_refusals_of_large_bodies_come_from_fitline(deployment):
    assert deployment.http.post("/fit", content=ROWS * 30).json()["limit"] == "max_body_bytes"
    stranger = deployment.http.post("/fit", content=ROWS * 12, headers={"Authorization": "none"})
    assert stranger.json()["code"] == "unauthorized"


def test_the_clients_own_key_and_request_id_pass_through(deployment):
    headers = {"Idempotency-Key": "mine", "X-Request-Id": "trace-7"}
    first, second = (deployment.http.post("/fit", json=line(1), headers=headers) for _ in "12")
    assert first.json() == second.json()
    assert first.headers["X-Request-Id"] == "trace-7"


def test_the_prefix_is_in_the_api_description(deployment):
    assert deployment.http.get("/openapi.json").json()["servers"] == [{"url": "/fitline"}]


@pytest.mark.parametrize("path", ["/metrics", "/fitline/metrics", "/fitline/%6Detrics"])
def test_metrics_are_not_exposed(deployment, path):
    assert deployment.http.get(deployment.http.base_url.join(path)).status_code == 404
    assert "fitline_requests_total" in deployment.replicas[0].http.get("/metrics").text
