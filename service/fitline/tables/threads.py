"""For parsers that use one core and release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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
