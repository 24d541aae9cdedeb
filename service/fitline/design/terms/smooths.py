"""The columns of many smooth terms at once, in a number of steps that does not grow with theirs.

Arrays here have a row for each margin or entry, and a column for each row of data, as numpy is
quickest along the long side.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.smooth import Margin, Smooth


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

        # Neighbours are numbered as `entries` stacks them. The first is for a margin that a term
        # does not have: it is at position 0, with weight 1.
        neighbours: dict[Margin, list[int]] = {}
        for at, margin in enumerate(numbers, start=1):
            neighbours[margin] = [at, at + len(numbers)]
        for at, category in enumerate(categories, start=1 + 2 * len(numbers)):
            neighbours[category] = [at]
        most_margins = max(len(term.margins) for term in terms)
        chosen, strides, first_columns = [], [], []
        for term, start in zip(terms, starts, strict=True):
            padding = [0] * (most_margins - len(term.margins))
            steps = [math.prod(term.sizes[at + 1 :]) for at in range(len(term.margins))]
            for choice in itertools.product(*(neighbours[margin] for margin in term.margins)):
                chosen.append([*choice, *padding])
                strides.append([*steps, *padding])
                first_columns.append(start)
        self._chosen = np.array(chosen).T
        self._strides = np.array(strides).T[:, :, None]
        self._first_columns = np.array(first_columns)[:, None]

    @property
    def entries_in_a_row(self) -> int:
        return len(self._first_columns)

    def entries(self, x: Floats) -> tuple[Ints, Floats]:
        """Which columns each row fills, and with what. Both are [entries in a row, rows]."""
        positions, weights = [np.zeros((1, len(x)), np.intp)], [np.ones((1, len(x)))]
        if self._numbers:
            below, above, share = self._numbers.neighbours(x)
            positions += [below, above]
            weights += [1 - share, share]
        if self._categories:
            levels, is_known = self._categories.neighbours(x)
            positions.append(levels)
            weights.append(is_known)
        all_positions, all_weights = np.concatenate(positions), np.concatenate(weights)
        columns = self._first_columns + all_positions[self._chosen[0]] * self._strides[0]
        values = all_weights[self._chosen[0]]
        for chosen, strides in zip(self._chosen[1:], self._strides[1:], strict=True):
            columns += all_positions[chosen] * strides
            values *= all_weights[chosen]
        return columns, values


class _Numbers:
    def __init__(self, margins: Sequence[Knots]) -> None:
        self._variables = [margin.variable for margin in margins]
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
        self._row_starts = longest * np.arange(len(margins))[:, None]

    def neighbours(self, x: Floats) -> tuple[Ints, Ints, Floats]:
        """The knots on either side of each value, and the share of the way to the upper one."""
        values = x.T[self._variables]
        values = np.where(np.isnan(values), self._fills, values)
        inside = np.minimum(np.maximum(values, self._low), self._high)
        passed = (inside[:, None] >= self._inner_knots).view(np.uint8)
        below = passed.sum(axis=1, dtype=np.uint8).astype(np.intp)
        above = np.minimum(below + 1, self._last)
        place = below + self._row_starts
        lower_knots = self._knots.take(place)
        share = (inside - lower_knots) / (self._knots.take(place + 1) - lower_knots)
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
