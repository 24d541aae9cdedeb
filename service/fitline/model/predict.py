"""Predictions for blocks of rows, with their intervals."""

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.features import aligned, read_features
from fitline.design.variables import with_computed
from fitline.errors import Notice, Refusal
from fitline.model.effects import Effects
from fitline.model.intervals import Interval, limits
from fitline.model.model import WHY_NO_INFERENCE, Estimate, Model
from fitline.model.odd_rows import OddRows
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

__all__ = ["CONTRIBUTION", "Interval", "Predictor"]
CONTRIBUTION = "contribution_"  # Among the results, it comes before the name of each effect.


class Predictor:
    """Predicts block after block, and gathers the warnings of them all."""

    def __init__(
        self,
        model: Model,
        options: ReadOptions,
        interval: Interval | None = None,
        explains: bool = False,
    ) -> None:
        if interval and (reason := _why_no_interval(model.estimate, interval)):
            raise Refusal("no_interval", f"This model has no valid interval of that kind. {reason}")
        self._model, self._options, self._interval = model, options, interval
        self._odd_rows = OddRows(model)
        self.effects = Effects(model) if explains else None

    @np.errstate(all="ignore")
    def __call__(self, table: Table) -> dict[str, Floats]:
        """Give `predictions`, any `lower` and `upper`, and any contributions. NaN is null."""
        model, covariance = self._model, self._model.estimate.covariance
        table, positions = aligned(table, model.names, model.schema.target.name)
        features = read_features(table, positions, model.schema.features, self._options)
        variables = with_computed(features, model.schema.variables)
        x = model.design.recode(variables.x, variables.levels)
        linear_predictor = model.linear_predictor(x)
        predictions = model.mean(linear_predictor)
        ordinary = model.ordinary_cells(x)
        if np.count_nonzero(ordinary) < ordinary.size:
            failed = self._odd_rows.add(table, positions, variables, x, ~ordinary, predictions)
            predictions[failed] = linear_predictor[failed] = np.nan
        results = {"predictions": predictions}
        if self._interval and covariance:
            ends = limits(model, covariance, x, linear_predictor, self._interval)
            results["lower"], results["upper"] = ends
        if self.effects:
            results |= self._contributions(self.effects, x, np.isnan(linear_predictor))
        return results

    def _contributions(self, effects: Effects, x: Floats, failed: Flags) -> dict[str, Floats]:
        added = dict(zip(effects.names, effects.contributions(x).T, strict=True))
        if (offset := self._model.schema.response.offset) is not None:
            added[self._model.variable_names[offset]] = x[:, offset]
        return {CONTRIBUTION + name: np.where(failed, np.nan, added[name]) for name in added}

    def notices(self) -> list[Notice]:
        return self._odd_rows.notices()


def _why_no_interval(estimate: Estimate, interval: Interval) -> str | None:
    outcome = estimate.outcome
    if estimate.covariance:
        # A new row's noise hides what is wrong with these, but the mean has nothing else.
        is_unsound = interval.of == "mean" and outcome in ("not_converged", "appended")
        return WHY_NO_INFERENCE[outcome] if is_unsound else None
    if estimate.averages is None and outcome != "saturated":
        return "Release 0.1.0 stored it without what an interval needs. Fit it anew."
    return WHY_NO_INFERENCE["separated" if outcome == "separated" else "saturated"]
