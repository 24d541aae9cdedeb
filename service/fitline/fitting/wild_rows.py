"""A few wild values of the target, such as slips of the pen, which squared error would chase."""

from dataclasses import dataclass

import numpy as np

from fitline.design.rows import Rows
from fitline.errors import ROWS_LISTED, Notice, listing
from fitline.fitting.descend import Solutions
from fitline.fitting.row_predictor import RowPredictor
from fitline.model.losses import Huber
from fitline.passes.draw import Draw
from fitline.passes.source import Source
from fitline.passes.subset import Parts

_FEWEST_ROWS = 50
_FAR, _WILD = 10, 30  # In standard deviations of the other rows' noise.


def may_have_wild_rows(solutions: Solutions, draw: Draw) -> bool:
    """Whether a few rows have most of the squared error. It reads only the draw."""
    predictor, rows = _predictor(solutions), draw.rows
    terms = predictor.sum_of_terms(predictor.design.recode(rows.x, rows.levels))
    predictions = predictor.response.restored(predictor.response.with_offset(terms, rows.x))
    errors = rows.y - predictions
    squares, few = np.sort(np.square(errors - np.median(errors))), _few_of(len(rows))
    # The wildest row need not have been drawn.
    farthest = max(draw.high[-1] - predictions.max(), predictions.min() - draw.low[-1], 0)
    undrawn = farthest**2 * len(rows) / solutions.sums.training.extent.rows
    is_concentrated = max(squares[-few:].sum(), undrawn) > 3 * squares[:-few].sum()
    # Rare events among zeros are no mistakes.
    has_bulk = len(rows) >= _FEWEST_ROWS and np.ptp(np.quantile(rows.y, [0.25, 0.75])) > 0
    return bool(is_concentrated and has_bulk)


def _few_of(rows: int) -> int:
    return 2 + rows // 40


def wild_rows(source: Source, robust: Solutions) -> Notice | None:
    """The warning, if a fit by Huber's loss shows a few rows that are far from all the others."""
    sums, loss = robust.sums, robust.final.loss
    assert isinstance(loss, Huber)
    training = Parts(source, sums.frame, sums.split, sums.training_parts)
    found = training.run(_WildRowsPass(_predictor(robust), loss.scale))
    are_few = 0 < found.count <= _few_of(sums.training.extent.rows)
    stand_apart = found.far <= found.count / 2  # Else they are only the end of a long tail.
    if not (are_few and stand_apart and found.squares > 5 * found.other_squares):
        return None
    shown = listing((index + 1 for index in found.first), 8)
    which = f"Row {shown} lies" if found.count == 1 else f"{found.count} rows ({shown}) lie"
    return Notice(
        code="influential_rows",
        message=f"{which} so far from the pattern of the others that the model was fitted with "
        "loss=huber. Check for mistakes there. To let them count in full, pass loss=squared.",
        rows=found.first,
        count=found.count,
    )


def _predictor(solutions: Solutions) -> RowPredictor:
    sums, solution = solutions.sums, solutions.final
    return RowPredictor.of(sums.frame, solution.residual, sums.schema.response, solution.loss)


@dataclass(frozen=True, slots=True)
class _WildRows:
    first: list[int]
    count: int = 0
    far: int = 0  # Those that are far, but not wild.
    squares: float = 0.0
    other_squares: float = 0.0


@dataclass(frozen=True, slots=True)
class _WildRowsPass:
    predictor: RowPredictor
    noise: float
    numbers_rows = False

    def start(self) -> _WildRows:
        return _WildRows([])

    def add(self, found: _WildRows, rows: Rows, first_row: int) -> _WildRows:
        sizes = self.predictor.residual_sizes(rows) / self.noise
        is_wild = sizes > _WILD
        wild, others = sizes[is_wild], sizes[~is_wild]
        first, far = rows.indices()[is_wild][:ROWS_LISTED], int(np.count_nonzero(others > _FAR))
        own = _WildRows(first.tolist(), len(wild), far, float(wild @ wild), float(others @ others))
        return self.merge(found, own)

    def merge(self, first: _WildRows, second: _WildRows) -> _WildRows:
        return _WildRows(
            (first.first + second.first)[:ROWS_LISTED],
            first.count + second.count,
            first.far + second.far,
            first.squares + second.squares,
            first.other_squares + second.other_squares,
        )
