"""A sparse matrix with the same number of entries in each row, such as a design's levels."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fitline.arrays import Flags, Floats, Ints, chunks
from fitline.cores import side_by_side
from fitline.numerics.sparse import Sparse, from_entries, listed, sparse

MOST_SHARED_WIDTH = 512  # Wider cross-products are too large to hold for several threads.
_CACHED_ENTRIES, _PIECE_ENTRIES = 1 << 16, 1 << 20
LONG_RUN = 12_000  # Of rows with many entries, this many are multiplied best at a time.
_MANY_ENTRIES = 50_000
_DENSE_SHARE = 0.125  # BLAS does over sixty multiplications in the time of a scattered one.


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
        # Unlike sum, both add in order. The first is one call, but a slow one for many rows.
        is_few = products.shape[1] < 100
        total: Floats = np.cumsum(products, axis=0)[-1] if is_few else reduce(np.add, products)
        return total

    def column_sums(self, factors: Floats, width: int) -> Floats:
        """A vector times the matrix."""
        products = self.values * factors
        return np.bincount(self.columns.ravel(), products.ravel(), width).astype(float)

    def add_half_products(self, half: Floats) -> None:
        """Add to a matrix what, together with its transpose, is the columns' cross-products."""
        if len(self.columns) > _DENSE_SHARE * len(half):
            self._add_as_dense(half)
            return
        if self.columns.size >= _MANY_ENTRIES and self.columns.shape[1] >= LONG_RUN // 2:
            self._add_by_matrices(half)
            return
        cells, step = half.reshape(-1), max(_CACHED_ENTRIES // len(self.columns), 256)
        for first in range(0, self.columns.shape[1], step):
            columns, values = (each[:, first : first + step] for each in self)
            for entry in range(len(columns)):
                products = values[entry] * values[entry:]
                products[0] /= 2
                places = columns[entry] * len(half) + columns[entry:]
                np.add.at(cells, places.ravel(), products.ravel())

    def _add_by_matrices(self, half: Floats) -> None:
        """Slower to start than `np.add.at`, but quicker for long runs, and other threads can run.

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


def gram(matrix: Sparse) -> Floats:
    """The transpose times the matrix."""
    rows, width = matrix.shape
    # Columns that most rows fill are quicker to multiply as a dense block.
    is_full = (
        np.bincount(matrix[:: rows // 1000 + 1].indices, minlength=width) > min(rows, 1000) / 3
    )
    step = max(_PIECE_ENTRIES, 4 * width**2) * rows // max(matrix.nnz, 1) + 1
    pieces = side_by_side(
        partial(_gram_of_piece, matrix, is_full),
        [slice(first, first + step) for first in range(0, rows, step)],
        lambda piece: step < rows and width <= MOST_SHARED_WIDTH,
    )
    total: Floats = reduce(np.add, pieces, np.zeros((width, width)))
    return total


def _gram_of_piece(matrix: Sparse, is_full: Flags, piece: slice) -> Floats:
    rows, full, others = matrix[piece], np.flatnonzero(is_full), np.flatnonzero(~is_full)
    dense, scattered = sparse(rows[:, full]).toarray(), sparse(rows[:, others])
    total = np.empty((len(is_full),) * 2)
    total[np.ix_(full, full)] = np.dot(dense.T, dense)
    total[np.ix_(others, full)] = across = np.asarray(scattered.T @ dense)
    total[np.ix_(full, others)] = across.T
    total[np.ix_(others, others)] = _scattered_gram(scattered)
    return total


def _scattered_gram(matrix: Sparse) -> Floats:
    """The rows are taken by their number of entries."""
    width, lengths = matrix.shape[1], np.diff(matrix.indptr)
    is_dense = lengths > _DENSE_SHARE * width
    half = np.zeros((width, width))
    for length in np.flatnonzero(np.bincount(lengths[~is_dense])).tolist():
        if length:
            places = matrix.indptr[:-1][lengths == length] + np.arange(length)[:, None]
            entries = Entries(matrix.indices[places].astype(np.intp), matrix.data[places])
            entries.add_half_products(half)
    total = half + half.T
    dense_rows = np.flatnonzero(is_dense)
    for piece in chunks(len(dense_rows), width):
        block = matrix[dense_rows[piece]].toarray()
        total += block.T @ block
    return total
