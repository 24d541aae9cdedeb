"""Runs an optimizer on a problem: the history, the stop rules and the measured gap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from fitline.arrays import Floats
from fitline.limits import Meter
from fitline.regression.descent.conjugate import conjugate_gradients, preconditioned
from fitline.regression.descent.cost import Cost
from fitline.regression.descent.curvature import Curvature
from fitline.regression.descent.proximal import accelerated, on_support
from fitline.regression.descent.textbook import stable_rate, textbook
from fitline.regression.options import FitOptions
from fitline.regression.problem import Problem, overflow
from fitline.regression.wide import Wide

CONVERGED = 1e-4


@dataclass(frozen=True, eq=False)
class Solution:
    u: Wide
    curvature: Curvature
    initial_cost: float
    history: Floats
    stop_reason: str
    gap: float  # Distance to the optimum over its length, in standardised coefficients.
    learning_rate: float | None

    @property
    def converged(self) -> bool:
        return self.gap <= CONVERGED


def optimum(
    problem: Problem, cost: Cost, curvature: Curvature, w: Floats, steps: int, meter: Meter
) -> tuple[list[Floats], Wide, float]:
    """The iterates of `auto`, at most `steps` of them plain; `u` at the last; the distance left."""
    if cost.sparse:
        path = list(accelerated(cost, w, min(steps, 200)))
        finish, left = on_support(cost, path[-1] if path else w, meter)
        path = path + finish or [w]
        return path, problem.coefficients(path[-1]), left
    path = list(conjugate_gradients(cost, w, min(steps, 25)))
    gradient = partial(problem.gradient, cost)
    finish, u, left = preconditioned(
        path[-1] if path else w, problem.standardise, gradient, curvature
    )
    # A coefficient below the precision of the work is 0, not 1e-31.
    sizes = np.abs(u.hi) * problem.spread
    return path + finish or [w], u.scaled(sizes > 1e-22 * max(sizes[1:].max(initial=0), 1)), left


def solve(problem: Problem, alpha: float, meter: Meter) -> Solution:
    options, unit = problem.options, problem.summary.target_scale
    cost = problem.cost(alpha)
    meter.spend(4 * len(cost.l1) ** 3)
    if not np.isfinite(cost.hessian).all():
        raise overflow()
    curvature = problem.curvature(cost)
    gd = options.method == "gd"
    start = _start(problem, len(cost.l1))
    path, u, left = optimum(
        problem, cost, curvature, start, 1000 if gd else options.num_iterations // 2, meter
    )
    walked, rate = cost, None
    if gd:
        used = problem.live
        if problem.raw:
            walked, used = problem.raw_cost(alpha)
            start = _start(problem, len(walked.l1))
        meter.spend(3 * options.num_iterations * len(start) ** 2)
        rate = stable_rate(walked, options.learning_rate, options.momentum or 0.0)
        steps = textbook(walked, start, rate, options.momentum or 0.0)
    else:
        steps = iter(path)
    history, last, reason = _follow(steps, walked, start, options, unit, meter)
    if not gd and len(history) == len(path):
        reason = "optimum"
    elif gd and problem.raw:
        u = Wide.of(np.zeros(len(used)))
        u.hi[used] = last
        last = problem.coordinates(u.hi)
    else:
        u = problem.coefficients(last)
    gap = _gap(problem, cost, curvature, last, path[-1], left)
    return Solution(u, curvature, float(walked(start)) * unit * unit, history, reason, gap, rate)


def _start(problem: Problem, size: int) -> Floats:
    w = np.zeros(size)
    if problem.options.init == "random":
        w = np.random.default_rng(problem.options.seed).standard_normal(size)
        # For `auto` the start only shapes the history, so it may be of the target's own size.
        w /= problem.summary.target_scale if problem.options.method == "gd" else 1
    w[0] -= problem.offset * problem.intercept
    return w


def _follow(
    steps: Iterator[Floats],
    cost: Cost,
    start: Floats,
    options: FitOptions,
    unit: float,
    meter: Meter,
) -> tuple[Floats, Floats, str]:
    """The cost after each step up to the first stop; the last point; the rule that stopped it."""
    steps = islice(steps, options.num_iterations)
    history: list[Floats] = []
    last = start
    while batch := list(islice(steps, 512)):
        meter.check()
        points = np.array(batch)
        costs = cost(points) * unit * unit
        if not np.isfinite(costs).all():
            raise overflow()
        stops = {}
        if options.target_cost is not None:
            stops["target_cost"] = costs < options.target_cost
        if options.tolerance is not None:
            stops["tolerance"] = cost.steepness(points) < options.tolerance * cost.steepness(start)
        if met := [(int(flags.argmax()), rule) for rule, flags in stops.items() if flags.any()]:
            index, rule = min(met)
            return np.concatenate([*history, costs[: index + 1]]), points[index], rule
        history.append(costs)
        last = points[-1]
    return np.concatenate(history), last, "num_iterations"


def _gap(
    problem: Problem, cost: Cost, curvature: Curvature, w: Floats, best: Floats, left: float
) -> float:
    away = w - best
    if curvature.flat.size:  # Being apart along a level direction is no error.
        away = curvature.solve(cost.hessian @ away)
    factor = problem.part.factor
    ones, target = factor[:, 0], factor[:, -1]
    variance = max(float(target @ target - (ones @ target) ** 2), 0)
    slopes = best[problem.intercept :]
    length = math.sqrt(max(float(slopes @ slopes), variance))
    return (math.sqrt(away @ away) + left) / (
        1.0 if problem.part.extent.constant[-1] or not length else length
    )
