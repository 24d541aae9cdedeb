"""The cross-products of a block of rows, at the precision that they need."""

from functools import reduce
from operator import add

import numpy as np

from fitline.arrays import Floats, Ints, chunks
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.factor import SAFE_PIVOT, SAFE_PIVOT_OF_POWERS, safe_cholesky
from fitline.numerics.wide import Wide
from fitline.passes.frame import Frame

# Up to this many cells, extra digits cost next to nothing. Powers gain more by them.
_FEW_CELLS, _FEW_CELLS_OF_POWERS = 20_000, 200_000


def gram_of(frame: Frame, rows: Rows, earlier: Wide | None, meter: Meter) -> Wide:
    """In plain doubles if that is safe once they join the `earlier` rows' cross-products."""
    powers = frame.polynomial.degree > 1
    if len(rows) * frame.design.width > (_FEW_CELLS_OF_POWERS if powers else _FEW_CELLS):
        gram = _plain_gram(frame, rows, meter)
        total = gram if earlier is None else gram + earlier.hi
        if safe_cholesky(total, SAFE_PIVOT_OF_POWERS if powers else SAFE_PIVOT) is not None:
            return Wide.of(gram)
    meter.spend(6 * len(rows) * frame.design.width**2)
    pieces = chunks(len(rows), 4 * (frame.design.width + 1))
    return reduce(add, (_wide_gram(frame, rows[piece], meter) for piece in pieces))


def _wide_gram(frame: Frame, rows: Rows, meter: Meter) -> Wide:
    meter.check()
    columns = Wide.zeros(frame.design.width + 1, len(rows))  # Transposed: each is contiguous.
    frame.design.write_wide_columns(rows.x, columns[:-1].T)
    columns[-1] = Wide.sum(rows.y, -frame.target_centre).scaled(1 / frame.target_scale)
    weighted = columns if rows.weights is None else columns * Wide.of(rows.weights)
    return weighted.dot(columns)


def _plain_gram(frame: Frame, rows: Rows, meter: Meter) -> Floats:
    """Multiplies the dense columns. Sparse ones are only added up, row by row."""
    design, width = frame.design, frame.design.width + 1
    root_weights = np.ones(len(rows)) if rows.weights is None else np.sqrt(rows.weights)
    # The constant and the target stay apart from the terms, which spares copying those.
    target = (rows.y - frame.target_centre) * (root_weights / frame.target_scale)
    ends = np.array([root_weights, target])
    count = len(design.dense_positions)
    products = np.zeros((2 + count, 2 + count))
    products[:2, :2] = np.vecdot(ends[:, None], ends)
    sparse = _SparseColumns(frame, rows.x, root_weights) if design.sparse else None
    for piece in chunks(len(rows), count + 2):
        meter.check()
        terms = design.dense.columns(rows.x[piece])
        if rows.weights is not None:
            terms *= root_weights[piece, None]
        products[2:, 2:] += terms.T @ terms
        products[:2, 2:] += ends[:, piece] @ terms
        if sparse:
            sparse.multiply(piece, np.column_stack([ends[:, piece].T, terms]))

    products[2:, :2] = products[:2, 2:].T
    dense = np.concatenate([[0, -1], design.dense_positions])
    gram = sparse.gram(dense) if sparse else np.empty((width, width))
    gram[np.ix_(dense, dense)] = products
    return gram


class _SparseColumns:
    """The columns of a design's sparse terms, and their running products with the dense ones."""

    def __init__(self, frame: Frame, x: Floats, root_weights: Floats) -> None:
        from scipy.sparse import csr_array  # Slow to import, and only categories need it.

        positions, values = frame.design.sparse_entries(x)
        row_starts = np.arange(len(x) + 1) * positions.shape[1]
        entries = (values * root_weights[:, None]).ravel(), positions.ravel(), row_starts
        width = frame.design.width + 1
        self._columns = csr_array(entries, shape=(len(x), width))
        self._by_dense = np.zeros((width, len(frame.design.dense_positions) + 2))

    def multiply(self, piece: slice, dense: Floats) -> None:
        self._by_dense += self._columns[piece].T @ dense

    def gram(self, dense_positions: Ints) -> Floats:
        """All the cross-products but those among the dense columns."""
        gram: Floats = (self._columns.T @ self._columns).toarray()
        gram[:, dense_positions], gram[dense_positions] = self._by_dense, self._by_dense.T
        return gram
