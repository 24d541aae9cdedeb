"""The product of dense terms of different variables: an interaction of numbers."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self, TypeVar

import numpy as np

from fitline.arrays import Floats, Ints, as_index
from fitline.design.expression import Expression, Times
from fitline.design.terms.batches import batch_of
from fitline.design.terms.term import Batch, Combination, DenseTerm, Key, Term
from fitline.design.variables import Variable
from fitline.numerics.wide import Wide

Matrix = TypeVar("Matrix", Floats, Wide)


@dataclass(frozen=True)
class Factors(Term):
    """What every product of two or more terms has in common."""

    factors: tuple[Any, ...]

    @property
    def variables(self) -> tuple[int, ...]:
        return tuple(variable for factor in self.factors for variable in factor.variables)

    @property
    def degree(self) -> int:
        return sum(factor.degree for factor in self.factors)

    @property
    def measured_variables(self) -> tuple[int, ...]:
        return tuple(variable for factor in self.factors for variable in factor.measured_variables)

    def each_factor(self) -> tuple[Term, ...]:
        return self.factors

    def with_factors(self, change: Callable[[Term], Term]) -> Term:
        return replace(self, factors=tuple(map(change, self.factors)))


def product_key(keys: Iterable[Key]) -> Key:
    """The key of a product of columns."""
    return tuple(sorted(itertools.chain.from_iterable(keys)))


def multiplied(combinations: Sequence[Combination]) -> Combination:
    """A product of sums of columns, multiplied out."""
    product = {}
    for choice in itertools.product(*(each.items() for each in combinations)):
        keys, numbers = zip(*choice, strict=True)
        product[product_key(keys)] = math.prod(numbers, start=Decimal(1))
    return product


@dataclass(frozen=True)
class Product(Factors, DenseTerm):
    factors: tuple[DenseTerm, ...]

    def keys(self) -> list[Key]:
        return [product_key(factor.keys()[0] for factor in self.factors)]

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        return ["*".join(factor.names(variables, indicator)[0] for factor in self.factors)]

    def expression(self, variables: Sequence[Variable]) -> Expression:
        return Times(tuple(factor.expression(variables) for factor in self.factors))

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        return [multiplied([factor.expressed_in(encodings)[0] for factor in self.factors])]

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _ProductBatch(terms)


class _ProductBatch(Batch):
    """Computes each distinct factor once, then multiplies first factors by second ones, and on."""

    def __init__(self, terms: Sequence[Product]) -> None:
        distinct = list(dict.fromkeys(factor for term in terms for factor in term.factors))
        place = {factor: position for position, factor in enumerate(distinct)}
        self._factors = batch_of(distinct)
        self._first = np.array([place[term.factors[0]] for term in terms])
        self._later: list[tuple[Ints | slice, Ints]] = []  # Which products, and by which factors.
        for turn in range(1, max(len(term.factors) for term in terms)):
            longer = [at for at, term in enumerate(terms) if len(term.factors) > turn]
            factors = np.array([place[terms[at].factors[turn]] for at in longer])
            self._later.append((as_index(longer), factors))

    def columns(self, x: Floats) -> Floats:
        return self._multiplied(np.asfortranarray(self._factors.columns(x)))

    def wide_columns(self, x: Floats) -> Wide:
        return self._multiplied(self._factors.wide_columns(x))

    def _multiplied(self, factors: Matrix) -> Matrix:
        products = factors[:, self._first]
        for which, by in self._later:
            products[:, which] = products[:, which] * factors[:, by]
        return products
