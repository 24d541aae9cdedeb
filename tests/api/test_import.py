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
from fitline.tables.cells.columns import Column

EXPORTS = ("export.json", "export.sql", "export.onnx")
PLOTS = tuple(f"plots/{kind}.svg" for kind in ("cost", "predicted", "fit", "residuals"))
OPTIONS = {
    "plain": {},
    "filled": {"missing": "mean", "degree": 2, "interactions": True, "test_size": 0.2, "cv": 2},
    "chosen": {"degree": "auto", "alpha": "auto", "weight_column": "w"},
    "indicators": {"missing": "indicator", "degree": 2},
    "textbook": {"optimizer": "gd", "num_iterations": 20, "fit_intercept": False},
    "formula": {
        "formula": "log(y) ~ log(size) * C(zone, ref='south') + weekday(day) + offset(log(w))",
        "missing": "indicator",
    },
    "crossed": {
        "formula": "sqrt(y) ~ 0 + zone:C(I(w > 1.5)) + poly(I(size / w), 2) + I(zone == 'west'):w"
    },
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
    columns = {"target": "y", "features": ["size", "zone", "day"]}
    options = OPTIONS[kind] if "formula" in OPTIONS[kind] else columns | OPTIONS[kind]
    model = server.fit(data=rows(0), **options)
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
    interval = 0.9 if kind in ("plain", "formula", "crossed") else None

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


def faults(server, document, plots, data=None):
    """The calls that fail, on a document that was either refused or stored."""
    response = server.http.post("/models", content=json.dumps(document))
    if response.status_code != 201:
        return [] if response.is_client_error else ["import"]
    ref = response.json()["model_id"]
    path, data = f"/models/{ref}", {"data": data or rows(1, 8)}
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


def broken_by(server, document, edits, seed, data=None):
    draw = random.Random(seed)
    return [
        (path, value, failed)
        for path, value in draw.sample(edits, 100)
        if (failed := faults(server, mutated(document, path, value), draw.sample(PLOTS, 1), data))
    ]


@pytest.mark.parametrize("kind", OPTIONS)
def test_no_edit_of_an_export_breaks_a_route(server, kind):
    _, document = exported(server, kind)
    edits = list(itertools.product(places(document), STAND_INS))
    assert broken_by(server, document, edits, kind) == []


TAMPERED_FORMULAS = (
    *("", " ", "size", "zone", "y", "1", ".", "-size", "size + w", "size:w", "log(size) - log(w)"),
    *("log(", "log(y)", "log(zone)", "log(size, w)", "log(-1)", "nothing(size)", "y ~ size"),
    *("I(size)", "I(size^1e308)", "I(size / 0)", "I(size^w)", "I(zone == 'east')", "I(day > 'x')"),
    *("C(size)", "C(zone)", "C(zone, ref=log(w))", "month(size)", "hour(day)", "poly(size, 2)"),
    *("offset(size)", "offset(zone)", "offset(w) + zone", "offset(w) + weekday(day)"),
    "log(" * 12 + "size" + ")" * 12,
    "log(" * 5000 + "size" + ")" * 5000,
    "I(" + "-" * 50_000 + "size)",
    "I(" + "size + " * 10_000 + "w)",
)


@pytest.mark.parametrize("kind", ["formula", "crossed"])
def test_an_edited_expression_is_refused(server, kind):
    _, document = exported(server, kind)
    computed = document["model"]["schema"]["computed"]
    accepted = []
    for at, text in itertools.product(range(len(computed)), TAMPERED_FORMULAS):
        edited = mutated(document, ("model", "schema", "computed", at, "formula"), text)
        if (status := server.http.post("/models", json=edited).status_code) != 422:
            accepted.append((computed[at]["formula"], text[:40], status))
    assert accepted == []


@pytest.mark.parametrize("kind", ["formula", "crossed"])
def test_no_expression_breaks_a_route_if_the_report_agrees(server, kind):
    _, document = exported(server, kind)
    computed = [each["formula"] for each in document["model"]["schema"]["computed"]]
    broken = []
    for old, new in itertools.product(computed, TAMPERED_FORMULAS):
        edited = json.loads(json.dumps(document).replace(old, new))
        if failed := faults(server, edited, ()):
            broken.append((old, new[:40], failed))
    assert broken == []


@pytest.mark.parametrize("kind", ["formula", "crossed"])
def test_an_edited_term_is_refused(server, kind):
    _, document = exported(server, kind)
    terms = document["model"]["design"]["terms"]
    variables = range(len(document["model"]["design"]["encodings"]) + 1)
    factors = [
        {"variable": variable, **fields}
        for variable in variables
        for fields in (
            {"kind": "power", "exponent": 30},
            {"kind": "levels", "has_reference": False},
            {"kind": "missing"},
        )
    ]
    pairs = itertools.product(factors, repeat=2)
    products = [{"kind": "product", "factors": list(pair)} for pair in pairs]
    draw = random.Random(kind)
    for term in (*factors, *draw.sample(products, 80)):
        if term not in terms:
            path = ("model", "design", "terms", draw.randrange(len(terms)))
            refusal = server.refuse("/models", json.dumps(mutated(document, path, term)))
            assert refusal["code"] == "invalid_model"


def test_a_checkpoint_cannot_disown_its_formula(server):
    document = mutated(exported(server, "crossed")[1], ("checkpoint", "options", "formula"), None)
    assert "/checkpoint" in server.refuse("/models", json.dumps(document))["detail"]


def test_a_product_of_huge_categories_is_refused_before_it_is_written_out(server):
    data = {name: list("ab" * 4) for name in "pqrstuvw"}
    model = server.fit(data=data | {"y": list(range(8))}, target="y")
    document = server.http.get(f"/models/{model['model_id']}/export.json").json()
    for part in ("model", "checkpoint"):
        edited = copy.deepcopy(document)
        design = edited[part]["design"]
        for encoding in design["encodings"]:
            encoding["levels"] = [str(number) for number in range(1000)]
        design["terms"].append({"kind": "product", "factors": list(design["terms"])})
        if part == "model":
            edited["model"]["high"] = [999] * len(data)
        assert server.refuse("/models", json.dumps(edited))["code"] == "invalid_model"


def many_levels(server):
    towns = [f"town {number}" for number in range(1100)] * 2
    data = {name: values * 55 for name, values in rows(0).items()} | {"town": towns}
    data["y"] = [y + row % 7 for row, y in enumerate(data["y"])]
    model = server.fit(data=data, formula="y ~ C(town) + log(size)")
    return model, data, server.http.get(f"/models/{model['model_id']}/export.json").json()


def test_a_category_of_many_levels_keeps_its_intervals_and_grows(server):
    model, data, document = many_levels(server)
    assert document["model"]["absorbed"] is not None

    def results(of):
        grown = server.http.post(f"/models/{of['model_id']}/rows", json={"data": data})
        predicted = server.predict(of, data=data, interval=0.9)
        return without_identity(predicted), without_identity(grown.raise_for_status().json())

    assert results(imported(server, document)) == results(model)


def test_no_edit_of_an_absorbed_category_breaks_a_route(server):
    _, data, document = many_levels(server)
    own = {"absorbed", "groups", "group_sums"}
    paths = [path for path in places(document) if own.intersection(path)]
    edits = list(itertools.product(paths, STAND_INS))
    few = {name: values[:8] for name, values in data.items()}
    assert broken_by(server, document, edits, 0, few) == []


@pytest.mark.parametrize(
    ("cells", "options", "rule", "later"),
    [
        (["1", "2", "gone", "4"], {"na_values": ["gone"]}, "na_values", ["gone", "NA", "3"]),
        ([21, 35, 40, 52, 60, -999], {}, "missing_codes", [-999, 30]),
        (["NA", "EU"], {"categorical": ["x"]}, "declared", ["NA", "N/A"]),
        (["01730", "90210"], {}, "code_digits", [1730, 173]),
        ([20230105, 20230217, 20231130], {}, "compact", [20230601, 20231301]),
        (["25/03/31", "14/07/38", "30/01/45"], {"day_first": True}, "century_start", ["25/03/49"]),
        (["10%", "25%", "40%"], {}, "percent_range", [0.2]),
        (["AA", "Aa", "bb"], {"level_case": "keep"}, "level_case", ["Aa", "BB"]),
    ],
)
def test_an_import_reads_cells_as_the_fit_did(server, cells, options, rule, later):
    data = {"x": cells * 3, "y": list(range(3 * len(cells)))}
    model = server.fit(data=data, target="y", missing="drop", **options)
    document = server.http.get(f"/models/{model['model_id']}/export.json").json()
    (column,) = read_export(document, Meter())[0].model.schema.features
    assert getattr(column, rule) != getattr(Column("x"), rule)
    twin = imported(server, document)
    first, second = (server.predict(each, data={"x": later}) for each in (model, twin))
    assert without_identity(second) == without_identity(first)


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
