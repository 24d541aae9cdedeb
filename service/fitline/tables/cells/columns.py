"""How a column's cells become numbers: decided once, by a survey, then replayed."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.tables.cells.dates import days_of, read_days, read_hours, read_iso
from fitline.tables.cells.numbers import is_blank, read_numbers
from fitline.tables.table import Cells, spell

Kind = Literal["number", "date", "time", "category"]
Style = Literal[".", ",", "dmy", "mdy", "clock"]
LevelCase = Literal["fold"]  # Which spellings of a level are one; see `levels.level_key`.
STYLES: dict[Kind, tuple[Style, ...]] = {
    "number": (".", ","),
    "date": ("dmy", "mdy"),
    "time": ("clock",),
}


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind = "number"
    style: Style | None = None  # None while no cell has told the styles of its kind apart.
    unit: str = ""  # Written beside each number.
    grouped: bool = False  # Some numbers had thousands marks.
    level_case: LevelCase = "fold"

    @property
    def measure(self) -> str:
        """What one step of the column's number means."""
        fixed = {"date": "days since 1970-01-01 UTC", "time": "hours"}
        return fixed.get(self.kind, self.unit)


def native(cells: Cells) -> tuple[Kind, Floats] | None:
    """The kind and values of cells that came with a type, or as ISO dates, which is as good."""
    if isinstance(cells, np.ndarray):
        return "number", cells
    dtype = cells.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return "number", cells.cast(pl.Float64).to_numpy()
    if dtype in (pl.Date, pl.Datetime):
        return "date", days_of(cells)
    if dtype in (pl.Time, pl.Duration):
        return "time", cells.cast(pl.Duration("ns")).to_physical().to_numpy() / 3600e9
    if dtype == pl.String and (days := read_iso(cells)) is not None:
        return "date", days
    return None


def text_of(cells: Cells) -> pl.Series:
    series = pl.Series(cells, nan_to_null=True) if isinstance(cells, np.ndarray) else cells
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration):
        return pl.Series(values=list(map(spell, series.to_list())), dtype=pl.String)
    return series.cast(pl.String)


def read_as(text: pl.Series, style: Style, unit: str = "") -> Floats:
    if style in STYLES["number"]:
        return read_numbers(text, style, unit)
    return read_hours(text) if style == "clock" else read_days(text, style)


def read_values(
    cells: Cells, column: Column, lenient: bool = False, file_decimal: str | None = None
) -> tuple[Floats, Flags | None]:
    """The column's numbers, with NaN for none, and the cells that held something else.

    With no settled style a cell must read the same in every style. `lenient` is for rows sent to
    a fitted model: it is enough that only one style reads a cell, and numbers may be in any style.
    """
    if typed := native(cells):
        kind, values = typed
        if kind == column.kind:
            return values, None
        return np.full(len(values), np.nan), ~np.isnan(values)
    text, styles = text_of(cells), STYLES[column.kind]
    if column.style and not (lenient and column.kind == "number"):
        styles = (column.style,)
    values = read_as(text, styles[0], column.unit)
    pointed = lenient and column.kind == "number" and file_decimal == "."
    if len(styles) == 2 and not (pointed and np.isnan(values).sum() == text.null_count()):
        first, second = values, read_as(text, styles[1], column.unit)
        values = np.where(first == second, first, np.nan)
        if lenient:
            choice = _choice(first, second, column, file_decimal)
            values = np.where(np.isnan(values), choice, values)
            values = np.where(np.isnan(first), second, np.where(np.isnan(second), first, values))
    unread = np.isnan(values)
    if unread.any():
        unread[unread] = ~is_blank(text.filter(unread))
    return values, unread if unread.any() else None


def _choice(
    first: Floats, second: Floats, column: Column, file_decimal: str | None
) -> Floats | float:
    """For cells that both styles read, but differently; NaN where nothing tells."""
    first_fails, second_fails = np.isnan(first), np.isnan(second)
    only_first, only_second = (second_fails > first_fails).any(), (first_fails > second_fails).any()
    if only_first != only_second:
        return first if only_first else second
    if column.kind == "date":
        return np.nan
    if file_decimal in (".", ","):
        return first if file_decimal == "." else second
    style = column.style or (None if file_decimal else ".")
    chosen, other = (first, second) if style == "." else (second, first)
    # The larger reading takes the mark for thousands, which the fit must have seen.
    plausible = column.grouped | (np.abs(chosen) < np.abs(other))
    return np.where(plausible, chosen, np.nan) if style else np.nan
