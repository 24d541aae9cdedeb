"""missing=auto: incomplete rows are dropped while they are few, and kept when they are many."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from fitline.model.evaluate import evaluate
from fitline.tables.options import ReadOptions
from tests.fitting import add_rows, codes, fit, parameters, predict, problem, table, without_bias


def policy(model):
    return getattr(model, "report", model)["training"]["options"]["missing"]


@pytest.mark.parametrize(
    ("incomplete", "rows", "chosen"), [(10, 30, "drop"), (11, 40, "indicator")]
)
def test_the_line_is_a_quarter_of_the_rows_that_have_a_target(incomplete, rows, chosen):
    x, y = problem(0, rows=50)
    x[:incomplete, 1] = x[45:, 0] = y[40:] = np.nan
    model = fit(x, y)
    assert (model.report["metrics"]["train"]["rows"], policy(model)) == (rows, chosen)
    assert_allclose(parameters(model), parameters(fit(x, y, missing=chosen)))


@given(seed=st.integers(0, 10**6), block=st.integers(1, 80))
def test_a_missing_number_takes_the_mean_and_an_indicator(seed, block):
    x, y = problem(seed, rows=80)
    x[:, :2][np.random.default_rng(seed).uniform(size=(80, 2)) < 0.35] = np.nan
    peer = make_pipeline(SimpleImputer(add_indicator=True), LinearRegression()).fit(x, y)
    model = fit(x, y, block=block, cv=4, shuffle=False)
    assert model.report["terms"] == ["x0", "x1", "x2", "x0=(missing)", "x1=(missing)"]
    assert_allclose(parameters(model), [peer[-1].intercept_, *peer[-1].coef_], rtol=1e-7)
    pooled = cross_val_predict(peer, x, y, cv=KFold(4))
    assert model.report["metrics"]["cv"]["mse"] == pytest.approx(mean_squared_error(y, pooled))
    x[0] = np.nan  # The last feature was never missing, so it just takes its mean.
    assert_allclose(predict(model, x), peer.predict(x), atol=1e-9)


def test_a_missing_level_is_a_level_of_its_own(server):
    data = {"zone": ["n", "n", "s", "s", None, None], "y": [1, 3, 10, 12, 30, 34]}
    model = server.fit(data=data, target="y")
    assert model["equation"] == "y = 2 + 9*[zone=s] + 30*[zone=(missing)]"
    reply = server.predict(model, data={"zone": [None, "s", "west"]})
    assert reply["predictions"] == [32, 11, None]
    scored = server.http.post(f"/models/{model['model_id']}/evaluate", json={"data": data}).json()
    assert without_bias(scored["metrics"]) == pytest.approx(model["metrics"]["train"])


def test_a_column_that_tells_only_by_its_presence_is_not_called_constant():
    model = fit([1, 1, 1, np.nan, np.nan, np.nan], [5, 6, 7, 0, 1, 2])
    assert_allclose(predict(model, [1, np.nan]), [6, 1])
    assert codes(model) == ["missing_values"]


def test_an_append_that_crosses_the_line_is_a_refit_or_says_why_not():
    x, y = problem(1, rows=80)
    x[45:, 0] = np.nan
    grown = add_rows(fit(x[:40], y[:40]), x[40:], y[40:])
    assert_allclose(parameters(grown), parameters(fit(x, y)))
    assert codes(grown).count("needs_old_rows") == 1  # For MAE alone.

    lossy = add_rows(fit(x[:50], y[:50]), x[50:], y[50:])
    assert (policy(lossy), lossy.report["metrics"]["train"]["rows"]) == ("indicator", 75)
    assert any("also keep the 5" in each["message"] for each in lossy.report["warnings"])

    kept = add_rows(fit(x[40:50], y[40:50]), x[:40], y[:40])
    assert (policy(kept), codes(kept).count("needs_old_rows")) == ("indicator", 2)


def test_ames_trains_on_every_row(server, reference_data):
    file = reference_data / "studies" / "ames-with-gaps.csv.gz"
    model = server.fit(file.read_bytes(), target="price")
    frame = pd.read_csv(file)
    columns = [np.ones((len(frame), 1))]
    for feature in model["columns"]:
        values = frame[feature["name"]]
        if feature["levels"] is None:
            columns.append(np.c_[(values - values.mean()).fillna(0) / values.std(), values.isna()])
        else:
            columns.append(pd.get_dummies(values, dummy_na=True))
    design = np.hstack(columns).astype(float)
    fitted = design @ np.linalg.lstsq(design, frame["price"], rcond=1e-10)[0]
    assert model["metrics"]["train"]["rows"] == 2930
    expected = mean_squared_error(frame["price"], fitted)
    assert model["metrics"]["train"]["mse"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("formula", "missing", "says_median"),
    [
        ("y ~ s(x0) + x1", "mean", True),
        ("y ~ s(sqrt(x0)) + x1", "indicator", True),
        ("auto", "auto", True),
        ("y ~ x0 + s(x1)", "mean", False),
        ("y ~ s(x0) + x1", "drop", False),
    ],
)
def test_the_warning_says_so_where_a_curve_takes_the_median(formula, missing, says_median):
    random = np.random.default_rng(0)
    x = random.exponential(size=(301, 2))
    y = np.sin(2 * x[:, 0]) + x[:, 1] + random.normal(0, 0.1, 301)
    x[:20, 0] = np.nan
    model = fit(x, y, formula=formula, missing=missing)
    _, evaluated = evaluate(model.model, [table(x, y)], ReadOptions())
    for warnings in (model.report["warnings"], add_rows(model, x, y).report["warnings"], evaluated):
        (warning,) = (each for each in warnings if each["code"] == "missing_values")
        assert ("median" in warning["message"]) == says_median
    if says_median and missing == "mean":
        assert_allclose(*predict(model, [[np.nan, 1], [np.nanmedian(x[:, 0]), 1]]))
