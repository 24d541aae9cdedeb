"""Where descent on a problem ended, and what follows from that: residuals, rank and covariance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.problem import Problem
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.model.model import Outcome
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.wide import Wide
from fitline.passes.summary import Residual

CONVERGED = 1e-4


@dataclass(frozen=True, eq=False)
class Descent:
    """Where an optimizer went, and why it stopped."""

    initial_cost: float
    cost_history: Floats
    end: Floats
    stop_reason: str
    learning_rate: float | None = None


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
        return self.optimality_gap <= CONVERGED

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
