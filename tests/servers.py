"""Live servers on loopback, started as a user would start them."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parent.parent
FITLINE = str(Path(sys.executable).with_name("fitline"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def need(found, what):
    """Skip on a laptop that lacks something; fail in CI, which must have it."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def program(name):
    return need(shutil.which(name), f"the program {name}")


def clean_environment():
    return {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("FITLINE_") and key != "PORT"
    }


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Server:
    """`fitline serve` with settings as keywords. `http` is a client for it."""

    def __init__(self, store="memory", port=None, env=None, prefix=(), **settings):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        settings |= {"store": store, "port": self.port}
        variables = {f"FITLINE_{key.upper()}": str(value) for key, value in settings.items()}
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*prefix, FITLINE, "serve"],
            env=clean_environment() | variables | (env or {}),
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        wait_until(self._answers, 60)

    def _answers(self):
        assert self.process.poll() is None, self.log()
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def log(self):
        return Path(self._log.name).read_text()

    def fit(self, content=None, **options):
        """POST /fit and expect 201. With `content`, a file, the options go in the query."""
        return self._post("/fit", content, options, 201)

    def predict(self, model, content=None, **options):
        reference = model["model_id"] if isinstance(model, dict) else model
        return self._post("/predict", content, {"model_id": reference, **options}, 200)

    def refuse(self, path, content=None, status=422, **options):
        """POST and expect a problem with this status."""
        return self._post(path, content, options, status)

    def _post(self, path, content, options, status):
        how = {"json": options} if content is None else {"content": content, "params": options}
        response = self.http.post(path, **how)
        assert response.status_code == status, (response.text[:2000], self.log()[-3000:])
        return response.json()

    def stop(self):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
