"""The table in a workbook, whichever format its sheets come in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import Refusal, listing, quote, suggestion
from fitline.tables.cells.arrays import Cells, cells_of, spell
from fitline.tables.formats.header import SAMPLE_ROWS, find_header, no_rows
from fitline.tables.names import match_key
from fitline.tables.options import Reading
from fitline.tables.streams import limit_buffer
from fitline.tables.table import Table

CELL_BYTES = 32  # What a cell of a sheet's rectangle costs in memory, filled or not.


@dataclass(frozen=True, slots=True)
class Sheet:
    rows: dict[int, list[Any]]  # Those that hold something, by number. An empty cell is None or "".
    merged: list[tuple[int, range]]  # A column, and the rows that one cell of it spans.


def wanted_sheets(names: Sequence[str], reading: Reading) -> list[str]:
    wanted = reading.options.sheet
    if wanted is None:
        return list(names)
    if found := [name for name in names if match_key(name) == match_key(wanted)]:
        return found
    raise Refusal(
        "unknown_sheet",
        f"There is no sheet {quote(wanted)}.{suggestion(wanted, names)} "
        f"The sheets are {listing(names)}.",
    )


def read_sheets(sheets: dict[str, Sheet], reading: Reading) -> Iterator[Table]:
    """The sheet with the most of the expected columns, then the one that is a table at all."""
    tables = {}
    for name, sheet in sheets.items():
        _fill_merged(sheet, reading)
        rows = {at: row for at, row in sheet.rows.items() if at > reading.options.skip_rows}
        if rows and len(table := _table(rows, reading)):
            tables[name] = table
    if not tables:
        raise no_rows()
    wanted = set(map(match_key, reading.expected))
    merit = {
        name: (len(wanted.intersection(map(match_key, table.names))), len(table.names) > 1)
        for name, table in tables.items()
    }
    best = [name for name in tables if merit[name] == max(merit.values())]
    if len(best) > 1:
        raise Refusal(
            "ambiguous_sheet",
            f"The sheets {listing(best)} could each be the data. Choose one with sheet=NAME.",
        )
    yield tables[best[0]]


def _fill_merged(sheet: Sheet, reading: Reading) -> None:
    """A cell merged downwards is a value of each of its rows. One merged across is a heading."""
    cells = sum(len(span) for _, span in sheet.merged)
    limit_buffer(reading.meter, cells * CELL_BYTES, "the merged cells of a sheet")
    for column, span in sheet.merged:
        top = sheet.rows.get(span.start, [])
        if 0 <= column < len(top):
            for row in filter(None, map(sheet.rows.get, span)):
                row[column] = top[column]


def _table(numbered: dict[int, list[Any]], reading: Reading) -> Table:
    rows = list(numbered.values())
    sample = [[spell(cell) or "" for cell in row] for row in rows[:SAMPLE_ROWS]]
    header = find_header(sample, reading)
    lines = list(numbered)[header.first_row :]
    if lines and reading.aligned:
        lines = list(range(lines[0], lines[-1] + 1))
    empty = [None] * len(rows[0])
    body = [numbered.get(line, empty) for line in lines]
    cells = tuple(_column(list(map(itemgetter(at), body))) for at in range(len(header.names)))
    return Table(
        header.names, cells, header.named, lines=np.array(lines, np.intp), notices=header.notices
    )


def _column(values: list[Any]) -> Cells:
    """A workbook has one type of number, but 42 should come back as 42."""
    kinds = set(map(type, values))
    if str in kinds and "" in values:
        values = [None if value == "" else value for value in values]
        kinds = set(map(type, values))
    cells = cells_of(values, kinds)
    if not isinstance(cells, np.ndarray):
        return cells
    whole = (cells == np.trunc(cells.clip(-1e15, 1e15))) | np.isnan(cells)
    return pl.Series(cells, nan_to_null=True).cast(pl.Int64) if whole.all() else cells
