"""The pass that summarises a loss's working rows, in the frame that the first summary settled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from fitline.cores import side_by_side
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.passes.adding import Block, OrderedPass
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame
from fitline.passes.gram import BlockSums
from fitline.passes.summary import Part


@dataclass(frozen=True, eq=False)
class WorkingSums:
    part: Part
    cost: float  # These two are summed with the rows' own weights, not the working ones.
    weight: float
    target_low: float
    target_high: float

    def __add__(self, other: "WorkingSums") -> "WorkingSums":
        return WorkingSums(
            self.part + other.part,
            self.cost + other.cost,
            self.weight + other.weight,
            min(self.target_low, other.target_low),
            max(self.target_high, other.target_high),
        )


@dataclass(frozen=True)
class WorkingPass(OrderedPass[WorkingSums | None]):
    """It takes rows that are recoded for the frame. Its sums are None until it sees one."""

    frame: Frame
    extent: Extent  # Of all the rows, which is known, so the pass need not measure it.
    to_working_rows: Callable[[Rows], tuple[Rows, float]]  # It gives their total cost too.
    meter: Meter
    numbers_rows = False

    def add_up(self, blocks: Iterable[Block]) -> WorkingSums | None:
        sums: WorkingSums | None = None
        is_shared = partial(BlockSums.are_shared, self.frame)
        for rows, working, cost in side_by_side(self._summed, blocks, is_shared):
            gram = working.gram(sums.part.gram if sums else None)
            part = Part(replace(self.extent, rows=len(rows)), gram, 0.0, working.by_group)
            weight = len(rows) if rows.weights is None else float(rows.weights.sum())
            own = WorkingSums(part, cost, weight, float(rows.y.min()), float(rows.y.max()))
            sums = self.merge(sums, own)
        return sums

    def _summed(self, block: Block) -> tuple[Rows, BlockSums, float]:
        """The rows, the sums of their working rows, and their total cost."""
        rows, design = block.rows, self.frame.design
        self.meter.spend(len(rows) * (len(design.dense_positions) ** 2 / 2 + 100))
        self.meter.spend(design.width**3 / 3)
        working, cost = self.to_working_rows(rows.column_major())
        return rows, BlockSums(self.frame, working, self.meter), cost

    def merge(self, first: WorkingSums | None, second: WorkingSums | None) -> WorkingSums | None:
        return first + second if first and second else first or second
