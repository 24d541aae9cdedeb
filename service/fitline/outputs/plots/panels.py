"""The numbers behind the plot of effects: each effect on a grid of its variables."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.design.terms.knots import Knots
from fitline.design.terms.missing import Missing
from fitline.model.effects import Effects
from fitline.model.fit import Fit
from fitline.outputs.plots.points import find_feature, level_counts, recoded_variables
from fitline.tables.cells.columns import Column

_MOST_LINES = 5
_MOST_CELLS = 12  # Along a side of a table of levels.
_MOST_DOTS = 80
_SHORT_NUMBER = re.compile(r"[0-9]{1,4}")
_POINTS_ON_A_CURVE, _POINTS_ON_A_SIDE = 120, 40
_FLAG = ("0", "1")  # The levels of a number that has no other values.


@dataclass(frozen=True, eq=False)
class Dimension:
    """A variable, and the values of it at which an effect is drawn."""

    variable: int
    column: Column
    values: Floats  # A category's are positions of levels, the commonest first.
    seen: Floats  # Its value in each row of the sample, if there is one.
    levels: tuple[str, ...] = ()  # All of a category's, or the 0 and 1 of a flag.
    is_sequence: bool = False  # Whether its levels have an order, as months and numbers have.
    knots: tuple[float, ...] = ()
    is_trimmed: bool = False  # Whether the values stop short of a long tail.

    @property
    def is_ordered(self) -> bool:
        return self.is_sequence or not self.levels

    @property
    def positions(self) -> Floats:
        """Where the values are along an axis."""
        return np.arange(len(self.values), dtype=float) if self.levels else self.values

    def first(self, count: int) -> "Dimension":
        """Keep at most that many levels, in the model's order. A sequence keeps all of them."""
        return self if self.is_ordered else replace(self, values=np.sort(self.values[:count]))


@dataclass(frozen=True, eq=False)
class Panel:
    """An effect along one variable and, if it has two, by another."""

    effect: int
    name: str
    along: Dimension
    by: Dimension | None
    heights: Floats  # [values of `by`, or 1; values of `along`]
    half_widths: Floats | None  # Of each height's interval.
    held: tuple[tuple[Dimension, float], ...] = ()  # Further variables, each at one value.
    if_missing: float | None = None  # The height of a row that lacks the variable.

    @property
    def is_map(self) -> bool:
        return self.by is not None and _needs_a_map(self.by)


def _needs_a_map(by: Dimension) -> bool:
    return not by.levels or len(by.values) > _MOST_LINES


