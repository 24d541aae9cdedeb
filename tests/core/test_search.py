"""formula=auto."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.limits import Meter
from fitline.record.document import export, read_export
from tests.fitting import add_frame, codes, fit, fit_frame, predict, predict_frame


def search(frame, block=None, **options):
    return fit_frame(frame, block, **{"target": "y", "formula": "auto", **options})


def normals(rows, names, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.normal(size=rows) for name in names}), rng.normal(size=rows)


def r2(y, predictions):
    return 1 - np.mean(np.square(y - predictions)) / np.var(y)


def mixed(rows, seed=0):
    frame, noise = normals(rows, "abcd", seed)
    frame["zone"] = np.random.default_rng(seed + 99).choice(["north", "south", "west"], rows)
    slope = np.where(frame.zone == "south", 0.4, 0)
    return frame.assign(
        y=np.exp(np.sin(2 * frame.a) / 2 + slope * frame.b + frame.c / 4 + noise / 10)
    )


def test_it_keeps_lines_and_drops_noise():
    frame, noise = normals(2000, "abcdef")
    frame["y"] = 50 + 2 * frame.a - frame.d + noise
    found = search(frame)
    assert found.report["formula"] == "y ~ a + d"
    assert found.report["features"] == ["a", "d"]
    expected = np.linalg.lstsq(frame[["a", "d"]].assign(one=1), frame.y)[0]
    assert found.report["coefficients"] == pytest.approx(expected[:2], abs=1e-8)
    assert [effect["p_value"] for effect in found.report["effects"]] == [None, None]


def test_it_finds_the_curve_the_pair_and_the_scale():
    found, fresh = search(mixed(3000)), mixed(1000, seed=1)
    assert found.report["formula"] == "log(y) ~ b + c + s(a) + s(zone) + s(b):zone"
    assert r2(fresh.y, predict_frame(found, fresh)) > 0.94


def test_the_formula_can_be_sent_again_and_blocks_change_nothing():
    frame = mixed(1500)
    found = search(frame)
    for again in (fit_frame(frame, formula=found.report["formula"]), search(frame, block=97)):
        assert again.report["formula"] == found.report["formula"]
        assert predict_frame(again, frame) == pytest.approx(predict_frame(found, frame), rel=1e-7)


def test_a_season_and_a_trend_reach_the_forecast():
    days = pd.date_range("2019-01-01", "2022-12-31")
    season = 10 * np.sin(2 * np.pi * days.dayofyear / 365.25) + 5 * (days.dayofweek >= 5)
    noise = np.random.default_rng(0).normal(size=len(days))
    frame = pd.DataFrame({"day": days, "y": np.arange(len(days)) / 50 + season + noise - 30})
    found = search(frame, order_by="day", test_size=0.25)
    assert found.report["formula"] == "y ~ day + s(month(day)) + s(weekday(day))"
    assert found.report["metrics"]["test"]["rmse"] < 1.7
    assert found.report["metrics"]["train"]["rows"] == len(frame)


@pytest.mark.parametrize("days", [560, 720, 1500])
def test_a_season_that_grows_is_forecast(days):
    t = np.arange(days + 340)
    truth = (100 + t / 10) * (1 + np.sin(2 * np.pi * t / 365.25) / 5)
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=len(t))})
    frame["y"] = truth + np.random.default_rng(0).normal(0, 2, len(t))
    forecast = predict_frame(search(frame[:days]), frame[days:])
    assert forecast == pytest.approx(truth[days:], rel=0.2)


def test_a_line_in_time_carries_on_for_ever():
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=4000), "y": np.arange(4000) / 10})
    found = search(frame[:900].assign(y=frame.y + 3 * normals(4000, "")[1] - 20))
    assert found.report["formula"] == "y ~ day"
    assert predict_frame(found, frame[-1:]) == pytest.approx([380], abs=5)


@pytest.mark.parametrize("options", [{"shuffle": False}, {"order_by": "t", "refit": False}])
def test_held_out_rows_have_no_say(options):
    frame = mixed(1000).assign(t=np.arange(1000.0))
    spoilt = frame.copy()
    spoilt.loc[800:, ["a", "y"]] *= -1000
    spoilt.loc[800:, "zone"] = "east"
    one, other = (search(each, test_size=0.2, exclude=["t"], **options) for each in (frame, spoilt))
    assert one.report["formula"] == other.report["formula"]
    assert one.report["formula"].startswith("log(y)")
    assert other.report["coefficients"] == pytest.approx(one.report["coefficients"], abs=1e-7)
    for found, rows in ((one, frame[800:]), (other, spoilt[800:])):
        expected = r2(rows.y, predict_frame(found, rows))
        assert found.report["metrics"]["test"]["r2"] == pytest.approx(expected)


def test_folds_repeat_the_search():
    frame, errors = mixed(600), []
    for first in (0, 200, 400):
        fold = frame[first : first + 200]
        errors += list(fold.y - predict_frame(search(frame.drop(fold.index)), fold))
    found = search(frame, cv=3, shuffle=False)
    assert found.report["metrics"]["cv"]["mse"] == pytest.approx(np.mean(np.square(errors)), 0.1)
    assert found.report["training"]["options"]["cv"] == 3


def test_a_score_on_noise_finds_nothing():
    frame, noise = normals(60, [f"x{at}" for at in range(300)])
    assert search(frame.assign(y=noise), cv=5).report["metrics"]["cv"]["r2"] < 0.05


def test_it_says_when_nothing_predicts():
    frame, noise = normals(400, "ab")
    assert codes(search(frame.assign(y=noise))) == ["nothing_found"]


def test_30_rows_and_300_columns():
    names = [f"x{at}" for at in range(300)]
    (frame, noise), (fresh, _) = normals(30, names), normals(200, names, seed=1)
    found = search(frame.assign(y=5 * frame.x7 + noise))
    assert "x7" in found.report["features"]
    assert r2(5 * fresh.x7, predict_frame(found, fresh)) > 0.9


def test_gaps_wild_values_and_unseen_levels():
    frame, fresh = mixed(3000), mixed(500, seed=1)
    frame.loc[::9, "c"], frame.loc[::13, "zone"], frame.loc[:2, "a"] = np.nan, None, 1e9
    found = search(frame)
    assert found.report["metrics"]["train"]["rows"] == 3000
    assert r2(fresh.y, predict_frame(found, fresh)) > 0.92
    odd = fresh[:4].assign(a=[np.nan, -1e12, 0, 0], c=[0, 0, 1e12, 0], zone=[None, *["east"] * 3])
    limits = predict_frame(found, odd, 0.9)
    assert ((limits["lower"] > 0) & (limits["upper"] < 10 * frame.y.max())).all()


@pytest.mark.parametrize(("rows", "slip"), [(1, 1e6), (3, 1000), (20, -100)])
def test_a_few_wild_targets_are_named_and_kept_in_check(rows, slip):
    frame, noise = normals(2000, "abc")
    truth = 20 + 3 * np.sin(2 * frame.a) + frame.b
    frame["y"] = truth + noise / 2 + np.where(np.arange(2000) < rows, slip, 0)
    found = search(frame)
    (warning,) = found.report["warnings"]
    assert (found.report["loss"], warning["count"], warning["rows"][0]) == ("huber", rows, 0)
    assert r2(truth, predict_frame(found, frame)) > 0.99
    assert search(frame, loss="squared").report["loss"] == "squared"


@pytest.mark.parametrize("share_of_claims", [0.02, 0.3, 1])
def test_a_long_tail_counts_in_full(share_of_claims):
    frame, noise = normals(5000, "ab")
    has_claim = np.random.default_rng(1).random(5000) < share_of_claims
    found = search(frame.assign(y=has_claim * np.exp(frame.a / 2 + 2 * noise)))
    assert found.report["loss"] == "squared"


def test_a_pair_of_columns_that_do_nothing_alone():
    frame, noise = normals(2000, [f"x{at}" for at in range(60)])
    found = search(frame.assign(y=frame.x40 * frame.x50 + noise))
    assert {"x40", "x50"} == set(found.report["effects"][0]["name"].split(":"))


def test_a_gap_that_says_something_is_used():
    frame, noise = normals(1000, "ab")
    frame["y"] = frame.a + 5 * (np.arange(1000) % 3 == 0) + noise / 10
    frame.loc[::3, "b"] = np.nan
    assert search(frame).report["metrics"]["train"]["r2"] > 0.99


def test_a_category_of_very_many_levels():
    frame, noise = normals(12_000, "a")
    shop = np.random.default_rng(1).integers(2000, size=12_000)
    effects = np.random.default_rng(2).normal(0, 2, 2000)
    frame = frame.assign(shop=[f"shop {at}" for at in shop], y=frame.a**2 + effects[shop] + noise)
    found = search(frame[:10_000])
    assert found.report["formula"] == "y ~ s(a) + s(shop)"
    limits, fresh = predict_frame(found, frame[10_000:], 0.9), frame.y[10_000:]
    assert r2(fresh, limits["predictions"]) > 0.79
    assert 0.87 < fresh.between(limits["lower"], limits["upper"]).mean() < 0.93
    alone = search(frame.drop(columns="a"))
    assert (alone.report["formula"], codes(alone)) == ("y ~ s(shop)", [])


def test_arrays_keep_their_width():
    frame, noise = normals(300, "abc")
    found = fit(frame, frame.c**2 + noise / 10, formula="auto")
    assert found.report["formula"] == "y ~ s(x2)"
    again = fit(frame, frame.c**2 + noise / 10, formula="y ~ s(x2) + x0")
    for model in (found, again):
        assert predict(model, [[0, 0, 1]]) == pytest.approx([1], abs=0.1)


def test_an_append_keeps_the_terms():
    found = search(mixed(1000))
    more = mixed(1000, seed=1)
    grown = add_frame(found, more.assign(y=more.y * np.exp(more.d)))
    assert grown.report["terms"] == found.report["terms"]
    assert grown.report["metrics"]["train"]["rows"] == 2000


COLUMNS = st.sampled_from(["normal", "skewed", "flag", "constant", "level", "date", "gaps", "twin"])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    kinds=st.lists(COLUMNS, min_size=1, max_size=5),
    rows=st.sampled_from([1, 2, 3, 8, 30, 200]),
    noise=st.sampled_from([0, 1e-9, 1]),
    seed=st.integers(0, 99),
)
def test_any_table_gives_a_model_that_survives_its_export(kinds, rows, noise, seed):
    rng = np.random.default_rng(seed)
    twin = rng.normal(size=rows)
    makers = {
        "normal": lambda: rng.normal(size=rows),
        "skewed": lambda: np.exp(3 * rng.normal(size=rows)),
        "flag": lambda: rng.integers(2, size=rows),
        "constant": lambda: np.full(rows, 7.0),
        "level": lambda: pd.Categorical(rng.choice(["p", "q", "r"], rows)),
        "date": lambda: pd.to_datetime(rng.integers(2000, size=rows), unit="D"),
        "gaps": lambda: np.where(np.arange(rows) % 3 == 1, np.nan, twin),
        "twin": lambda: twin,
    }
    frame = pd.DataFrame({f"{kind} {at}": makers[kind]() for at, kind in enumerate(kinds)})
    frame["y"] = 10 + 2 * twin + noise * rng.normal(size=rows)
    found = search(frame)
    predictions = predict_frame(found, frame)
    assert np.mean(np.square(frame.y - predictions)) <= np.var(frame.y) * 1.01 + 1e-12
    imported, _ = read_export(json.loads(export(found, None)), Meter())
    assert (predict_frame(imported, frame) == predictions).all()
    assert add_frame(imported, frame).report["terms"] == found.report["terms"]


def held_out(server, frame, target, interval):
    """Each row's prediction and limits, from the two folds that it is not in."""
    results = pd.DataFrame(
        index=frame.index, columns=["predictions", "lower", "upper"], dtype=float
    )
    for fold in range(3):
        scored = np.arange(len(frame)) % 3 == fold
        model = server.fit(frame[~scored].to_csv(index=False), target=target, formula="auto")
        reply = server.predict(model, frame[scored].to_csv(index=False), interval=interval)
        results[scored] = np.array([reply[name] for name in results], dtype=float).T
    return results


