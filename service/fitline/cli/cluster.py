"""Runs calls on a Dask cluster, which runs a lost worker's calls again on another."""

# mypy: allow-untyped-calls

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from fitline.cli.terminal import Exit, Stop
from fitline.errors import Refusal, missing_extra

try:
    import dask
    from distributed import Client, LocalCluster, as_completed
except ImportError:
    raise missing_extra("cluster", "--scheduler") from None

_LOOPBACK = "127.0.0.1"
# Dask opens an HTTP port even without a dashboard. These leave nothing to ask for on it.
_NO_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# A call carries the model so far, which many levels make large. Dask's advice on that is not
# something that a user could follow.
_LARGE_CALLS: dict[str, Any] = {"distributed.admin.large-graph-warning-threshold": "1GB"}


@contextmanager
def connect(scheduler: str, workers: int) -> Iterator[Any]:
    """Connect to a cluster, and give a `shards.Runner`. `workers` sizes a local one."""
    with ExitStack() as cleanup:
        cleanup.enter_context(dask.config.set(_LARGE_CALLS))
        if scheduler == "local":
            cleanup.enter_context(dask.config.set(_NO_PAGES))
            scheduler = cleanup.enter_context(_local(workers)).scheduler_address
        try:
            client = cleanup.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise Stop(
                Exit.UNREACHABLE,
                f"No scheduler answers at {scheduler} ({error}). "
                "Give an address such as tcp://HOST:8786, or local.",
            ) from None
        yield partial(_run, client)


def _local(workers: int) -> Any:
    return LocalCluster(
        host=_LOOPBACK,
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
    )


def _run(client: Any, calls: Sequence[Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
    futures = client.map(_outcome, calls, pure=False)
    positions = {future: position for position, future in enumerate(futures)}
    try:
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                raise Stop(
                    Exit.FAILED,
                    f"The cluster failed: {error!r}. Check that its workers have this version of "
                    "fitline, and memory to spare.",
                ) from None
            if isinstance(outcome, Refusal):
                raise outcome
            yield positions[future], outcome
    finally:
        for future in futures:
            future.release()


def _outcome(call: Callable[[], Any]) -> Any:
    """Make a call, and return any refusal. Raised, it would put the user's cells in the logs."""
    try:
        return call()
    except Refusal as refusal:
        return refusal.with_traceback(None)
