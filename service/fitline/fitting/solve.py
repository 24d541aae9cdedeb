"""Descent on one problem, with its history, stop rules and distance from the optimum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.limits import Meter
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.model.model import Outcome
from fitline.numerics.descent.conjugate import conjugate_gradients, preconditioned
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.descent.profiled import ProfiledCost, newton
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.descent.textbook import stable_rate, textbook
from fitline.numerics.wide import Wide
from fitline.passes.summary import Residual

_CONVERGED = 1e-4


@dataclass(frozen=True, eq=False)
class Descent:
    """Where an optimizer went, and why it stopped."""

    initial_cost: float
    cost_history: Floats
    end: Floats
    stop_reason: str
    learning_rate: float | None = None


@dataclass(frozen=True, eq=False)
class Optimum:
    iterates: list[Floats]
    coefficients: Wide  # At the last iterate, with more digits than it has.
    step_left: Floats  # The step that was too small, or too useless, to take.


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    alpha: float
    coefficients: Wide
    curvature: Curvature
    descent: Descent
    optimality_gap: float  # The distance to the optimum, over the optimum's length.
    by_group: Floats | None = None  # The effect of each group of an absorbed category.

    @property
    def loss(self) -> Loss:
        return SQUARED_ERROR

    @property
    def converged(self) -> bool:
        return self.optimality_gap <= _CONVERGED

    @property
    def rank(self) -> int:
        """The number of coefficients that the data determine."""
        groups = self.problem.groups
        return self.curvature.rank + (len(groups.seen) - 1 if groups else 0)

    @property
    def is_penalised(self) -> bool:
        return bool(self.alpha) or self.problem.is_smooth

    @cached_property
    def df_residual(self) -> int:
        used = round(self.information.freedom) if self.is_penalised else self.rank
        return self.problem.part.extent.rows - used

    @property
    def freedom(self) -> float:
        """The degrees of freedom that a penalised fit uses."""
        whitener, l2 = self._whitener, self.problem.cost(self.alpha).l2
        used = whitener.shape[1] - l2 @ np.vecdot(whitener, whitener)
        return float(used + (self.taken_up_by_groups.sum() if self.problem.groups else 0))

    @cached_property
    def taken_up_by_groups(self) -> Floats:
        """How much of a change in each group's mean residual its effect would take up."""
        groups, (l1, l2) = self.problem.groups, self.problem.group_penalties(self.alpha)
        assert groups is not None
        assert self.by_group is not None
        moving = groups.with_effects
        moving = moving[self.by_group[moving] != 0] if l1.any() else moving
        shares = np.zeros(len(l2))
        shares[moving] = groups.shares[moving] / (groups.shares + l2)[moving]
        return shares

    @cached_property
    def _whitener(self) -> Floats:
        """The curvature's, in the coordinates that an L1 penalty has not set to 0."""
        cost = self.problem.cost(self.alpha) if self.alpha else None
        if cost is None or not cost.has_l1 or self.problem.groups:
            return self.curvature.whitener
        support = np.flatnonzero((self.descent.end != 0) | (cost.l1 == 0))
        if not len(support):
            return np.zeros((cost.size, 1))
        on_support = Cost(cost.columns[:, support], cost.target, cost.l1[support], cost.l2[support])
        own = Curvature.of(on_support, np.zeros(len(support))).whitener
        whitener = np.zeros((cost.size, own.shape[1]))
        whitener[support] = own
        return whitener

    @property
    def test_df(self) -> int | None:
        """The degrees of freedom of a t statistic; None if it is taken to be normal."""
        return self.df_residual

    @property
    def information(self) -> "Solution":
        """The one whose weighted cross-products give the classical covariance."""
        return self

    def hessian(self) -> tuple["Solution", Loss]:
        """The solution whose cross-products are the Hessian, and the loss that weighted them."""
        return self, self.loss

    @property
    def outcome(self) -> Outcome:
        if self.problem.is_smooth:
            return "smoothed"
        if self.alpha:
            return "penalised"
        if not self.converged:
            return "not_converged"
        return "optimum" if self.df_residual > 0 else "saturated"

    @cached_property
    def residual(self) -> Residual:
        return Residual(self.problem.combination(self.coefficients), self.by_group)

    @cached_property
    def mean_square(self) -> float:
        """The training MSE, in units of the frame's target scale."""
        return float(self.problem.part.mean_square(self.residual))

    @property
    def mse(self) -> float:
        """The same in the units of what was fitted."""
        return self.mean_square * self.problem.frame.target_scale**2

    @property
    def absorbed_coefficients(self) -> Floats:
        """Those of the problem's `absorbed_terms`, in the target's own units."""
        if self.problem.groups is None or self.by_group is None:
            return np.empty(0)
        return self.by_group[self.problem.groups.with_effects] * self.problem.frame.target_scale

    @cached_property
    def stated_coefficients(self) -> Wide:
        """The coefficients of the problem's `stated_design`, in the target's own units."""
        frame = self.problem.frame
        coefficients = self.coefficients.scaled(frame.target_scale)
        if self.problem.has_intercept:
            coefficients[0] = coefficients[0] + Wide.sum(frame.target_centre, 0.0)
        return coefficients

    @property
    def residual_std(self) -> float:
        variance = self.mean_square * self.problem.part.weight / self.df_residual
        return math.sqrt(variance) * self.problem.frame.target_scale

    @cached_property
    def covariance_root(self) -> Floats:
        """Times its transpose and the residual variance, the stated coefficients' covariance."""
        problem, whitener = self.information.problem, self.information._whitener
        return problem.to_coefficients @ whitener / math.sqrt(problem.part.weight)


