"""Some of a source's rows, for the many passes of a loss other than squared error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from fitline.arrays import Floats
from fitline.cores import side_by_side
from fitline.design.rows import Rows, joined_rows
from fitline.passes.adding import Block, OrderedPass, Pass, add_up
from fitline.passes.frame import Frame
from fitline.passes.source import GatherPass, Source
from fitline.passes.splits import Split

Total = TypeVar("Total")


class Subset(Protocol):
    """Its passes get rows that are recoded for the frame."""

    def run(self, task: Pass[Total]) -> Total: ...


@dataclass(frozen=True, eq=False)
class Parts:
    """The rows of some parts of a split."""

    source: Source
    frame: Frame
    split: Split
    parts: list[int]

    def run(self, task: Pass[Total]) -> Total:
        return self.source.run(_Within(task, self.frame, self.split, self.parts))

    def thinned(self, stride: int) -> "InMemory":
        """One row in each run of `stride`."""
        return InMemory(joined_rows(self.run(GatherPass(stride))))


@dataclass(frozen=True, eq=False)
class InMemory:
    rows: Rows

    def run(self, task: Pass[Total]) -> Total:
        return add_up(task, [Block(self.rows, 0)])


@dataclass(frozen=True)
class _Within(OrderedPass[Total]):
    task: Pass[Total]
    frame: Frame
    split: Split
    parts: list[int]

    @property
    def numbers_rows(self) -> bool:
        return self.split.numbers_rows

    def add_up(self, blocks: Iterable[Block]) -> Total:
        within = side_by_side(self._own_rows, blocks, self._is_shared)
        return add_up(self.task, (block for block in within if len(block.rows)))

    def _is_shared(self, block: Block) -> bool:
        return self.split.divides_rows and block.is_shared()

    def _own_rows(self, block: Block) -> Block:
        rows, first_row = block
        if self.split.divides_rows:
            rows = rows[np.flatnonzero(self.split.are_in(self.parts, rows, first_row))]
        x = self.frame.design.recode(rows.x, rows.levels)
        return Block(replace(rows, x=x, levels=dict(self.frame.levels)), first_row)

    def merge(self, first: Total, second: Total) -> Total:
        return self.task.merge(first, second)


@dataclass(frozen=True, slots=True)
class TotalPass:
    """Adds up an array that is computed from each block, or with `np.maximum` finds its peak."""

    of_block: Callable[[Rows], Floats]
    combine: Callable[[Floats, Floats], Floats] = np.add
    numbers_rows = False

    def start(self) -> Floats:
        return np.zeros(())

    def add(self, total: Floats, rows: Rows, first_row: int) -> Floats:
        return self.combine(total, self.of_block(rows))

    def merge(self, first: Floats, second: Floats) -> Floats:
        return self.combine(first, second)
