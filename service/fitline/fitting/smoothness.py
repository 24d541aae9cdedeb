"""A problem with smooth terms, whose penalties are tuned on its summary."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.waves import DesignWaves
from fitline.fitting.absorbed import Groups
from fitline.fitting.learn import Learnt
from fitline.fitting.problem import Problem
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.factor import inverse_cholesky, pivoted_factor
from fitline.numerics.smoothing import Evidence, Posterior, tune
from fitline.numerics.wide import Wide
from fitline.passes.summary import Part

_MOST_STEPS = 15
_ROUNDS_WITH_GROUPS = 4


@dataclass(frozen=True, eq=False)
class Smoothness:
    """The penalties, for a cost that is a mean by the rows' own weights."""

    active: Ints  # The waves that are not penalised away altogether.
    l2: Floats  # For each of those.
    group_l2: float = 0.0  # For each level of an absorbed category.


class SmoothProblem(Problem):
    """A ridge problem in the waves of smooth terms, with penalties chosen by REML.

    A point has the intercept, and then the size of each active wave. Each is in a unit that gives
    the cost a curvature of 1 along it.
    """

    is_smooth = True

    def __init__(self, learnt: Learnt, degree: int, groups: Groups | None) -> None:
        self._smoothness: Smoothness | None = None
        self._known_noise: float | None = None
        super().__init__(learnt, degree, groups)

    def retuned(self, working: Part, weight: float, noise: float | None) -> Self:
        """A copy with penalties tuned on a loss's working rows, whose `noise` may be known."""
        untuned = copy(self)
        untuned._smoothness, untuned._known_noise = None, noise
        tuned = copy(self)
        tuned._smoothness = untuned.reweighted(working, weight)._smoothness
        tuned._standardise()
        return tuned

    @cached_property
    def _waves(self) -> DesignWaves:
        return DesignWaves(self.stated_design, self.means)

    def _factor(self) -> Floats:
        return pivoted_factor(self.part.gram.hi / self.part.weight)

    def _standardise(self) -> None:
        self.means = self.columns[:, 0] @ self.columns / (self.columns[:, 0] @ self.columns[:, 0])
        columns = self._in_waves(self.columns)
        self._smoothness = self._smoothness or self._tuned(columns)
        active, l2 = self._smoothness.active, self._smoothness.l2 * self._penalty_factor
        columns = columns[:, active]
        units = 1 / np.sqrt(np.square(columns).sum(axis=0) + l2)
        self._standardised_columns = np.column_stack([self.columns[:, 0], columns * units])
        self._l2 = np.append(0, l2 * units * units)
        slopes = self._waves.heights()[:, active] * units
        slopes[0] = -self.means @ slopes
        self.to_coefficients = np.column_stack([np.eye(len(slopes), 1), slopes])
        self.deviations = np.ones(len(slopes))
        # As in any problem, the columns that move stand for the coordinates, term by term.
        self.moving = np.eye(1, len(slopes), dtype=bool)[0]
        for span in self.design.spans:
            self.moving[span][: self._waves.count_of(span, active)] = True

    def _in_waves(self, columns: Floats) -> Floats:
        """A centred column for each wave. It is 0 if nothing but rounding is left of it."""
        waves = self._waves.of_columns(columns)
        lengths = self._waves.lengths(np.linalg.norm(self.columns, axis=0))
        waves = _centred(columns[:, 0], waves)
        waves[:, np.linalg.norm(waves, axis=0) < 1e-6 * lengths] = 0
        return waves

    def _tuned(self, columns: Floats) -> Smoothness:
        rows = self.part.extent.rows
        if self.groups is None:
            target = _centred(self.columns[:, 0], self.target[:, None])[:, 0]
            return self._smoothness_of(self._posterior(columns, target, rows))
        # The levels and the waves are tuned in turn, each with the other's penalty held.
        groups = self.groups
        group_l2 = 1 / rows if groups.is_shrunk else 0.0
        for _ in range(_ROUNDS_WITH_GROUPS if groups.is_shrunk else 1):
            factor = groups.profiled_factor(group_l2)
            own = self._in_design(factor)
            target = _centred(own[:, 0], factor[:, -1:])[:, 0]
            rows_left = rows if groups.is_shrunk else rows - len(groups.seen) + 1
            posterior = self._posterior(self._in_waves(own), target, rows_left)
            if groups.is_shrunk:
                group_l2 = self._next_group_l2(groups, posterior, group_l2)
        return self._smoothness_of(posterior, group_l2)

    def _posterior(self, columns: Floats, target: Floats, rows: int) -> Posterior:
        count, noise = self.part.extent.rows, self._known_noise
        if noise is not None:  # In a row of average weight, and in the units of the summary.
            noise *= count / self.part.weight / self.frame.target_scale**2
        gram, moments = count * (columns.T @ columns), count * (target @ columns)
        evidence = Evidence(gram, moments, count * float(target @ target), rows, noise)
        patterns = self._waves.patterns()
        return tune(evidence, patterns, np.ones(len(patterns)) / max(len(patterns), 1), _MOST_STEPS)

    def _next_group_l2(self, groups: Groups, posterior: Posterior, l2: float) -> float:
        """The penalty on the levels that REML gives, with the other coefficients held."""
        slopes = self._waves.heights()[:, posterior.active] @ posterior.coefficients
        residual = self.combination(Wide.of(slopes)).hi
        means, rows = groups.means.times(residual), self.part.extent.rows
        for _ in range(50):
            kept = groups.shares / (groups.shares + l2)  # Of each mean, by its level's effect.
            effects = kept * (means - np.average(means, weights=kept))
            variance = float(effects @ effects / kept.sum())
            l2 = min(max(posterior.noise / rows / (variance or 1e-300), 1e-9 / rows), 1e3)
        return l2

    def _smoothness_of(self, posterior: Posterior, group_l2: float = 0.0) -> Smoothness:
        l2 = 1 / posterior.variances / self.part.extent.rows
        factor = self._penalty_factor
        return Smoothness(posterior.active, l2 / factor, group_l2 / factor)

    def cost(self, alpha: float | Floats) -> Cost:
        return Cost(self._standardised_columns, self.target, np.zeros(len(self._l2)), self._l2)

    def group_penalties(self, alpha: float) -> tuple[Floats, Floats]:
        assert self.groups is not None
        assert self._smoothness is not None
        l2 = np.full(len(self.groups.shares), self._smoothness.group_l2 * self._penalty_factor)
        return np.zeros(len(l2)), l2

    def penalty(self, alpha: float, coefficients: Floats, by_group: Floats | None) -> float:
        total = self._l2 @ np.square(self.point_of(coefficients))
        if by_group is not None:
            total += self.group_penalties(alpha)[1] @ np.square(by_group)
        return float(total) * self.frame.target_scale**2 / 2

    def point_of(self, coefficients: Floats) -> Floats:
        """Of the points that give these coefficients, the one with the least penalty."""
        point = np.zeros(len(self._l2))
        point[0], coordinates = coefficients @ self.means, np.cumsum(self.moving)
        for span in self.design.spans:
            own = slice(coordinates[span.start - 1], coordinates[span.stop - 1])
            heights = self.to_coefficients[span, own] / np.sqrt(self._l2[own])
            point[own] = np.linalg.lstsq(heights, coefficients[span])[0] / np.sqrt(self._l2[own])
        return point

    def curvature(self, cost: Cost) -> Curvature:
        """Factor the Hessian by Cholesky, as the penalties leave no direction flat."""
        return Curvature(inverse_cholesky(cost.hessian.copy()).T, np.empty((cost.size, 0)))

    def gradient(self, cost: Cost, coefficients: Wide, point: Floats) -> Floats:
        """The gradient in plain doubles, as its summary has no more digits."""
        return cost.gradient(point)


def _centred(ones: Floats, columns: Floats) -> Floats:
    """The columns less their part along the constant's, if anything is left of that."""
    square = ones @ ones
    return columns - np.outer(ones, ones @ columns / square) if square > 1e-12 else columns
