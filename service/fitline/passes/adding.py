"""What a pass is, and how it adds up blocks of rows on several cores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial, reduce
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar

from fitline.cores import side_by_side
from fitline.design.rows import Rows

Total = TypeVar("Total")
_LEAST_SHARED_CELLS, _MOST_SHARED_CELLS = 1 << 15, 1 << 21


class Block(NamedTuple):
    rows: Rows
    first_row: int  # The number of rows before them.

    def is_shared(self) -> bool:
        """Whether it is worth another thread's while, and small enough to hold with others."""
        return _LEAST_SHARED_CELLS <= self.rows.x.size <= _MOST_SHARED_CELLS

    def is_too_large(self) -> bool:
        """Whether no other block is worked on beside it, which leaves the other cores to it."""
        return self.rows.x.size > _MOST_SHARED_CELLS


class BlockPass(Protocol[Total]):
    """A pass that sums each block by itself, in any thread. The sums are merged in order."""

    @property
    def numbers_rows(self) -> bool:
        """Whether it uses `first_row`, which may cost a count of each shard's rows."""

    def start(self) -> Total:
        """The sums of no rows."""

    def add(self, sums: Total, rows: Rows, first_row: int) -> Total:
        """The sums with a block of rows added."""

    def merge(self, first: Total, second: Total) -> Total:
        """The sums of two runs of rows as one."""


class OrderedPass(ABC, Generic[Total]):
    """A pass in which the work on a block depends on the blocks before it."""

    @property
    @abstractmethod
    def numbers_rows(self) -> bool: ...

    @abstractmethod
    def add_up(self, blocks: Iterable[Block]) -> Total:
        """The sums of one shard."""

    @abstractmethod
    def merge(self, first: Total, second: Total) -> Total: ...


# Something to add up over all rows. It is pickled to the workers of a cluster.
Pass: TypeAlias = BlockPass[Total] | OrderedPass[Total]


def add_up(task: Pass[Total], blocks: Iterable[Block]) -> Total:
    if isinstance(task, OrderedPass):
        return task.add_up(blocks)
    each = side_by_side(partial(_sums_of, task), blocks, Block.is_shared)
    return reduce(task.merge, each, task.start())


def _sums_of(task: BlockPass[Total], block: Block) -> Total:
    return task.add(task.start(), block.rows, block.first_row)