def solve(problem: Problem, alpha: float, meter: Meter) -> Solution:
    """Run the optimizer. `auto` runs in any case, as `gd` is measured against its answer."""
    if problem.groups:
        return _solve_profiled(problem, alpha, meter)
    options, cost = problem.options, problem.cost(alpha)
    meter.spend(4 * cost.size**3)
    if not np.isfinite(cost.hessian).all():
        raise overflow()
    curvature, start = problem.curvature(cost), starting_point(problem, cost.size)
    plain_steps = options.num_iterations // 2 if options.method == "auto" else 1000
    optimum = find_optimum(problem, cost, curvature, start, plain_steps, meter)
    if options.method == "gd":
        descent, coefficients = _textbook_descent(problem, cost, alpha, meter)
    else:
        descent, coefficients = _towards(optimum, cost, start, problem, meter)
    gap = _optimality_gap(problem, cost, curvature, descent.end, optimum)
    return Solution(problem, alpha, coefficients, curvature, _unless_stalled(descent, gap), gap)


def _solve_profiled(problem: Problem, alpha: float, meter: Meter) -> Solution:
    """The same with an absorbed category."""
    assert problem.groups is not None
    cost = problem.profiled_cost(alpha)
    start = starting_point(problem, cost.within.size)
    # From the mean, unlike from 0, no digits are lost to a target that is far from 0.
    iterates, step_left, quadratic, curvature = newton(cost, np.zeros(len(start)), meter)
    optimum = Optimum(iterates, problem.coefficients_at(iterates[-1]), step_left)
    descent, coefficients = _towards(optimum, cost, start, problem, meter)
    gap = _optimality_gap(problem, quadratic, curvature, descent.end, optimum)
    by_group = problem.groups.with_unseen(cost.effects(cost.mean_residuals(descent.end)))
    descent = _unless_stalled(descent, gap)
    return Solution(problem, alpha, coefficients, curvature, descent, gap, by_group)


def _towards(
    optimum: Optimum, cost: Cost | ProfiledCost, start: Floats, problem: Problem, meter: Meter
) -> tuple[Descent, Wide]:
    """Follow the iterates of `auto` as far as the stop rules allow; give the coefficients there."""
    descent = _follow(iter(optimum.iterates), cost, start, problem, meter)
    if len(descent.cost_history) < len(optimum.iterates):
        return descent, problem.coefficients_at(descent.end)
    return replace(descent, stop_reason="optimum"), optimum.coefficients


def _unless_stalled(descent: Descent, gap: float) -> Descent:
    stalled = descent.stop_reason == "optimum" and not gap <= _CONVERGED
    return replace(descent, stop_reason="stalled") if stalled else descent


