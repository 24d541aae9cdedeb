"""The same data gives the same model in every form, however it was saved."""

import gzip
import io
import json
import unicodedata
from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from numpy.testing import assert_allclose
from pyarrow import feather

from tests.fitting import codes, parameters, without_bias

random = np.random.default_rng(0)
ROWS = [
    {
        "day": date(2024, 1, 3) + timedelta(11 * row),
        "zone": ["north", "São Paulo", "south"][row % 3],
        "size": round(random.uniform(30, 200), 2),
        "lift": bool(random.integers(2)),
        "price": round(random.uniform(1000, 9000), 2),
    }
    for row in range(15)
]
DESIGN = [
    [
        1,
        (row["day"] - date(1970, 1, 1)).days,
        row["zone"] == "south",
        row["zone"] == "São Paulo",
        row["size"],
        row["lift"],
    ]
    for row in ROWS
]
EXPECTED = np.linalg.lstsq(np.array(DESIGN, dtype=float), [row["price"] for row in ROWS])[0]
FRAME = pl.DataFrame(ROWS)
RECORDS = json.loads(FRAME.write_json())


def text(separator=",", end="\n", quoted=False, **formats):
    def cell(key, value):
        value = formats.get(key, str)(value)
        return (
            f'"{value}"'
            if quoted
            or (separator.strip(" ") in value and separator.strip(" "))
            or (" " in value and not separator.strip())
            else value
        )

    lines = [separator.join(cell(key, value) for key, value in row.items()) for row in ROWS]
    return end.join([separator.join(ROWS[0]), *lines]) + end


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return written(book.save)


def old_workbook(rows):
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for number, row in enumerate(rows):
        for at, cell in enumerate(row):
            sheet.write(number, at, cell, *([as_date] if isinstance(cell, date) else []))
    return written(book.save)


def parquet(types, **options):
    table = pa.Table.from_pylist(ROWS)
    for name, steps in types.items():
        column = table[name]
        for step in steps:
            column = column.cast(step)
        table = table.set_column(table.column_names.index(name), name, column)
    return written(lambda file: pq.write_table(table, file, **options))


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


CSV = text()
SHEET = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
FORMS = {
    "csv": CSV,
    "tabs": text("\t"),
    "bars": text("|"),
    "aligned": text("   "),
    "space after comma": text(", ", quoted=True),
    "quoted": text(quoted=True),
    "crlf": text(end="\r\n"),
    "old mac": text(end="\r"),
    "doubled carriage returns": text(end="\r\r\n"),
    "no last line end": CSV.rstrip(),
    "decimal commas": text(";", size=european, price=european),
    "decimal commas in quotes": text(size=european, price=european),
    "thousands commas": text(price="{:,.2f}".format),
    "thousands spaces": text(
        ";", size=european, price=lambda v: european(v).replace(".", "\u202f")
    ),
    "units": text(size="{} m2".format, price="${:,.2f}".format),
    "full-width digits": text(size=lambda size: "".join(chr(ord(c) + 0xFEE0) for c in str(size))),
    "exponents": text(size="{:e}".format),
    "padded": text(size=" {} ".format, zone=" {} ".format),
    "day first": text(day="{:%d/%m/%Y}".format),
    "month first": text(day=lambda day: f"{day.month}/{day.day}/{day:%y}"),
    "dotted dates": text(day="{:%d.%m.%Y}".format),
    "month names": text(day="{:%B %d, %Y}".format),
    "short month names": text(day="{:%d-%b-%y}".format),
    "time zones": text(day="{:%Y-%m-%d}T05:30:00+05:30".format),
    "letter case": CSV.replace("price", " PRICE ")
    .replace("north", "North", 1)
    .replace("south", "south.", 1),
    "decomposed accents": CSV.replace("São", unicodedata.normalize("NFD", "São"), 2),
    "title": "House sales\n\nExported,2024-06-01\n" + CSV,
    "padded title": "House sales,,,,\n,,,,\n" + CSV,
    "group names": "When,Where,What,,Result\n" + CSV,
    "comments": "# made up, for tests\n" * 70 + CSV.replace("\n", "\n# note, see above\n", 3),
    "commented header": "# " + CSV,
    "excel's hint": "sep=;\n" + text(";"),
    "empty rows": CSV.replace("\n", "\n\n,,,,\n  \n", 4) + ",,,,\n\n",
    "empty last column": CSV.replace("\n", ",\n"),
    "footnote": CSV + "\nSource: made up\n",
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": text("\t", "\r\n").encode("utf-16"),
    "utf-16 without bom": CSV.encode("utf-16-le"),
    "latin-1": CSV.encode("latin-1"),
    "gzip": gzip.compress(CSV.encode()),
    "records": json.dumps(RECORDS),
    "indented records": json.dumps(RECORDS * 9, indent=2),
    "many records": json.dumps(RECORDS * 900),
    "records under data": json.dumps({"data": RECORDS * 900, "skip_rows": 0}),
    "columns": json.dumps(
        {"data": {key: [row[key] for row in RECORDS * 90] for key in RECORDS[0]}}
    ),
    "bare columns": json.dumps({key: [row[key] for row in RECORDS] for key in RECORDS[0]}),
    "numbers as text": json.dumps(
        [{key: str(value) for key, value in row.items()} for row in RECORDS]
    ),
    "json in utf-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "json lines": FRAME.write_ndjson(),
    "many json lines": FRAME.write_ndjson() * 900,
    "untidy json lines": FRAME.write_ndjson().replace("\n", "\r\n\r\n"),
    "parquet": written(FRAME.write_parquet),
    "parquet with other types": written(
        FRAME.cast(
            {"day": pl.Datetime("ns", "UTC"), "zone": pl.Categorical, "size": pl.Decimal(9, 2)}
        ).write_parquet
    ),
    "arrow": written(FRAME.write_ipc),
    "compressed arrow": written(
        lambda file: FRAME.cast({"zone": pl.Categorical}).write_ipc(file, compression="zstd")
    ),
    "arrow stream": written(FRAME.write_ipc_stream),
    "feather": written(lambda file: feather.write_feather(pa.Table.from_pylist(ROWS), file)),
    "compact dates": text(day="{:%Y%m%d}".format),
    "compact timestamps": text(day="{:%Y%m%d}T013000+0130".format),
    "row of units": CSV.replace("\n", "\nISO,,m2,-,$\n", 1),
    "two rows of units": CSV.replace("\n", "\nUTC,name,10^0 m2,1,$\n,,Avg,,Avg\n", 1),
    "parquet with delta encodings": parquet(
        {}, use_dictionary=False, column_encoding={"zone": "DELTA_BYTE_ARRAY"}
    ),
    "parquet with rare types": parquet(
        {
            "day": [pa.timestamp("ms"), pa.timestamp("ms", "+05:30")],
            "size": [pa.string(), pa.decimal256(50, 2)],
        }
    ),
    "parquet with periods": pd.DataFrame(ROWS)
    .assign(day=[pd.Period(row["day"], "D") for row in ROWS])
    .to_parquet(),
    "xls": old_workbook(SHEET),
    "xlsx with units": workbook([SHEET[0], [None, None, "m2", None, "$"], *SHEET[1:]]),
    "xlsx": workbook(SHEET),
    "untidy xlsx": workbook(
        [["Notes"], ["Made up"]], [[], ["", "House sales"], [], *([None, *row] for row in SHEET)]
    ),
}
NOTICES = {
    "letter case": {"levels_merged"},
    "row of units": {"units_skipped"},
    "two rows of units": {"units_skipped"},
    "xlsx with units": {"units_skipped"},
}


