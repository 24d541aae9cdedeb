"""Cross-products of terms: forming them at the precision they need, and factoring them."""

from functools import cache
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.wide import Wide, power_of_two

_CACHED_CELLS = 1 << 17
_SAFE_PIVOT = 1e-4  # The least share of a term that earlier terms may leave unexplained.
_SAFE_POWER = 0.05  # More among powers, whose errors grow again on the way to the user's units.
_SAFE_RESIDUAL = 1e-6  # The same for the target, on which only the residual's digits depend.


@cache
def chunk_rows(width: int) -> int:
    return max(_CACHED_CELLS // width, 1024)


def cross_products(design: Design, rows: Rows, y: Floats, meter: Meter) -> Floats:
    """Of [constant, terms, y], in doubles."""
    dense, width = design.dense, len(design.dense.terms) + 1
    step = chunk_rows(width)
    gram = np.zeros((width, width))
    # Scaling by a power of two is exact, so where nothing can underflow it can wait until the end.
    late = design.linear and design.scale.min() > 1e-100
    by_row = design.linear and rows.x.flags.c_contiguous
    buffer = np.empty((min(step, len(rows)), width - 2), order="C" if by_row else "F")
    ends = np.ones((2, len(rows)))
    ends[1] = y
    if rows.weights is not None:
        ends *= np.sqrt(rows.weights)
    levels = None if dense is design else _indicators(design, rows.x, ends[0])
    by_level = np.zeros((len(design.terms) + 1, 0 if levels is None else width))
    for first in range(0, len(rows), step):
        meter.check()
        span = slice(first, first + step)
        terms = (dense.centred if late else dense.expand)(rows.x[span], buffer[: len(rows) - first])
        if rows.weights is not None:
            terms *= ends[0, span, None]
        gram[1:-1, 1:-1] += terms.T @ terms
        gram[:: width - 1, 1:-1] += ends[:, span] @ terms
        if levels is not None:
            by_level += levels[span].T @ np.column_stack([ends[0, span], terms, ends[1, span]])
    gram[1:-1, :: width - 1] = gram[:: width - 1, 1:-1].T
    gram[:: width - 1, :: width - 1] = np.vecdot(ends[:, None], ends)
    if late:
        gram[1:-1] /= design.scale[:, None]
        gram[:, 1:-1] /= design.scale
    if levels is None:
        return gram
    whole: Floats = (levels.T @ levels).toarray()
    others = np.append(design.dense_terms, -1)
    whole[:, others], whole[others] = by_level, by_level.T
    whole[np.ix_(others, others)] = gram
    return whole


def _indicators(design: Design, x: Floats, roots: Floats) -> Any:
    """A sparse [rows, terms and y]. The constant's column collects the rows that have no term."""
    from scipy.sparse import csr_array

    positions = design.indicators(x)
    rows, each = positions.shape
    parts = roots.repeat(each), positions.ravel(), np.arange(rows + 1) * each
    return csr_array(parts, shape=(rows, len(design.terms) + 1))


def wide_cross_products(design: Design, rows: Rows, y: Wide, meter: Meter) -> Wide:
    """The same with twice the digits, at several times the cost."""
    width = len(design.terms) + 1
    step = chunk_rows(4 * width)
    gram = None
    for first in range(0, len(rows), step):
        meter.check()
        span = slice(first, first + step)
        x = np.asfortranarray(rows.x[span])
        block = Wide.of(np.zeros((width, len(x))))
        block.hi[0], block[-1] = 1, y[span]
        design.expand_wide(x, block[1:-1].T)
        weighted = block if rows.weights is None else block * Wide.of(rows.weights[span])
        gram = weighted.dot(block) if gram is None else gram + weighted.dot(block)
    assert gram is not None
    return gram


def safe_factor(gram: Floats, polynomial: bool = False) -> Floats | None:
    """Cholesky's factor, if it shows that doubles lose too few digits to matter."""
    size = np.sqrt(gram.diagonal())
    blank = size == 0
    scale = size + blank
    unit = gram / scale / scale[:, None]
    np.fill_diagonal(unit, 1)
    try:
        lower = np.linalg.cholesky(unit)
    except np.linalg.LinAlgError:
        return None
    pivots = lower.diagonal() ** 2
    safe = (
        pivots[:-1].min() >= (_SAFE_POWER if polynomial else _SAFE_PIVOT)
        and pivots[-1] >= _SAFE_RESIDUAL
    )
    return lower.T * size if safe else None


def factor(gram: Wide) -> Floats:
    """F with FᵀF = gram, as accurate as a QR factor of the rows would be."""
    if (quick := safe_factor(gram.hi)) is not None:
        return quick
    # Eigenvectors in doubles make the matrix well-conditioned; its wide product with them then
    # keeps the small eigenvalues that doubles alone would lose.
    present = gram.hi.diagonal() > 0
    size = power_of_two(np.sqrt(np.abs(gram.hi.diagonal())))
    unit = gram.scaled(1 / size).scaled(1 / size[:, None])
    values, vectors = np.linalg.eigh(unit.hi)
    roots = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    whiten = Wide.of((vectors / roots).T)
    values, turn = np.linalg.eigh(whiten.dot(whiten.dot(unit)).hi)
    inner = np.sqrt(np.maximum(values, 0))[:, None] * turn.T
    result: Floats = (inner * roots) @ vectors.T * (size * present)
    return result
