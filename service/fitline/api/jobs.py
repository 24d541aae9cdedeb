"""Work off the event loop, admitted by a bounded queue and a memory budget."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fitline.errors import Abandoned, Refusal, TooLarge, Unavailable
from fitline.limits import Meter
from fitline.settings import Settings

Result = TypeVar("Result")


class Budget:
    """The memory that running jobs have said they hold."""

    def __init__(self, size: int) -> None:
        self.size, self._used = size, 0
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        with self._lock:
            fits = self._used + size <= self.size
            self._used += size * fits
        return fits


class Job(Meter):
    def __init__(self, settings: Settings, budget: Budget) -> None:
        super().__init__(settings)
        self._budget = budget
        self._held: dict[str, int] = {}
        self._stopped: Refusal | None = None
        self._lock = threading.Lock()  # A reader may parse in threads of its own.

    def hold(self, purpose: str, size: int) -> None:
        with self._lock:
            self.check()
            self._hold(purpose, size)

    def _hold(self, purpose: str, size: int) -> None:
        more = size - self._held.get(purpose, 0)
        if more <= 0:
            return
        if (total := sum(self._held.values()) + more) > self._budget.size:
            raise TooLarge(
                "limit_exceeded",
                f"This call needs about {total} bytes of memory, past memory_budget_bytes = "
                f"{self._budget.size}. Use fewer terms or folds, send CSV or Parquet, or have the "
                "operator raise FITLINE_MEMORY_BUDGET_BYTES.",
                {"limit": "memory_budget_bytes", "allowed": self._budget.size},
            )
        if not self._budget.take(more):
            raise _overloaded("memory_budget_bytes")
        self._held[purpose] = size

    def check(self) -> None:
        if self._stopped:
            raise self._stopped

    def stop(self, reason: Refusal) -> None:
        self._stopped = self._stopped or reason

    def release(self) -> None:
        with self._lock:
            self.stop(abandoned())
            self._budget.take(-sum(self._held.values()))


class Lane:
    def __init__(self, name: str, settings: Settings, budget: Budget) -> None:
        self._settings, self._budget = settings, budget
        self._threads = ThreadPoolExecutor(settings.max_fits, f"fitline-{name}")
        self._admitted = 0

    def job(self) -> Job:
        return Job(self._settings, self._budget)

    def admit(self) -> None:
        if self._admitted >= self._settings.max_fits + self._settings.max_queued:
            raise _overloaded("max_queued")

    async def run(self, job: Job, work: Callable[[], Result]) -> Result:
        def metered() -> Result:
            try:
                job.check()
                return work()
            finally:
                job.release()

        self.admit()
        self._admitted += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, metered)
        finally:
            self._admitted -= 1
            job.stop(abandoned())  # Matters if this task was cancelled and the work still runs.


def abandoned() -> Abandoned:
    return Abandoned("client_gone", "The client went away.")


def _overloaded(limit: str) -> Unavailable:
    return Unavailable(
        "overloaded",
        f"The server is at its {limit}. Try again shortly; curl --retry does.",
        {"limit": limit},
    )
