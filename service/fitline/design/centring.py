"""Products with each level's indicator measured from its share, as a number is from its mean.

As they are fitted, `size` beside `size:zone` is the slope in the reference zone. Centred, it is the
slope in the average zone, whichever is the reference, and the product has the departures from that.
"""

import itertools
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.terms.crossed import Crossed
from fitline.design.terms.levels import Levels
from fitline.design.terms.product import multiplied, product_key
from fitline.design.terms.term import CONSTANT, Combination, Key, Term
from fitline.numerics.sparse import Sparse, sparse, times


class Centring:
    """Goes between a design's columns and the centred ones, and between their coefficients.

    Any columns after the design's, as those of an absorbed category are, stay as they are.
    """

    def __init__(self, design: Design) -> None:
        self._degree = design.degree
        # A centred column is the plain one, plus the columns of lower terms times this.
        self._lower: Sparse | None = None
        if entries := list(_lower_parts(design)):
            rows, columns, numbers = map(np.array, zip(*entries, strict=True))
            self._lower = sparse((numbers, (rows, columns)), (design.width, design.width))

    def centred_columns(self, plain: Floats) -> Floats:
        return plain if self._lower is None else plain + _times(sparse(self._lower.T), plain.T).T

    def plain_coefficients(self, centred: Floats) -> Floats:
        return centred if self._lower is None else centred + _times(self._lower, centred)

    def centred_coefficients(self, plain: Floats) -> Floats:
        """The inverse of `plain_coefficients`. Each round settles the terms of one degree less."""
        centred = plain
        if self._lower is not None:
            for _ in range(self._degree):
                centred = plain - _times(self._lower, centred)
        return centred


def _times(matrix: Sparse, values: Floats) -> Floats:
    """The matrix times as many of the values as it is wide, and zeros for the rest."""
    products, width = np.zeros(values.shape), matrix.shape[1]
    products[:width] = times(matrix, values[:width])
    return products


def _lower_parts(design: Design) -> Iterator[tuple[int, int, float]]:
    """What centring adds to each product: a lower column, the product's, and a multiplier."""
    for term in design.terms:
        if isinstance(term, Crossed):
            centred = map(multiplied, itertools.product(*map(_less_shares, term.factors)))
            for column_key, combination in zip(term.keys(), centred, strict=True):
                del combination[column_key]
                for key, number in combination.items():
                    for position, sign in _columns_for(key, design):
                        yield position, design.positions[column_key], sign * float(number)


def _less_shares(factor: Term) -> list[Combination]:
    """A factor's columns, with each indicator less its share if the category has a reference."""
    keys = factor.keys()
    if isinstance(factor, Levels) and factor.has_reference and factor.shares:
        pairs = zip(keys, factor.shares[1:], strict=True)
        return [{key: Decimal(1), CONSTANT: Decimal(-share)} for key, share in pairs]
    return [{key: Decimal(1)} for key in keys]


def _columns_for(key: Key, design: Design) -> Iterator[tuple[int, int]]:
    """Positions and signs of the columns that add up to this one; none if the design lacks it."""
    if key in design.positions:
        yield design.positions[key], 1
    elif first := next((each for each in key if each.kind == "level" and not each.number), None):
        # A reference level's indicator is 1, less those of the other levels.
        rest = tuple(each for each in key if each != first)
        yield from _columns_for(rest, design)
        for level in range(1, len(design.categories[first.variable].levels)):
            other = product_key([rest, (first._replace(number=level),)])
            yield from ((position, -sign) for position, sign in _columns_for(other, design))
