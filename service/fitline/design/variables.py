"""Variables, which terms are made of: the features, and what a formula computes from them."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.expression import (
    Apply,
    Choose,
    Compare,
    Constant,
    Expression,
    Feature,
    Filled,
    IsLevel,
    Lookup,
    OrZero,
    Quotient,
    Raise,
    Sum,
    Times,
    inputs_of,
    scaled,
)
from fitline.design.features import Features
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import LevelIndex

_COMPARE: dict[str, Callable[[Floats, Floats], Flags]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Variable:
    column: Column  # Its name and kind and, for a category, the order of its levels.
    expression: Expression
    is_computed: bool = False
    # For a computed category: the level when the expression is 0, 1 and so on. Without these, a
    # level is the number itself.
    labels: tuple[str, ...] = ()

    @cached_property
    def features(self) -> tuple[int, ...]:
        """The features that it is made from."""
        return tuple(dict.fromkeys(each.feature for each in inputs_of(self.expression)))

    # Terms spell themselves out for the exports with these four.

    def number(self, fill: float | None) -> Expression:
        return self._filled(self.expression, fill)

    def lookup(
        self, levels: Sequence[str], values: Sequence[float], fill: float | None
    ) -> Expression:
        """One value for each level."""
        if not self.is_computed:
            return self._filled(Lookup(self.features[0], tuple(levels), tuple(values)), fill)
        keys = tuple(float(self.labels.index(each) if self.labels else each) for each in levels)
        return self._filled(Choose(self.expression, keys, tuple(values)), fill)

    def lookup_or_zero(
        self, levels: Sequence[str], values: Sequence[float], fill: float | None
    ) -> Expression:
        """The same with 0, not null, for any other level."""
        found: Expression = OrZero(self.lookup(levels, values, None))
        if self.is_computed:  # It stays null where it cannot be computed.
            found = Sum((found, scaled(self.expression, 0)))
        return Filled(found, self.features, fill)

    def is_missing(self) -> Expression:
        return Filled(Constant(0), self.features, 1)

    def _filled(self, value: Expression, fill: float | None) -> Expression:
        return value if fill is None else Filled(value, self.features, fill)


def with_computed(features: Features, variables: Sequence[Variable]) -> Features:
    """The features, followed by the computed variables.

    Where one has no value although its features do, that cell is marked as unreadable.
    """
    return features if len(variables) == features.x.shape[1] else _extended(features, variables)


@np.errstate(all="ignore")
def _extended(features: Features, variables: Sequence[Variable]) -> Features:
    count = features.x.shape[1]
    x = np.empty((len(features.x), len(variables)), order="F")
    x[:, :count] = features.x
    extended = Features(x, dict(features.levels), dict(features.unreadable))
    for position, variable in enumerate(variables[count:], start=count):
        values = _compute(variable.expression, features, variables)
        undefined = ~np.isfinite(values)
        if undefined.any():
            values = np.where(undefined, np.nan, values)
            undefined &= ~np.isnan(x[:, variable.features]).any(axis=1)
            if undefined.any():
                extended.unreadable[position] = undefined
        if variable.column.kind == "category":
            values, extended.levels[position] = _as_levels(values, variable.labels)
        x[:, position] = values
    return extended


def _as_levels(values: Floats, labels: tuple[str, ...]) -> tuple[Floats, tuple[str, ...]]:
    if labels:
        return values, labels
    numbers = np.unique(values[~np.isnan(values)] + 0.0)  # Adding 0 makes -0 into 0.
    codes = np.where(np.isnan(values), np.nan, numbers.searchsorted(values))
    return codes, tuple(repr(number).removesuffix(".0") for number in numbers.tolist())


def _compute(expression: Expression, features: Features, variables: Sequence[Variable]) -> Floats:
    def compute(operand: Expression) -> Floats:
        values = _compute(operand, features, variables)
        return np.where(np.isinf(values), np.nan, values)  # log(0) is no number to go on with.

    match expression:
        case Constant(value):
            return np.full(len(features.x), value, dtype=np.float64)
        case Feature(feature):
            return features.x[:, feature]
        case IsLevel(feature, level):
            index = LevelIndex([level], variables[feature].column.level_case)
            matches = [index.position(each) is not None for each in features.levels[feature]]
            codes = np.fmin(features.x[:, feature], len(matches)).astype(np.intp)
            return np.array([*matches, np.nan])[codes]
        case Sum(addends):
            return reduce(np.add, map(compute, addends))
        case Times(factors):
            return reduce(np.multiply, map(compute, factors))
        case Quotient(numerator, denominator):
            return compute(numerator) / compute(denominator)
        case Raise(base, exponent):
            bases = compute(base)
            return np.where(np.isnan(bases), np.nan, bases**exponent)
        case Apply(function, argument):
            applied: Floats = getattr(np, function)(compute(argument))
            return applied
        case Compare(comparison, left, right):
            one, other = compute(left), compute(right)
            return np.where(
                np.isnan(one) | np.isnan(other), np.nan, _COMPARE[comparison](one, other)
            )
    raise TypeError(f"A formula has no {type(expression).__name__}.")
