"""Fits on several files, against one upload of all their rows."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client

from tests.cli.commands import finish, run, run_json, start
from tests.servers import free_port, wait_until

OPTIONS = {"target": "y", "degree": 2, "test_size": 0.2, "cv": 4, "seed": 3}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]


@pytest.fixture(scope="module")
def whole():
    """One column drifts, one has gaps, and a level comes only in the last rows."""
    draw, rows = np.random.default_rng(0), 6000
    a, b = np.sort(draw.normal(2000, 30, rows)), draw.normal(size=rows)
    zone = np.array(["north", "south", "west"] * 1990 + ["east"] * 30)
    y = 0.01 * (a - 1990) ** 2 - 4 * b + 9 * (zone == "east") + draw.normal(size=rows)
    b[5::97] = np.nan
    return pl.DataFrame({"a": a, "b": b, "zone": zone, "y": y}).fill_nan(None)


@pytest.fixture(scope="module")
def shards(whole, tmp_path_factory):
    """CSV and Parquet in turn. Some have no rows, and the first rows are three distinct words."""
    folder = tmp_path_factory.mktemp("shards")
    cuts = [0, 0, 3, 700, 700, 1500, 2600, 3300, 4100, 5000, 5900, 6000]
    for number, first in enumerate(cuts[:-1]):
        part = whole[first : cuts[number + 1]]
        part = part.select(reversed(part.columns)) if number > 4 else part
        (part.write_parquet if number % 2 else part.write_csv)(folder / f"part{number:02}")
    (folder / "part99").touch()
    return f"{folder}/part*"


def assert_same(model, expected):
    assert model["terms"] == expected["terms"]
    for key in ("intercept", "coefficients"):
        assert model[key] == pytest.approx(expected[key], rel=1e-8)
    for part, metrics in expected["metrics"].items():
        assert model["metrics"][part] == (metrics and pytest.approx(metrics, rel=1e-8))


def upload(server, table, **options):
    return server.fit(table.write_csv().encode(), **options)


def test_several_files_without_a_cluster(server, whole, shards):
    small = {"FITLINE_MAX_WORK": "10", "FITLINE_MAX_BODY_BYTES": "10"}  # For servers alone.
    flags = [*FLAGS, "--no-shuffle", "--missing=mean", "--name=shards-here"]
    model = run_json(server, "fit", shards, *flags, env=small)
    assert_same(model, upload(server, whole, shuffle=False, missing="mean", **OPTIONS))
    assert model["name"] == "shards-here"


def test_records_in_json_files(server, whole, tmp_path):
    whole[:3000].write_json(tmp_path / "1.json")
    whole[3000:].write_ndjson(tmp_path / "2.jsonl")
    model = run_json(server, "fit", tmp_path / "1.json", tmp_path / "2.jsonl", *FLAGS)
    assert_same(model, upload(server, whole, **OPTIONS))


def listening(process):
    found = set()
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            found |= {at.laddr for at in each.net_connections() if at.status == "LISTEN"}
    return found


def test_a_local_cluster_stays_on_loopback_and_its_model_is_whole(server, whole, shards):
    command = start(server, "fit", shards, *FLAGS, "--scheduler=local", "--workers=2", "--json")
    process, addresses = psutil.Process(command.pid), set()
    wait_until(lambda: addresses.update(listening(process)) or command.poll() is not None, 180)
    out, err = finish(command)
    assert err == ""
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    model = json.loads(out)
    assert_same(model, upload(server, whole, **OPTIONS))
    path = f"/models/{model['model_id']}"
    assert server.http.get(f"{path}/plots/residuals.svg").status_code == 200
    grown = server.http.post(f"{path}/rows", content=whole[:500].write_csv()).json()
    refit = upload(server, pl.concat([whole, whole[:500]]), **OPTIONS)
    assert grown["coefficients"] == pytest.approx(refit["coefficients"], rel=1e-8)


# A worker that loads this is killed as it starts to summarise a file, after the rows are counted.
DOOMED = """
import os, signal, sys

def on_open(event, arguments):
    if event == "open" and os.path.basename(str(arguments[0])).startswith("part"):
        frame = sys._getframe()
        while frame := frame.f_back:
            if frame.f_code.co_name == "_run_on_shard":
                os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(on_open)
"""


@contextmanager
def dask_process(*arguments):
    loopback = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
    process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *loopback])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_worker_killed_in_mid_run_changes_nothing(server, whole, shards, tmp_path):
    (doomed := tmp_path / "doomed.py").write_text(DOOMED)
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    worker = ("worker", address, "--no-nanny", "--nthreads=1")
    with (
        dask_process("scheduler", f"--port={port}"),
        dask_process(*worker) as survivor,
        dask_process(*worker, f"--preload={doomed}") as victim,
    ):
        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            # With its imports done, neither is so slow that the other takes all the files.
            client.run(exec, "import fitline.cli.shards, fitline.tables.formats.arrow")
        model = run_json(server, "fit", shards, *FLAGS, "--scheduler", address)
        assert model["columns"][2]["levels"] == ["east", "north", "south", "west"]
        assert (victim.poll(), survivor.poll()) == (-9, None)
        assert_same(model, upload(server, whole, **OPTIONS))

        whole.drop("b").write_csv(bad := tmp_path / "bad.csv")
        _, err = run(server, "fit", shards, bad, *FLAGS, "--scheduler", address, status=1)
        assert f"{bad}: There is no column 'b'" in err


def test_refusals_name_the_file_or_the_flag(server, whole, shards, tmp_path):
    (bad := tmp_path / "bad.csv").write_text("a,b,zone,y\n1,2,north,3\n1,2,north,oops\n")
    _, err = run(server, "fit", shards, bad, *FLAGS, status=1)
    assert f"{bad}: " in err
    assert "line 3" in err
    assert "`degree`" in run(server, "fit", shards, "--degree=0", status=1)[1]


def test_a_missing_scheduler_or_extra_is_explained(server, shards, tmp_path):
    command = ("fit", shards, "--target=y", f"--scheduler=tcp://127.0.0.1:{free_port()}")
    impatient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    assert "No scheduler answers" in run(server, *command, env=impatient, status=3)[1]
    (tmp_path / "distributed.py").write_text("raise ImportError")
    without = {"PYTHONPATH": str(tmp_path)}
    assert "fitline[cluster]" in run(server, *command, env=without, status=1)[1]
