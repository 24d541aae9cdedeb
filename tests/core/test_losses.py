"""Logistic, Poisson, gamma and Huber losses, against statsmodels, scikit-learn and plain loops."""

from pickle import dumps, loads

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import linear_model, metrics
from sklearn.model_selection import KFold

from fitline.errors import Refusal
from fitline.model.evaluate import evaluate
from fitline.passes import median, source
from fitline.tables.options import ReadOptions
from fitline.tables.shards import OneShard
from tests.fitting import (
    add_rows,
    by_term,
    codes,
    fit,
    fit_frame,
    parameters,
    predict,
    predict_frame,
    table,
)

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}
LOSSES = [*FAMILIES, "huber"]


def draw(loss, linear, random):
    if loss == "logistic":
        return 1.0 * (random.random(len(linear)) < special.expit(linear))
    if loss == "poisson":
        return 1.0 * random.poisson(np.exp(linear))
    if loss == "gamma":
        return random.gamma(3, np.exp(linear) / 3)
    return linear + random.standard_t(2, len(linear))


def problem(loss, seed=0, rows=300, features=3):
    random = np.random.default_rng(seed)
    base = random.normal(size=(rows, features)) + 0.5 * random.normal(size=(rows, 1))
    y = draw(loss, 0.5 + base @ random.normal(size=features) * 0.4, random)
    return base * random.uniform(0.3, 30, features) + 5 * random.normal(size=features), y


def peer(loss, x, y, weights=None, **options):
    x = sm.add_constant(x)
    if loss == "huber":
        roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
        model = sm.RLM(y * roots, x * roots[:, None])
        return model.fit(conv="coefs", tol=1e-13, maxiter=500)
    model = sm.GLM(y, x, FAMILIES[loss], var_weights=weights)
    return model.fit(tol=1e-13, tol_criterion="params", **options)


def inferred(model, name):
    inference = model.report["inference"]
    return [entry[name] for entry in (inference["intercept"], *inference["coefficients"])]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("loss", LOSSES)
def test_random_problems_agree_with_statsmodels(loss, seed):
    x, y = problem(loss, seed, rows=100 + 70 * seed, features=1 + seed)
    weights = np.random.default_rng(seed).uniform(0.2, 5, len(y)) if seed % 2 else None
    model = fit(x, y, weights, block=90 if seed % 3 else None, loss=loss)
    expected = peer(loss, x, y, weights)
    assert (model.report["loss"], model.report["training"]["converged"]) == (loss, True)
    assert_allclose(parameters(model), expected.params, rtol=1e-7)
    assert_allclose(inferred(model, "std_error"), expected.bse, rtol=1e-7)
    assert_allclose(inferred(model, "p_value"), expected.pvalues, rtol=1e-5, atol=1e-30)
    assert_allclose(inferred(model, "lower"), expected.conf_int()[:, 0], rtol=1e-6)
    if loss != "huber":
        inference = model.report["inference"]
        assert_allclose([inference["aic"], inference["bic"]], [expected.aic, expected.bic_llf])
        assert_allclose(predict(model, x), expected.fittedvalues, rtol=1e-8)
        total_weight = len(y) if weights is None else weights.sum()
        assert_allclose(model.report["cost_history"][-1], expected.deviance / total_weight / 2)


@pytest.mark.parametrize("loss", FAMILIES)
def test_robust_and_clustered_errors(loss):
    x, y = problem(loss)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y, shop=np.arange(300) // 7)
    robust = fit(x, y, loss=loss, std_errors="robust")
    assert_allclose(inferred(robust, "std_error"), peer(loss, x, y, cov_type="HC3").bse, 1e-7)
    clustered = fit_frame(frame, 64, target="y", loss=loss, cluster="shop")
    expected = peer(loss, x, y, cov_type="cluster", cov_kwds={"groups": frame.shop})
    assert_allclose(inferred(clustered, "std_error"), expected.bse, 1e-7)
    assert_allclose(inferred(clustered, "p_value"), expected.pvalues, 1e-5)


