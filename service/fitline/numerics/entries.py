"""A sparse matrix with the same number of entries in each row, such as a design's levels."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints, chunks
from fitline.numerics.sparse import Sparse, add_at, from_entries, listed

MOST_SHARED_WIDTH = 512  # Wider cross-products are too large to hold for several threads.
_CACHED_PAIRS = 1 << 17  # Their products stay in the processor's cache.
LONG_RUN = 12_000  # Of rows with many entries, this many are multiplied best at a time.
_MANY_ENTRIES = 50_000
DENSE_SHARE = 0.125  # BLAS does over sixty multiplications in the time of a scattered one.


class Entries(NamedTuple):
    """Both arrays are [entries in a row, rows], as numpy is quickest along the long side."""

    columns: Ints
    values: Floats

    @staticmethod
    def stacked(parts: list["Entries"], rows: int) -> "Entries":
        """Each row with the entries that it has in all the parts."""
        if len(parts) == 1:
            return parts[0]
        columns = [np.empty((0, rows), np.intp), *(part.columns for part in parts)]
        values = [np.empty((0, rows)), *(part.values for part in parts)]
        return Entries(np.concatenate(columns), np.concatenate(values))

    def matrix(self, width: int) -> Sparse:
        return from_entries(self.columns.T, self.values.T, width)

    def scaled(self, factors: Floats) -> "Entries":
        """With each row times its factor."""
        return Entries(self.columns, self.values * factors)

    def times(self, coefficients: Floats) -> Floats:
        """The matrix times a vector. A row's sum rounds the same way in any batch."""
        products: Floats = self.values * coefficients.take(self.columns)
        # Unlike sum, both add in order. The first is one call, but a slow one for many rows.
        is_few = products.shape[1] < 100
        total: Floats = np.add.accumulate(products)[-1] if is_few else reduce(np.add, products)
        return total

    def column_sums(self, factors: Floats, width: int) -> Floats:
        """A vector times the matrix."""
        products = self.values * factors
        return np.bincount(self.columns.ravel(), products.ravel(), width).astype(float)

    def add_half_products(self, half: Floats) -> None:
        """Add to a matrix what, together with its transpose, is the columns' cross-products."""
        if len(self.columns) > DENSE_SHARE * len(half):
            self._add_as_dense(half)
        elif self.columns.size >= _MANY_ENTRIES and self.columns.shape[1] >= LONG_RUN // 2:
            self._add_by_matrices(half)
        else:
            self.add_by_pairs(half)

    def add_by_pairs(self, half: Floats) -> None:
        """The same by multiplying every pair of a row's entries, in a few long calls."""
        first, second = _pairs(len(self.columns))
        step = max(_CACHED_PAIRS // len(first), 1)
        for start in range(0, self.columns.shape[1], step):
            rows = slice(start, start + step)
            columns, values = self.columns[:, rows], self.values[:, rows]
            cells, products = (columns * len(half))[first], values[first]
            cells += columns[second]
            products *= values[second]
            products[first == second] /= 2  # The transpose has each entry's square too.
            add_at(half.reshape(-1), cells.ravel(), products.ravel())

    def _add_by_matrices(self, half: Floats) -> None:
        """Slower to start than `add_by_pairs`, but quicker for long runs of many entries.

        One entry's products are a sparse matrix, with a row for each cell, times its values.
        """
        width, length = len(half), self.columns.shape[1]
        columns, values = self.columns.astype(np.int32), np.ascontiguousarray(self.values)
        rows = np.tile(np.arange(length, dtype=np.int32), len(columns))
        for entry, own in enumerate(columns):
            low, high = int(own.min()), int(own.max()) + 1
            cells = ((own - low) * width + columns[entry:]).ravel()
            shape = (high - low) * width, length
            matrix = listed(cells, rows[: len(cells)], values[entry:].ravel(), shape)
            half[low:high] += np.reshape(matrix @ values[entry], (-1, width))
        # Each entry's square was added whole.
        squares = np.bincount(self.columns.ravel(), np.square(values).ravel(), width)
        half[np.diag_indices(width)] -= squares / 2

    def _add_as_dense(self, half: Floats) -> None:
        for piece in chunks(self.columns.shape[1], len(half)):
            entries = Entries(self.columns[:, piece], self.values[:, piece])
            block = entries.matrix(len(half)).toarray()
            half += block.T @ block / 2


@lru_cache(maxsize=32)
def _pairs(count: int) -> tuple[Ints, ...]:
    """Each of that many entries with itself and every later one. numpy is slow to list them."""
    return np.triu_indices(count)
