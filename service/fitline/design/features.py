"""A table's feature columns as one matrix of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.cores import side_by_side
from fitline.errors import Refusal, listing
from fitline.tables.cells.categories import read_levels
from fitline.tables.cells.columns import Column, read_values
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

LevelNames = dict[int, tuple[str, ...]]  # By category, whose numbers are positions among these.
_LEAST_SHARED_ROWS = 200_000  # Shorter blocks are read side by side with each other.
_AS_GIVEN = attrgetter("takes_doubles_as_given")


@dataclass(slots=True)
class Features:
    x: Floats  # [rows, features]; NaN where there is no value.
    levels: LevelNames = field(default_factory=dict)
    unreadable: dict[int, Flags] = field(default_factory=dict)  # By feature, the cells that are.
    spellings: dict[int, dict[str, int]] = field(default_factory=dict)  # By category, with counts.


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
    """Read the columns at `positions`. `after_fit` is as in `read_values`."""
    if after_fit and after_fit.na_values is not None:
        columns = [column.with_na_values(after_fit.na_values) for column in columns]
    matrix = table.cells
    if not isinstance(matrix, tuple) and all(map(_AS_GIVEN, columns)):
        if positions == range(matrix.shape[1]):
            return Features(matrix)
        span = range(positions[0], positions[-1] + 1)
        if list(positions) == list(span):
            return Features(matrix[:, span.start : span.stop])
        return Features(matrix[:, positions])
    return _read_columns(table, positions, columns, after_fit)


def _read_columns(
    table: Table, positions: Sequence[int], columns: Sequence[Column], after_fit: ReadOptions | None
) -> Features:
    every, rows = table.columns(), len(table)
    by_column, to_read = np.empty((len(columns), rows)), []
    for at, column in enumerate(columns):
        cells = every[positions[at]]
        if type(cells) is np.ndarray and column.takes_doubles_as_given:
            by_column[at] = cells
        else:
            to_read.append(at)

    def read(at: int) -> tuple[tuple[str, ...], dict[str, int]] | Flags | None:
        cells, column = every[positions[at]], columns[at]
        if column.kind == "category":
            by_column[at], levels, spellings = read_levels(cells, column)
            return levels, spellings
        by_column[at], unreadable = read_values(cells, column, after_fit, table.decimal)
        return unreadable

    features = Features(by_column.T)
    each = side_by_side if rows > _LEAST_SHARED_ROWS else map
    for at, found in zip(to_read, each(read, to_read), strict=True):
        if isinstance(found, tuple):
            features.levels[at], features.spellings[at] = found
        elif found is not None:
            features.unreadable[at] = found
    return features
