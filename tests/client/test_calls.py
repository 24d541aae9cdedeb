"""Each call of the client gives what the same call over plain HTTP gives."""

import gzip
import io
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest

import fitline.client
from fitline import Client, FitlineError
from tests.fitting import without_bias
from tests.servers import ROOT, Server

HOUSES = ROOT / "examples" / "houses.csv"
X, Y = [1, 2, 3, 4], [5, 8, 11, 14]


@pytest.fixture(scope="module")
def houses(client):
    return client.fit(HOUSES, target="price", name="client houses.v1")


def failure(call, *arguments, **options):
    with pytest.raises(FitlineError) as raised:
        call(*arguments, **options)
    return raised.value


def imported_by(program):
    program += "; import sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_neither_the_import_nor_a_call_with_lists_loads_anything_heavy(server):
    modules = imported_by(f"from fitline import Client; Client('{server.url}').fit({X}, {Y})")
    assert "httpx" in modules
    heavy = {"numpy", "pandas", "polars", "pyarrow", "scipy", "fastapi", "pydantic", "sqlalchemy"}
    assert not modules & heavy


def test_the_package_alone_does_not_load_the_client():
    assert "httpx" not in imported_by("import fitline")


def test_a_reply_is_the_servers_json_with_attributes(server, client, houses):
    expected = server.http.get(f"/models/{houses.model_id}").json()
    assert houses == client.model("client houses.v1@1") == expected
    assert {member: getattr(houses, member) for member in expected} == expected
    assert pickle.loads(pickle.dumps(houses)).equation == expected["equation"]
    assert repr(houses) == "<Model client houses.v1@1, predicting 'price'>"
    assert not hasattr(houses, "absent")


@pytest.mark.parametrize(
    ("reply", "schema"),
    [
        ("Model", "ModelReply"),
        ("ListedModel", "Listed"),
        ("Predictions", "Predictions"),
        ("Evaluation", "Evaluation"),
        ("Drift", "DriftReply"),
        ("MovedAlias", "MovedAlias"),
    ],
)
def test_the_server_has_every_member_that_a_reply_declares(server, reply, schema):
    described = server.http.get("/openapi.json").json()["components"]["schemas"][schema]
    classes = getattr(fitline.client, reply).__mro__
    declared = {member for each in classes for member in getattr(each, "__annotations__", ())}
    assert "model_id" in declared
    assert declared <= described["properties"].keys()


def test_predict_evaluate_and_append(server, client, houses):
    rows = HOUSES.read_bytes()
    assert client.predict(houses, HOUSES, interval=0.9) == server.predict(
        houses, rows, interval=0.9
    )
    scored = client.evaluate(houses, HOUSES).metrics
    assert without_bias(scored) == pytest.approx(houses.metrics["train"])
    grown = client.append(client.fit(X, Y), np.array([5, 6]), [17.5, 19.5])
    slope, intercept = np.polyfit([*X, 5, 6], [*Y, 17.5, 19.5], 1)
    assert [grown.intercept, *grown.coefficients] == pytest.approx([intercept, slope])


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.txt", pl.read_csv), ("a.PARQUET", pl.read_parquet), ("a.arrow", pl.read_ipc)],
)
def test_predictions_go_to_a_file_in_the_format_of_its_name(client, houses, tmp_path, name, read):
    rows = {"size": [80, 900], "age": [10, 10], "zone": ["moon", "north"]}
    counts = client.predict_to_file(houses, rows, tmp_path / name)
    assert counts == {"unseen_category": 1, "extrapolation": 1}
    assert read(tmp_path / name)["prediction"].to_list() == client.predict(houses, rows).predictions


def test_versions_aliases_and_deletion(client, monkeypatch):
    monkeypatch.setattr("fitline.client.client._LARGEST_PAGE", 2)
    name = "client été"
    models = [client.fit(X, [slope * x for x in X], name=name) for slope in range(1, 6)]
    assert client.set_alias(name, "live", np.int64(2)).model_id == models[1].model_id
    assert client.predict(f"{name}@live", [1]).predictions == pytest.approx([2])
    assert [(each.alias, each.version) for each in client.aliases(name)] == [("live", 2)]
    assert failure(client.delete, models[1]).code == "model_has_alias"
    client.delete_alias(name, "live")
    client.delete(models[1])
    assert [model.version for model in client.versions(name)] == [5, 4, 3, 1]
    assert [model.version for model in client.models(limit=3)] == [5, 4, 3]


def test_exports_plots_and_import(server, client, houses, tmp_path):
    for fetched, path in [
        (client.export(houses, summary=False), "export.json?summary=false"),
        (client.export(houses, "sql"), "export.sql"),
        (client.export(houses, "onnx"), "export.onnx"),
        (client.plot(houses, "fit", feature="age"), "plots/fit.png?feature=age"),
    ]:
        assert fetched == server.http.get(f"/models/{houses.model_id}/{path}").content
    export = client.export(houses)
    (tmp_path / "model.json").write_bytes(export)
    for form in (export, tmp_path / "model.json", json.loads(export)):
        imported = client.import_model(form, name="client copy")
        assert (imported.name, imported.coefficients) == ("client copy", houses.coefficients)


