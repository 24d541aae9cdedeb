"""Work on several cores at once, with the results that one core would give."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Generic, TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")
OtherResult = TypeVar("OtherResult")

_MOST_THREADS = 4  # More would wait for the interpreter's lock, each with a piece in memory.


@cache
def thread_count() -> int:
    """How many threads work at once, counting the caller's. The server sets the variable."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    count = int(setting) if setting.isdecimal() else os.cpu_count() or 1
    return min(max(count, 1), _MOST_THREADS)


def side_by_side(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    is_shared: Callable[[Piece], bool] = lambda piece: True,
) -> Iterator[Result]:
    """As `map`, with up to `thread_count()` pieces begun ahead of the one that is asked for.

    Results and errors come in the pieces' order, and `pieces` is read in the caller's thread. The
    caller takes any piece that no other thread has begun, so a busy pool or a call from within
    `work` cannot deadlock. A piece that is not shared, being too small to hand over or too large
    to have others beside it, is worked on alone.
    """
    begun: deque[_Task[Result]] = deque()
    failures: list[Exception] = []
    try:
        for piece in _until_failure(pieces, failures):
            if thread_count() > 1 and is_shared(piece):
                begun.append(_Task(partial(work, piece)))
                if len(begun) > thread_count():
                    yield _first_result(begun)
                continue
            while begun:
                yield _first_result(begun)
            yield work(piece)
        while begun:
            yield _first_result(begun)
        if failures:
            raise failures.pop()
    finally:
        for task in begun:
            task.future.cancel()


def both(
    first: Callable[[], Result], second: Callable[[], OtherResult], is_shared: bool = True
) -> tuple[Result, OtherResult]:
    """The results of two calls, which are made side by side if they are shared."""
    if thread_count() == 1 or not is_shared:
        return first(), second()
    task = _Task(second)
    try:
        result = first()
        task.take_back()
        return result, task.future.result()
    finally:
        task.future.cancel()


def _until_failure(pieces: Iterable[Piece], failures: list[Exception]) -> Iterator[Piece]:
    """Puts an error aside, as those of the pieces before it come first."""
    try:
        yield from pieces
    except Exception as failure:
        failures.append(failure)


class _Task(Generic[Result]):
    """A call that is offered to the pool, in the caller's context, which has numpy's errstate."""

    def __init__(self, call: Callable[[], Result]) -> None:
        self._call = call
        self.future = _pool().submit(copy_context().run, call)

    def take_back(self) -> None:
        """Make the call in this thread, unless another has begun it."""
        if self.future.cancel():
            self.future = Future()
            try:
                self.future.set_result(self._call())
            except Exception as failure:
                self.future.set_exception(failure)


def _first_result(begun: deque[_Task[Result]]) -> Result:
    """Works on the later tasks while it waits."""
    for task in begun:
        if begun[0].future.done():
            break
        task.take_back()
    return begun.popleft().future.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() - 1, "fitline-core")
