"""POST /fit with arrays: the reply, and what is refused."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fitting import parameters, problem

LINE = {"X": [1, 2, 3, 4], "y": [5, 8, 11, 14]}


def test_the_reply(server):
    response = server.http.post("/fit", content=json.dumps(LINE | {"name": "reply"}))
    model = response.json()
    assert response.status_code == 201
    assert (model["name"], model["version"], model["equation"]) == ("reply", 1, "y = 2 + 3*x0")
    assert model["metrics"] == {
        "train": {"rows": 4, "mse": 0, "rmse": 0, "mae": 0, "r2": 1},
        "test": None,
        "cv": None,
    }
    assert model["training"]["initial_cost"] == pytest.approx(50.75)
    assert model["training"]["iterations"] == len(model["cost_history"])
    assert server.http.get(response.headers["Location"]).json() == model


def test_resolved_options_give_the_same_model_again(server):
    x, y = problem(0)
    data = {"X": x.tolist(), "y": y.tolist()}
    for options in (
        {"alpha": "auto", "degree": "auto"},
        {"optimizer": "gd", "init": "random", "num_iterations": 9},
    ):
        model = server.fit(**data, **options)
        assert_allclose(
            parameters(server.fit(**data, **model["training"]["options"])),
            parameters(model),
            rtol=1e-9,
        )


def test_terms(server):
    x, y = problem(0, features=2)
    data = {"X": x.tolist(), "y": y.tolist(), "feature_names": ["a", "b"]}
    assert server.fit(**data, degree=2)["terms"] == ["a", "b", "a^2", "b^2"]
    assert server.fit(**data, interactions=True)["terms"] == ["a", "b", "a*b"]
    assert server.fit(**data, degree=2, interactions=True)["terms"] == [
        "a",
        "b",
        "a^2",
        "a*b",
        "b^2",
    ]


def test_the_equation_has_the_digits_that_it_needs(server):
    years = np.arange(1990, 2024)
    model = server.fit(X=years.tolist(), y=np.sin(years / 9).tolist(), degree=3)
    written = eval(model["equation"][4:].replace("^", "**"), {"x0": 2000.0})
    assert written == pytest.approx(server.predict(model, X=[2000])["predictions"][0], abs=1e-4)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("odd", [None, float("nan"), "NA", 10**30, "2.5", True])
def test_a_large_body_with_one_odd_cell(server, odd, indent):
    x, y = problem(1, rows=30_000)
    rows = x.tolist()
    rows[29_000][1] = odd
    model = server.fit(json.dumps({"y": y[:, None].tolist(), "X": rows}, indent=indent))
    x[29_000, 1] = np.nan if odd in (None, "NA") else float(odd)
    kept = ~np.isnan(x[:, 1])
    design = np.column_stack([np.ones(len(y)), x])[kept]
    size = np.abs(design).max(axis=0)
    assert_allclose(parameters(model), np.linalg.lstsq(design / size, y[kept])[0] / size, rtol=1e-8)


@pytest.mark.parametrize("rows", [3, 500, 100_000])
@pytest.mark.parametrize(
    "last",
    ["[1]", "[1,2,3]", "[]", "7", "[1,[2]]", "[[1,2],[]]", '{"a":1,"b":2}', '[1,"x"]', "[1,1e999]"],
)
def test_a_wrong_row_is_named_at_any_size(server, rows, last):
    body = f'{{"X": [{"[1.5,2.5]," * rows}{last}], "y": [{"1," * rows}1]}}'
    assert f"/X/{rows}" in server.refuse("/fit", body)["detail"]


@pytest.mark.parametrize("fault", [",]", ",,[1,2]]", "]]", "", "[1,2]]", ",[1,2"])
def test_a_large_array_that_is_not_json(server, fault):
    body = f'{{"y": [{"1," * 99_999}1], "X": [{"[1.5,2.5]," * 99_999}[1,2]{fault}}}'
    assert server.refuse("/fit", body, 400)["code"] == "malformed_json"


def test_an_array_inside_a_string_stays_text(server):
    name = f'": [{"1," * 3000}1]'
    problem = server.refuse("/fit", **LINE, feature_names=[name])
    assert problem["code"] == "name_too_long"
    assert f"{len(name)} characters" in problem["detail"].replace(",", "")


@pytest.mark.parametrize(
    ("change", "code", "says"),
    [
        ({"y": [1, 2]}, "length_mismatch", "4 rows but `y` has 2"),
        ({"y": [[1, 2]] * 4}, "wrong_width", "/y/0"),
        ({"y": [1, 2, "x", 4]}, "not_a_number", "/y/2"),
        ({"y": None}, "missing_data", "`y`"),
        ({"X": None}, "missing_data", "`X`"),
        ({"X": [], "y": []}, "no_rows", "no rows"),
        ({"X": [[]] * 4}, "no_rows", "no rows"),
        ({"X": 5}, "invalid_option", "`X`: expected a list"),
        ({"X": ["a", "b", "a", "b"]}, "not_a_number", "`categorical`"),
        ({"data": [{"a": 1}]}, "invalid_option", "`data`"),
        ({"feature_names": ["a", "b"]}, "wrong_width", "2 names"),
        ({"sample_weight": [1, -1, 1, 1]}, "invalid_weight", "row 2 (/sample_weight/1)"),
        ({"y": [1, 2, 1e200, 4]}, "not_finite", "/y/2"),
        ({"sample_weight": [0, 0, 0, 0]}, "no_rows", "weight is 0"),
        ({"learning_rat": 1}, "unknown_option", "Did you mean 'learning_rate'"),
        ({"epochs": 1}, "unknown_option", "Did you mean 'num_iterations'"),
        ({"learning_rate": float("nan")}, "invalid_option", "finite"),
        ({"learning_rate": 9}, "diverged", "stable only below 2"),
        ({"learning_rate": 0.1, "optimizer": "auto"}, "invalid_option", "optimizer gd"),
        (
            {"degree": 0},
            "invalid_option",
            "`degree`: expected greater than or equal to 1, or expected 'auto'",
        ),
        ({"name": "a@1"}, "invalid_option", "letters"),
        ({"test_size": 0.9, "shuffle": False}, "no_rows", "all 4 rows"),
        ({"cv": 5}, "too_few_rows", "5 folds"),
    ],
    ids=str,
)
def test_refusals_store_nothing(server, change, code, says):
    response = server.http.post("/fit", content=json.dumps(LINE | {"name": "refused"} | change))
    assert (response.status_code, response.headers["Content-Type"]) == (
        422,
        "application/problem+json",
    )
    assert response.json()["code"] == code
    assert says in response.json()["detail"]
    assert server.http.get("/models/refused").status_code == 404


values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.text(max_size=4)
    | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "y", ""]), inner)
    ),
    max_leaves=12,
)


@given(
    st.dictionaries(
        st.sampled_from(["X", "y", "data", "target", "features", "sample_weight", "name"]), values
    ),
    st.booleans(),
)
def test_any_json_gets_a_model_or_a_4xx(server, change, table):
    base = {"data": {"a": [1, 2, 4], "y": [1, 3, 2]}, "target": "y"} if table else LINE
    assert server.http.post("/fit", content=json.dumps(base | change)).status_code < 500, (
        server.log()[-2500:]
    )


@pytest.mark.parametrize(
    ("formula", "hint"),
    [("y ~ I(x > 1 & x < 3)", "I((a > 1) * (b < 2))"), ("log(y) ~ auto", "formula=auto")],
)
def test_a_natural_mistake_in_a_formula_gets_its_remedy(server, formula, hint):
    reply = server.http.post("/fit", params={"formula": formula}, content="x,y\n1,2\n2,3\n4,9\n")
    assert reply.status_code == 422
    assert hint in reply.json()["detail"]


def test_the_equation_counts_the_terms_of_a_second_large_category(server):
    lines = (f"{row % 1001},{row % 1103},{row % 7}\n" for row in range(5000))
    model = server.fit("a,b,y\n" + "".join(lines), formula="y ~ C(a) + C(b)")
    assert model["equation"].endswith("[one of 1000 terms of a] + [one of 1102 terms of b]")


def test_one_row_that_is_left_out_is_singular(server):
    model = server.fit("x,y\n1,2\n2,4\n3,\n4,9\n5,9\n", target="y")
    assert any("1 row was left out" in each["message"] for each in model["warnings"])
