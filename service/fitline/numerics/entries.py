"""A sparse matrix with the same number of entries in each row, such as a design's levels."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.numerics.sparse import Sparse, from_entries

_CACHED_ENTRIES = 1 << 16


class Entries(NamedTuple):
    """Both arrays are [entries in a row, rows], as numpy is quickest along the long side."""

    columns: Ints
    values: Floats

    def matrix(self, width: int) -> Sparse:
        return from_entries(self.columns.T, self.values.T, width)

    def scaled(self, factors: Floats) -> "Entries":
        """With each row times its factor."""
        return Entries(self.columns, self.values * factors)

    def times(self, coefficients: Floats) -> Floats:
        """The matrix times a vector. A row's sum rounds the same way in any batch."""
        products: Floats = self.values * coefficients.take(self.columns)
        if products.shape[1] < 100:  # One call, but a slow one for long rows.
            total: Floats = np.cumsum(products, axis=0)[-1]
            return total
        return reduce(np.add, products)

    def column_sums(self, factors: Floats, width: int) -> Floats:
        """A vector times the matrix."""
        return np.bincount(self.columns.ravel(), (self.values * factors).ravel(), width).astype(
            float
        )

    def add_half_products(self, half: Floats) -> None:
        """Add to a matrix what, together with its transpose, is the columns' cross-products."""
        cells, step = half.reshape(-1), max(_CACHED_ENTRIES // len(self.columns), 256)
        for first in range(0, self.columns.shape[1], step):
            columns, values = (each[:, first : first + step] for each in self)
            for entry in range(len(columns)):
                products = values[entry] * values[entry:]
                products[0] /= 2
                places = columns[entry] * len(half) + columns[entry:]
                np.add.at(cells, places.ravel(), products.ravel())
