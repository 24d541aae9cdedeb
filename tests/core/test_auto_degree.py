"""degree=auto stays sane outside the training range; a given degree stays a polynomial."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fitting import add_rows, codes, fit, predict


def wave(seed, rows=300):
    random = np.random.default_rng(seed)
    x = np.sort(random.uniform(0, 10, rows))
    return x, np.sin(x) + x / 3 + random.normal(size=rows) / 5


@given(seed=st.integers(0, 10**6))
def test_a_chosen_curve_goes_on_straight_and_then_flat(seed):
    x, y = wave(seed)
    model = fit(x, y, degree="auto")
    curve = np.polynomial.Polynomial.fit(x, y, model.report["training"]["options"]["degree"])
    assert_allclose(predict(model, x), curve(x), atol=1e-9)
    length, rise = x[-1] - x[0], curve(x[-1]) - curve(x[0])
    shares = np.array([0.1, 1, 50])
    beyond = np.minimum(shares, 1) * rise
    assert_allclose(predict(model, x[-1] + shares * length), curve(x[-1]) + beyond, atol=1e-9)
    assert_allclose(predict(model, x[0] - shares * length), curve(x[0]) - beyond, atol=1e-9)
    assert "training range" in model.report["equation_note"]


def test_a_given_degree_stays_a_polynomial():
    x, y = wave(0)
    model = fit(x, y, degree=6)
    assert_allclose(predict(model, [-9, 30]), np.polyval(np.polyfit(x, y, 6), [-9, 30]))
    assert model.report["equation_note"] is None


def test_a_law_is_followed_beyond_its_rows():
    x = np.arange(1.0, 21)
    assert predict(fit(x, x**2, degree="auto"), [100]) == pytest.approx([10_000])


def test_the_holdout_is_scored_as_the_model_predicts():
    x, y = wave(1)
    options = {"degree": "auto", "test_size": 0.2, "shuffle": False}
    model = fit(x, y, **options)
    errors, test = predict(model, x[240:]) - y[240:], model.report["metrics"]["test"]
    assert_allclose([test["mse"], test["mae"]], [np.mean(errors**2), np.mean(np.abs(errors))])
    grown = add_rows(fit(x[:200], y[:200], **options), x[200:], y[200:])
    assert grown.report["equation_note"]
    assert grown.report["metrics"]["test"] is None
    assert "undefined_metric" not in codes(grown)


@pytest.mark.parametrize("fold", range(3))
def test_california_is_no_worse_than_a_line_on_extreme_rows(server, reference_data, fold):
    frame = pd.read_csv(reference_data / "sets" / "california.csv.gz")
    held_out = np.arange(len(frame)) % 3 == fold
    training, test = (frame[rows].to_csv(index=False) for rows in (~held_out, held_out))

    def r2(**options):
        model = server.fit(training, target="median_house_value", **options)
        scored = server.http.post(f"/models/{model['model_id']}/evaluate", content=test)
        return scored.json()["metrics"]["r2"]

    assert r2(degree="auto") > r2() - 0.01 > 0.55


def test_chicago_forecasts_stay_under_the_record(server, reference_data):
    content = (reference_data / "studies" / "chicago-transit.csv.gz").read_bytes()
    features = ["service_date", "day_type"]
    model = server.fit(content, target="rail_boardings", features=features, degree="auto")
    days = {"service_date": ["2022-11-30", "2026-11-30", "2121-11-28"], "day_type": ["W"] * 3}
    assert all(0 < value < 1_150_000 for value in server.predict(model, data=days)["predictions"])
