"""What must not change a model."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fitline.passes.splits import Shuffled
from tests.fitting import add_rows, codes, fit, parameters, predict, problem

seeds = st.integers(0, 10**6)
models = st.fixed_dictionaries(
    {
        "degree": st.integers(1, 3),
        "interactions": st.booleans(),
        "fit_intercept": st.booleans(),
        "alpha": st.sampled_from([0, 0.1]),
        "l1_ratio": st.sampled_from([0, 1]),
    }
)
splits = st.sampled_from(
    [{}, {"test_size": 0.3}, {"cv": 4}, {"test_size": 0.15, "cv": 3, "seed": 9}]
)


def assert_same(model, other, mae=True):
    assert_allclose(parameters(model), parameters(other), rtol=1e-8, atol=1e-10)
    for part, ours in model.report["metrics"].items():
        theirs = other.report["metrics"][part]
        assert (ours is None) == (theirs is None)
        for key, value in (ours or {}).items():
            gone = key == "mae" and not mae
            assert value == (None if gone else pytest.approx(theirs[key], rel=1e-8))


@given(seed=seeds, options=models)
def test_row_order(seed, options):
    x, y = problem(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    assert_same(fit(x, y, **options), fit(x[order], y[order], **options))


@given(seed=seeds, options=models)
def test_repeating_a_row_is_weighting_it(seed, options):
    x, y = problem(seed)
    times = np.random.default_rng(seed).integers(0, 4, len(y))
    repeated = fit(x.repeat(times, axis=0), y.repeat(times), **options)
    assert_allclose(
        parameters(fit(x, y, times, **options)), parameters(repeated), rtol=1e-8, atol=1e-10
    )


@given(seed=seeds, split=splits)
def test_weight_zero_deletes_the_row(seed, split):
    x, y = problem(seed)
    kept = np.arange(len(y)) % 5 > 0
    x[0], y[5] = np.nan, 1e200
    weighted, deleted = fit(x, y, 1.0 * kept, **split), fit(x[kept], y[kept], **split)
    assert_same(weighted, deleted)
    assert weighted.report["inference"]["aic"] == pytest.approx(deleted.report["inference"]["aic"])
    assert codes(weighted) == codes(deleted)


@given(
    seed=seeds, degree=st.integers(1, 3), x_unit=st.integers(-30, 30), y_unit=st.integers(-100, 100)
)
def test_units(seed, degree, x_unit, y_unit):
    x, y = problem(seed)
    moved = (x + 100) * 10.0**x_unit
    model, other = fit(x, y, degree=degree), fit(moved, y * 10.0**y_unit, degree=degree)
    assert_allclose(predict(other, moved) / 10.0**y_unit, predict(model, x), atol=1e-9)
    assert other.report["inference"]["f"] == pytest.approx(model.report["inference"]["f"], rel=1e-9)
    assert codes(other) == []


@given(seed=seeds, options=models, split=splits, block=st.integers(1, 40), shuffle=st.booleans())
def test_blocks_of_drifting_rows_with_gaps(seed, options, split, block, shuffle):
    x, y = problem(seed, rows=90)
    x[:, 0] = np.sort(x[:, 0])
    x[:7, 1] = x[80, 2] = np.nan
    options |= split | {"missing": "mean", "shuffle": shuffle}
    assert_same(fit(x, y, block=block, **options), fit(x, y, **options))


@given(seed=seeds, options=models, split=splits, distance=st.sampled_from([0, 30]))
def test_appending_is_refitting(seed, options, split, distance):
    x, y = problem(seed, rows=120)
    x[70:] += distance
    x[100, 0] = np.nan
    options |= split | {"missing": "mean"}
    grown = add_rows(add_rows(fit(x[:70], y[:70], **options), x[70:71], y[70:71]), x[71:], y[71:])
    assert_same(grown, fit(x, y, **options), mae=False)
    assert "needs_old_rows" in codes(grown)


def test_appending_chooses_again():
    x = np.linspace(0, 10, 200)
    y = x + np.maximum(x - 3, 0) ** 2 + np.random.default_rng(0).normal(size=200)
    first = fit(x[:50], y[:50], degree="auto")
    grown = add_rows(first, x[50:], y[50:])
    assert len(first.report["terms"]) == 1 < len(grown.report["terms"])
    assert_same(grown, fit(x, y, degree="auto"), mae=False)


def test_appending_to_an_unshuffled_holdout_is_exact_or_says_why_not():
    x, y = problem(0, rows=100)
    options = {"test_size": 0.2, "shuffle": False}
    assert_same(
        add_rows(fit(x[:60], y[:60], **options), x[60:], y[60:]), fit(x, y, **options), mae=False
    )
    short = add_rows(fit(x[:95], y[:95], cv=3, **options), x[95:], y[95:])
    assert_allclose(parameters(short), parameters(fit(x[:95], y[:95])))
    assert short.report["metrics"]["cv"] is None
    assert codes(short).count("needs_old_rows") == 3


@given(seed=seeds, options=models)
def test_one_row_equals_the_same_row_in_a_batch(seed, options):
    x, y = problem(seed, features=5)
    model = fit(x, y, **options)
    assert_array_equal(
        [predict(model, [row])[0] for row in x], predict(model, np.asfortranarray(x))
    )


@given(seed=seeds, percent=st.integers(1, 99), folds=st.integers(2, 9), cut=st.integers(0, 1000))
def test_splits_are_even_and_do_not_depend_on_blocks(seed, percent, folds, cut):
    split = Shuffled(Fraction(percent, 100), folds, seed)
    parts = split.parts(0, 1000)
    counts = np.bincount(parts, minlength=folds + 1)
    assert counts[-1] == 10 * percent
    assert np.ptp(counts[:-1]) <= 1
    assert_array_equal(np.concatenate([split.parts(0, cut), split.parts(cut, 1000 - cut)]), parts)


def test_the_seed_moves_the_split():
    x, y = problem(0)
    scores = [
        fit(x, y, test_size=0.3, seed=seed).report["metrics"]["test"]["mse"] for seed in (1, 1, 2)
    ]
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize("factor", [1e3, 1e9, 1e40])
def test_held_out_rows_cannot_move_the_model(factor):
    x, y = problem(0, rows=100)
    options = {"degree": 3, "test_size": 0.6, "shuffle": False, "alpha": "auto"}
    clean = fit(x, y, **options)
    x[40:], y[40:] = (x[40:] + 9) * factor, y[40:] * factor
    assert_array_equal(parameters(fit(x, y, **options)), parameters(clean))
