"""A block of labelled rows, read as its schema says but not yet checked."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.features import Features, aligned, read_features
from fitline.design.schema import Schema
from fitline.tables.cells.arrays import Cells
from fitline.tables.cells.categories import read_levels
from fitline.tables.cells.columns import Column, read_values
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

_STACKED_ROWS = 64


@dataclass(slots=True)
class Labelled:
    """Its columns are numbered: the schema's inputs, then the target, then any weight."""

    schema: Schema
    table: Table
    columns: list[Column]
    positions: list[int | str]  # Of each column in the table, or its key among `Table.labels`.
    features: Features
    y: Floats
    weights: Floats | None
    unreadable: dict[int, Flags]
    is_after_fit: bool  # Whether the rows were sent to a model that is fitted already.
    target_levels: tuple[str, ...] = ()  # If the target is a category, `y` has positions in these.

    @property
    def target_at(self) -> int:
        return int(self.features.x.shape[1])

    def cells(self, at: int) -> Cells:
        return _cells(self.table, self.positions[at])

    def values(self, at: int) -> Floats:
        """The numbers of a feature or of the target."""
        return self.y if at == self.target_at else self.features.x[:, at]

    def weighed(self, values: Floats) -> Floats:
        """Some values by row, less the rows of weight 0: those must have no say in anything."""
        return values if self.weights is None or self.weights.all() else values[self.weights != 0]

    def numbers(self) -> list[int]:
        """The features, and the target, that are numbers."""
        measured = self.columns[: self.target_at + 1]
        return [at for at, column in enumerate(measured) if column.kind == "number"]

    def place(self, row: int, at: int) -> str:
        key = self.positions[at]
        return self.table.place(row, f"/{key}" if isinstance(key, str) else None)


def read_labelled(table: Table, schema: Schema, after_fit: ReadOptions | None) -> Labelled:
    names = tuple(column.name for column in schema.inputs)
    if after_fit is None:
        found = table.find(names)
    else:
        table, in_order = aligned(table, names, schema.target.name)
        found = list(in_order)
    features = read_features(table, found, schema.inputs, after_fit)
    positions: list[int | str] = [*found]
    columns, unreadable, labels = list(schema.inputs), dict(features.unreadable), {}
    levels: tuple[str, ...] = ()
    for key, column in _label_columns(table, schema).items():
        positions.append(key if table.labels else table.find([column.name], names)[0])
        replayed = column.with_na_values(after_fit.na_values) if after_fit else column
        cells = _cells(table, positions[-1])
        if column.kind == "category":
            labels[key], levels, _ = read_levels(cells, replayed)
        else:
            labels[key], odd = read_values(cells, replayed, after_fit, table.decimal)
            if odd is not None:
                unreadable[len(columns)] = odd
        columns.append(column)
    y, weights = labels["y"], labels.get("sample_weight")
    is_after_fit = after_fit is not None
    return Labelled(
        schema, table, columns, positions, features, y, weights, unreadable, is_after_fit, levels
    )


def _label_columns(table: Table, schema: Schema) -> dict[str, Column]:
    """The target and any weight. Arrays bring their own weights, or none."""
    if "sample_weight" in table.labels:
        return {"y": schema.target, "sample_weight": schema.weight or Column("sample_weight")}
    if schema.weight and not table.labels:
        return {"y": schema.target, "sample_weight": schema.weight}
    return {"y": schema.target}


def _cells(table: Table, position: int | str) -> Cells:
    return table.labels[position] if isinstance(position, str) else table.column(position)


def column_ends(x: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value, missing ones aside."""
    if not x.flags.c_contiguous or len(x) < 4 * _STACKED_ROWS or x.shape[1] == 1:
        return np.fmin.reduce(x), np.fmax.reduce(x)
    # numpy is several times slower along short rows, so many are laid end to end first.
    whole = len(x) - len(x) % _STACKED_ROWS
    stacked = x[:whole].reshape(-1, _STACKED_ROWS * x.shape[1])
    low, high = (
        end.reduce(np.concatenate([end.reduce(stacked).reshape(_STACKED_ROWS, -1), x[whole:]]))
        for end in (np.fmin, np.fmax)
    )
    return low, high