def test_the_public_tables(server, reference_data):
    scores = []
    for entry in json.loads((reference_data / "sets/index.json").read_text()):
        frame = pd.read_csv(reference_data / "sets" / entry["file"], keep_default_na=False)
        y, found = frame[entry["target"]], held_out(server, frame, entry["target"], 0.9)
        scores.append(r2(y.to_numpy(), found.predictions.to_numpy()))
        assert scores[-1] > max(entry["r2"]["catboost"] - 0.04, entry["r2"]["linear"] - 0.01)
        assert 0.87 <= y.between(found.lower, found.upper).mean() <= 0.93
    assert np.mean(scores) >= 0.76


def test_intervals_widen_in_the_rush_hour(server, reference_data):
    frame = pd.read_csv(reference_data / "studies/bikeshare-hourly.csv.gz")
    found = held_out(server, frame.drop(columns=["casual", "registered"]), "bikers", 0.95)
    covered = frame.bikers.between(found.lower, found.upper)
    assert found.lower.min() >= 0
    assert covered.groupby(frame.hr).mean().between(0.89, 0.995).all()


@pytest.mark.parametrize("end", ["2019-01-01", "2021-06-01", "2030-01-01"])
def test_a_forecast_of_riders_starts_where_they_ended(reference_data, end):
    frame = pd.read_csv(reference_data / "studies/chicago-transit.csv.gz", parse_dates=[0])
    frame = frame[frame.service_date < end].sort_values("service_date")
    found = search(frame, target="rail_boardings", features=["service_date", "day_type"])
    days = pd.bdate_range(frame.service_date.max(), periods=260)
    forecast = predict_frame(found, pd.DataFrame({"service_date": days, "day_type": "W"}))
    lately = frame[frame.day_type == "W"].rail_boardings[-60:].mean()
    # In 2021 riders were coming back from a collapse, which a knot a year follows only roughly.
    assert 0.25 * lately < forecast.min() < forecast.max() < min(2 * lately, 1.15e6)


def test_a_counter_does_not_take_the_trend_from_its_date():
    days = np.arange(900)
    truth = 100 + 0.3 * days + 20 * np.sin(2 * np.pi * days / 365.25)
    frame = pd.DataFrame({"instant": days + 1, "day": pd.date_range("2021-01-01", periods=900)})
    frame["y"] = truth + np.random.default_rng(0).normal(0, 3, 900)
    model = fit_frame(frame[:730], target="y", formula="auto")
    assert "instant" not in model.report["formula"]
    assert predict_frame(model, frame[730:]) == pytest.approx(truth[730:], rel=0.06)
