"""Work on the next blocks while the caller uses this one. The parsers release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    source = iter(items)
    thread = ThreadPoolExecutor(1, "fitline-ahead")
    try:
        coming = thread.submit(next, source, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, source, None)
            yield item
    finally:
        thread.shutdown(wait=False)  # It may be waiting for an upload that an error has made moot.


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, two at a time."""
    source = iter(items)
    if len(first := list(islice(source, 2))) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(2, "fitline-parse") as threads:
        running: deque[Future[Result]] = deque(threads.submit(work, item) for item in first)
        for item in source:
            running.append(threads.submit(work, item))
            yield running.popleft().result()
        while running:
            yield running.popleft().result()
