"""The values of a number at which a curve may bend."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Clip, Constant, Expression, Quotient, Sum, minus, scaled

MOST_KNOTS = 200
_WEIGHT_OF_DISTANCE = 0.3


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

    def reaching(self, low: float, high: float) -> "Knots":
        """With more at either end, at the usual distance, as far as these values."""
        first, last = self.values[0], self.values[-1]
        before, after = max(first - low, 0), max(high - last, 0)
        room = min(MOST_KNOTS - self.width, self.width + 24)
        if not (before + after > 0 and room > 2):
            return self
        step = max((last - first) / (self.width - 1), (before + after) / (room - 2))
        earlier = first - step * np.arange(math.ceil(before / step), 0, -1)
        later = last + step * np.arange(1, math.ceil(after / step) + 1)
        return replace(self, values=(*earlier.tolist(), *self.values, *later.tolist()))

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


class Tally:
    """The different values of a number, with how many rows have each."""

    def __init__(self, values: Floats) -> None:
        known = values[~np.isnan(values)] + 0.0  # Adding 0 makes -0 into 0.
        self._values, self._rows = np.unique(known if len(known) else [0.0], return_counts=True)

    @property
    def median(self) -> float:
        totals = np.cumsum(self._rows)
        return float(self._values[totals.searchsorted(totals[-1] / 2)])

    def spread_evenly(self, count: int) -> tuple[float, ...]:
        """Up to that many values, the two ends among them.

        Mostly they have equal shares of the rows between them. A value that very many rows have,
        such as 0, counts as one share, and so wastes no knots. Distance counts a little too, as
        far as Tukey's outer fences, so that thin tails get some.
        """
        if len(self._values) <= count:
            return tuple(self._values.tolist())
        shares = np.minimum(self._rows, self._rows.sum() / count)
        ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
        lower, upper = np.interp([0.25, 0.75], ranks, self._values)
        near = np.clip(self._values, lower - 3 * (upper - lower), upper + 3 * (upper - lower))
        places = ranks + _WEIGHT_OF_DISTANCE * (near - near[0]) / (np.ptp(near) or 1)
        evenly = np.linspace(places[0], places[-1], count)
        positions = np.rint(np.interp(evenly, places, np.arange(len(places)))).astype(np.intp)
        return tuple(self._values[np.unique(positions)].tolist())
