"""Frames, arrays and lists mean on the server what they meant in Python."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_matrix

from fitline import FitlineError
from tests.fitting import without_bias

Y = [1.0, 2.5, 4.0, 9.0, 1.5, 2.0, 4.5, 7.0]
LONG = 2**62


def twice(*values):
    return [*values, *values]


DAYS = twice(date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 5), None)
DAYS_TEXT = twice("2024-01-31", "2024-02-01", "2024-03-05", "")
MOMENTS = twice(*(datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (1, 5, 23)), None)
MOMENTS_TEXT = twice("2024-01-01T01:00Z", "2024-01-01T05:00Z", "2024-01-01T23:00Z", "")
DURATIONS = twice(timedelta(minutes=90), timedelta(hours=2), timedelta(hours=30), None)
DURATIONS_TEXT = twice("1:30:00", "2:00:00", "30:00:00", "")
NUMBERS, NUMBERS_TEXT = twice(1, 2, 7, None), twice("1", "2", "7", "")
WORDS = twice("north", "south", "Évry", None)
WORDS_TEXT = [word or "" for word in WORDS]
IDS = twice(LONG + 1, LONG + 2, LONG + 3, None)
LONGER_IDS = twice(LONG**2 + 1, LONG**2 + 2, LONG**2 + 3, None)
UUIDS = twice(*(UUID(int=number) for number in (1, 2, 3)), None)


def as_text(values):
    return ["" if value is None else str(value) for value in values]


# Each column, and its cells in a CSV file.
COLUMNS = {
    "pandas floats": (pd.Series(NUMBERS, dtype=float), NUMBERS_TEXT),
    "pandas nullable": (pd.Series(NUMBERS, dtype="Int64"), NUMBERS_TEXT),
    "pandas sparse": (pd.Series(NUMBERS, dtype="Sparse[float]"), NUMBERS_TEXT),
    "pandas half": (pd.Series(NUMBERS, dtype="float16"), NUMBERS_TEXT),
    "pandas mixed": (pd.Series(twice(1, "2", Decimal(7), pd.NA)), NUMBERS_TEXT),
    "pandas truth": (pd.Series(twice(True, False, True, None)), twice("1", "0", "1", "")),
    "pandas text": (pd.Series(WORDS), WORDS_TEXT),
    "pandas arrow text": (pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string())), WORDS_TEXT),
    "pandas category": (pd.Series(WORDS, dtype="category"), WORDS_TEXT),
    "pandas dates": (pd.Series(DAYS), DAYS_TEXT),
    "pandas timestamps": (pd.Series(DAYS, dtype="datetime64[ns]"), DAYS_TEXT),
    "pandas periods": (pd.Series(DAYS, dtype="datetime64[s]").dt.to_period("D"), DAYS_TEXT),
    "pandas zone": (pd.Series(MOMENTS).dt.tz_convert("Asia/Kolkata"), MOMENTS_TEXT),
    "pandas durations": (pd.Series(DURATIONS), DURATIONS_TEXT),
    "pandas ids": (pd.Series(IDS, dtype="Int64"), as_text(IDS)),
    "pandas decimal ids": (pd.Series([each and Decimal(each) for each in IDS]), as_text(IDS)),
    "pandas longer ids": (pd.Series(LONGER_IDS, dtype=object), as_text(LONGER_IDS)),
    "pandas uuids": (pd.Series(UUIDS), as_text(UUIDS)),
    "polars numbers": (pl.Series(NUMBERS), NUMBERS_TEXT),
    "polars text": (pl.Series(WORDS), WORDS_TEXT),
    "polars category": (pl.Series(WORDS, dtype=pl.Categorical), WORDS_TEXT),
    "polars dates": (pl.Series(DAYS), DAYS_TEXT),
    "polars zone": (pl.Series(MOMENTS).dt.convert_time_zone("Asia/Tokyo"), MOMENTS_TEXT),
    "polars durations": (pl.Series(DURATIONS), DURATIONS_TEXT),
    "polars ids": (pl.Series(IDS), as_text(IDS)),
    "polars longer ids": (pl.Series(LONGER_IDS, dtype=pl.Int128), as_text(LONGER_IDS)),
    "numpy timestamps": (np.array(DAYS, "datetime64[ns]"), DAYS_TEXT),
    "numpy durations": (np.array(DURATIONS, "timedelta64[ns]"), DURATIONS_TEXT),
    "numpy masked": (np.ma.masked_equal(twice(1, 2, 7, 3), 3), NUMBERS_TEXT),
    "list of moments": (MOMENTS, MOMENTS_TEXT),
    "list of ids": (IDS, as_text(IDS)),
}


def forms_of(column):
    """The table of this column and Y, in each form that can hold it."""
    columns = {"x": column, "y": Y}
    yield columns
    if isinstance(column, pd.Series):
        yield pd.DataFrame(columns)
        yield pd.DataFrame(columns).to_dict("records")
        yield pd.DataFrame(columns).to_dict()
    if isinstance(column, pl.Series):
        yield pl.DataFrame(columns)
        yield pl.LazyFrame(columns)


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_means_what_its_csv_does(server, client, kind):
    column, cells = COLUMNS[kind]
    csv = "x,y\n" + "".join(f"{cell},{y}\n" for cell, y in zip(cells, Y, strict=True))
    options = {"target": "y", "categorical": ["x"] if kind.endswith("ids") else []}
    expected = server.fit(csv.encode(), **options)
    predictions = server.predict(expected, csv.encode())["predictions"]
    assert expected["metrics"]["train"]["rows"] == 6
    for rows in forms_of(column):
        model = client.fit(rows, **options)
        assert model.terms == expected["terms"]
        assert model.coefficients == pytest.approx(expected["coefficients"])
        assert client.predict(expected["model_id"], rows).predictions == pytest.approx(predictions)


@pytest.mark.parametrize(
    ("column", "terms"),
    [
        (pd.Categorical(twice(3, 1, 2, 2)), ["x=2", "x=3"]),
        (pd.Categorical(twice(*"lmhh"), list("lmh"), ordered=True), ["x=m", "x=h"]),
        (pl.Series(twice(*"lmhh"), dtype=pl.Enum(list("lmh"))), ["x=m", "x=h"]),
        (pd.cut(twice(1, 7, 7, 20), [0, 5, 10, 50]), ["x=(5, 10]", "x=(10, 50]"]),
        (pd.Categorical(twice("AS", "EU", "NA", "NA")), ["x=EU", "x=NA"]),
    ],
)
def test_a_category_stays_one_and_keeps_its_order(client, column, terms):
    library = pl if isinstance(column, pl.Series) else pd
    frame = library.DataFrame({"x": column, "y": Y})
    model = client.fit(frame, target="y")
    assert model.terms == terms
    assert None not in client.predict(model, frame).predictions


@pytest.fixture
def daily():
    """y = 2x + the day's number, in shuffled rows whose index is the day."""
    random = np.random.default_rng(0)
    days, x = random.permutation(20), random.normal(size=20)
    index = pd.Index(np.datetime64("2024-01-01") + days, name="day")
    return pd.DataFrame({"x": x, "y": 2 * x + days}, index)


