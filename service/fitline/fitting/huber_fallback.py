"""Decides whether formula=auto falls back on Huber's loss, as a few targets are gross outliers."""

import numpy as np

from fitline.errors import Notice
from fitline.fitting.descend import Solutions
from fitline.fitting.outliers import OutlierPass
from fitline.fitting.row_predictor import RowPredictor
from fitline.model.losses import Huber
from fitline.passes.draw import Draw
from fitline.passes.source import Source
from fitline.passes.subset import Parts

_FEWEST_ROWS = 50
_BORDERLINE, _OUTLIER = 10, 30  # In standard deviations of the other rows' noise.


def may_need_huber(solutions: Solutions, draw: Draw) -> bool:
    """Whether a few rows have most of the squared error. It reads only the draw."""
    predictor, rows = _predictor(solutions), draw.rows
    terms = predictor.sum_of_terms(predictor.design.recode(rows.x, rows.levels))
    predictions = predictor.response.restored(predictor.response.with_offset(terms, rows.x))
    errors = rows.y - predictions
    squares, few = np.sort(np.square(errors - np.median(errors))), _most_outliers(len(rows))
    # The farthest row need not have been drawn.
    farthest = max(draw.high[-1] - predictions.max(), predictions.min() - draw.low[-1], 0)
    undrawn = farthest**2 * len(rows) / solutions.sums.training.extent.rows
    is_concentrated = max(squares[-few:].sum(), undrawn) > 3 * squares[:-few].sum()
    # Rare events among zeros are no mistakes.
    has_bulk = len(rows) >= _FEWEST_ROWS and np.ptp(np.quantile(rows.y, [0.25, 0.75])) > 0
    return bool(is_concentrated and has_bulk)


def _most_outliers(rows: int) -> int:
    return 2 + rows // 40


def fallback_notice(source: Source, huber_fit: Solutions) -> Notice | None:
    """Warn of the gross outliers that a fit by Huber's loss shows. None if it is not needed."""
    sums, loss = huber_fit.sums, huber_fit.final.loss
    assert isinstance(loss, Huber)
    training = Parts(source, sums.frame, sums.split, sums.training_parts)
    outliers = training.run(OutlierPass(_predictor(huber_fit), loss.scale, _BORDERLINE, _OUTLIER))
    are_few = 0 < outliers.count <= _most_outliers(sums.training.extent.rows)
    stand_apart = outliers.borderline <= outliers.count / 2
    if not (are_few and stand_apart and outliers.squares > 5 * outliers.other_squares):
        return None
    return outliers.notice(
        "so far from the pattern of the others that the model was fitted with loss=huber. Check "
        "for mistakes there. To let them count in full, pass loss=squared."
    )


def _predictor(solutions: Solutions) -> RowPredictor:
    sums, solution = solutions.sums, solutions.final
    return RowPredictor.of(sums.frame, solution.residual, sums.schema.response, solution.loss)
