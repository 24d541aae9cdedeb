"""The pairs of variables that seem to matter together, beyond what each does alone."""

import heapq
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.formula.seasons import MONTHS_FROM_MARCH
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.smooth import Margin, Smooth
from fitline.search.additive import AdditiveFit
from fitline.search.cells import CellMeans, Grid, Residuals
from fitline.search.knots import KNOTS_OF_A_PAIR, KnotPlacer

MOST_PAIRS = 12
_MOST_ALONE, _MOST_BY_ERRORS, _MOST_COLUMNS = 12, 4, 700
_RESOLUTIONS = (4, KNOTS_OF_A_PAIR, 12, 24)  # Knots along each number.
_LEAST_GAIN = 2e-4  # Of the target's squares.


@dataclass(frozen=True)
class Pair:
    margins: tuple[Margin, Margin]  # Those of the two curves or categories.
    resolution: int

    def term(self, placer: KnotPlacer, finest: int = _RESOLUTIONS[-1]) -> Smooth:
        """Make its smooth term, with at most `finest` knots along each number."""
        knots = min(self.resolution, finest)
        has_many_levels = any(isinstance(each, Levels) and each.width > 8 for each in self.margins)
        # The formula gets a k= for a finer grid than usual, or a coarser one that saves much.
        is_usual = knots == KNOTS_OF_A_PAIR or (knots < KNOTS_OF_A_PAIR and not has_many_levels)
        asked_for = None if is_usual else knots
        placed = []
        for variable in (each.variable for each in self.margins if isinstance(each, Knots)):
            is_too_fine = knots > placer.most_knots(variable)
            placed.append(
                placer.placed(Knots(variable, None if is_too_fine else asked_for), KNOTS_OF_A_PAIR)
            )
        return Smooth((*placed, *(each for each in self.margins if not isinstance(each, Knots))))


@dataclass(frozen=True, eq=False)
class Pairs:
    pairs: list[Pair]
    residuals: Floats  # Leave-one-out, of the fit with these pairs added.


class PairFinder:
    """Suggests pairs from a fit's residuals. It is generous, as they are pruned later."""

    def __init__(self, placer: KnotPlacer, x: Floats, margins: Sequence[Margin]) -> None:
        """`margins` are those that may be in a pair."""
        self._placer, self._x, self._margins = placer, x, set(margins)
        coarsest, *finer = _RESOLUTIONS
        self._resolutions = [coarsest, *(each for each in finer if 10 * each**2 < len(x))]
        self._grids: dict[tuple[int, int], Grid] = {}

    def find(self, fit: AdditiveFit) -> Pairs:
        """Take the best pair, take its cell means from the residuals, and go on."""
        weights = fit.model.weights
        residuals = Residuals(fit.residuals, weights)
        left_out = fit.left_out_residuals
        least_gain = _LEAST_GAIN * len(weights) * float(np.cov(fit.target, aweights=weights))
        promising = self._promising(fit, residuals)
        # A gain seldom grows as other pairs are taken, so only the best is looked at again.
        queue = [(-math.inf, place) for place in range(len(promising))]
        pairs: list[Pair] = []
        columns_left = _MOST_COLUMNS
        while queue and len(pairs) < MOST_PAIRS:
            _, place = heapq.heappop(queue)
            best = self._at_best_resolution(promising[place], residuals, columns_left)
            if best is None:
                continue
            pair, means = best
            if means.z < 1 or means.gain <= least_gain:
                continue
            if queue and means.gain < -queue[0][0]:
                heapq.heappush(queue, (-means.gain, place))
                continue
            pairs.append(pair)
            columns_left -= self._grid(pair).size
            left_out -= means.of_other_rows()
            residuals = Residuals(residuals.values - means.of_rows(), weights)
        return Pairs(pairs, left_out)

    def _promising(self, fit: AdditiveFit, residuals: Residuals) -> list[tuple[Margin, Margin]]:
        """The best pairs on a coarse grid."""
        resolution = min(KNOTS_OF_A_PAIR, self._resolutions[-1])
        gains = {}
        for two in itertools.combinations(self._likely_margins(fit), 2):
            grid = self._grid(Pair(two, resolution))
            if grid.size <= _MOST_COLUMNS and not self._is_date_and_its_month(two):
                gains[two] = CellMeans(grid, residuals).gain
        return sorted(gains, key=lambda two: -gains[two])[: 3 * MOST_PAIRS]

    def _is_date_and_its_month(self, two: tuple[Margin, Margin]) -> bool:
        """Whether it is such a pair, whose slopes within each month would mislead forecasts."""
        one, other = (self._placer.schema.variables[margin.variable] for margin in two)
        labels = {one.labels, other.labels}
        return one.features == other.features and labels == {(), MONTHS_FROM_MARCH}

    def _likely_margins(self, fit: AdditiveFit) -> list[Margin]:
        """The margins that matter most alone, and a few along which the noise changes most."""
        ranked = sorted(fit.model.design.smooth, key=lambda each: -fit.importance(each[1]))
        margins = [term.margins[0] for term, _ in ranked if term.margins[0] in self._margins]
        sizes, weights = np.abs(fit.residuals), fit.model.weights
        excess = Residuals(sizes - np.average(sizes, weights=weights), weights)
        others = margins[_MOST_ALONE:]
        others.sort(key=lambda each: -CellMeans(self._grid_along(each, _RESOLUTIONS[0]), excess).z)
        return margins[:_MOST_ALONE] + others[:_MOST_BY_ERRORS]

    def _at_best_resolution(
        self, two: tuple[Margin, Margin], residuals: Residuals, columns: int
    ) -> tuple[Pair, CellMeans] | None:
        """The pair on the coarsest grid that gains nearly as much as any."""
        tried: list[tuple[Pair, CellMeans]] = []
        sizes = set()
        for resolution in self._resolutions:
            pair = Pair(two, resolution)
            grid = self._grid(pair)
            if grid.size <= columns and grid.size not in sizes:
                sizes.add(grid.size)
                tried.append((pair, CellMeans(grid, residuals)))
        most = max((means.gain for _, means in tried), default=0)
        return next(((pair, means) for pair, means in tried if means.gain >= 0.85 * most), None)

    def _grid(self, pair: Pair) -> Grid:
        one, other = (self._grid_along(margin, pair.resolution) for margin in pair.margins)
        return one.by(other)

    def _grid_along(self, margin: Margin, resolution: int) -> Grid:
        key = margin.variable, resolution
        if key not in self._grids:
            if isinstance(margin, Knots):
                margin = self._placer.placed(Knots(margin.variable), resolution)
            self._grids[key] = Grid.along(margin, self._x)
        return self._grids[key]
