"""POST /predict and /evaluate."""

import csv
import io
import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from tests.fitting import codes

READERS = {
    "application/vnd.apache.parquet": pl.read_parquet,
    "application/vnd.apache.arrow.file": pl.read_ipc,
    "application/vnd.apache.arrow.stream": pl.read_ipc_stream,
}


@pytest.fixture(scope="module")
def plane(server):
    """y = 1 + 2a + 3b, on the square from 0 to 10."""
    return server.fit(
        X=[[0, 0], [10, 0], [0, 10], [10, 10]], y=[1, 21, 31, 51], feature_names=["a", "b"]
    )


@pytest.mark.parametrize(
    "rows",
    [
        {"X": [1, 2]},
        {"X": [[1, 2]]},
        {"X": ["1", "2"]},
        {"X": [2, 1], "feature_names": ["b", "a"]},
        {"data": [{"other": "x", " B": 2, "a": 1}]},
        {"data": {"b": [2], "a": [1]}},
        {"content": "b;a\n2;1,0\n"},
        {"content": "1,2"},
        {"content": '{"a": 1, "b": 2}'},
        {"content": "[[1, 2]]"},
    ],
    ids=str,
)
def test_one_row_in_each_form(server, plane, rows):
    assert server.predict(plane, **rows) == {
        "model_id": plane["model_id"],
        "predictions": [9],
        "warnings": [],
    }


@pytest.mark.parametrize("first", [7, 10**15, 2**53 + 1])
def test_one_record_of_numbers_and_text_keeps_its_whole_numbers(server, first):
    records = [
        {"shop": first + shop, "zone": zone, "x": x, "y": 10 * shop + 3 * (zone == "b") + x}
        for shop in range(3)
        for zone in "ab"
        for x in (0, 1.5, 4)
    ]
    model = server.fit(data=records, target="y", categorical=["shop"])
    for record in records:
        assert server.predict(model, data=[record])["predictions"] == pytest.approx(
            [record["y"]], abs=1e-9
        )


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ({"X": [1, 2, 3]}, "takes 2 values"),
        ({"X": [[1, 2, 3]]}, "rows of 3"),
        ({"data": [{"a": 1, "bb": 2}]}, "no column 'b'"),
        ({"X": [1, 2], "interval": 95}, "less than 1"),
        ({"X": [1, 2], "model_id": None}, "which model"),
    ],
    ids=str,
)
def test_refusals(server, plane, rows, says):
    assert says in server.refuse("/predict", **{"model_id": plane["model_id"]} | rows)["detail"]


def test_rows_without_a_prediction_keep_their_place(server, plane):
    rows = [[1, 2], [None, 2], [1, "x"], [1e308, 1e308], [float("inf"), 1], [11, 0]]
    reply = server.predict(plane, json.dumps({"X": rows}))
    assert reply["predictions"] == [9, None, None, None, None, 23]
    assert {w["code"]: (w["rows"], w["columns"]) for w in reply["warnings"]} == {
        "missing_value": ([1], ["a"]),
        "unreadable_value": ([2], ["b"]),
        "overflow": ([3, 4], ["a", "b"]),
        "extrapolation": ([5], ["a"]),
    }


def test_an_empty_line_of_a_single_column_is_a_row(server):
    model = server.fit(X=[0, 5, 9], y=[0, 10, 18])
    assert server.predict(model, "x0\n1\n\n3\n\n")["predictions"] == [2, None, 6]


def test_a_row_of_empty_cells_keeps_its_place(server, plane):
    assert server.predict(plane, "a,b\n1,2\n,\n\n0,0\n,\n")["predictions"] == [9, None, 1]


def test_warnings_stay_small(server, plane):
    reply = server.predict(plane, "a,b\n" + "100,-5\n" * 700_000, interval=0.9)
    assert reply["predictions"] == reply["lower"] == reply["upper"] == [186] * 700_000
    assert reply["warnings"][0]["count"] == 700_000
    assert len(json.dumps(reply["warnings"])) < 1000


