"""Which cells are numbers, dates, levels or missing; and what is refused as ambiguous."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.tables.cells.dates import read_days, read_hours
from fitline.tables.cells.numbers import read_numbers
from tests.fitting import codes

LAYOUTS = {
    "%Y-%m-%dT%H:%M:%S": "dmy",
    "%Y/%m/%d %H:%M:%SZ": "mdy",
    "%d/%m/%Y %H:%M:%S": "dmy",
    "%m-%d-%y %I:%M:%S %p": "mdy",
    "%a, %d %b %Y %H:%M:%S GMT": "mdy",
    "%B %d, %Y %H:%M:%S +0000": "dmy",
}


@given(st.datetimes(datetime(1950, 1, 1), datetime(2049, 1, 1)), st.sampled_from(list(LAYOUTS)))
def test_dates_read_back(moment, layout):
    seconds = moment.replace(tzinfo=UTC, microsecond=0).timestamp()
    days = read_days(pl.Series([moment.strftime(layout)]), LAYOUTS[layout])
    assert days[0] * 86400 == pytest.approx(seconds, abs=1e-5)


def test_what_is_no_date():
    cells = ["2024.5", "5-10", "1.2.10", "31/02/2024", "2024-13-01", "may", "12", "10.0.0.1"]
    assert np.isnan(read_days(pl.Series(cells), "dmy")).all()


def test_months_and_times():
    assert read_days(pl.Series(["1970-02", "Feb 1970", "02/1970"]), "dmy").tolist() == [31] * 3
    cells = ["01APR1970", "1970Q2", "1970-Q2", "Q2 1970", "1970M04"]
    assert read_days(pl.Series(cells), "dmy").tolist() == [90] * 5
    assert np.isnan(read_hours(pl.Series(["59:10", "1:00:30"]))[0])
    assert read_hours(pl.Series(["13:30", "12:15 AM", "100:00:00"])).tolist() == [13.5, 0.25, 100]


@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(value, marks):
    cell = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert read_numbers(pl.Series([cell]), marks[1])[0] == float(f"{value:.4f}")


def csv(cells, separator=","):
    lines = [f'"{cell}"{separator}{(row * row) % 7}' for row, cell in enumerate(cells)]
    return "\n".join([f"a{separator}y", *lines])


def extent(model):
    return [model["columns"][0][end] for end in ("low", "high")]


@pytest.mark.parametrize(
    ("cells", "separator", "option", "first", "second"),
    [
        (["1,234", "12,500", "950"], ",", "decimal", (".", [950, 12500]), (",", [1.234, 950])),
        (["1.234", "12.500", "950"], ";", "decimal", (".", [1.234, 950]), (",", [950, 12500])),
        (
            ["01/02/1970", "01/03/1970", "1/1/1970"],
            ",",
            "day_first",
            (True, [0, 59]),
            (False, [0, 2]),
        ),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(
    server, cells, separator, option, first, second
):
    content = csv(cells, separator)
    detail = server.refuse("/fit", content, target="y")["detail"]
    assert all(part in detail for part in (f"{option}=", cells[0], "line 2"))
    for value, expected in (first, second):
        assert extent(server.fit(content, target="y", **{option: value})) == expected


def test_other_cells_settle_a_mark(server):
    assert extent(server.fit(csv(["1,234", "1,200,000", "950"]), target="y")) == [950, 1200000]
    assert extent(server.fit("a;y\n1.234;1,5\n12.500;2\n950;4\n", target="y")) == [950, 12500]
    assert extent(server.fit("a,y\n1.234,1\n12.500,2\n950,4\n", target="y")) == [1.234, 950]


def test_the_order_of_dates_settled_at_fit_holds_at_predict(server):
    day_first = server.fit("a,y\n01/01/1970,0\n13/01/1970,12\n20/01/1970,19\n", target="y")
    cells = ["01/02/1970", "1970-01-05", "01/13/1970"]
    assert server.predict(day_first, data={"a": cells})["predictions"] == [31, 4, None]
    unsettled = server.fit("a,y\n1970-01-01,0\n1970-01-13,12\n1970-01-20,19\n", target="y")
    assert server.predict(unsettled, data={"a": cells})["predictions"] == [1, 4, 12]
    assert server.predict(unsettled, data={"a": cells[:2]})["predictions"] == [None, 4]
    assert server.predict(unsettled, data={"a": cells}, day_first=True)["predictions"] == [
        31,
        4,
        None,
    ]


@pytest.mark.parametrize("mark", ["", "NA", "?", "***", "NaN", "null", "-", "#DIV/0!", " n/a "])
def test_missing_marks(server, mark):
    content = f"a,y\n1,3\n{mark},5\n3,7\n8,17\n"
    dropped = server.fit(content, target="y")
    assert dropped["equation"] == "y = 1 + 2*a"
    assert [(w["counts"], w["rows"]) for w in dropped["warnings"]] == [({"a": 1}, [1])]
    filled = server.fit(content, target="y", missing="mean")
    assert filled["intercept"] == pytest.approx(np.polyfit([1, 4, 3, 8], [3, 5, 7, 17], 1)[1])
    assert "row 2 (line 3)" in server.refuse("/fit", content, target="y", missing="error")["detail"]


def test_a_missing_level_is_filled_with_each_levels_share(server):
    data = {"a": ["n", "n", "n", "s", None], "y": [1, 2, 3, 10, 5]}
    model = server.fit(data=data, target="y", missing="mean")
    slope, intercept = np.polyfit([0, 0, 0, 1, 0.25], data["y"], 1)
    reply = server.predict(model, data={"a": ["s", None, "w"]})
    assert reply["predictions"] == pytest.approx([intercept + slope, intercept + slope / 4, None])
    assert codes(reply) == ["filled_value", "unseen_category"]


def test_levels(server):
    cells = ["None", "10", "2", "2.0", "007", "-"] * 2
    model = server.fit(csv(cells), target="y", categorical="a")
    assert model["columns"][0]["levels"] == ["2", "007", "10", "-", "None"]
    replies = [
        server.predict(model, data=[{"a": cell}])["predictions"] for cell in (10, 10.0, "10", 7)
    ]
    assert replies == [[0.5], [0.5], [0.5], [None]]  # Its rows have y = 1 and y = 0.


def test_a_stray_cell_is_named_and_never_makes_a_category(server):
    problem = server.refuse("/fit", csv([1, 2, "three", 4, 5]), target="y")
    assert (problem["column"], problem["row"], problem["value"]) == ("a", 2, "three")
    assert "row 3 (line 4)" in problem["detail"]


def test_columns_that_are_left_out_unless_asked_for(server):
    lines = [f"{row},{900 - row},house {chr(65 + row)},,{row % 5},{row % 7}" for row in range(25)]
    content = "\n".join([",id,note,spare,a,y", *lines])
    model = server.fit(content, target="y")
    assert model["features"] == ["a"]
    assert [w["columns"] for w in model["warnings"]] == [["spare"], ["note"], ["Unnamed: 0", "id"]]
    assert server.fit(content, target="y", features=["id", "a"])["features"] == ["id", "a"]


@pytest.mark.parametrize(
    ("name", "kept"), [("", False), ("row_id", False), ("dose", True), ("day", True), ("x", True)]
)
def test_a_count_is_an_index_only_if_it_is_unnamed_or_named_like_one(server, name, kept):
    content = "\n".join([f"{name},a,y", *(f"{row},{row % 5},{row % 7}" for row in range(60))])
    assert server.fit(content, target="y")["features"] == ([name, "a"] if kept else ["a"])


def test_headers(server):
    assert server.fit("1 3\n2 5\n4 9\n", target="x1")["equation"] == "x1 = 1 + 2*x0"
    assert server.fit("n,1,3\ns,2,5\nn,4,9\ns,5,11\n", target="x2")["metrics"]["train"]["rows"] == 4
    assert (
        server.fit("2019,2020\n1,3\n2,5\n4,9\n", target="2020")["equation"] == "2020 = 1 + 2*2019"
    )
    assert (
        server.fit('# "a b" y\n1 3\n2 5\n4 9\n'.replace('"a b"', "a"), target="y")["equation"]
        == "y = 1 + 2*a"
    )


@pytest.mark.parametrize(
    ("content", "code", "says"),
    [
        ("a,y1,32,54,9", "no_rows", "--data-binary"),
        ("a,price\n1,2\n", "unknown_column", "'a', 'price'"),
        ("a,yy\n1,2\n", "unknown_column", "Did you mean 'yy'"),
        ("a,b,y\n1,2,3\n4,5\n6,7,8\n", "ragged_row", "line 3"),
        ("a,y\n1,2\n4,5,6\n", "ragged_row", "line 3"),
        ('y,a\n1,n\n2,"s\n3,n\n4,s\n', "malformed_csv", "line 3"),
        ("a,a,y\n1,2,3\n", "duplicate_column", "Columns 1 and 2"),
        ("a,y\n1,low\n2,high\n3,mid\n", "not_numeric", "'low'"),
        ("a,y\n1,inf\n2,3\n", "not_finite", "line 2"),
        ("a,y\n<5,1\n<5,1\n<5,2\n<5,1\n6.1,2\n7.2,3\n8,3\n", "not_a_number", "'<5'"),
        ("a,y\n2,1\nTRUE,2\n7,3\n", "not_a_number", "'TRUE'"),
        ("a,y\n24-01-05,1\n24-01-15,2\n24-02-04,3\n", "ambiguous_date", "year first"),
        ("a\ty\n950\t1\n1.200\t2\n", "ambiguous_number", "'1.200'"),
        ("a\ty\n950 €\t1\n1.234 €\t2\n", "ambiguous_number", "'1.234 €'"),
        ("z,a,y\nn,1,2\ns,2,5\nTotal (all),4,8\nSource: us,,\n", "totals_row", "line 4"),
        ("y\n1\n2\n", "no_features", "'y'"),
        ("a,y,w\nNA,NA,1\n2,NA,1\n", "no_rows", "1 in 'a'"),
        ("z,a,y\nn,1,2\ns,2,5\nn,3,6\nTotal,7,14\n", "totals_row", "line 5"),
        (json.dumps([{"a": 1, "y": 2}, [1, 2]]), "invalid_table", "row 2"),
        ('{"a":1,"y":2}\n{"a":2,"y":3}\n{"a":3,\n', "malformed_json", "Line 3"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "malformed_xls", "password"),
        (b"<stata_dta><header><release>118\xff", "unsupported_format", "Stata"),
        (b"\x72\x02\x01\x00\x03\x00\xff", "unsupported_format", "Stata"),
        (b"$FL2@(#) IBM SPSS\xff", "unsupported_format", "SPSS"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "unsupported_format", "an image"),
        (f"a,y\n{'z' * 1001},1\nb,2\nb,3\n", "level_too_long", "line 2"),
        (f"{'a' * 1001},y\n1,1\n2,2\n", "name_too_long", "column 1"),
    ],
)
def test_refusals_name_the_cause(server, content, code, says):
    problem = server.http.post("/fit?target=y", content=content).json()
    assert problem["code"] == code
    assert says in problem["detail"]


@pytest.mark.parametrize(
    "content",
    [
        "a\ty\n1.200\t1.200.000\n950\t950.000\n2.400\t2.400.000\n",
        "a\ty\n1.200\t12,00 €\n950\t9,50 €\n2.400\t24,00 €\n",
        'a,y\n"$1,200",1\n$950,2\n"$2,400",3\n',
        'a,y\n"1,200","1,200,000"\n950,2\n"2,400",3\n',
        "a;y\nCHF 1'200.00;1\nCHF 950.00;2\nCHF 2'400.00;3\n",
        '"a" "y"\n"1" 1200 2\n"2" 950 4\n"3" 2400 7\n',
        "'a' 'y'\n1200 2\n950 4\n2400 7\n",
        "  a  | y\n-----+---\n1200 | 2\n 950 | 4\n2400 | 7\n(3 rows)\n",
        ",Unnamed: 0,a,y\n0,4,1200,2\n1,4,950,4\n0,9,2400,7\n",
        "PassengerId,a,y\n892,1200,2\n893,950,4\n894,2400,7\n",
        "a\ty\t\n1200\t2\t\n\n950\t4\t\n2400\t7\t\n",
        '{"a": {"0": 1200, "1": 950, "2": 2400}, "y": {"2": 7, "0": 2, "1": 4}}',
    ],
)
def test_what_other_tools_write(server, content):
    model = server.fit(content, target="y")
    assert (model["features"], extent(model)) == (["a"], [950, 2400])


def test_a_files_own_categories_and_index(server):
    frame = pd.DataFrame(
        {"g": pd.Categorical([1, 2, 3] * 2), "y": [1, 9, 2] * 2}, [0, 2, 3, 7, 9, 9]
    )
    assert server.fit(frame.to_parquet(), target="y")["equation"] == "y = 1 + 8*[g=2] + 1*[g=3]"


@pytest.mark.parametrize(
    ("fitted", "cells", "expected"),
    [
        (["1.200,5", "950,5", "2.400,5"], ["1.300", "1,300"], [1300, 1.3]),
        (["1,200.5", "950.5", "2,400.5"], ["1.300", "1,300"], [1.3, 1300]),
        (["1,5", "2,5", "7,5"], ["1.300", "1,300"], [None, 1.3]),
        (["1.5", "2.5", "7.5"], ["1.300", "1,300"], [1.3, None]),
    ],
)
def test_a_two_way_number_is_read_as_at_fit_or_not_at_all(server, fitted, cells, expected):
    model = server.fit("a\ty\n" + "".join(f"{cell}\t{cell}\n" for cell in fitted), target="y")
    for cell, value in zip(cells, expected, strict=True):
        content, path = f"a\tid\n{cell}\tx\n", f"/predict?model_id={model['model_id']}"
        back = server.http.post(path, content=content, headers={"Accept": "text/csv"}).content
        answers = [
            server.predict(model, content)["predictions"][0],
            server.predict(model, data=[{"a": cell}])["predictions"][0],
            pl.read_csv(back, schema_overrides={"prediction": pl.Float64})["prediction"][0],
        ]
        assert answers == [value and pytest.approx(value)] * 3


def test_one_column_with_decimal_commas(server):
    assert server.predict(server.fit("a,y\n0,0\n3,6\n", target="y"), "a\n1,5\n2,5\n")[
        "predictions"
    ] == [3, 5]
    two = server.fit("a,b,y\n0,0,0\n3,1,6\n1,4,2\n", target="y")
    assert server.refuse("/predict", "a\n1,5\n2,5\n", model_id=two["model_id"])["column"] == "b"


def test_a_column_never_stands_in_for_its_namesake(server):
    model = server.fit("t,T,r,R\n1,5,0,2\n2,3,1,3\n3,9,5,5\n4,1,2,1\n7,7,7,7\n", target="R")
    assert server.refuse("/predict", "t,r\n1,2\n", model_id=model["model_id"])["column"] == "T"
    assert server.refuse("/predict", "t,T,R\n1,2,3\n", model_id=model["model_id"])["column"] == "r"
    assert server.refuse(f"/models/{model['model_id']}/rows", "t,T,r\n1,2,3\n")["column"] == "R"


def test_a_columns_own_cells_outweigh_the_marks_seen_at_fit(server):
    model = server.fit(X=[0.5, 2.5, 9000.5], y=[0.5, 2.5, 9000.5])
    for cells in (["6.365", "1.327,5"], ["6,365", "1,327.5"]):
        assert server.predict(model, data={"x0": cells})["predictions"] == [6365, 1327.5]
