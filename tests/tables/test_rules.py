"""The reader's rules: each gives the clean table's result, and is replayed after the fit."""

import io
import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fitline.tables.cells.levels import LevelIndex
from tests.fitting import codes

EPOCH = date(1970, 1, 1)
TEMPERATURES = [20.6, 27.4, 24.4, 10.6, 12.5, 26.8, 5.1, 25.5]


def table(cells, name="a", y=None):
    y = y or [row * row % 7 for row in range(len(cells))]
    return "\n".join([f"{name},y", *(f'"{a}",{b}' for a, b in zip(cells, y, strict=True))])


def first(model):
    return model["columns"][0]


def extent(model):
    return [first(model)["low"], first(model)["high"]]


def rows_used(model):
    return model["metrics"]["train"]["rows"]


def post(server, model, action, content, **options):
    path = f"/models/{model['model_id']}/{action}"
    return server.http.post(path, content=content, params=options).json()


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "found", [[-999], [-99.99], [9999], [-200, -200], [-9, -9], [99, 99], [-999, -9999, 999.9]]
)
def test_codes_are_missing_at_fit_and_after_it(server, found):
    real = [value / 4 for value in TEMPERATURES]
    content = table(real + found, y=real + [1] * len(found))
    model = server.fit(content, target="y", missing="drop")
    assert (extent(model), rows_used(model)) == ([min(real), max(real)], 8)
    assert "missing_codes" in codes(model)
    assert server.predict(model, X=[found[0], 2])["predictions"] == pytest.approx([None, 2])
    assert post(server, model, "evaluate", content)["metrics"]["rows"] == 8
    assert rows_used(post(server, model, "rows", content)) == 16
    assert rows_used(server.fit(X=real + found, y=real + [1] * len(found), missing="drop")) == 8


@pytest.mark.parametrize(
    "cells",
    [
        [-999, -640, -20, 150, 480, 999],
        [-99, 0, 99],
        [1, 2, 3, 4, 5, 99],
        [149, 179, 199, 999],
        [-200, *TEMPERATURES],
        [-200, 0, 200, 400, 600, 800, 1000] * 2,
        [-100, -100, *TEMPERATURES],
        [-99, -75, -70, -66, -64, -60],
    ],
)
def test_real_values_are_no_codes(server, cells):
    assert extent(server.fit(table(cells), target="y")) == [min(cells), max(cells)]


def test_a_doubtful_code_is_settled_by_another_column_or_by_the_user(server):
    wide = [-200, -200, *range(600, 2100, 50)]
    assert "na_values=-200" in server.refuse("/fit", table(wide), target="y")["detail"]
    assert extent(server.fit(table(wide), target="y", na_values=-200)) == [600, 2050]
    assert extent(server.fit(table(wide), target="y", na_values="NA")) == [-200, 2050]
    narrow = [*range(30), -200, -200]
    assert rows_used(server.fit(table(wide, y=narrow), target="y", missing="drop")) == 28


def test_a_code_that_the_fit_never_saw_does_not_slip_into_an_append(server):
    model = server.fit(table(TEMPERATURES), target="y")
    assert post(server, model, "rows", "a,y\n-999,1\n")["code"] == "ambiguous_code"
    assert rows_used(post(server, model, "rows", "a,y\n-999,1\n5,2\n", na_values=-999)) == 9


def test_na_values_replace_the_usual_words_and_are_replayed(server):
    content = "z,a,y\nNA,1,1\nNA,2,2\nEU,4,4\nEU,3,3\nx,5,0\nEU,x,0\nEU,0.0,9\nEU,,9\n"
    model = server.fit(content, target="y", na_values=["x", "0"], missing="drop")
    assert (first(model)["levels"], rows_used(model)) == (["EU", "NA"], 4)
    reply = server.predict(model, "z,a\nNA,7\nx,1\nEU,0\nEU,x\n")
    assert reply["predictions"] == pytest.approx([7, None, None, None])
    assert "unreadable_value" not in codes(reply)
    assert server.refuse("/fit", "a,y\n1,1\n2,2\nNA,3\n", target="y", na_values="")["value"] == "NA"
    arrays = server.fit(X=[1, 2, 3, 0, 5], y=[1, 2, 3, 9, 5], na_values=[0], missing="drop")
    assert rows_used(arrays) == 4


