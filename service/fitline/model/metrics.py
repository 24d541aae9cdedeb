"""How well predictions match the target."""

import math
from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.rows import Rows
from fitline.model.losses import Likelihood, Logistic, Loss
from fitline.model.report import Metrics
from fitline.passes.ranking import Ranking
from fitline.passes.residuals import DevianceSums, ErrorSums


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


def error_sums(loss: Loss, rows: Rows, linear: Floats, predictions: Floats) -> ErrorSums:
    """The sums of some rows with this linear predictor, and the predictions that it gives."""
    sums = ErrorSums.of(rows.y, predictions, rows.weights)
    if not (isinstance(loss, Likelihood) and sums.rows):
        return sums
    deviance = 2 * rows.total(loss.costs(rows.y, linear, rows.weights))
    if not isinstance(loss, Logistic):
        return replace(sums, deviance=DevianceSums(deviance, rows.total(loss.saturated(rows.y))))
    right = rows.total(((linear > 0) == (rows.y == 1)).astype(np.float64))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    ranking = Ranking(((linear, rows.y, weights),))
    return replace(sums, deviance=DevianceSums(deviance, 0.0, right, ranking))


def metrics_of(sums: ErrorSums, loss: Loss) -> Metrics:
    varies = sums.target_low < sums.target_high
    found = metrics(
        rows=sums.rows,
        mse=sums.squared_error / sums.weight,
        mae=sums.absolute_error / sums.weight,
        variance=sums.target_squares / sums.weight if varies else None,
    )
    if sums.deviance is None or not isinstance(loss, Likelihood):
        return found
    deviance = max(sums.deviance.deviance / sums.weight, 0.0)
    at_the_mean = float(loss.saturated(np.array([sums.target_mean]))[0])
    null_deviance = 2 * (sums.deviance.saturated / sums.weight - at_the_mean)
    found["deviance"] = deviance
    found["d2"] = 1 - deviance / null_deviance if varies and null_deviance > 0 else None
    if sums.deviance.ranking:
        found["log_loss"] = deviance / 2
        found["accuracy"] = sums.deviance.right / sums.weight
        found["auc"] = sums.deviance.ranking.auc()
    return found
