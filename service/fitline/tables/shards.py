"""A table in shards: parts, such as files, that can be read apart and more than once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fitline.tables.joining import first_rows
from fitline.tables.table import Table

Result = TypeVar("Result")


class Shards(Protocol):
    def __len__(self) -> int: ...

    def head(self) -> Table:
        """The first rows, at most `HEAD_ROWS`."""

    def map(self, task: Callable[[int, Iterable[Table]], Result]) -> list[Result]:
        """Run `task` on each shard's number and blocks, and give the results in order."""


@dataclass(frozen=True, slots=True)
class OneShard:
    """Blocks that are read in this process."""

    tables: Iterable[Table]

    def __len__(self) -> int:
        return 1

    def head(self) -> Table:
        return first_rows(self.tables)

    def map(self, task: Callable[[int, Iterable[Table]], Result]) -> list[Result]:
        return [task(0, self.tables)]
