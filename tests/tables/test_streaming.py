"""Inputs of many blocks: late surprises, bounded memory and scratch files."""

import io
import json
import socket
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from numpy.testing import assert_allclose

from tests.fitting import parameters
from tests.servers import Server, wait_until

ROWS = 600_000


def long_file(usual, last, separator=","):
    """Its column `a` has `usual` cells up to the last row. It is several blocks long."""
    cycle = "".join(
        f"{cell}{separator}{row}{separator}{'x' * 12}\n" for row, cell in enumerate(usual)
    )
    body = cycle * (ROWS // len(usual))
    return f"a{separator}y{separator}pad\n{body}{last}{separator}0{separator}x\n"


@pytest.mark.parametrize(
    ("usual", "last", "separator", "extent"),
    [
        (["1", "2"], "2.5", ",", [1, 2.5]),
        (["1", "2"], "2,5", ";", [1, 2.5]),
        (["1", "2"], " 2.5 ", ",", [1, 2.5]),
        (["1.234", "2"], "1.234,5", ";", [2, 1234.5]),
        (['"1,234"', "2"], '"1,234,567"', ",", [2, 1234567]),
        (["01/02/1970", "01/01/1970"], "13/01/1970", ",", [0, 31]),
        (["01/02/1970", "01/01/1970"], "01/13/1970", ",", [0, 12]),
        (["", "NA"], "7", ",", [7, 7]),
    ],
)
def test_the_last_row_settles_the_column(server, usual, last, separator, extent):
    column = server.fit(long_file(usual, last, separator), target="y", features="a")["columns"][0]
    assert [column["low"], column["high"]] == extent


def test_a_late_stray_is_named(server):
    problem = server.refuse("/fit", long_file(["1", "2"], "oops"), target="y", features="a")
    assert f"row {ROWS + 1} (line {ROWS + 2}) has 'oops'" in problem["detail"]


def test_a_late_accent_and_line_breaks_in_quotes(server):
    content = long_file(['"two\nlines"', "b"], "café").encode("cp1252")
    model = server.fit(content, target="y", features="a")
    assert model["columns"][0]["levels"] == ["b", "café", "two\nlines"]
    assert model["metrics"]["train"]["rows"] == ROWS + 1


def test_utf8_cut_by_the_end_of_a_block(server):
    for shift in range(3):
        content = f"a,y{' ' * shift}\n" + f"{'价' * 99},1\n{'格' * 99},2\n" * 8000
        assert server.fit(content, target="y")["terms"] == [f"a={'格' * 99}"]


@pytest.mark.parametrize("lines", [False, True])
def test_a_late_float_and_a_late_key_in_records(server, lines):
    records = [{"a": row % 2, "y": row % 3} for row in range(250_000)]
    records += [{"y": row % 3, "b": row % 5, "a": 2.5} for row in range(50_000)]
    content = "\n".join(map(json.dumps, records)) if lines else json.dumps(records)
    model = server.fit(content, target="y", missing="mean")
    assert [(column["name"], column["high"]) for column in model["columns"]] == [
        ("a", 2.5),
        ("b", 4),
    ]
    assert model["warnings"][0]["counts"] == {"b": 250_000}


@pytest.fixture(scope="module")
def drifting():
    random = np.random.default_rng(0)
    time = np.sort(random.uniform(1.7e9, 1.8e9, 300_000))
    zone = np.where(
        np.arange(len(time)) > 299_000, "early", random.choice(["north", "south"], len(time))
    )
    unit = (time - 1.75e9) / 5e7
    y = unit**2 + (zone == "south") + random.normal(size=len(time))
    design = np.column_stack([np.ones(len(y)), unit, unit**2, zone == "north", zone == "south"])
    return pl.DataFrame({"time": time, "zone": zone, "y": y}), design


def encoded(frame, form):
    file = io.BytesIO()
    getattr(frame, f"write_{form}")(file)
    return file.getvalue()


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet", "ipc"])
def test_sorted_rows_with_a_new_reference_level_at_the_end(server, drifting, form):
    frame, design = drifting
    options = {"target": "y", "degree": 2}
    model = server.fit(encoded(frame, form), **options)
    expected = design @ np.linalg.lstsq(design, frame["y"])[0]
    assert_allclose(
        server.predict(model, encoded(frame, form))["predictions"], expected, atol=1e-10
    )
    options |= {"test_size": 0.2, "cv": 3}
    streamed = server.fit(encoded(frame, form), **options)
    whole = server.fit(data=frame.to_dict(as_series=False), **options)
    assert_allclose(parameters(streamed), parameters(whole), rtol=1e-9)
    for part, metrics in whole["metrics"].items():
        assert streamed["metrics"][part] == pytest.approx(metrics, rel=1e-9)


def test_appending_a_file_with_a_new_level(server, drifting):
    frame, _ = drifting
    options = {"target": "y", "degree": 2, "test_size": 0.1}
    server.fit(encoded(frame[:1000], "csv"), name="drifting", **options)
    grown = server.http.post(
        "/models/drifting/rows", content=encoded(frame[1000:], "parquet")
    ).json()
    whole = server.fit(encoded(frame, "parquet"), **options)
    assert (grown["version"], grown["terms"]) == (2, whole["terms"])
    assert_allclose(parameters(grown), parameters(whole), rtol=1e-8)
    assert grown["metrics"]["test"]["mse"] == pytest.approx(
        whole["metrics"]["test"]["mse"], rel=1e-8
    )


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
def test_a_gigabyte_of_rows_in_bounded_memory_leaves_no_scratch(tmp_path):
    values = np.random.default_rng(0).integers(10, size=(100_000, 10))
    header, block = pl.DataFrame(values).write_csv().encode().split(b"\n", 1)
    blocks, path = [header + b"\n", *[block] * 125], "/fit?target=column_0"
    with Server(env={"TMPDIR": str(tmp_path)}) as server:
        process = Path(f"/proc/{server.process.pid}")

        def scratch():
            links = (link.resolve() for link in (process / "fd").iterdir())
            return [link for link in links if link.parent == tmp_path]

        model = server.http.post(path, content=iter(blocks)).json()
        design = np.column_stack([np.ones(len(values)), values[:, 1:]])
        assert_allclose(parameters(model), np.linalg.lstsq(design, values[:, 0])[0], rtol=1e-8)
        assert model["metrics"]["train"]["rows"] == 12_500_000
        assert int((process / "status").read_text().split("VmHWM:")[1].split()[0]) < 600_000
        assert scratch() == []
        assert server.http.post(path, content=iter([*blocks[:40], b"1,2\n"])).status_code == 422
        assert scratch() == []
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {10**9}\r\n\r\n".encode())
            client.sendall(b"".join(blocks[:40]))
            wait_until(scratch, 60)
        wait_until(lambda: not scratch(), 60)
        assert len(server.http.get("/models").json()["models"]) == 1


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_several_weighted_categories_with_many_levels(server, missing):
    random = np.random.default_rng(0)
    codes = random.integers([[150], [3]], size=(2, 20_000))
    x, weights = random.normal(size=20_000), random.uniform(0.5, 2, 20_000)
    y = x + np.sin(codes).sum(axis=0) + random.normal(size=20_000)
    known = np.arange(20_000) % 50 > 0
    frame = pl.DataFrame(
        {"a": np.where(known, codes[0], np.nan), "x": x, "b": codes[1], "w": weights, "y": y}
    )
    model = server.fit(
        encoded(frame, "parquet"),
        target="y",
        weight_column="w",
        categorical=["a", "b"],
        missing=missing,
        degree=2,
    )
    a, b = 1.0 * (codes[0, :, None] == np.arange(1, 150)), codes[1, :, None] == np.arange(1, 3)
    a[~known] = np.average(a[known], axis=0, weights=weights[known])
    design, used = np.column_stack([np.ones(20_000), a, x, b, x**2]), known | (missing == "mean")
    roots = np.sqrt(weights) * used
    expected = np.linalg.lstsq(design * roots[:, None], y * roots)[0]
    assert_allclose(parameters(model), expected, rtol=1e-8)
    mae = np.average(np.abs(design @ expected - y), weights=weights * used)
    assert model["metrics"]["train"]["mae"] == pytest.approx(mae, rel=1e-10)
    predictions = np.array(
        server.predict(model, encoded(frame, "parquet"))["predictions"], dtype=float
    )
    assert_allclose(predictions, np.where(used, design @ expected, np.nan), atol=1e-9)


@pytest.mark.parametrize(
    ("late", "level"), [(7, "7"), (2.5, "2.5"), (True, "true"), ({"k": 1}, "{'k': 1}")]
)
def test_a_late_value_of_another_type_in_records_is_not_lost(server, late, level):
    records = [{"z": "ab"[row % 2], "y": row % 3} for row in range(9000)] + [{"z": late, "y": 1}]
    assert level in server.fit(data=records, target="y")["columns"][0]["levels"]
