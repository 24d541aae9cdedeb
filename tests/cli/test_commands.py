import io
import os
import pty
import re
import subprocess
import sys
import termios
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import polars as pl
import pytest

from fitline.api.queries import FitQuery, PredictQuery
from tests.cli.commands import finish, run, run_json, start
from tests.servers import ROOT, Server, free_port

HOUSES = ROOT / "examples" / "houses.csv"
HEAVY = {"numpy", "scipy", "polars", "pandas", "pyarrow", "matplotlib", "onnx", "distributed"}
HEAVY |= {"fastapi", "starlette", "uvicorn", "sqlalchemy"}


@pytest.fixture(scope="module")
def houses(server):
    return server.fit(HOUSES.read_bytes(), target="price", name="cli houses")


def test_fit_prints_the_summary_and_nothing_else(server):
    out, err = run(server, "fit", HOUSES, "--target", "price", "--name", "cli-fit")
    assert out == server.http.get("/models/cli-fit", headers={"Accept": "text/plain"}).text
    assert "zone=south" in out
    assert err == ""


def test_each_kind_of_flag_reaches_the_server(server):
    flags = "--target price --features size --features age --degree auto --no-shuffle --alpha 0.5"
    model = run_json(server, "fit", "-", *flags.split(), stdin=HOUSES.read_text())
    options = {"features": ["size", "age"], "degree": "auto", "shuffle": False, "alpha": 0.5}
    expected = server.fit(HOUSES.read_bytes(), target="price", **options)
    assert model["training"] == expected["training"]


@pytest.mark.parametrize(("command", "schema"), [("fit", FitQuery), ("predict", PredictQuery)])
def test_every_option_of_the_api_is_a_flag(server, command, schema):
    flags = set(re.findall(r"^  --([\w-]+)", run(server, command, "--help")[0], re.MULTILINE))
    assert flags >= {name.replace("_", "-") for name in schema.model_fields} - {"model-id"}


def test_predict_as_csv_json_and_parquet(server, houses, tmp_path):
    expected = server.predict(houses, HOUSES.read_bytes(), interval=0.9)
    command = ("predict", "cli houses@1", HOUSES, "--interval", 0.9)
    assert run_json(server, *command) == expected
    assert run(server, *command, "-o", tmp_path / "out.parquet") == ("", "")
    printed = pl.read_csv(io.StringIO(run(server, *command)[0]))
    for table in (printed, pl.read_parquet(tmp_path / "out.parquet")):
        assert table["prediction"].to_list() == expected["predictions"]
        assert table["upper"].to_list() == expected["upper"]


def test_predict_warns_on_standard_error(server, houses):
    out, err = run(server, "predict", "cli houses", "-", stdin="size,age,zone\n100,10,moon\n")
    assert out.splitlines()[1] == "100,10,moon,"
    assert "unseen_category=1" in err


def test_a_refused_prediction_leaves_the_output_file_alone(server, tmp_path):
    (kept := tmp_path / "out.csv").write_text("kept")
    run(server, "predict", "cli-absent", HOUSES, "-o", kept, status=1)
    assert kept.read_text() == "kept"


def test_an_output_that_cannot_be_opened_is_wrong_usage(server, houses, tmp_path):
    output = tmp_path / "absent" / "out.csv"
    _, err = run(server, "predict", "cli houses", HOUSES, "-o", output, status=2)
    assert f"Cannot write {output}" in err


def test_a_terminal_gets_a_progress_bar_and_no_control_characters(server, houses, tmp_path):
    (file := tmp_path / "rows.csv").write_text("size,age,zone,note\n100,10,north,\x1b[2J\n")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    finish(start(server, "predict", "cli houses", file, stdout=terminal, stderr=terminal))
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader, suppress(OSError):
        while chunk := reader.read(4096):
            shown += chunk
    assert b"Sending" in shown
    assert rb"north,\x1b[2J," in shown


