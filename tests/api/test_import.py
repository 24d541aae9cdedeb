"""export.json, and POST /models that takes it back."""

import copy
import itertools
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from fitline.cli.shards import fit_files
from fitline.limits import Meter
from fitline.record.document import load_model, read_export

EXPORTS = ("export.json", "export.sql", "export.onnx")
PLOTS = tuple(f"plots/{kind}.svg" for kind in ("cost", "predicted", "fit", "residuals"))
OPTIONS = {
    "plain": {},
    "filled": {"missing": "mean", "degree": 2, "interactions": True, "test_size": 0.2, "cv": 2},
    "chosen": {"degree": "auto", "alpha": "auto", "weight_column": "w"},
    "indicators": {"missing": "indicator", "degree": 2},
    "textbook": {"optimizer": "gd", "num_iterations": 20, "fit_intercept": False},
}


def rows(seed, count=40):
    draw = np.random.default_rng(seed)
    size, zone = draw.normal(90, 20, count), draw.choice(["north", "south", "west"], count)
    return {
        "size": [None, *size[1:].tolist()],
        "zone": [*zone[:-1].tolist(), None],
        "day": [f"2024-03-{day:02}" for day in draw.integers(1, 29, count)],
        "w": draw.uniform(1, 2, count).tolist(),
        "y": (3 * size + 20 * (zone == "south") + draw.normal(size=count)).tolist(),
    }


def exported(server, kind, **query):
    model = server.fit(data=rows(0), target="y", features=["size", "zone", "day"], **OPTIONS[kind])
    return model, server.http.get(f"/models/{model['model_id']}/export.json", params=query).json()


def imported(server, document, **query):
    response = server.http.post("/models", json=document, params=query)
    assert response.status_code == 201, response.text
    return response.json()


def without_identity(reply):
    return {key: value for key, value in reply.items() if key not in ("model_id", "created_at")}


@pytest.mark.parametrize("kind", OPTIONS)
def test_an_import_is_the_same_model(server, kind):
    model, document = exported(server, kind)
    twin = imported(server, document)
    assert twin["model_id"] != model["model_id"]
    assert without_identity(twin) == without_identity(model)
    interval = 0.9 if kind == "plain" else None

    def results(of):
        grown = server.http.post(f"/models/{of['model_id']}/rows", json={"data": rows(2)})
        predicted = server.predict(of, data=rows(1), interval=interval)
        return without_identity(predicted), without_identity(grown.raise_for_status().json())

    assert results(twin) == results(model)


def test_an_export_holds_no_training_rows(server):
    _, document = exported(server, "plain")
    assert document["sample"] is None
    numbers = set(map(float, re.findall(r"-?\d+\.\d+", json.dumps(document))))
    # Only a column's two ends and its middle are values of the data.
    assert all(len(numbers & set(rows(0)[name])) <= 3 for name in ("size", "y"))


def test_without_its_summary_a_model_predicts_but_cannot_grow(server):
    model, document = exported(server, "plain", summary=False)
    twin = imported(server, document, name="import-renamed")
    assert (twin["name"], twin["version"]) == ("import-renamed", 1)
    first, second = (server.predict(each, data=rows(1))["predictions"] for each in (model, twin))
    assert first == second
    refusal = server.refuse("/models/import-renamed/rows", status=409, data=rows(2))
    assert refusal["code"] == "no_summary"


@pytest.mark.parametrize("body", ["[]", "{}", "a,b\n1,2\n", '{"format_version": 3}', '{"X": [1]}'])
def test_other_bodies_are_refused(server, body):
    assert server.refuse("/models", body)["code"] in ("invalid_model", "newer_format")


DROP = object()
STAND_INS = (DROP, None, True, 0, -1, 7, 0.5, 1e308, 10**30, float("nan"), "", "x\0", [], [[1]], {})


def places(node, path=()):
    members = node.items() if isinstance(node, dict) else list(enumerate(node))[:2]
    for key, value in members:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def mutated(document, path, value):
    node = document = copy.deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    if value is DROP:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return document


def faults(server, document, plots):
    """The calls that fail, on a document that was either refused or stored."""
    response = server.http.post("/models", content=json.dumps(document))
    if response.status_code != 201:
        return [] if response.is_client_error else ["import"]
    ref = response.json()["model_id"]
    path, data = f"/models/{ref}", {"data": rows(1, 8)}
    replies = [
        server.http.get("/models", params={"limit": 1}),
        server.http.get(path, headers={"Accept": "text/plain"}),
        server.http.get(f"/v2{path}"),
        *(server.http.get(f"{path}/{each}") for each in (*EXPORTS, *plots)),
        server.http.post("/predict", json=data | {"model_id": ref}),
        server.http.post("/predict", json=data | {"model_id": ref, "interval": 0.9}),
        server.http.post(f"{path}/evaluate", json=data),
        server.http.post(f"{path}/rows", json=data),
    ]
    failed = [reply.url.path.removeprefix(path) for reply in replies if reply.is_server_error]
    # What was stored must load again, as it will after a restart.
    again = server.http.post("/models", content=replies[3].content)
    return failed + ["reload"] * (again.status_code != 201)