class Panels:
    """Makes the panel of any of a model's effects. Intervals are `quantile` standard errors."""

    def __init__(self, fit: Fit, quantile: float) -> None:
        self._fit, self._model, self._quantile = fit, fit.model, quantile
        self._effects = Effects(fit.model)

    def ranked(self, feature: str | None) -> list[int]:
        """The effects, the most important first: all, or those of a feature, or the one named."""
        names, model = self._effects.names, self._model
        chosen = list(range(len(names)))
        by_name = {_backwards(name): at for at, name in enumerate(names)}
        by_name |= {name: at for at, name in enumerate(names)}
        if feature in by_name and feature not in model.names:
            chosen = [by_name[feature]]
        elif feature is not None:
            name = model.names[find_feature(model, feature)]
            chosen = [at for at in chosen if name in model.features_of(self._effects.variables[at])]
        reported = {each["name"]: each["importance"] for each in self._fit.report["effects"] or ()}
        if reported:
            return sorted(chosen, key=lambda at: -reported.get(names[at], 0))
        return sorted(chosen, key=lambda at: -self._estimated_importance(at))

    def _estimated_importance(self, effect: int) -> float:
        """Estimate an importance for a model of release 0.1.0, whose report has no effects."""
        if len(self._sample):
            heights = self._effects.contribution(effect, self._sample)
        else:
            heights = self.panel(effect).heights
        finite = heights[np.isfinite(heights)]
        return float(finite.std()) if finite.size else 0.0

    def panel(self, effect: int) -> Panel:
        variables = self._effects.variables[effect]
        points = _POINTS_ON_A_CURVE if len(variables) == 1 else _POINTS_ON_A_SIDE
        along, *others = sorted(
            (self._dimension(variable, points) for variable in variables),
            key=lambda each: (not each.is_ordered, not each.is_sequence, -len(each.levels)),
        )
        if not others:
            if along.levels == _FLAG:
                along = replace(along, values=np.sort(along.values))
            elif not along.is_ordered:
                along = self._by_height(effect, along)
            return replace(self._evaluated(effect, along), if_missing=self._if_missing(effect))
        by, *further = others
        along, by = along.first(_MOST_CELLS), by.first(_MOST_CELLS if along.levels else _MOST_LINES)
        # A product is 0 at a number's centre, so the liveliest slice is shown.
        slices = (
            self._evaluated(
                effect, along, by, tuple((each, _value_to_hold(each, n)) for each in further)
            )
            for n in range(_MOST_LINES if further else 1)
        )
        return max(slices, key=lambda panel: float(np.ptp(np.nan_to_num(panel.heights))))

    def _by_height(self, effect: int, category: Dimension) -> Dimension:
        """Order the levels by their heights. Of very many, keep evenly spaced ones."""
        x = self._rows({category.variable: category.values})
        codes = category.values[np.argsort(self._effects.contribution(effect, x), kind="stable")]
        ranks = np.linspace(0, len(codes) - 1, min(len(codes), _MOST_DOTS)).round().astype(np.intp)
        return replace(category, values=codes[ranks])

    def _if_missing(self, effect: int) -> float | None:
        (variable,) = self._effects.variables[effect]
        if Missing(variable) not in self._model.design.terms:
            return None
        x = self._rows({variable: np.array([np.nan])})
        return float(self._effects.contribution(effect, x)[0])

    def _evaluated(
        self,
        effect: int,
        along: Dimension,
        by: Dimension | None = None,
        held: tuple[tuple[Dimension, float], ...] = (),
    ) -> Panel:
        shape = (len(by.values) if by else 1, len(along.values))
        values = {along.variable: np.tile(along.values, shape[0])}
        if by:
            values[by.variable] = np.repeat(by.values, shape[1])
        for dimension, value in held:
            values[dimension.variable] = np.full(shape, value).ravel()
        x = self._rows(values)
        heights = self._effects.contribution(effect, x).reshape(shape)
        errors = None if by and _needs_a_map(by) else self._effects.std_errors(effect, x)
        half_widths = None if errors is None else self._quantile * errors.reshape(shape)
        return Panel(effect, self._effects.names[effect], along, by, heights, half_widths, held)

    def _rows(self, values: dict[int, Floats]) -> Floats:
        """Make rows with these values. An effect reads no variable but its own."""
        count = max(map(len, values.values()))
        x = np.zeros((count, len(self._model.variable_names)), order="F")
        for variable, column in values.items():
            x[:, variable] = column
        return x

    @cached_property
    def _sample(self) -> Floats:
        if (sample := self._fit.sample) is None:
            return np.empty((0, len(self._model.variable_names)))
        return recoded_variables(self._model, sample.x, sample.levels)

    def _dimension(self, variable: int, points: int) -> Dimension:
        model, seen = self._model, self._sample[:, variable]
        column = model.schema.variable_columns[variable]
        if category := model.design.categories.get(variable):
            if model.schema.variables[variable].labels:
                codes = np.arange(len(category.levels), dtype=float)
                return Dimension(variable, column, codes, seen, category.levels, is_sequence=True)
            if _are_numbered(category.levels):
                codes = np.argsort([int(level) for level in category.levels]).astype(float)
                return Dimension(variable, column, codes, seen, category.levels, is_sequence=True)
            counts = np.array(category.shares or level_counts(model, self._sample, variable))
            codes = np.argsort(-counts, kind="stable").astype(float)
            return Dimension(variable, column, codes, seen, category.levels)
        low, high = np.nan_to_num([model.low[variable], model.high[variable]])
        knots = self._knots(variable)
        known = seen[np.isfinite(seen)] if np.isfinite(seen).any() else np.array(knots)
        if (low, high) == (0, 1) and set(known) == {0, 1}:
            return Dimension(variable, column, np.array([0.0, 1.0]), seen, _FLAG)
        start, stop = _without_long_tails(low, high, known)
        bends = [knot for knot in knots if start < knot < stop]
        values = np.union1d(np.linspace(start, stop, points), bends)
        is_trimmed = (start, stop) != (low, high)
        return Dimension(variable, column, values, seen, knots=knots, is_trimmed=is_trimmed)

    def _knots(self, variable: int) -> tuple[float, ...]:
        """Give the knots of the variable's finest curve."""
        margins = (margin for term, _ in self._model.design.smooth for margin in term.margins)
        own = (each for each in margins if isinstance(each, Knots) and each.variable == variable)
        return max((each.values for each in own), key=len, default=())


def _backwards(effect_name: str) -> str:
    """Such as zone:floor for floor:zone."""
    return ":".join(reversed(effect_name.split(":")))


def _are_numbered(levels: tuple[str, ...]) -> bool:
    """Whether they are whole numbers with no gap, as hours and years are, and not too many."""
    if not _MOST_LINES < len(levels) <= _MOST_DOTS or not all(map(_SHORT_NUMBER.fullmatch, levels)):
        return False
    return max(map(int, levels)) - min(map(int, levels)) == len(levels) - 1


def _without_long_tails(low: float, high: float, known: Floats) -> tuple[float, float]:
    """The range, less any end that is longer than the stretch with 98% of the known values."""
    if len(known) < 20:
        return low, high
    start = float(np.quantile(known, 0.01, method="higher"))
    stop = float(np.quantile(known, 0.99, method="lower"))
    if not low <= start < stop <= high:
        return low, high
    length = stop - start
    if start - low > length:
        low = start
    if high - stop > length:
        high = stop
    return low, high


def _value_to_hold(dimension: Dimension, n: int) -> float:
    """One of a few values to hold a variable at: its levels in turn, or else its quartiles."""
    if dimension.levels:
        return float(dimension.values[n % len(dimension.values)])
    known = dimension.seen[np.isfinite(dimension.seen)]
    share = (0.25, 0.5, 0.75)[n % 3]
    return float(np.quantile(known if len(known) else dimension.values, share, method="lower"))
