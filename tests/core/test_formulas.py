"""Formulas: what they mean, against patsy and statsmodels; and how mistakes are pointed out."""

import json
import re
import subprocess
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fitting import by_term, codes, fit_frame, parameters, predict_frame, without_bias
from tests.servers import program

seeds = st.integers(0, 10**6)


def table(seed=0, rows=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.uniform(1, 4, rows) for name in ("a", "b", "c", "w")})
    frame["g"], frame["h"] = random.choice(list("pqr"), rows), random.choice(["no", "yes"], rows)
    frame["k"] = random.integers(1, 4, rows)
    frame["d"] = pd.Timestamp("2019-12-25") + pd.to_timedelta(
        random.integers(20_000, size=rows), "h"
    )
    frame["y"] = np.exp(frame.a / 3 + (frame.g == "q") * frame.b / 4 + random.normal(size=rows) / 4)
    return frame


# Each is written for fitline, and for patsy.
NUMBERS = [
    ("a", "a"),
    ("log(b)", "np.log(b)"),
    ("sqrt(c)", "np.sqrt(c)"),
    ("I(a / c - b^2)", "I(a / c - b**2)"),
    ("I(b >= 2.5)", "I(1.0 * (b >= 2.5))"),
    ("poly(w, 2)", "(w + I(w**2))"),
]
CATEGORIES = [("g", "g"), ("h", "h"), ("C(k, ref=2)", "C(k, Treatment(2))")]
atoms = st.sampled_from(NUMBERS + CATEGORIES)
products = st.tuples(st.sampled_from(":*"), st.lists(atoms, min_size=1, max_size=3, unique=True))


def as_ours(term):
    """patsy's name for a column, as a set of fitline's names for its factors."""
    for ours, theirs in [*NUMBERS, ("w^2", "I(w ** 2)"), ("I(a / c - b^2)", "I(a / c - b ** 2)")]:
        term = term.replace(theirs, ours)
    term = re.sub(r"\[(?:T\.)?(\w+)\]", r"=\1", term.replace("C(k, Treatment(2))", "k"))
    return frozenset(term.split(":"))


@given(seed=seeds, terms=st.lists(products, min_size=1, max_size=3), intercept=st.booleans())
def test_random_formulas_agree_with_statsmodels(seed, terms, intercept):
    frame = table(seed, 600)
    ours, theirs = (
        "y ~ " + " + ".join(sign.join(atom[side] for atom in factors) for sign, factors in terms)
        + ("" if intercept else " - 1")
        for side in (0, 1)
    )  # fmt: skip
    model, peer = fit_frame(frame, formula=ours), smf.ols(theirs, frame).fit()
    limits, expected = predict_frame(model, frame, 0.9), peer.get_prediction(frame)
    assert_allclose(limits["predictions"], expected.predicted_mean, rtol=1e-8, atol=1e-8)
    assert_allclose(limits["upper"], expected.conf_int(obs=True, alpha=0.1)[:, 1], rtol=1e-8)
    assert len(model.report["terms"]) + intercept == len(peer.params)
    found = {frozenset(name.split("*")): each for name, each in by_term(model).items()}
    names = [as_ours(name) for name in peer.params.index if name != "Intercept"]
    if set(names) == found.keys():  # Terms with no lower ones beside them have several codings.
        table_of_ours = [(found[name]["coefficient"], found[name]["std_error"]) for name in names]
        assert_allclose(
            table_of_ours, np.c_[peer.params, peer.bse][int(intercept) :], rtol=1e-8, atol=1e-9
        )
    again = fit_frame(frame, formula=model.report["formula"])
    assert_allclose(predict_frame(again, frame), limits["predictions"], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ h*log(a) + b", ["h=yes", "log(a)", "b", "h=yes*log(a)"]),
        ("y ~ h + h:a", ["h=yes", "h=no*a", "h=yes*a"]),
        ("y ~ (a + b):h", ["a*h=no", "a*h=yes", "b*h=no", "b*h=yes"]),
        ("y ~ (a + b + c)^2 - a:b", ["a", "b", "c", "a*c", "b*c"]),
        ("y ~ . - g - d - w - c", ["a", "b", "h=yes", "k"]),
        ("y ~ 0 + h + a + a + I(a)", ["h=no", "h=yes", "a"]),
        ("y ~ C(g, ref='r') + C(k) + k:a", ["g=p", "g=q", "C(k)=2", "C(k)=3", "k*a"]),
        ("y~a b  I(a b)", ["a", "b", "I(a+b)"]),
        ("`y` ~ A + I(g == 'q')", ["a", "I(g == 'q')"]),
    ],
)
def test_terms(formula, terms):
    assert fit_frame(table(), formula=formula).report["terms"] == terms


