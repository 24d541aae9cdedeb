"""Drift is quiet on rows from the same source, and names what has moved."""

import json

import numpy as np
import orjson
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fitline.limits import Meter
from fitline.model.distribution import histograms
from fitline.model.drift import find_drift
from fitline.model.two_samples import moved_shares
from fitline.record.document import export, read_export
from fitline.tables.options import ReadOptions
from tests.fitting import add_frame, blocks_of, fit, fit_frame, problem, table


def people(seed, rows):
    """Columns of awkward kinds: skewed, tied, rare, of many levels, with gaps, and dated."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "bmi": random.normal(30, 6, rows),
            "income": random.lognormal(10, 1.5, rows),
            "children": random.poisson(1, rows).astype(float),
            "claimed": (random.random(rows) < 0.03).astype(float),
            "smoker": random.choice(["no", "yes"], rows, p=[0.8, 0.2]),
            "town": [f"town {code}" for code in np.minimum(random.zipf(2.5, rows), 30)],
        }
    )
    noise = 3 * random.standard_t(3, rows)
    frame["cost"] = 2 * frame.bmi + 20 * (frame.smoker == "yes") + frame.children + noise
    frame.loc[(frame.bmi > 33) & (random.random(rows) < 0.4), "income"] = np.nan
    return frame


def drift(model, frame, block=None):
    return find_drift(model, blocks_of(frame, block), ReadOptions())


def alarms(found):
    labels = [part for part in ("target", "error") if found[part] and found[part]["drifted"]]
    return found["drifted"] + labels


def column(found, name):
    return next(each for each in found["columns"] if each["name"] == name)


@pytest.fixture(scope="module")
def model():
    return fit_frame(people(0, 1500), target="cost", keep_sample=False)


@pytest.mark.parametrize("training_rows", [12, 60, 3000])
def test_false_alarms_are_rare_at_any_size(training_rows):
    raised = []
    for seed in range(15):
        model = fit_frame(people(seed, training_rows), target="cost")
        fresh = people(1000 + seed, 5000)
        raised += [alarms(drift(model, fresh[:rows])) for rows in (1, 8, 100, 5000)]
    assert sum(map(bool, raised)) <= 2, list(filter(None, raised))


def test_a_model_with_hardly_a_row_to_spare_does_not_alarm_by_its_own_overfit():
    raised = 0
    for seed in range(100):
        x, y = problem(seed, rows=308, features=4)
        found = find_drift(fit(x[:8], y[:8]), [table(x[8:], y[8:])], ReadOptions())
        raised += len(alarms(found))
    assert raised <= 1


def test_many_columns_and_a_million_rows_raise_nothing():
    random = np.random.default_rng(0)
    for width, rows in ((300, 2000), (2, 1_000_000)):
        x = random.standard_t(2, (1000 + rows, width))
        y = x[:, 0] + random.normal(size=len(x))
        batch = table(x[1000:], y[1000:]).blocks()
        assert alarms(find_drift(fit(x[:1000], y[:1000]), batch, ReadOptions())) == []


def test_public_tables_do_not_drift_from_themselves(reference_data):
    for entry in json.loads((reference_data / "sets" / "index.json").read_text()):
        frame = pd.read_csv(reference_data / "sets" / entry["file"])
        for rows in (50, len(frame) // 2):
            model = fit_frame(frame[:rows], target=entry["target"])
            for size in (1, 30, len(frame)):
                assert alarms(drift(model, frame[rows : rows + size])) == [], entry["file"]


@pytest.mark.parametrize(
    ("name", "change", "how"),
    [
        ("smoker", "levels", lambda values: "yes"),
        ("bmi", "shift", lambda values: values + 4),
        ("income", "shift", lambda values: values * 100),
        ("bmi", "spread", lambda values: 30 + 2 * (values - 30)),
        ("bmi", "spread", lambda values: 30 + (values - 30) / 2),
        ("claimed", "shift", lambda values: values.mask(values.index % 4 == 0, 1)),
        ("town", "new_levels", lambda values: values.mask(values.index % 12 == 0, "Atlantis")),
        ("children", "missing", lambda values: values.mask(values.index % 5 == 0)),
    ],
)
def test_it_names_what_moved_and_nothing_else(model, name, change, how):
    batch = people(1, 300).drop(columns="cost")
    found = drift(model, batch.assign(**{name: how(batch[name])}))
    assert found["drifted"] == [name]
    assert change in column(found, name)["changes"]
    assert found["target"] is found["error"] is found["metrics"] is None


def test_the_figures_are_those_of_the_rows_in_blocks_of_any_size(model):
    training, batch = people(0, 1500), people(1, 400).assign(smoker="yes")
    batch["bmi"] += 6
    found = drift(model, batch, block=37)
    old, new = training.dropna(), batch.dropna()
    bmi = column(found, "bmi")
    assert bmi["shift"] == pytest.approx((new.bmi.mean() - old.bmi.mean()) / old.bmi.std(ddof=0))
    assert bmi["spread_ratio"] == pytest.approx(new.bmi.std(ddof=0) / old.bmi.std(ddof=0))
    smoker = column(found, "smoker")
    assert smoker["training"]["levels"]["yes"] == pytest.approx((old.smoker == "yes").mean())
    assert smoker["batch"]["levels"] == {"no": 0, "yes": 1}
    income = column(found, "income")
    assert income["training"]["missing"] == pytest.approx(training.income.isna().mean())
    assert income["batch"]["missing"] == pytest.approx(batch.income.isna().mean())


@pytest.mark.parametrize(
    "options",
    [
        {"target": "cost"},
        {"target": "cost", "cluster": "town", "test_size": 0.2, "missing": "indicator"},
        {"target": "cost", "loss": "huber"},
        {"target": "cost", "loss": "gamma"},
        {"target": "cost", "loss": "poisson"},
        {"target": "cost", "formula": "auto"},
        {"formula": "log(cost) ~ s(bmi) + smoker + log(income)"},
        {"formula": "dear ~ bmi + smoker"},
    ],
)
def test_labels_show_a_changed_relation_under_any_model(options):
    def labelled(seed):
        frame = people(seed, 800).query("cost > 0")
        is_logistic = "dear" in options.get("formula", "")
        return frame.assign(dear=np.where(frame.cost > 65, "yes", "no")) if is_logistic else frame

    model, batch = fit_frame(labelled(0), **options), labelled(1)
    assert alarms(drift(model, batch)) == []
    target = model.report["target"]
    shuffled = np.random.default_rng(0).permutation(batch[target])
    found = drift(model, batch.assign(**{target: shuffled}))
    assert alarms(found) == ["error"]
    assert found["error"]["ratio"] > 2


def test_a_target_in_other_units_moves_with_the_error(model):
    batch = people(1, 20)
    assert alarms(drift(model, batch.assign(cost=100 * batch.cost))) == ["target", "error"]


def test_dates_and_the_order_may_move_on_but_not_back():
    def weeks(seed, first):
        days = first + np.arange(300)
        dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
        return people(seed, 300).assign(day=dates, serial=days * 1.5)

    model = fit_frame(weeks(0, 0), formula="cost ~ bmi + day + serial", order_by="serial")
    assert drift(model, weeks(1, 300))["drifted"] == []
    assert column(drift(model, weeks(1, -900)), "day")["changes"] == ["earlier"]


def test_appended_rows_count_as_training_rows_through_an_export(model):
    def heavier(seed):
        frame = people(seed, 1500)
        return frame.assign(bmi=frame.bmi + 30, cost=frame.cost + 60)

    grown, _ = read_export(orjson.loads(export(add_frame(model, heavier(2)), None)), Meter())
    both = pd.concat([people(3, 1500), heavier(4)])
    assert "bmi" in drift(model, both)["drifted"]
    assert alarms(drift(grown, both)) == []
    assert "bmi" in drift(grown, people(3, 1500))["drifted"]


def test_many_small_appends_stay_quiet():
    model = fit_frame(people(0, 15), target="cost")
    for seed in range(1, 25):
        model = add_frame(model, people(seed, 20))
    assert alarms(drift(model, people(99, 5000))) == []


def test_the_profile_holds_no_value_of_a_row(model):
    profile = json.dumps(orjson.loads(export(model, None))["profile"])
    values = people(0, 1500)[["bmi", "income", "cost"]].dropna().to_numpy().ravel()
    assert [value for value in values.tolist() if repr(value)[:12] in profile] == []


@given(st.lists(st.floats(-1e150, 1e150) | st.sampled_from([0, 1, np.nan]), min_size=1))
def test_a_histogram_counts_the_values_below_its_cuts(values):
    known = np.array([value for value in values if not np.isnan(value)], float)
    (histogram,) = histograms(np.array([values], float))
    assert histogram.cuts == sorted(histogram.cuts)
    assert histogram.below == [(known < cut).mean() for cut in histogram.cuts]
    assert histogram.below[:1] + histogram.below[-1:] == ([0, 1] if len(known) else [])


@pytest.mark.parametrize(
    ("old", "old_rows", "new", "rows"), [(2, 40, 9, 20), (0, 2000, 1, 1), (5, 60, 300_000, 10**6)]
)
def test_the_test_of_a_share_is_fishers(old, old_rows, new, rows):
    p_value = stats.hypergeom.sf(new - 1, old_rows + rows, old + new, rows)
    counts = np.array([old / old_rows]), old_rows, np.array([float(new)]), rows
    assert moved_shares(*counts, p_value * 1.001, "up").all()
    assert not moved_shares(*counts, p_value * 0.999, "up").any()


@pytest.mark.parametrize("block", [None, 2500])
def test_the_commonest_new_level_is_named_after_thousands_of_rare_ones(block):
    model = fit_frame(pd.DataFrame({"g": list("abab") * 10, "y": [1, 2, 2, 4] * 10}), target="y")
    batch = pd.DataFrame({"g": [f"id{row}" for row in range(2500)] + ["BIG"] * 5000})
    found = find_drift(model, blocks_of(batch, block), ReadOptions())
    assert next(iter(found["columns"][0]["new_levels"].items())) == ("BIG", 5000)
