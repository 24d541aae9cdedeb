"""The pass that turns rows into a summary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from fitline.design.rows import Rows
from fitline.design.shape import Shape
from fitline.errors import Refusal, quote
from fitline.limits import Meter
from fitline.numerics.sparse import Sparse
from fitline.passes.columns import Columns
from fitline.passes.extent import Extent, measure_extent
from fitline.passes.frame import (
    Frame,
    LevelNames,
    build_frame,
    choose_units,
    levels_present,
    united_levels,
)
from fitline.passes.gram import gram_of
from fitline.passes.splits import Split
from fitline.passes.summary import Part, Summary
from fitline.tables.cells.columns import Column

MOST_DENSE_LEVELS = 1000
_LONG_ROW = 40


class OtherCategory(Refusal):
    """The category that was absorbed is not the largest after all, so the pass must start again."""


@dataclass(frozen=True, slots=True)
class SummaryPass:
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

    def start(self) -> Summary | None:
        return None

    def add(self, summary: Summary | None, rows: Rows, first_row: int) -> Summary:
        self.meter.hold("block", 4 * rows.x.nbytes)
        rows = self.to_working_rows(rows) if self.to_working_rows else rows
        by_part = {part: _column_major(own) for part, own in self._by_part(rows, first_row).items()}
        numbers = [variable for variable in range(len(self.columns)) if variable not in rows.levels]
        extents = {
            part: measure_extent(own.x, own.y, numbers, self.shape.highest_exponent)
            for part, own in by_part.items()
        }
        summary = self._make_room(summary, extents, levels_present(rows))
        frame, design = summary.frame, summary.frame.design
        self.meter.spend(len(rows) * len(design.dense_positions) ** 2 / 2 + design.width**3 / 3)
        parts = {}
        for part, own in by_part.items():
            own = replace(own, x=design.recode(own.x, own.levels))
            earlier = summary.parts[part].gram if part in summary.parts else None
            gram = gram_of(frame, own, earlier, self.meter)
            log_weight = 0.0 if own.weights is None else float(np.log(own.weights).sum())
            parts[part] = Part(extents[part], gram, log_weight, self._group_sums(frame, own))
        summary = summary.with_parts_added(parts)
        self.meter.hold("groups", 8 * summary.group_bytes)
        return summary

    def _group_sums(self, frame: Frame, rows: Rows) -> Sparse | None:
        if frame.absorbed is None:
            return None
        self.meter.hold("groups", 100 * frame.group_count * (len(frame.design.dense_positions) + 2))
        groups = frame.groups_of(rows.x[:, frame.absorbed])
        return Columns(frame, rows, rows.weights, self.meter).sums_by_group(
            groups, frame.group_count
        )

    def merge(self, first: Summary | None, second: Summary | None) -> Summary | None:
        if first is None or second is None:
            return first or second
        extents = {number: part.extent for number, part in second.parts.items()}
        first = self._make_room(first, extents, second.frame.levels)
        if second.frame.absorbed not in (None, first.frame.absorbed):
            raise _other_category(first.frame.absorbed)
        return first.with_parts_added(self._moved(second, first.frame).parts)

    def _by_part(self, rows: Rows, first_row: int) -> dict[int, Rows]:
        if not self.split.divides_rows:
            return {0: rows}
        parts = self.split.parts(rows, first_row)
        present = np.flatnonzero(np.bincount(parts)).tolist()
        return {part: rows[np.flatnonzero(parts == part)] for part in present}

    def _make_room(
        self,
        summary: Summary | None,
        extents: dict[int, Extent],
        levels: LevelNames,
    ) -> Summary:
        """The summary in a frame that also suits rows with these extents and levels."""
        old = summary.frame if summary else None
        old_parts = summary.parts if summary else {}
        old_levels = old.levels if old else {}
        levels = {
            variable: united_levels(old_levels.get(variable, ()), new, self.columns[variable])
            for variable, new in levels.items()
        }
        every = [*extents.items(), *((number, part.extent) for number, part in old_parts.items())]
        incomplete = {variable for _, extent in every for variable in extent.incomplete}
        absorbed = self._to_absorb(levels) if self.absorbed is None else self.absorbed
        if old and old.absorbed not in (None, absorbed):
            raise _other_category(absorbed)
        self._enforce_limits(levels, absorbed, incomplete, len(extents.keys() | old_parts.keys()))

        # The holdout must not steer the model, even through its rounding errors.
        training = [extent for number, extent in every if number != self.split.holdout]
        units = choose_units(reduce(add, training or [every[0][1]]), old)
        frame = build_frame(self.columns, self.shape, absorbed, units, levels, incomplete)
        return self._moved(summary, frame) if summary else Summary(frame, {})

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


def _other_category(variable: int | None) -> OtherCategory:
    return OtherCategory(
        "other_category",
        f"Two categories have over {MOST_DENSE_LEVELS} levels, and the other one has the most now. "
        "Fit the model anew, on all its rows.",
        {"variable": variable},
    )


def _column_major(rows: Rows) -> Rows:
    """numpy works several times as fast down long columns as along short rows."""
    return replace(rows, x=np.asfortranarray(rows.x)) if rows.x.shape[1] < _LONG_ROW else rows
