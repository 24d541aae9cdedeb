"""A product with a category in it: a column for each combination of levels."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.expression import Constant, Expression, Sum, Times
from fitline.design.terms.batches import batch_of
from fitline.design.terms.levels import Levels
from fitline.design.terms.product import Factors, multiplied, product_key
from fitline.design.terms.term import Batch, Combination, DenseTerm, Key, SparseTerm, Term
from fitline.design.variables import Variable


@dataclass(frozen=True)
class Crossed(Factors, SparseTerm):
    """Along its columns, the last category's level changes fastest."""

    factors: tuple[DenseTerm | Levels, ...]

    @cached_property
    def _categories(self) -> list[Levels]:
        return [factor for factor in self.factors if isinstance(factor, Levels)]

    @cached_property
    def _dense_factors(self) -> list[DenseTerm]:
        return [factor for factor in self.factors if isinstance(factor, DenseTerm)]

    @cached_property
    def _dense(self) -> Batch:
        return batch_of(self._dense_factors)

    @property
    def width(self) -> int:
        return math.prod(category.width for category in self._categories)

    def keys(self) -> list[Key]:
        return list(
            map(product_key, itertools.product(*(factor.keys() for factor in self.factors)))
        )

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        names = (factor.names(variables, indicator) for factor in self.factors)
        return list(map("*".join, itertools.product(*names)))

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        combinations = (factor.expressed_in(encodings) for factor in self.factors)
        return list(map(multiplied, itertools.product(*combinations)))

    def entries(self, x: Floats) -> tuple[Ints, Floats]:
        columns, values = np.zeros((len(x), 1), np.intp), self._multipliers(x)[:, None]
        for category in self._categories:
            own_columns, own_values = category.entries(x)
            columns, values = columns * category.width + own_columns, values * own_values
        return columns, values

    def combine(self, x: Floats, coefficients: Floats) -> Floats:
        values = np.zeros((len(x), *coefficients.shape[1:]))
        if self.width:
            columns, entries = self.entries(x)
            values += (coefficients[columns[:, 0]].T * entries[:, 0]).T
        # A missing or unseen level has no one column, so each such combination is written out.
        codes = x[:, [category.variable for category in self._categories]]
        odd = np.flatnonzero(~(codes >= 0).all(axis=1))
        if len(odd):
            marked = np.nan_to_num(codes[odd], nan=-2)
            _, first, which = np.unique(marked, axis=0, return_index=True, return_inverse=True)
            table = np.array([self._indicators(codes[row]) @ coefficients for row in odd[first]])
            values[odd] = (table[which.ravel()].T * self._multipliers(x[odd])).T
        return values

    def _multipliers(self, x: Floats) -> Floats:
        """The product of the dense factors."""
        products: Floats = self._dense.columns(x).prod(axis=1)
        return products

    def _indicators(self, codes: Floats) -> Floats:
        """All its columns for one combination of levels, without the dense factors."""
        indicators = np.ones(1)
        for category, code in zip(self._categories, codes, strict=True):
            indicators = np.outer(indicators, category.indicators(code)).ravel()
        return indicators

    def contribution(self, coefficients: Floats, variables: Sequence[Variable]) -> Expression:
        table = coefficients.reshape([category.width for category in self._categories])
        by_levels = _by_levels(self._categories, table, variables)
        return Times((by_levels, *(each.expression(variables) for each in self._dense_factors)))


def _by_levels(
    categories: list[Levels], table: Floats, variables: Sequence[Variable]
) -> Expression:
    """The entry of `table` for a row's levels: a sum over the first category's indicators."""
    first, *others = categories
    if not others:
        return first.contribution(table, variables)
    addends = (
        Times((first.contribution(only_this, variables), _by_levels(others, entries, variables)))
        for only_this, entries in zip(np.eye(first.width), table, strict=True)
    )
    return Sum((Constant(0), *addends))
