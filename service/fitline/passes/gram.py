"""The cross-products of a block of rows, at the precision that they need."""

from functools import reduce
from operator import add

import numpy as np

from fitline.arrays import Floats, chunks
from fitline.cores import both
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.dependence import Dependence
from fitline.numerics.entries import MOST_SHARED_WIDTH
from fitline.numerics.factor import SAFE_PIVOT, SAFE_PIVOT_OF_POWERS, safe_cholesky
from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.wide import Wide
from fitline.passes.adding import Block
from fitline.passes.columns import Columns
from fitline.passes.frame import Frame

# Up to this many cells, extra digits cost next to nothing. Powers gain more by them.
_FEW_CELLS, _FEW_CELLS_OF_POWERS = 20_000, 200_000
_REPEATS = 1e-26  # A remainder this small, for its column, is rounding.


class BlockSums:
    """Sums rows that are recoded for a frame, as far as that needs no other block."""

    def __init__(self, frame: Frame, rows: Rows, meter: Meter) -> None:
        self._frame, self._rows, self._meter = frame, rows, meter
        few_cells = _FEW_CELLS_OF_POWERS if frame.shape.highest_exponent > 1 else _FEW_CELLS
        has_few_cells = len(rows) * frame.design.width <= few_cells
        self._plain: Floats | None = None
        if frame.shape.smooths or not has_few_cells:
            self._plain, self.by_group = both(
                Columns.weighted(frame, rows, meter).gram,
                self._by_group,
                frame.absorbed is not None,
            )
        else:
            self.by_group = self._by_group()

    @staticmethod
    def are_shared(frame: Frame, block: Block) -> bool:
        """Whether several threads may each sum such a block at once."""
        return block.is_shared() and frame.design.width <= MOST_SHARED_WIDTH

    def gram(self, earlier: Wide | None) -> Wide:
        """In plain doubles as far as that is safe once they join the `earlier` cross-products."""
        if self._plain is None:
            return _wide_gram(self._frame, self._rows, self._meter)
        if self._frame.shape.smooths:
            # Their columns always depend on each other. Penalties mend that.
            return Wide.of(self._plain)
        return _made_safe(self._plain, earlier, self._frame, self._rows, self._meter)

    def _by_group(self) -> GroupMatrix | None:
        frame, rows = self._frame, self._rows
        if frame.absorbed is None:
            return None
        groups = frame.groups_of(rows.x[:, frame.absorbed])
        columns = Columns(frame, rows, rows.weights, self._meter)
        return columns.sums_by_group(groups, frame.group_count)


def _made_safe(gram: Floats, earlier: Wide | None, frame: Frame, rows: Rows, meter: Meter) -> Wide:
    if earlier is None and 2 * len(rows) < len(gram):  # Most columns repeat the others.
        return _wide_gram(frame, rows, meter)
    total = gram if earlier is None else gram + earlier.hi
    dense = np.sort(frame.dense_columns)
    # Only the dense columns can tell: nested categories make small pivots too, with no powers.
    has_powers = frame.shape.highest_exponent > 1
    has_like_powers = (
        has_powers and safe_cholesky(total[np.ix_(dense, dense)], SAFE_PIVOT_OF_POWERS) is None
    )
    if has_powers and not has_like_powers and len(dense) == len(gram):
        return Wide.of(gram)  # All columns have passed the stricter test.
    if not has_like_powers and safe_cholesky(total, SAFE_PIVOT) is not None:
        return Wide.of(gram)
    least_pivot = SAFE_PIVOT_OF_POWERS if has_like_powers else SAFE_PIVOT
    if np.isfinite(total).all():
        dependence = Dependence.find(total, least_pivot)
        meter.spend(2 * len(rows) * len(frame.design.dense_positions) * len(dependence.weak))
        columns = Columns.weighted(frame, rows, meter)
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
