"""The columns of many smooth terms at once, in a number of steps that does not grow with theirs.

Arrays here have a row for each margin or entry, and a column for each row of data, as numpy is
quickest along the long side.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.smooth import Margin, Smooth
from fitline.numerics.entries import Entries


class Smooths:
    """A row fills few of a term's columns: one for each combination of its neighbours.

    Its neighbours in a margin are the knot below it and the knot above it, or else its level.
    """

    def __init__(self, terms: Sequence[Smooth], starts: Sequence[int]) -> None:
        margins = list(dict.fromkeys(margin for term in terms for margin in term.margins))
        numbers = [margin for margin in margins if isinstance(margin, Knots)]
        categories = [margin for margin in margins if isinstance(margin, Levels)]
        self._numbers = _Numbers(numbers) if numbers else None
        self._categories = _Categories(categories) if categories else None

        # Neighbours are numbered as `entries` stacks them.
        neighbours: dict[Margin, list[int]] = {}
        for at, margin in enumerate(numbers):
            neighbours[margin] = [at, at + len(numbers)]
        for at, category in enumerate(categories, start=2 * len(numbers)):
            neighbours[category] = [at]
        choices, first_columns, sizes = [], [], []
        for term, start in sorted(zip(terms, starts, strict=True), key=lambda at: len(at[0].sizes)):
            for choice in itertools.product(*(neighbours[margin] for margin in term.margins)):
                choices.append(choice)
                first_columns.append(start)
                sizes.append(term.sizes)
        self._first_columns = np.array(first_columns)[:, None]
        self._first_neighbours = np.array([choice[0] for choice in choices])
        # For the second margins, and the third: the neighbours and the sizes of the last entries.
        self._later: list[tuple[Ints, Ints]] = []
        for margin_at in range(1, len(choices[-1])):
            chosen = [choice[margin_at] for choice in choices if len(choice) > margin_at]
            along = [[size[margin_at]] for size in sizes if len(size) > margin_at]
            self._later.append((np.array(chosen), np.array(along)))

    @property
    def entries_in_a_row(self) -> int:
        return len(self._first_columns)

    def entries(self, x: Floats) -> Entries:
        positions: list[Ints] = []
        weights: list[Floats] = []
        if self._numbers:
            below, above, share = self._numbers.neighbours(x)
            positions += [below, above]
            weights += [1.0 - share, share]
        if self._categories:
            levels, is_known = self._categories.neighbours(x)
            positions.append(levels)
            weights.append(is_known)
        all_positions, all_weights = np.concatenate(positions), np.concatenate(weights)
        columns = all_positions.take(self._first_neighbours, axis=0)
        values = all_weights.take(self._first_neighbours, axis=0)
        for chosen, sizes in self._later:
            last = slice(-len(chosen), None)
            columns[last] *= sizes
            columns[last] += all_positions.take(chosen, axis=0)
            values[last] *= all_weights.take(chosen, axis=0)
        columns += self._first_columns
        return Entries(columns, values)


class _Numbers:
    def __init__(self, margins: Sequence[Knots]) -> None:
        self._variables = np.array([margin.variable for margin in margins])
        self._fills = np.array([[margin.fill] for margin in margins], dtype=np.float64)
        self._low = np.array([[margin.values[0]] for margin in margins])
        self._high = np.array([[margin.values[-1]] for margin in margins])
        self._last = np.array([[margin.width - 1] for margin in margins])
        self._trends = np.flatnonzero([margin.has_trend for margin in margins])
        # The knots side by side. No value reaches the padding, and the first takes none of its gap.
        longest = max(2, *(margin.width for margin in margins))
        self._knots = np.full((len(margins), longest), np.inf)
        self._inner_knots = np.full((len(margins), longest - 2, 1), np.inf)
        for at, margin in enumerate(margins):
            self._knots[at, : margin.width] = margin.values
            self._inner_knots[at, : max(margin.width - 2, 0), 0] = margin.values[1:-1]
        with np.errstate(invalid="ignore"):  # Those within the padding are never taken.
            self._gaps = np.diff(self._knots, append=np.inf)
        self._row_starts = longest * np.arange(len(margins))[:, None]

    def neighbours(self, x: Floats) -> tuple[Ints, Ints, Floats]:
        """The knots on either side of each value, and the share of the way to the upper one."""
        values = x.T[self._variables]
        np.copyto(values, self._fills, where=np.isnan(values))
        inside = np.minimum(np.maximum(values, self._low), self._high)
        passed = (inside[:, None] >= self._inner_knots).view(np.uint8)
        below = passed.sum(axis=1, dtype=np.uint8).astype(np.intp)
        above = np.minimum(below + 1, self._last)
        place = below + self._row_starts
        share = inside - self._knots.take(place, mode="clip")  # This mode is the quickest.
        share /= self._gaps.take(place, mode="clip")
        for at in self._trends:
            # Beyond the knots, a trend's neighbours are its two ends.
            beyond, low, high = values[at] != inside[at], self._low[at], self._high[at]
            below[at, beyond], above[at, beyond] = 0, self._last[at]
            share[at, beyond] = (values[at, beyond] - low) / (high - low)
        return below, above, share


class _Categories:
    def __init__(self, margins: Sequence[Levels]) -> None:
        self._variables = [margin.variable for margin in margins]
        self._if_missing = np.array([[0.0 if margin.fill else np.nan] for margin in margins])

    def neighbours(self, x: Floats) -> tuple[Ints, Floats]:
        """Each row's level, and its weight: 1, or 0 if it is unseen or missing."""
        codes = x.T[self._variables]
        weights = np.where(np.isnan(codes), self._if_missing, codes >= 0)
        return np.fmax(codes, 0).astype(np.intp), weights
