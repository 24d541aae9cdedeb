"""The committed OpenAPI document is the server's, and the server keeps to it."""

import json
import subprocess
import sys
from pathlib import Path

from tests.servers import ROOT, Server

CHECKS = "not_a_server_error,status_code_conformance,"
CHECKS += "content_type_conformance,response_schema_conformance"


def test_no_drift(server):
    committed = json.loads((ROOT / "openapi" / "openapi.json").read_text())
    assert server.http.get("/openapi.json").json() == committed, "run: make openapi"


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