def broken_by(server, document, edits, seed):
    draw = random.Random(seed)
    return [
        (path, value, failed)
        for path, value in draw.sample(edits, 100)
        if (failed := faults(server, mutated(document, path, value), draw.sample(PLOTS, 1)))
    ]


@pytest.mark.parametrize("kind", OPTIONS)
def test_no_edit_of_an_export_breaks_a_route(server, kind):
    _, document = exported(server, kind)
    edits = list(itertools.product(places(document), STAND_INS))
    assert broken_by(server, document, edits, kind) == []


def with_sample(folder, **options):
    """What the command sends after a fit on several files."""
    (file := folder / "rows.json").write_text(json.dumps(rows(0)))
    return json.loads(fit_files([str(file)], {"target": "y"} | options, None, None))


def test_no_edit_of_a_sample_breaks_a_route(server, tmp_path):
    document = with_sample(tmp_path, test_size=0.2)
    paths = places(document["sample"], ("sample",))
    assert broken_by(server, document, list(itertools.product(paths, STAND_INS)), 0) == []


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("report", "inference", "confidence"), float("nan")),
        (("checkpoint", "parts", 0, "high", 0), 1e308),
        (("model", "design", "encodings", 0, "scale"), 0),
        (("model", "coefficients", 0), DROP),
    ],
)
def test_a_refusal_names_the_part(server, path, value):
    document = mutated(exported(server, "plain")[1], path, value)
    refusal = server.refuse("/models", json.dumps(document))
    assert refusal["code"] == "invalid_model"
    assert f"/{path[0]}" in refusal["detail"]


@pytest.mark.parametrize(
    "edits",
    [
        {("report", "equation"): "y = 100 + 3*x0"},
        {("report", "intercept"): 100},
        {("report", "equation"): "y = 100 + 3*x0", ("report", "intercept"): 100},
        {("report", "coefficients", 0): 3.000001},
        {("report", "target"): "price"},
        {("report", "columns", 0, "high"): 400},
        {("report", "training", "options", "fit_intercept"): False},
        {("model", "coefficients", 0): 100},
        {("model", "design", "encodings", 0, "centre"): 1},
    ],
    ids=str,
)
def test_an_export_cannot_show_one_model_and_predict_with_another(server, edits):
    model = server.fit(X=[1, 2, 3, 4], y=[5, 8, 11, 14])
    document = server.http.get(f"/models/{model['model_id']}/export.json").json()
    for path, value in edits.items():
        document = mutated(document, path, value)
    assert server.refuse("/models", json.dumps(document))["code"] == "invalid_model"


def test_nor_can_an_export_of_format_1(server):
    file = Path(__file__).parents[1] / "registry" / "formats" / "1" / "sales.json"
    document = mutated(json.loads(file.read_text()), ("model", "report", "intercept"), 100)
    assert "/report/intercept" in server.refuse("/models", json.dumps(document))["detail"]


def test_no_edit_of_format_1_breaks_a_route(server):
    file = Path(__file__).parents[1] / "registry" / "formats" / "1" / "sales.json"
    document = json.loads(file.read_text())
    edits = list(itertools.product(places(document), STAND_INS))
    assert broken_by(server, document, edits, 1) == []


def test_the_order_of_the_terms_is_the_records_own(server):
    model = server.fit(
        X=[[1, 5], [2, 3], [4, 4], [5, 9], [7, 1], [8, 8]], y=[1, 9, 4, 7, 2, 6], degree=2
    )
    document = server.http.get(f"/models/{model['model_id']}/export.json").json()
    fit, _ = read_export(document, Meter())
    record = document["model"]
    record["design"]["terms"].reverse()
    record["coefficients"][1:] = record["coefficients"][:0:-1]
    x = np.array([[3.0, 2], [6, 7]])
    assert load_model(json.dumps(document)).predict(x) == pytest.approx(fit.model.predict(x))


def test_an_option_that_a_record_lacks_has_its_default(server):
    model, document = exported(server, "plain")
    for options in (document["checkpoint"]["options"], document["report"]["training"]["options"]):
        del options["seed"], options["exclude"]
    twin = imported(server, document)
    grown = [
        server.http.post(f"/models/{each['model_id']}/rows", json={"data": rows(2)}).json()
        for each in (model, twin)
    ]
    assert without_identity(grown[0]) == without_identity(grown[1])
