"""A category that is absorbed gives what its columns would; redundant columns stay cheap."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fitline.numerics.group_matrix import GroupMatrix
from fitline.passes import gram, summary_pass
from fitline.tables.cells.categories import read_levels
from fitline.tables.cells.columns import Column
from tests.fitting import (
    add_frame,
    by_term,
    codes,
    fit,
    fit_frame,
    parameters,
    predict,
    predict_frame,
)


def shops(seed=0, rows=500, levels=25):
    random = np.random.default_rng(seed)
    shop = random.integers(levels, size=rows)
    frame = pd.DataFrame(
        {"x": random.normal(size=rows) + np.sin(shop), "z": random.normal(9, 2, rows)}
    )
    frame["g"], frame["w"] = random.choice(list("abc"), rows), random.uniform(0.3, 3, rows)
    frame["chain"], frame["day"], frame["shop"] = shop // 3, random.integers(20, size=rows), shop
    return frame.assign(
        y=100 + frame.x + np.cos(shop) + (frame.g == "b") + random.normal(size=rows)
    )


def absorbing(call, *arguments, **options):
    """Make the call with categories absorbed from 21 levels on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summary_pass, "MOST_DENSE_LEVELS", 20)
        model = call(*arguments, **options)
    assert model.model.absorbed is not None
    return model


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        close = pytest.approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value
        assert ours[key] == close, key


def assert_same_metrics(model, dense):
    for part, metrics in dense.report["metrics"].items():
        assert_same(model.report["metrics"][part] or {}, metrics or {})


FORMULA = "y ~ x*g + poly(z, 2) + C(shop)"


@given(
    seed=st.integers(0, 10**6),
    errors=st.sampled_from(
        [{}, {"std_errors": "robust"}, *({"cluster": name} for name in ("shop", "chain", "day"))]
    ),
    split=st.sampled_from([{}, {"test_size": 0.2, "cv": 3}, {"test_size": 0.3, "refit": True}]),
    weight_column=st.sampled_from([None, "w"]),
    block=st.integers(15, 600),
)
def test_inference_and_scores(seed, errors, split, weight_column, block):
    frame = shops(seed)
    options = {"formula": FORMULA, "weight_column": weight_column, **errors, **split}
    model, dense = absorbing(fit_frame, frame, block=block, **options), fit_frame(frame, **options)
    assert model.report["intercept"] == pytest.approx(dense.report["intercept"], rel=1e-8)
    ours = by_term(model)
    for term, figures in by_term(dense).items():
        if errors and term.startswith("shop="):
            figures = dict.fromkeys(figures) | {"coefficient": figures["coefficient"]}
        assert_same(ours[term], figures)
    assert_same_metrics(model, dense)
    if not errors:
        for ours, theirs in zip(model.report["effects"], dense.report["effects"], strict=True):
            assert_same(ours, theirs)
        for key in ("f", "aic", "adjusted_r2", "df_residual"):
            assert model.report["inference"][key] == pytest.approx(dense.report["inference"][key])
        ours, theirs = (predict_frame(each, frame, 0.9, "mean")["upper"] for each in (model, dense))
        assert_allclose(ours, theirs, rtol=1e-9)


@given(
    seed=st.integers(0, 10**6),
    alpha=st.sampled_from([1e-4, 0.02, 0.3, 50]),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
    normalize=st.booleans(),
    more=st.sampled_from(["", " + chain"]),
)
def test_penalties(seed, alpha, l1_ratio, normalize, more):
    frame = shops(seed)
    options = {
        "formula": FORMULA + more,
        "alpha": alpha,
        "l1_ratio": l1_ratio,
        "normalize": normalize,
    }
    model, dense = absorbing(fit_frame, frame, **options), fit_frame(frame, **options)
    assert_allclose(predict_frame(model, frame), predict_frame(dense, frame), atol=1e-5)
    history = model.report["cost_history"]
    assert history[-1] == pytest.approx(dense.report["cost_history"][-1], rel=1e-9)
    assert (np.diff(history) <= 0).all()
    assert model.report["training"]["converged"]


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_alpha_auto(l1_ratio):
    options = {"formula": FORMULA, "alpha": "auto", "l1_ratio": l1_ratio, "cv": 3}
    model, dense = (
        absorbing(fit_frame, shops(rows=150), **options),
        fit_frame(shops(rows=150), **options),
    )
    ours, theirs = (pd.DataFrame(each.report["training"]["candidates"]) for each in (model, dense))
    assert_allclose(ours, theirs, rtol=1e-4)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), first=st.sampled_from([15, 22]))
def test_appends_and_missing_levels(seed, first):
    frame = shops(seed).astype({"shop": float})
    frame.loc[::3, "shop"] = frame.loc[::7, "x"] = np.nan
    early = ~(frame.shop < 25 - first)  # The later rows bring the reference.
    options = {"formula": FORMULA, "cv": 3}

    def grown():
        return add_frame(fit_frame(frame[early], **options), frame[~early])

    model, dense = absorbing(grown), fit_frame(pd.concat([frame[early], frame[~early]]), **options)
    assert_allclose(predict_frame(model, frame), predict_frame(dense, frame), rtol=1e-9)
    assert model.report["metrics"]["cv"]["mse"] == pytest.approx(
        dense.report["metrics"]["cv"]["mse"]
    )


