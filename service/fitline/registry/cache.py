"""Values kept in memory up to a size, each loaded once however many callers want it."""

import asyncio
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_LOADS_AT_ONCE = 8


class Cache(Generic[Key, Value]):
    """Drops the least recently used values first. Any thread may use it.

    Callers that miss the same key share one load, and its result or error. A loader gives None if
    there is no such value, which is not kept. It must not itself wait for a load from this cache.
    """

    def __init__(self, capacity: int, size_of: Callable[[Value], int]) -> None:
        # A value larger than the cache is kept alone: loading it for each call would take seconds.
        self._values = LRUCache[Key, Value](capacity, lambda value: min(size_of(value), capacity))
        self._loads: dict[Key, Future[Value | None]] = {}
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_LOADS_AT_ONCE, "fitline-load")

    def get(self, key: Key) -> Value | None:
        with self._lock:
            return self._values.get(key)

    def put(self, key: Key, value: Value) -> None:
        with self._lock:
            self._values[key] = value

    def load(self, key: Key, loader: Callable[[], Value | None]) -> Value | None:
        """Give the value, loading it if need be. This blocks."""
        return self._start_or_join(key, loader).result()

    async def load_async(self, key: Key, loader: Callable[[], Value | None]) -> Value | None:
        """Do as `load` does, but wait on the event loop, so that waiting takes no thread."""
        return await asyncio.wrap_future(self._start_or_join(key, loader))

    def known_keys(self) -> list[Key]:
        """List the keys that are kept or being loaded."""
        with self._lock:
            return [*self._values, *self._loads]

    def discard(self, keys: Iterable[Key]) -> None:
        """Drop values. A load under way still serves those who wait for it, but nobody else."""
        with self._lock:
            for key in keys:
                self._values.pop(key, None)
                self._loads.pop(key, None)

    def _start_or_join(self, key: Key, loader: Callable[[], Value | None]) -> Future[Value | None]:
        with self._lock:
            if key in self._loads:
                return self._loads[key]
            load = Future[Value | None]()
            load.set_running_or_notify_cancel()  # Now no waiter can cancel it for the others.
            if key in self._values:
                load.set_result(self._values[key])
            else:
                self._threads.submit(self._run, key, loader, load)
                self._loads[key] = load
            return load

    def _run(
        self, key: Key, loader: Callable[[], Value | None], load: Future[Value | None]
    ) -> None:
        try:
            value = loader()
            self._finish(key, load, value)
        except BaseException as error:
            self._finish(key, load, None)
            load.set_exception(error)
        else:
            load.set_result(value)

    def _finish(self, key: Key, load: Future[Value | None], value: Value | None) -> None:
        with self._lock:
            if self._loads.get(key) is load:  # Otherwise it was discarded meanwhile.
                del self._loads[key]
                if value is not None:
                    self._values[key] = value
