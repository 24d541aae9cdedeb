"""Keep what a one-shot iterator yields, to go over it again in bounded memory."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Generic, TypeVar

from fitline.errors import StoreFull
from fitline.limits import MB

Item = TypeVar("Item")


def scratch_full(error: OSError) -> StoreFull:
    return StoreFull(
        "scratch_full",
        f"The server cannot write a scratch file for this upload ({error.strerror}). "
        "Send less at once, or have the operator free space under TMPDIR.",
    )


class Spool(Generic[Item]):
    """The first items stay in memory. The rest go to a private file that has no name, so that
    no other process can write to it and not even a crash leaves it behind."""

    def __init__(
        self, items: Iterable[Item], size_of: Callable[[Item], int], in_memory: int = 96 * MB
    ) -> None:
        self._source, self._size_of = iter(items), size_of
        self._kept: list[Item] = []
        self._room = in_memory
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []

    def __iter__(self) -> Iterator[Item]:
        position = 0
        while True:
            if position < len(self._kept):
                yield self._kept[position]
            elif self._file and position < len(self._kept) + len(self._offsets):
                self._file.seek(self._offsets[position - len(self._kept)])
                yield pickle.load(self._file)
            elif (item := next(self._source, None)) is not None:
                self._keep(item)
                yield item
            else:
                return
            position += 1

    def _keep(self, item: Item) -> None:
        self._room -= self._size_of(item)
        if self._room >= 0 or not self._kept:
            self._kept.append(item)
            return
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="fitline-")  # noqa: SIM115
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise scratch_full(error) from None

    def close(self) -> None:
        self._source, self._kept, self._offsets = iter(()), [], []
        if self._file:
            with suppress(OSError):  # Closing flushes, which a full disk refuses once more.
                self._file.close()
