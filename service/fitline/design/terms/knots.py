"""The values of a number at which a curve may bend."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Clip, Constant, Expression, Quotient, Sum, minus, scaled

MOST_KNOTS = 200


@dataclass(frozen=True)
class Knots:
    """A curve has a height at each knot, runs straight between them, and is flat beyond them."""

    variable: int
    asked_for: int | None = None  # How many the formula asks for, if it says.
    values: tuple[float, ...] = ()  # In rising order. There are none until the rows have been seen.
    fill: float | None = None  # Stands in for a missing value.
    # A curve in time is not flat beyond its knots: it goes on at the slope between its two ends.
    has_trend: bool = False

    @property
    def width(self) -> int:
        return len(self.values)

    def ramps(self, value: Expression) -> list[Expression]:
        """For the exports: how much of each step from a knot to the next a value has taken."""
        ramps: list[Expression] = []
        for low, high in zip(self.values, self.values[1:], strict=False):
            ramps.append(Quotient(minus(Clip(value, low, high), low), Constant(high - low)))
        return ramps

    def overshoot(self, value: Expression) -> Expression:
        """For the exports: how far a value lies beyond the knots, in lengths of their range."""
        low, high = self.values[0], self.values[-1]
        return Quotient(Sum((value, scaled(Clip(value, low, high), -1))), Constant(high - low))


def spread_evenly(values: Floats, count: int) -> Floats:
    """Up to that many of the values, the two ends among them, with equal shares of rows between.

    A value that very many rows have, such as 0, counts as one share, and so wastes no knots.
    """
    distinct, rows = np.unique(values, return_counts=True)
    if len(distinct) <= count:
        return distinct
    shares = np.minimum(rows, len(values) / count)
    middles = np.cumsum(shares) - shares / 2
    positions = np.interp(np.linspace(middles[0], middles[-1], count), middles, range(len(rows)))
    return np.unique(distinct[np.rint(positions).astype(np.intp)])
