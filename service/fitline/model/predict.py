"""Predictions for blocks of rows, and what to warn of."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from fitline.arrays import Flags, Floats, Ints
from fitline.design.features import aligned, read_features
from fitline.errors import ROWS_LISTED, Notice, Refusal, listing, quote
from fitline.model.model import Model
from fitline.passes.gram import chunk_rows
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table, spell

_MESSAGES = {
    "unreadable_value": "No prediction for {rows} with a value that cannot be read, in {columns}; "
    "first {first}. Correct it, or pass `decimal` or `day_first` if it can be read two ways.",
    "missing_value": "No prediction for {rows} with no value in {columns}; first {first}. "
    "Fill it in, or fit with missing=mean.",
    "unseen_category": "No prediction for {rows} with a level of {columns} that the training rows "
    "lack; first {first}. Correct it, or add rows that have it.",
    "overflow": "No prediction for {rows} with a value too large to compute with, in {columns}; "
    "first {first}. Correct it.",
    "filled_value": "The training mean stood in for {rows} with no value in {columns}; "
    "first {first}.",
    "extrapolation": "The prediction is less sure for {rows} outside the training range of "
    "{columns}; first {first}.",
}


def predict(model: Model, x: Floats, weights: Floats | None = None) -> Floats:
    """The model's value for rows in its design's codes. Missing values take their fills.

    With `weights`, [terms, k], it gives those k combinations of the terms in its place.
    """
    design = model.design
    weights = model.weights if weights is None else weights
    if len(x) > (step := chunk_rows(len(design.dense.terms))):
        blocks = [predict(model, x[at : at + step], weights) for at in range(0, len(x), step)]
        return np.concatenate(blocks)
    if not model.fills:
        return design.combine(x, weights)
    absent, means = np.isnan(x), np.array([model.fills[at][0] for at in range(x.shape[1])])
    means[list(design.levels)] = 0
    values = design.combine(np.where(absent, means, x), weights)
    for at, levels in design.levels.items():
        if len(levels) > 1:
            first = design.terms.index(((at, 1),))
            values[absent[:, at]] += model.fills[at][1:] @ weights[first : first + len(levels) - 1]
    return values


@dataclass(slots=True)
class _Tally:
    first: str
    count: int = 0
    rows: list[int] = field(default_factory=list)
    features: set[int] = field(default_factory=set)


class Predictor:
    """Predicts block after block, and gathers the warnings of all in a bounded size."""

    def __init__(self, model: Model, options: ReadOptions, interval: float | None = None) -> None:
        if interval is not None and model.uncertainty is None:
            raise Refusal(
                "no_interval",
                f"This model has no valid prediction interval. {model.report['inference_note']}",
            )
        self._model, self._options, self._interval = model, options, interval
        self._tallies: dict[str, _Tally] = {}

    @np.errstate(all="ignore")
    def __call__(self, table: Table) -> dict[str, Floats]:
        """`predictions`, and `lower` and `upper` if an interval was asked for. NaN is null."""
        model = self._model
        table, positions = aligned(table, model.names, model.schema.target.name)
        features = read_features(table, positions, model.schema.features, self._options)
        x = model.design.recode(features.x, features.levels)
        values = predict(model, x)
        inside = (x >= model.low) & (x <= model.high)
        if np.count_nonzero(inside) < inside.size:
            self._explain(table, list(positions), x, features.unreadable, ~inside, values)
        if self._interval is None or model.uncertainty is None:
            return {"predictions": values}
        known = model.uncertainty
        step = chunk_rows(len(known.spread))
        blocks = (predict(model, x[at : at + step], known.spread) for at in range(0, len(x), step))
        leverage = np.concatenate([np.vecdot(block, block) for block in blocks])
        quantile = special.stdtrit(known.df_residual, (1 + self._interval) / 2)
        margin = quantile * known.residual_std * np.sqrt(1 + leverage)
        return {"predictions": values, "lower": values - margin, "upper": values + margin}

    def _explain(
        self,
        table: Table,
        positions: list[int],
        x: Floats,
        strays: dict[int, Flags],
        outside: Flags,
        values: Floats,
    ) -> None:
        """Blank the rows that have no prediction, and note why each odd cell is odd."""
        model = self._model
        rows = np.unique(np.flatnonzero(np.ascontiguousarray(outside)) // x.shape[1])
        x, outside = x[rows], outside[rows]
        unreadable, unseen = np.zeros((2, *x.shape), bool)
        for at, cells in strays.items():
            unreadable[:, at] = cells[rows]
        categories = list(model.design.levels)
        unseen[:, categories] = x[:, categories] < 0
        absent = np.isnan(x) & ~unreadable
        outside[:, categories] = False
        outside &= ~np.isnan(x)
        failed = (unreadable | unseen if model.fills else unreadable | unseen | absent).any(axis=1)
        overflowed = ~np.isfinite(values[rows]) & ~failed
        failed |= overflowed
        values[rows[failed]] = np.nan
        for code, cells in {
            "unreadable_value": unreadable,
            "filled_value" if model.fills else "missing_value": absent,
            "unseen_category": unseen,
            "overflow": outside & overflowed[:, None],
            "extrapolation": outside & ~failed[:, None],
        }.items():
            if np.count_nonzero(cells):
                self._note(code, table, positions, rows, cells)

    def _note(
        self, code: str, table: Table, positions: list[int], rows: Ints, cells: Flags
    ) -> None:
        odd = np.flatnonzero(cells.any(axis=1))
        if code not in self._tallies:
            row, at = int(rows[odd[0]]), int(cells[odd[0]].argmax())
            cell = table.column(positions[at])[row]
            cell = cell.item() if isinstance(cell, np.generic) else cell
            name = quote(self._model.names[at])
            value = quote(cell if isinstance(cell, float) else spell(cell))
            shown = "" if cell is None or cell != cell else f", where {name} is {value}"
            self._tallies[code] = _Tally(table.place(row) + shown)
        tally = self._tallies[code]
        tally.count += len(odd)
        tally.rows += (table.start + rows[odd[: ROWS_LISTED - len(tally.rows)]]).tolist()
        tally.features.update(np.flatnonzero(cells.any(axis=0)).tolist())

    def notices(self) -> list[Notice]:
        notices = []
        for code, tally in self._tallies.items():
            columns = [self._model.names[at] for at in sorted(tally.features)]
            rows = "1 row" if tally.count == 1 else f"{tally.count} rows"
            message = _MESSAGES[code].format(rows=rows, columns=listing(columns), first=tally.first)
            notices.append(
                Notice(
                    code=code, message=message, columns=columns, rows=tally.rows, count=tally.count
                )
            )
        return notices
