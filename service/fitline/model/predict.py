"""Predictions for blocks of rows, with their intervals."""

import numpy as np

from fitline.arrays import Floats
from fitline.design.features import aligned, read_features
from fitline.design.variables import with_computed
from fitline.errors import Notice, Refusal
from fitline.model.intervals import Interval, limits
from fitline.model.model import WHY_NO_COVARIANCE, Model
from fitline.model.odd_rows import OddRows
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

__all__ = ["Interval", "Predictor"]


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
        lower, upper = limits(model, covariance, x, linear_predictor, self._interval)
        return {"predictions": predictions, "lower": lower, "upper": upper}

    def notices(self) -> list[Notice]:
        return self._odd_rows.notices()