def test_what_the_levels_nest_is_named_and_changes_nothing():
    frame = shops()
    model = absorbing(fit_frame, frame, formula="y ~ x + C(chain) + I(chain^2) + C(shop)")
    plain = fit_frame(frame, formula="y ~ x + C(shop)")
    assert by_term(model)["x"] == pytest.approx(by_term(plain)["x"])
    assert (by_term(model)["C(chain)=3"]["coefficient"], codes(model)) == (0, ["collinear_columns"])
    assert_allclose(*(predict_frame(each, frame, 0.9)["upper"] for each in (model, plain)))


def test_the_largest_category_is_absorbed_whichever_shows_first():
    frame = shops(rows=900, levels=60).assign(day=np.arange(900) % 22).sort_values("shop")
    model = absorbing(fit_frame, frame, formula="y ~ x + C(day) + C(shop)", block=100)
    assert model.model.variable_names[model.model.absorbed] == "shop"


def test_a_hundred_thousand_levels_through_the_server(server):
    random = np.random.default_rng(0)
    user = random.permutation(np.arange(300_000) % 100_000)
    frame = pl.DataFrame({"user": user, "x": random.normal(size=len(user)) + np.sin(user)})
    frame = frame.with_columns(y=2 * pl.col("x") + np.cos(user) + random.normal(size=len(user)))
    model = server.fit(frame.write_csv(), formula="y ~ x + C(user)")
    within = frame.select((pl.col("x", "y") - pl.col("x", "y").mean().over("user")).name.keep())
    slope = within["x"].dot(within["y"]) / within["x"].dot(within["x"])
    assert (len(model["terms"]), model["coefficients"][0]) == (
        100_000,
        pytest.approx(slope, rel=1e-10),
    )
    assert len(model["equation"]) < 100
    expected = (frame["y"] - within["y"] + slope * within["x"])[:50]
    twin = server.http.post(
        "/models", content=server.http.get(f"/models/{model['model_id']}/export.json").content
    )
    for each in (model, twin.json()):
        assert_allclose(
            server.predict(each, frame[:50].write_csv(), interval=0.9)["predictions"], expected
        )
    one_more = frame.write_csv() + "100000,0,0\n"
    assert server.refuse("/fit", one_more, formula="y ~ x + C(user)")["limit"] == "max_levels"
    assert server.refuse("/fit", frame.write_csv(), formula="y ~ x*C(user)")["limit"] == "max_terms"


@given(seed=st.integers(0, 10**6), rows=st.sampled_from([0, 1, 40, 3000]), most=st.floats(0, 1))
def test_a_sparse_gram_is_the_dense_one(seed, rows, most):
    random = np.random.default_rng(seed)
    is_filled = random.random((rows, 30)) < most * random.random(30) ** 4
    matrix = random.normal(size=(rows, 30)) * is_filled
    assert_allclose(
        GroupMatrix.of(matrix, np.arange(seed % 3)).gram(), matrix.T @ matrix, atol=1e-10
    )


@pytest.mark.parametrize("spacing", [1, 10**12])
def test_numbered_levels_may_be_far_apart_or_missing(spacing):
    numbers = [None if at % 7 == 0 else (at % 50 - 20) * spacing for at in range(3000)]
    codes, levels, _ = read_levels(pl.Series(numbers), Column("id", "category"))
    assert [None if np.isnan(code) else int(levels[int(code)]) for code in codes] == numbers
    assert len(levels) == 50


@pytest.fixture
def no_wide_product(monkeypatch):
    monkeypatch.delattr(gram, "_wide_gram")


@pytest.mark.parametrize("more", ["", " + poly(z, 2)"])
def test_nested_categories_take_no_wide_product(no_wide_product, more):
    frame = shops(rows=20_000, levels=90)
    options = {"weight_column": "w", "block": 7000}
    nested = fit_frame(frame, formula="y ~ x + C(chain) + C(shop)" + more, **options)
    plain = fit_frame(frame, formula="y ~ x + C(shop)" + more, **options)
    assert by_term(nested)["x"] == pytest.approx(by_term(plain)["x"], rel=1e-10)
    assert nested.report["inference"]["df_residual"] == plain.report["inference"]["df_residual"]
    assert codes(nested) == ["collinear_columns"]


@pytest.mark.parametrize(("apart", "noise"), [(0, 1), (1e-6, 1), (1, 1e-9)])
def test_redundant_columns_take_no_wide_product_and_keep_their_digits(
    no_wide_product, apart, noise
):
    random = np.random.default_rng(0)
    x = random.normal(size=(30_000, 4))
    x[:, 3] = x[:, 0] + x[:, 1] + apart * x[:, 3]
    y = x @ [1, 2, 3, 4] + noise * random.normal(size=30_000)
    design = np.c_[np.ones(len(y)), x]
    fitted = design @ np.linalg.lstsq(design, y, rcond=1e-12)[0]
    model = fit(x, y)
    assert_allclose(predict(model, x), fitted, atol=1e-9 * noise + 1e-13)
    assert model.report["metrics"]["train"]["mse"] == pytest.approx(
        np.mean((fitted - y) ** 2), rel=1e-6
    )
    assert model.report["inference"]["df_residual"] == 30_000 - (5 if apart else 4)
    assert np.isfinite(parameters(model)).all()