def test_hubers_robust_errors_are_the_sandwich():
    x, y = problem("huber")
    expected, columns = peer("huber", x, y), sm.add_constant(x)
    threshold = 1.345 * expected.scale
    inside = columns[np.abs(expected.resid) <= threshold]
    scores = columns * np.clip(expected.resid, -threshold, threshold)[:, None]
    root = scores @ np.linalg.inv(inside.T @ inside)
    model = fit(x, y, loss="huber", std_errors="robust")
    assert_allclose(inferred(model, "std_error"), np.linalg.norm(root, axis=0), 1e-7)
    assert_allclose(model.report["training"]["huber_threshold"], threshold)


@pytest.mark.parametrize("intercept", ["", " - 1"])
@pytest.mark.parametrize("loss", FAMILIES)
def test_formulas_with_categories_and_an_offset(loss, intercept):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"a": random.normal(50, 1, 400), "time": random.uniform(1, 3, 400)})
    frame["zone"] = random.choice(list("pqr"), 400)
    frame["y"] = draw(loss, (0.4 * (frame.a - 50) + np.log(frame.time) - 1).to_numpy(), random)
    formula = f"y ~ zone + zone:a{intercept}"
    model = fit_frame(frame, 150, formula=f"{formula} + offset(log(time))", loss=loss)
    expected = smf.glm(formula, frame, family=FAMILIES[loss], offset=np.log(frame.time))
    expected = expected.fit(tol=1e-12, tol_criterion="params")
    assert_allclose(predict_frame(model, frame), expected.fittedvalues, 1e-8)
    assert_allclose(by_term(model)["zone=q*a"]["std_error"], expected.bse["zone[q]:a"], 1e-7)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "huber"])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.05}, {"std_errors": "robust"}])
