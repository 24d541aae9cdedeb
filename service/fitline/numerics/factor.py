"""Square roots of cross-product matrices. The last row and column are the target's."""

import numpy as np

from fitline.arrays import Floats
from fitline.numerics.wide import Wide, power_of_two

# The least share of a column's square that the columns before it may leave unexplained.
SAFE_PIVOT = 1e-4
SAFE_PIVOT_OF_POWERS = 0.05  # Their errors grow again on the way to the user's units.
_SAFE_PIVOT_OF_TARGET = 1e-6  # Only the residual's digits depend on it.
_SPARE_DIRECTIONS = 20  # With these, random directions are all but sure to span the rows well.
ROUNDING = 1e-11  # The share of a sum of many squares that rounding in doubles can amount to.


def safe_cholesky(gram: Floats, least_pivot: float = SAFE_PIVOT) -> Floats | None:
    """Cholesky's upper factor, if it shows that doubles lose too few digits to matter."""
    lengths = np.sqrt(gram.diagonal())
    unit = _in_units_of(gram, lengths)
    np.fill_diagonal(unit, 1)
    try:
        lower = np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        return None
    pivots = lower.diagonal() ** 2
    if pivots[:-1].min() >= least_pivot and pivots[-1] >= _SAFE_PIVOT_OF_TARGET:
        upper: Floats = lower.T * lengths
        return upper
    return None


def _in_units_of(gram: Floats, lengths: Floats) -> Floats:
    """The cross-products of the columns, each divided by its length unless that is 0."""
    divisors = np.where(lengths > 0, lengths, 1)
    unit: Floats = gram / divisors / divisors[:, None]
    return unit


def factor(gram: Wide, rows: int) -> Floats:
    """F with FᵀF = gram, as accurate as a QR factor of that many rows would be."""
    has_few_rows = 2 * (rows + _SPARE_DIRECTIONS) < len(gram.hi)
    if not has_few_rows and (cholesky := safe_cholesky(gram.hi)) is not None:
        return cholesky
    lengths = power_of_two(np.sqrt(np.abs(gram.hi.diagonal())))
    unit = gram.scaled(1 / lengths).scaled(1 / lengths[:, None])
    unit_factor = _short_factor(unit, rows) if has_few_rows else _square_factor(unit)
    return unit_factor * np.where(gram.hi.diagonal() > 0, lengths, 0)


def _square_factor(unit: Wide) -> Floats:
    # Eigenvectors in doubles make the matrix well-conditioned; its wide product with them then
    # keeps the small eigenvalues that doubles alone would lose.
    rough_roots, rough_vectors = _rough_roots(unit.hi)
    whitened = unit.change_basis(Wide.of(rough_vectors / rough_roots))
    values, vectors = np.linalg.eigh(whitened.hi)
    whitened_factor = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    unit_factor: Floats = (whitened_factor * rough_roots) @ rough_vectors.T
    return unit_factor


def _short_factor(unit: Wide, rank: int) -> Floats:
    """For a matrix of at most that rank, which its products with a few directions determine.

    This is Nyström's method, with the directions whitened as above. It is not cubic in the width.
    """
    shape = len(unit.hi), rank + _SPARE_DIRECTIONS
    directions = np.random.default_rng(0).standard_normal(shape)
    rough_roots, rough_vectors = _rough_roots(directions.T @ unit.hi @ directions)
    whitened = Wide.of(directions @ (rough_vectors / rough_roots)).T
    products = unit.dot(whitened)
    values, vectors = np.linalg.eigh((whitened @ products).hi)
    values, vectors = values[-rank:], vectors[:, -rank:]
    real = values > 1e-13
    unit_factor: Floats = (products.hi @ (vectors[:, real] / np.sqrt(values[real]))).T
    return unit_factor


def _rough_roots(matrix: Floats) -> tuple[Floats, Floats]:
    """The roots of the eigenvalues, with none below what doubles can see; and the eigenvectors."""
    values, vectors = np.linalg.eigh(matrix)
    return np.sqrt(np.maximum(values, 1e-14 * values[-1])), vectors


def rounded_factor(gram: Floats, squares: Floats | None = None) -> Floats:
    """F with FᵀF = gram, for plain doubles. It has no row for a direction that is only rounding.

    `squares` are the sizes that the diagonal's rounding errors come from; by default its own.
    """
    lengths = np.sqrt(np.abs(gram.diagonal()) if squares is None else squares)
    values, vectors = np.linalg.eigh(_in_units_of(gram, lengths))
    real = values > ROUNDING
    unit_factor: Floats = np.sqrt(values[real])[:, None] * vectors[:, real].T
    return unit_factor * lengths


def pivoted_factor(gram: Floats) -> Floats:
    """The same by Cholesky's method with pivoting, which is ten times as quick and less sure."""
    from scipy.linalg import lapack  # Slow to import, and only smooth terms need it.

    lengths = np.sqrt(np.abs(gram.diagonal()))
    upper, order, rank, _ = lapack.dpstrf(_in_units_of(gram, lengths).T, tol=1e-14)
    unit_factor: Floats = np.triu(upper[:rank])[:, np.argsort(order)]
    return unit_factor * lengths


def inverse_cholesky(matrix: Floats) -> Floats:
    """R with RᵀR the inverse of a positive definite matrix, which is overwritten."""
    from scipy.linalg import lapack

    if not matrix.size:
        return matrix
    lower, failure = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failure:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    _invert_triangle(lower)
    inverse: Floats = lower
    return inverse


def _invert_triangle(lower: Floats) -> None:
    """In place. By halves it is all matrix products, and twice as quick as LAPACK's own."""
    from scipy.linalg import blas, lapack

    if len(lower) <= 64:
        lower[:] = lapack.dtrtri(lower, lower=True)[0]
        return
    half = len(lower) // 2
    first, between, second = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    _invert_triangle(first)
    _invert_triangle(second)
    times_first = blas.dtrmm(1.0, first, between, side=1, lower=1)
    between[:] = blas.dtrmm(-1.0, second, times_first, lower=1, overwrite_b=1)
