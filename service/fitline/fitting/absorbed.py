"""A category of very many levels, which is eliminated from a fit instead of given columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.profiled import ProfiledCost
from fitline.numerics.factor import ROUNDING, rounded_factor
from fitline.numerics.sparse import Sparse, gram, rows_scaled
from fitline.passes.summary import Part


@dataclass(frozen=True, eq=False)
class Groups:
    """A part's rows by the levels of the absorbed category. The last group is those with none."""

    part: Part

    @cached_property
    def shares(self) -> Floats:
        return self.part.group_weights / self.part.weight

    @cached_property
    def seen(self) -> Ints:
        """The numbers of the groups that have rows. The first is the reference."""
        return np.flatnonzero(self.shares)

    @cached_property
    def variances(self) -> Floats:
        """Of each group's mean, for rows of variance 1. It is 0 where there is no effect."""
        variances = np.zeros(len(self.shares))
        variances[self.seen[1:]] = 1 / self.part.group_weights[self.seen[1:]]
        return variances

    @cached_property
    def means(self) -> Sparse:
        """[groups, the frame's columns]."""
        return self._sums_times(np.where(self.shares > 0, 1 / self.part.group_weights, 0))

    @cached_property
    def means_with_effects(self) -> Sparse:
        """The same with zeros for the reference, whose mean no effect takes up."""
        return self._sums_times(self.variances)

    @cached_property
    def within(self) -> Floats:
        """As `Part.factor`, for the rows less their group's mean."""
        total = self.part.gram.hi / self.part.weight
        between = gram(rows_scaled(self.means, np.sqrt(self.shares)))
        return rounded_factor(total - between, total.diagonal())

    def _sums_times(self, factors: Floats) -> Sparse:
        assert self.part.group_sums is not None
        return rows_scaled(self.part.group_sums, factors)

    def cost(
        self,
        dense: Cost,
        to_residual: Floats,
        residual_at_zero: Floats,
        penalties: tuple[float, float],
        units: Floats,
    ) -> ProfiledCost:
        """`dense` is the cost without the category, and `penalties` are the L1 and L2 of a unit.

        `units` turn each group's effect into what is penalised.
        """
        if not any(penalties):
            # What is constant within each group is the levels' to explain. Its coefficient stays 0.
            is_nested = np.square(self.within @ to_residual).sum(axis=0) < ROUNDING
            is_nested[0] = False
            to_residual = np.where(is_nested, 0, to_residual)
        within = Cost(
            self.within @ to_residual, -self.within @ residual_at_zero, dense.l1, dense.l2
        )
        shares = self.shares
        l1, l2 = penalties[0] * units, penalties[1] * units * units
        reference = int(self.seen[0])
        return ProfiledCost(
            within, self.means, to_residual, residual_at_zero, shares, l1, l2, reference
        )

    def with_unseen(self, effects: Floats) -> Floats:
        """The effects, with the average level's for each group that has no rows."""
        levels = self.shares[:-1]
        return np.where(self.shares > 0, effects, levels @ effects[:-1] / levels.sum())
