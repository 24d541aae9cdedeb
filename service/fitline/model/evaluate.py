"""A model's metrics on labelled rows that it was not fitted on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.missing import MissingCounts
from fitline.design.rows import Rows
from fitline.design.schema import Schema
from fitline.design.screening import read_rows
from fitline.design.terms.levels import UNSEEN
from fitline.errors import Notice, Refusal, listing
from fitline.model.losses import Loss
from fitline.model.metrics import error_sums, metrics_of
from fitline.model.model import Model
from fitline.model.report import Metrics
from fitline.passes.residuals import ErrorSums
from fitline.tables.names import match_key
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table


@dataclass(frozen=True, slots=True)
class Predicted:
    """The rows of a block that have a prediction."""

    rows: Rows
    linear: Floats
    predictions: Floats
    with_unseen_levels: tuple[int, ...] = ()  # The categories that left other rows without one.

    def __getitem__(self, kept: Ints) -> "Predicted":
        return Predicted(self.rows[kept], self.linear[kept], self.predictions[kept])


def predicted(model: Model, rows: Rows) -> Predicted:
    x = model.design.recode(rows.x, rows.levels)
    linear = model.linear_predictor(x)
    predictions = model.mean(linear)
    predictions[(x[:, model.strict_categories] == UNSEEN).any(axis=1)] = np.nan
    every = Predicted(rows, linear, predictions)
    if (usable := np.isfinite(predictions)).all():
        return every
    unseen = tuple(at for at in model.strict_categories if UNSEEN in x[:, at])
    return replace(every[np.flatnonzero(usable)], with_unseen_levels=unseen)


class Scores:
    """Adds up a model's errors, block by block."""

    def __init__(self, loss: Loss) -> None:
        self._loss, self._signed_error = loss, 0.0
        self.sums = ErrorSums()

    def add(self, block: Predicted) -> None:
        self.sums += error_sums(self._loss, block.rows, block.linear, block.predictions)
        self._signed_error += block.rows.total(block.predictions - block.rows.y)

    def metrics(self) -> Metrics:
        return metrics_of(self.sums, self._loss) | {"bias": self._signed_error / self.sums.weight}

    def notices(self, reasons: list[Notice]) -> list[Notice]:
        """Add its warnings to the reasons why rows were left out. Refuse if no row is left."""
        if not self.sums.rows:
            messages = (reason["message"] for reason in reasons)
            raise Refusal("no_rows", " ".join(["No row is left to score.", *messages]))
        if self.sums.target_low < self.sums.target_high:
            return reasons
        message = "R² is undefined, because the target does not vary in these rows."
        return [*reasons, Notice(code="undefined_metric", message=message)]


class LabelledPredictor:
    """Reads labelled blocks for a model and predicts them, noting the rows that it leaves out."""

    def __init__(self, model: Model, options: ReadOptions, target: str | None) -> None:
        self._model, self._options = model, options
        # A row whose target has no logarithm can still be scored.
        response = replace(model.schema.response, transform=None)
        self.schema = replace(model.schema.with_target(target), response=response)
        self._missing, self._unpredicted = MissingCounts(), 0
        self._with_unseen_levels: set[int] = set()

    def __call__(self, table: Table) -> Predicted:
        schema = weighted_if_possible(self.schema, table)
        rows, missing = read_rows(table, schema, self._model.policy, self._options)
        block = predicted(self._model, rows)
        self._missing += missing
        self._unpredicted += len(rows) - len(block.rows)
        self._with_unseen_levels.update(block.with_unseen_levels)
        return block

    def notices(self) -> list[Notice]:
        notices = self._missing.notices(self._model.policy, self._model.features_in_curves)
        if self._unpredicted:
            columns = self._model.features_of(self._with_unseen_levels)
            notices.append(_unpredicted_rows(self._unpredicted, columns))
        return notices


@np.errstate(all="ignore")
def evaluate(
    model: Model, tables: Iterable[Table], options: ReadOptions, target: str | None = None
) -> tuple[Metrics, list[Notice]]:
    """Score the rows that have a prediction, weighted if they bring weights."""
    predictor, scores = LabelledPredictor(model, options, target), Scores(model.loss)
    for table in tables:
        scores.add(predictor(table))
    notices = scores.notices(predictor.notices())
    return scores.metrics(), notices


def weighted_if_possible(schema: Schema, table: Table) -> Schema:
    """The schema, without its column of weights if the table lacks that."""
    if schema.weight and match_key(schema.weight.name) not in map(match_key, table.names):
        return replace(schema, weight=None)
    return schema


def _unpredicted_rows(count: int, columns: list[str]) -> Notice:
    cause = f"a level of {listing(columns)} that the training rows lack" if columns else "overflow"
    rows, were = ("1 row has", "was") if count == 1 else (f"{count} rows have", "were")
    message = f"{rows} no prediction, through {cause}, and {were} left out."
    return Notice(code="unpredicted_rows", message=message, columns=columns, count=count)