def test_an_absorbed_category_gives_what_its_columns_would(loss, options, monkeypatch):
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"a": random.normal(size=600), "shop": random.integers(30, size=600)})
    frame["y"] = draw(loss, (1 + 0.3 * frame.a + frame.shop / 30).to_numpy(), random)
    dense = fit_frame(frame, formula="y ~ a + C(shop)", loss=loss, **options)
    monkeypatch.setattr("fitline.passes.summary_pass.MOST_DENSE_LEVELS", 10)
    absorbed = fit_frame(frame, formula="y ~ a + C(shop)", loss=loss, **options)
    assert absorbed.model.absorbed is not None
    assert_allclose(parameters(absorbed), parameters(dense), atol=1e-7)
    assert_allclose(absorbed.report["cost_history"][-1], dense.report["cost_history"][-1])
    if "alpha" not in options:
        assert_allclose(*(by_term(each)["a"]["std_error"] for each in (absorbed, dense)), 1e-6)
    if not options:
        assert_allclose(*(predict_frame(each, frame, 0.9)["upper"] for each in (absorbed, dense)))


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kept_bytes", [0, 10**8])
def test_many_rows_in_memory_or_not(loss, kept_bytes, monkeypatch):
    monkeypatch.setattr(source, "_MOST_KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(median, "_MOST_KEPT", 1000)
    x, y = problem(loss, rows=5000 if loss == "huber" else 110_000, features=2)
    model = fit(x, y, block=30_000, loss=loss)
    assert_allclose(parameters(model), peer(loss, x, y).params, 1e-8)
    if loss == "logistic":
        auc = metrics.roc_auc_score(y, predict(model, x))
        assert_allclose(model.report["metrics"]["train"]["auc"], auc, 1e-6)


def penalised_peer(loss, alpha, l1_ratio, rows):
    if loss == "logistic":
        solver = "saga" if l1_ratio else "newton-cholesky"
        return linear_model.LogisticRegression(
            C=1 / (alpha * rows), l1_ratio=l1_ratio, solver=solver, tol=1e-12, max_iter=10_000
        )
    kind = linear_model.PoissonRegressor if loss == "poisson" else linear_model.GammaRegressor
    return kind(alpha=alpha, solver="newton-cholesky", tol=1e-12)


@pytest.mark.parametrize(
    ("loss", "l1_ratio"), [("logistic", 0), ("logistic", 0.7), ("poisson", 0), ("gamma", 0)]
)
def test_penalties_are_on_the_standardised_terms(loss, l1_ratio):
    x, y = problem(loss, features=5)
    expected = penalised_peer(loss, 0.05, l1_ratio, len(y)).fit(stats.zscore(x), y)
    model = fit(x, y, loss=loss, alpha=0.05, l1_ratio=l1_ratio)
    assert_allclose(model.report["coefficients"] * x.std(axis=0), expected.coef_.ravel(), 1e-6)


def costs_and_scores(loss, y, linear, threshold):
    if loss == "logistic":
        return np.logaddexp(0, linear) - y * linear, y - special.expit(linear)
    if loss == "huber":
        return special.huber(threshold, y - linear), np.clip(y - linear, -threshold, threshold)
    mean = np.exp(linear)
    if loss == "poisson":
        return special.kl_div(y, mean), y - mean
    return y / mean - np.log(y / mean) - 1, y / mean - 1


@pytest.mark.parametrize(
    "options",
    [{}, {"momentum": 0.5, "alpha": 0.1, "l1_ratio": 0.3}, {"normalize": False, "alpha": 0.1}],
)
@pytest.mark.parametrize("loss", LOSSES)
def test_gd_is_the_plain_loop(loss, options):
    x, y = problem(loss)
    x = x / x.std(axis=0) - x.mean(axis=0) / x.std(axis=0) + 0.3
    model = fit(x, y, block=100, loss=loss, learning_rate=0.05, num_iterations=40, **options)
    threshold = model.report["training"].get("huber_threshold")
    columns = sm.add_constant(x - 0.3 if options.get("normalize", True) else x)
    strength = options.get("alpha", 0) * np.array([0, 1, 1, 1])
    l1, l2 = strength * options.get("l1_ratio", 0), strength * (1 - options.get("l1_ratio", 0))
    point = previous = np.zeros(4)
    history = []
    for _ in range(40):
        scores = costs_and_scores(loss, y, columns @ point, threshold)[1]
        moved = point - 0.05 * (l2 * point - scores @ columns / len(y))
        moved += options.get("momentum", 0) * (point - previous)
        previous, point = point, np.sign(moved) * np.maximum(np.abs(moved) - 0.05 * l1, 0)
        costs = costs_and_scores(loss, y, columns @ point, threshold)[0]
        history.append(costs.mean() + l1 @ np.abs(point) + l2 @ point**2 / 2)
    assert_allclose(model.report["cost_history"], history, 1e-10)
    assert_allclose(model.report["coefficients"], point[1:], 1e-9, 1e-12)
    assert "not_converged" in codes(model)


@pytest.mark.parametrize("loss", LOSSES)
def test_gd_converges_at_its_own_rate_and_refuses_a_wild_one(loss):
    x, y = problem(loss)
    model = fit(x, y, loss=loss, optimizer="gd", tolerance=1e-8)
    assert model.report["training"]["stop_reason"] == "tolerance"
    assert_allclose(inferred(model, "std_error"), peer(loss, x, y).bse, 1e-5)
    with pytest.raises(Refusal, match="diverges"):
        fit(x, y, loss=loss, learning_rate=100)


@pytest.mark.parametrize("loss", FAMILIES)
def test_missing_values_take_the_plain_mean_and_a_refit_takes_all_rows(loss):
    x, y = problem(loss, features=2)
    frame = pd.DataFrame({"a": np.where(np.arange(300) % 3, x[:, 0], np.nan), "b": x[:, 1], "y": y})
    model = fit_frame(frame, target="y", loss=loss, order_by="b", test_size=0.2, cv=2)
    filled = np.column_stack([frame.a.fillna(frame.a.mean()), frame.b, frame.a.isna()])
    assert_allclose(parameters(model), peer(loss, filled, y).params, 1e-7)


def test_outliers_do_not_lift_hubers_predictions_of_a_logarithm():
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"a": random.uniform(size=4000)})
    frame["y"] = np.exp(1 + frame.a + random.normal(0, 0.5, 4000))
    frame.loc[:4, "y"] *= 1e6
    model = fit_frame(frame, formula="log(y) ~ a", loss="huber", cv=2)
    assert_allclose(predict_frame(model, frame), np.exp(1 + frame.a + 0.5**2 / 2), 0.04)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_pass_can_be_sent_to_a_worker(loss, monkeypatch):
    x, y = problem(loss)
    options = {"loss": loss, "degree": "auto", "optimizer": "gd", "num_iterations": 3, "cv": 2}
    expected = fit(x, y, **options)
    here = OneShard.map
    monkeypatch.setattr(source, "_MOST_KEPT_BYTES", 0)
    monkeypatch.setattr(OneShard, "map", lambda shard, task: here(shard, loads(dumps(task))))
    assert_allclose(parameters(fit(x, y, **options)), parameters(expected))


