"""The exports, run by the programs they are for, against /predict."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone

import duckdb
import numpy as np
import onnx
import onnxruntime
import psycopg
import pytest

from fitline.outputs.sql_syntax import look_up_level, read_date
from tests.outputs.mysql import MySql
from tests.servers import Server

ROWS = 120
DOUBLE = "DOUBLE PRECISION"
SQL_ERRORS = (sqlite3.Error, psycopg.Error, duckdb.Error)
AWKWARD = [
    "it's",
    'say "hi"',
    "back\\slash",
    "\\'); DROP TABLE t; --",
    "100%",
    "Évry",
    "北京",
    "?x",
]


@dataclass
class Case:
    """`columns` has each one's SQL type and training values; `extra`, more rows to predict."""

    columns: dict
    options: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)
    nulls: int = 0


def normal(seed, mean=0.0, spread=1.0):
    return np.random.default_rng(seed).normal(mean, spread, ROWS).tolist()


def choice(seed, values):
    return [values[at] for at in np.random.default_rng(seed).integers(len(values), size=ROWS)]


def holes(values, step):
    return [None if row % step == 1 else value for row, value in enumerate(values)]


DAYS = [date(1899, 12, 30) + timedelta(607 * row) for row in range(ROWS)]
STAMPS = [
    datetime(2024, 2, 27, tzinfo=timezone(timedelta(minutes=minutes))) + timedelta(hours=1.37 * row)
    for row, minutes in enumerate(choice(0, [0, 330, -210, 60]))
]
CASES = {
    "cubic in years": Case({"year": ("INTEGER", list(range(1905, 2025)))}, {"degree": 3}),
    "large integers": Case(
        {"a": ("INTEGER", choice(1, range(2 * 10**9, 2 * 10**9 + 99))), "b": (DOUBLE, normal(2))},
        {"degree": 3, "interactions": True},
        {"a": [None, 1], "b": [1.0, None]},
        nulls=2,
    ),
    "no intercept": Case({"a": (DOUBLE, normal(1, -50))}, {"fit_intercept": False, "degree": 2}),
    "a weight of zero": Case(
        {"a": (DOUBLE, normal(1))}, {"alpha": 1e6, "l1_ratio": 1}, {"a": [None]}, nulls=1
    ),
    "awkward text": Case(
        {'a "b" \\ c': (DOUBLE, normal(1)), "it's; --": ("TEXT", choice(2, AWKWARD))},
        extra={'a "b" \\ c': [0.5] * 4, "it's; --": ["IT'S", "ÉVRY", "unseen", None]},
        nulls=2,
    ),
    "names like comments": Case(
        {
            name: (DOUBLE, normal(at))
            for at, name in enumerate(["a */", "/* b", "[c]", "d --", "e/"])
        }
    ),
    "names that the graph uses": Case(
        {"prediction": (DOUBLE, normal(1)), "t0": ("TEXT", choice(2, ["İzmir", "Izmir", "ısı"]))}
    ),
    "categories alone": Case(
        {
            "floor": ("INTEGER", choice(1, [-1, 2, 10])),
            "grade": (DOUBLE, choice(2, [1.0, 2.5, 3.0])),
            "lift": ("BOOLEAN", choice(3, [True, False])),
            "town": ("TEXT", ["Rome"] * ROWS),
        },
        {"categorical": ["floor", "grade", "lift", "town"]},
        {"floor": [3, 2], "grade": [1.0, 1.0], "lift": [True, True], "town": ["Rome", "Oslo"]},
        nulls=2,
    ),
    "flags": Case(
        {"lift": ("BOOLEAN", choice(1, [True, False])), "pool": ("INTEGER", choice(2, [0, 1]))},
        {"interactions": True},
        {"lift": [True, None], "pool": [-3, 1]},
        nulls=1,
    ),
    "filled": Case(
        {
            "a": (DOUBLE, holes(normal(1, 30), 7)),
            "b": ("INTEGER", holes(choice(2, range(9)), 5)),
            "zone": ("TEXT", holes(choice(3, ["north", "south", "west"]), 4)),
        },
        {"missing": "mean", "degree": 2, "interactions": True},
        {"a": [None, 30.0], "b": [None, 1], "zone": [None, "east"]},
        nulls=1,
    ),
    "indicators": Case(
        {
            "a": (DOUBLE, holes(normal(1, 30), 3)),
            "b": (DOUBLE, normal(2)),
            "zone": ("TEXT", holes(choice(3, ["north", "south", "west"]), 4)),
        },
        {"degree": 2},
        {"a": [None, 30.0], "b": [None, 1.0], "zone": [None, "east"]},
        nulls=1,
    ),
    "every level": Case(
        {"zone": ("TEXT", choice(3, ["north", "south", "west"]))}, {"fit_intercept": False}
    ),
    "straightened": Case(
        {"a": (DOUBLE, np.linspace(0, 2, ROWS).tolist()), "b": (DOUBLE, holes(normal(2), 9))},
        {"degree": "auto", "interactions": True, "missing": "mean"},
        {"a": [-9.0, -1.0, 2.5, 40.0], "b": [0.0, None, 7.0, -99.0]},
    ),
    "a category with no level": Case(
        {"a": (DOUBLE, normal(1)), "zone": ("TEXT", [None] * ROWS)},
        {"missing": "mean", "categorical": ["zone"]},
        {"a": [1.0], "zone": ["east"]},
        nulls=1,
    ),
    "dates": Case({"day": ("DATE", [*map(str, DAYS)])}, {"degree": 2}, {"day": [None]}, nulls=1),
    "timestamps": Case({"at": ("TIMESTAMPTZ", [stamp.isoformat() for stamp in STAMPS])}),
    "times": Case({"at": ("TIME", [str(stamp.time()) for stamp in STAMPS])}),
    "1,325 terms": Case(
        {f"c{at}": (DOUBLE, normal(at)) for at in range(50)},
        {"degree": 2, "interactions": True, "alpha": 1},
    ),
}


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
    y = (np.linspace(-3, 9, ROWS) ** 3 + normal(99, 0, 40)).tolist()
    model = server.fit(data=data | {"y": y}, target="y", features=list(data), **case.options)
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


def as_number(value, kind):
    if value is None or kind == "number":
        return value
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
    if "category" not in kinds.values():
        feed = {"X": np.column_stack(list(feed.values()))}
    (values,) = onnxruntime.InferenceSession(content).run(None, feed)
    assert values.dtype == np.float64
    fitted.check(values)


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
    expression = look_up_level("code", {"aB3": 1.0, "Ab3": 2.0, "É": 3.0, "é": 4.0})
    cells = ["aB3", " Ab3", "É", "é", "ab3"]
    assert run(expression, {"code": "TEXT"}, {"code": cells}) == [1, 2, 3, 4, None]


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


def test_onnx_without_its_extra_names_the_extra(tmp_path):
    (tmp_path / "onnx.py").write_text("raise ImportError")
    with Server(env={"PYTHONPATH": str(tmp_path)}) as server:
        server.fit(X=[1, 2, 3], y=[2, 4, 7], name="line")
        response = server.http.get("/models/line/export.onnx")
    assert (response.status_code, response.json()["code"]) == (501, "missing_extra")
    assert "fitline[onnx]" in response.json()["detail"]
