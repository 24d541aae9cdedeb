"""A squared-error fit says when another loss would suit the rows, and only then."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.fitting import codes, fit, fit_frame, problem


def influential(model):
    found = (each for each in model.report["warnings"] if each["code"] == "influential_rows")
    return next(found, {}).get("rows")


def test_a_target_of_zeros_and_ones():
    x, y = problem(0)
    assert codes(fit(x, y > 3, np.arange(1, 61))) == ["binary_target"]
    assert codes(fit(x, np.clip(np.round(y - 3) / 2, 0, 1))) == []
    assert codes(fit(x, y > 3, loss="logistic", alpha=0.1)) == []


def test_rare_events_are_no_outliers():
    x, y = problem(0, rows=400)
    is_rare = y > np.quantile(y, 0.95)
    assert codes(fit(x, is_rare)) == ["binary_target"]
    assert codes(fit(x, np.where(is_rare, y, 0))) == []


@pytest.mark.parametrize(("rows", "bad"), [(20, 1), (40, 4), (200, 10), (1000, 3), (30_000, 2)])
def test_a_few_wrong_targets_are_listed(rows, bad):
    x, y = problem(rows, rows, features=2)
    wrong = np.sort(np.random.default_rng(0).choice(np.arange(1, rows), bad, replace=False))
    y[wrong] += 4 * rows / bad + 20
    x[0, 0] = np.nan  # A row that is left out must not shift the others' numbers.
    assert influential(fit(x, y, block=700)) == wrong.tolist()


@pytest.mark.parametrize("rows", [30, 500])
def test_a_wrong_feature_that_the_fit_passes_through(rows):
    x, y = problem(1, rows, features=1, noise=0.2)
    y += 2 * x[:, 0]
    x[7] = 3000
    assert influential(fit(x, y)) == [7]


@pytest.mark.parametrize("noise", ["normal", "laplace", "exponential", "growing", "curved"])
def test_ordinary_rows_draw_no_warning(noise):
    for seed in range(40):
        random = np.random.default_rng(seed)
        rows = int(np.geomspace(12, 2000, 40)[seed])
        x = random.uniform(1, 10, (rows, 1 + seed % 3))
        errors = {
            "normal": random.normal(size=rows),
            "laplace": random.laplace(size=rows),
            "exponential": random.exponential(size=rows),
            "growing": random.normal(size=rows) * x[:, 0],
            "curved": random.normal(size=rows) + x[:, 0] ** 2,
        }
        assert influential(fit(x, x.sum(axis=1) + errors[noise])) is None, seed


def test_real_tables(reference_data):
    calls = pd.read_csv(reference_data / "studies" / "phone-calls.csv.gz")
    assert influential(fit_frame(calls, formula="calls ~ year"))[:6] == list(range(14, 20))
    for entry in json.loads((reference_data / "sets" / "index.json").read_text()):
        frame = pd.read_csv(reference_data / "sets" / entry["file"])
        assert influential(fit_frame(frame, target=entry["target"])) is None, entry["file"]
