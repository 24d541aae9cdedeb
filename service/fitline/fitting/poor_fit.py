"""The warning that appended rows fit the old model far worse than its own rows did."""

import math

import numpy as np
from scipy import special

from fitline.design.rows import Rows
from fitline.errors import Notice
from fitline.model.fit import Checkpoint
from fitline.model.model import Model

_MULTIPLES = np.array([2.0, 3, 5, 10, 32, 100])  # Of the error to expect.
_SMALLEST_SHARE = 0.1  # Fewer rows than this are outliers, which any source has.
_FALSE_ALARMS = 0.001
_ROUNDING = 1e-6  # Of the target's scale.


@np.errstate(all="ignore")
def poor_fit(model: Model, old: Checkpoint, drawn: Rows) -> list[Notice]:
    """Warn if too many of a draw of the new rows lie far from the old model.

    By Chebyshev's inequality, at most 1/k² of errors are over k times their root mean square.
    """
    rows, summary = old.summary.rows, old.summary
    spare_rows = model.spare_rows(rows)
    if spare_rows < 1:
        return []
    linear = model.linear_predictor(model.design.recode(drawn.x, drawn.levels))
    errors = np.abs(model.schema.response.transformed(drawn.y) - linear)
    if drawn.weights is not None:
        mean_weight = sum(part.weight for part in summary.parts.values()) / rows
        errors *= np.sqrt(drawn.weights / mean_weight)
    errors = errors[np.isfinite(errors)]
    if not len(errors):
        return []

    # The most noise that the old rows allow, and what the doubt about the coefficients adds.
    noise = old.mse * rows / special.chdtri(spare_rows, 0.99)
    expected = max(math.sqrt(noise * rows / spare_rows), _ROUNDING * summary.frame.target_scale)
    counts = np.count_nonzero(errors[:, None] > expected * _MULTIPLES, axis=0)
    chances = special.bdtrc(counts - 1, len(errors), _MULTIPLES**-2)
    if not ((chances < _FALSE_ALARMS) & (counts >= _SMALLEST_SHARE * len(errors))).any():
        return []
    message = (
        "The new rows fit the model that they were added to far worse than its own rows did: their "
        f"RMSE is about {np.hypot.reduce(errors) / math.sqrt(len(errors)):.6g}, against "
        f"{math.sqrt(old.mse):.6g}, on the scale that was fitted. Check their units and their "
        "source before callers use this version."
    )
    return [Notice(code="poor_fit", message=message)]