def test_running_out_of_steps_is_reported():
    model = fit(*problem("poisson"), loss="poisson", num_iterations=1)
    training = model.report["training"]
    assert (training["stop_reason"], training["converged"]) == ("num_iterations", False)
    assert (model.report["inference"], codes(model)) == (None, ["not_converged"])


@pytest.mark.parametrize("seed", range(12))
def test_costs_fall_to_a_zero_gradient_on_wild_targets(seed):
    random, loss = np.random.default_rng(seed), ("poisson", "gamma")[seed % 2]
    x = random.standard_t(3, size=(80, 2))
    y = random.gamma(0.2, np.exp(np.clip(x @ [1, -0.5], -9, 9))) * 10.0 ** random.integers(-9, 9)
    model = fit(x, y, loss=loss)
    history = model.report["cost_history"]
    assert model.report["training"]["converged"]
    assert (np.diff(history) <= 1e-11 * history[:-1]).all()
    scores = costs_and_scores(loss, y, np.log(predict(model, x)), None)[1]
    assert np.abs(scores @ sm.add_constant(x)).max() < 1e-9 * np.abs(scores).sum()


@pytest.mark.parametrize("loss", LOSSES)
def test_scored_rows_have_no_say_in_their_model(loss):
    x, y = problem(loss, rows=250)
    found = fit(x, y, loss=loss, test_size=0.2, cv=4, shuffle=False).report["metrics"]

    def errors(training, scored):
        expected = peer(loss, x[training], y[training])
        return y[scored] - expected.predict(sm.add_constant(x)[scored])

    assert_allclose(found["test"]["mae"], np.abs(errors(slice(200), slice(200, None))).mean())
    pooled = np.concatenate([errors(*rows) for rows in KFold(4).split(x[:200])])
    assert_allclose(found["cv"]["mse"], np.square(pooled).mean())


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_alpha_auto_scores_each_penalty_as_separate_fits_would(loss):
    x, y = problem(loss, rows=90, features=12)
    training = fit(x, y, loss=loss, alpha="auto", cv=3, shuffle=False).report["training"]
    expected = []
    for candidate in training["candidates"]:
        linear = np.empty(len(y))
        for rest, fold in KFold(3).split(x):
            standardised = (x - x[rest].mean(axis=0)) / x[rest].std(axis=0)
            model = penalised_peer(loss, candidate["alpha"], 0, len(rest))
            model.fit(standardised[rest], y[rest])
            linear[fold] = standardised[fold] @ model.coef_.ravel() + model.intercept_
        expected.append(2 * costs_and_scores(loss, y, linear, None)[0].mean())
    assert_allclose([each["deviance"] for each in training["candidates"]], expected, 0.03)
    alphas = [each["alpha"] for each in training["candidates"]]
    assert expected[alphas.index(training["options"]["alpha"])] < 1.002 * min(expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_degree_auto_finds_a_parabola(loss):
    random = np.random.default_rng(3)
    x = random.uniform(-2, 2, 400)
    model = fit(x, draw(loss, 2 - x * x, random), loss=loss, degree="auto")
    assert model.report["training"]["options"]["degree"] == 2


@pytest.mark.parametrize("loss", FAMILIES)
def test_metrics_are_scikit_learns(loss):
    x, y = problem(loss)
    x, weights = np.round(x / x.std(axis=0)), np.arange(1.0, 301)  # With ties among the scores.
    model = fit(x, y, weights, block=70, loss=loss)
    pair, weighted = (y, predict(model, x)), {"sample_weight": weights}
    if loss == "logistic":
        expected = {
            "log_loss": metrics.log_loss(*pair, **weighted),
            "deviance": 2 * metrics.log_loss(*pair, **weighted),
            "d2": metrics.d2_log_loss_score(*pair, **weighted),
            "auc": metrics.roc_auc_score(*pair, **weighted),
            "accuracy": metrics.accuracy_score(y, pair[1] > 0.5, **weighted),
        }
    else:
        weighted["power"] = 1 if loss == "poisson" else 2
        expected = {
            "deviance": metrics.mean_tweedie_deviance(*pair, **weighted),
            "d2": metrics.d2_tweedie_score(*pair, **weighted),
        }
    evaluated, _ = evaluate(model.model, [table(x, y, weights)], ReadOptions())
    for found in (model.report["metrics"]["train"], evaluated):
        assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("loss", FAMILIES)
def test_intervals_for_the_mean_are_statsmodels(loss):
    x, y = problem(loss)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    found = predict_frame(fit_frame(frame, target="y", loss=loss), frame, 0.9, "mean")
    expected = peer(loss, x, y).get_prediction(sm.add_constant(x)).conf_int(alpha=0.1)
    assert_allclose(np.column_stack([found["lower"], found["upper"]]), expected, 1e-7)


@pytest.mark.parametrize(
    ("loss", "drawn_as", "size"),
    [
        ("poisson", "poisson", 5),
        ("poisson", "spread", 5),
        ("poisson", "poisson", 25),
        ("gamma", "gamma", 0),
    ],
)
def test_intervals_for_a_row_cover_new_rows(loss, drawn_as, size):
    random = np.random.default_rng(4)
    x = random.uniform(size=6000)
    if drawn_as == "spread":  # With ten times the variance of Poisson's counts.
        y = random.negative_binomial(np.exp(size + x / 2) / 9, 0.1)
    else:
        y = draw(drawn_as, size + x / 2, random)
    found = predict(fit(x[:3000], y[:3000], loss=loss), x[3000:], 0.9)
    assert 0.88 < np.mean((found["lower"] <= y[3000:]) & (y[3000:] <= found["upper"])) < 0.93
    assert found["lower"].min() >= 0


def test_limits_of_small_counts_are_poissons_quantiles():
    x = np.repeat([0.0, 1, 2], 2000)
    y = np.repeat([0.0, 0, 2, 2, 20, 20], 1000) + np.tile([0, 1], 3000)
    model = fit(x, y, loss="poisson")
    found = predict(model, [-9, 0, 1, 2], 0.9)
    assert found["lower"].tolist() == stats.poisson.ppf(0.05, found["predictions"]).tolist()
    assert found["upper"].tolist() == stats.poisson.ppf(0.95, found["predictions"]).tolist()


@pytest.mark.parametrize(
    ("values", "options", "positive"),
    [
        (("no", "yes"), {}, "yes"),
        (("yes", "no"), {"positive": "No"}, "no"),
        ((2, 10), {"loss": "logistic"}, "10"),
        ((1, -1), {"positive": -1}, "-1"),
        ((True, False), {"positive": False}, "0"),
    ],
)
def test_any_two_values_are_classes(values, options, positive):
    x, y = problem("logistic", rows=11_000, features=1)
    order = np.argsort(-y, kind="stable")  # The first block has a single class.
    frame = pd.DataFrame({"x": x[order, 0], "y": np.where(y[order] == 1, values[1], values[0])})
    model = fit_frame(frame, 1000, target="y", **options)
    assert (model.report["loss"], model.report["positive"]) == ("logistic", positive)
    assert model.report["equation"].startswith(f"logit(P(y={positive})) = ")
    assert_allclose(parameters(model), peer("logistic", x, y).params, 1e-8)


@pytest.mark.parametrize(
    ("y", "options", "code", "words"),
    [
        ([1, 1, 1, 1], {"loss": "logistic"}, "one_class", "only '1'"),
        ([0, 1, 2, 1], {"loss": "logistic"}, "too_many_classes", "'0', '1', '2'"),
        (list("abca"), {}, "not_numeric", "two values"),
        (list("abba"), {"loss": "poisson"}, "not_numeric", "loss=logistic"),
        (list("abba"), {"positive": "c"}, "unknown_level", "'a', 'b'"),
        (list("aaab"), {"test_size": 0.25, "shuffle": False}, "one_class", "lower test_size"),
        ([3, None, -1, 2], {"loss": "poisson"}, "target_out_of_range", "row 3"),
        ([3, 0, 1, 2], {"loss": "gamma"}, "target_out_of_range", "loss=poisson"),
        ([0, 0, 0, 0], {"loss": "poisson"}, "constant_target", "all 4 rows"),
        ([1, 2, 3, 5], {"loss": "gamma", "formula": "log(y) ~ x"}, "invalid_option", "link"),
    ],
)
def test_a_target_that_does_not_suit_the_loss_is_named(y, options, code, words):
    with pytest.raises(Refusal, match=words) as refusal:
        fit_frame(pd.DataFrame({"x": [1, 2, 4, 7], "y": y}), target="y", **options)
    assert refusal.value.code == code


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["complete", "first level", "last level", "zero counts"])
def test_separation_is_named_and_a_penalty_ends_it(kind, seed):
    loss = "poisson" if kind == "zero counts" else "logistic"
    x, y = problem(loss, seed, rows=60 * 2**seed, features=2)
    frame = pd.DataFrame(
        {"a": x[:, 0], "b": x[:, 1], "zone": np.resize(["p", "q"], len(y)), "y": y}
    )
    if kind == "complete":
        frame["y"] = 1.0 * (frame.a > frame.a.median())
    else:
        frame.loc[:2, ["zone", "y"]] = "a" if kind == "first level" else "z", 0
    model = fit_frame(frame, target="y", loss=loss)
    (warning,) = (each for each in model.report["warnings"] if each["code"] == "separation")
    assert ("a" if kind == "complete" else "zone") in warning["columns"]
    assert (model.report["training"]["converged"], model.report["inference"]) == (False, None)
    penalised = fit_frame(frame, target="y", loss=loss, alpha="auto" if seed == 0 else 1e-3)
    assert penalised.report["training"]["converged"]


