"""A model's metrics on labelled rows that it was not fitted on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fitline.design.missing import MissingCounts
from fitline.design.rows import read_rows
from fitline.design.schema import Schema
from fitline.design.terms.levels import UNSEEN
from fitline.errors import Notice, Refusal, listing
from fitline.model.metrics import error_sums, metrics_of
from fitline.model.model import Model
from fitline.model.report import Metrics
from fitline.passes.residuals import ErrorSums
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table, match_key


@np.errstate(all="ignore")
def evaluate(
    model: Model, tables: Iterable[Table], options: ReadOptions, target: str | None = None
) -> tuple[Metrics, list[Notice]]:
    """Score the rows that have a prediction, weighted if they bring weights."""
    # A row whose target has no logarithm can still be scored.
    response = replace(model.schema.response, transform=None)
    schema = replace(model.schema.with_target(target), response=response)
    sums, all_missing = ErrorSums(), MissingCounts()
    unpredicted, with_unseen_levels = 0, set[int]()
    for table in tables:
        rows, missing = read_rows(
            table, _weighted_if_possible(schema, table), model.policy, options
        )
        all_missing += missing
        x = model.design.recode(rows.x, rows.levels)
        linear = model.linear_predictor(x)
        predictions = model.mean(linear)
        predictions[(x[:, model.strict_categories] == UNSEEN).any(axis=1)] = np.nan
        if not (predicted := np.isfinite(predictions)).all():
            unpredicted += int(np.count_nonzero(~predicted))
            with_unseen_levels.update(at for at in model.strict_categories if UNSEEN in x[:, at])
            kept = np.flatnonzero(predicted)
            rows, linear, predictions = rows[kept], linear[kept], predictions[kept]
        sums += error_sums(model.loss, rows, linear, predictions)

    notices = all_missing.notices(model.policy)
    if unpredicted:
        columns = model.features_of(with_unseen_levels)
        notices.append(_unpredicted_rows(unpredicted, columns))
    if not sums.rows:
        reasons = (notice["message"] for notice in notices)
        raise Refusal("no_rows", " ".join(["No row is left to score.", *reasons]))
    if sums.target_low == sums.target_high:
        message = "R² is undefined, because the target does not vary in these rows."
        notices.append(Notice(code="undefined_metric", message=message))
    return metrics_of(sums, model.loss), notices


def _weighted_if_possible(schema: Schema, table: Table) -> Schema:
    if schema.weight and match_key(schema.weight.name) not in map(match_key, table.names):
        return replace(schema, weight=None)
    return schema


def _unpredicted_rows(count: int, columns: list[str]) -> Notice:
    cause = f"a level of {listing(columns)} that the training rows lack" if columns else "overflow"
    message = f"{count} rows have no prediction, through {cause}, and were left out."
    return Notice(code="unpredicted_rows", message=message, columns=columns, count=count)
