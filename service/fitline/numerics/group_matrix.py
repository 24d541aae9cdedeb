"""A matrix with a row for each of many groups, such as their sums of a design's columns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Ints, chunks
from fitline.cores import both
from fitline.numerics.entries import DENSE_SHARE, MOST_SHARED_WIDTH, Entries
from fitline.numerics.sparse import Sparse, from_entries, rows_scaled, sparse, times

_LEAST_SHARED_ENTRIES = 100_000


@dataclass(frozen=True, eq=False)
class GroupMatrix:
    """Every group has a number in the `full_columns`. Of the others, such as levels, it has few."""

    full_columns: Ints
    full: Floats  # [groups, the full columns]
    scattered: Sparse  # [groups, all columns], with nothing in the full ones.

    @staticmethod
    def of(matrix: Floats, full_columns: Ints) -> "GroupMatrix":
        others = matrix.copy()
        others[:, full_columns] = 0
        return GroupMatrix(full_columns, matrix[:, full_columns], sparse(others))

    @property
    def shape(self) -> tuple[int, int]:
        return self.scattered.shape

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return self.full.size + self.scattered.nnz

    @property
    def nbytes(self) -> int:
        return self.full.nbytes + 12 * self.scattered.nnz

    def __getitem__(self, groups: Ints) -> "GroupMatrix":
        return replace(self, full=self.full[groups], scattered=self.scattered[groups])

    def __add__(self, other: "GroupMatrix") -> "GroupMatrix":
        """Both must have the same full columns."""
        full, scattered = self.full + other.full, self.scattered + other.scattered
        return GroupMatrix(self.full_columns, full, scattered)

    def times(self, dense: Floats) -> Floats:
        """The matrix times a vector, or times another matrix."""
        return self.full @ dense[self.full_columns] + times(self.scattered, dense)

    def column_sums(self, factors: Floats) -> Floats:
        """A vector times the matrix."""
        sums = np.asarray(factors @ self.scattered)
        sums[self.full_columns] = factors @ self.full
        return sums

    def rows_scaled(self, factors: Floats) -> "GroupMatrix":
        full, scattered = self.full * factors[:, None], rows_scaled(self.scattered, factors)
        return GroupMatrix(self.full_columns, full, scattered)

    def rows_combined(self, weights: Sparse) -> "GroupMatrix":
        """`weights`, which is [new rows, groups], times the matrix."""
        full, scattered = times(weights, self.full), sparse(weights @ self.scattered)
        return GroupMatrix(self.full_columns, full, scattered)

    def columns_combined(self, change: Floats, full_columns: Ints) -> "GroupMatrix":
        """The matrix times `change`. Of the new columns, these are the full ones."""
        parts = GroupMatrix.of(change, full_columns)
        scattered = sparse(self.scattered @ parts.scattered)
        from_full = parts.scattered[self.full_columns]  # As a new level takes from the constant.
        if from_full.nnz:
            places = np.broadcast_to(np.arange(len(self.full_columns)), self.full.shape)
            full = from_entries(places, self.full, len(self.full_columns))
            scattered = scattered + sparse(full @ from_full)
        return GroupMatrix(full_columns, self.times(parts.full), scattered)

    def gram(self) -> Floats:
        """The transpose times the matrix."""
        total = _scattered_gram(self.scattered)
        across = np.asarray(self.scattered.T @ self.full)
        across[self.full_columns] = np.dot(self.full.T, self.full)
        total[:, self.full_columns], total[self.full_columns] = across, across.T
        return total


def _scattered_gram(matrix: Sparse) -> Floats:
    """Rows with the same number of entries are multiplied together, and the longest as dense."""
    width, lengths = matrix.shape[1], np.diff(matrix.indptr)
    is_long = lengths > DENSE_SHARE * width
    found = np.flatnonzero(np.bincount(lengths[~is_long])).tolist()
    of_lengths = partial(_half_products, matrix, lengths)
    is_shared = matrix.nnz > _LEAST_SHARED_ENTRIES and width <= MOST_SHARED_WIDTH
    half, other = both(partial(of_lengths, found[::2]), partial(of_lengths, found[1::2]), is_shared)
    half += other
    total = half + half.T
    long_rows = np.flatnonzero(is_long)
    for piece in chunks(len(long_rows), width):
        block = matrix[long_rows[piece]].toarray()
        total += block.T @ block
    return total


def _half_products(matrix: Sparse, lengths: Ints, wanted: list[int]) -> Floats:
    """As `Entries.add_half_products`, of the rows that have one of the wanted lengths."""
    half = np.zeros((matrix.shape[1],) * 2)
    for length in filter(None, wanted):
        starts = matrix.indptr[:-1][lengths == length]
        for piece in chunks(len(starts), length * (length + 1)):  # Two numbers for each pair.
            places = starts[piece] + np.arange(length)[:, None]
            Entries(matrix.indices.take(places), matrix.data.take(places)).add_by_pairs(half)
    return half
