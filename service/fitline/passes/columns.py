"""A frame's columns for a block of rows, and their products in plain doubles."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fitline.arrays import Floats, Ints, chunks, runs
from fitline.cores import both
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.entries import LONG_RUN, Entries
from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.sparse import Sparse, add_at, scattered, sparse, times
from fitline.passes.frame import Frame

_LEAST_SHARED_ROWS = 50_000
_WIDEST_LONG_RUN = 64  # With more numbers in a row, a long run takes too much memory.


class Columns:
    """The constant, the terms and the target, with each row times its multiplier.

    The matrix is never whole. Its columns are computed a few thousand rows at a time.
    """

    def __init__(self, frame: Frame, rows: Rows, multipliers: Floats | None, meter: Meter) -> None:
        self._design = frame.design
        self._x, self._y = rows.x, rows.y
        self._target_centre, self._target_scale = frame.target_centre, frame.target_scale
        self._multipliers = multipliers
        self._meter = meter
        self._width = frame.design.width + 1
        self._dense = frame.dense_columns

    @staticmethod
    def weighted(frame: Frame, rows: Rows, meter: Meter) -> "Columns":
        """Those whose plain products are the rows' weighted ones."""
        return Columns(frame, rows, None if rows.weights is None else np.sqrt(rows.weights), meter)

    def _ends(self, piece: slice) -> Floats:
        """The constant and the target. They stay apart from the terms, which spares a copy."""
        y = self._y[piece]
        ends = np.ones((len(y), 2), order="F")
        ends[:, 1] = (y - self._target_centre) / self._target_scale
        if self._multipliers is not None:
            ends *= self._multipliers[piece, None]
        return ends

    def _terms(self, piece: slice) -> Floats:
        self._meter.check()
        terms = self._design.dense.columns(self._x[piece])
        if self._multipliers is not None:
            terms *= self._multipliers[piece, None]
        return terms

    def _entries(self, piece: slice) -> Entries | None:
        if not self._design.entries_in_a_row:
            return None
        entries = self._design.entries(self._x[piece])
        return entries if self._multipliers is None else entries.scaled(self._multipliers[piece])

    def _pieces(self, width: int = 0) -> Iterator[tuple[Floats, Floats, Entries | None]]:
        width += len(self._dense) + self._design.entries_in_a_row
        is_long = bool(self._design.smooth) and width <= _WIDEST_LONG_RUN
        for piece in runs(len(self._x), LONG_RUN) if is_long else chunks(len(self._x), width):
            yield self._ends(piece), self._terms(piece), self._entries(piece)

    def gram(self) -> Floats:
        dense = np.zeros((len(self._dense), len(self._dense)))
        gram, sparse_by_dense = np.zeros((self._width,) * 2), np.zeros((self._width, len(dense)))
        for ends, terms, entries in self._pieces():
            dense[:2, :2] += np.einsum("ri,rj", ends, ends)
            dense[2:, 2:] += np.dot(terms.T, terms)  # Unlike @, it lets other threads run.
            dense[:2, 2:] += np.dot(ends.T, terms)
            if entries:
                entries.add_half_products(gram)
                by_column = entries.matrix(self._width).T
                sparse_by_dense += np.asarray(by_column @ _row_major(ends, terms))
        dense[2:, :2] = dense[:2, 2:].T
        if self._design.entries_in_a_row:
            gram = gram + gram.T
            gram[:, self._dense], gram[self._dense] = sparse_by_dense, sparse_by_dense.T
        gram[np.ix_(self._dense, self._dense)] = dense
        return gram

    def products_with(self, combinations: Floats) -> tuple[Floats, Floats]:
        """The products of all the columns with some combinations of them, and of those alone."""
        count, dense = combinations.shape[1], combinations[self._dense]
        by_combined, own = np.zeros((self._width, count)), np.zeros((count, count))
        for ends, terms, entries in self._pieces(count):
            combined = ends @ dense[:2] + terms @ dense[2:]
            if entries:
                matrix = entries.matrix(self._width)
                combined += times(matrix, combinations)
                by_combined += np.asarray(matrix.T @ combined)
            by_combined[self._dense] += np.vstack([ends.T @ combined, terms.T @ combined])
            own += combined.T @ combined
        return by_combined, own

    def sums_by_group(self, groups: Ints, count: int) -> GroupMatrix:
        """Each column's sum over the rows of each group."""
        dense, others = both(
            partial(self._dense_by_group, groups, count),
            partial(self._entries_by_group, groups, count),
            is_shared=len(groups) > _LEAST_SHARED_ROWS,
        )
        return GroupMatrix(self._dense, dense, others)

    def _dense_by_group(self, groups: Ints, count: int) -> Floats:
        sums = np.zeros((len(self._dense), count))
        # Each call of `add_at` goes through all the groups, so pieces are up to 8 times as long.
        for piece in chunks(len(groups), len(self._dense) // 8 + 1):
            columns = *self._ends(piece).T, *self._terms(piece).T
            for total, column in zip(sums, columns, strict=True):
                add_at(total, groups[piece], column)
        return sums.T

    def _entries_by_group(self, groups: Ints, count: int) -> Sparse:
        if not self._design.entries_in_a_row:
            return sparse((count, self._width))
        shape = len(groups), self._design.entries_in_a_row
        columns, values = np.empty(shape, np.int32), np.empty(shape)
        for piece in chunks(*shape):
            entries = self._entries(piece)
            assert entries is not None
            columns[piece], values[piece] = entries.columns.T, entries.values.T
        rows = np.broadcast_to(groups[:, None], shape).astype(np.int32, order="C")
        return scattered(rows.ravel(), columns.ravel(), values.ravel(), (count, self._width))


def _row_major(ends: Floats, terms: Floats) -> Floats:
    """Side by side, in the order that scipy would otherwise copy them into."""
    joined = np.empty((len(ends), ends.shape[1] + terms.shape[1]))
    return np.concatenate([ends, terms], axis=1, out=joined)
