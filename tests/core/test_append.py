"""What an append keeps of the model, and that it reads its rows once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from starlette.testclient import TestClient

from fitline.api.app import create_app
from fitline.api.routes import fit as route
from fitline.settings import Settings
from tests.fitting import add_rows, fit, parameters, problem


def test_naming_the_target_of_new_rows_does_not_rename_the_models(server):
    server.fit("x,y\n1,3\n2,5\n", target="y", name="keeps-target")
    grown = server.http.post("/models/keeps-target/rows?target=other", content="x,other\n3,7\n")
    assert grown.json()["equation"] == "y = 1 + 2*x"
    assert server.http.post("/models/keeps-target/rows", content="x,y\n4,9\n").status_code == 201


@pytest.mark.parametrize(
    "rows",
    [
        {"X": [1, 2, 3], "y": [1, 2, 4], "sample_weight": [90, 80, 70]},
        {
            "data": {"x": [1, 2, 3], "y": [1, 2, 4], "w": [90, 80, 70]},
            "target": "y",
            "weight_column": "w",
        },
    ],
)
def test_a_weighted_model_takes_no_rows_without_weights(server, rows):
    path = f"/models/{server.fit(**rows)['model_id']}/rows"
    assert server.refuse(path, X=[4], y=[9])["code"] == "missing_weights"
    grown = server.http.post(path, json={"X": [4], "y": [9], "sample_weight": [60]}).json()
    expected = np.polyfit([1, 2, 3, 4], [1, 2, 4, 9], 1, w=np.sqrt([90, 80, 70, 60]))
    assert_allclose(parameters(grown), expected[::-1])


def test_an_append_that_keeps_losing_the_race_reads_its_rows_once(monkeypatch):
    x, y = problem(0, rows=215)
    append, read_new_rows = route.append, route.read_new_rows
    rivals, rows_read = [slice(200, 205), slice(205, 210), slice(210, 215)], []

    def send(path, rows, **options):
        reply = client.post(path, json={"X": x[rows].tolist(), "y": y[rows].tolist(), **options})
        return reply.raise_for_status().json()

    def counted(*arguments):
        new_rows = read_new_rows(*arguments)
        rows_read.append(new_rows.sums.summary.rows)
        return new_rows

    def overtaken(earlier, new_rows, meter):
        if new_rows.sums.summary.rows == 180 and rivals:
            send("/models/raced/rows", rivals.pop(0))
        return append(earlier, new_rows, meter)

    monkeypatch.setattr(route, "read_new_rows", counted)
    monkeypatch.setattr(route, "append", overtaken)
    with TestClient(create_app(Settings(store="memory")), "http://localhost") as client:
        send("/fit", slice(20), name="raced")
        grown = send("/models/raced/rows", slice(20, 200))
    assert (rows_read, grown["version"]) == ([180, 5, 5, 5], 5)
    assert_allclose(parameters(grown), parameters(fit(x, y)))


@pytest.mark.parametrize(
    ("formula", "row"),
    [("auto", "1,0"), ("auto", "1,-2"), ("log(y) ~ x", "1,0"), ("y ~ sqrt(x)", "-1,2")],
)
def test_a_value_outside_the_formulas_domain_asks_for_a_refit(server, formula, row):
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, 300)
    y = np.exp(x + random.normal(0, 0.3, 300))
    model = server.fit(data={"x": x.tolist(), "y": y.tolist()}, target="y", formula=formula)
    refusal = server.refuse(f"/models/{model['model_id']}/rows", f"x,y\n1,3\n{row}\n")
    assert (refusal["code"], refusal["row"]) == ("undefined_value", 1)
    assert "has no value in" in refusal["detail"]
    assert "fit again on all the rows" in refusal["detail"]
    assert "change the formula" not in refusal["detail"]


@pytest.mark.parametrize("formula", ["y ~ s(x0) + x1", "auto", "y ~ x0 + x1"])
@pytest.mark.parametrize(
    "options",
    [{}, {"cv": 3}, {"cv": 3, "test_size": 0.2}, {"test_size": 0.2, "refit": True}],
)
def test_every_append_warns_of_just_the_scores_that_it_lacks(formula, options):
    x, y = problem(0, rows=240, features=2)
    first = model = fit(x[:160], y[:160], formula=formula, **options)
    for rows in (slice(160, 200), slice(200, 240)):
        model = add_rows(model, x[rows], y[rows])
        messages = " ".join(warning["message"] for warning in model.report["warnings"])
        for score in ("cv", "test"):
            was_asked_for = first.report["metrics"][score] is not None
            is_lost = was_asked_for and model.report["metrics"][score] is None
            assert (f"metrics.{score} is null" in messages) == is_lost
