"""Predictions for blocks of rows, with their intervals."""

import numpy as np
from scipy import special

from fitline.arrays import Floats, chunks
from fitline.design.features import aligned, read_features
from fitline.errors import Notice, Refusal
from fitline.model.model import WHY_NO_COVARIANCE, Covariance, Model
from fitline.model.odd_rows import OddRows
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table


class Predictor:
    """Predicts block after block, and gathers the warnings of them all."""

    def __init__(self, model: Model, options: ReadOptions, interval: float | None = None) -> None:
        if interval is not None and model.estimate.covariance is None:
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
        x = model.design.recode(features.x, features.levels)
        predictions = model.predict(x)
        ordinary = (x >= model.low) & (x <= model.high)  # False for a missing or unseen value too.
        if np.count_nonzero(ordinary) < ordinary.size:
            failed = self._odd_rows.add(table, positions, features, x, ~ordinary, predictions)
            predictions[failed] = np.nan
        if self._interval is None or covariance is None:
            return {"predictions": predictions}
        margins = _margins(model, covariance, x, self._interval)
        return {
            "predictions": predictions,
            "lower": predictions - margins,
            "upper": predictions + margins,
        }

    def notices(self) -> list[Notice]:
        return self._odd_rows.notices()


def _margins(model: Model, covariance: Covariance, x: Floats, level: float) -> Floats:
    """Half the width of the prediction interval, for new rows of weight 1."""
    leverages = np.empty(len(x))
    for piece in chunks(len(x), model.design.width):
        whitened = model.design.combine(x[piece], covariance.root)
        leverages[piece] = np.vecdot(whitened, whitened)
    quantile = special.stdtrit(covariance.df_residual, (1 + level) / 2)
    margins: Floats = quantile * covariance.residual_std * np.sqrt(1 + leverages)
    return margins