def test_an_index_is_not_a_feature(client, daily):
    unnamed, levels = daily.rename_axis(None), daily.set_index(daily.x.rename("z"), append=True)
    for frame in (daily, unnamed, levels, daily.reset_index(drop=True)[::2]):
        assert client.fit(frame, target="y", name="day").features == ["x"]
    assert client.fit(daily.set_index("x", drop=False), target="y").features == ["x"]


@pytest.mark.parametrize("options", [{"formula": "y~x+day"}, {"features": ["x", "day"]}])
def test_an_index_is_a_column_once_it_is_named(client, daily, options):
    model = client.fit(daily, target="y", **options)
    assert model.coefficients == pytest.approx([2, 1])
    assert client.predict(model, daily).predictions == pytest.approx(daily.y.tolist())


def test_an_index_can_order_the_rows(client, daily):
    options = {"target": "y", "order_by": "day", "test_size": 0.25}
    assert (
        client.fit(daily, **options).metrics == client.fit(daily.reset_index(), **options).metrics
    )


def test_y_goes_with_a_frame(client, daily):
    slope = np.polyfit(daily.x, daily.y, 1)[0]
    model = client.fit(daily[["x"]], daily.y.rename("sales"))
    assert (model.target, model.coefficients) == ("sales", pytest.approx([slope]))
    for x, y in [(daily.x, daily.y.to_numpy()), (pl.DataFrame({"x": daily.x.tolist()}), daily.y)]:
        assert without_bias(client.evaluate(model, x, y).metrics) == pytest.approx(
            model.metrics["train"]
        )
        assert client.append(model, x, y).coefficients == pytest.approx([slope])


