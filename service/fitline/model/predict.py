"""Predictions for blocks of rows, with their intervals."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from fitline.arrays import Floats, chunks
from fitline.design.features import aligned, read_features
from fitline.design.variables import with_computed
from fitline.errors import Notice, Refusal
from fitline.model.model import WHY_NO_COVARIANCE, Covariance, Model
from fitline.model.odd_rows import OddRows
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table


@dataclass(frozen=True, slots=True)
class Interval:
    level: float
    of: Literal["row", "mean"] = "row"  # A new row of weight 1, or the mean of many like it.


class Predictor:
    """Predicts block after block, and gathers the warnings of them all."""

    def __init__(
        self, model: Model, options: ReadOptions, interval: Interval | None = None
    ) -> None:
        if interval and model.estimate.covariance is None:
            reason = WHY_NO_COVARIANCE[model.estimate.outcome]
            raise Refusal("no_interval", f"This model has no valid prediction interval. {reason}")
        self._model, self._options, self._interval = model, options, interval
        self._odd_rows = OddRows(model)

    @np.errstate(all="ignore")
    def __call__(self, table: Table) -> dict[str, Floats]:
        """Give `predictions`, with `lower` and `upper` if asked for an interval. NaN is null."""
        model, covariance = self._model, self._model.estimate.covariance
        table, positions = aligned(table, model.names, model.schema.target.name)
        features = read_features(table, positions, model.schema.features, self._options)
        variables = with_computed(features, model.schema.variables)
        x = model.design.recode(variables.x, variables.levels)
        linear_predictor = model.linear_predictor(x)
        predictions = model.mean(linear_predictor)
        ordinary = (x >= model.low) & (x <= model.high)  # False for a missing or unseen value too.
        if np.count_nonzero(ordinary) < ordinary.size:
            failed = self._odd_rows.add(table, positions, variables, x, ~ordinary, predictions)
            predictions[failed] = linear_predictor[failed] = np.nan
        if self._interval is None or covariance is None:
            return {"predictions": predictions}
        margins = _margins(model, covariance, x, self._interval)
        # The limits for a row are quantiles, which need no allowance for the transform.
        in_target_units = (
            model.mean if self._interval.of == "mean" else model.schema.response.restored
        )
        return {
            "predictions": predictions,
            "lower": in_target_units(linear_predictor - margins),
            "upper": in_target_units(linear_predictor + margins),
        }

    def notices(self) -> list[Notice]:
        return self._odd_rows.notices()


def _margins(model: Model, covariance: Covariance, x: Floats, interval: Interval) -> Floats:
    """Half the width of the interval, on the scale of the linear predictor."""
    variances = np.full(len(x), 1.0 if interval.of == "row" else 0.0)  # In units of the noise's.
    for piece in chunks(len(x), len(covariance.root)):
        whitened = model.unabsorbed_design.combine(x[piece], covariance.root)
        if covariance.groups:
            last_group = len(covariance.groups.variances) - 1
            groups = np.fmin(x[piece, model.absorbed], last_group).astype(np.intp)
            whitened -= covariance.groups.whitened_means(groups, covariance.root)
            variances[piece] += covariance.groups.variances[groups]
        variances[piece] += np.vecdot(whitened, whitened)
    quantile = special.stdtrit(covariance.df, (1 + interval.level) / 2)
    margins: Floats = quantile * covariance.residual_std * np.sqrt(variances)
    return margins
