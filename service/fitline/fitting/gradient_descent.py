"""`gd` for a loss other than squared error: the textbook loop, with a pass for each step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fitline.arrays import Floats
from fitline.design.rows import Rows
from fitline.errors import Refusal
from fitline.fitting.objective import Iterate, Objective
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.solution import Descent
from fitline.fitting.solve import starting_point
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.textbook import stable_rate
from fitline.passes.subset import TotalPass

_PASS_MULTIPLICATIONS = 1_000_000  # A pass takes as long as these, however few its rows.


@dataclass(frozen=True, eq=False)
class _Landscape:
    """The objective as a function of a point. As in a `Cost`, all is in the target's scale."""

    objective: Objective

    @property
    def problem(self) -> Problem:
        return self.objective.problem

    @cached_property
    def penalties(self) -> Cost:
        """A least-squares cost with the objective's penalties. Its other parts are not used."""
        problem, alpha = self.problem, self.objective.alpha
        return problem.unnormalised_cost(alpha) if problem.unnormalised else problem.cost(alpha)

    @cached_property
    def to_coefficients(self) -> Floats:
        if not self.problem.unnormalised:
            return self.problem.to_coefficients
        identity = np.eye(self.problem.design.width)
        return identity if self.problem.has_intercept else identity[:, 1:]

    @cached_property
    def to_frame(self) -> Floats:
        return self.problem.in_frame(self.to_coefficients)

    def iterate(self, point: Floats) -> Iterate:
        return Iterate(self.to_coefficients @ point)

    def cost_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        """The cost in its own units, and the gradient of its smooth part."""
        self.objective.meter.check()
        unit = self.problem.frame.target_scale
        predictor = self.objective.predictor(self.iterate(point))
        sums = self.objective.rows.run(TotalPass(partial(_scores_and_cost, predictor)))
        means = sums / self.problem.part.weight
        gradient = self.penalties.l2 * point - means[:-1] @ self.to_frame[:-1] / unit
        return float(means[-1] + self.penalties.penalty(point) * unit * unit), gradient

    def quadratic_at(self, iterate: Iterate) -> Cost:
        """A cost with the objective's curvature at an iterate."""
        sums = self.objective.with_true_curvature().measure(iterate).sums
        if not np.isfinite(sums.part.gram.hi).all():
            raise overflow()
        columns = sums.part.factor @ self.to_frame * math.sqrt(sums.part.weight / sums.weight)
        return replace(self.penalties, columns=columns)


def gradient_descent(objective: Objective, optimum: Iterate) -> tuple[Descent, Iterate]:
    """Descend from the starting point. The curvature at `optimum` bounds the learning rate."""
    landscape, problem = _Landscape(objective), objective.problem
    options, penalties = problem.options, landscape.penalties
    row_work = 4 * len(problem.frame.design.terms) + 100
    pass_work = problem.part.extent.rows * row_work + _PASS_MULTIPLICATIONS
    objective.meter.spend(options.num_iterations * pass_work)

    point = previous = starting_point(problem, penalties.size)
    momentum = options.momentum or 0.0
    rate = stable_rate(landscape.quadratic_at(optimum), options.learning_rate, momentum)
    if options.learning_rate is None:
        at_start = landscape.quadratic_at(landscape.iterate(point))
        rate = min(rate, stable_rate(at_start, None, momentum))
    initial_cost, gradient = landscape.cost_and_gradient(point)
    first_steepness = penalties.steepness(point, gradient)
    history: list[float] = []
    stop_reason = "num_iterations"
    for _ in range(options.num_iterations):
        moved = point - rate * gradient + momentum * (point - previous)
        previous, point = point, penalties.shrink(moved, rate)
        cost, gradient = landscape.cost_and_gradient(point)
        if not math.isfinite(cost):
            raise _diverged(rate, len(history) + 1)
        history.append(cost)
        if options.target_cost is not None and cost < options.target_cost:
            stop_reason = "target_cost"
            break
        tolerance = options.tolerance
        if tolerance and penalties.steepness(point, gradient) < tolerance * first_steepness:
            stop_reason = "tolerance"
            break
    end = landscape.iterate(point)
    standardised = problem.point_of(end.coefficients)
    return Descent(initial_cost, np.array(history), standardised, stop_reason, rate), end


def _scores_and_cost(predictor: RowPredictor, rows: Rows) -> Floats:
    """The product of each column with the weighted scores and, last, the total cost."""
    y, linear = predictor.target_and_linear(rows)
    cost = rows.total(predictor.loss.costs(y, linear, rows.weights))
    return np.append(predictor.total_scores(rows), cost)


def _diverged(rate: float, step: int) -> Refusal:
    return Refusal(
        "diverged",
        f"Descent diverges at learning_rate {rate:g}: the cost overflows at step {step}. Lower "
        "the rate, or leave out learning_rate, momentum and optimizer to get the exact optimum.",
        {"option": "learning_rate"},
    )