def test_one_overlapping_pair_is_no_separation():
    x = np.arange(2000.0)
    y = 1.0 * (x >= 1000)
    y[[999, 1000]] = 1, 0
    model = fit(x, y, loss="logistic")
    assert (model.report["training"]["converged"], codes(model)) == (True, [])
    assert abs((y - predict(model, x)) @ (x - 1000)) < 1e-8


def test_huber_on_rows_that_mostly_fit_exactly():
    x = np.arange(30.0)
    y = 3 * x + 2
    assert codes(fit(x, y, loss="huber")) == []
    y[[4, 20]] = 500
    model = fit(x, y, loss="huber")
    assert_allclose(parameters(model), [2, 3], 1e-9)
    assert (model.report["training"]["converged"], codes(model)) == (True, ["half_fit_exactly"])


@pytest.mark.parametrize("loss", LOSSES)
def test_an_append_is_refused(loss):
    x, y = problem(loss)
    with pytest.raises(Refusal, match=f"loss={loss}: .* Fit again"):
        add_rows(fit(x, y, loss=loss), x, y)


def test_worked_problems(reference_data):
    bikes = pd.read_csv(reference_data / "studies" / "bikeshare-hourly.csv.gz")
    model = fit_frame(
        bikes, formula="bikers ~ C(hr)*workingday + mnth + temp + hum", loss="poisson"
    )
    assert round(by_term(model)["temp"]["coefficient"], 6) == 0.804497
    assert round(model.report["metrics"]["train"]["deviance"] * len(bikes), 2) == 112_601.79
    assert codes(model) == ["overdispersion"]
    calls = pd.read_csv(reference_data / "studies" / "phone-calls.csv.gz")
    model = fit_frame(calls, formula="calls ~ year", loss="huber")
    assert model.report["coefficients"][0] == pytest.approx(2.0396, abs=1e-4)