@pytest.mark.parametrize(
    "options",
    [{"degree": 3}, {"interactions": True}, {"degree": 3, "interactions": True, "alpha": 0.1}],
)
def test_degree_and_interactions_are_shorthand(options):
    model = fit_frame(
        table(), target="y", features=["a", "g", "b", "k"], categorical=["k"], **options
    )
    again = fit_frame(table(), formula=model.report["formula"], alpha=options.get("alpha", 0))
    assert again.report["terms"] == model.report["terms"]
    assert_allclose(parameters(again), parameters(model), rtol=1e-9)
    assert ("categories_not_crossed" in codes(model)) == options.get("interactions", False)


@given(seed=seeds, years=st.integers(-500, 500))
def test_parts_of_a_date(seed, years):
    frame = table(seed, 500)
    frame["d"] = frame.d.astype("datetime64[s]") + np.timedelta64(365 * years, "D")
    model = fit_frame(frame, formula="y ~ month(d) + weekday(d) + hour(d)")
    peer = smf.ols("y ~ C(d.dt.month) + C(d.dt.day_of_week) + C(d.dt.hour)", frame).fit()
    assert_allclose(parameters(model), peer.params, rtol=1e-8, atol=1e-10)
    assert model.report["references"] == {"month(d)": "Jan", "weekday(d)": "Mon", "hour(d)": "0"}


@pytest.mark.parametrize(
    ("transform", "inverse"), [("log", np.exp), ("log1p", np.expm1), ("sqrt", np.square)]
)
def test_a_transformed_target_is_predicted_and_scored_in_its_own_units(transform, inverse):
    frame = table()
    train, test = frame[:240], frame[240:]
    options = {"weight_column": "w", "test_size": 0.2, "shuffle": False}
    model = fit_frame(frame, formula=f"{transform}(y) ~ a + g*b", **options)
    peer = smf.wls(f"np.{transform}(y) ~ a + g*b", train, weights=train.w).fit()
    assert model.report["inference"]["aic"] == pytest.approx(peer.aic)
    # Duan's estimate: the mean over every training residual added to the row's prediction.
    expected = (
        inverse(peer.predict(test).to_numpy()[:, None] + peer.resid.to_numpy())
        @ train.w
        / train.w.sum()
    )
    limits = predict_frame(model, test, 0.9)
    assert_allclose(limits["predictions"], expected)
    quantiles = peer.get_prediction(test, weights=1.0).conf_int(obs=True, alpha=0.1)
    assert_allclose(np.c_[limits["lower"], limits["upper"]], inverse(quantiles))
    mse = np.average((expected - test.y) ** 2, weights=test.w)
    assert model.report["metrics"]["test"]["mse"] == pytest.approx(mse)
    assert model.report["equation"].startswith(f"{transform}(y) = ")


@pytest.mark.parametrize(("transform", "inverse"), [("log", np.exp), ("sqrt", np.square)])
def test_each_fold_is_smeared_by_the_residuals_of_its_own_training_rows(transform, inverse):
    frame = table()
    frame.loc[0, "y"] *= 1000
    model = fit_frame(frame, formula=f"{transform}(y) ~ a + g", cv=3, shuffle=False)
    predictions = []
    for fold in np.split(np.arange(300), 3):
        peer = smf.ols(f"np.{transform}(y) ~ a + g", frame.drop(index=fold)).fit()
        centres = peer.predict(frame.loc[fold]).to_numpy()
        predictions += list(inverse(centres[:, None] + peer.resid.to_numpy()).mean(axis=1))
    assert model.report["metrics"]["cv"]["mae"] == pytest.approx(
        np.abs(predictions - frame.y).mean()
    )


def test_a_formula_past_the_longest_is_refused(server):
    problem = server.refuse("/fit", data={"y": [1, 2], "a": [1, 3]}, formula="y~a" + "+a" * 50_000)
    assert (problem["code"], len(problem["detail"]) < 500) == ("limit_exceeded", True)


def test_an_offset_has_a_coefficient_of_one():
    frame = table()
    model = fit_frame(frame, formula="y ~ a + offset(log(b)) + offset(c)")
    peer = smf.ols("I(y - np.log(b) - c) ~ a", frame).fit()
    assert_allclose(parameters(model), peer.params)
    assert_allclose(predict_frame(model, frame), peer.fittedvalues + np.log(frame.b) + frame.c)
    assert model.report["metrics"]["train"]["r2"] == pytest.approx(
        1 - peer.ssr / frame.y.var(ddof=0) / 300
    )


