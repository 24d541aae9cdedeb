"""Sparse matrices, in the few forms that fitline needs.

scipy.sparse is slow to import, and only categories need it, so it loads with its first use.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import coo_array, csr_array

    Listed: TypeAlias = coo_array[np.float64, tuple[int, int]]
    Sparse: TypeAlias = csr_array[np.float64]
else:
    Listed = Sparse = Any

Places = NDArray[np.int32]
_MANY_VALUES = 20_000


def sparse(contents: Any, shape: tuple[int, int] | None = None) -> Sparse:
    """Anything that scipy's `csr_array` takes."""
    from scipy.sparse import csr_array

    matrix: Sparse = csr_array(contents, shape=shape)
    return matrix


def from_entries(columns: Ints, values: Floats, width: int) -> Sparse:
    """A matrix with the same number of entries in each row. Both arrays are [rows, entries]."""
    row_starts = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    places = columns.ravel().astype(np.int32)  # scipy is much quicker with short integers.
    return sparse((values.ravel(), places, row_starts), (len(values), width))


def listed(rows: Places, columns: Places, values: Floats, shape: tuple[int, int]) -> Listed:
    """A matrix that is just these arrays, so it takes no time to make."""
    from scipy.sparse import coo_array

    matrix: Listed = coo_array((values, (rows, columns)), shape=shape)
    return matrix


def scattered(rows: Places, columns: Places, values: Floats, shape: tuple[int, int]) -> Sparse:
    """Values at those places. Several at one place stand for their sum, and if few, stay apart."""
    unsorted = listed(rows, columns, values, shape)
    unsorted.has_canonical_format = True  # Else scipy sorts each row, which outweighs all the rest.
    matrix = sparse(unsorted.tocsr())
    first_rows = matrix[: shape[0] // 50 + 1]
    has_few_repeats = _repeats_joined(first_rows).nnz > 0.9 * first_rows.nnz
    return matrix if has_few_repeats else _repeats_joined(matrix)


def _repeats_joined(matrix: Sparse) -> Sparse:
    return matrix + sparse(matrix.shape)  # A sum joins them with no sort.


def add_at(totals: Floats, places: Ints, values: Floats) -> None:
    """As `np.add.at`. That holds the interpreter's lock, so many values go through a matrix."""
    if len(values) < max(len(totals) // 4, _MANY_VALUES):
        np.add.at(totals, places, values)
    else:
        ends = np.array([0, len(values)], places.dtype)
        row = sparse((values, places, ends), (1, len(totals)))
        row.check_format(full_check=True)  # scipy would write wherever a place points.
        totals += row.toarray()[0]


def times(matrix: Sparse, dense: Floats) -> Floats:
    return np.asarray(matrix @ dense)


def rows_scaled(matrix: Sparse, factors: Floats) -> Sparse:
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse((values, matrix.indices, matrix.indptr), (len(factors), matrix.shape[1]))


def row_move(positions: Ints, rows: int) -> Sparse:
    """Times a matrix, it gives one of that many rows, with each old row added at its position."""
    return sparse(from_entries(positions[:, None], np.ones((len(positions), 1)), rows).T)
