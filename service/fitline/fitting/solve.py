"""Descent on one problem, with its history, stop rules and distance from the optimum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.fitting.solution import CONVERGED, Descent, Solution
from fitline.limits import Meter
from fitline.numerics.descent.conjugate import conjugate_gradients, preconditioned
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.descent.profiled import ProfiledCost, newton
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.descent.textbook import stable_rate, textbook
from fitline.numerics.wide import Wide


@dataclass(frozen=True, eq=False)
class Optimum:
    iterates: list[Floats]
    coefficients: Wide  # At the last iterate, with more digits than it has.
    step_left: Floats  # The step that was too small, or too useless, to take.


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
    stalled = descent.stop_reason == "optimum" and not gap <= CONVERGED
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