def test_a_declared_category_has_na_as_a_level_and_is_never_free_text(server):
    content = "z,a,y\nNA,1,1\nNA,2,2\nEU,4,4\nEU,3,3\nEU,NA,0\n"
    model = server.fit(content, target="y", categorical="z", missing="drop")
    assert (first(model)["levels"], rows_used(model)) == (["EU", "NA"], 4)
    assert server.predict(model, "z,a\nNA,7\nEU,NA\n")["predictions"] == pytest.approx([7, None])
    own = parquet(z=pa.array(["NA", "b", "c", "d"]).dictionary_encode(), y=[1, 2, 3, 5])
    assert first(server.fit(own, target="y"))["levels"] == ["b", "c", "d", "NA"]


@pytest.mark.parametrize(
    ("cells", "option", "levels"),
    [
        (["north", "north", "North", "NORTH", "south"], "auto", ["north", "south"]),
        (["AA", "Aa", "aa"], "auto", ["AA", "Aa", "aa"]),
        (["aB3", "Ab3", "ab3", "xy1"], "auto", ["Ab3", "aB3", "ab3", "xy1"]),
        (["aB3", "Ab3", "new york", "New York"], "auto", ["Ab3", "aB3", "New York"]),
        (["a", "A", "b"], "keep", ["A", "a", "b"]),
        (["aB3", "Ab3", "b"], "fold", ["Ab3", "b"]),
    ],
)
def test_letter_case(server, cells, option, levels):
    model = server.fit(table(cells * 3), target="y", level_case=option)
    assert first(model)["levels"] == levels
    assert ("levels_merged" in codes(model)) == (len(levels) < len(set(cells)))
    assert first(post(server, model, "rows", table(cells[::-1])))["levels"] == levels


def test_levels_that_differ_by_case_predict_apart(server):
    model = server.fit(table(["AA", "Aa", "aa"] * 2, y=[1, 2, 4] * 2), target="y")
    predictions = server.predict(model, data={"a": ["aa", "Aa", "AA", "aA"]})["predictions"]
    assert predictions == pytest.approx([4, 2, 1, None])


def test_a_flattened_spelling_finds_the_only_level_that_it_can_mean():
    index = LevelIndex(["McDonald", "aB3", "Ab3", "north", "xy1"], "words")
    spellings = ["MCDONALD", "McDonald", "aB3", "Ab3", "North.", "nOrth", "AB3x", "xY1"]
    assert [index.position(each) for each in spellings] == [0, 0, 1, 2, 3, 3, None, None]


def test_codes_with_leading_zeros_are_levels(server):
    content = "zip,y\n" + "01730,1\n10027,5\n" * 2
    model = server.fit(content, target="y")
    assert first(model)["levels"] == ["01730", "10027"]
    assert server.predict(model, data={"zip": [1730, 10027]})["predictions"] == [1, 5]
    assert extent(server.fit(table(["001", "045", "365"], "day_of_year"), target="y")) == [1, 365]
    assert server.fit("a,y\n1,010\n2,020\n3,030\n", target="y")["coefficients"] == [10]


@pytest.mark.parametrize(
    ("name", "layout"),
    [("a", "%Y%m%d"), ("a", "%Y%m%d%H%M%S"), ("a", "%Y%m%dT%H%M%SZ"), ("month", "%Y%m")],
)
def test_compact_dates(server, name, layout):
    days = [date(2023, 11, 1), date(2023, 12, 1), date(2024, 1, 1)]
    cells, y = [day.strftime(layout) for day in days], [(day - EPOCH).days for day in days]
    model = server.fit(table(cells, name, y), target="y")
    assert (first(model)["kind"], extent(model)) == ("date", [y[0], y[-1]])
    sent = [int(cells[1]) if cells[1].isdigit() else cells[1], "2024-01-01", 20231301]
    assert server.predict(model, data={name: sent})["predictions"] == pytest.approx([*y[1:], None])


def test_numbers_that_are_not_all_dates_stay_numbers(server):
    for cells in ([20231105, 20231106, 20231199], [202301, 202302, 202303]):
        assert extent(server.fit(table(cells), target="y")) == [cells[0], cells[-1]]


