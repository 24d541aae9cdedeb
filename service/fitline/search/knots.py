"""Where the knots of smooth terms go."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fitline.design.formula.seasons import DAYS_IN_A_CYCLE
from fitline.design.schema import Schema
from fitline.design.shape import Shape
from fitline.design.terms.knots import Knots, Tally
from fitline.passes.draw import Draw

KNOTS_OF_A_PAIR = 7
_MOST_BY_DEFAULT = 24
KNOTS_OF_ALL_CURVES = 360  # By default, so that very many curves get fewer each.


def with_knots(shape: Shape, schema: Schema, draw: Draw) -> Shape:
    """Place the knots of every smooth term, by the drawn rows."""
    curves = [each for each in shape.smooths if len(each.variables) == len(each.knots) == 1]
    placer, smooths = KnotPlacer(schema, draw, len(curves)), []
    for smooth in shape.smooths:
        usual = placer.knots_of_a_curve if len(smooth.variables) == 1 else KNOTS_OF_A_PAIR
        knots = tuple(placer.placed(each, usual) for each in smooth.knots)
        smooths.append(replace(smooth, knots=knots))
    return replace(shape, smooths=tuple(smooths))


def with_trends_extended(shape: Shape, draw: Draw) -> Shape:
    """Add knots to each curve in time, as far as the appended rows reach."""
    smooths = []
    for smooth in shape.smooths:
        knots = (
            each.reaching(draw.low[each.variable], draw.high[each.variable])
            if each.has_trend
            else each
            for each in smooth.knots
        )
        smooths.append(replace(smooth, knots=tuple(knots)))
    return replace(shape, smooths=tuple(smooths))


@dataclass(frozen=True, eq=False)
class KnotPlacer:
    schema: Schema
    draw: Draw
    curves: int  # How many the model has.
    _tallies: dict[int, Tally] = field(default_factory=dict, init=False)

    @property
    def knots_of_a_curve(self) -> int:
        by_rows = math.isqrt(len(self.draw.rows))
        by_curves = KNOTS_OF_ALL_CURVES // max(self.curves, 1)
        return max(min(by_rows, by_curves, _MOST_BY_DEFAULT), 5)

    def placed(self, knots: Knots, usual: int) -> Knots:
        """The knots with their values: as many as they ask for, or else the `usual` number."""
        variable, tally = knots.variable, self._tally(knots.variable)
        values = tally.spread_evenly(knots.asked_for or min(usual, self.most_knots(variable)))
        order_by = self.schema.order.name if self.schema.order else None
        has_trend = len(values) > 1 and self.schema.is_time(variable, order_by)
        return replace(knots, values=values, fill=tally.median, has_trend=has_trend)

    def _tally(self, variable: int) -> Tally:
        if variable not in self._tallies:
            ends = self.draw.low[variable], self.draw.high[variable]
            self._tallies[variable] = Tally(np.append(self.draw.rows.x[:, variable], ends))
        return self._tallies[variable]

    def most_knots(self, variable: int) -> int:
        """The most knots by default: one a cycle, for a date whose season is a term.

        Knots within a cycle would take over the season, and forecasts would lose it.
        """
        cycles = [
            DAYS_IN_A_CYCLE[each.labels]
            for each in self.schema.computed
            if each.labels and each.features == (variable,)
        ]
        days = self.draw.high[variable] - self.draw.low[variable]
        if not (cycles and days > 0 and self.schema.features[variable].kind == "date"):
            return _MOST_BY_DEFAULT
        return max(round(days / max(cycles)) + 1, 2)
