"""Two servers on one store behave as one."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import orjson
import pytest

from tests.registry.lines import assert_slope, at_once, line, listed
from tests.servers import program, wait_until


def test_the_other_replica_serves_a_model_right_after_its_201(replicas):
    one, two = replicas
    model = one.fit(**line(3))
    assert_slope(two, model, 3)
    assert two.http.get(f"/models/{model['model_id']}").json() == model


def test_a_name_means_its_newest_version_everywhere_at_once(replicas):
    for version in range(1, 9):
        assert replicas[version % 2].fit(**line(version), name="newest")["version"] == version
        for replica in replicas:
            assert_slope(replica, "newest", version)
            assert_slope(replica, "newest@1", 1)


def test_concurrent_fits_get_gapless_versions(replicas):
    models = at_once(lambda n: replicas[n % 2].fit(**line(n), name="raced"), 40)
    assert sorted(model["version"] for model in models) == list(range(1, 41))
    at_once(lambda n: assert_slope(replicas[0], f"raced@{models[n]['version']}", n), 40)


def test_a_refused_fit_takes_no_version(replicas):
    one, two = replicas
    one.fit(**line(1), name="refused")
    one.refuse("/fit", **line(1), name="refused", learning_rate=50)
    assert two.fit(**line(2), name="refused")["version"] == 2


def test_a_deleted_model_is_gone_everywhere_within_a_second(replicas):
    one, two = replicas
    doomed, spared = one.fit(**line(1)), one.fit(**line(2))
    path = f"/models/{doomed['model_id']}"
    assert_slope(two, doomed, 1)
    assert one.http.delete(path).status_code == 204
    assert one.http.get(path).status_code == 404
    wait_until(lambda: two.http.get(path).status_code == 404, seconds=1)
    assert two.http.delete(path).status_code == 404
    assert_slope(two, spared, 2)


def test_deleting_a_name_uncovers_the_version_before_and_its_number_is_not_reused(replicas):
    one, two = replicas
    for slope in (1, 2):
        one.fit(**line(slope), name="undone")
    two.http.delete("/models/undone")
    assert_slope(one, "undone", 1)
    assert one.fit(**line(3), name="undone")["version"] == 3
    assert one.refuse("/predict", status=404, model_id="undone@2", X=[1])["code"] == (
        "model_not_found"
    )


def test_pages_neither_skip_nor_repeat_while_models_come_and_go(replicas):
    one, two = replicas
    for slope in range(7):
        one.fit(**line(slope), name="paged")
    first = one.http.get("/models", params={"name": "paged", "limit": 3}).json()
    one.fit(**line(8), name="paged")
    one.http.delete("/models/paged@5")
    rest = listed(two, name="paged", limit=2, cursor=first["next"])
    assert [model["version"] for model in first["models"] + rest] == [7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("ref", ["a%00b", "a@99999999999", "a@0", "x" * 300, "'%20OR%201=1"])
def test_an_odd_reference_is_not_found(replicas, ref):
    for method in ("GET", "DELETE"):
        assert replicas[0].http.request(method, f"/models/{ref}").status_code == 404


def test_concurrent_appends_lose_no_rows(replicas):
    x, y = np.random.default_rng(0).normal(size=(2, 13, 5))
    replicas[0].fit(X=x[12].tolist(), y=y[12].tolist(), name="grown")

    def append(n):
        rows = {"X": x[n].tolist(), "y": y[n].tolist()}
        return replicas[n % 2].http.post("/models/grown/rows", json=rows).status_code

    assert at_once(append, 12) == [201] * 12
    model = replicas[1].http.get("/models/grown").json()
    assert (model["version"], model["metrics"]["train"]["rows"]) == (13, 65)
    slope, intercept = np.polyfit(x.ravel(), y.ravel(), 1)
    assert [model["intercept"], *model["coefficients"]] == pytest.approx([intercept, slope])


@pytest.fixture(params=["fit", "rows", "import"])
def creation(request, replicas):
    """A name that has one version, and the path and body of a call that makes its next."""
    name = f"{request.function.__name__[-40:]}_{request.param}"
    replicas[0].fit(**line(1), name=name)
    path, body = {
        "fit": ("/fit", line(2) | {"name": name}),
        "rows": (f"/models/{name}/rows", line(2)),
        "import": ("/models", replicas[0].http.get(f"/models/{name}/export.json").json()),
    }[request.param]
    return name, path, orjson.dumps(body)


def test_one_key_makes_one_model(replicas, creation):
    name, path, body = creation

    def send(n, body=body):
        return replicas[n % 2].http.post(path, content=body, headers={"Idempotency-Key": name})

    replies = [*at_once(send, 8), send(0), send(1)]
    assert [reply.status_code for reply in replies] == [201] * 10
    assert all(reply.json() == replies[0].json() for reply in replies)
    assert send(1, body + b" ").json()["code"] == "idempotency_key_reused"
    assert [model["version"] for model in listed(replicas[1], name=name)] == [2, 1]


def test_curl_retry_after_a_lost_reply_makes_one_model(replicas, creation):
    name, path, body = creation
    made = []

    class LosesTheFirstReply(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = replicas[len(made)].http.post(
                self.path,
                content=self.rfile.read(int(self.headers["Content-Length"])),
                headers={"Idempotency-Key": self.headers["Idempotency-Key"]},
            )
            self.send_response(reply.status_code if made else 502)
            self.end_headers()
            self.wfile.write(reply.content if made else b"")
            made.append(reply.json())

    with HTTPServer(("127.0.0.1", 0), LosesTheFirstReply) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{gateway.server_port}{path}"
        options = ["-s", "--retry", "1", "-H", f"Idempotency-Key: {name}", "--data-binary", "@-"]
        output = subprocess.check_output([program("curl"), *options, url], input=body)
        gateway.shutdown()
    assert made == [orjson.loads(output)] * 2
    assert [model["version"] for model in listed(replicas[0], name=name)] == [2, 1]


def test_a_form_is_the_same_request_whatever_its_boundary(replicas):
    form = {"files": {"file": b"x,y\n1,2\n2,4\n3,7\n"}, "headers": {"Idempotency-Key": "form"}}
    first, second = (replica.http.post("/fit?target=y", **form) for replica in replicas)
    assert first.json()["model_id"] == second.json()["model_id"]
    other = replicas[0].http.post("/fit?target=x", **form)
    assert other.json()["code"] == "idempotency_key_reused"
