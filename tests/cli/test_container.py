"""The server takes its port, memory and threads from what the platform gives it."""

import json
import os
import re
import subprocess
import sys

import psutil
import pytest

from fitline import container
from fitline.cli.threads import thread_variables
from fitline.settings import Settings
from tests.servers import FITLINE, ROOT, clean_environment, free_port, wait_until

MB = 1 << 20
DOCKERFILE = (ROOT / "Dockerfile").read_text()
LINK = "tcp://127.0.0.1:1"  # As Kubernetes writes a Service's address.
NO_LIMIT = 9223372036854771712


@pytest.mark.parametrize(
    ("environment", "port"),
    [
        ({}, 8000),
        ({"PORT": "8080"}, 8080),
        ({"PORT": "8080", "FITLINE_PORT": "9000"}, 9000),
        ({"PORT": "8080", "FITLINE_PORT": LINK}, 8080),
        ({"FITLINE_PORT": LINK}, 8000),
    ],
)
def test_the_port(monkeypatch, environment, port):
    for name in ("PORT", "FITLINE_PORT"):
        monkeypatch.setenv(name, environment.get(name, ""))
    assert Settings().port == int(container.port()) == port


def test_server_client_and_health_check_agree_on_the_platforms_port():
    environment = clean_environment() | {"PORT": str(free_port()), "FITLINE_PORT": LINK}
    check = json.loads(re.search(r"CMD (\[.*?\])\n", DOCKERFILE, re.S)[1].replace("\\\n", ""))

    def succeeds(*command):
        return subprocess.run(command, env=environment, capture_output=True).returncode == 0

    assert "FITLINE_PORT" not in DOCKERFILE  # It would overrule PORT.
    assert not succeeds(sys.executable, *check[1:])
    command = [FITLINE, "serve", "--store", "memory"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f":{environment['PORT']} " in server.stdout.readline()
            wait_until(lambda: succeeds(sys.executable, *check[1:]), 60)
            assert succeeds(FITLINE, "models")
        finally:
            server.terminate()


CGROUPS = {
    "version 2": (
        "0::/\n",
        {"cpu.max": "150000 100000", "memory.max": 512 * MB},
    ),
    "version 2, limited by a parent": (
        "0::/pod/app\n",
        {
            "pod/cpu.max": "150000 100000",
            "pod/memory.max": 512 * MB,
            "pod/app/cpu.max": "max 100000",
            "pod/app/memory.max": 1024 * MB,
        },
    ),
    "version 1, mounted at the container's own group": (
        "4:memory:/docker/abc\n3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n",
        {
            "cpu/cpu.cfs_quota_us": 75000,
            "cpu/cpu.cfs_period_us": 50000,
            "memory/memory.limit_in_bytes": 512 * MB,
        },
    ),
}
UNLIMITED = {
    "version 2": ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}),
    "version 1": (
        "4:memory:/\n2:cpu:/\n",
        {
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": NO_LIMIT,
        },
    ),
    "none": ("", {}),
}


def limits_under(root, monkeypatch, membership, files):
    """On a host with eight CPUs."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    texts = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return container.cpus(root), container.memory_limit(root)


@pytest.mark.parametrize("case", CGROUPS)
def test_a_containers_limits_are_found(tmp_path, monkeypatch, case):
    assert limits_under(tmp_path, monkeypatch, *CGROUPS[case]) == (1.5, 512 * MB)


@pytest.mark.parametrize("case", UNLIMITED)
def test_no_limit_is_not_taken_for_one(tmp_path, monkeypatch, case):
    assert limits_under(tmp_path, monkeypatch, *UNLIMITED[case]) == (8, None)


@pytest.mark.parametrize(
    ("limit", "settings", "cache", "budget"),
    [
        (None, {}, 256, 2048),
        (512 * MB, {}, 32, 198),
        (1024 * MB, {}, 96, 595),
        (4096 * MB, {"workers": 4}, 96, 595),
        (1024 * MB, {"cache_bytes": 296 * MB}, 296, 395),
        (512 * MB, {"memory_budget_bytes": 999 * MB}, 32, 999),
    ],
)
def test_the_cache_and_the_budget_follow_the_limit(monkeypatch, limit, settings, cache, budget):
    monkeypatch.setattr(container, "memory_limit", lambda: limit)
    monkeypatch.setattr(container, "machine_memory", lambda: 16384 * MB)
    chosen = Settings(**settings)
    assert (chosen.cache_bytes // MB, chosen.memory_budget_bytes // MB) == (cache, budget)


@pytest.mark.parametrize(
    ("cpus", "workers", "polars", "blas"),
    [(0.5, 1, 1, 1), (2, 1, 2, 1), (16, 2, 8, 4), (2, 4, 1, 1)],
)
def test_each_worker_gets_its_share_of_the_cpus(cpus, workers, polars, blas):
    variables = thread_variables(cpus, workers, {})
    assert variables["POLARS_MAX_THREADS"] == str(polars)
    assert variables["OPENBLAS_NUM_THREADS"] == str(blas)


# Runs `fitline serve` up to the point where it would listen.
SHOW_POOLS = """
import uvicorn
from fitline import container
from fitline.cli.main import main

def show(*_, **__):
    import polars, threadpoolctl
    blas = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    print(polars.thread_pool_size(), *blas)

uvicorn.run, container.cpus = show, lambda: 1
main(["serve", "--store", "memory", "--port", "0"])
"""


@pytest.mark.parametrize(
    ("own", "polars", "blas"),
    [
        ({}, 1, 1),
        ({"POLARS_MAX_THREADS": "3", "OPENBLAS_NUM_THREADS": "2"}, 3, 2),
        ({"OMP_NUM_THREADS": "2"}, 1, 2),
    ],
)
def test_the_libraries_take_the_share_unless_the_user_says_otherwise(own, polars, blas):
    others = {name: value for name, value in clean_environment().items() if "THREADS" not in name}
    shown = subprocess.check_output([sys.executable, "-c", SHOW_POOLS], env=others | own, text=True)
    assert shown.splitlines()[-1] == f"{polars} {min(blas, psutil.cpu_count())}"
