"""The image that .ci/image builds, run as its own configuration says, on a read-only root."""

import os
import subprocess

import httpx
import orjson
import pytest

from tests.servers import free_port, need, wait_until

# What an engine does for --read-only --tmpfs /tmp --volume DATA:/data. The mounts are private.
ENTER = """
root=$1 data=$2 user=$3; shift 3
mount --bind -o ro "$root" "$root"
mount --bind "$data" "$root/data"
mount -t tmpfs tmp "$root/tmp"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
exec chroot --userspec="$user" "$root" env -i "$@"
"""


class Container:
    def __init__(self, folder, data):
        storage = ["--root", f"{folder}/images", "--runroot", f"{folder}/run"]
        self._buildah, self.port = ["buildah", *storage, "--storage-driver", "vfs"], free_port()
        self.name = self.buildah("from", "--pull-never", "fitline")
        self.config = orjson.loads(self.buildah("inspect", self.name))["Docker"]["config"]
        root = self.buildah("mount", self.name)
        owner = os.stat(f"{root}/data")  # A new volume takes after the folder that it covers.
        os.chown(data, owner.st_uid, owner.st_gid)
        enter = ["unshare", "--mount", "sh", "-ec", ENTER, "sh", root, data, self.config["User"]]
        self.inside = [*enter, *self.config["Env"], f"FITLINE_PORT={self.port}"]
        self.command = [*self.config["Entrypoint"], *self.config["Cmd"]]

    def buildah(self, *arguments):
        return subprocess.check_output([*self._buildah, *arguments], text=True).strip()

    def run(self, *command):
        return subprocess.run([*self.inside, *command], capture_output=True, text=True, timeout=60)

    def is_healthy(self):
        return self.run(*self.config["Healthcheck"]["Test"][1:]).returncode == 0


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    folder = need(os.environ.get("FITLINE_TEST_IMAGE"), "FITLINE_TEST_IMAGE, from .ci/image")
    made = Container(folder, tmp_path_factory.mktemp("volume"))
    yield made
    made.buildah("rm", made.name)


def test_it_runs_unprivileged_on_a_read_only_root(container):
    assert container.run("id", "-u").stdout == "10001\n"
    assert "Read-only" in container.run("touch", "/var/tmp/file").stderr
    assert list(container.config["Volumes"]) == ["/data"]


def test_it_will_not_start_until_told_who_gets_in(container):
    assert "FITLINE_API_KEYS" in container.run(*container.command).stderr


def test_it_fits_draws_and_keeps_a_model_in_its_volume(container):
    def serve(use):
        settings = ["FITLINE_HOST=127.0.0.1", "FITLINE_API_KEYS=ann:key"]
        url, key = f"http://127.0.0.1:{container.port}", {"Authorization": "Bearer key"}
        command = [*container.inside, *settings, *container.command]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server,
            httpx.Client(base_url=url, headers=key, timeout=60, trust_env=False) as http,
        ):
            try:
                wait_until(container.is_healthy, 60)
                use(http)
            finally:
                server.terminate()
            log = server.stdout.read().splitlines()
        assert {orjson.loads(line)["level"] for line in log} == {"info"}, log

    def fit(http):
        table = "面積,価格\n1,5\n2,8\n3,11\n"
        assert http.post("/fit?target=価格&name=kept", content=table).status_code == 201

    def use(http):
        reply = http.post("/predict", json={"model_id": "kept", "X": [10]})
        assert reply.json()["predictions"] == pytest.approx([32])
        assert http.get("/models/kept/plots/fit.png").content.startswith(b"\x89PNG")
        assert http.get("/models/kept/export.onnx").status_code == 200

    serve(fit)
    assert not container.is_healthy()
    serve(use)
