"""The work for one request: run in steps, where its size allows, until its client leaves.

A step is a plain function that a route hands to its job, which is also the core's `Meter`.
A body's length says little about its cost, so a job starts small and grows with what its meter is
told. A tiny job may run on the event loop, a small one borrows a small place for each step, and a
large one waits for a large place and keeps it.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, Self, TypeVar, TypeVarTuple

from fitline.api.lanes import Lane, Places, Ticket, overloaded
from fitline.api.uploads import Upload, abandoned
from fitline.errors import Refusal, TooLarge
from fitline.limits import MB, Meter
from fitline.tables.spool import Spool

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Item = TypeVar("Item")

# A tiny job takes less time than handing it to a thread would.
_TINY_BYTES, _TINY_MULTIPLICATIONS = MB // 8, 2**21
_SMALL_BYTES, _SMALL_MULTIPLICATIONS, _SMALL_CPU_SECONDS = 16 * MB, 5e8, 0.1
# At most this much CPU time counts between two checks: more may be a library's first import.
_LONGEST_STRETCH_SECONDS = 0.025
_SPOOL_BYTES = 96 * MB


class Closeable(Protocol):
    def close(self) -> None: ...


class _NotTiny(BaseException):
    """Takes a step off the event loop. Not an Exception, so that nothing on the way catches it."""


class Job(Meter):
    """Leaving its `async with` block gives back its place, its memory and its scratch files."""

    def __init__(self, lane: Lane, tenant: str, upload: Upload) -> None:
        super().__init__(lane.settings)
        self.upload = upload
        self._lane, self._tenant = lane, tenant
        self._held: dict[str, int] = {}  # Bytes, by purpose.
        self._bytes = 0  # Their sum.
        self._multiplications = self._cpu_seconds = 0.0
        self._is_inline = self._is_large = False
        self._stopped: Refusal | None = None
        self._ticket: Ticket | None = None
        self._listener: asyncio.Task[None] | None = None
        self._scratch: list[Closeable] = []
        self._thread: int | None = None  # The one that runs the step.
        self._last_check = 0.0  # In that thread's CPU time.
        self._lock = threading.Lock()  # A reader may parse in threads of its own.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._listener:
            self._listener.cancel()
            self._stop(abandoned())  # If the server is stopping, a step may still be running.
            self._leave_place()
            self._listener = None  # Its frames lead back here, and that cycle would hold the body.
        with self._lock:
            if self._bytes:
                self._lane.budget.give_back(self._bytes)
        if not self._scratch:
            return
        # Freeing gigabytes would stall the event loop, but a server that stops waits for no thread.
        if self._is_large and failure is not asyncio.CancelledError:
            await asyncio.to_thread(self._close_scratch)
        else:
            self._close_scratch()

    # What a route calls, on the event loop.

    async def run(self, step: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run a step in a thread, once the job has a place."""
        loop, is_first_step = asyncio.get_running_loop(), self._listener is None
        if is_first_step:
            self._listener = loop.create_task(self._listen())
            self._is_large = self.upload.is_large
        if not self._ticket:
            places = self._lane.large if self._is_large else self._lane.small
            await self._take_place(places, refusable=is_first_step)
        call = partial(step, *arguments)
        result = await loop.run_in_executor(self._lane.threads, self._in_thread, call)
        if not self._is_large:
            self._leave_place()
        return result

    async def run_inline(
        self, step: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Run a step at once if the job stays tiny, or else start it again in a thread."""
        if not self._is_large and self._is_tiny(self._bytes):
            self._is_inline = True
            try:
                return step(*arguments)
            except _NotTiny:
                pass
            finally:
                self._is_inline = False
        return await self.run(step, *arguments)

    # What a step calls.

    def spend(self, multiplications: float) -> None:
        self._multiplications += multiplications
        super().spend(multiplications)

    def expect(self, multiplications: float) -> None:
        """Announce work that `max_work` does not limit."""
        self._multiplications += multiplications
        self.check()

    def hold(self, purpose: str, size: int) -> None:
        with self._lock:
            total = self._bytes + max(size - self._held.get(purpose, 0), 0)
        if total > self._lane.budget.size:
            raise _past_the_budget(total, self._lane.budget.size)
        self._make_room(total)
        with self._lock:
            self._raise_if_stopped()
            if (more := size - self._held.get(purpose, 0)) > 0:
                if not self._lane.budget.take(more, is_small_job=not self._is_large):
                    raise overloaded("memory_budget_bytes")
                self._held[purpose] = size
                self._bytes += more

    def check(self) -> None:
        self._raise_if_stopped()
        self._make_room(self._bytes)

    def close_at_end(self, file: Closeable) -> None:
        self._scratch.append(file)

    def spool(self, items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterable[Item]:
        """Keep blocks to be read any number of times: the first in memory, the rest on disk."""
        in_memory = min(_SPOOL_BYTES, self._lane.budget.size // 8)
        spool = Spool(self._metered(items, size_of, in_memory), size_of, in_memory)
        self.close_at_end(spool)
        return spool

    def _close_scratch(self) -> None:
        for file in self._scratch:
            file.close()

    def _metered(
        self, items: Iterable[Item], size_of: Callable[[Item], int], in_memory: int
    ) -> Iterable[Item]:
        kept = 0
        for item in items:
            kept += (size := size_of(item))
            # Parsing and working on a block takes several times its own size.
            self.hold("spool", min(kept + 7 * size, 2 * in_memory))
            yield item

    def _in_thread(self, step: Callable[[], Result]) -> Result:
        self._raise_if_stopped()
        self._thread, self._last_check = threading.get_ident(), time.thread_time()
        try:
            return step()
        except StopIteration as error:  # A future cannot carry it, and would never be done.
            raise RuntimeError("A step raised StopIteration.") from error

    def _make_room(self, size: int) -> None:
        """Leave the event loop, or a small place, if `size` bytes or the work is too much there."""
        if self._is_inline:
            if not self._is_tiny(size):
                raise _NotTiny
        elif not self._is_large and threading.get_ident() == self._thread:
            now = time.thread_time()
            self._cpu_seconds += min(now - self._last_check, _LONGEST_STRETCH_SECONDS)
            self._last_check = now
            if not self._is_small(size):
                self._grow()

    def _is_tiny(self, size: int) -> bool:
        return size <= _TINY_BYTES and self._multiplications <= _TINY_MULTIPLICATIONS

    def _is_small(self, size: int) -> bool:
        return (
            size <= _SMALL_BYTES
            and self._multiplications <= _SMALL_MULTIPLICATIONS
            and self._cpu_seconds <= _SMALL_CPU_SECONDS
        )

    def _grow(self) -> None:
        """Trade the small place for a large one. The step's thread waits here for its turn."""
        listener = self._listener
        self._raise_if_stopped()
        assert listener
        turn = self._take_place(self._lane.large, refusable=True)
        asyncio.run_coroutine_threadsafe(turn, listener.get_loop()).result()
        self._is_large = True

    async def _take_place(self, places: Places, refusable: bool) -> None:
        self._leave_place()
        self._raise_if_stopped()
        try:
            self._ticket = places.claim(self._tenant, refusable)
            await self._ticket.called.wait()
        except Refusal as refusal:
            self._stop(refusal)
        self._raise_if_stopped()

    def _leave_place(self) -> None:
        if self._ticket:
            self._ticket.places.release(self._ticket)
            self._ticket = None

    async def _listen(self) -> None:
        self._stop(await self.upload.listen())

    def _stop(self, reason: Refusal) -> None:
        """Make the job raise `reason` at its next check, and end any wait that it is in."""
        self._stopped = self._stopped or reason
        self.upload.abort(self._stopped)
        if self._ticket:
            self._ticket.called.set()

    def _raise_if_stopped(self) -> None:
        if self._stopped:
            raise self._stopped


def _past_the_budget(needed: int, allowed: int) -> TooLarge:
    return TooLarge(
        "limit_exceeded",
        f"This call needs about {needed} bytes of memory, past memory_budget_bytes = {allowed}. "
        "Use fewer terms or folds, send CSV or Parquet, or have the operator raise "
        "FITLINE_MEMORY_BUDGET_BYTES.",
        {"limit": "memory_budget_bytes", "allowed": allowed},
    )
