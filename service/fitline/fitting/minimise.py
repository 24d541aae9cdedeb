"""The solution of a problem under any loss."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.gradient_descent import gradient_descent
from fitline.fitting.newton import MANY_ROWS, StopRules, head_start, newton, relative_length
from fitline.fitting.noise import Noise, estimate_noise
from fitline.fitting.objective import Iterate, Objective
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.fitting.separation import separating_variables
from fitline.fitting.smoothness import SmoothProblem
from fitline.fitting.solution import Descent, Solution
from fitline.fitting.solve import solve
from fitline.fitting.summarise import SplitSummary
from fitline.limits import Meter
from fitline.model.losses import SQUARED_ERROR, Gamma, Huber, Loss
from fitline.model.model import Outcome
from fitline.numerics.wide import Wide
from fitline.passes.source import Source
from fitline.passes.subset import Parts

_MOST_TUNING_ROUNDS = 20
_LONGEST_SAFE_STEP = 1.5
_NEGLIGIBLE_STEP = 0.03  # A step this short hardly changes the working rows.


@dataclass(frozen=True, eq=False, kw_only=True)
class LossSolution(Solution):
    """The solution under a loss other than squared error. Its `problem` is of the first summary."""

    objective: Objective  # Huber's loss has the scale that it ended with.
    working: Solution  # Of the last pass's working rows.
    total_cost: float  # The loss, summed over the rows.
    separating: frozenset[int] | None = None  # Under separation, the variables that cause it.

    @property
    def loss(self) -> Loss:
        return self.objective.loss

    @property
    def outcome(self) -> Outcome:
        return super().outcome if self.separating is None else "separated"

    @cached_property
    def noise(self) -> Noise:
        """Estimate the noise. That reads the rows, so ask it only of the model that is kept."""
        return estimate_noise(self.objective, self, self.total_cost)

    @property
    def residual_std(self) -> float:
        return self.noise.std

    @property
    def information(self) -> Solution:
        return self.working if self.loss.name in ("logistic", "poisson") else self

    @property
    def test_df(self) -> int | None:
        return None

    def hessian(self) -> tuple[Solution, Loss]:
        objective = self.objective.with_true_curvature()
        if objective is self.objective:
            return self.working, objective.loss
        measured = objective.measure(objective.iterate_of(self))
        return objective.solve_near(measured), objective.loss


@dataclass(frozen=True, eq=False)
class Minimiser:
    """Solves problems of a summary's parts. Only squared error does without their rows."""

    sums: SplitSummary
    meter: Meter
    loss: Loss = SQUARED_ERROR
    source: Source | None = None

    def rows_of(self, parts: list[int]) -> Parts:
        assert self.source is not None
        return Parts(self.source, self.sums.frame, self.sums.split, parts)

    def objective(self, problem: Problem, parts: list[int], alpha: float) -> Objective:
        response = self.sums.schema.response
        return Objective(self.rows_of(parts), problem, response, self.loss, alpha, self.meter)

    def solve(self, problem: Problem, parts: list[int], alpha: float) -> Solution:
        """Solve the problem of these parts. No other row has any say in the solution."""
        if self.loss is SQUARED_ERROR:
            return solve(problem, alpha, self.meter)
        return minimise(self.objective(problem, parts, alpha))


def minimise(objective: Objective) -> LossSolution:
    """Run the optimizer. `auto` runs in any case, as `gd` is measured against its answer."""
    first = solve(objective.problem.without_stop_rules(), objective.alpha, objective.meter)
    start = objective.iterate_of(first)
    if isinstance(objective.problem, SmoothProblem) and not isinstance(objective.loss, Gamma):
        objective, start = _with_tuned_smoothness(objective, start)
        first = solve(objective.problem.without_stop_rules(), objective.alpha, objective.meter)
    problem, options, rank = objective.problem, objective.problem.options, first.curvature.rank
    start = head_start(objective, start, rank)
    path = newton(objective, start, rank, _stop_rules(objective))
    objective = replace(objective, loss=path.last.loss)
    # The last step is too short to change the cost, but it is known, so it is taken.
    end = objective.iterate_of(path.working) if path.stop_reason == "optimum" else path.last.iterate
    history: Floats = np.array(path.costs[1:] or path.costs)
    descent = Descent(path.costs[0], history, problem.point_of(end.coefficients), path.stop_reason)
    gap, separating = path.gap, None
    if path.stop_reason == "separation":
        separating = separating_variables(objective, path.step)
    if options.method == "gd":
        optimum = end
        descent, end = gradient_descent(objective, optimum)
        gap += relative_length(objective, path.last, end - optimum)
    return LossSolution(
        problem,
        objective.alpha,
        Wide.of(end.coefficients),
        first.curvature,
        descent,
        gap,
        end.by_group,
        objective=objective,
        working=path.working,
        total_cost=path.last.sums.cost,
        separating=separating,
    )


def _with_tuned_smoothness(objective: Objective, start: Iterate) -> tuple[Objective, Iterate]:
    """Tune the penalties on the working rows, take a step, and repeat. Then they are held.

    The gamma loss needs none of this: its first summary, of logarithms, has even noise already.
    """
    for _ in range(_MOST_TUNING_ROUNDS):
        assert isinstance(objective.problem, SmoothProblem)
        measured = objective.with_scale_at(start).measure(start)
        sums, noise = measured.sums, measured.loss.working_noise
        if not math.isfinite(sums.cost):
            raise overflow()
        problem = objective.problem.retuned(sums.part, sums.weight, noise)
        objective = replace(objective, problem=problem)
        working = solve(problem.reweighted(sums.part, sums.weight), 0.0, objective.meter)
        end = objective.iterate_of(working)
        length = relative_length(objective, measured, end - start)
        # A long step in logarithms or log-odds might overshoot. Huber's cannot.
        is_safe = length <= _LONGEST_SAFE_STEP or isinstance(objective.loss, Huber)
        start = end if is_safe else start.towards(end, _LONGEST_SAFE_STEP / length)
        if length < _NEGLIGIBLE_STEP:
            break
    return objective, start


def _stop_rules(objective: Objective) -> StopRules:
    """Choose when Newton's method stops.

    Its last step leaves an error of about its square. Standard errors are off by under the step.
    """
    options = objective.problem.options
    if isinstance(objective.loss, Huber):
        precision = 1e-10
    else:
        precision = 1e-8 if objective.problem.part.extent.rows < MANY_ROWS else 1e-6
    if options.method == "gd":
        return StopRules(precision)
    return StopRules(precision, options.num_iterations, options.tolerance, options.target_cost)
