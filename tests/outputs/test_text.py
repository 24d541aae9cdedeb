import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from fitline.outputs.text import listing_text

PLAIN = {"Accept": "text/plain"}
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(30, 3)), RANDOM.normal(size=30)


def summary(server, **options):
    body = {"X": X.tolist(), "y": Y.tolist()} | options
    response = server.http.post("/fit", json=body, headers=PLAIN).raise_for_status()
    assert response.headers["content-type"] == "text/plain; charset=utf-8"
    assert server.http.get(response.headers["location"], headers=PLAIN).text == response.text
    return response.text


def table(text):
    return text.split("\n\n")[2].splitlines()


def test_the_table_has_the_figures_of_statsmodels(server):
    header, *rows = table(summary(server))
    fit = sm.OLS(Y, sm.add_constant(X)).fit()
    expected = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])
    assert "95% lower" in header
    assert [row.split()[0] for row in rows] == ["(intercept)", "x0", "x1", "x2"]
    assert np.array([row.split()[1:] for row in rows], float) == pytest.approx(expected, rel=1e-5)


def test_a_model_without_inference_says_why(server):
    text = summary(server, alpha=1, fit_intercept=False, test_size=0.2, cv=3)
    assert [row.split()[0] for row in table(text)] == ["term", "x0", "x1", "x2"]
    assert [row.split()[0] for row in text.split("\n\n")[3].splitlines()[1:]] == [
        "train",
        "test",
        "cv",
    ]
    assert server.fit(X=X.tolist(), y=Y.tolist(), alpha=1)["inference_note"] in text


def test_names_cannot_drive_the_terminal(server):
    names = ["a\x1b[2Jb", "c\r\nd\x07", "e\u202ef\x9b"]
    text = summary(server, feature_names=names, target="\x1b]0;title\x07")
    assert text.replace("\n", "").isprintable()
    assert [row.split()[0] for row in table(text)[2:]] == [
        r"a\x1b[2Jb",
        r"c\r\nd\x07",
        r"e\u202ef\x9b",
    ]


def test_wide_and_combining_characters_line_up(server):
    lines = table(summary(server, feature_names=["面积", "q\u0307", "\u2764\ufe0f"]))
    as_cells = [
        line.replace("面积", "....").replace("\u0307", "").replace("\u2764\ufe0f", "..")
        for line in lines
    ]
    assert len(set(map(len, as_cells))) == 1


def test_a_date_has_its_unit_stated(server):
    content = "day,y\n2024-01-01,1\n2024-01-05,3\n2024-02-01,2\n"
    text = server.http.post("/fit?target=y", content=content, headers=PLAIN).text
    assert "day is in days since 1970-01-01 UTC." in text


def formula_summary(server, frame, formula, **options):
    query = {"formula": formula, **options}
    response = server.http.post("/fit", params=query, content=frame.to_csv(), headers=PLAIN)
    return response.raise_for_status().text


@pytest.fixture(scope="module")
def trial():
    arm = np.tile(["high", "low", "placebo"], 10)
    return pd.DataFrame({"arm": arm, "x": X[:, 0], "ward": np.arange(30) % 7, "y": np.exp(Y)})


def test_a_formula_has_its_reference_its_scale_and_its_joint_tests(server, trial):
    text = formula_summary(server, trial, "log(y) ~ C(arm, ref='placebo') + x")
    assert "The reference level of arm is placebo." in text
    assert "on the log scale" in text
    joint = {row.split()[0]: row.split()[2] for row in text.split("\n\n")[3].splitlines()}
    anova = sm.stats.anova_lm(smf.ols("np.log(y) ~ arm + x", trial).fit(), typ=2)
    assert float(joint["arm"]) == pytest.approx(anova["PR(>F)"]["arm"], rel=1e-5)


@pytest.mark.parametrize(
    ("options", "remark"),
    [
        ({}, "Standard errors are classical."),
        ({"std_errors": "robust"}, "Standard errors are robust (HC3)."),
        ({"cluster": "ward"}, "Standard errors are clustered by ward, in 7 clusters."),
        ({"order_by": "x", "test_size": 0.2}, "The holdout is the latest rows by x.\nAfter the"),
    ],
)
def test_the_summary_says_how_errors_and_scores_were_found(server, trial, options, remark):
    text = formula_summary(server, trial, "y ~ x", **options)
    assert remark in text
    assert "scale" not in text


def test_the_levels_of_a_large_category_are_counted(server):
    x = np.random.default_rng(1).normal(size=(2, 3000))
    frame = pd.DataFrame({"shop": np.arange(3000) % 1500, "x": x[0], "y": x[1]})
    text = formula_summary(server, frame, "y ~ C(shop) + x")
    assert [row.split()[0] for row in table(text)[1:-1]] == ["(intercept)", "x"]
    assert "shop, which has 1,500 levels" in text
    assert len(text) < 2000


def shapes(text):
    rows = (re.split(" {2,}", row) for row in text.split("\n\n")[3].splitlines()[1:])
    return {name: shape for name, shape, _ in rows}


def test_a_smooth_effect_has_one_line(server):
    grid = product(range(11), range(5), ["a, b", "c", "d"], [0, 1])
    frame = pd.DataFrame(grid, columns=["x", "in:out", "zone", "z"])
    frame["y"] = 2 * frame.x - (frame["in:out"] - 3) ** 2 + frame.z
    frame["y"] += frame.zone.map({"a, b": 0, "c": 7, "d": 1})
    text = formula_summary(server, frame, "y ~ s(x) + s(`in:out`) + s(zone) + s(x):zone + z")
    assert [row.split()[0] for row in table(text)] == ["term", "(intercept)", "z"]
    assert shapes(text) == {
        "x": "rises by 20 from 0 to 10",
        "in:out": "9 higher at 3 than at 0",
        "zone": "3 levels; 7 higher for c than for a, b",
        "x:zone": "a curve for each of 3 levels",
        "z": "as in the terms above",
    }


def test_a_curve_in_time_has_dates(server):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=201), "y": -np.arange(201)})
    assert shapes(formula_summary(server, frame, "y ~ s(day)")) == {
        "day": "falls by 200 from 2024-01-01 to 2024-07-19"
    }


def test_a_column_named_like_a_height_keeps_its_row(server):
    assert table(summary(server, feature_names=["s(a=1)", "b", "c"]))[2].startswith("s(a=1)")


def test_aliases_follow_the_name(server):
    server.fit(X=[1, 2], y=[3, 5], name="aliased")
    server.http.put("/models/aliased/aliases/live", json={"version": 1}).raise_for_status()
    title = server.http.get("/models/aliased", headers=PLAIN).text.splitlines()[0]
    assert title.endswith(", also @live")
    listed = server.http.get("/models?name=aliased").json()["models"]
    assert "  aliased@1 @live  " in listing_text(listed)
