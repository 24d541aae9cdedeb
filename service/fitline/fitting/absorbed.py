"""A category of very many levels, which is eliminated from a fit instead of given columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.profiled import ProfiledCost
from fitline.numerics.factor import ROUNDING, rounded_factor
from fitline.numerics.group_matrix import GroupMatrix
from fitline.passes.summary import Part


@dataclass(frozen=True, eq=False)
class Groups:
    """A part's rows by the levels of the absorbed category. The last group is those with none."""

    part: Part
    is_shrunk: bool = False  # If so, as in s(), no group is the reference.

    @cached_property
    def shares(self) -> Floats:
        return self.part.group_weights / self.part.weight

    @cached_property
    def seen(self) -> Ints:
        """The numbers of the groups that have rows."""
        return np.flatnonzero(self.shares)

    @property
    def with_effects(self) -> Ints:
        """Those of them that are not the reference, which is the first."""
        return self.seen if self.is_shrunk else self.seen[1:]

    @cached_property
    def variances(self) -> Floats:
        """Of each group's mean, for rows of variance 1. It is 0 where there is no effect."""
        variances = np.zeros(len(self.shares))
        variances[self.seen[1:]] = 1 / self.part.group_weights[self.seen[1:]]
        return variances

    @cached_property
    def means(self) -> GroupMatrix:
        """[groups, the frame's columns]."""
        return self._sums_times(np.where(self.shares > 0, 1 / self.part.group_weights, 0))

    @cached_property
    def means_with_effects(self) -> GroupMatrix:
        """The same with zeros for the reference, whose mean no effect takes up."""
        return self._sums_times(self.variances)

    @cached_property
    def within(self) -> Floats:
        """As `Part.factor`, for the rows less their group's mean."""
        return self.profiled_factor(0.0)

    def profiled_factor(self, l2: float) -> Floats:
        """The same where a ridge penalty lets each effect take up only part of that mean."""
        total = self.part.gram.hi / self.part.weight
        taken_up = np.where(self.shares > 0, self.shares / (self.shares + l2), 0)
        between = self.means.rows_scaled(np.sqrt(self.shares * taken_up)).gram()
        return rounded_factor(total - between, total.diagonal())

    def _sums_times(self, factors: Floats) -> GroupMatrix:
        assert self.part.group_sums is not None
        return self.part.group_sums.rows_scaled(factors)

    def cost(
        self,
        dense: Cost,
        to_residual: Floats,
        residual_at_zero: Floats,
        l1: Floats,
        l2: Floats,
    ) -> ProfiledCost:
        """`dense` is the cost without the category. The penalties are on each group's effect."""
        if not (l1.any() or l2.any()):
            # What is constant within each group is the levels' to explain. Its coefficient stays 0.
            is_nested = np.square(self.within @ to_residual).sum(axis=0) < ROUNDING
            is_nested[0] = False
            to_residual = np.where(is_nested, 0, to_residual)
        within = Cost(
            self.within @ to_residual, -self.within @ residual_at_zero, dense.l1, dense.l2
        )
        reference = self.seen[:0] if self.is_shrunk else self.seen[:1]
        return ProfiledCost(
            within, self.means, to_residual, residual_at_zero, self.shares, l1, l2, reference
        )

    def with_unseen(self, effects: Floats) -> Floats:
        """The effects, with the average level's for each group that has no rows."""
        if self.is_shrunk:
            return effects  # They have 0 there, which is what the others are shrunk towards.
        levels = self.shares[:-1]
        return np.where(self.shares > 0, effects, levels @ effects[:-1] / levels.sum())
