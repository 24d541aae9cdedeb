"""One side's turn at a case. Each measure gives its figures by name, and what was returned."""

import gc
import statistics
import time

import orjson

from benchmarks import HERE
from benchmarks.processes import program, run


def timed(side, trial, smoke):
    """The median of as many runs as fit in a tenth of a second, and at least one."""
    times, end = [], time.perf_counter() + 0.1 * (not smoke)
    gc.collect()
    while not times or time.perf_counter() < end:
        trial.reset()
        began = time.perf_counter()
        result = trial.run()
        times.append(time.perf_counter() - began)
    return {"time": statistics.median(times) * trial.scale}, result


def streamed(side, trial, smoke):
    figures, result = timed(side, trial, smoke)
    return figures | {"peak memory": side.process.peak_mb()}, result


def loaded(side, trial, smoke):
    """The same request on 32 connections at once."""
    request, body = trial.run, side.folder / "body"
    body.write_bytes(request.body)
    load = ["--threads", 1, "--connections", 32, "--duration", "1s" if smoke else "2s"]
    url, script = request.connection.url + request.path, HERE / "programs/post.lua"
    printed = run(program("wrk", "wrk"), *load, "--script", script, url, "--", body)
    totals = orjson.loads(printed.splitlines()[-1])
    if totals["failures"] or not totals["requests"]:
        raise RuntimeError(f"{side.label} failed requests under load:\n{printed}")
    return {"throughput": totals["requests"] / totals["seconds"], "p99": totals["p99"]}, request()


def started(side, trial, smoke):
    side.process.stop()
    began = time.perf_counter()
    side.start()
    result = trial.run()
    seconds = time.perf_counter() - began
    time.sleep(0.1 if smoke else 1)  # Whatever a server loads in the background counts too.
    return {"time": seconds, "idle memory": side.process.resident_mb()}, result
