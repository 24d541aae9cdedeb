"""No acknowledged model is lost."""

import itertools
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import numpy as np
import psycopg
import pytest

from tests.registry.lines import assert_slope, line, listed
from tests.servers import Server, need, wait_until


def test_models_survive_repeated_kill_9_under_concurrent_fits(new_store):
    store, slopes, acknowledged = new_store(), itertools.count(), {}

    def keep_fitting(server):
        with suppress(httpx.TransportError):
            for slope in slopes:
                acknowledged[slope] = server.fit(**line(slope), name="killed")

    for _ in range(3):
        goal = len(acknowledged) + 30
        with Server(store) as server, ThreadPoolExecutor(6) as threads:
            clients = [threads.submit(keep_fitting, server) for _ in range(6)]
            try:
                wait_until(lambda goal=goal: len(acknowledged) >= goal, 60)
            finally:
                server.process.kill()
            for client in clients:
                client.result()

    with Server(store) as server:
        for slope, model in acknowledged.items():
            assert server.http.get(f"/models/killed@{model['version']}").json() == model
            assert_slope(server, model, slope)
        versions = [model["version"] for model in listed(server)]
        assert versions == list(range(len(versions), 0, -1))


def test_keys_and_deletions_survive_a_restart(new_store):
    store, keyed = new_store(), {"json": line(2), "headers": {"Idempotency-Key": "kept"}}
    with Server(store) as server:
        model = server.http.post("/fit", **keyed).json()
        server.fit(**line(1), name="deleted")
        server.http.delete("/models/deleted")
    with Server(store) as server:
        assert server.http.post("/fit", **keyed).json() == model
        assert [each["model_id"] for each in listed(server)] == [model["model_id"]]
        assert server.fit(**line(1), name="deleted")["version"] == 2


def test_a_full_disk_gives_a_clear_error_and_an_intact_store(tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    allowed = shutil.which("unshare") and subprocess.call([*private, "true"]) == 0
    need(allowed, "a private mount namespace")
    mount = [*private, "sh", "-c", 'mount -t tmpfs -o size=2m small "$0" && exec "$@"', tmp_path]
    rows = {"X": (x := np.random.default_rng(0).normal(size=500)).tolist(), "y": (2 * x).tolist()}
    with Server(f"sqlite:///{tmp_path}/models.db", prefix=mount, cache_bytes=1) as server:
        disk = Path(f"/proc/{server.process.pid}/root{tmp_path}")
        (disk / "other").write_bytes(os.urandom(1_500_000))
        stored = 0
        while (reply := server.http.post("/fit", json=rows | {"name": "full"})).is_success:
            stored += 1
        assert (reply.status_code, reply.json()["code"]) == (507, "store_full")
        assert len(listed(server)) == stored > 0
        for version in range(1, stored + 1):
            assert_slope(server, f"full@{version}", 2)

        (disk / "other").unlink()
        assert server.fit(**rows, name="full")["version"] == stored + 1
        shutil.copytree(disk, tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy/models.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM fitline_models").fetchone() == (stored + 1,)


def test_postgresql_reporting_a_full_disk_gives_the_same_error(postgres):
    store = postgres.new_database()
    with Server(store) as server, psycopg.connect(store, autocommit=True) as database:
        database.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER no_room BEFORE INSERT ON fitline_models EXECUTE FUNCTION no_room()"
        )
        assert server.refuse("/fit", status=507, **line(1), name="full")["code"] == "store_full"
        database.execute("DROP TRIGGER no_room ON fitline_models")
        assert server.fit(**line(1), name="full")["version"] == 1


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_a_server_rides_out_a_database_outage(postgres, outage):
    store = postgres.new_database()
    with Server(store) as server, ThreadPoolExecutor(4) as threads:
        model = server.fit(**line(3), name="known")

        def assert_unavailable(call):
            method, path, body = call
            reply = server.http.request(method, path, json=body, timeout=40)
            assert (reply.status_code, reply.json()["code"]) == (503, "store_unavailable")
            assert reply.headers["Retry-After"] == "1"

        calls = [
            ("POST", "/fit", line(1)),
            ("POST", "/predict", {"model_id": "known", "X": [1]}),
            ("GET", "/models", None),
            ("DELETE", "/models/known", None),
        ]
        with getattr(postgres, outage)():
            caught_unawares = threads.map(assert_unavailable, calls)
            assert_slope(server, model, 3)
            wait_until(lambda: server.http.get("/readyz").status_code == 503, 30)
            list(caught_unawares)
            list(threads.map(assert_unavailable, calls))
            assert_slope(server, model, 3)
            assert server.predict(model, b"x0\n2\n")["predictions"] == pytest.approx([6])
            assert server.http.get("/healthz").status_code == 200

        wait_until(lambda: server.http.get("/readyz").status_code == 200, 30)
        assert server.fit(**line(4), name="known")["version"] == 2
        assert_slope(server, "known", 4)
        assert "answers again" in server.log()
        assert "correct-horse" not in server.log()