@pytest.mark.parametrize("missing", ["mean", "indicator"])
def test_missing_values_in_products_of_numbers_and_levels(missing):
    frame = table()
    frame.loc[::4, "a"] = frame.loc[::5, "h"] = None
    model = fit_frame(frame, formula="y ~ log(a)*h", missing=missing, block=37)
    a, yes = np.log(frame.a), frame.h.map({"no": 0, "yes": 1})
    a, yes = a.fillna(a.mean()), yes.fillna(yes.mean() if missing == "mean" else 0)
    indicators = [frame.a.isna(), frame.h.isna()] if missing == "indicator" else []
    design = np.column_stack([np.ones(300), a, yes, a * yes, *indicators])
    expected = np.linalg.lstsq(design, frame.y)[0]
    assert_allclose(parameters(model), expected, rtol=1e-8)
    assert_allclose(predict_frame(model, frame), design @ expected)


def test_a_column_that_is_taken_away_costs_no_row():
    frame = table().assign(note=["01/02/2024", None, None] * 100)
    model = fit_frame(frame, formula="y ~ . - note + b:c - b:c - c")
    assert model.report["features"] == ["a", "b", "w", "g", "h", "k", "d"]
    assert codes(model) == []


@pytest.mark.parametrize(
    ("formula", "at", "says"),
    [
        ("y ~ a + bb", "bb", "Did you mean 'b'"),
        ("y ~ lgo(a)", "lgo", "Did you mean 'log'"),
        ("y ~ Living area", "Living", "`Living area`"),
        ("y ~ a + (b", "", "expected )"),
        ("y ~ a + * b", "* b", "expected a column"),
        ("y ~ a / b", "/ b", "I(a / b)"),
        ("y ~ a^2", "^2", "poly(x, 2)"),
        ("y ~ log(g)", "g)", "is a category"),
        ("y ~ month(a)", "a)", "holds no dates"),
        ("y ~ poly(a, 99)", "poly", "up to 30"),
        ("y ~ I(a = 2)", "= 2", "write =="),
        ("y ~ `a", "`a", "never closed"),
        ("y ~ a + y", "y", "predict itself"),
        ("I(y / a) ~ b", "I(y", "one column"),
        ("y ~ 1", "1", "no term"),
        ("y ~ a:offset(b)", "offset", "cannot be multiplied"),
        ("a + b", "a + b", "price ~ size"),
        ("y ~ __import__('os').system('true')", ".system", "expected"),
        ("y ~ " + "(" * 5000 + "a", "(" * 4987 + "a", "nested over 12 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_pointed_at(server, formula, at, says):
    content = table(rows=20).assign(**{"Living area": 1}).to_csv(index=False)
    problem = server.refuse("/fit", content, formula=formula)
    assert says in problem["detail"]
    assert formula[problem["position"] :].startswith(at)
    assert at or problem["position"] == len(formula)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"formula": "y ~ a", "degree": 2}, "invalid_option"),
        ({"formula": "y ~ a", "target": "b"}, "invalid_option"),
        ({"formula": "y ~ a + 1", "fit_intercept": False}, "invalid_option"),
        ({"formula": "y ~ C(g, ref='z')"}, "unknown_level"),
        ({"formula": "y ~ I(g == 'z')"}, "unknown_level"),
        ({"formula": "y ~ poly(a, 30)*poly(b, 30)*poly(c, 30)"}, "limit_exceeded"),
    ],
)
def test_other_refusals(server, options, code):
    assert server.refuse("/fit", table(rows=20).to_csv(index=False), **options)["code"] == code


@given(
    text=st.text("ayg()+-*:^~.,=<'`1 IC", max_size=14), call=st.sampled_from(["", "log", "poly"])
)
def test_no_text_is_a_server_error(server, text, call):
    query = {"formula": f"y ~ {call}{text}"}
    assert (
        server.http.post("/fit", params=query, content="a,g,y\n1,p,2\n2,q,3\n4,p,9\n").status_code
        < 500
    )


@pytest.mark.parametrize(
    ("formula", "says"),
    [
        ("y ~ log(a)", "'log(a)' has no value in row 4 (line 5), where 'a' is '0"),
        ("y ~ I(1 / (a - b))", "row 3 (line 4)"),
        ("sqrt(y) ~ a", "'sqrt(y)' has no value in row 1 (line 2), where 'y' is '-1"),
    ],
)
def test_a_value_outside_a_domain_names_its_row(server, formula, says):
    problem = server.refuse("/fit", "a,b,y\n3,1,-1\n0,0,\n2,2,5\n0,1,7\n", formula=formula)
    assert problem["code"] == "undefined_value"
    assert says in problem["detail"]


