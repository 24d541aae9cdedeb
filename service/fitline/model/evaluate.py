"""A model's metrics on labelled rows that it was not fitted on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fitline.design.missing import MissingCounts, Policy
from fitline.design.rows import read_rows
from fitline.errors import Notice, Refusal, listing
from fitline.fitting.scores import metrics
from fitline.model.model import Model
from fitline.model.predict import predict
from fitline.model.report import Metrics
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table, match_key


@np.errstate(all="ignore")
def evaluate(
    model: Model, tables: Iterable[Table], options: ReadOptions, target: str | None = None
) -> tuple[Metrics, list[Notice]]:
    """Weighted if the rows bring weights. Rows that have no prediction are left out."""
    schema = model.schema.with_target(target)
    missing: Policy = "mean" if model.fills else "drop"
    gaps, count, skipped, unseen = MissingCounts(), 0, 0, set[int]()
    weight = mean = deviation = squared = absolute = 0.0
    low, high = np.inf, -np.inf
    for table in tables:
        if schema.weight and match_key(schema.weight.name) not in map(match_key, table.names):
            schema = replace(schema, weight=None)
        rows, more = read_rows(table, schema, missing, options)
        gaps += more
        x = model.design.recode(rows.x, rows.levels)
        errors = predict(model, x) - rows.y
        for at in model.design.levels:
            if (new := x[:, at] < 0).any():
                errors[new] = np.nan
                unseen.add(at)
        known = np.isfinite(errors)
        skipped += len(rows) - int(known.sum())
        if not known.any():
            continue
        y, errors = rows.y[known], errors[known]
        weights = np.ones(len(y)) if rows.weights is None else rows.weights[known]
        # Chan's update, so that a target far from 0 does not cancel its own variance.
        own, centre = weights.sum(), np.average(y, weights=weights)
        deviation += (
            weights @ (y - centre) ** 2 + (centre - mean) ** 2 * (weight / (weight + own)) * own
        )
        mean += (centre - mean) * (own / (weight + own))
        count, weight = count + len(y), weight + own
        squared, absolute = (
            squared + float(weights @ errors**2),
            absolute + float(weights @ abs(errors)),
        )
        low, high = min(low, y.min()), max(high, y.max())
    notices = gaps.notices(missing)
    if skipped:
        columns = [model.names[at] for at in sorted(unseen)]
        cause = (
            f"a level of {listing(columns)} that the training rows lack" if columns else "overflow"
        )
        message = f"{skipped} rows have no prediction, through {cause}, and were left out."
        notices.append(
            Notice(code="unpredicted_rows", message=message, columns=columns, count=skipped)
        )
    if not count:
        raise Refusal(
            "no_rows", " ".join(["No row is left to score.", *(n["message"] for n in notices)])
        )
    if low == high:
        message = "R² is undefined, because the target does not vary in these rows."
        notices.append(Notice(code="undefined_metric", message=message))
    spread = float(deviation / weight) if low < high else None
    return metrics(count, float(squared / weight), float(absolute / weight), spread), notices
