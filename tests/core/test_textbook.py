"""`gd` against a loop over the rows, and the two reference problems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fitline.errors import Refusal
from tests.fitting import codes, fit, parameters, predict, problem


def design(x, degree, normalize, intercept):
    def standardised(columns):
        return (columns - intercept * columns.mean(0)) / columns.std(0) if normalize else columns

    terms = standardised(np.hstack([standardised(x) ** power for power in range(1, degree + 1)]))
    return np.hstack([np.ones((len(x), int(intercept))), terms])


def row_loop(terms, y, rate, steps, momentum, l1, l2):
    w = previous = np.zeros(terms.shape[1])
    history = []
    for _ in range(steps):
        gradient = sum((row @ w - value) * row for row, value in zip(terms, y, strict=True)) / len(
            y
        )
        moved = w - rate * (gradient + l2 * w) + momentum * (w - previous)
        previous, w = w, np.sign(moved) * np.maximum(np.abs(moved) - rate * l1, 0)
        history.append(np.mean((terms @ w - y) ** 2) / 2 + l1 @ np.abs(w) + l2 @ w**2 / 2)
    return terms @ w, history


@given(
    seed=st.integers(0, 10**6),
    degree=st.integers(1, 3),
    normalize=st.booleans(),
    intercept=st.booleans(),
    momentum=st.sampled_from([0, 0.6]),
    alpha=st.sampled_from([0, 0.3]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
)
def test_history_and_model_equal_a_loop_over_the_rows(
    seed, degree, normalize, intercept, momentum, alpha, l1_ratio
):
    x, y = problem(seed, rows=25, features=2)
    terms = design(x, degree, normalize, intercept)
    penalised = alpha * (np.arange(terms.shape[1]) >= intercept)
    rate = 0.7 / (np.linalg.norm(terms, 2) ** 2 / len(y) + alpha)
    fitted, history = row_loop(
        terms, y, rate, 30, momentum, penalised * l1_ratio, penalised * (1 - l1_ratio)
    )
    model = fit(
        x,
        y,
        learning_rate=rate,
        num_iterations=30,
        degree=degree,
        normalize=normalize,
        fit_intercept=intercept,
        momentum=momentum,
        alpha=alpha,
        l1_ratio=l1_ratio,
    )
    assert_allclose(model.report["cost_history"], history, rtol=1e-9)
    assert_allclose(predict(model, x), fitted, rtol=1e-9, atol=1e-9)
    assert model.report["training"]["initial_cost"] == pytest.approx(np.mean(y**2) / 2, rel=1e-12)
    raw = np.hstack([x**power for power in range(degree + 1)])[:, 1:]
    assert_allclose(raw @ parameters(model), fitted, rtol=1e-9, atol=1e-9)


def test_linear_reference():
    random = np.random.RandomState(42)
    x = random.randn(1000, 3) * 10
    y = x @ [2.5, 4.2, -1.8] + 3.7 + random.randn(1000) * 5
    model = fit(x, y, learning_rate=0.01, test_size=0.2, shuffle=False)
    report = model.report
    assert_allclose(report["cost_history"][[0, 999]], [1315.742083646, 13.214601796], atol=1e-9)
    assert_allclose(
        parameters(model), [3.654918333, 2.51780666, 4.19831848, -1.83153248], atol=1e-8
    )
    assert report["metrics"]["test"]["mse"] == pytest.approx(25.896864481, abs=1e-9)
    assert report["metrics"]["test"]["r2"] == pytest.approx(0.9886, abs=5e-5)
    assert report["training"]["converged"]


def test_quadratic_reference():
    x = np.random.RandomState(1).normal(0, 1, 100)
    y = 2 * x**2 + 3 * x + 4
    model = fit(
        x, y, degree=2, normalize=False, init="random", learning_rate=0.02, target_cost=0.005
    )
    history = model.report["cost_history"]
    assert 200 < len(history) < 400
    assert history[-1] < 0.005 <= history[-2]
    assert_allclose(parameters(model), [4, 3, 2], atol=0.15)
    assert_allclose(parameters(fit(x, y, degree=2)), [4, 3, 2], rtol=1e-14)


@pytest.mark.parametrize("momentum", [0, 0.8])
def test_the_largest_stable_rate_is_the_edge(momentum):
    x, y = problem(3)
    with pytest.raises(Refusal) as refusal:
        fit(x, y, learning_rate=50, momentum=momentum)
    largest = refusal.value.facts["max_stable_learning_rate"]
    terms, none = design(x, 1, True, True), np.zeros(4)
    assert row_loop(terms, y, 1.02 * largest, 400, momentum, none, none)[1][-1] > 1e3
    assert fit(x, y, learning_rate=0.97 * largest, momentum=momentum).report["training"][
        "converged"
    ]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_early_stop_says_how_far_it_is_in_any_unit(unit):
    x, y = problem(4)
    terms, none = design(x, 1, True, True), np.zeros(4)
    best = np.linalg.lstsq(terms, y)[0]
    reached = np.linalg.lstsq(terms, row_loop(terms, y, 0.01, 50, 0, none, none)[0])[0]
    gap = np.linalg.norm(reached - best) / max(np.linalg.norm(best[1:]), y.std())
    report = fit(x / unit, y * unit, learning_rate=0.01, num_iterations=50).report
    assert report["training"]["optimality_gap"] == pytest.approx(gap, rel=1e-8)
    assert not report["training"]["converged"]
    assert codes(report) == ["not_converged"]
    assert report["inference"] is None


def test_tolerance_stops_at_the_first_small_gradient():
    x, y = problem(5)
    terms, none = design(x, 1, True, True), np.zeros(4)
    steps = fit(x, y, learning_rate=0.2, tolerance=1e-3).report["training"]["iterations"]

    def gradient(steps):
        return np.linalg.norm(terms.T @ (row_loop(terms, y, 0.2, steps, 0, none, none)[0] - y))

    assert gradient(steps) < 1e-3 * np.linalg.norm(terms.T @ y) <= gradient(steps - 1)


@given(seed=st.integers(0, 10**6), degree=st.integers(1, 5), l1_ratio=st.sampled_from([None, 0]))
def test_auto_only_goes_down_and_ends_at_the_reported_cost(seed, degree, l1_ratio):
    x, y = problem(seed)
    report = fit(x, y, degree=degree, alpha=0 if l1_ratio is None else 0.1).report
    history = np.array([report["training"]["initial_cost"], *report["cost_history"]])
    assert (np.diff(history) <= 1e-12 * history[1:]).all()
    assert report["training"]["converged"]
    if l1_ratio is None:
        assert history[-1] == pytest.approx(report["metrics"]["train"]["mse"] / 2, rel=1e-10)