def test_no_interval_without_rows_to_spare(server):
    model = server.fit(X=[1, 2], y=[1, 3])
    refusal = server.refuse("/predict", model_id=model["model_id"], X=[1], interval=0.9)
    assert (refusal["code"], "more rows" in refusal["detail"]) == ("no_interval", True)


def table_back(server, model, content, accept):
    response = server.http.post(
        f"/predict?model_id={model['model_id']}", content=content, headers={"Accept": accept}
    )
    assert response.headers["Content-Type"].startswith(accept), response.text
    return response


def test_csv_comes_back_as_written_but_for_formulas(server, plane):
    content = '=id,a,b,prediction\n007,1.50,-2,=1+1\n@x,NA,1,"-1,5"\n -cmd,1,1,+3\n'
    response = table_back(server, plane, content, "text/csv")
    assert list(csv.reader(io.StringIO(response.text))) == [
        ["'=id", "a", "b", "prediction_input", "prediction"],
        ["007", "1.50", "-2", "'=1+1", "-2.0"],
        ["'@x", "NA", "1", "-1,5", ""],
        ["' -cmd", "1", "1", "+3", "6.0"],
    ]
    assert response.headers["Fitline-Warnings"] == "missing_value=1, extrapolation=1"


@pytest.mark.parametrize("accept", READERS)
def test_typed_tables_keep_their_types(server, plane, accept):
    frame = pl.DataFrame(
        {"id": [2**62 + 1], "day": [date(2024, 1, 2)], "code": ["12"], "a": [1], "b": [2.0]}
    )
    frame.write_parquet(file := io.BytesIO())
    back = READERS[accept](table_back(server, plane, file.getvalue(), accept).content)
    assert back.schema == frame.schema | {"prediction": pl.Float64}
    assert back.rows() == [(*frame.row(0), 9)]


def test_text_becomes_numbers_by_the_whole_column(server, plane):
    content = "code,n,a,b\n" + "5,5,1,2\n" * 600_000 + "x,NA,1.5,2\n"
    accept = "application/vnd.apache.parquet"
    back = pl.read_parquet(table_back(server, plane, content, accept).content)
    assert back.dtypes == [pl.String, pl.Int64, pl.Float64, pl.Int64, pl.Float64]
    assert (back.row(0), back.row(-1)) == (("5", 5, 1, 2, 9), ("x", None, 1.5, 2, 10))


def test_evaluate(server, plane):
    random = np.random.default_rng(0)
    x, weights = random.uniform(0, 10, (300_000, 2)), random.uniform(size=300_000)
    predicted = 1 + x @ [2, 3]
    y = predicted + random.normal(size=len(x)) + np.arange(len(x)) / 1e5
    body = {
        "X": [*x.tolist(), [None, 1]],
        "y": [*y.tolist(), 1],
        "sample_weight": [*weights.tolist(), 1],
    }
    reply = server.http.post(f"/models/{plane['model_id']}/evaluate", json=body).json()
    mse, mae, r2 = (
        score(y, predicted, sample_weight=weights)
        for score in (mean_squared_error, mean_absolute_error, r2_score)
    )
    bias = np.average(predicted - y, weights=weights)
    assert reply["metrics"] == pytest.approx(
        {"rows": len(y), "mse": mse, "rmse": mse**0.5, "mae": mae, "r2": r2, "bias": bias},
        rel=1e-10,
    )
    assert codes(reply) == ["missing_values"]


def test_an_unseen_numbered_level_is_quoted_as_a_level(server):
    rows = "account,zone,y\n1,a,1\n2,b,2\n1,b,3\n2,a,5\n1,a,2\n"
    model = server.fit(rows, target="y", categorical="account")
    body = {"model_id": model["model_id"], "data": [{"account": 1730, "zone": "a"}]}
    (warning,) = server.http.post("/predict", json=body).json()["warnings"]
    assert "where 'account' is '1730'" in warning["message"]
