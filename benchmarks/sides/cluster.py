"""A Dask cluster on loopback, from the environment of the side that will use it."""

import os

from benchmarks.processes import free_ports, run

_WAIT = "import sys, distributed as d; d.Client(sys.argv[1]).wait_for_workers(int(sys.argv[2]), 60)"


def start_cluster(side, workers):
    """The scheduler's address.

    Each worker is held to one core. BLAS and polars would otherwise spread a single worker over
    the machine, and a second worker would show nothing.
    """
    (port,) = free_ports(1)
    address, dask = f"tcp://127.0.0.1:{port}", side.bin / "dask"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    side.spawn(dask, "scheduler", *local, "--port", port)
    cores = sorted(os.sched_getaffinity(0))
    for at in range(workers):
        options = ["--nthreads", 1, "--no-nanny", "--memory-limit", 0]
        pinned = ["taskset", "--cpu-list", cores[at % len(cores)]]
        side.spawn(*pinned, dask, "worker", address, *local, *options)
    run(side.bin / "python", "-c", _WAIT, address, workers)
    return address
