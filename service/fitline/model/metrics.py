"""How well predictions match the target."""

import math

from fitline.model.report import Metrics
from fitline.passes.residuals import ErrorSums


def metrics(
    rows: int, mse: float, mae: float | None, variance: float | None, unit: float = 1.0
) -> Metrics:
    """`mse` and the target's `variance` are in squared `unit`s, in which they cannot overflow."""
    if mae is not None and mse == 0:
        mae = 0.0  # What is left is the rounding of the predictions.
    return Metrics(
        rows=rows,
        mse=mse * unit * unit,
        rmse=math.sqrt(mse) * unit,
        mae=mae,
        r2=1 - mse / variance if variance else None,
    )


def metrics_of(sums: ErrorSums) -> Metrics:
    varies = sums.target_low < sums.target_high
    return metrics(
        rows=sums.rows,
        mse=sums.squared_error / sums.weight,
        mae=sums.absolute_error / sums.weight,
        variance=sums.target_squares / sums.weight if varies else None,
    )