@pytest.mark.parametrize("frequency", ["M", "Q", "W", "W-WED", "D", "h"])
def test_periods(server, frequency):
    periods = pd.period_range("2023-11-05", periods=4, freq=frequency)
    days = list((periods.start_time - pd.Timestamp(0)) / pd.Timedelta(days=1))
    frame = pd.DataFrame({"a": periods, "y": [1, 2, 4, 3]})
    for content in (frame.to_parquet(), frame.to_csv(index=False)):
        assert extent(server.fit(content, target="y")) == pytest.approx([days[0], days[-1]])


@pytest.mark.parametrize(
    ("name", "years"),
    [("a", range(1931, 2004, 6)), ("born", range(1938, 1949)), ("a", range(2030, 2046))],
)
def test_two_digit_years_stay_together(server, name, years):
    born = [date(year, 3, 25) for year in years]
    cells, days = [f"{day:%d/%m/%y}" for day in born], [(day - EPOCH).days for day in born]
    model = server.fit(table(cells, name, days), target="y")
    assert extent(model) == [days[0], days[-1]]
    assert server.predict(model, data={name: cells[:1]})["predictions"] == pytest.approx(days[:1])


@pytest.mark.parametrize(
    "cells",
    [
        ["($1,542.96)", "$20.00", "$ -"],
        ["$(1,542.96)", "20", "$0"],
        ["(1542.96)", "20", "0"],
        ["1.542,96-", "20,00", "0"],
        ["(1.542,96 €)", "20,00 €", "0 €"],
    ],
)
def test_accountants_negatives(server, cells):
    model = server.fit(table(cells, y=[-1542.96, 20, 0]), target="y")
    assert (extent(model), rows_used(model)) == ([-1542.96, 20], 3)


@pytest.mark.parametrize(
    ("fitted", "sent", "expected"),
    [
        ([5, 12, 30], [0.114, 0.2], [11.4, 20]),
        ([5, 12, 30], [11.4, 80], [11.4, 80]),
        ([5, 12, 30], ["0.5%", 0.2], [0.5, 20]),
        ([0.2, 0.5, 0.9], [0.4], [0.4]),
        ([0, 40, 100], [0.5, 0], [None, 0]),
    ],
)
def test_bare_numbers_for_a_column_of_percentages(server, fitted, sent, expected):
    model = server.fit(table([f"{value}%" for value in fitted], y=fitted), target="y")
    predictions = server.predict(model, data={"a": sent})["predictions"]
    assert predictions == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("row", ["n,pending,pending", ",<5,<5", "s,1,pending"])
def test_a_first_row_with_words_is_not_taken_for_units(server, row):
    content = f"z,a,y\n{row}\nn,1,2\ns,2,5\nn,3,6\ns,4,7\n"
    assert server.refuse("/fit", content, target="y")["row"] == 0


def test_merged_cells_fill_their_rows(server):
    book = openpyxl.Workbook()
    rows = [["Yields"], ["farm", "y"], ["a", 1], [None, 3], ["b", 7], [None, 8], [None, 9]]
    for number, row in enumerate(rows, 2):
        for at, cell in enumerate(row, 2):
            book.active.cell(number, at, cell)
    for cells in ("B2:C2", "B4:B5", "B6:B8"):
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    assert server.fit(file.getvalue(), target="y")["equation"] == "y = 2 + 6*[farm=b]"


EAST, WEST = "East,1,3\nEast,2,5\nEast,4,9\n", "West,3,7\nWest,8,17\n"


@pytest.mark.parametrize(
    "rows",
    [
        f"{EAST}East Total,7,17\n{WEST}West Total,11,24\nGrand Total,18,41\n",
        f"Total,18,41\nTotal East,7,17\n{EAST}Total West,11,24\n{WEST}",
        f"{EAST}Subtotal,,17\n{WEST}Subtotal,,24\n",
        f"{EAST}{WEST}Summe,18,8.2\n",
    ],
)
@pytest.mark.parametrize("features", [["a"], ["z", "a"]])
def test_totals_are_left_out(server, rows, features):
    content = f"z,a,y\n{rows}"
    model = server.fit(content, target="y", features=features)
    assert (rows_used(model), codes(model)) == (5, ["totals_left_out"])
    assert model["coefficients"][-1] == pytest.approx(2)
    assert post(server, model, "evaluate", content)["metrics"]["rows"] == 5
    assert rows_used(post(server, model, "rows", content)) == 10
    strict = server.fit(content, target="y", features=features, missing="error")
    assert post(server, strict, "rows", content)["code"] == "totals_row"