@pytest.mark.parametrize("form", FORMS)
def test_fit_predict_and_evaluate(server, form):
    model = server.fit(FORMS[form], target="price")
    assert model["terms"] == ["day", "zone=south", "zone=São Paulo", "size", "lift"]
    assert set(codes(model)) == NOTICES.get(form, set())
    assert_allclose(parameters(model), EXPECTED, rtol=1e-8)
    clean = model if form in ("units", "compact dates") else server.fit(CSV, target="price")
    predictions = server.predict(clean, FORMS[form])["predictions"]
    if form == "empty rows":  # Those between rows keep their place.
        predictions = [each for each in predictions if each is not None]
    assert_allclose(np.reshape(predictions, (-1, 15)) / (np.array(DESIGN) @ EXPECTED), 1, rtol=1e-9)
    scored = server.http.post(f"/models/{clean['model_id']}/evaluate", content=FORMS[form]).json()
    assert without_bias(scored["metrics"]) == pytest.approx(model["metrics"]["train"], rel=1e-9)


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "xlsx", "records"])
def test_a_form_upload_may_carry_the_options(server, form):
    reply = server.http.post("/fit", files={"file": FORMS[form]}, data={"target": "price"})
    assert_allclose(parameters(reply.json()), EXPECTED, rtol=1e-8)


@pytest.mark.parametrize(
    ("encoding", "size", "price"),
    [
        ("cp1251", "площадь", "цена"),
        ("gbk", "面积", "价格"),
        ("shift_jis", "面積", "価格"),
    ],
)
def test_another_legacy_encoding_is_asked_for(server, encoding, size, price):
    content = f"{size},{price}\n1,3\n2,5\n4,9\n".encode(encoding)
    assert "encoding=" in server.refuse("/fit", content, target=price)["detail"]
    model = server.fit(content, target=price, encoding=encoding)
    assert model["equation"] == f"{price} = 1 + 2*{size}"


@pytest.mark.parametrize("word", ["°C", "año", "Größe", "€", "µg", "é"])
def test_latin_1(server, word):
    assert server.fit(f"{word},y\n1,3\n2,5\n4,9\n".encode("cp1252"), target="y")["terms"] == [word]


def test_two_sheets_that_could_be_the_data(server):
    content = workbook(SHEET, SHEET[:9])
    assert server.refuse("/fit", content, target="price")["code"] == "ambiguous_sheet"
    assert server.fit(content, target="price", sheet="sheet2")["metrics"]["train"]["rows"] == 8


@pytest.mark.parametrize(
    "form",
    [
        "csv",
        "gzip",
        "records",
        "many records",
        "json lines",
        "parquet",
        "compressed arrow",
        "xlsx",
        "xls",
        "parquet with delta encodings",
        "utf-16",
    ],
)
def test_damage_never_gives_a_500(server, form):
    whole = FORMS[form].encode() if isinstance(FORMS[form], str) else FORMS[form]
    chance = np.random.default_rng(1)
    for trial in range(60):
        damaged = bytearray(whole[: chance.integers(len(whole))] if trial % 4 == 0 else whole)
        for at in chance.integers(len(damaged), size=3) if damaged else ():
            damaged[at] = chance.choice([chance.integers(256), *b'"\n,[{\0'])
        reply = server.http.post("/fit?target=price", content=bytes(damaged))
        assert reply.status_code < 500, server.log()[-2500:]
