"""Inference against statsmodels; penalties and cross-validation against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge
from sklearn.metrics import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from sklearn.model_selection import KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from statsmodels.api import WLS

from tests.fitting import codes, fit, parameters, predict, problem

seeds = st.integers(0, 10**6)


@given(seed=seeds, degree=st.integers(1, 3), intercept=st.booleans(), weighted=st.booleans())
def test_inference_and_intervals(seed, degree, intercept, weighted):
    x, y = problem(seed, features=2)
    weights = np.random.default_rng(seed).uniform(0.2, 9, len(y)) if weighted else None
    expand = PolynomialFeatures(degree, include_bias=intercept).fit_transform
    peer = WLS(y, expand(x), 1.0 if weights is None else weights).fit(method="qr")
    model = fit(x, y, weights, degree=degree, interactions=degree > 1, fit_intercept=intercept)
    ours = model.report["inference"]
    entries = [ours["intercept"]] * intercept + ours["coefficients"]
    assert_allclose(parameters(model)[not intercept :], peer.params, rtol=1e-8)
    assert_allclose(
        [list(entry.values()) for entry in entries],
        np.column_stack([peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()]),
        rtol=1e-8,
    )
    assert_allclose(
        [ours[key] for key in ("residual_std", "df_residual", "f", "f_p_value", "aic", "bic")],
        [peer.scale**0.5, peer.df_resid, peer.fvalue, peer.f_pvalue, peer.aic, peer.bic],
        rtol=1e-8,
    )
    if intercept:
        assert ours["adjusted_r2"] == pytest.approx(peer.rsquared_adj, rel=1e-8)
    new = x[:5] * 1.5
    limits = predict(model, new, interval=0.9)
    expected = peer.get_prediction(expand(new), weights=1.0).conf_int(obs=True, alpha=0.1)
    assert_allclose(np.column_stack([limits["lower"], limits["upper"]]), expected, rtol=1e-8)


def penalised(alpha, l1_ratio, rows, intercept=True):
    if not l1_ratio:
        return Ridge(alpha * rows, fit_intercept=intercept, solver="svd")
    return ElasticNet(alpha, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-13, max_iter=10**6)


@given(
    seed=seeds,
    shape=st.sampled_from([(80, 8), (12, 20)]),
    alpha=st.sampled_from([0.02, 0.5, 100]),
    l1_ratio=st.sampled_from([0, 0.4, 1]),
    normalize=st.booleans(),
    intercept=st.booleans(),
)
def test_penalties(seed, shape, alpha, l1_ratio, normalize, intercept):
    x, y = problem(seed, *shape)
    scaler = StandardScaler(with_mean=normalize and intercept, with_std=normalize).fit(x)
    peer = penalised(alpha, l1_ratio, len(y), intercept).fit(scaler.transform(x), y)
    model = fit(x, y, alpha=alpha, l1_ratio=l1_ratio, normalize=normalize, fit_intercept=intercept)
    coefficients = model.report["coefficients"]
    assert_allclose(coefficients, peer.coef_ / (scaler.scale_ if normalize else 1), atol=1e-7)
    assert_allclose(predict(model, x), peer.predict(scaler.transform(x)), atol=1e-6)
    assert ((coefficients == 0) == (peer.coef_ == 0)).all()
    assert model.report["training"]["converged"]
    assert model.report["inference"] is None


def test_lasso_on_a_badly_conditioned_polynomial_meets_the_optimality_conditions():
    random = np.random.default_rng(0)
    x = random.uniform(1950, 2020, 200)
    y = np.sin(x / 6) + random.normal(size=200) / 20
    model = fit(x, y, degree=12, alpha=1e-5, l1_ratio=1)
    terms = StandardScaler().fit_transform(((x - x.mean()) / x.std())[:, None] ** np.arange(1, 13))
    pull = np.abs(terms.T @ (y - predict(model, x))) / len(y)
    assert pull.max() == pytest.approx(1e-5, rel=1e-6)
    assert model.report["training"]["converged"]


@given(seed=seeds, folds=st.integers(2, 7), alpha=st.sampled_from([0, 0.2]), gaps=st.booleans())
def test_folds_learn_nothing_from_the_rows_that_score_them(seed, folds, alpha, gaps):
    x, y = problem(seed, rows=53)
    x[:, 0] = np.sort(x[:, 0])  # So each fold has its own mean and scale.
    x[np.random.default_rng(seed).uniform(size=x.shape) < 0.15 * gaps] = np.nan
    last = penalised(alpha, 0.5, None) if alpha else LinearRegression()
    steps = SimpleImputer(), StandardScaler(), PolynomialFeatures(2, include_bias=False)
    peer = make_pipeline(*steps, StandardScaler(), last)
    pooled = cross_val_predict(peer, x[:42], y[:42], cv=KFold(folds))
    options = {
        "degree": 2,
        "interactions": True,
        "alpha": alpha,
        "l1_ratio": 0.5,
        "missing": "mean",
    }
    model = fit(x, y, cv=folds, test_size=0.2, shuffle=False, **options)
    cv, test = (model.report["metrics"][part] for part in ("cv", "test"))
    assert_allclose(
        [cv["mse"], cv["rmse"], cv["mae"], cv["r2"]],
        [
            metric(y[:42], pooled)
            for metric in (
                mean_squared_error,
                root_mean_squared_error,
                mean_absolute_error,
                r2_score,
            )
        ],
        rtol=1e-6,
    )
    expected = peer.fit(x[:42], y[:42]).predict(x[42:])
    assert_allclose(predict(model, x[42:]), expected, atol=1e-6)
    errors = expected - y[42:]
    assert_allclose(
        [test["rows"], test["mse"], test["mae"]],
        [11, np.mean(errors**2), np.abs(errors).mean()],
        rtol=1e-6,
    )


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_auto_alpha_scores_each_candidate_and_takes_the_best(l1_ratio):
    x, y = problem(1, rows=40, features=15, noise=6)
    training = fit(x, y, alpha="auto", l1_ratio=l1_ratio, shuffle=False).report["training"]
    for candidate in training["candidates"][::7]:
        peer = make_pipeline(StandardScaler(), penalised(candidate["alpha"], l1_ratio, 32))
        scores = cross_validate(peer, x, y, cv=KFold(5), scoring="neg_mean_squared_error")
        assert candidate["mse"] == pytest.approx(-scores["test_score"].mean(), rel=1e-6)
    best = min(training["candidates"], key=lambda candidate: candidate["mse"])
    assert training["options"]["alpha"] == best["alpha"]
    assert best not in (training["candidates"][0], training["candidates"][-1])


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_auto_degree_finds_a_planted_one(degree, noise):
    random = np.random.default_rng(degree)
    x = random.uniform(-2, 2, 300)
    model = fit(
        x + 2000,
        x**degree - x + x * (degree == 1) * 3 + noise * random.normal(size=300),
        degree="auto",
    )
    assert model.report["training"]["options"]["degree"] == len(model.report["terms"]) == degree
    assert [each["degree"] for each in model.report["training"]["candidates"]] == list(range(1, 11))
    assert codes(model) == []


@given(seed=seeds, weighted=st.booleans())
def test_leave_one_out_is_the_press_statistic(seed, weighted):
    x, y = problem(seed, rows=14, features=2)
    weights = np.random.default_rng(seed).uniform(0.2, 9, 14) if weighted else np.ones(14)
    design = np.column_stack([np.ones(14), x])
    hat = design @ np.linalg.solve(design.T * weights @ design, design.T * weights)
    residuals = (y - hat @ y) / (1 - hat.diagonal())
    metrics = fit(x, y, weights, cv=14).report["metrics"]
    assert metrics["cv"]["rmse"] == pytest.approx(np.average(residuals**2, weights=weights) ** 0.5)
    assert metrics["cv"]["r2"] == pytest.approx(r2_score(y, y - residuals, sample_weight=weights))
    assert metrics["cv"]["rmse"] > max(metrics["cv"]["mae"], metrics["train"]["rmse"])


@given(seed=seeds, alpha=st.sampled_from([0.01, 0.1, 0.5]))
def test_lasso_on_repeated_columns_knows_that_it_has_converged(seed, alpha):
    x, y = problem(seed, rows=80, features=8)
    repeated = np.column_stack([x, 3 * x[:, :4] + 1, -x[:, 2:6]])
    model = fit(repeated, y, alpha=alpha, l1_ratio=1)
    peer = make_pipeline(StandardScaler(), penalised(alpha, 1, None)).fit(x, y)
    assert_allclose(predict(model, repeated), peer.predict(x), atol=1e-6)
    assert (model.report["training"]["stop_reason"], codes(model)) == ("optimum", [])
