"""Starting the server, and its settings."""

import re
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from pydantic import TypeAdapter

from fitline.cli.serve import serve
from fitline.settings import Settings
from tests import servers
from tests.servers import FITLINE, ROOT, Server, clean_environment, free_port, program

LINE = {"X": [1, 2, 3, 4], "y": [5, 8, 11, 14]}


def refusal(*flags):
    command = [FITLINE, "serve", "--store", "memory", "--port", str(free_port()), *flags]
    ended = subprocess.run(
        command, env=clean_environment(), capture_output=True, text=True, timeout=60
    )
    assert ended.returncode != 0
    assert "Traceback" not in ended.stderr
    assert "hush" not in ended.stdout + ended.stderr
    assert "Serving" not in ended.stdout
    return ended.stderr


def test_it_will_not_serve_other_machines_until_told_who_gets_in():
    message = refusal("--host", "0.0.0.0")
    for choice in ("API_KEYS", "IDENTITY_HEADER", "NO_AUTH"):
        assert f"FITLINE_{choice}=" in message
    for choice in ({"api_keys": "ann:key"}, {"identity_header": "X-User"}, {"no_auth": True}):
        assert Settings(host="0.0.0.0", **choice).host == "0.0.0.0"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--workers 2", "cannot share a store in memory"),
        ("--workers 2 --store sqlite://", "cannot share a store in memory"),
        ("--api-keys hush", "tenant:key"),
        ("--api-keys ann:hush,bob:hush", "each key used once"),
        ("--api-keys ann:hush --no-auth", "Choose one"),
        ("--trusted-proxies gateway", "gateway"),
        ("--max-terms many", "max_terms"),
        ("--store mysql://ann:hush@127.0.0.1/models", "The store must be"),
        ("--store postgresql://ann:a@hush@127.0.0.1/models", "%40"),
        ("--store sqlite:////dev/null/models.db", "Cannot open the store"),
    ],
)
def test_a_bad_setting_stops_the_start_in_plain_words(flags, words):
    assert words in refusal(*flags.split())


def test_a_wrong_database_password_is_reported_but_not_shown(postgres):
    store = postgres.url().replace("correct-horse", "hush") + "?password=hush"
    assert "password authentication failed" in refusal("--store", store)


def test_a_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("--port", str(taken.getsockname()[1]))


def test_the_default_store_is_a_private_file_that_the_log_names(tmp_path):
    with Server("", env={"HOME": str(tmp_path), "XDG_DATA_HOME": ""}) as server:
        server.fit(**LINE)
        (file,) = tmp_path.rglob("models.db")
        assert str(file) in server.log()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_every_setting_is_a_flag_and_is_documented_with_its_default():
    page, usage = (ROOT / "docs/deployment.md").read_text(), CliRunner().invoke(serve, "--help")
    documented = dict(re.findall(r"^\| `FITLINE_(\w+)` \| (.*?) ?\|", page, re.MULTILINE))
    assert set(documented) == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        assert f"--{name.replace('_', '-')}" in usage.output
        if not field.default_factory:
            value = "".join(re.findall("`(.*?)`", documented[name.upper()]))
            assert TypeAdapter(field.annotation).validate_python(value) == field.default, name


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_serves_when_installed_outside_the_checkout(source, tmp_path, monkeypatch):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)

    uv, home = Path(sys.executable).with_name("uv"), tmp_path / "environment"
    if source == "wheel":
        run(uv, "build", "--quiet", "--wheel", "--python", sys.executable, "-o", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    else:
        run(program("git"), "clone", "--quiet", ROOT, "clone")
        package = f"git+{(tmp_path / 'clone').as_uri()}"
    # No extras and no test tools: only what the package itself asks for.
    run(uv, "venv", "--quiet", "--python", sys.executable, home)
    locked = ROOT / "requirements/runtime.txt"
    run(uv, "pip", "install", "--quiet", "--python", home, "--constraint", locked, package)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(servers, "FITLINE", str(home / "bin/fitline"))
    with Server(f"sqlite:///{tmp_path}/models.db") as server:
        model = server.fit(**LINE)
        assert server.predict(model, X=[10])["predictions"] == pytest.approx([32])
        if source == "wheel":
            for path in ("/", "/docs", f"/models/{model['model_id']}/plots/fit.png"):
                assert server.http.get(path).status_code == 200, path
    without_extra = subprocess.run(
        [servers.FITLINE, "serve", "--store", f"postgresql://127.0.0.1:{free_port()}"],
        capture_output=True,
        text=True,
    )
    assert "fitline[postgres]" in without_extra.stderr
    shutil.rmtree(home)
