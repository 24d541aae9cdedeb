"""The exports, run by the programs they are for, against /predict."""

import itertools
import os
import random
import re
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import onnx
import onnxruntime
import psycopg
import pytest

from fitline.outputs.sql.dates import read_date
from fitline.outputs.sql.levels import look_up_level
from tests.outputs.export_cases import CASES, DAYS, DOUBLE, choice, normal
from tests.outputs.mysql import MySql
from tests.servers import Server

SQL_ERRORS = (sqlite3.Error, psycopg.Error, duckdb.Error)


@dataclass
class Fitted:
    model: dict
    types: dict
    data: dict
    expected: np.ndarray

    def check(self, values):
        np.testing.assert_allclose(np.array(values, float), self.expected, rtol=1e-9, atol=1e-9)


@pytest.fixture(scope="module", params=CASES)
def fitted(request, server):
    case = CASES[request.param]
    data = {name: values for name, (_, values) in case.columns.items()}
    rows = len(next(iter(data.values())))
    y = np.linspace(-3, 9, rows) ** 3 + np.random.default_rng(99).normal(0, 40, rows)
    if case.options.get("loss") == "logistic":
        y = np.where(np.arange(rows) % 3, y > 20, y <= 20)
    if "formula" in case.options:
        model = server.fit(data=data | {"y": (y + 200).tolist()}, **case.options)
    else:
        options = {"target": "y", "features": list(data), **case.options}
        model = server.fit(data=data | {"y": y.tolist()}, **options)
    data = {name: values + case.extra.get(name, []) for name, values in data.items()}
    expected = server.predict(model, data=data)["predictions"]
    assert expected.count(None) == case.nulls
    types = {name: kind for name, (kind, _) in case.columns.items()}
    return Fitted(model, types, data, np.array(expected, float))


def export(server, model, suffix):
    return server.http.get(f"/models/{model['model_id']}/export.{suffix}").raise_for_status()


def select(connection, mark, expression, types, data):
    columns = ", ".join('"' + name.replace('"', '""') + f'" {types[name]}' for name in types)
    cursor = connection.cursor()
    cursor.execute(f"CREATE TEMPORARY TABLE t (position INTEGER, {columns})")
    rows = [(at, *row) for at, row in enumerate(zip(*data.values(), strict=True))]
    cursor.executemany(f"INSERT INTO t VALUES ({', '.join([mark] * len(rows[0]))})", rows)
    found = cursor.execute(f"SELECT {expression} FROM t ORDER BY position").fetchall()
    return [value for (value,) in found]


def in_sqlite(expression, types, data):
    with closing(sqlite3.connect(":memory:")) as connection:
        return select(connection, "?", expression, types, data)


def in_duckdb(expression, types, data):
    with duckdb.connect(config={"threads": 1}) as connection:
        return select(connection, "?", expression, types, data)


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture
def run(request, engine):
    """Evaluates an expression over a table in each database."""

    def in_postgresql(expression, types, data):
        with psycopg.connect(request.getfixturevalue("postgres").url()) as connection:
            return select(connection, "%s", expression, types, data)

    return {"sqlite": in_sqlite, "postgresql": in_postgresql, "duckdb": in_duckdb}[engine]


@pytest.fixture(scope="module")
def mysql():
    with MySql() as database:
        yield database


def test_duckdb_predicts_the_same(server, fitted):
    fitted.check(in_duckdb(export(server, fitted.model, "sql").text, fitted.types, fitted.data))


def test_mysql_refuses_the_expression(server, mysql, fitted):
    """It would read each name as a string, and so as 0."""
    columns = ", ".join(f"1 AS `{name}`" for name in fitted.types)
    assert mysql.run(f"SELECT 7 FROM (SELECT {columns}) AS t").stdout == "7\n"
    expression = export(server, fitted.model, "sql").text
    refused = mysql.run(f"SELECT {expression} FROM (SELECT {columns}) AS t")
    assert refused.stdout == ""
    assert "ERROR 1064" in refused.stderr


def test_sqlite_predicts_the_same(server, fitted):
    fitted.check(in_sqlite(export(server, fitted.model, "sql").text, fitted.types, fitted.data))


@pytest.mark.parametrize(
    "settings", ["", "-c standard_conforming_strings=off -c timezone=America/St_Johns"]
)
def test_postgresql_predicts_the_same(server, postgres, fitted, settings):
    expression = export(server, fitted.model, "sql").text
    with psycopg.connect(postgres.url(), options=f"-c jit=off {settings}") as connection:
        fitted.check(select(connection, "%s", expression, fitted.types, fitted.data))


def compact_as_days(number):
    digits = str(number).removesuffix(".0")
    if not re.fullmatch(r"(19|20)(\d\d){2,6}", digits):
        return None
    try:
        stamp = datetime.strptime(digits + "01000000"[len(digits) - 6 :], "%Y%m%d%H%M%S")
    except ValueError:
        return None
    return stamp.replace(tzinfo=UTC).timestamp() / 86400


