"""Labelled rows that are fit to train on: finite, complete as far as asked, of positive weight."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats, Ints
from fitline.design.features import Levels, aligned, read_column, read_features
from fitline.design.missing import FILLING, MissingCounts, Policy
from fitline.design.schema import Schema
from fitline.errors import ROWS_LISTED, Misread, Refusal, quote
from fitline.tables.cells.columns import Column, text_of
from fitline.tables.options import ReadOptions
from fitline.tables.table import Cells, Table

LARGEST = 1e150  # Its square is still a double.
_TOTAL = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|summe?|gesamt)(?::|\s*\(.*\))?\s*")


@dataclass(slots=True)
class Rows:
    x: Floats
    levels: Levels
    y: Floats
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Ints) -> "Rows":
        if isinstance(rows, slice) or self.x.flags.c_contiguous:
            x = self.x[rows]
        else:
            x = self.x.T.take(rows, axis=1).T
        return Rows(
            x, self.levels, self.y[rows], None if self.weights is None else self.weights[rows]
        )


def read_rows(
    table: Table, schema: Schema, missing: Policy, after_fit: ReadOptions | None = None
) -> tuple[Rows, MissingCounts]:
    names = tuple(column.name for column in schema.features)
    if after_fit is None:
        positions = table.find(names)
    else:
        table, found = aligned(table, names, schema.target.name)
        positions = list(found)
    features = read_features(table, positions, schema.features, after_fit)
    for at, unreadable in features.unreadable.items():
        raise _unreadable_cell(table, table.column(positions[at]), schema.features[at], unreadable)
    if isinstance(table.cells, tuple):
        _refuse_totals(table)
    y = _label(table, "y", schema.target, names, after_fit)
    weight = schema.weight
    if table.labels:  # Arrays bring their own weights, or none.
        weight = (weight or Column("sample_weight")) if "sample_weight" in table.labels else None
    weights = _label(table, "sample_weight", weight, names, after_fit) if weight else None
    rows = Rows(features.x, features.levels, y, weights)
    flat = rows.x.ravel("K")
    if weights is None and flat @ flat + y @ y < LARGEST**2:  # False for NaN too.
        return rows, MissingCounts()
    labels = [schema.target.name] + ([weight.name] if weight else [])
    return _screen(rows, table, (*names, *labels), missing)


def _label(
    table: Table, key: str, column: Column, features: tuple[str, ...], after_fit: ReadOptions | None
) -> Floats:
    cells = (
        table.labels[key] if table.labels else table.column(table.find([column.name], features)[0])
    )
    values, unreadable = read_column(table, cells, column, after_fit)
    if unreadable is not None:
        raise _unreadable_cell(
            table, cells, column, unreadable, f"/{key}" if table.labels else None
        )
    return values


def _unreadable_cell(
    table: Table, cells: Cells, column: Column, unreadable: Flags, pointer: str | None = None
) -> Refusal:
    row = int(np.argmax(unreadable))
    value = text_of(cells[row : row + 1])[0]
    option = {"number": "decimal=. or decimal=,", "date": "day_first=true or day_first=false"}
    settle = (
        f" If the column has one way of writing, pass {option[column.kind]}."
        if column.kind in option
        else ""
    )
    return Misread(
        f"not_a_{column.kind}",
        f"Column {quote(column.name)} holds {column.kind}s, but {table.place(row, pointer)} has "
        f"{quote(value)}. Correct the cell, empty it, or remove the row. If the column is a "
        f"category, list it in `categorical`.{settle}",
        {"column": column.name, "row": table.start + row, "value": value[:200]},
    )


def _refuse_totals(table: Table) -> None:
    """A row of sums, first or above the last notes, looks like data but for its label."""
    for cells in map(table.column, range(min(2, len(table.names)))):
        if isinstance(cells, np.ndarray) or cells.dtype != pl.String or len(cells) < 3:
            continue
        for row in (0, *range(len(cells) - 3, len(cells))):
            if _TOTAL.fullmatch(label := cells[row] or "") and (cells == label).sum() == 1:
                raise Refusal(
                    "totals_row",
                    f"The label {quote(label)} in {table.place(row)} suggests a sum of the other "
                    "rows. Remove that row or, if it is data, rename it.",
                    {"row": table.start + row},
                )


def _screen(
    rows: Rows, table: Table, names: tuple[str, ...], missing: Policy
) -> tuple[Rows, MissingCounts]:
    labels = [rows.y] if rows.weights is None else [rows.y, rows.weights]
    values = np.column_stack([rows.x, *labels])

    def place(row: int, at: int) -> str:
        pointers = dict(enumerate((f"/{key}" for key in table.labels), rows.x.shape[1]))
        return table.place(row, pointers.get(at))

    counted = np.ones((len(rows), 1), bool) if rows.weights is None else rows.weights[:, None] != 0
    absent = np.isnan(values) & counted
    wrong = (np.abs(values) > LARGEST) & counted
    if rows.weights is not None:
        wrong[:, -1] |= (rows.weights < 1 / LARGEST) & (rows.weights != 0)
    if wrong.any():
        row, at = np.argwhere(wrong)[0].tolist()
        weight = rows.weights is not None and at == len(names) - 1
        expected = "a weight of 0, or from 1e-150 to 1e150" if weight else "a number within ±1e150"
        raise Refusal(
            "invalid_weight" if weight else "not_finite",
            f"Column {quote(names[at])} has {values[row, at]} in {place(row, at)}, where "
            f"{expected} was expected. Correct the cell or empty it.",
            {"column": names[at], "row": table.start + row},
        )
    if missing == "error" and absent.any():
        row, at = np.argwhere(absent)[0].tolist()
        raise Refusal(
            "missing_value",
            f"Column {quote(names[at])} has no value in {place(row, at)}. Fill it in, or pass "
            "missing=drop or missing=mean.",
            {"column": names[at], "row": table.start + row},
        )
    unlabelled = absent[:, -len(labels) :].any(axis=1)
    incomplete = absent.any(axis=1) & ~unlabelled
    dropped = unlabelled if missing in FILLING else unlabelled | incomplete
    gaps = MissingCounts(
        +Counter(dict(zip(names, absent.sum(axis=0).tolist(), strict=True))),
        int(incomplete.sum()),
        int(dropped.sum()),
        (table.start + np.flatnonzero(dropped)[:ROWS_LISTED]).tolist(),
    )
    kept = counted[:, 0] & ~dropped
    return (rows if kept.all() else rows[np.flatnonzero(kept)]), gaps
