"""What earlier releases stored and exported still opens."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.fitting import codes, parameters, without_bias
from tests.registry.formats.every_option import OPTIONS
from tests.registry.formats.write import sale
from tests.servers import Server

RELEASED_FORMATS = [1]
SALES = [sale(2.5, 1, "north", 20), sale(9, 5.5, "south", 71), sale(6, None, "east", 3)]


@pytest.fixture(scope="module", params=RELEASED_FORMATS)
def folder(request):
    return Path(__file__).with_name("formats") / str(request.param)


def assert_predicts_and_grows(server, name):
    prices = pytest.approx([row["price"] for row in SALES])
    reply = server.predict(name, data=SALES, interval=0.95)
    assert [reply["predictions"], reply["lower"], reply["upper"]] == [prices] * 3
    grown = server.http.post(f"/models/{name}/rows", json={"data": [sale(5, 3, "east", 8)]}).json()
    assert grown["metrics"]["train"]["rows"] == 45
    assert grown["metrics"]["cv"]["r2"] == pytest.approx(1, abs=1e-3)
    assert server.predict(grown, data=SALES)["predictions"] == prices


def test_a_stored_database_opens(folder, tmp_path):
    with Server(f"sqlite:///{shutil.copy(folder / 'models.db', tmp_path)}") as server:
        assert server.predict("sales@1", X=[10])["predictions"] == pytest.approx([32])
        assert server.http.get("/models/sales/plots/predicted.svg").status_code == 200
        assert_predicts_and_grows(server, "sales")
        listed = server.http.get("/models").json()["models"]
        assert [model["version"] for model in listed] == [3, 2, 1]


def test_an_export_imports(folder, server):
    name = f"format-{folder.name}"
    reply = server.http.post(f"/models?name={name}", content=(folder / "sales.json").read_bytes())
    assert reply.status_code == 201, reply.text
    assert_predicts_and_grows(server, name)


def test_a_model_without_a_profile_says_so_even_after_an_append(folder, server):
    name = f"profile-{folder.name}"
    server.http.post(f"/models?name={name}", content=(folder / "sales.json").read_bytes())
    assert server.http.post(f"/models/{name}/rows", json={"data": SALES[:1]}).status_code == 201
    for version in (1, 2):
        problem = server.refuse(f"/models/{name}@{version}/drift", status=409, data=SALES)
        assert problem["code"] == "no_profile"


def test_a_new_version_is_checked_against_a_stored_sample(folder, tmp_path):
    rows = [sale(1 + at % 9, at % 6, "north", 10 + at) for at in range(40)]
    in_cents = [row | {"price": 100 * row["price"]} for row in rows]
    with Server(f"sqlite:///{shutil.copy(folder / 'models.db', tmp_path)}") as server:
        assert "scale_changed" in codes(server.fit(data=in_cents, target="price", name="sales"))


@pytest.fixture(scope="module")
def released(folder):
    """The rows of the models that use every option, and their release's answers."""
    return json.loads(gzip.decompress((folder / "every-option.json.gz").read_bytes()))


@pytest.fixture(scope="module")
def upgraded(folder, tmp_path_factory):
    store = tmp_path_factory.mktemp("released") / "models.db"
    store.write_bytes(gzip.decompress((folder / "every-option.db.gz").read_bytes()))
    with Server(f"sqlite:///{store}") as server:
        yield server


def assert_answers_as_released(server, ref, rows, answers):
    shown = server.http.get(f"/models/{ref}").json()
    for member, value in answers["reply"].items():
        if member == "inference" and value:
            assert shown[member].items() >= value.items()
        elif member not in ("model_id", "created_at", "name", "version"):
            assert shown[member] == value
    predicted = server.predict(ref, data=rows["predicted"], interval=answers["interval"])
    for member in answers["predicted"].keys() & {"predictions", "lower", "upper"}:
        ours, theirs = (np.array(each[member], float) for each in (predicted, answers["predicted"]))
        assert_allclose(ours, theirs, rtol=1e-12)
    assert codes(predicted) == codes(answers["predicted"])
    more = {"data": rows["appended"]}
    evaluated = server.http.post(f"/models/{ref}/evaluate", json=more).json()
    scored = without_bias(evaluated["metrics"])
    assert scored == pytest.approx(answers["evaluated"]["metrics"], rel=1e-9)
    grown = server.http.post(f"/models/{ref}/rows", json=more).json()
    if "no-intercept-levels" in answers["reply"]["name"]:  # A refit gives every level a term.
        assert grown["terms"] == ["size", "zone=North", "zone=south", "zone=Évry", "age"]
        return
    assert grown["terms"] == answers["appended"]["terms"]
    assert_allclose(parameters(grown), parameters(answers["appended"]), rtol=1e-7)


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_opens_from_a_store(upgraded, released, name):
    answers = released["models"][name]
    plot = upgraded.http.get(f"/models/{name}/plots/fit.svg")
    assert plot.status_code == (422 if name == "no-sample" else 200)
    assert_answers_as_released(upgraded, answers["reply"]["model_id"], released["rows"], answers)


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_opens_from_an_export(server, released, name):
    answers = released["models"][name]
    imported = server.http.post(f"/models?name=released-{name}", json=answers["export"])
    assert imported.status_code == 201, imported.text
    assert_answers_as_released(server, imported.json()["model_id"], released["rows"], answers)
