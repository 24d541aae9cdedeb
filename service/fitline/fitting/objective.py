"""A loss other than squared error on some rows, as a function of a problem's coefficients."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.response import Response
from fitline.fitting.problem import Problem
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.solution import Solution
from fitline.fitting.solve import solve
from fitline.limits import Meter
from fitline.model.losses import Huber, Loss
from fitline.numerics.wide import Wide
from fitline.passes.median import median
from fitline.passes.subset import Subset
from fitline.passes.summary import Residual
from fitline.passes.working import WorkingPass, WorkingSums

MEDIAN_OF_NORMAL_SIZES = 0.6744897501960817
_LEAST_SCALE = 1e-15  # Of Huber's noise, as a share of the frame's target scale.


@dataclass(frozen=True, eq=False)
class Iterate:
    """Coefficients on the way to the optimum, with any effects of an absorbed category."""

    coefficients: Floats
    by_group: Floats | None = None

    def towards(self, other: "Iterate", share: float) -> "Iterate":
        step = other - self
        coefficients = self.coefficients + share * step.coefficients
        if self.by_group is None or step.by_group is None:
            return Iterate(coefficients)
        return Iterate(coefficients, self.by_group + share * step.by_group)

    def __sub__(self, other: "Iterate") -> "Iterate":
        if self.by_group is None or other.by_group is None:
            return Iterate(self.coefficients - other.coefficients)
        return Iterate(self.coefficients - other.coefficients, self.by_group - other.by_group)


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a pass over the rows shows of an iterate."""

    iterate: Iterate
    loss: Loss  # Huber's has the scale of this iterate's residuals.
    sums: WorkingSums
    cost: float  # The mean loss, plus the penalty.


@dataclass(frozen=True, eq=False)
class Objective:
    """The penalised loss on some rows.

    `problem` is of the first summary of these rows, in which each has its own weight. So it says
    what the terms are and how they are penalised, which no working weight may change.
    """

    rows: Subset
    problem: Problem
    response: Response
    loss: Loss
    alpha: float
    meter: Meter

    def residual(self, iterate: Iterate) -> Residual:
        return Residual(self.problem.combination(Wide.of(iterate.coefficients)), iterate.by_group)

    def predictor(self, iterate: Iterate) -> RowPredictor:
        return RowPredictor.of(self.problem.frame, self.residual(iterate), self.response, self.loss)

    def with_scale_at(self, iterate: Iterate) -> "Objective":
        """For Huber's loss, estimate the noise from the median residual. It takes a pass."""
        if not isinstance(self.loss, Huber):
            return self
        sizes = self.predictor(iterate).residual_sizes
        scale = median(self.rows, self.problem.part.extent.rows, sizes) / MEDIAN_OF_NORMAL_SIZES
        return replace(self, loss=Huber(max(scale, self.least_scale)))

    def with_true_curvature(self) -> "Objective":
        """The objective whose working rows have the Hessian for their cross-products."""
        if not isinstance(self.loss, Huber):
            return self
        return replace(self, loss=replace(self.loss, true_curvature=True))

    @property
    def least_scale(self) -> float:
        """The least scale for Huber's loss. Noise below this is rounding."""
        return _LEAST_SCALE * self.problem.frame.target_scale * self.root_mean_weight

    @property
    def root_mean_weight(self) -> float:
        return math.sqrt(self.problem.part.weight / self.problem.part.extent.rows)

    def measure(self, iterate: Iterate) -> Measurement:
        """Summarise the working rows at an iterate."""
        problem, to_working_rows = self.problem, self.predictor(iterate).working_rows
        task = WorkingPass(problem.frame, problem.part.extent, to_working_rows, self.meter)
        sums = self.rows.run(task)
        assert sums is not None
        penalty = problem.penalty(self.alpha, iterate.coefficients, iterate.by_group)
        return Measurement(iterate, self.loss, sums, sums.cost / sums.weight + penalty)

    def working_problem(self, measured: Measurement) -> Problem:
        return self.problem.reweighted(measured.sums.part, measured.sums.weight)

    def solve_near(self, measured: Measurement) -> Solution:
        """The optimum of the least-squares problem that stands in for the loss there."""
        return solve(self.working_problem(measured), self.alpha, self.meter)

    def iterate_of(self, solution: Solution) -> Iterate:
        if self.problem.groups is None or solution.by_group is None:
            return Iterate(solution.coefficients.hi)
        return Iterate(solution.coefficients.hi, self.problem.groups.with_unseen(solution.by_group))

    def length(self, step: Iterate) -> float:
        """The root mean square of what a step adds to the rows' linear predictors."""
        problem = self.problem
        if step.by_group is None:
            length = float(np.linalg.norm(problem.columns @ step.coefficients))
            return length * problem.frame.target_scale
        # A summary takes a tiny mean square for rounding, so the step is measured at full size.
        size = float(max(np.abs(step.coefficients).max(), np.abs(step.by_group).max())) or 1.0
        combination = problem.in_frame(step.coefficients[:, None] / size)[:, 0]
        square = problem.part.mean_square(Residual(Wide.of(combination), step.by_group / size))
        return math.sqrt(square) * size * problem.frame.target_scale
