"""A quick look for what a fit has missed: the mean residual in each cell of a grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.terms.knots import Knots
from fitline.design.terms.smooth import Margin

_PRIOR_ROWS = 5  # Each cell's mean is shrunk as if it had this many more rows with no residual.


@dataclass(frozen=True, eq=False)
class Grid:
    cells: Ints  # Of each row.
    size: int

    @staticmethod
    def along(margin: Margin, x: Floats) -> "Grid":
        """A cell for each level, or around each knot. Rows with no value have the last cell."""
        values = x[:, margin.variable]
        is_missing = np.isnan(values)
        if isinstance(margin, Knots):
            knots = np.array(margin.values)
            values = ((knots[1:] + knots[:-1]) / 2).searchsorted(values).astype(np.float64)
        cells = np.where(is_missing, margin.width, values).astype(np.intp)
        return Grid(cells, margin.width + 1 if is_missing.any() else margin.width)

    def by(self, other: "Grid") -> "Grid":
        return Grid(self.cells * other.size + other.cells, self.size * other.size)


class Residuals:
    def __init__(self, values: Floats, weights: Floats) -> None:
        self.values, self.weights = values, weights
        self.weighted = weights * values
        self.squares = np.square(self.weighted)


class CellMeans:
    def __init__(self, grid: Grid, residuals: Residuals) -> None:
        self._cells, self._residuals = grid.cells, residuals
        self._weights = np.bincount(grid.cells, residuals.weights) + _PRIOR_ROWS
        self._sums = np.bincount(grid.cells, residuals.weighted)
        self._squares = np.bincount(grid.cells, residuals.squares)

    @cached_property
    def gain(self) -> float:
        """The squared error that the means explain, beyond what each row explains of itself."""
        return float(((np.square(self._sums) - self._squares) / self._weights).sum())

    @property
    def z(self) -> float:
        """The gain in standard deviations of what noise would give."""
        deviation = math.sqrt(2) * float(np.hypot.reduce(self._squares / self._weights))
        return self.gain / deviation if deviation else 0.0

    def of_rows(self) -> Floats:
        return (self._sums / self._weights)[self._cells]

    def of_other_rows(self) -> Floats:
        """For each row, the mean of its cell without it."""
        own = self._residuals
        return (self._sums[self._cells] - own.weighted) / (self._weights[self._cells] - own.weights)
