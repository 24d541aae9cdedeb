"""The committed OpenAPI document is the server's, and the server keeps to it."""

import importlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from openapi_spec_validator import validate

from tests.servers import ROOT, Server

CHECKS = "not_a_server_error,status_code_conformance,"
CHECKS += "content_type_conformance,response_schema_conformance"


def test_no_drift(server):
    committed = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert server.http.get("/openapi.json").json() == committed, "run: make openapi"


def test_the_document_is_valid(server):
    validate(server.http.get("/openapi.json").json())


@pytest.fixture(scope="module")
def generated(server, tmp_path_factory):
    """A function that imports a module of the client that openapi-python-client makes."""
    folder, programs = tmp_path_factory.mktemp("generated"), Path(sys.executable).parent
    (folder / "openapi.json").write_bytes(server.http.get("/openapi.json").content)
    command = "openapi-python-client generate --path openapi.json --meta none --output-path made"
    run = subprocess.run(
        command.split(),
        cwd=folder,
        env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "will not be generated" not in run.stdout + run.stderr
    assert "Unable to process" not in run.stdout + run.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield lambda name: importlib.import_module(f"made.{name}")


@pytest.fixture
def call(server, generated):
    """Calls the generated function of an operation, such as "training.fit_fit_post"."""
    with generated("client").Client(server.url, httpx_args={"trust_env": False}) as client:
        yield lambda name, *path, **more: generated(f"api.{name}").sync(
            *path, client=client, **more
        )


@pytest.mark.parametrize("x", [[1, 2, 3, 4], [[1], [2], [3], [4]]], ids=["flat", "rows"])
def test_a_generated_client_fits_and_predicts(generated, call, x):
    models = generated("models")
    model = call("training.fit_fit_post", body=models.FitBody(x=x, y=[5, 8, 11, 14]))
    body = models.PredictBody(model_id=model.model_id, x=[10, 20])
    predicted = call("prediction.predict_predict_post", body=body)
    assert predicted.predictions == pytest.approx([32, 62])
    refused = call("training.fit_fit_post", body=models.FitBody(x=x, y=[5]))
    assert refused.code == "length_mismatch"


def test_a_generated_clients_defaults_override_nothing(generated, call):
    squares, body = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}, generated("models").FitBody
    in_query = call("training.fit_fit_post", body=body(**squares), degree=2)
    in_body = call("training.fit_fit_post", body=body(**squares, degree=2))
    assert in_query.terms == in_body.terms == ["x0", "x0^2"]


def test_a_generated_client_sends_a_file_imports_and_infers(server, generated, call):
    models, file = generated("models"), io.BytesIO(b"x,y\n1,5\n2,8\n3,11\n")
    model = call("training.fit_fit_post", body=generated("types").File(file), target="y")
    export = server.http.get(f"/models/{model.model_id}/export.json").json()
    body = models.ImportModelModelsPostBody.from_dict(export)
    imported = call("models.import_model_models_post", body=body)
    tensor = {"name": "X", "shape": [1, 1], "datatype": "FP64", "data": [10]}
    body = models.InferenceRequest.from_dict({"inputs": [tensor]})
    reply = call("inference_protocol.infer_v2_models_name_infer_post", imported.model_id, body=body)
    assert reply.outputs[0].data == pytest.approx([32])


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema(tmp_path):
    # A real model behind most references, so that the replies are not all 404.
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.ref" = "demo@1"\n"path.name" = "demo"\n'
    )
    with Server(max_iterations=2000) as server:
        server.fit(X=[1, 2, 3, 4, 5], y=[5, 8, 11, 15, 16], name="demo")
        for selection in ("--exclude-method", "--include-method"):
            run = subprocess.run(
                [
                    Path(sys.executable).with_name("schemathesis"),
                    *("run", f"{server.url}/openapi.json", "--checks", CHECKS, selection, "DELETE"),
                    *(
                        "--phases",
                        "examples,coverage,fuzzing",
                        "--max-examples",
                        "25",
                        "--seed",
                        "1",
                    ),
                    *("--suppress-health-check", "all"),
                ],
                cwd=tmp_path,
                capture_output=True,
                text=True,
            )
            assert run.returncode == 0, run.stdout[-6000:]
        assert '"route":"/fit","status":201' in server.log().split("\n", 4)[-1]
