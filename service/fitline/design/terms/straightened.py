"""A power that is kept in check outside the training range.

A polynomial that merely approximates a curve says nothing of what lies beyond its rows, where its
highest power takes over. Inside the range this term is the power itself. Past each end it goes on
straight, at the slope between the two ends, for as far again as the range is long; then it is flat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Clip, Expression, Sum, scaled
from fitline.design.terms.power import Power
from fitline.design.terms.term import Batch, Term
from fitline.design.variables import Variable


@dataclass(frozen=True, kw_only=True)
class Straightened(Power):
    low: float
    high: float

    @property
    def slope(self) -> float:
        heights = ((np.array([self.low, self.high]) - self.centre) / self.scale) ** self.exponent
        return float(heights[1] - heights[0]) / (self.high - self.low)

    @property
    def flat_outside(self) -> tuple[float, float]:
        length = self.high - self.low
        return self.low - length, self.high + length

    def rescaled(self, centres: Sequence[float], scales: Sequence[float]) -> Self:
        return replace(self, centre=centres[self.variable], scale=scales[self.variable])

    def expression(self, variables: Sequence[Variable]) -> Expression:
        value = variables[self.variable].number(self.fill)
        inside = Clip(value, self.low, self.high)
        beyond = Sum((Clip(value, *self.flat_outside), scaled(inside, -1)))
        return Sum((self.applied_to(inside), scaled(beyond, self.slope)))

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _StraightenedBatch(terms)


def straightened(term: Term, low: Floats, high: Floats) -> Term:
    """The term with each of its powers straightened outside that variable's range."""

    def straighten(factor: Term) -> Term:
        if not isinstance(factor, Power) or not low[factor.variable] < high[factor.variable]:
            return factor
        variable = factor.variable
        return Straightened(**vars(factor), low=float(low[variable]), high=float(high[variable]))

    return term.with_factors(straighten)


class _StraightenedBatch(Batch):
    def __init__(self, terms: Sequence[Straightened]) -> None:
        self._powers = Power.batch(terms)
        self._variables = np.array([term.variable for term in terms])
        self._low, self._high = np.array([(term.low, term.high) for term in terms]).T[:, None]
        self._flat_outside = np.nan_to_num([term.flat_outside for term in terms]).T  # Finite ends.
        self._slopes = np.array([term.slope for term in terms])

    def columns(self, x: Floats) -> Floats:
        values = x[:, self._variables]
        if not np.count_nonzero((values < self._low) | (values > self._high)):
            return self._powers.columns(x)
        inside = x.copy("K")
        inside[:, self._variables] = clipped = values.clip(self._low, self._high)
        beyond = values.clip(*self._flat_outside) - clipped
        beyond[np.isnan(beyond)] = 0  # A missing value's fill lies inside the range.
        columns: Floats = self._powers.columns(inside) + beyond * self._slopes
        return columns