def find_optimum(
    problem: Problem, cost: Cost, curvature: Curvature, start: Floats, steps: int, meter: Meter
) -> Optimum:
    """The optimizer `auto`: up to `steps` plain steps, then exact ones."""
    if cost.has_l1:
        plain = list(accelerated(cost, start, min(steps, 200)))
        exact, step_left = on_support(cost, [start, *plain][-1], meter)
        iterates = plain + exact or [start]
        return Optimum(iterates, problem.coefficients_at(iterates[-1]), step_left)
    plain = list(conjugate_gradients(cost, start, min(steps, 25)))
    exact, coefficients, step_left = preconditioned(
        [start, *plain][-1], problem.to_coefficients, partial(problem.gradient, cost), curvature
    )
    # A coefficient below the precision of the work is 0, not 1e-31.
    sizes = np.abs(coefficients.hi) * problem.deviations
    negligible = sizes <= 1e-22 * max(sizes[1:].max(initial=0), 1)
    coefficients.hi[negligible] = coefficients.lo[negligible] = 0
    return Optimum(plain + exact or [start], coefficients, step_left)


def _textbook_descent(
    problem: Problem, cost: Cost, alpha: float, meter: Meter
) -> tuple[Descent, Wide]:
    """The optimizer `gd`: its descent, and the coefficients that it ends at."""
    options, momentum = problem.options, problem.options.momentum or 0.0
    cost = problem.unnormalised_cost(alpha) if problem.unnormalised else cost
    start = starting_point(problem, cost.size)
    meter.spend(3 * options.num_iterations * cost.size**2)
    rate = stable_rate(cost, options.learning_rate, momentum)
    descent = _follow(textbook(cost, start, rate, momentum), cost, start, problem, meter)
    descent = replace(descent, learning_rate=rate)
    if not problem.unnormalised:
        return descent, problem.coefficients_at(descent.end)
    coefficients = descent.end if problem.has_intercept else np.append(0, descent.end)
    return replace(descent, end=problem.point_of(coefficients)), Wide.of(coefficients)


def starting_point(problem: Problem, size: int) -> Floats:
    options, point = problem.options, np.zeros(size)
    if options.init == "random":
        point = np.random.default_rng(options.seed).standard_normal(size)
        # For `auto` the start only shapes the history, so it may be of the target's own size.
        if options.method == "gd":
            point /= problem.frame.target_scale
    if problem.has_intercept:
        point[0] -= problem.target_offset
    return point


def _follow(
    iterates: Iterator[Floats],
    cost: Cost | ProfiledCost,
    start: Floats,
    problem: Problem,
    meter: Meter,
) -> Descent:
    """Take iterates until a stop rule is met. Their costs are far quicker to take in batches."""
    options, unit = problem.options, problem.frame.target_scale
    iterates = islice(iterates, options.num_iterations)
    initial_cost = float(cost(start)) * unit * unit
    history: list[Floats] = []
    end = start
    while batch := list(islice(iterates, 512)):
        meter.check()
        points = np.array(batch)
        costs = cost(points) * unit * unit
        if not np.isfinite(costs).all():
            raise overflow()
        met = {}
        if options.target_cost is not None:
            met["target_cost"] = costs < options.target_cost
        if options.tolerance is not None:
            met["tolerance"] = cost.steepness(points) < options.tolerance * cost.steepness(start)
        if stops := [(int(flags.argmax()), rule) for rule, flags in met.items() if flags.any()]:
            step, rule = min(stops)
            history.append(costs[: step + 1])
            return Descent(initial_cost, np.concatenate(history), points[step], rule)
        history.append(costs)
        end = points[-1]
    return Descent(initial_cost, np.concatenate(history), end, "num_iterations")


def _optimality_gap(
    problem: Problem, cost: Cost, curvature: Curvature, point: Floats, optimum: Optimum
) -> float:
    best = optimum.iterates[-1]
    distance = curvature.length(cost, point - best) + curvature.length(cost, optimum.step_left)
    slopes = best[1:] if problem.has_intercept else best
    length = math.sqrt(max(float(slopes @ slopes), problem.part.target_variance))
    return distance / length if length and not problem.part.extent.constant[-1] else distance
