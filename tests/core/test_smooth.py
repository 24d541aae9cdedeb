"""s(): curves, surfaces and shrunken levels."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from fitline.errors import Refusal
from tests.fitting import add_frame, fit_frame, predict_frame


def wavy(rows, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(0, 6, rows), "z": rng.uniform(-1, 1, rows)})
    frame["zone"] = rng.choice(["north", "south", "west"], rows)
    frame["truth"] = np.sin(frame.x) * np.where(frame.zone == "south", 2, 1) + frame.z
    return frame.assign(y=frame.truth + rng.normal(0, noise, rows))


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def heights(fit, pattern):
    """The knots in the names that match, and the coefficients of those terms."""
    named = zip(fit.report["terms"], fit.report["coefficients"], strict=True)
    found = [(match, height) for name, height in named if (match := re.fullmatch(pattern, name))]
    knots = np.array([list(map(float, match.groups())) for match, _ in found])
    return knots, np.array([height for _, height in found])


def test_a_curve_for_each_level_finds_the_planted_ones():
    fit, fresh = fit_frame(wavy(3000), formula="y ~ s(x)*zone + z"), wavy(1000, seed=1)
    assert rms(predict_frame(fit, fresh) - fresh.truth) < 0.05
    assert fit.report["formula"] == "y ~ zone + z + s(x) + s(x):zone"
    assert {effect["name"] for effect in fit.report["effects"]} == {"x", "z", "zone", "x:zone"}
    assert (fit.report["inference"], fit.report["training"]["converged"]) == (None, True)


def test_the_reply_lists_the_heights_that_predictions_interpolate():
    fit = fit_frame(wavy(500), formula="y ~ s(x) + s(x, z, k=5)")
    fresh = pd.DataFrame({"x": np.linspace(-2, 9, 50), "z": np.linspace(1.5, -1.5, 50)})
    knots, curve = heights(fit, r"s\(x=([^,]+)\)")
    corners, surface = heights(fit, r"s\(x=(.+), z=(.+)\)")
    axes = [np.unique(values) for values in corners.T]
    inside = np.clip(fresh, corners.min(axis=0), corners.max(axis=0), axis=1)
    expected = np.interp(fresh.x, knots[:, 0], curve) + fit.report["intercept"]
    expected += RegularGridInterpolator(axes, surface.reshape(5, 5))(inside)
    assert predict_frame(fit, fresh) == pytest.approx(expected, abs=1e-12)


def test_beside_a_pair_a_variables_own_effect_is_its_average_one():
    frame = wavy(4000, noise=0.1)
    frame["arm"] = np.where(np.arange(4000) % 10, "usual", "rare")
    frame["y"] += np.where(frame.arm == "rare", 10 * frame.z, 0) - frame.truth
    effects = fit_frame(frame, formula="y ~ s(z)*s(arm)").report["effects"]
    importance = {effect["name"]: effect["importance"] for effect in effects}
    assert importance["z"] == pytest.approx(frame.z.std(), rel=0.05)  # A tenth of the slope 10.


def test_an_exact_line_is_not_shrunk():
    frame = pd.DataFrame({"x": np.arange(11.0), "y": 3 + 2 * np.arange(11.0)})
    assert predict_frame(fit_frame(frame, formula="y ~ s(x)"), frame) == pytest.approx(frame.y)


def test_the_smoothness_follows_the_noise():
    """One penalty could not serve both: it would chase the noise, or miss the bends."""
    grid = pd.DataFrame({"x": np.linspace(0.1, 5.9, 200)})
    frame = wavy(400)
    noise = frame.y - frame.truth
    straight = fit_frame(frame.assign(y=frame.x + 3 * noise), formula="y ~ s(x)")
    bent = fit_frame(frame.assign(y=np.sin(2 * frame.x) + noise / 30), formula="y ~ s(x)")
    assert rms(predict_frame(straight, grid) - grid.x) < 0.1
    assert rms(predict_frame(bent, grid) - np.sin(2 * grid.x)) < 0.03


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("levels", [40, 1200])
def test_shrunken_levels_are_those_of_a_mixed_model(levels):
    rng = np.random.default_rng(levels)
    town = rng.integers(levels, size=4 * levels)
    frame = pd.DataFrame({"town": [f"t{each}" for each in town], "x": rng.normal(size=len(town))})
    frame["y"] = rng.normal(size=levels)[town] + 2 * frame.x + rng.normal(size=len(town))
    fit = fit_frame(frame, formula="y ~ x + s(town)")
    mixed = smf.mixedlm("y ~ x", frame, groups="town").fit(reml=True)
    assert predict_frame(fit, frame) == pytest.approx(mixed.fittedvalues, abs=0.03)
    unseen = pd.DataFrame({"town": ["nowhere"], "x": [1.0]})
    limits = predict_frame(fit, unseen, 0.9)
    assert limits["predictions"] == pytest.approx(mixed.predict(unseen), abs=0.03)
    assert limits["lower"] < limits["predictions"] < limits["upper"]


def test_shrunken_levels_may_outgrow_their_columns():
    rng = np.random.default_rng(0)
    town = np.sort(rng.integers(1100, size=4000))
    frame = pd.DataFrame({"town": [f"t{each}" for each in town], "x": rng.normal(size=4000)})
    frame["y"] = rng.normal(size=1100)[town] + frame.x + rng.normal(size=4000)
    frame.loc[::50, "town"] = None
    options = {"formula": "y ~ x + s(town)", "missing": "indicator"}
    expected = predict_frame(fit_frame(frame, **options), frame)
    grown = add_frame(fit_frame(frame[:500], **options), frame[500:])
    for fit in (grown, fit_frame(frame, block=500, **options)):
        assert predict_frame(fit, frame) == pytest.approx(expected, abs=1e-6)


def test_a_trend_in_time_carries_on_and_other_curves_do_not():
    days = pd.date_range("2020-01-01", periods=400)
    frame = pd.DataFrame({"day": days, "count": np.arange(400.0)})
    frame["y"] = frame["count"] + np.random.default_rng(0).normal(size=400)
    later = pd.DataFrame({"day": [days[0] + pd.Timedelta(days=800)], "count": [800.0]})
    for formula, options, expected in [
        ("y ~ s(day)", {}, 800),
        ("y ~ s(count)", {"order_by": "count"}, 800),
        ("y ~ s(count)", {}, 399),
    ]:
        fit = fit_frame(frame, formula=formula, **options)
        assert predict_frame(fit, later) == pytest.approx([expected], abs=2)


def test_descent_has_a_history_and_gd_reaches_the_same_optimum():
    frame = wavy(500)
    exact = fit_frame(frame, formula="y ~ s(x) + z")
    history = exact.report["cost_history"]
    assert len(history) > 3
    assert (np.diff(history) <= 1e-12).all()
    assert exact.report["metrics"]["train"]["mse"] / 2 < history[-1] < history[0]
    plain = fit_frame(frame, formula="y ~ s(x) + z", optimizer="gd", num_iterations=5000)
    assert predict_frame(plain, frame) == pytest.approx(predict_frame(exact, frame), abs=1e-6)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    block=st.integers(7, 300),
    shift=st.sampled_from([0, -40, 1e6]),
    unit=st.sampled_from([1e-6, 1, 1e9]),
    missing=st.sampled_from(["drop", "mean", "indicator"]),
)
def test_blocks_and_units_change_nothing(block, shift, unit, missing):
    frame = wavy(300)
    frame.loc[::7, "x"], frame.loc[::11, "zone"] = np.nan, None
    options = {"formula": "y ~ s(x) + s(x):zone + s(zone) + z", "missing": missing}
    moved = frame.assign(x=(frame.x + shift) * unit, y=(frame.y + shift) * unit)
    expected = predict_frame(fit_frame(frame, **options), frame)
    found = predict_frame(fit_frame(moved, block, **options), moved) / unit - shift
    assert found == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_an_append_keeps_the_knots_and_learns_new_levels():
    frame = wavy(2000)
    first = fit_frame(frame[frame.zone != "south"][:200], formula="y ~ s(x)*s(zone) + z")
    grown, fresh = add_frame(first, frame[1000:]), wavy(500, seed=1)
    assert (heights(grown, r"s\(x=([^,]+)\)")[0] == heights(first, r"s\(x=([^,]+)\)")[0]).all()
    limits = predict_frame(grown, fresh, 0.9)
    assert rms(limits["predictions"] - fresh.truth) < 0.09
    assert 0.85 < fresh.y.between(limits["lower"], limits["upper"]).mean() < 0.95


@pytest.mark.parametrize("step", [50, 600])
def test_an_append_carries_a_curve_in_time_on(step):
    truth = 100 + 30 * np.sin(np.arange(1100) / 130)
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=1100)})
    frame["y"] = truth + np.random.default_rng(0).normal(size=1100)
    grown = fit_frame(frame[:500], formula="y ~ s(day)")
    for first in range(500, 1100, step):
        grown = add_frame(grown, frame[first : first + step])
    assert rms(predict_frame(grown, frame) - truth) < 0.3


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
@pytest.mark.parametrize("weight", [1e-6, 1000])
def test_a_new_count_or_amount_has_the_average_weight(loss, weight):
    frame = wavy(500).assign(w=weight)
    frame["y"] = 1 + np.random.default_rng(0).poisson(np.exp(1 + frame.z))
    expected = predict_frame(fit_frame(frame, formula="y ~ z", loss=loss), frame, 0.9)
    weighted = fit_frame(frame, formula="y ~ z", loss=loss, weight_column="w")
    assert predict_frame(weighted, frame, 0.9)["upper"] == pytest.approx(expected["upper"])


def test_weights_are_inverse_variances():
    frame = wavy(1000, noise=0.1)
    frame["w"] = np.where(np.arange(1000) % 2, 1e-4, 1)
    frame["y"] = frame.truth + (frame.y - frame.truth) / np.sqrt(frame.w)
    fit = fit_frame(frame, formula="y ~ s(x)*zone + z", weight_column="w")
    assert rms(predict_frame(fit, frame) - frame.truth) < 0.05


@pytest.mark.parametrize("loss", ["logistic", "poisson", "gamma", "huber"])
@pytest.mark.parametrize("formula", ["y ~ s(x)*zone + z", "auto"])
def test_each_loss_finds_the_planted_curves(loss, formula):
    frame, rng = wavy(6000), np.random.default_rng(1)
    link = {"logistic": lambda p: np.log(p / (1 - p)), "huber": lambda y: y}.get(loss, np.log)
    frame["y"] = {
        "logistic": rng.random(6000) < 1 / (1 + np.exp(-frame.truth)),
        "poisson": rng.poisson(np.exp(frame.truth)),
        "gamma": rng.gamma(3, np.exp(frame.truth) / 3),
        "huber": frame.y + 1000 * (rng.random(6000) < 0.02),
    }[loss]
    fit = fit_frame(frame.drop(columns="truth"), formula=formula, target="y", loss=loss)
    assert fit.report["training"]["converged"]
    assert rms(link(predict_frame(fit, frame)) - frame.truth) < (0.2 if loss == "logistic" else 0.1)
    limits = predict_frame(fit, frame, 0.95, "mean")
    assert frame.truth.between(link(limits["lower"]), link(limits["upper"])).mean() > 0.8


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"formula": "y ~ s(x, k=1)"}, "2 to 200 knots"),
        ({"formula": "y ~ s(x, bs=3)"}, "2 to 200 knots"),
        ({"formula": "y ~ s(s(x))"}, "cannot be inside s()"),
        ({"formula": "y ~ log(s(x))"}, "cannot be inside another function"),
        ({"formula": "y ~ s(x):poly(z, 2)"}, "cannot multiply powers"),
        ({"formula": "y ~ s(x, z, truth):zone"}, "up to 3 variables"),
        ({"formula": "y ~ s(x, z, k=200)"}, "max_terms"),
        ({"formula": "y ~ s(x) - 1"}, "intercept"),
        ({"formula": "auto", "target": "y", "alpha": 1}, "own penalties"),
        ({"formula": "auto"}, "Name the column"),
        ({"formula": "y ~ s(x)", "cv": 500}, "500 folds"),
    ],
)
def test_mistakes_are_named(options, said):
    with pytest.raises(Refusal, match=re.escape(said)):
        fit_frame(wavy(300), **options)
