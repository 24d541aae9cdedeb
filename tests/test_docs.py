"""The manual's commands run, and its tables name what the code has."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fitline.api.queries import FitQuery
from tests.servers import FITLINE, ROOT, Server, clean_environment, program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M)
    return [block for block in blocks if re.match(r"curl|fitline (fit|predict|models)", block)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.name
)
def test_commands_run(page, tmp_path):
    houses = ROOT / "examples" / "houses.csv"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with Server() as server:
        if page.name != "README.md":
            server.fit(houses.read_bytes(), target="price", name="houses")
        script = "".join(commands(page)).replace("localhost:8000", f"localhost:{server.port}")
        strict = f'set -eo pipefail; curl() {{ {program("curl")} -sS --fail-with-body "$@"; }}\n'
        environment = clean_environment() | {"FITLINE_URL": server.url}
        environment["PATH"] = f"{Path(FITLINE).parent}:{environment['PATH']}"
        run = subprocess.run(
            ["bash", "-c", strict + script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-1500:] + run.stderr
    for shown in re.findall(r"^# → (.*)", script, re.M):
        assert shown.strip("… ") in run.stdout, run.stdout[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_option_is_documented():
    text = (ROOT / "docs" / "api.md").read_text() + (ROOT / "docs" / "data.md").read_text()
    assert [name for name in FitQuery.model_fields if f"`{name}`" not in text] == []
