"""The losses over HTTP, from the command line and on a cluster."""

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from scipy import special

from fitline.outputs.text import summary_text
from tests.cli.commands import run_json

TARGETS = {"logistic": "bought", "poisson": "visits", "gamma": "spend", "huber": "spend"}


@pytest.fixture(scope="module")
def customers():
    random, rows = np.random.default_rng(0), 900
    age, zone = random.uniform(20, 70, rows), random.choice(["north", "south"], rows)
    linear = (age - 45) / 20 + 0.5 * (zone == "south")
    return pl.DataFrame(
        {
            "age": age,
            "zone": zone,
            "bought": np.where(random.random(rows) < special.expit(linear), "yes", "no"),
            "visits": random.poisson(np.exp(linear)),
            "spend": random.gamma(4, np.exp(linear)),
        }
    )


def csv(frame):
    return frame.write_csv().encode()


def fit(server, customers, loss, **options):
    return server.fit(csv(customers), formula=f"{TARGETS[loss]} ~ age + zone", loss=loss, **options)


@pytest.mark.parametrize("loss", TARGETS)
def test_an_imported_model_predicts_and_scores_the_same(server, customers, loss):
    model = fit(server, customers, loss)
    exported = server.http.get(f"/models/{model['model_id']}/export.json").json()
    imported = server.http.post("/models", json=exported).json()
    assert (imported["loss"], imported["positive"]) == (loss, "yes" if loss == "logistic" else None)
    first, second = (
        server.predict(each, csv(customers), interval=0.9) for each in (model, imported)
    )
    assert first | {"model_id": None} == second | {"model_id": None}
    scored = server.http.post(f"/models/{imported['model_id']}/evaluate", content=csv(customers))
    expected = model["metrics"]["train"]
    assert {name: scored.json()["metrics"][name] for name in expected} == pytest.approx(expected)
    refused = server.refuse(f"/models/{model['model_id']}/rows", csv(customers), status=409)
    assert refused["code"] == "not_appendable"
    exported["model"]["loss"] = "squared"
    assert server.http.post("/models", json=exported).json()["code"] == "invalid_model"


def test_v2_gives_the_probabilities(server, customers):
    model = server.fit(csv(customers), target="bought", features="age", name="buyers")
    tensor = {"name": "X", "shape": [2, 1], "datatype": "FP64", "data": [25, 65]}
    reply = server.http.post("/v2/models/buyers/infer", json={"inputs": [tensor]}).json()
    expected = special.expit(model["intercept"] + model["coefficients"][0] * np.array([25, 65]))
    assert reply["outputs"][0]["data"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "phrases"),
    [
        ("logistic", ["logit(P(bought=yes)) = ", "that bought is yes", "AUC", "AIC"]),
        ("poisson", ["log(mean(visits)) = ", "multiplies the mean of visits", "deviance"]),
        ("huber", ["spend = ", "A residual past "]),
    ],
)
def test_the_summary_says_what_was_fitted(server, customers, loss, phrases):
    text = summary_text(fit(server, customers, loss))
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert "adjusted R2" not in text


@pytest.mark.parametrize("loss", TARGETS)
def test_each_loss_has_its_plots(server, customers, loss):
    path = f"/models/{fit(server, customers, loss, test_size=0.3)['model_id']}/plots"
    for plot in ("cost", "predicted", "fit", "residuals", "calibration", "roc"):
        reply = server.http.get(f"{path}/{plot}.svg")
        if loss != "logistic" and plot in ("calibration", "roc"):
            assert (reply.status_code, reply.json()["code"]) == (422, "wrong_plot")
        else:
            assert reply.headers["content-type"] == "image/svg+xml"


def test_classes_as_people_write_them(server, customers):
    clean = server.fit(csv(customers), target="bought", features="age")
    spellings = customers["bought"].to_list()
    spellings[5], spellings[700] = f" {spellings[5].upper()}", spellings[700].title()
    untidy = csv(customers.with_columns(bought=pl.Series(spellings))) + b"33,north,NA,1,1\n"
    as_arrays = server.fit(X=customers["age"].to_list(), y=spellings)
    for model in (server.fit(untidy, target="bought", features="age"), as_arrays):
        assert (model["loss"], model["positive"]) == ("logistic", "yes")
        assert model["coefficients"] == pytest.approx(clean["coefficients"])
    path = f"/models/{clean['model_id']}/evaluate"
    problem = server.refuse(path, b"age,bought\n30,no\n40,maybe\n")
    assert (problem["code"], problem["row"]) == ("too_many_classes", 1)


def test_files_on_a_cluster_give_the_model_of_one_upload(server, customers, tmp_path):
    for number, part in enumerate(customers.iter_slices(400)):
        part.write_csv(tmp_path / f"part{number}.csv")
    how = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **how) as cluster:
        for loss in ("logistic", "huber"):
            flags = [f"--formula={TARGETS[loss]} ~ age + zone", f"--loss={loss}", "--cv=3"]
            flags += ["--std-errors=robust", f"--scheduler={cluster.scheduler_address}"]
            model = run_json(server, "fit", tmp_path / "part*", *flags)
            expected = fit(server, customers, loss, cv=3, std_errors="robust")
            assert model["coefficients"] == pytest.approx(expected["coefficients"], rel=1e-8)
            assert model["metrics"]["cv"] == pytest.approx(expected["metrics"]["cv"], rel=1e-8)
            assert model["inference"]["f"] == pytest.approx(expected["inference"]["f"], rel=1e-7)
