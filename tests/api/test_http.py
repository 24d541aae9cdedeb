"""What HTTP itself promises: content codings, charsets, forms, Accept and Allow."""

import gzip
import zlib

import httpx
import orjson
import pytest

LINE = {"X": [1, 2, 3, 4], "y": [5, 8, 11, 14]}
CSV = b"x0,y\n1,5\n2,8\n3,11\n4,14\n"
TENSOR = {"inputs": [{"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [10]}]}
PARQUET = "application/vnd.apache.parquet"


@pytest.fixture(scope="module")
def model_id(server):
    return server.fit(**LINE)["model_id"]


@pytest.fixture(params=["JSON", "CSV", "form", "predict", "rows", "evaluate", "import", "infer"])
def post(request, server, model_id):
    """The path, body and headers of a good request to each route that takes a body."""
    form = httpx.Request("POST", server.url, files={"file": CSV}, data={"target": "y"})
    return {
        "JSON": ("/fit", orjson.dumps(LINE), {}),
        "CSV": ("/fit?target=y", CSV, {}),
        "form": ("/fit", form.read(), {"Content-Type": form.headers["Content-Type"]}),
        "predict": ("/predict", orjson.dumps({"model_id": model_id, "X": [10]}), {}),
        "rows": (f"/models/{model_id}/rows", CSV, {}),
        "evaluate": (f"/models/{model_id}/evaluate", CSV, {}),
        "import": ("/models", server.http.get(f"/models/{model_id}/export.json").content, {}),
        "infer": (f"/v2/models/{model_id}/infer", orjson.dumps(TENSOR), {}),
    }[request.param]


def test_a_compressed_body_gives_what_the_plain_one_does(server, post):
    path, body, headers = post
    anew = {"model_id": None, "created_at": None}
    expected = server.http.post(path, content=body, headers=headers).raise_for_status().json()
    codings = {"gzip": gzip.compress, "Deflate": zlib.compress, "identity": bytes}
    for coding, compress in codings.items():
        declared = headers | {"Content-Encoding": coding}
        reply = server.http.post(path, content=compress(body), headers=declared)
        assert reply.json() | anew == expected | anew


@pytest.mark.parametrize("coding", ["br", "gzip, gzip"])
def test_another_coding_is_refused_by_name(server, post, coding):
    path, body, headers = post
    reply = server.http.post(path, content=body, headers=headers | {"Content-Encoding": coding})
    assert (reply.status_code, reply.headers["Accept-Encoding"]) == (415, "gzip, deflate")
    assert reply.json()["code"] == "unsupported_content_encoding"
    assert repr(coding) in reply.text


def test_a_declared_charset_is_honoured(server):
    table = "town,y\nŁódź,1\nŁódź,2\nKraków,5\nKraków,7\n".encode("iso-8859-2")
    declared = 'text/csv; Charset="ISO-8859-2"'
    for request in (
        {"content": table, "headers": {"Content-Type": declared}},
        {"files": {"file": ("towns.csv", table, declared)}},
    ):
        model = server.http.post("/fit?target=y", **request).json()
        assert set(model["columns"][0]["levels"]) == {"Łódź", "Kraków"}


def test_a_form_too_large_for_memory_with_its_options_after_the_file(server):
    part = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    rows = b"x,y\n" + b"1.000000000,5.000000000\n2.000000000,8.000000000\n" * 200_000
    body = part % (b"file", rows) + part % (b"target", b"y") + b"--b--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    model = server.http.post("/fit", content=body, headers=headers).json()
    assert model["metrics"]["train"]["rows"] == 400_000
    cut_short = server.http.post("/fit", content=body[:-7], headers=headers)
    assert (cut_short.status_code, cut_short.json()["code"]) == (400, "malformed_form")


@pytest.mark.parametrize(
    "request_",
    [
        {"files": {"target": (None, "y")}},
        {"files": [("file", CSV), ("file", CSV)]},
        {"files": {"file": CSV}, "data": {"target": "y" * 2**21}},
        {"content": CSV, "headers": {"Content-Type": "multipart/form-data"}},
    ],
    ids=["no file", "two files", "a long field", "no boundary"],
)
def test_a_bad_form_is_refused(server, request_):
    assert server.http.post("/fit", **request_).json()["code"] == "malformed_form"


@pytest.mark.parametrize(
    ("accept", "predictions", "report"),
    [
        ("*/*", "application/json", "application/json"),
        ("text/*", "text/csv", "text/plain"),
        ("application/*", "application/json", "application/json"),
        ("TEXT/CSV, */*", "text/csv", "application/json"),
        ("application/json, text/plain, */*", "application/json", "application/json"),
        ("application/json;q=0.1, text/*;q=0.2", "text/csv", "text/plain"),
        ("application/json;q=0, */*", "text/csv", "text/plain"),
        (f"text/csv;q=0.5, {PARQUET}", PARQUET, "application/json"),
        ("text/html, image/gif, *; q=.2", "application/json", "application/json"),
        ("image/png", "application/json", "application/json"),
        ("nonsense", "application/json", "application/json"),
    ],
)
def test_accept_chooses_the_form_and_caches_are_told(server, model_id, accept, predictions, report):
    headers = {"Accept": accept}
    for reply, expected in [
        (server.http.post(f"/predict?model_id={model_id}", json=[1], headers=headers), predictions),
        (server.http.get(f"/models/{model_id}", headers=headers), report),
    ]:
        assert reply.headers["Content-Type"].partition(";")[0] == expected
        assert reply.headers["Vary"] == "Accept"


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/fit", "POST"),
        ("/models", "GET, HEAD, POST"),
        ("/models/any", "DELETE, GET, HEAD"),
        ("/v2/models/any/infer", "POST"),
    ],
)
def test_a_405_lists_every_method_of_the_path(server, path, allowed):
    for headers in ({}, {"X-Forwarded-Prefix": "/ml"}):
        reply = server.http.put(path, headers=headers)
        assert (reply.status_code, reply.headers["Allow"]) == (405, allowed)