def test_a_column_of_other_objects_is_text_and_does_not_stop_a_fit(client, daily):
    model = client.fit(daily.assign(shape=[object() for _ in daily.x]), target="y")
    assert (model.features, model.warnings[0]["columns"]) == (["x"], ["shape"])


def test_what_cannot_be_meant_is_refused(client, daily):
    for rows, options, said in [
        (daily[["x"]], {"y": daily.y.sort_index()}, "different indexes"),
        (daily[["x"]], {"y": [1, 2]}, "20 rows"),
        (daily[["x"]], {"y": daily[["y"]]}, "must be flat"),
        (daily, {"y": daily.y}, "already has"),
        (daily, {"target": "y", "sample_weight": daily.x}, "weight_column"),
        (b"x\n1\n", {"y": [1]}, "`target`"),
        (daily.assign(x=1j), {"target": "y"}, "complex"),
        (daily[["x", "x", "y"]], {"target": "y"}, "both called"),
        (daily[:0], {"target": "y"}, "no_rows"),
        (pd.DataFrame(), {"target": "y"}, "no_rows"),
        (daily, {"target": "\ud800"}, "invalid_argument"),
        (np.array([1, 2, np.inf, 4]), {"y": [1, 2, 3, 4]}, "inf"),
        ([1, 2, 3, 4], {"y": [1, 2, -np.inf, 4]}, "inf"),
    ]:
        with pytest.raises(FitlineError, match=said):
            client.fit(rows, **options)


def test_a_large_frame_goes_in_batches_through_a_scratch_file(client, monkeypatch):
    monkeypatch.setattr("fitline.client.frames._BATCH_BYTES", 1000)
    monkeypatch.setattr("fitline.client.rows._IN_MEMORY_BYTES", 1000)
    frame = pd.DataFrame({"x": np.arange(3000), "zone": pd.Categorical(list("abc") * 1000)})
    y = 2 * frame.x + 5 * (frame.zone == "c")
    assert client.predict(client.fit(frame, y), frame).predictions == pytest.approx(
        y.tolist(), abs=1e-6
    )


def test_arrays_take_weights_and_names_and_match_a_frames_model_by_position(client):
    random = np.random.default_rng(1)
    x, y, weights = random.normal(size=(30, 2)), random.normal(size=30), random.uniform(1, 2, 30)
    root = np.sqrt(weights)
    expected = np.linalg.lstsq(np.c_[np.ones(30), x] * root[:, None], y * root)[0]
    model = client.fit(x, y, sample_weight=weights, feature_names=["a", "b"])
    assert [model.intercept, *model.coefficients] == pytest.approx(expected)
    records = np.rec.fromarrays([x[:, 1], x[:, 0]], names="b,a")
    table = pa.table({"b": x[:, 1], "a": x[:, 0]})
    for rows in (x, x.tolist(), map(tuple, x), csr_matrix(x), records, table):
        predictions = client.predict(model, rows).predictions
        assert predictions == pytest.approx(expected[0] + x @ expected[1:])


@pytest.fixture(scope="module")
def difference(client):
    return client.fit([[0, 0], [1, 0], [0, 1], [2, 1]], [0, 1, -1, 1])


@given(
    x=st.sampled_from(["<f8", ">f8", "f4", "f2", "g", "i1", ">i4", "u2", "?"]).flatmap(
        lambda dtype: arrays(int, (5, 2), elements=st.integers(0, 100)).map(
            lambda x: x.astype(dtype)
        )
    ),
    layout=st.sampled_from([np.asarray, np.asfortranarray, np.flipud, np.ma.array]),
)
def test_an_array_of_any_type_and_layout_keeps_its_numbers(client, difference, x, layout):
    numbers = np.array(layout(x), float)
    predictions = client.predict(difference, layout(x)).predictions
    assert predictions == pytest.approx(numbers[:, 0] - numbers[:, 1], abs=1e-6)
