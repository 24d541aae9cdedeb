"""Which terms a model gets: only powers that the values support, and a value for every level."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fitting import add_rows, codes, fit, parameters

seeds = st.integers(0, 10**6)


def test_a_flag_is_not_squared(server):
    t, x = np.array([0, 0, 0, 0, 0, 1, 1, 1]), np.array([1, 2, 3, 4, 5, 1, 3, 5])
    y = [1, 4.1, 9, 15.9, 25, 11, 19.1, 35]
    model = server.fit(data={"t": t.tolist(), "x": x.tolist(), "y": y}, target="y", degree=2)
    assert (model["terms"], codes(model)) == (["t", "x", "x^2"], [])
    expected = np.linalg.lstsq(np.column_stack([np.ones(8), t, x, x**2]), y)[0]
    assert_allclose(parameters(model), expected)
    assert model["coefficients"][0] == pytest.approx(10.04, abs=0.01)


@given(seed=seeds, values=st.integers(2, 6), degree=st.integers(2, 5), block=st.integers(1, 90))
def test_a_column_gets_one_power_fewer_than_it_has_values(seed, values, degree, block):
    random = np.random.default_rng(seed)
    x = np.sort(np.resize(random.choice(40, values, replace=False) - 9.5, 90))
    y = random.normal(size=90)
    model = fit(x, y, block=block, degree=degree)
    supported = min(degree, values - 1)
    assert_allclose(parameters(model), np.polyfit(x, y, supported)[::-1], rtol=1e-6)
    assert ("too_few_values" in codes(model)) == (1 < supported < degree)


def test_products_keep_only_the_supported_powers():
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(2, size=50), random.normal(size=50)])
    model = fit(x, random.normal(size=50), degree=3, interactions=True)
    assert model.report["terms"] == ["x0", "x1", "x0*x1", "x1^2", "x0*x1^2", "x1^3"]


@pytest.mark.parametrize(("values", "terms"), [([0, 1], ["x0"]), ([1, 2], ["x0", "x0^2"])])
def test_without_an_intercept_each_value_but_zero_supports_a_power(values, terms):
    assert fit(values * 3, range(6), degree=3, fit_intercept=False).report["terms"] == terms


def test_a_third_value_brings_the_square_only_if_it_trains():
    x, y = np.array([0, 1, 0, 1, 0, 1, 3, 3.0]), np.array([1, 2, 1, 2, 1, 2, 10, 10.0])
    assert fit(x, y, degree=2, test_size=0.25, shuffle=False).report["terms"] == ["x0"]
    grown = add_rows(fit(x[:6], y[:6], degree=2), x[6:], y[6:])
    assert_allclose(parameters(grown), [1, 0, 1], atol=1e-12)


def test_without_an_intercept_each_group_gets_its_mean(server):
    data = {"g": list("aabbcc"), "y": [10, 12, 20, 22, 30, 32]}
    model = server.fit(data=data, target="y", fit_intercept=False)
    assert (model["equation"], codes(model)) == ("y = 11*[g=a] + 21*[g=b] + 31*[g=c]", [])
    assert server.predict(model, data={"g": list("abc")})["predictions"] == [11, 21, 31]


@pytest.mark.parametrize("split", [{}, {"cv": 4, "test_size": 0.2}])
def test_without_an_intercept_only_the_first_category_has_every_level(server, split):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(9, 1, 80), "y": random.normal(50, 1, 80)})
    frame["g"], frame["h"] = random.choice(list("abc"), 80), random.choice(list("uv"), 80)
    content = frame.to_csv(index=False)
    without = server.fit(content, target="y", fit_intercept=False, **split)
    usual = server.fit(content, target="y", **split)
    assert without["terms"] == ["x", "g=a", "g=b", "g=c", "h=v"]
    intercept, x, b, c, v = parameters(usual)
    assert_allclose(without["coefficients"], [x, intercept, intercept + b, intercept + c, v])
    for part, metrics in usual["metrics"].items():
        assert without["metrics"][part] == pytest.approx(metrics)
