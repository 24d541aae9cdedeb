"""What s() makes: a curve, a surface, or a category whose levels are shrunk towards each other.

A smooth term is a table of heights, with a margin for each of its variables. A row takes the
height at its level, and interpolates between the knots on either side of its number. What makes
the table smooth is its penalty, which `fitting/smoothness.py` chooses.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Constant, Expression, Sum, Times, scaled
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.power import Power
from fitline.design.terms.term import Combination, Factor, Key, Term
from fitline.design.variables import Variable
from fitline.tables.cells.levels import level_key

MOST_MARGINS = 3
SMOOTH = "smooth"
Margin = Knots | Levels  # Levels here have no reference. One that they lack adds nothing.


@dataclass(frozen=True)
class Smoothing:
    """A smooth term as a shape has it: without levels, which grow as rows arrive."""

    variables: tuple[int, ...]
    knots: tuple[Knots, ...]  # For those of the variables that are numbers.

    def term(self, encodings: Sequence[Power | Levels]) -> "Smooth":
        """With the levels of these encodings. It fills in what they fill in."""
        knots = {each.variable: each for each in self.knots}
        margins: list[Margin] = []
        for variable in self.variables:
            encoding = encodings[variable]
            if isinstance(encoding, Levels):
                margins.append(replace(encoding, has_reference=False))
            elif encoding.fill is None:
                margins.append(replace(knots[variable], fill=None))
            else:
                margins.append(knots[variable])
        return Smooth(tuple(margins))

    def count_columns(self, levels: Mapping[int, int]) -> int:
        sizes = {**levels, **{each.variable: each.width for each in self.knots}}
        return math.prod(sizes[variable] for variable in self.variables)


@dataclass(frozen=True)
class Smooth(Term):
    """Along its columns, the last margin changes fastest. `smooths.py` computes them."""

    margins: tuple[Margin, ...]

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(margin.variable for margin in self.margins)

    @property
    def smoothing(self) -> Smoothing:
        knots = (margin for margin in self.margins if isinstance(margin, Knots))
        return Smoothing(self.variables, tuple(knots))

    @property
    def sizes(self) -> list[int]:
        return [margin.width for margin in self.margins]

    @property
    def width(self) -> int:
        return math.prod(self.sizes)

    def shares(self, means: Floats) -> list[Floats]:
        """For each margin, the rows' share at each knot or level, from its columns' means."""
        table, axes = means.reshape(self.sizes), set(range(len(self.margins)))
        return [table.sum(axis=tuple(axes - {axis})) for axis in sorted(axes)]

    def keys(self) -> list[Key]:
        return self._keys([_places_among(margin, {}) for margin in self.margins])

    def _keys(self, places: Sequence[Sequence[float]]) -> list[Key]:
        # Terms have knots of their own, so the kind says whose they are.
        kind = f"{SMOOTH} {self.variables}"
        factors = (
            [Factor(variable, kind, place) for place in along]
            for variable, along in zip(self.variables, places, strict=True)
        )
        return list(itertools.product(*factors))

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        places = (_place_names(margin, variables) for margin in self.margins)
        return [f"s({', '.join(place)})" for place in itertools.product(*places)]

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        places = [_places_among(margin, encodings) for margin in self.margins]
        return [{key: Decimal(1)} for key in self._keys(places)]

    def contribution(self, coefficients: Floats, variables: Sequence[Variable]) -> Expression:
        return _interpolated(self.margins, coefficients.reshape(self.sizes), variables)


def _place_names(margin: Margin, variables: Sequence[str]) -> list[str]:
    if isinstance(margin, Levels):
        return margin.names(variables)
    name = variables[margin.variable]
    return [f"{name}={repr(value).removesuffix('.0')}" for value in margin.values]


def _places_among(margin: Margin, encodings: Mapping[int, Term]) -> Sequence[float]:
    """Its knots, or where another design has each of its levels; -1 for one that it lacks."""
    if isinstance(margin, Knots):
        return margin.values
    other = encodings.get(margin.variable)
    if not isinstance(other, Levels):
        return range(margin.width)
    theirs = {level_key(level, other.case): at for at, level in enumerate(other.levels)}
    return [theirs.get(level_key(level, other.case), -1) for level in margin.levels]


def _interpolated(
    margins: Sequence[Margin], heights: Floats, variables: Sequence[Variable]
) -> Expression:
    """The height of a table at a row's values, one margin after the other."""
    if not margins:
        return Constant(float(heights))
    first, *others = margins
    variable = variables[first.variable]
    if isinstance(first, Levels):
        fill = 0.0 if first.fill else None
        if not others:
            return variable.lookup_or_zero(first.levels, heights.tolist(), fill)
        weights = [
            variable.lookup_or_zero(first.levels, only_this.tolist(), fill)
            for only_this in np.eye(first.width)
        ]
        tables = list(heights)
    else:
        value = variable.number(first.fill)
        # The first weight is 1, but null where the value is.
        weights = [Sum((Constant(1), scaled(value, 0))), *first.ramps(value)]
        tables = [heights[0], *np.diff(heights, axis=0)]
        if first.has_trend:
            weights.append(first.overshoot(value))
            tables.append(heights[-1] - heights[0])
    return Sum(
        tuple(
            Times((weight, _interpolated(others, table, variables)))
            for weight, table in zip(weights, tables, strict=True)
        )
    )