def test_models_lists_every_page_shows_and_deletes(server):
    ids = [server.fit(X=[1, 2, 3], y=[2, 4, 7], name="cli-many")["model_id"] for _ in range(101)]
    listed = run_json(server, "models", "--name", "cli-many")["models"]
    assert [model["model_id"] for model in listed] == ids[::-1]
    assert run_json(server, "models", "cli-many@7")["model_id"] == ids[6]
    run(server, "models", "cli-many", "--delete")
    header, newest, *_ = run(server, "models", "--name", "cli-many")[0].splitlines()
    assert header.split()[:2] == ["id", "name"]
    assert newest.split()[:2] == [ids[-2], "cli-many@100"]


def test_an_alias_is_set_used_listed_and_removed(server):
    for slope in (1, 2):
        server.fit(X=[1, 2, 3], y=[slope, 2 * slope, 3 * slope], name="cli-aliased")
    live = "cli-aliased@live"
    assert run_json(server, "alias", live, 2)["previous_version"] is None
    assert run(server, "alias", live, 1)[0] == f"{live} is version 1. It was version 2.\n"
    assert run(server, "alias", "cli-aliased")[0] == f"{live} is version 1.\n"
    assert run_json(server, "models", live)["aliases"] == ["live"]
    predicted = run_json(server, "predict", live, "-", stdin="x0\n10\n")
    assert predicted["predictions"] == pytest.approx([10])
    assert "'live'" in run(server, "models", "cli-aliased@1", "--delete", status=1)[1]
    assert run(server, "alias", live, "--delete") == ("", "")
    assert run_json(server, "alias", "cli-aliased") == {"aliases": []}


def test_a_refusal_in_mid_upload_is_shown_with_status_1(server, tmp_path):
    (file := tmp_path / "large.csv").write_text("size,price\n" + "1.5,2.5\n" * 8_000_000)
    out, err = run(server, "fit", file, "--target", "prize", "--json", status=1)
    assert "Did you mean 'price'?" in err
    assert '"code":"unknown_column"' in out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["fit", "absent*.csv"], "No file matches"),
        (["fit", HOUSES.parent], "For the files in it"),
        (["fit", HOUSES, "--targt", "price"], "--target"),
        (["fit", "-", HOUSES], "cannot be read twice"),
        (["models", "--url", "http://"], "URL must be"),
        (["models", "--delete"], "which model"),
        (["alias", "houses", "1"], "NAME@ALIAS VERSION"),
        (["alias", "houses@production"], "NAME@ALIAS VERSION"),
        (["alias", "houses@production", "1", "--delete"], "NAME@ALIAS VERSION"),
    ],
)
def test_wrong_usage_is_status_2(server, arguments, said):
    assert said in run(server, *arguments, status=2)[1]


def test_no_server_is_status_3(server):
    url = f"http://127.0.0.1:{free_port()}"
    assert url in run(server, "models", env={"FITLINE_URL": url}, status=3)[1]


def test_a_failing_gateway_is_status_4(server):
    class Gateway(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(500)

    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway:
        threading.Thread(target=gateway.handle_request, daemon=True).start()
        url = f"127.0.0.1:{gateway.server_port}"
        assert "500 Internal Server Error" in run(server, "models", "--url", url, status=4)[1]


def test_the_key_comes_from_a_flag_or_a_variable():
    key = "k" * 24
    with Server(api_keys=f"team:{key}") as server:
        fit = ("fit", HOUSES, "--target", "price")
        assert "--api-key" in run(server, *fit, status=1)[1]
        run(server, *fit, "--api-key", key, "--url", f"http://localhost:{server.port}/")
        assert len(run_json(server, "models", env={"FITLINE_API_KEY": key})["models"]) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", HOUSES, "--target", "price"],
        ["predict", "cli houses", HOUSES],
        ["models"],
        ["--help"],
    ],
)
def test_client_commands_import_nothing_heavy(server, houses, arguments):
    _, err = run(server, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)", err))
    assert "httpx" in imported
    assert not imported & HEAVY


def test_importing_the_package_loads_no_library():
    command = [sys.executable, "-X", "importtime", "-c", "import fitline"]
    err = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)", err))
    assert "fitline" in imported
    assert not imported & {*HEAVY, "httpx", "pydantic", "click"}
