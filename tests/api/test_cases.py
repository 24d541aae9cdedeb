"""Small inputs of kinds that break regression tools, and files as their publishers saved them."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.servers import program

CASES = json.loads((Path(__file__).parents[1] / "cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=[case["about"] for case in CASES])
def test_case(server, case):
    model, expected = server.fit(**case["fit"]), dict(case["expect"])
    assert bool(model["warnings"]) == expected.pop("warns", False)
    found = model | {"r2": model["metrics"]["train"]["r2"]}
    if "predict" in case:
        found |= server.predict(model, **case["predict"])
    for key, value in expected.items():
        ours, right = (np.array(each, dtype=float) for each in (found[key], value))  # null is NaN.
        assert_allclose(ours, right, rtol=1e-10, atol=1e-20, strict=True, err_msg=key)


def test_published_files(server, reference_data):
    folder = reference_data / "real"
    for case in json.loads((folder / "index.json").read_text()):
        url = server.http.build_request("POST", "/fit", params=case["query"]).url
        command = [program("curl"), "-sS", str(url), "--data-binary", f"@{folder / case['file']}"]
        reply = json.loads(subprocess.check_output(command))
        if "may_refuse" in case:
            assert "has 8 fields but the header has 7 names" in reply["detail"]
            continue
        train = reply["metrics"]["train"]
        assert {key: train[key] for key in ("rows", "r2")} == pytest.approx(
            case["expect"], abs=1e-9
        )


def test_the_remedy_for_a_short_header_works(server, reference_data):
    content = (reference_data / "real" / "co2_mm_mlo.csv").read_bytes()
    assert "header=false&skip_rows=52" in server.refuse("/fit", content, target="average")["detail"]
    model = server.fit(content, target="x3", features="x2", header=False, skip_rows=52)
    assert model["metrics"]["train"]["r2"] == pytest.approx(0.9767935895, abs=1e-9)


def test_messy_files(server, reference_data):
    folder, found, expected = reference_data / "messy", {}, {}
    for case in json.loads((folder / "index.json").read_text()):
        reply = server.fit((folder / case["file"]).read_bytes(), **case["query"])
        if "append" in case:
            path = f"/models/{reply['model_id']}/rows"
            reply = server.http.post(path, content=case["append"]).json()
        for key, value in case["expect"].items():
            found[case["file"], key] = reply["metrics"]["train"][key]
            expected[case["file"], key] = value
    assert found == pytest.approx(expected, abs=1e-9)
