"""What formula=auto may choose from: features, seasons of dates, and missing-value indicators."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fitline.arrays import Floats
from fitline.design.features import Features
from fitline.design.formula.binding import computed_variable
from fitline.design.formula.seasons import DAYS_IN_A_CYCLE
from fitline.design.formula.tokens import written_name
from fitline.design.schema import Schema
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.smooth import Margin, Smooth
from fitline.design.variables import Variable, with_computed
from fitline.passes.draw import Draw
from fitline.search.knots import KnotPlacer

_FEWEST_CYCLES = 1.5  # In fewer, a season cannot be told from a trend.
_IN_STEP = 0.9999  # With a higher correlation, a number only repeats a time.


@dataclass(frozen=True, eq=False)
class Candidates:
    """The variables to search. `x` has the schema's, followed by missing-value indicators."""

    placer: KnotPlacer  # Its schema and its draw have the seasons too.
    x: Floats
    all_margins: list[Margin]  # One for each column of `x`.
    indicated: dict[int, int]  # The variable that each indicator is of.

    @staticmethod
    def of(schema: Schema, draw: Draw, seasons: Collection[Variable]) -> "Candidates":
        schema = replace(schema, computed=tuple(seasons))
        draw = _with_seasons(draw, schema)
        x, levels = draw.rows.x, draw.rows.levels
        placer = KnotPlacer(schema, draw, curves=x.shape[1] - len(levels))
        margins: list[Margin] = [
            Levels(variable, levels[variable], "keep", "zero", has_reference=False)
            if variable in levels
            else placer.placed(Knots(variable), placer.knots_of_a_curve)
            for variable in range(x.shape[1])
        ]
        is_missing = np.isnan(x)
        incomplete = np.flatnonzero(is_missing.any(axis=0)).tolist()
        indicated = dict(enumerate(incomplete, start=x.shape[1]))
        margins += (Knots(indicator, values=(0, 1)) for indicator in indicated)
        x = np.asfortranarray(np.column_stack([x, is_missing[:, incomplete]]))
        return Candidates(placer, x, margins, indicated)

    @cached_property
    def margins(self) -> list[Margin]:
        """The margins of the variables that are not constant, and do not just count time."""
        is_useful = np.fmin.reduce(self.x) < np.fmax.reduce(self.x)
        curves = [each for each in compress(self.all_margins, is_useful) if isinstance(each, Knots)]
        times = [self.x[:, each.variable] for each in curves if each.has_trend]
        for other in (each.variable for each in curves if not each.has_trend):
            # It would take over the trend, and its curve would then stay flat in a forecast.
            if any(_are_in_step(time, self.x[:, other]) for time in times):
                is_useful[other] = False
        return list(compress(self.all_margins, is_useful))

    def term_of(self, variable: int) -> Smooth:
        return Smooth((self.all_margins[variable],))


def _are_in_step(times: Floats, values: Floats) -> bool:
    """Whether one is a line in the other, in every row, as a row's number may be in its date."""
    units = [each / np.abs(each).max() for each in (times, values)]
    return bool(abs(np.corrcoef(units)[0, 1]) > _IN_STEP)


def seasons_of(schema: Schema, draw: Draw) -> list[Variable]:
    """The month, the weekday and the hour of each date that goes through them often enough."""
    seasons = []
    for feature, column in enumerate(schema.features):
        if column.kind != "date":
            continue
        for part in ("month", "weekday", "hour"):
            season = computed_variable(
                f"{part}({written_name(column.name)})", None, schema.features
            )
            days = draw.high[feature] - draw.low[feature]
            if days >= _FEWEST_CYCLES * DAYS_IN_A_CYCLE[season.labels]:
                seasons.append(season)
    return seasons


def _with_seasons(draw: Draw, schema: Schema) -> Draw:
    variables = with_computed(Features(draw.rows.x, draw.rows.levels), schema.variables)
    no_range = np.full(len(schema.computed), np.nan)
    return replace(
        draw,
        rows=replace(draw.rows, x=variables.x, levels=variables.levels),
        low=np.insert(draw.low, -1, no_range),
        high=np.insert(draw.high, -1, no_range),
    )