def test_at_predict_such_a_row_is_null(server):
    model = server.fit(X=[1, 10, 100], y=[0, 1, 2], formula="y ~ log10(x0)")
    reply = server.predict(model, X=[1000, -1, None, 50])
    assert reply["predictions"] == pytest.approx([3, None, None, np.log10(50)])
    warned = {each["code"]: (each["rows"], each["columns"]) for each in reply["warnings"]}
    assert warned == {
        "undefined_value": ([1], ["x0"]),
        "missing_value": ([2], ["x0"]),
        "extrapolation": ([0], ["x0"]),
    }


def test_an_append_is_a_refit_and_says_what_it_lacks(server):
    frame, formula = table(), "log(y) ~ g + g:log(a) + month(d) + poly(b, 2)*h"
    frame.loc[:149, "g"] = frame.g[:150].replace("p", "q")  # The reference comes only later.
    first = server.fit(frame[:150].to_csv(index=False), formula=formula)
    path = f"/models/{first['model_id']}"
    grown = server.http.post(f"{path}/rows", content=frame[150:].to_csv(index=False)).json()
    whole = server.fit(frame.to_csv(index=False), formula=formula)
    assert grown["terms"] == whole["terms"]
    assert_allclose(parameters(grown), parameters(whole), rtol=1e-8)
    assert (grown["metrics"]["train"]["r2"], codes(grown)) == (None, ["needs_old_rows"] * 2)
    ours, theirs = (server.predict(each, frame.to_csv())["predictions"] for each in (grown, whole))
    assert_allclose(ours, theirs, rtol=1e-3)
    scored = server.http.post(
        f"/models/{whole['model_id']}/evaluate", content=frame.to_csv()
    ).json()
    assert without_bias(scored["metrics"]) == pytest.approx(whole["metrics"]["train"])


def test_an_ordered_category_keeps_its_order(server):
    grades = pd.Categorical(["low", "high", "middle"] * 2, ["low", "middle", "high"], ordered=True)
    content = pd.DataFrame({"grade": grades, "y": [1, 9, 4] * 2}).to_parquet()
    assert (
        server.fit(content, target="y")["equation"] == "y = 1 + 3*[grade=middle] + 8*[grade=high]"
    )
    model = server.fit(content, formula="y ~ C(grade, ref=middle)")
    assert model["columns"][0]["levels"] == ["middle", "low", "high"]
    text = server.http.get(f"/models/{model['model_id']}", headers={"Accept": "text/plain"}).text
    assert "The reference level of grade is middle." in text


WORKED = [
    (
        "sets/insurance",
        "charges~age+children+smoker*bmi+smoker*I(bmi>=30)",
        "",
        {"r2": 0.865797},
    ),
    (
        "studies/orange-juice",
        "log(sales)~brand+brand:log(price)+feat",
        "",
        {
            "brand=dominicks*log(price)": -2.892608,
            "brand=minute.maid*log(price)": -2.558345,
            "brand=tropicana*log(price)": -2.063464,
        },
    ),
    (
        "studies/cigarettes",
        "log(sales)~log(price/cpi)+log(ndi/cpi)+C(state)+C(year)",
        "&cluster=state",
        {"log(price/cpi)": -1.034884, "log(price/cpi) error": 0.222712},
    ),
    (
        "studies/wages",
        "lwage~educ+poly(exper,2)+female",
        "&std_errors=robust",
        {"female": -0.337187, "female error": 0.036350},
    ),
    (
        "studies/course-ratings",
        "y~service+C(s)+C(d)",
        "",
        {"service": -0.075655, "service error": 0.014654},
    ),
]


@pytest.mark.parametrize(
    ("name", "formula", "more", "answers"), WORKED, ids=[each[0] for each in WORKED]
)
def test_worked_problems_through_curl(server, reference_data, name, formula, more, answers):
    model = curl(server, reference_data, name, f"formula={formula}{more}")
    found = {"r2": model["metrics"]["train"]["r2"]}
    for term, figures in by_term(model).items():
        found |= {term: figures["coefficient"], f"{term} error": figures["std_error"]}
    assert {key: found[key] for key in answers} == pytest.approx(answers, abs=1e-6)


def test_air_passengers_are_forecast(server, reference_data):
    formula = quote("log(Passengers) ~ poly(Month, 2) + month(Month)")
    query = f"formula={formula}&order_by=Month&test_size={24 / 144}"
    metrics = curl(server, reference_data, "studies/air-passengers", query)["metrics"]
    assert (metrics["train"]["rows"], metrics["test"]["rows"]) == (144, 24)
    assert metrics["test"]["rmse"] == pytest.approx(21.7, abs=0.1)


def curl(server, reference_data, name, query):
    (file,) = reference_data.glob(f"{name}.csv*")
    command = [
        program("curl"),
        "-sS",
        "--noproxy",
        "*",
        f"{server.url}/fit?{query}",
        "--data-binary",
        f"@{file}",
    ]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
