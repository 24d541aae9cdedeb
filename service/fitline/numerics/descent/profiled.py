"""Descent with the levels of a large category eliminated.

Given the other coefficients, each level's best effect has a closed form. The profiled cost takes
every level there, so it is a function of the other coefficients alone. It is quadratic, or with an
L1 penalty piecewise so, and Newton's method on it needs no matrix of levels by levels.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.limits import Meter
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.factor import rounded_factor
from fitline.numerics.group_matrix import GroupMatrix


@dataclass(frozen=True, eq=False)
class ProfiledCost:
    """`within`, plus for each group ½·share·(mean residual + effect)² and its effect's penalty."""

    within: Cost  # Of the residuals less their group's mean, with the point's penalties.
    means: GroupMatrix  # [groups, columns]
    to_residual: Floats  # With the next, it turns a point into a combination of those columns.
    residual_at_zero: Floats
    shares: Floats
    l1: Floats
    l2: Floats
    reference: Ints  # The group whose effect is 0, if there is one.

    def mean_residuals(self, point: Floats) -> Floats:
        return self.means.times(self.to_residual @ point + self.residual_at_zero)

    def effects(self, mean_residuals: Floats) -> Floats:
        """Each group's best effect."""
        pulls = -self.shares * mean_residuals
        shrunk = pulls - np.clip(pulls, -self.l1, self.l1)
        effects = np.where(self.shares > 0, shrunk / (self.shares + self.l2), 0)
        effects[self.reference] = 0
        return effects

    def __call__(self, point: Floats) -> Floats:
        if point.ndim == 2:
            return np.array([self(each) for each in point])
        means = self.mean_residuals(point)
        effects = self.effects(means)
        squares = self.shares @ np.square(means + effects) + self.l2 @ np.square(effects)
        value: Floats = self.within(point) + squares / 2 + self.l1 @ np.abs(effects)
        return value

    def steepness(self, point: Floats) -> Floats:
        if point.ndim == 2:
            return np.array([self.steepness(each) for each in point])
        return self.near(point).steepness(point)

    def near(self, point: Floats) -> Cost:
        """The quadratic cost that has this one's gradient and curvature at a point."""
        means = self.mean_residuals(point)
        effects = self.effects(means)
        # How much of a change in a group's mean residual its effect does not take up.
        untaken = np.where(self.shares > 0, self.l2 / (self.shares + self.l2), 0)
        if self.l1.any():
            # Past its threshold a group's cost is straight. A little curvature keeps a step finite.
            untaken = np.where(effects == 0, 1, untaken + 1e-8 * (1 + effects / means))
        untaken[self.reference] = 1
        # Summed together, the slight curvatures would be lost in the rounding of the others.
        curvatures = untaken * self.shares
        columns = np.vstack(
            [self._factor(np.where(kind, curvatures, 0)) for kind in (untaken == 1, untaken != 1)]
        )
        gradient = self.means.column_sums(self.shares * (means + effects)) @ self.to_residual
        target = columns @ point - np.linalg.lstsq(columns.T, gradient)[0]
        within = self.within
        return replace(
            within,
            columns=np.vstack([within.columns, columns]),
            target=np.append(within.target, target),
        )

    def _factor(self, curvatures: Floats) -> Floats:
        """A square root of the Hessian that the groups' means have with these curvatures."""
        groups = np.flatnonzero(curvatures)
        rows = self.means[groups].rows_scaled(np.sqrt(curvatures[groups]))
        return rounded_factor(self.to_residual.T @ rows.gram() @ self.to_residual)


def newton(
    cost: ProfiledCost, point: Floats, meter: Meter
) -> tuple[list[Floats], Floats, Cost, Curvature]:
    """Go to the optimum of the quadratic near the point, for as long as that lowers the cost.

    Returns the iterates, the step that it did not take, and the last quadratic with its curvature.
    """
    iterates: list[Floats] = []
    for _ in range(100):
        meter.spend(10 * len(point) ** 3 + 50 * cost.means.size)
        quadratic = cost.near(point)
        curvature = Curvature.of(quadratic, np.zeros(len(point)), np.ones(len(point)))
        if quadratic.has_l1:
            *_, nearly = accelerated(quadratic, point, 200)
            step = [nearly, *on_support(quadratic, nearly, meter)[0]][-1] - point
        else:
            step = -curvature.solve(quadratic.gradient(point))
        if not cost.l1.any():  # The quadratic is the cost itself.
            end = point + step
            return [end], -curvature.solve(quadratic.gradient(end)), quadratic, curvature
        if (lower := _lower_point(cost, point, step)) is None:
            break
        point = lower
        iterates.append(point)
    return iterates or [point], step, quadratic, curvature


def _lower_point(cost: ProfiledCost, point: Floats, step: Floats) -> Floats | None:
    """The lowest point along the step, if that is lower than its start.

    Any lower point would not do: short of a group's threshold, the next step would repeat this one.
    """
    from scipy.optimize import brentq  # Slow to import, and seldom needed.

    means = cost.mean_residuals(point)
    change = cost.means.times(cost.to_residual @ step)

    def slope(share: float) -> float:
        moved, moved_means = point + share * step, means + share * change
        within = cost.within.gradient(moved) + cost.within.l1 * np.sign(moved)
        between = cost.shares * (moved_means + cost.effects(moved_means))
        return float(within @ step + between @ change)

    candidates = [point + step]
    if slope(1e-20) < 0 < slope(1):
        candidates.append(point + brentq(slope, 1e-20, 1, xtol=1e-20, disp=False) * step)
    lowest = min(candidates, key=lambda each: float(cost(each)))
    return lowest if cost(lowest) < cost(point) else None
