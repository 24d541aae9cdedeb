"""The Open Inference Protocol, through Triton's own client and as plain JSON."""

import gzip
import json
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.servers import Server

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 9, (40, 3)).astype(float)
ZONES = RANDOM.choice(["north", "süd", "东"], 40)
COLUMNS = {"size": X[:, 0], "floor": X[:, 1].astype(np.int64) % 3, "lift": X[:, 2] > 4}
COLUMNS["zone"] = ZONES.astype(object)
DATA = {name: values.tolist() for name, values in COLUMNS.items()}


def plane(x):
    return 2 + x @ [3, -1, 0.5]


@pytest.fixture(scope="module")
def client(server):
    server.fit(X=X.tolist(), y=(-plane(X)).tolist(), name="v2-plane")
    server.fit(X=X.tolist(), y=plane(X).tolist(), name="v2-plane")
    y = RANDOM.normal(size=40).tolist()
    server.fit(data=DATA | {"y": y}, target="y", categorical=["floor", "lift"], name="v2-mixed")
    with closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}")) as connected:
        yield connected


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    made.set_data_from_numpy(values, binary_data=binary)
    return made


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["name"] == "fitline"
    assert client.is_model_ready("v2-plane", "2")
    assert not client.is_model_ready("v2-plane", "3")
    assert client.get_model_metadata("v2-plane") == {
        "name": "v2-plane",
        "versions": ["1", "2"],
        "platform": "fitline",
        "inputs": [{"name": "X", "datatype": "FP64", "shape": [-1, 3]}],
        "outputs": [{"name": "prediction", "datatype": "FP64", "shape": [-1]}],
    }
    inputs = client.get_model_metadata("v2-mixed", "1")["inputs"]
    assert {each["name"]: each["datatype"] for each in inputs} == {
        "size": "FP64",
        "floor": "BYTES",
        "lift": "BYTES",
        "zone": "BYTES",
    }


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64", "uint8"])
def test_one_tensor_of_rows(client, dtype, binary):
    result = client.infer("v2-plane", [tensor("any", X.astype(dtype), binary)], request_id="r1")
    assert result.as_numpy("prediction") == pytest.approx(plane(X))
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r1", "2")


def test_an_earlier_version_with_its_output_as_json(client):
    wanted = [triton.InferRequestedOutput("prediction", binary_data=False)]
    result = client.infer("v2-plane", [tensor("X", X)], model_version="1", outputs=wanted)
    assert result.get_output("prediction")["data"] == pytest.approx(-plane(X))