def test_a_total_leaves_no_trace_on_the_kinds_of_columns(server):
    content = "id,year,y\n1,2020,3\n2,2021,5\n3,2023,9\nTotal,Total,17\n"
    assert server.fit(content, target="y")["equation"] == "y = -4037 + 2*year"


def test_a_brand_called_total_is_data(server):
    brands = ["Shell", "Total", "Esso", "Colgate Total"] * 6
    assert rows_used(server.fit(table(brands), target="y")) == 24


def test_exclude(server):
    data = {"id": [1, 2, 3, 4], "a": [1, 5, 2, 8], "b": [3, 1, 1, 0], "y": [1, 2, 4, 3]}
    assert server.fit(data=data, target="y", exclude=["B"])["features"] == ["a"]
    assert server.refuse("/fit", data=data, target="y", exclude=["c"])["column"] == "c"
    assert server.fit(X=[[1, 5], [2, 3], [4, 4]], y=[1, 2, 3], exclude=["x0"])["features"] == ["x1"]


def test_a_zip_archive_is_named(server):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("sales.csv", "a,y\n1,2\n")
    assert "zip archive of 'sales.csv'" in server.refuse("/fit", file.getvalue())["detail"]


@pytest.mark.parametrize(
    "dates",
    [
        pa.array([0, 1, 2, 2**31 - 1], pa.date32()),
        pa.array([0, 1, 2, 2_932_897], pa.date32()),
        pa.array([0, 86_400_000, 172_800_000, -(2**62)], pa.timestamp("ms", "+05:30")),
    ],
)
def test_dates_past_the_calendar(server, dates):
    content = parquet(a=dates, b=[1, 2, 4, 3], y=[0, 1, 2, 3])
    assert server.refuse("/fit", content, target="y")["row"] == 3
    assert rows_used(server.fit(content, target="y", features="b")) == 4
    model = server.fit(parquet(a=dates[:3], y=[0, 1, 2]), target="y")
    reply = server.predict(model, content)
    assert (reply["predictions"], codes(reply)) == ([0, 1, 2, None], ["unreadable_value"])
    for media, read in {"text/csv": pl.read_csv, "application/parquet": pl.read_parquet}.items():
        path = f"/predict?model_id={model['model_id']}"
        back = server.http.post(path, content=content, headers={"Accept": media}).content
        assert read(back)["prediction"].to_list() == [0, 1, 2, None]


def test_a_category_that_is_not_utf8_is_refused(server):
    content = parquet(a=pa.array([b"\xff\xfe", b"b", b"b"]).view(pa.string()), y=[1, 2, 3])
    model = server.fit(table(["b", "c"] * 2), target="y")
    server.refuse("/fit", content, 400, target="y")
    server.refuse("/predict", content, 400, model_id=model["model_id"])


@pytest.mark.parametrize("head", ["", '"a","y"\n', "a,y\n" + "1,2\n" * 100])
@pytest.mark.parametrize(("size", "limit"), [(13, "max_columns"), (18, "max_buffered_bytes")])
def test_a_row_of_commas_is_refused_before_it_is_split(server, head, size, limit):
    reply = server.http.post("/fit?target=y", content=head + "," * (size << 20))
    assert reply.json()["limit"] == limit


@pytest.mark.parametrize("rows", [40, 40_000])
def test_long_ids_stay_apart_and_truth_is_no_number(server, rows):
    ids, y = [2**53 + row % 4 for row in range(rows)], np.arange(rows) % 3
    records = [{"a": a, "y": b} for a, b in zip(ids, y.tolist(), strict=True)]
    replies = [
        server.fit(data=records, target="y", categorical=["a"]),
        server.fit(data={"a": ids, "y": y.tolist()}, target="y", categorical=["a"]),
        server.fit("\n".join(map(json.dumps, records)), target="y", categorical="a"),
        server.fit(X=ids, y=y.tolist(), categorical=["x0"]),
    ]
    assert [first(reply)["levels"] for reply in replies] == [list(map(str, ids[:4]))] * 4
    records[-1]["y"] = True
    assert server.refuse("/fit", data=records, target="y")["value"] == "true"
