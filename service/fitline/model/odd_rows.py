"""Warnings about rows sent for prediction, in a size that does not grow with their number."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.features import Features
from fitline.design.terms.levels import UNSEEN
from fitline.errors import ROWS_LISTED, Notice, listing, quote
from fitline.model.model import Model
from fitline.tables.cells.arrays import spell
from fitline.tables.cells.columns import Column
from fitline.tables.table import Table

_MESSAGES = {
    "unreadable_value": "No prediction for {rows} with a value that cannot be read, in {columns}; "
    "first {first}. Correct it, or pass `decimal` or `day_first` if it can be read two ways.",
    "undefined_value": "No prediction for {rows} where the formula has no value for {columns}; "
    "first {first}. Correct it.",
    "missing_value": "No prediction for {rows} with no value in {columns}; first {first}. "
    "Fill it in, or fit with missing=indicator or missing=mean.",
    "unseen_category": "No prediction for {rows} with a level of {columns} that the training rows "
    "lack; first {first}. Correct it, or add rows that have it.",
    "overflow": "No prediction for {rows} with a value too large to compute with, in {columns}; "
    "first {first}. Correct it.",
    "filled_value": "The prediction is less sure for {rows} with no value in {columns}, which was "
    "filled in as at fit; first {first}.",
    "averaged_category": "The prediction is less sure for {rows} with a level of {columns} that "
    "the training rows lack, which counts as the average level; first {first}.",
    "extrapolation": "The prediction is less sure for {rows} outside the training range of "
    "{columns}; first {first}.",
}


@dataclass(slots=True)
class _Tally:
    first: str  # The place and value of the first cell.
    count: int = 0
    rows: list[int] = field(default_factory=list)
    variables: set[int] = field(default_factory=set)


class OddRows:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._tallies: dict[str, _Tally] = {}

    def add(
        self,
        table: Table,
        positions: Sequence[int],
        variables: Features,
        x: Floats,
        odd: Flags,
        predictions: Floats,
    ) -> Ints:
        """Note why each `odd` cell of `x` is odd, and give the rows that get no prediction."""
        model, features = self._model, len(self._model.names)
        rows = np.flatnonzero(odd.any(axis=1))
        x, odd, is_in_a_term = x[rows], odd[rows], model.is_in_a_term
        is_only_out_of_range = not (
            variables.unreadable
            or np.isnan(x).any()
            or any(odd[:, variable].any() for variable in model.design.categories)
        )
        if is_only_out_of_range and np.isfinite(predictions[rows]).all():  # By far the commonest.
            if (outside := odd & is_in_a_term).any():
                self._tally("extrapolation", table, positions, rows, outside)
            return rows[:0]
        unreadable, undefined, unseen, unfilled = np.zeros((4, *x.shape), bool)
        for variable, cells in variables.unreadable.items():
            (unreadable if variable < features else undefined)[:, variable] = cells[rows]
        for variable in model.design.categories:
            unseen[:, variable] = x[:, variable] == UNSEEN
        missing = np.isnan(x) & ~unreadable
        missing[:, features:] = False  # The features that they are computed from say why.
        unfilled[:, model.required_features] = missing[:, model.required_features]
        out_of_range = odd & ~(np.isnan(x) | unseen)

        averaged = unseen.copy()
        averaged[:, model.strict_categories] = False
        unseen &= ~averaged
        unusable = (unreadable | undefined | unseen | unfilled).any(axis=1)
        overflowed = ~np.isfinite(predictions[rows]) & ~unusable
        failed = unusable | overflowed
        for code, cells in {
            "unreadable_value": unreadable,
            "undefined_value": undefined,
            "missing_value": unfilled,
            "filled_value": missing & ~unfilled,
            "unseen_category": unseen,
            "averaged_category": averaged & is_in_a_term,
            "overflow": out_of_range & overflowed[:, None],
            "extrapolation": out_of_range & is_in_a_term & ~failed[:, None],
        }.items():
            if np.count_nonzero(cells):
                self._tally(code, table, positions, rows, cells)
        return np.compress(failed, rows)

    def _tally(
        self, code: str, table: Table, positions: Sequence[int], rows: Ints, cells: Flags
    ) -> None:
        concerned = np.flatnonzero(cells.any(axis=1))
        if code not in self._tallies:
            row, variable = int(rows[concerned[0]]), int(cells[concerned[0]].argmax())
            feature = self._model.schema.variables[variable].features[0]
            column = self._model.schema.features[feature]
            self._tallies[code] = _Tally(_describe(table, row, positions[feature], column))
        tally = self._tallies[code]
        tally.count += len(concerned)
        tally.rows += (table.start + rows[concerned[: ROWS_LISTED - len(tally.rows)]]).tolist()
        tally.variables.update(np.flatnonzero(cells.any(axis=0)).tolist())

    def notices(self) -> list[Notice]:
        notices = []
        for code, tally in self._tallies.items():
            columns = self._model.features_of(tally.variables)
            rows = "1 row" if tally.count == 1 else f"{tally.count} rows"
            message = _MESSAGES[code].format(rows=rows, columns=listing(columns), first=tally.first)
            notices.append(
                Notice(
                    code=code, message=message, columns=columns, rows=tally.rows, count=tally.count
                )
            )
        return notices


def _describe(table: Table, row: int, position: int, column: Column) -> str:
    """Where a cell is and, unless it is empty, what it holds."""
    cell = table.column(position)[row]
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if cell is None or cell != cell:
        return table.place(row)
    value = cell if isinstance(cell, float) and column.kind != "category" else spell(cell)
    return f"{table.place(row)}, where {quote(column.name)} is {quote(value)}"