@pytest.mark.parametrize("packing", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
def test_a_large_batch(client, binary, packing):
    x = np.tile(X, (5000, 1))
    result = client.infer(
        "v2-plane", [tensor("X", x, binary)], request_compression_algorithm=packing
    )
    np.testing.assert_allclose(result.as_numpy("prediction"), plane(x), atol=1e-9)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_named_columns_in_any_order_with_intervals(server, client, binary, shape):
    inputs = [
        tensor(name, np.tile(COLUMNS[name], 30).reshape(shape), binary)
        for name in reversed(COLUMNS)
    ]
    result = client.infer("v2-mixed", inputs, parameters={"interval": 0.9})
    expected = server.predict("v2-mixed", data=DATA, interval=0.9)
    for name, key in (("prediction", "predictions"), ("lower", "lower"), ("upper", "upper")):
        assert result.as_numpy(name) == pytest.approx(expected[key] * 30, rel=1e-12)


@pytest.mark.parametrize("binary", [True, False])
def test_rows_of_text_and_a_row_with_no_prediction(server, client, binary):
    rows = [["1.5", "2", "true", "süd"], ["1.5", "2", "true", "east"]]
    result = client.infer("v2-mixed", [tensor("X", np.array(rows, object), binary)])
    known, unknown = result.as_numpy("prediction")
    assert known == server.predict("v2-mixed", X=rows)["predictions"][0]
    assert np.isnan(unknown)
    assert "'east'" in result.get_response()["parameters"]["unseen_category"]


def test_the_client_shows_the_servers_error(client):
    with pytest.raises(InferenceServerException, match="takes 3 values"):
        client.infer("v2-plane", [tensor("X", X[:, :2])])
    with pytest.raises(InferenceServerException, match="v2-absent"):
        client.get_model_metadata("v2-absent")


def request(*more, **changes):
    first = {"name": "X", "shape": [1, 3], "datatype": "FP64", "data": [1, 2, 4]} | changes
    return {"inputs": [first, *more]}


@pytest.mark.parametrize("changes", [{}, {"data": [[1, 2, 4]]}, {"shape": [3]}])
def test_plain_json_flat_or_nested(server, client, changes):
    reply = server.http.post("/v2/models/v2-plane/infer", json=request(**changes)).json()
    assert reply["outputs"] == [
        {"name": "prediction", "datatype": "FP64", "shape": [1], "data": [pytest.approx(5)]}
    ]


def with_bytes(data, size=None, **changes):
    parameters = {"binary_data_size": len(data) if size is None else size}
    text = json.dumps(request(parameters=parameters, **changes)).encode()
    return {"content": text + data, "headers": {"Inference-Header-Content-Length": str(len(text))}}


GZIP = {"Content-Encoding": "gzip"}
BAD = [
    ({"content": b""}, "not valid JSON"),
    ({"content": b"\xff{"}, "not Unicode"),
    ({"json": []}, "dictionary"),
    ({"json": [{"a": 1}] * 999}, "dictionary"),
    ({"json": {"inputs": []}}, "inputs"),
    ({"json": request(datatype="FP8")}, "inputs/0/datatype"),
    ({"json": request(shape=[2, 3])}, "has 3 values"),
    ({"json": request(shape=[2**62, 3])}, "has 3 values"),
    ({"json": request(shape=[1, 10**9])}, "max_columns"),
    ({"json": request(shape=[1, 1, 3])}, "inputs/0/shape"),
    ({"json": request(shape=[0, 3], data=[])}, "no rows"),
    ({"json": request(shape=[2, 3], data=[[1, 2]] * 3)}, "rows of 2"),
    ({"json": request(data=None)}, "no values"),
    ({"json": request(data=[[], []])}, "has 0 values"),
    ({"json": request(data=[1, {}, 3])}, "/inputs/0/data/1"),
    ({"json": request(name="x0", shape=[3])}, "no column 'x1'"),
    ({"json": request(request()["inputs"][0])}, "not one column"),
    ({"json": request() | {"outputs": [{"name": "lower"}]}}, "no output 'lower'"),
    ({"json": request(), "headers": {"Inference-Header-Content-Length": "999"}}, "must count"),
    ({"json": request(), "headers": GZIP}, "compressed data is damaged"),
    ({"content": gzip.compress(b"{}")[:-4], "headers": GZIP}, "cut short"),
    (with_bytes(bytes(23)), "has 23 bytes"),
    (with_bytes(bytes(25), size=24), "follow the last tensor"),
    (with_bytes(b"\x09\0\0\0a", datatype="BYTES"), "UTF-8 strings"),
    (with_bytes(b"\x01\0\0\0\xff", datatype="BYTES"), "UTF-8 strings"),
    (with_bytes(b"", datatype="BYTES"), "has 0 values"),
]


@pytest.mark.parametrize(("sent", "said"), BAD)
def test_bad_requests_get_the_protocols_error(server, client, sent, said):
    response = server.http.post("/v2/models/v2-plane/infer", **sent)
    assert (response.status_code, response.headers["content-type"]) == (400, "application/json")
    assert said in response.json()["error"]


def test_keys_and_limits_hold():
    with Server(api_keys=f"a:{'a' * 24},b:{'b' * 24}", max_body_bytes=10_000) as server:
        path = "/v2/models/line/infer"
        assert server.http.get("/v2/health/ready").status_code == 200
        assert server.http.post(path, json=request()).status_code == 401
        server.http.headers["Authorization"] = f"Bearer {'a' * 24}"
        server.fit(X=X.tolist(), y=plane(X).tolist(), name="line")
        assert server.http.post(path, json=request()).status_code == 200
        large = server.http.post(path, content=gzip.compress(b" " * 10**6), headers=GZIP)
        assert (large.status_code, large.json()["code"]) == (413, "limit_exceeded")
        server.http.headers["Authorization"] = f"Bearer {'b' * 24}"
        assert server.http.post(path, json=request()).status_code == 404


@pytest.mark.parametrize("binary", [True, False])
def test_a_formula_takes_its_raw_columns(server, client, binary):
    size, hours = X[:, 0] + 1, X[:, 1] + 1
    days = (np.datetime64("2024-01-01") + 2 * np.arange(40)).astype(str).astype(object)
    y = hours * size**2 * np.where(np.arange(40) < 16, 1, 3)  # Sixteen of the days are in January.
    columns = {"size": size, "day": days, "hours": hours}
    data = {name: values.tolist() for name, values in (columns | {"y": y}).items()}
    formula = "log(y) ~ log(size) + month(day) + offset(log(hours))"
    model = server.fit(data=data, formula=formula)["model_id"]
    inputs = [
        (each["name"], each["datatype"]) for each in client.get_model_metadata(model)["inputs"]
    ]
    assert inputs == [("size", "FP64"), ("day", "BYTES"), ("hours", "FP64")]
    result = client.infer(model, [tensor(*column, binary) for column in columns.items()])
    assert result.as_numpy("prediction") == pytest.approx(y)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("time", ["", "T06:30:00Z"])
def test_a_target_of_dates_is_answered_in_dates(server, client, binary, time):
    data = {"x": [1, 2, 3, 5], "due": [f"2024-03-0{day}{time}" for day in (1, 2, 3, 5)]}
    model = server.fit(data=data, formula="due ~ x")["model_id"]
    assert client.get_model_metadata(model)["outputs"][0]["datatype"] == "BYTES"
    wanted = [triton.InferRequestedOutput("prediction", binary_data=binary)]
    result = client.infer(model, [tensor("x", np.array([32.0, np.nan]))], outputs=wanted)
    date = f"2024-04-01{time}"
    assert result.as_numpy("prediction").tolist() == (
        [date.encode(), b""] if binary else [date, None]
    )


def test_an_interval_for_the_mean(server, client):
    asked = {"interval": 0.9, "interval_for": "mean"}
    inputs = [tensor(*column) for column in COLUMNS.items()]
    lower = client.infer("v2-mixed", inputs, parameters=asked).as_numpy("lower")
    assert lower == pytest.approx(server.predict("v2-mixed", data=DATA, **asked)["lower"])
    assert (lower > server.predict("v2-mixed", data=DATA, interval=0.9)["lower"]).all()
