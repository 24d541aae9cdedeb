"""Robust and clustered errors, joint tests and intervals for the mean, against statsmodels."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fitting import by_term, fit_frame, predict_frame

FORMULA = "y ~ g*x + z"


def panel(seed, rows=240):
    random = np.random.default_rng(seed)
    firm, x = random.integers(30, size=rows), random.normal(50, 3, rows)
    frame = pd.DataFrame({"firm": firm, "x": x, "z": random.normal(size=rows) + np.cos(firm)})
    frame["g"], frame["w"] = random.choice(list("abc"), rows), random.uniform(0.2, 5, rows)
    return frame.assign(y=x / 9 + np.sin(firm) + random.normal(size=rows) * (1 + frame.z**2))


@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["classical", "robust", "clustered"]),
    weighted=st.booleans(),
    block=st.integers(20, 300),
)
def test_errors_tests_and_intervals(seed, kind, weighted, block):
    frame = panel(seed)
    ours, theirs = {
        "classical": ({}, {}),
        "robust": ({"std_errors": "robust"}, {"cov_type": "HC3"}),
        "clustered": (
            {"cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": frame.firm}},
        ),
    }[kind]
    peer = smf.wls(FORMULA, frame, weights=frame.w if weighted else 1.0).fit(use_t=True, **theirs)
    model = fit_frame(
        frame, formula=FORMULA, weight_column="w" if weighted else None, block=block, **ours
    )
    inference = model.report["inference"]
    terms = {"g=b": "g[T.b]", "x": "x", "z": "z", "g=c*x": "g[T.c]:x"}
    expected = pd.concat(
        [peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()], axis=1
    )
    assert_allclose(
        [list(by_term(model)[name].values()) for name in terms],
        expected.loc[list(terms.values())],
        rtol=1e-7,
    )
    assert inference["std_errors"] == kind
    assert_allclose(
        [inference["f"], inference["f_p_value"]], [peer.fvalue, peer.f_pvalue], rtol=1e-7
    )
    for effect in model.report["effects"]:
        involved = [
            set(effect["name"].split(":")) <= set(re.sub(r"\[.*?]", "", name).split(":"))
            for name in peer.params.index
        ]
        joint = peer.f_test(np.eye(len(involved))[involved])
        assert effect["p_value"] == pytest.approx(joint.pvalue, rel=1e-7)
    if kind != "clustered":  # There, statsmodels' own limits ignore the number of clusters.
        limits = predict_frame(model, frame[:9], 0.9, "mean")
        expected = peer.get_prediction(frame[:9], weights=1.0).conf_int(alpha=0.1)
        assert_allclose(np.c_[limits["lower"], limits["upper"]], expected, rtol=1e-7)


def test_errors_come_from_the_training_rows_alone():
    frame, options = panel(0), {"formula": FORMULA, "std_errors": "robust"}
    model = fit_frame(frame, test_size=0.25, shuffle=False, **options)
    assert by_term(model)["z"] == pytest.approx(by_term(fit_frame(frame[:180], **options))["z"])


@pytest.mark.parametrize("tested", ["g", "x", "g:x"])
def test_an_effect_is_tested_with_the_products_that_it_is_part_of(tested):
    frame = panel(0).assign(x=lambda frame: frame.x + 30)
    without = {"g": "y ~ x + z", "x": "y ~ g + z", "g:x": "y ~ g + x + z"}[tested]
    _, expected, _ = (
        smf.ols("y ~ g*x + z", frame).fit().compare_f_test(smf.ols(without, frame).fit())
    )
    effects = fit_frame(frame, formula="y ~ g*x + z").report["effects"]
    found = {each["name"]: each["p_value"] for each in effects}
    assert found[tested] == pytest.approx(expected, rel=1e-7, abs=0)


def test_no_joint_test_has_more_restrictions_than_the_clusters_can_bear():
    model = fit_frame(panel(0), formula="y ~ x + C(firm)", cluster="firm")
    tests = {each["name"]: each["p_value"] for each in model.report["effects"]}
    assert (tests["firm"], model.report["inference"]["f"]) == (None, None)
    assert 0 < tests["x"] < 1


def test_importance_is_the_deviation_of_what_an_effect_adds():
    frame = panel(0)
    peer = smf.ols("y ~ g + x + I(x**2) + z", frame).fit()
    added = pd.DataFrame(peer.model.exog * peer.params.to_numpy())
    columns = {"g": [1, 2], "x": [3, 4], "z": [5]}
    expected = sorted((-added[at].sum(axis=1).std(ddof=0), name) for name, at in columns.items())
    effects = fit_frame(frame, formula="y ~ g + poly(x, 2) + z").report["effects"]
    assert [(-each["importance"], each["name"]) for each in effects] == [
        (pytest.approx(a), b) for a, b in expected
    ]


def test_after_an_append_robust_errors_are_null_with_the_reason(server):
    frame = panel(0)
    model = server.fit(frame[:100].to_csv(), formula=FORMULA, std_errors="robust")
    assert server.predict(model, frame[:1].to_csv(), interval=0.9, interval_for="mean")["lower"]
    grown = server.http.post(
        f"/models/{model['model_id']}/rows", content=frame[100:].to_csv()
    ).json()
    assert (grown["inference"], "earlier rows" in grown["inference_note"]) == (None, True)
    refusal = server.refuse(
        "/predict", frame.to_csv(), model_id=grown["model_id"], interval=0.9, interval_for="mean"
    )
    assert refusal["code"] == "no_interval"
