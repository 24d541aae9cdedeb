"""Runs an optimizer on a problem: the history, the stop rules and the measured gap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.problem import Problem, overflow
from fitline.limits import Meter
from fitline.numerics.descent.conjugate import conjugate_gradients, preconditioned
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.descent.textbook import stable_rate, textbook
from fitline.numerics.wide import Wide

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


class _Walk(NamedTuple):
    initial_cost: float
    history: Floats
    end: Floats
    stop_reason: str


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
    """`auto` runs in any case, as `gd` is measured against its answer."""
    options, cost = problem.options, problem.cost(alpha)
    meter.spend(4 * len(cost.l1) ** 3)
    if not np.isfinite(cost.hessian).all():
        raise overflow()
    curvature, start = problem.curvature(cost), _start(problem, len(cost.l1))
    plain_steps = options.num_iterations // 2 if options.method == "auto" else 1000
    path, best, left = optimum(problem, cost, curvature, start, plain_steps, meter)
    rate = None
    if options.method == "gd":
        walk, u, rate = _by_the_book(problem, cost, alpha, meter)
    else:
        walk = _follow(iter(path), cost, start, problem, meter)
        if len(walk.history) == len(path):
            walk, u = walk._replace(stop_reason="optimum"), best
        else:
            u = problem.coefficients(walk.end)
    gap = _gap(problem, cost, curvature, walk.end, path[-1], left)
    return Solution(u, curvature, walk.initial_cost, walk.history, walk.stop_reason, gap, rate)


def _by_the_book(
    problem: Problem, cost: Cost, alpha: float, meter: Meter
) -> tuple[_Walk, Wide, float]:
    """The walk of `gd`, `u` at its end, and its rate."""
    options, momentum = problem.options, problem.options.momentum or 0.0
    cost = problem.raw_cost(alpha) if problem.raw else cost
    start = _start(problem, len(cost.l1))
    meter.spend(3 * options.num_iterations * len(start) ** 2)
    rate = stable_rate(cost, options.learning_rate, momentum)
    walk = _follow(textbook(cost, start, rate, momentum), cost, start, problem, meter)
    if not problem.raw:
        return walk, problem.coefficients(walk.end), rate
    u = walk.end if problem.intercept else np.append(0, walk.end)
    return walk._replace(end=problem.coordinates(u)), Wide.of(u), rate


def _start(problem: Problem, size: int) -> Floats:
    w = np.zeros(size)
    if problem.options.init == "random":
        w = np.random.default_rng(problem.options.seed).standard_normal(size)
        # For `auto` the start only shapes the history, so it may be of the target's own size.
        w /= problem.summary.target_scale if problem.options.method == "gd" else 1
    w[0] -= problem.offset * problem.intercept
    return w


def _follow(
    steps: Iterator[Floats], cost: Cost, start: Floats, problem: Problem, meter: Meter
) -> _Walk:
    """Up to the first stop. Costs are taken for many steps at once, which is far quicker."""
    options, unit = problem.options, problem.summary.target_scale
    steps, first = islice(steps, options.num_iterations), float(cost(start)) * unit * unit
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
            return _Walk(first, np.concatenate([*history, costs[: index + 1]]), points[index], rule)
        history.append(costs)
        last = points[-1]
    return _Walk(first, np.concatenate(history), last, "num_iterations")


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
    distance = math.sqrt(away @ away) + left
    return distance / length if length and not problem.part.extent.constant[-1] else distance
