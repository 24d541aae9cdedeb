"""The user's table, written back with more columns."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Literal

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.cells.arrays import series_of, text_of
from fitline.tables.cells.missing import is_blank
from fitline.tables.cells.numbers import read_numbers
from fitline.tables.table import DecimalMark, Table

Format = Literal["csv", "parquet", "arrow", "arrows"]
Extended = tuple[Table, dict[str, Floats]]
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"


def write_table(blocks: Iterable[Extended], form: Format, file: IO[bytes]) -> None:
    """Write the blocks as one table. They are read twice: a column's type depends on all of it."""
    if form == "csv":
        for number, frame in enumerate(_frames(blocks, typed=False)):
            if number == 0:
                header = _defused(pl.Series(frame.columns)).to_frame().transpose()
                file.write(header.write_csv(include_header=False).encode())
            file.write(_defused_frame(frame).write_csv(include_header=False).encode())
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    writers = {"parquet": pq.ParquetWriter, "arrow": pa.ipc.new_file, "arrows": pa.ipc.new_stream}
    tables = (frame.to_arrow() for frame in _frames(blocks, typed=True))
    first = next(tables)
    with writers[form](file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _defused_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its text defused, all columns in one go: each go has a fixed cost."""
    columns = {column.name: column for column in frame}
    names = [
        name
        for name, dtype in frame.schema.items()
        if not (dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Boolean))
    ]
    if names:
        text = _defused(pl.concat([text_of(columns[name]) for name in names], rechunk=True))
        for at, name in enumerate(names):
            columns[name] = text.slice(at * frame.height, frame.height)
    return pl.DataFrame(columns)


def _defused(text: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running a cell; -5 needs none."""
    risky = np.flatnonzero(text.str.contains(_FORMULA).fill_null(False).to_numpy())
    if not len(risky):
        return text
    cells = text.gather(risky)
    words = ~np.isfinite(read_numbers(cells, "."))
    words[words] = ~np.isfinite(read_numbers(cells.filter(words), ","))
    return text.clone().scatter(risky[words], "'" + cells.filter(words)) if words.any() else text


def _frames(blocks: Iterable[Extended], typed: bool) -> Iterator[pl.DataFrame]:
    types: dict[str, set[pl.DataType]] = {}
    for table, added in blocks:
        for name, column in _columns(table, added).items():
            column = _numeric(column, table) if typed and table.textual else column
            seen = types.setdefault(name, set())
            if column.null_count() < len(column) or not table.textual:
                seen.add(column.dtype)
    common = {name: _common(types[name]) for name in sorted(types, key=added.__contains__)}
    for table, added in blocks:
        columns = _columns(table, added)
        absent = pl.Series(values=[None]).new_from_index(0, len(table))
        yield pl.DataFrame(
            {name: _cast(columns.get(name, absent), dtype, table) for name, dtype in common.items()}
        )


def _columns(table: Table, added: dict[str, Floats]) -> dict[str, pl.Series]:
    columns = {}
    for position, name in enumerate(table.names):
        while name in columns or name in added:
            name += "_input"
        columns[name] = table.column(position)
    return {name: series_of(cells) for name, cells in (columns | added).items()}


def _numeric(column: pl.Series, table: Table) -> pl.Series:
    """The numbers that a text column holds, unless that would lose something: 007 is a code."""
    if (
        column.dtype != pl.String
        or column.str.contains(r"(?i)^\s*(?:0[0-9]|[0-9]{19}|true|false)").any()
    ):
        return column
    blank = is_blank(column)
    whole = column.cast(pl.Int64, strict=False)
    if whole.null_count() == blank.sum():
        return whole
    values = read_numbers(column, "," if table.decimal is DecimalMark.COMMA else ".")
    return pl.Series(values, nan_to_null=True) if (np.isnan(values) == blank).all() else column


def _common(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    return pl.Float64() if types and all(dtype.is_numeric() for dtype in types) else pl.String()


def _cast(column: pl.Series, dtype: pl.DataType, table: Table) -> pl.Series:
    if column.dtype == dtype:
        return column
    return (_numeric(column, table) if dtype.is_numeric() else column).cast(dtype)
