"""Rows into a summary, and summaries into one another."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from operator import add

import numpy as np

from fitline.arrays import Floats, Ints, long_rows
from fitline.design.basis import express
from fitline.design.design import Design, count_terms, with_gaps
from fitline.design.features import Levels
from fitline.design.rows import Rows
from fitline.errors import quote
from fitline.limits import Meter
from fitline.numerics.wide import Wide, power_of_two
from fitline.passes.gram import cross_products, safe_factor, wide_cross_products
from fitline.passes.summary import Extent, Part, Summary
from fitline.tables.cells.levels import level_order
from fitline.tables.table import match_key

_SMALL = 20_000  # Cells for which extra digits cost next to nothing.


@dataclass(frozen=True, slots=True)
class Summariser:
    """Adds rows, or another summary, to a summary; moves it to wider terms when they need it."""

    names: tuple[str, ...]
    degree: int | None  # None asks for the highest that is worth trying.
    interactions: bool
    held_out: int  # The number of the part that must not steer the centres.
    steps: int  # Of textbook descent, to refuse too many before any work is done.
    meter: Meter

    def add(self, summary: Summary | None, rows: Rows, numbers: Ints | None) -> Summary:
        groups = {0: rows} if numbers is None else _grouped(rows, numbers)
        extents = {number: _extent(group) for number, group in groups.items()}
        gaps = {at for _, missing in extents.values() for at in missing}
        whole = [(number, extent) for number, (extent, _) in extents.items()]
        summary = self._widened(summary, whole, _present(rows), gaps, len(groups))
        design, parts = summary.design, dict(summary.parts)
        self.meter.spend(len(rows) * len(design.dense.terms) ** 2 / 2 + len(design.terms) ** 3 / 3)
        for number, group in groups.items():
            group = replace(group, x=design.recode(group.x, group.levels))
            gram = self._gram(summary, group, parts.get(number))
            log_weight = 0.0 if group.weights is None else float(np.log(group.weights).sum())
            part = Part(extents[number][0], gram, log_weight)
            parts[number] = parts[number] + part if number in parts else part
        return replace(summary, parts=parts)

    def merge(self, first: Summary, second: Summary) -> Summary:
        extents = [(number, part.extent) for number, part in second.parts.items()]
        first = self._widened(first, extents, second.design.levels, set(second.design.gaps), 1)
        parts = dict(first.parts)
        for number, part in self._moved(second, first).items():
            parts[number] = parts[number] + part if number in parts else part
        return replace(first, parts=parts)

    def _gram(self, summary: Summary, rows: Rows, earlier: Part | None) -> Wide:
        design, centre, shrink = summary.design, summary.target_centre, 1 / summary.target_scale
        small = len(rows) * len(design.terms) <= _SMALL * (1 if design.degree == 1 else 10)
        if not small:
            gram = cross_products(design, rows, (rows.y - centre) * shrink, self.meter)
            total = gram + earlier.gram.hi if earlier else gram
            if safe_factor(total, design.degree > 1) is not None:
                return Wide.of(gram)
        self.meter.spend(6 * len(rows) * len(design.terms) ** 2)
        return wide_cross_products(
            design, rows, Wide.sum(rows.y, -centre).scaled(shrink), self.meter
        )

    def _widened(
        self,
        old: Summary | None,
        extents: list[tuple[int, Extent]],
        levels: Levels,
        gaps: set[int],
        parts: int,
    ) -> Summary:
        if old:
            extents = [*extents, *((number, part.extent) for number, part in old.parts.items())]
            gaps = gaps.union(old.design.gaps)
        training = [extent for number, extent in extents if number != self.held_out]
        centre, scale = _frame(reduce(add, training or [extents[0][1]]), old)
        levels = {
            at: _union(old.design.levels[at] if old else (), new) for at, new in levels.items()
        }
        centre[list(levels)], scale[list(levels)] = 0, 1
        degree = old.design.degree if old else self.degree or self._highest_degree(levels)
        self._admit(levels, degree, len(gaps), max(parts, len(old.parts) if old else 0))
        design = Design(
            centre[:-1], scale[:-1], levels, degree, self.interactions, tuple(sorted(gaps))
        )
        design = old.design if old and design.same(old.design) else design
        new = Summary(design, float(centre[-1]), float(scale[-1]), {})
        return replace(new, parts=self._moved(old, new)) if old else new

    def _highest_degree(self, levels: Levels) -> int:
        """It depends on the numeric features alone, so that every shard picks the same."""
        numeric = len(self.names) - len(levels)
        sizes = {
            degree: count_terms(numeric, {}, degree, self.interactions) for degree in range(1, 11)
        }
        return max(d for d, size in sizes.items() if d == 1 or size <= (500 if d <= 3 else 100))

    def _admit(self, levels: Levels, degree: int, gaps: int, parts: int) -> None:
        limits = self.meter.limits
        for at, names in levels.items():
            if len(names) > limits.max_levels:
                what = f"Levels of {quote(self.names[at])}"
                limits.enforce("max_levels", len(names), what, "Group them or leave the column out")
        terms = count_terms(len(self.names), levels, degree, self.interactions)
        remedy = "Use fewer features or a lower degree"
        limits.enforce("max_terms", terms, "Terms", remedy)
        if self.degree:
            work = 3 * self.steps * terms**2
            limits.enforce("max_work", work, "Estimated work", "Use fewer terms or iterations")
        terms = with_gaps(terms, degree, self.interactions, gaps)
        limits.enforce("max_terms", terms / 2, "Half the terms with missing=mean", remedy)
        self.meter.hold("summary", 8 * terms**2 * (2 * parts + 24))

    def _moved(self, old: Summary, new: Summary) -> dict[int, Part]:
        same_target = (old.target_centre, old.target_scale) == (new.target_centre, new.target_scale)
        if same_target and old.design.same(new.design):
            return old.parts
        self.meter.spend(12 * len(old.parts) * len(new.design.terms) ** 3)
        move = Wide.of(np.zeros((len(new.design.terms) + 1, len(old.design.terms) + 1)))
        move[:-1, :-1] = express(old.design, new.design).T
        move[-1, 0] = Wide.sum(old.target_centre, -new.target_centre).scaled(1 / new.target_scale)
        move.hi[-1, -1] = old.target_scale / new.target_scale
        return {
            number: replace(part, gram=move.dot(move.dot(replace(part.gram))))
            for number, part in old.parts.items()
        }


def _grouped(rows: Rows, numbers: Ints) -> dict[int, Rows]:
    present = np.flatnonzero(np.bincount(numbers)).tolist()
    return {number: rows[np.flatnonzero(numbers == number)] for number in present}


def _extent(rows: Rows) -> tuple[Extent, list[int]]:
    """And the features that have missing values."""
    x, y = rows.x, rows.y
    low, high = _reduce(np.minimum, x), _reduce(np.maximum, x)
    step = len(y) // 64 + 1
    ends = np.empty((3, len(low) + 1))
    ends[:, :-1] = low, high, _median(x[::step])
    ends[:, -1] = y.min(), y.max(), _median(y[::step])
    gaps = np.flatnonzero(np.isnan(low)).tolist()
    for at in gaps:
        seen = x[:, at][~np.isnan(x[:, at])]
        ends[:, at] = (seen.min(), seen.max(), _median(seen[::step])) if len(seen) else np.nan
    return Extent(len(y), *ends), gaps


def _median(values: Floats) -> Floats:
    """Unlike the mean, an outlier cannot drag it away from all the other rows."""
    middle: Floats = np.sort(values, axis=0)[len(values) // 2]
    return middle


def _reduce(extreme: np.ufunc, x: Floats) -> Floats:
    if len(x) >= 64 and x.flags.c_contiguous and 1 < x.shape[1] < 256:
        long, rest = long_rows(x)
        x = np.concatenate([extreme.reduce(long).reshape(64, -1), rest])
    result: Floats = extreme.reduce(x)
    return result


def _frame(extent: Extent, old: Summary | None) -> tuple[Floats, Floats]:
    """A centre near the median, with digits to spare, and a power of two near the spread."""
    low, high = (np.where(np.isnan(end), 0, end) for end in (extent.low, extent.high))
    middle = np.minimum(np.fmax(extent.middle, low), high)
    reach = np.maximum(high - middle, middle - low)
    scale = power_of_two(np.where(reach > 0, reach, middle))
    grain = scale * 2.0**-40
    centre = np.where(reach > 0, np.rint(middle / grain) * grain, middle)
    if old is None:
        return centre, scale
    # Moving a summary is work, so stay put while the old frame still serves.
    old_centre = np.append(old.design.centre, old.target_centre)
    old_scale = np.append(old.design.scale, old.target_scale)
    serves = (np.abs(old_centre - middle) <= reach / 4) & (np.abs(np.log2(old_scale / scale)) <= 2)
    return np.where(serves, old_centre, centre), np.where(serves, old_scale, scale)


def _present(rows: Rows) -> Levels:
    """The levels that remain once rows have been dropped."""
    counts = {
        at: np.bincount(np.fmin(rows.x[:, at], len(names)).astype(np.intp), minlength=len(names))
        for at, names in rows.levels.items()
    }
    return {at: tuple(compress(names, counts[at])) for at, names in rows.levels.items()}


def _union(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    if set(old).issuperset(new):
        return old
    return tuple(
        sorted({match_key(level): level for level in (*new, *old)}.values(), key=level_order)
    )
