"""The pass that turns rows into a summary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from operator import add

import numpy as np

from fitline.design.polynomial import Polynomial
from fitline.design.rows import Rows
from fitline.errors import quote
from fitline.limits import Meter
from fitline.passes.extent import Extent, measure_extent
from fitline.passes.frame import Frame, LevelNames, build_frame, choose_units, united_levels
from fitline.passes.gram import gram_of
from fitline.passes.splits import Split
from fitline.passes.summary import Part, Summary
from fitline.tables.cells.columns import Column

_LONG_ROW = 40


@dataclass(frozen=True, slots=True)
class SummaryPass:
    """Its sums are None until it sees a row. It moves them to a new frame when rows need one."""

    columns: tuple[Column, ...]
    polynomial: Polynomial
    split: Split
    meter: Meter
    descent_steps: int = 0  # Those that must follow, to refuse too many before any work is done.
    reweight: Callable[[Rows], Rows] | None = None  # For a loss that is not squared error.

    @property
    def numbers_rows(self) -> bool:
        return self.split.divides_rows

    def start(self) -> Summary | None:
        return None

    def add(self, summary: Summary | None, rows: Rows, first_row: int) -> Summary:
        rows = self.reweight(rows) if self.reweight else rows
        by_part = {part: _column_major(own) for part, own in self._by_part(rows, first_row).items()}
        numbers = [feature for feature in range(len(self.columns)) if feature not in rows.levels]
        extents = {
            part: measure_extent(own.x, own.y, numbers, self.polynomial.degree)
            for part, own in by_part.items()
        }
        summary = self._make_room(summary, extents, _levels_present(rows))
        design = summary.frame.design
        self.meter.spend(len(rows) * len(design.dense_positions) ** 2 / 2 + design.width**3 / 3)
        parts = {}
        for part, own in by_part.items():
            own = replace(own, x=design.recode(own.x, own.levels))
            earlier = summary.parts[part].gram if part in summary.parts else None
            gram = gram_of(summary.frame, own, earlier, self.meter)
            log_weight = 0.0 if own.weights is None else float(np.log(own.weights).sum())
            parts[part] = Part(extents[part], gram, log_weight)
        return summary.with_parts_added(parts)

    def merge(self, first: Summary | None, second: Summary | None) -> Summary | None:
        if first is None or second is None:
            return first or second
        extents = {number: part.extent for number, part in second.parts.items()}
        first = self._make_room(first, extents, second.frame.levels)
        return first.with_parts_added(self._moved(second, first.frame).parts)

    def _by_part(self, rows: Rows, first_row: int) -> dict[int, Rows]:
        if not self.split.divides_rows:
            return {0: rows}
        parts = self.split.parts(first_row, len(rows))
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
            feature: united_levels(
                old_levels.get(feature, ()), new, self.columns[feature].level_case
            )
            for feature, new in levels.items()
        }
        every = [*extents.items(), *((number, part.extent) for number, part in old_parts.items())]
        incomplete = {feature for _, extent in every for feature in extent.incomplete}
        self._enforce_limits(levels, len(incomplete), len(extents.keys() | old_parts.keys()))

        # The holdout must not steer the model, even through its rounding errors.
        training = [extent for number, extent in every if number != self.split.holdout]
        units = choose_units(reduce(add, training or [every[0][1]]), old)
        frame = build_frame(self.columns, self.polynomial, units, levels, incomplete)
        return self._moved(summary, frame) if summary else Summary(frame, {})

    def _moved(self, summary: Summary, frame: Frame) -> Summary:
        if frame == summary.frame:
            return summary
        self.meter.spend(12 * len(summary.parts) * frame.design.width**3)
        return summary.moved_to(frame)

    def _enforce_limits(self, levels: LevelNames, incomplete: int, parts: int) -> None:
        limits = self.meter.limits
        terms = self.polynomial.count(len(self.columns) - len(levels))
        for feature, names in levels.items():
            what = f"Levels of {quote(self.columns[feature].name)}"
            limits.enforce("max_levels", len(names), what, "Group them or leave the column out")
            terms += len(names[1:])
        limits.enforce("max_terms", terms, "Terms", "Use fewer features or a lower degree")
        work = 3 * self.descent_steps * terms**2
        limits.enforce("max_work", work, "Estimated work", "Use fewer terms or iterations")
        terms = self.polynomial.count_with_missing(terms, incomplete)
        remedy = "Use missing=drop, fewer features or a lower degree"
        limits.enforce(
            "max_terms", terms / 2, "Half the terms, with those for missing values", remedy
        )
        self.meter.hold("summary", 8 * terms**2 * (2 * parts + 24))


def _levels_present(rows: Rows) -> LevelNames:
    """The levels that remain once rows have been dropped."""
    present = {}
    for feature, names in rows.levels.items():
        codes = np.fmin(rows.x[:, feature], len(names)).astype(np.intp)  # NaN goes past the end.
        present[feature] = tuple(compress(names, np.bincount(codes, minlength=len(names))))
    return present


def _column_major(rows: Rows) -> Rows:
    """numpy works several times as fast down long columns as along short rows."""
    return replace(rows, x=np.asfortranarray(rows.x)) if rows.x.shape[1] < _LONG_ROW else rows
