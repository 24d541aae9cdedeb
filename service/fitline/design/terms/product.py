"""The product of dense terms of different features: an interaction."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self, TypeVar

import numpy as np

from fitline.arrays import Floats, Ints, as_index
from fitline.design.expression import Expression, Times
from fitline.design.terms.batches import batch_of
from fitline.design.terms.term import Batch, Combination, DenseTerm, Key, Term
from fitline.numerics.wide import Wide

Matrix = TypeVar("Matrix", Floats, Wide)


@dataclass(frozen=True)
class Product(DenseTerm):
    factors: tuple[DenseTerm, ...]  # Two or more, in the order of their features.

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(feature for factor in self.factors for feature in factor.features)

    @property
    def degree(self) -> int:
        return sum(factor.degree for factor in self.factors)

    @property
    def measured_features(self) -> tuple[int, ...]:
        return tuple(feature for factor in self.factors for feature in factor.measured_features)

    def rescaled(self, centres: Sequence[float], scales: Sequence[float]) -> Term:
        return self.with_factors(lambda factor: factor.rescaled(centres, scales))

    def with_factors(self, change: Callable[[Term], Term]) -> Term:
        changed = map(change, self.factors)
        return Product(tuple(factor for factor in changed if isinstance(factor, DenseTerm)))

    def keys(self) -> list[Key]:
        return [_joined([factor.keys()[0] for factor in self.factors])]

    def names(self, features: Sequence[str], indicator: str = "{}") -> list[str]:
        return ["*".join(factor.names(features, indicator)[0] for factor in self.factors)]

    def expression(self) -> Expression:
        return Times(tuple(factor.expression() for factor in self.factors))

    def expressed_in(self, main_effects: Mapping[int, Term]) -> list[Combination]:
        sums = [factor.expressed_in(main_effects)[0].items() for factor in self.factors]
        combination = {}
        for choice in itertools.product(*sums):
            keys, numbers = zip(*choice, strict=True)
            combination[_joined(keys)] = math.prod(numbers, start=Decimal(1))
        return [combination]

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _ProductBatch(terms)


def _joined(keys: Sequence[Key]) -> Key:
    return tuple(itertools.chain.from_iterable(keys))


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
        return self._multiplied(self._factors.columns(x))

    def wide_columns(self, x: Floats) -> Wide:
        return self._multiplied(self._factors.wide_columns(x))

    def _multiplied(self, factors: Matrix) -> Matrix:
        products = factors[:, self._first]
        for which, by in self._later:
            products[:, which] = products[:, which] * factors[:, by]
        return products
