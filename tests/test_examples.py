"""examples/reference.py against figures from a plain row-by-row descent."""

import re
import subprocess
import sys

import pytest
from PIL import Image

from tests.servers import ROOT, Server, clean_environment


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("example")


@pytest.fixture(scope="module")
def printed(folder):
    """Each problem's part of the output, by its name."""
    with Server() as server:
        done = subprocess.run(
            [sys.executable, ROOT / "examples/reference.py", "--url", server.url],
            cwd=folder,
            env=clean_environment() | {"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    return {part.partition(":")[0]: part for part in done.stdout.split("\n\n")}


def parameters(text):
    rows = re.findall(r"^  \S+ +(-?[\d.]+) +(-?[\d.]+)$", text, re.MULTILINE)
    return [float(true) for true, _ in rows], [float(learnt) for _, learnt in rows]


def costs(text):
    return map(float, re.search(r"cost (\S+) after step 1, (\S+) after step (\d+)", text).groups())


def test_linear(printed):
    true, learnt = parameters(printed["linear"])
    assert true == [3.7, 2.5, 4.2, -1.8]
    assert learnt == pytest.approx([3.654918333, 2.51780666, 4.19831848, -1.83153248], abs=1e-8)
    expected = [1315.742083646, 13.214601796, 1000]
    assert list(costs(printed["linear"])) == pytest.approx(expected, abs=2e-9)
    assert "MSE 25.896864481, R2 0.9886" in printed["linear"]


def test_quadratic_on_defaults_is_exact(printed):
    assert parameters(printed["quadratic"]) == ([4, 3, 2], [4, 3, 2])


def test_quadratic_by_hand_stops_near_the_truth(printed):
    _, learnt = parameters(printed["quadratic_by_hand"])
    _, last, steps = costs(printed["quadratic_by_hand"])
    assert learnt == pytest.approx([4, 3, 2], abs=0.2)
    assert 0.0045 < last < 0.005
    assert 200 < steps < 400


@pytest.mark.usefixtures("printed")
def test_the_plots_are_saved(folder):
    pictures = set()
    for file in (folder / "plots").iterdir():
        with Image.open(file) as image:
            pictures.add(image.tobytes())
    assert len(pictures) == 12
