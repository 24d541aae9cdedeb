"""The cross-products of a block of rows, at the precision that they need."""

from functools import reduce
from operator import add

import numpy as np

from fitline.arrays import chunks
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.dependence import Dependence
from fitline.numerics.factor import SAFE_PIVOT, SAFE_PIVOT_OF_POWERS, safe_cholesky
from fitline.numerics.wide import Wide
from fitline.passes.columns import Columns
from fitline.passes.frame import Frame

# Up to this many cells, extra digits cost next to nothing. Powers gain more by them.
_FEW_CELLS, _FEW_CELLS_OF_POWERS = 20_000, 200_000
_REPEATS = 1e-26  # A remainder this small, for its column, is rounding.


def gram_of(frame: Frame, rows: Rows, earlier: Wide | None, meter: Meter) -> Wide:
    """In plain doubles as far as that is safe once they join the `earlier` rows' cross-products."""
    if frame.shape.smooths:  # Their columns always depend on each other, and penalties mend that.
        return Wide.of(Columns.weighted(frame, rows, meter).gram())
    has_powers = frame.shape.highest_exponent > 1
    if len(rows) * frame.design.width <= (_FEW_CELLS_OF_POWERS if has_powers else _FEW_CELLS):
        return _wide_gram(frame, rows, meter)
    columns = Columns.weighted(frame, rows, meter)
    gram = columns.gram()
    total = gram if earlier is None else gram + earlier.hi
    dense = np.concatenate([[0], frame.design.dense_positions, [len(gram) - 1]])
    # Only the dense columns can tell: nested categories make small pivots too, with no powers.
    has_like_powers = (
        has_powers and safe_cholesky(total[np.ix_(dense, dense)], SAFE_PIVOT_OF_POWERS) is None
    )
    least_pivot = SAFE_PIVOT_OF_POWERS if has_like_powers else SAFE_PIVOT
    if safe_cholesky(total, least_pivot) is not None:
        return Wide.of(gram)
    if np.isfinite(total).all():
        dependence = Dependence.find(total, least_pivot)
        meter.spend(2 * len(rows) * len(frame.design.dense_positions) * len(dependence.weak))
        by_remainders, remainders = columns.products_with(dependence.to_remainders(len(gram)))
        # Powers that are merely alike need more digits than a QR factor has.
        repeats = remainders.diagonal() <= _REPEATS * total.diagonal()[dependence.weak]
        if not has_like_powers or (len(repeats) > 1 and repeats[:-1].all()):
            return dependence.mended(gram, by_remainders, remainders)
    return _wide_gram(frame, rows, meter)


def _wide_gram(frame: Frame, rows: Rows, meter: Meter) -> Wide:
    """With twice the digits, at several times the cost."""
    meter.spend(6 * len(rows) * frame.design.width**2)
    pieces = chunks(len(rows), 4 * (frame.design.width + 1))
    return reduce(add, (_wide_products(frame, rows[piece], meter) for piece in pieces))


def _wide_products(frame: Frame, rows: Rows, meter: Meter) -> Wide:
    meter.check()
    columns = Wide.zeros(frame.design.width + 1, len(rows))  # Transposed: each is contiguous.
    frame.design.write_wide_columns(rows.x, columns[:-1].T)
    columns[-1] = Wide.sum(rows.y, -frame.target_centre).scaled(1 / frame.target_scale)
    weighted = columns if rows.weights is None else columns * Wide.of(rows.weights)
    return weighted.dot(columns)
