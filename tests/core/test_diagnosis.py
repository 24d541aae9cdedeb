"""Degenerate data gives a sound model and a warning that names the columns."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fitline.errors import Refusal
from fitline.serialise import to_json
from tests.fitting import codes, fit, parameters, predict, problem


def warned(model, code):
    return next(w["columns"] for w in model.report["warnings"] if w["code"] == code)


@given(seed=st.integers(0, 10**6), degree=st.integers(1, 3), noise=st.sampled_from([1e-3, 1, 30]))
def test_healthy_data_gives_no_warning(seed, degree, noise):
    x, y = problem(seed, rows=300, noise=noise)
    assert codes(fit(x * [1e-8, 1, 1e8], y, degree=degree, test_size=0.2, cv=5)) == []


@pytest.mark.parametrize("rows", [60, 50_000])
def test_a_column_that_only_rounding_moves_is_constant(rows):
    x, y = problem(0, rows)
    x[:, 1] = 0.1 * np.arange(1, rows + 1) / np.arange(1, rows + 1)
    model = fit(x, y, degree=2)
    assert warned(model, "constant_column") == ["x1"]
    assert_allclose(
        predict(model, np.add(x, [0, 5, 0])), predict(fit(x[:, ::2], y, degree=2), x[:, ::2])
    )
    assert model.report["inference"]["coefficients"][1]["std_error"] is None


@pytest.mark.parametrize("rows", [60, 50_000])
def test_collinear_columns_are_named_and_the_others_keep_their_errors(rows):
    x, y = problem(1, rows)
    wider = np.column_stack([x, x[:, 0] * 1.8 + x[:, 2] + 273.15])
    model, clean = fit(wider, y), fit(x, y)
    assert warned(model, "collinear_columns") == ["x0", "x2", "x3"]
    assert_allclose(predict(model, wider[:9], 0.9)["upper"], predict(clean, x[:9], 0.9)["upper"])
    errors = [entry["std_error"] for entry in model.report["inference"]["coefficients"]]
    expected = clean.report["inference"]["coefficients"][1]["std_error"]
    assert errors == [None, pytest.approx(expected), None, None]


def test_more_terms_than_rows_gives_the_shortest_exact_fit():
    x, y = problem(2, rows=6, features=15)
    model = fit(x, y)
    shortest = np.linalg.pinv((x - x.mean(0)) / x.std(0), rcond=1e-10) @ (y - y.mean())
    assert_allclose(model.report["coefficients"] * x.std(0), shortest, atol=1e-10)
    assert codes(model) == ["too_few_rows"]


def test_a_single_row_predicts_its_target():
    model = fit([[3, 4]], [7])
    assert parameters(model).tolist() == [7, 0, 0]
    assert codes(model) == ["single_row"]


def test_features_that_give_the_target_away():
    x, y = problem(3)
    assert warned(fit(np.column_stack([x, (y * 1000).round(1)]), y), "target_leak") == ["x3"]
    counts = x.round(1) * 10
    assert warned(fit(counts, counts[:, 0] + counts[:, 2]), "target_leak") == ["x0", "x2"]


def test_consecutive_microseconds_are_not_rounding():
    assert fit(1.7e15 + 10 * np.arange(30), np.arange(30)).report["coefficients"][0] == 0.1


def test_overfitting():
    x, y = problem(4, rows=40, features=6, noise=5)
    assert "overfit" in codes(fit(x, y, degree=4, test_size=0.25))


AWKWARD = {
    "zeros": np.zeros(7),
    "constant": np.full(7, 1e9 + 0.1),
    "two values": np.array([1.0, -1, 1, -1, 1, -1, 1]),
    "tiny": np.arange(7) * 1e-300,
    "huge": np.array([1, -3, 2, 7, 0, 5, 4]) * 1e149,
    "outlier": np.array([1, 2, 3, 4, 5, 6, 1e30]),
    "gaps": np.array([np.nan, np.nan, 1, np.nan, np.nan, np.nan, 2]),
    "plain": np.array([3.0, 1, 4, 1, 5, 9, 2]),
}
OPTIONS = [
    {},
    {"degree": 8, "interactions": True},
    {"fit_intercept": False, "degree": 2},
    {"optimizer": "gd", "normalize": False, "degree": 2, "num_iterations": 20, "init": "random"},
    {"alpha": 0.1, "l1_ratio": 1, "normalize": False},
    {"alpha": "auto", "l1_ratio": 0.5, "missing": "mean"},
    {"alpha": "auto", "degree": "auto", "cv": 2, "test_size": 0.3, "missing": "mean"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_awkward_columns_give_a_finite_model_or_a_refusal(options):
    fitted = 0
    for first, second, target in itertools.product(AWKWARD, ("plain", "constant"), AWKWARD):
        try:
            model = fit(
                np.column_stack([AWKWARD[first], AWKWARD[second]]), AWKWARD[target][::-1], **options
            )
        except Refusal:
            continue
        fitted += 1
        assert np.isfinite(parameters(model)).all()
        assert b"null" not in to_json(model.report["cost_history"])
        assert model.report["metrics"]["train"]["mse"] >= 0, (first, second, target)
    assert fitted > 80