def test_options_of_every_kind_reach_the_server(server, client):
    options = {"degree": "auto", "shuffle": False, "alpha": 1e-7, "seed": 3, "target": "price"}
    expected = server.fit(HOUSES.read_bytes(), features=["size", "age"], **options)
    options |= {"features": np.array(["size", "age"]), "seed": np.int64(3), "shuffle": np.False_}
    assert client.fit(HOUSES, cv=None, exclude=[], **options).training == expected["training"]
    assert failure(client.fit, X, Y, no_such_option=1).code == "unknown_option"


def test_an_empty_list_is_not_taken_for_the_default(client):
    rows = b"zone,y\nNA,1\nEU,2\nNA,1.5\nEU,2.5\nAS,4\nAS,5\n"
    assert client.fit(rows, target="y", missing="drop").metrics["train"]["rows"] == 4
    assert client.fit(rows, target="y", na_values=[]).metrics["train"]["rows"] == 6
    assert failure(client.fit, rows, target="y", features=[]).status == 422


def test_options_too_long_for_a_url_are_sent_too(client):
    names = [f"{number} {'long é ' * 100}name" for number in range(120)]
    x = np.random.default_rng(0).normal(size=(200, 120))
    frame = pl.DataFrame(x, names).with_columns(y=pl.Series(2 * x[:, 1]))
    model = client.fit(frame, target="y", features=names[1:])
    assert model.features == names[1:]
    assert model.coefficients[0] == pytest.approx(2)


def test_files_of_every_kind(client, houses, tmp_path):
    content = HOUSES.read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    partly_read = io.BytesIO(b"\xff\xd8\xff" + content)
    partly_read.read(3)
    reading_end, writing_end = os.pipe()
    os.write(writing_end, content)
    os.close(writing_end)
    with gzip.open(tmp_path / "packed") as unpacked, open(reading_end, "rb") as pipe:
        for file in (str(HOUSES), content, tmp_path / "packed", unpacked, pipe, partly_read):
            assert client.fit(file, target="price").coefficients == houses.coefficients
    assert not partly_read.closed
    assert "'rb'" in failure(client.fit, io.StringIO("x,y"), target="y").detail


def test_a_large_file_is_not_held_in_memory(client, tmp_path):
    (file := tmp_path / "large.csv").write_bytes(b"x,y\n" + b"1.5,2.5\n2.5,4.5\n" * 2_000_000)
    tracemalloc.start()
    try:
        model = client.fit(file, target="y")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.metrics["train"]["rows"] == 4_000_000
    assert peak < file.stat().st_size / 4


def test_an_error_carries_the_problem(server, client):
    expected = server.refuse("/fit", HOUSES.read_bytes(), target="prize")
    error = pickle.loads(pickle.dumps(failure(client.fit, HOUSES, target="prize")))
    assert (error.code, error.status, error.problem) == ("unknown_column", 422, expected)
    assert str(error) == f"{expected['detail']} [unknown_column]"


@pytest.mark.parametrize("ref", ["", "..", "name/aliases/live", None])
def test_a_reference_cannot_turn_into_another_call(client, ref):
    assert failure(client.delete, ref).code == "invalid_argument"


@pytest.mark.parametrize("ending", ["?x", "#x", "%401"])
def test_a_reference_is_sent_whole(client, houses, ending):
    assert failure(client.model, houses.name + ending).code == "model_not_found"


def test_a_key_and_a_path_prefix():
    with Server(api_keys="team:the-key", root_path="/fitline") as server:
        url = f"{server.url}/fitline"
        with Client(url) as stranger, Client(url, api_key="the-key\n") as member:
            assert failure(stranger.models).code == "unauthorized"
            assert member.predict(member.fit(X, Y), [10]).predictions == pytest.approx([32])


def examples():
    page = (ROOT / "docs" / "python.md").read_text()
    return "".join(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M))


def test_the_manuals_examples_run(tmp_path):
    shutil.copytree(HOUSES.parent, tmp_path / "examples")
    with Server() as server:
        script = examples().replace("http://localhost:8000", server.url)
        subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=tmp_path, check=True)
        assert server.http.get("/models/houses@production").is_success
    assert len(pl.read_parquet(tmp_path / "predicted.parquet")["prediction"]) == 60


def test_a_type_checker_knows_the_client(tmp_path):
    (tmp_path / "use.py").write_text(
        "from fitline import Client\n"
        "slopes: list[float] = Client().fit([1, 2], [3, 4], name='a').coefficients\n"
        "Client().predict('a', 'rows.csv').prediction\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"], cwd=tmp_path, capture_output=True, text=True
    )
    (error,) = re.findall(r"^use.py:(.*error.*)", checked.stdout, re.M)
    assert error.startswith('3: error: "Predictions" has no attribute "prediction"')
