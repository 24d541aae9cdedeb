"""The pass that turns rows into a summary."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fitline.cores import both, side_by_side, thread_count
from fitline.design.features import LevelNames
from fitline.design.rows import Rows
from fitline.design.shape import Shape
from fitline.errors import Refusal, quote
from fitline.limits import Meter
from fitline.passes.adding import Block, OrderedPass
from fitline.passes.extent import Extent, measure_extent
from fitline.passes.frame import (
    Frame,
    build_frame,
    choose_units,
    levels_present,
    united_levels,
)
from fitline.passes.gram import BlockSums
from fitline.passes.splits import Split
from fitline.passes.summary import Part, Summary
from fitline.tables.cells.columns import Column

MOST_DENSE_LEVELS = 1000


class OtherCategory(Refusal):
    """The category that was absorbed is not the largest after all, so the pass must start again."""


class _Dealt(NamedTuple):
    """A block with its rows dealt to parts."""

    block: Block
    by_part: dict[int, Rows]
    extents: dict[int, Extent]
    levels: LevelNames


@dataclass(frozen=True)
class SummaryPass(OrderedPass[Summary | None]):
    """Its sums are None until it sees a row. It moves them to a new frame when rows need one."""

    columns: tuple[Column, ...]
    shape: Shape
    split: Split
    meter: Meter
    descent_steps: int = 0  # Those that must follow, to refuse too many before any work is done.
    to_working_rows: Callable[[Rows], Rows] | None = None  # Gives the working target and weights.
    absorbed: int | None = None  # The category to absorb from the start, if it is known.

    @property
    def numbers_rows(self) -> bool:
        return self.split.numbers_rows

    def add_up(self, blocks: Iterable[Block]) -> Summary | None:
        """Blocks are dealt and summed side by side. They are framed, and added, in order."""
        dealt = side_by_side(self._dealt, self._held(blocks), Block.is_shared)
        summary = None
        for frame, block, sums in side_by_side(self._summed, self._framed(dealt), _is_shared):
            summary = self._moved(summary, frame) if summary else Summary(frame, {})
            parts = {}
            for part, rows in block.by_part.items():
                gram = sums[part].gram(summary.parts[part].gram if part in summary.parts else None)
                log_weight = 0.0 if rows.weights is None else float(np.log(rows.weights).sum())
                parts[part] = Part(block.extents[part], gram, log_weight, sums[part].by_group)
            summary = summary.with_parts_added(parts)
            self.meter.hold("groups", 8 * summary.group_bytes)
        return summary

    def _held(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Announces the memory of each block, and of those that are under way beside it."""
        for earlier_blocks, block in enumerate(blocks):
            beside = min(earlier_blocks, 2 * thread_count()) if block.is_shared() else 0
            self.meter.hold("block", (4 + beside) * block.rows.x.nbytes)
            yield block

    def _dealt(self, block: Block) -> _Dealt:
        rows = self.to_working_rows(block.rows) if self.to_working_rows else block.rows
        by_part = {
            part: own.column_major() for part, own in self._by_part(rows, block.first_row).items()
        }
        extents, levels = both(
            partial(self._extents, by_part), partial(levels_present, rows), block.is_too_large()
        )
        return _Dealt(block, by_part, extents, levels)

    def _extents(self, by_part: dict[int, Rows]) -> dict[int, Extent]:
        numbers = [at for at, column in enumerate(self.columns) if column.kind != "category"]
        return {
            part: measure_extent(rows.x, rows.y, numbers, self.shape.highest_exponent)
            for part, rows in by_part.items()
        }

    def _framed(self, blocks: Iterable[_Dealt]) -> Iterator[tuple[Frame, _Dealt]]:
        """Each block with the frame that suits it and those before it."""
        frame = None
        extents: dict[int, Extent] = {}
        for dealt in blocks:
            frame = self._widened(frame, extents, dealt.extents, dealt.levels)
            for part, extent in dealt.extents.items():
                extents[part] = extents[part] + extent if part in extents else extent
            dense, width = len(frame.design.dense_positions), frame.design.width
            self.meter.spend(len(dealt.block.rows) * dense**2 / 2 + width**3 / 3)
            if frame.absorbed is not None:
                self.meter.hold("groups", 100 * frame.group_count * (dense + 2))
            yield frame, dealt

    def _summed(self, framed: tuple[Frame, _Dealt]) -> tuple[Frame, _Dealt, dict[int, BlockSums]]:
        frame, dealt = framed
        sums = {}
        for part, rows in dealt.by_part.items():
            recoded = replace(rows, x=frame.design.recode(rows.x, rows.levels))
            sums[part] = BlockSums(frame, recoded, self.meter)
        return frame, dealt, sums

    def merge(self, first: Summary | None, second: Summary | None) -> Summary | None:
        if first is None or second is None:
            return first or second
        frame = self._widened(first.frame, _extents(first), _extents(second), second.frame.levels)
        first = self._moved(first, frame)
        if second.frame.absorbed not in (None, first.frame.absorbed):
            raise _other_category(first.frame.absorbed)
        return first.with_parts_added(self._moved(second, first.frame).parts)

    def _by_part(self, rows: Rows, first_row: int) -> dict[int, Rows]:
        if not self.split.divides_rows:
            return {0: rows}
        parts = self.split.parts(rows, first_row)
        present = np.flatnonzero(np.bincount(parts)).tolist()
        return {part: rows[np.flatnonzero(parts == part)] for part in present}

    def _widened(
        self,
        old: Frame | None,
        old_extents: dict[int, Extent],
        extents: dict[int, Extent],
        levels: LevelNames,
    ) -> Frame:
        """A frame that suits the old one's rows, and also rows with these extents and levels."""
        old_levels = old.levels if old else {}
        levels = {
            variable: united_levels(old_levels.get(variable, ()), new, self.columns[variable])
            for variable, new in levels.items()
        }
        every = [*extents.items(), *old_extents.items()]
        incomplete = {variable for _, extent in every for variable in extent.incomplete}
        absorbed = self._to_absorb(levels) if self.absorbed is None else self.absorbed
        if old and old.absorbed not in (None, absorbed):
            raise _other_category(absorbed)
        self._enforce_limits(levels, absorbed, incomplete, len(extents.keys() | old_extents.keys()))

        # The holdout must not steer the model, even through its rounding errors.
        training = [extent for number, extent in every if number != self.split.holdout]
        units = choose_units(reduce(add, training or [every[0][1]]), old)
        frame = build_frame(self.columns, self.shape, absorbed, units, levels, incomplete)
        return old if old and old == frame else frame  # The old one has its design worked out.

    def _moved(self, summary: Summary, frame: Frame) -> Summary:
        if frame == summary.frame:
            return summary
        self.meter.spend(12 * len(summary.parts) * frame.design.width**3)
        return summary.moved_to(frame)

    def _to_absorb(self, levels: LevelNames) -> int | None:
        """The category with the most levels, if they are too many for columns of their own."""
        many = [at for at, names in levels.items() if len(names) > MOST_DENSE_LEVELS]
        return max(
            filter(self.shape.stands_alone, many), key=lambda at: len(levels[at]), default=None
        )

    def _enforce_limits(
        self, levels: LevelNames, absorbed: int | None, incomplete: set[int], parts: int
    ) -> None:
        limits, sizes = self.meter.limits, {at: len(names) for at, names in levels.items()}
        for variable, size in sizes.items():
            what = f"Levels of {quote(self.columns[variable].name)}"
            limits.enforce("max_levels", size, what, "Group them or leave the column out")
        shape = self.shape.without(absorbed)
        terms = shape.count_columns(sizes)
        limits.enforce("max_terms", terms, "Terms", "Use fewer features, levels or powers")
        work = 3 * self.descent_steps * terms**2
        limits.enforce("max_work", work, "Estimated work", "Use fewer terms or iterations")
        if incomplete or shape.closure != shape:
            terms = shape.closure.count_columns(sizes, incomplete)
            what = "Half the terms, with the lower ones of products and those for missing values"
            limits.enforce("max_terms", terms / 2, what, "Use missing=drop, or fewer terms")
        self.meter.hold("summary", 8 * terms**2 * (2 * parts + 24))


def _is_shared(framed: tuple[Frame, _Dealt]) -> bool:
    frame, dealt = framed
    return BlockSums.are_shared(frame, dealt.block)


def _extents(summary: Summary) -> dict[int, Extent]:
    return {number: part.extent for number, part in summary.parts.items()}


def _other_category(variable: int | None) -> OtherCategory:
    return OtherCategory(
        "other_category",
        f"Two categories have over {MOST_DENSE_LEVELS} levels, and the other one has the most now. "
        "Fit the model anew, on all its rows.",
        {"variable": variable},
    )