def as_number(value, kind):
    if value is None or kind == "number":
        return value
    if not isinstance(value, str):
        return compact_as_days(value)
    value = f"{value}-01" if kind == "date" and len(value) == 7 else value
    stamp = datetime.fromisoformat(value if kind == "date" else f"1970-01-01 {value}")
    seconds = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
    return seconds / (86400 if kind == "date" else 3600)


def test_onnxruntime_predicts_the_same(server, fitted):
    content = export(server, fitted.model, "onnx").content
    onnx.checker.check_model(content, full_check=True)
    kinds = {column["name"]: column["kind"] for column in fitted.model["columns"]}
    feed = {
        name: np.array(["" if value is None else str(value) for value in values], object)
        if kinds[name] == "category"
        else np.array([as_number(value, kinds[name]) for value in values], float)
        for name, values in fitted.data.items()
    }
    if all(values.dtype == float for values in feed.values()):
        feed = {"X": np.column_stack([feed[name] for name in fitted.model["features"]])}
    (values,) = onnxruntime.InferenceSession(content).run(None, feed)
    assert values.dtype == np.float64
    fitted.check(values)


def random_arithmetic(draw, depth):
    """Positive where `a` and `b` are, and undefined for many other values."""
    if depth == 0:
        return draw.choice(["a", "b"])
    forms = ("({} + {})", "({} * {})", "({} / {})", "({})^-1", "({})^1.5", "(1 + ({} > {}))")
    forms += ("sqrt({})", "log1p({})", "(1 + abs(log({})))", "(1 + log10({})^2)", "exp(-{})")
    left, right = random_arithmetic(draw, depth - 1), random_arithmetic(draw, draw.randrange(depth))
    return draw.choice(forms).format(left, right)


def test_random_formulas_predict_the_same(server, run):
    draw = random.Random(0)
    data = {name: [draw.uniform(1.1, 3) for _ in range(30)] for name in "aby"}
    pairs = list(itertools.product([-2.3, -1.0, 0.0, 0.4, 1.0, 7.1, None], repeat=2))
    rows = {"a": [a for a, _ in pairs], "b": [b for _, b in pairs]}
    for _ in range(25):
        formula = f"y ~ a + b + I({random_arithmetic(draw, 3)})"
        model = server.fit(data=data, formula=formula, alpha=0.01)
        expected = np.array(server.predict(model, data=rows)["predictions"], float)
        session = onnxruntime.InferenceSession(export(server, model, "onnx").content)
        for values in (
            run(export(server, model, "sql").text, dict.fromkeys(rows, DOUBLE), rows),
            session.run(None, {"X": np.array(pairs, float)})[0],
        ):
            np.testing.assert_allclose(
                np.array(values, float), expected, 1e-9, 1e-9, err_msg=formula
            )


def test_the_json_form_predicts_identically(server, fitted):
    twin = server.http.post("/models", content=export(server, fitted.model, "json").content)
    predictions = server.predict(twin.raise_for_status().json(), data=fitted.data)["predictions"]
    np.testing.assert_array_equal(np.array(predictions, float), fitted.expected)


def test_sql_on_text_columns_gives_the_number_or_null(server):
    """The sqlite3 shell imports every column of a CSV file as text."""
    data = {
        "a": normal(1),
        "flag": choice(2, [0, 1]),
        "day": [*map(str, DAYS)],
        "zone": choice(3, ["North", "south"]),
    }
    model = server.fit(data=data | {"y": normal(4)}, target="y")
    good = {"a": "1.5", "flag": "TRUE", "day": "2024-02-29T10:30Z", "zone": "  nORTH "}
    bad = [("a", ""), ("a", "1,5"), ("a", "NA"), ("flag", "-"), ("flag", "yes"), ("zone", "")]
    bad += [("day", text) for text in ("01/02/2024", "2024-13-01", "2024-01-01 01:00:00 PM")]
    rows = [good, *(good | {name: text} for name, text in bad)]
    first, *rest = in_sqlite(
        export(server, model, "sql").text,
        dict.fromkeys(good, "TEXT"),
        {name: [row[name] for row in rows] for name in good},
    )
    assert first == pytest.approx(server.predict(model, data=[good])["predictions"][0], rel=1e-9)
    assert rest == [None] * len(bad)


def test_sql_counts_days_as_the_calendar_does(run):
    years = (1, 1600, 1900, 1969, 2000, 2023, 2024, 9999)
    days = [(year, month, day) for year in years for month in range(14) for day in (0, 1, 29, 31)]
    texts = [f"{year:04}-{month:02}-{day:02}" for year, month, day in days]
    texts += ["20-4-01-01", "abcd-01-01", "2024-01-1x"]

    def days_since_1970(text):
        try:
            return (date.fromisoformat(text) - date(1970, 1, 1)).days
        except ValueError:
            return None

    assert run(read_date("day"), {"day": "TEXT"}, {"day": texts}) == [*map(days_since_1970, texts)]


