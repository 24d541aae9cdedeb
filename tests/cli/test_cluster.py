"""Fits on several files, against one upload of all their rows."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster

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
    without = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    assert "fitline[cluster]" in run(server, *command, env=without, status=1)[1]


@pytest.fixture(scope="module")
def panel():
    """Days out of order, and 1,200 shops that each have rows in several files."""
    draw, rows = np.random.default_rng(1), 6000
    shop, day = draw.permutation(rows) % 1200, draw.integers(0, 700, rows)
    price, brand = draw.uniform(1, 5, rows), draw.choice(["own", "plain", "rich"], rows)
    level = draw.normal(size=1200)[shop] - np.log(price) * (1 + (brand == "own")) + day / 900
    return pl.DataFrame(
        {
            "day": np.datetime64("2023-01-01") + day,
            "shop": shop,
            "price": price,
            "brand": brand,
            "hours": draw.uniform(4, 12, rows),
            "sales": np.exp(level + draw.normal(size=rows) * price / 9),
        }
    )


@pytest.fixture(scope="module")
def panel_shards(panel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    for number, part in enumerate(panel.iter_slices(1700)):
        (part.write_parquet if number % 2 else part.write_csv)(folder / f"part{number}")
    return f"{folder}/part*"


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address


def as_flags(options):
    flags = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]


SEASONAL = "log(sales) ~ C(brand, ref='rich')*log(price) + day + month(day) + offset(log(hours))"
FORMULA_FITS = {
    "forward": {"formula": SEASONAL, "order_by": "day", "test_size": 0.2, "cv": 3},
    "clustered": {"formula": SEASONAL, "cluster": "shop", "test_size": 0.2, "cv": 3},
    "robust": {"formula": SEASONAL, "std_errors": "robust", "test_size": 0.2, "refit": True},
    "many levels": {"formula": "log(sales) ~ log(price) + brand + C(shop)", "cluster": "shop"},
    "found": {"formula": "auto", "target": "sales", "order_by": "day", "test_size": 0.2, "cv": 2},
    "smooth counts": {"formula": "sales ~ s(price)*brand + s(C(shop))", "loss": "poisson"},
    "date target": {"formula": "day ~ .", "exclude": "shop"},
}


@pytest.mark.parametrize("options", FORMULA_FITS.values(), ids=FORMULA_FITS)
def test_a_formula_fits_the_same_on_a_cluster(server, panel, panel_shards, scheduler, options):
    expected = upload(server, panel, **options)
    model = run_json(server, "fit", panel_shards, *as_flags(options), "--scheduler", scheduler)
    assert_same(model, expected)
    for key in ("formula", "references", "columns"):
        assert model[key] == expected[key]
    assert model["effects"] == list(map(pytest.approx, expected["effects"]))
    if expected["inference"]:
        estimates = expected["inference"]["coefficients"]
        assert model["inference"]["coefficients"] == list(map(pytest.approx, estimates))
    rows = panel[:20].write_csv().encode()
    found, wanted = (server.predict(each, rows, interval=0.9) for each in (model, expected))
    for key in ("predictions", "lower", "upper"):
        assert found[key] == pytest.approx(wanted[key])


def test_one_file_takes_a_formula_and_gives_an_interval_for_the_mean(server, panel, tmp_path):
    panel.write_csv(file := tmp_path / "panel.csv")
    options = FORMULA_FITS["robust"]
    model = run_json(server, "fit", file, *as_flags(options))
    assert_same(model, upload(server, panel, **options))
    asked = {"interval": 0.9, "interval_for": "mean"}
    found = run_json(server, "predict", model["model_id"], file, *as_flags(asked))
    assert found["lower"] == server.predict(model, file.read_bytes(), **asked)["lower"]


def test_a_mistake_in_a_formula_has_its_place(server, panel_shards):
    _, err = run(server, "fit", panel_shards, "--formula=sales ~ prise", status=1)
    assert "character 9" in err
    assert "Did you mean 'price'?" in err
    assert "at its end" in run(server, "fit", panel_shards, "--formula=sales ~ log(", status=1)[1]
