"""Frames as Arrow streams, which keep dates, categories, missing values and long integers."""

from collections.abc import Callable
from typing import IO, Any

import pyarrow as pa

from fitline.client.errors import invalid_argument
from fitline.client.values import is_instance, plain

_BATCH_BYTES = 16 << 20  # The server holds one batch at a time.


def to_arrow(frame: Any, is_wanted: Callable[[str], bool]) -> Any:
    """Convert a frame or a series. `is_wanted` picks the levels of a pandas index, by name."""
    if isinstance(frame, pa.Table):
        return frame
    if is_instance(frame, "pandas", "Series") or is_instance(frame, "polars", "Series"):
        frame = frame.to_frame()
    if is_instance(frame, "pandas", "DataFrame"):
        return _from_pandas(frame, is_wanted)
    frame = frame.lazy().collect()
    return pa.Table.from_arrays(list(map(_polars_column, frame.get_columns())), frame.columns)


def with_column(table: Any, name: str, values: Any) -> Any:
    """Add the target's values to a table, in the order of its rows."""
    if name in table.column_names:
        raise invalid_argument(
            f"The frame already has a column {name!r}. Leave out `y` and give target={name!r}."
        )
    if is_instance(values, "pandas", "Series"):
        column = _pandas_column(values)
    else:
        cells = plain(values)
        if not isinstance(cells, list) or any(isinstance(cell, list) for cell in cells):
            raise invalid_argument("`y` must be flat, with one value for each row.")
        column = _from_cells(cells)
    if len(column) != table.num_rows:
        raise invalid_argument(
            f"The frame has {table.num_rows} rows but `y` has {len(column)} values. "
            "Give one for each row."
        )
    return table.append_column(name, column)


def write_stream(table: Any, file: IO[bytes]) -> None:
    rows = max(1, table.num_rows * _BATCH_BYTES // max(table.nbytes, 1))
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)


def _polars_column(column: Any) -> Any:
    if str(column.dtype) in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
        return _from_cells(plain(column.to_list()))
    return column.to_arrow()


def _from_pandas(frame: Any, is_wanted: Callable[[str], bool]) -> Any:
    names = [str(name) for name in frame.columns]
    columns = [_pandas_column(column) for _, column in frame.items()]
    for position, name in enumerate(frame.index.names):
        if name is not None and str(name) not in names and is_wanted(str(name)):
            names.append(str(name))
            columns.append(_pandas_column(frame.index.get_level_values(position).to_series()))
    return pa.Table.from_arrays(columns, names)


def _pandas_column(column: Any) -> Any:
    if is_instance(column.dtype, "pandas", "SparseDtype"):
        column = column.sparse.to_dense()
    if is_instance(column.dtype, "pandas", "CategoricalDtype"):
        codes = column.cat.codes.to_numpy()
        levels = _from_cells(plain(column.cat.categories))
        return pa.DictionaryArray.from_arrays(
            codes, levels, mask=codes < 0, ordered=column.cat.ordered
        )
    if column.dtype == object or is_instance(column.dtype, "pandas", "IntervalDtype"):
        return _from_cells(plain(column.tolist()))
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException:
        raise invalid_argument(
            f"Column {column.name!r} has the type {column.dtype}, which cannot be sent. "
            "Convert it, or drop it."
        ) from None


def _from_cells(cells: list[Any]) -> Any:
    """Make a column of JSON values: typed if they are of one kind, else as a file's text."""
    try:
        return pa.array(cells)
    except pa.ArrowException:
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