def test_sql_keeps_apart_levels_that_differ_in_case_alone(run):
    expression = look_up_level("code", {"aB3": 1.0, "Ab3": 2.0, "É": 3.0, "é": 4.0}, {"West": 5.0})
    cells = ["aB3", " Ab3", "É", "é", "ab3", "wEST"]
    assert run(expression, {"code": "TEXT"}, {"code": cells}) == [1, 2, 3, 4, None, 5]


@pytest.mark.parametrize(
    ("first", "second", "confused"),
    [
        ("dose", "Dose", {"sqlite", "duckdb"}),
        ("é", "É", set()),
        ("x" * 63 + "a", "x" * 63 + "b", {"postgresql"}),
        ("x" * 62 + "é", "x" * 62 + "北", {"postgresql"}),
        ("x" * 62 + "a", "x" * 62 + "b", set()),
    ],
)
def test_sql_fails_only_where_two_names_are_one(server, run, engine, first, second, confused):
    data = {first: normal(1), second: normal(2)}
    model = server.fit(data=data | {"y": normal(3)}, target="y")
    expression = export(server, model, "sql").text
    if engine in confused:  # Such a database cannot even hold both columns.
        with pytest.raises(SQL_ERRORS, match=r"(?i)ambiguous"):
            run(expression, {first: DOUBLE}, {first: data[first]})
    else:
        expected = server.predict(model, data=data)["predictions"]
        assert run(expression, dict.fromkeys(data, DOUBLE), data) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "values"),
    [("size", normal(1)), ("2020", normal(1)), ("smoker", choice(1, ["smoker", "never"]))],
)
def test_sql_fails_on_a_table_that_lacks_a_column(server, run, name, values):
    """Left to itself, SQLite reads the last two names as a number and a level."""
    model = server.fit(data={name: values, "y": normal(2)}, target="y")
    with pytest.raises(SQL_ERRORS, match=name):
        run(export(server, model, "sql").text, {"other": DOUBLE}, {"other": [1.0]})


def test_sql_is_refused_if_an_absent_column_would_pass_for_a_level(server):
    model = server.fit(data={"a*": choice(1, ["a*", "b"]), "y": normal(2)}, target="y")
    response = server.http.get(f"/models/{model['model_id']}/export.sql")
    assert (response.status_code, response.json()["code"]) == (422, "not_exportable")


@pytest.mark.parametrize("suffix", ["sql", "onnx"])
def test_levels_that_rest_on_a_last_digit_are_refused(server, suffix):
    data = {"dose": choice(1, [1, 3, 7]), "y": normal(2)}
    model = server.fit(data=data, formula="y ~ C(log(dose))")
    response = server.http.get(f"/models/{model['model_id']}/export.{suffix}")
    assert (response.status_code, response.json()["code"]) == (422, "not_exportable")
    assert "C(log(dose))" in response.json()["detail"]


def test_sql_without_functions_has_no_subquery(server):
    """A generated column may hold none."""
    data = {"day": [*map(str, DAYS)], "zone": choice(1, ["north", "south"]), "a": normal(2)}
    model = server.fit(data=data | {"y": normal(3)}, target="y", degree=3, interactions=True)
    assert "SELECT" not in export(server, model, "sql").text


def in_onnxruntime(server, model, numbers):
    session = onnxruntime.InferenceSession(export(server, model, "onnx").content)
    return session.run(None, {"X": np.array(numbers, float)[:, None]})[0].tolist()


def test_a_percentage_goes_in_as_percent_points(server):
    model = server.fit(data={"rate": ["10%", "20%", "40%"], "y": [21, 41, 81]}, target="y")
    expression = export(server, model, "sql").text
    assert in_sqlite(expression, {"rate": DOUBLE}, {"rate": [12.5]}) == pytest.approx([26])
    assert in_onnxruntime(server, model, [12.5]) == pytest.approx([26])


def test_a_date_comes_out_as_days(server):
    data = {"week": [0, 1, 3], "due": ["1970-01-11", "1970-01-18", "1970-02-01"]}
    model = server.fit(data=data, target="due")
    expression = export(server, model, "sql").text
    assert in_sqlite(expression, {"week": DOUBLE}, {"week": [2]}) == pytest.approx([24])
    assert in_onnxruntime(server, model, [2]) == pytest.approx([24])


def test_onnx_without_its_extra_names_the_extra(tmp_path):
    (tmp_path / "onnx.py").write_text("raise ImportError")
    with Server(env={"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}) as server:
        server.fit(X=[1, 2, 3], y=[2, 4, 7], name="line")
        response = server.http.get("/models/line/export.onnx")
    assert (response.status_code, response.json()["code"]) == (501, "missing_extra")
    assert "fitline[onnx]" in response.json()["detail"]
