"""How well predictions match a part of the rows."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.model.report import Metrics
from fitline.numerics.wide import Wide
from fitline.passes.summary import Part

NOISE = 1e-26  # A mean square below this share of the target's variance is rounding.


def variance(part: Part) -> float:
    """Of the target, in units of its scale."""
    mean = part.gram.hi[0, -1] / part.weight
    square = part.gram.hi[-1, -1] / part.weight
    if mean * mean <= square / 2:
        return float(square - mean * mean)
    deviation = np.zeros(len(part.gram.hi))
    deviation[0], deviation[-1] = -mean, 1
    return float(mean_square(part, Wide.of(deviation)))


def mean_square(part: Part, misfit: Wide) -> Floats:
    """For one combination of the summary's columns, or for one in each column of `misfit`."""
    moments = (part.gram @ misfit).hi
    square = np.vecdot(moments.T, misfit.hi.T) / part.weight
    return np.where(square <= NOISE * part.gram.hi[-1, -1] / part.weight, 0.0, square)


def metrics(
    rows: int, mse: float, mae: float | None, spread: float | None, unit: float = 1.0
) -> Metrics:
    """`mse` and `spread`, the target's variance, are in squared `unit`s."""
    return Metrics(
        rows=rows,
        mse=mse * unit * unit,
        rmse=math.sqrt(mse) * unit,
        mae=mae if mse or mae is None else 0.0,
        r2=1 - mse / spread if spread else None,
    )


def score(part: Part, misfit: Wide, absolute_error: float | None, unit: float) -> Metrics:
    mae = None if absolute_error is None else absolute_error / part.weight * unit
    spread = None if part.extent.constant[-1] else variance(part)
    return metrics(part.extent.rows, float(mean_square(part, misfit)), mae, spread, unit)


def mean_over(folds: list[Metrics]) -> Metrics:
    def mean(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if len(known) == len(values) else None

    return Metrics(
        rows=sum(fold["rows"] for fold in folds),
        mse=mean([fold["mse"] for fold in folds]),
        rmse=mean([fold["rmse"] for fold in folds]),
        mae=mean([fold["mae"] for fold in folds]),
        r2=mean([fold["r2"] for fold in folds]),
    )
