"""A table's feature columns as one matrix of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.errors import Refusal, listing
from fitline.tables.cells.columns import Column, read_values
from fitline.tables.cells.levels import read_levels
from fitline.tables.cells.survey import chosen_style
from fitline.tables.options import ReadOptions
from fitline.tables.table import Cells, Table

_KIND = attrgetter("kind")
Levels = dict[int, tuple[str, ...]]  # By feature; such a feature's numbers are level positions.


@dataclass(slots=True)
class Features:
    x: Floats  # [rows, features]; NaN where there is no value.
    levels: Levels = field(default_factory=dict)
    unreadable: dict[int, Flags] = field(default_factory=dict)  # Cells that could not be read.


def aligned(table: Table, names: tuple[str, ...], target: str) -> tuple[Table, Sequence[int]]:
    """Rows sent to a fitted model, and where they have each of its features."""
    width = len(names)
    if table.names == names:
        return table, range(width)
    if table.named or (table.pointer is None and set(names) <= set(table.names)):
        return table, table.find(names, [target])
    if table.flat and len(table) == width > 1:
        return table.as_row(), range(width)
    if len(table.names) != width:
        came = f"a flat list of {len(table)}" if table.flat else f"rows of {len(table.names)}"
        raise Refusal(
            "wrong_width",
            f"The model takes {width} values in each row ({listing(names)}) but got {came}. "
            "Send those values in that order, or name the columns.",
        )
    return table, range(width)


def read_features(
    table: Table, positions: Sequence[int], columns: Sequence[Column], after_fit: ReadOptions | None
) -> Features:
    """`after_fit` is for rows sent to a fitted model, which may spell numbers in their own way."""
    matrix = table.cells
    if not isinstance(matrix, tuple) and set(map(_KIND, columns)) == {"number"}:
        span = range(positions[0], positions[-1] + 1)
        if positions == span or positions == list(span):
            return Features(matrix[:, span.start : span.stop])
        return Features(matrix[:, positions])
    features = Features(np.empty((len(table), len(columns)), order="F"))
    for at, (position, column) in enumerate(zip(positions, columns, strict=True)):
        if column.kind == "category":
            features.x[:, at], features.levels[at] = read_levels(table.column(position))
            continue
        features.x[:, at], unreadable = read_column(
            table, table.column(position), column, after_fit
        )
        if unreadable is not None:
            features.unreadable[at] = unreadable
    return features


def read_column(
    table: Table, cells: Cells, column: Column, after_fit: ReadOptions | None
) -> tuple[Floats, Flags | None]:
    if after_fit is None:
        return read_values(cells, column)
    if style := chosen_style(column.kind, after_fit):
        return read_values(cells, replace(column, style=style))
    return read_values(cells, column, lenient=True, file_decimal=table.decimal)
