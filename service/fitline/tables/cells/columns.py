"""How a column's cells become numbers: decided once, at fit, then replayed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.tables.cells.arrays import Cells, text_of
from fitline.tables.cells.dates import (
    CENTURY_START,
    compact_days,
    days_of,
    hours_of,
    read_days,
    read_hours,
    read_iso,
)
from fitline.tables.cells.missing import is_blank, listed_numbers, without_listed
from fitline.tables.cells.numbers import bare_percentages, read_numbers
from fitline.tables.options import ReadOptions
from fitline.tables.table import DecimalMark

Kind = Literal["number", "date", "time", "category"]
Style = Literal[".", ",", "dmy", "mdy", "clock"]
LevelCase = Literal["fold", "words", "keep"]  # Which spellings are one level: `levels.level_key`.
STYLES: dict[Kind, tuple[Style, ...]] = {
    "number": (".", ","),
    "date": ("dmy", "mdy"),
    "time": ("clock",),
}


@dataclass(frozen=True)
class Column:
    """All that a fit settled about a column. The defaults are those of a model that lacks them."""

    name: str
    kind: Kind = "number"
    style: Style | None = None  # None while no cell has told the styles of its kind apart.
    unit: str = ""  # Written beside each number.
    grouped: bool = False  # Some numbers had thousands marks.
    level_case: LevelCase = "fold"
    na_values: tuple[str, ...] | None = None  # The user's, in place of the usual words.
    missing_codes: tuple[float, ...] = ()  # Numbers that mean "missing", found or listed.
    declared: bool = False  # A category by the word of the user or the file, so NA is a level.
    code_digits: int = 0  # Levels are codes of this many digits: 1730 means 01730.
    compact: bool = False  # Dates were written as numbers, such as 20231105.
    century_start: int = CENTURY_START  # The earliest year that two digits can mean.
    percent_range: tuple[float, float] | None = None  # It tells a bare 0.12 from a bare 12.
    order: tuple[str, ...] = ()  # Of the levels, if it is not that of their names.
    reference: str | None = None  # The level that comes before all others.

    @property
    def measure(self) -> str:
        """What one step of the column's number means."""
        fixed = {"date": "days since 1970-01-01 UTC", "time": "hours"}
        return fixed.get(self.kind, self.unit)

    @cached_property
    def takes_doubles_as_given(self) -> bool:
        return self.kind == "number" and not (self.missing_codes or self.percent_range)

    def with_na_values(self, na_values: list[str] | None) -> "Column":
        """The column, with the user's list, if there is one, in place of its words and codes."""
        if na_values is None:
            return self
        codes = listed_numbers(na_values) if self.kind == "number" else ()
        return replace(self, na_values=tuple(na_values), missing_codes=codes)


def chosen_style(kind: Kind, options: ReadOptions) -> Style | None:
    """The style that the user's options name for columns of this kind."""
    if kind == "date" and options.day_first is not None:
        return "dmy" if options.day_first else "mdy"
    return options.decimal if kind == "number" else None


def typed_values(cells: Cells) -> tuple[Kind, Floats] | None:
    """The kind and values of cells that came with a type, or as ISO dates, which is as good."""
    if isinstance(cells, np.ndarray):
        return "number", cells
    dtype = cells.dtype
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return "number", cells.cast(pl.Float64).to_numpy()
    if dtype in (pl.Date, pl.Datetime):
        return "date", days_of(cells)
    if dtype in (pl.Time, pl.Duration):
        return "time", hours_of(cells)
    if dtype == pl.String and (days := read_iso(cells)) is not None:
        return "date", days
    return None


def read_as(text: pl.Series, style: Style, column: Column) -> Floats:
    """The cells in one style, with NaN for those that it does not fit."""
    if style in STYLES["number"]:
        return read_numbers(text, style, column.unit)
    if style == "clock":
        return read_hours(text)
    days = read_days(text, style, column.century_start)
    if column.compact:
        return np.where(np.isnan(days), compact_days(read_numbers(text, ".")), days)
    return days


def read_values(
    cells: Cells,
    column: Column,
    after_fit: ReadOptions | None = None,
    file_mark: DecimalMark = DecimalMark.UNSEEN,
) -> tuple[Floats, Flags | None]:
    """The column's numbers, with NaN for none; and the unreadable cells, if there are any.

    `after_fit` holds the options of a request that sends rows to a fitted model.
    """
    cells = without_listed(cells, column.na_values)
    if typed := typed_values(cells):
        kind, values = typed
        if kind == column.kind and not (column.missing_codes or column.percent_range):
            return values, None
        empty = np.isnan(values)
        if kind == "number" and column.compact:
            values = compact_days(values)
        elif kind != column.kind:
            values = np.full(len(values), np.nan)
    else:
        text = text_of(cells)
        values = _read_text(text, column, after_fit, file_mark)
        if (empty := np.isnan(values)).any():
            empty[empty] = is_blank(text.filter(empty), column.na_values)
    if column.missing_codes:
        empty |= np.isin(values, column.missing_codes)
        values = np.where(empty, np.nan, values)
    if column.percent_range and after_fit:
        bare = ~text_of(cells).str.contains("%", literal=True).fill_null(True).to_numpy()
        values = values.copy()
        values[bare] = bare_percentages(values[bare], column.percent_range)
    unreadable = np.isnan(values) & ~empty
    return values, unreadable if unreadable.any() else None


def _read_text(
    text: pl.Series, column: Column, after_fit: ReadOptions | None, file_mark: DecimalMark
) -> Floats:
    """At fit, cells follow the column's style. After it, numbers may have a style of their own."""
    if after_fit and (chosen := chosen_style(column.kind, after_fit)):
        return read_as(text, chosen, column)
    styles = STYLES[column.kind]
    own_style = after_fit is not None and column.kind == "number"
    if len(styles) == 1 or (column.style and not own_style):
        return read_as(text, column.style or styles[0], column)
    first = read_as(text, styles[0], column)
    if column.kind == "number" and np.isnan(first).sum() == text.null_count():
        pointed = own_style and file_mark is DecimalMark.POINT
        if pointed or not text.str.contains(r"[.,][0-9]{3}\b").any():
            return first
    second = read_as(text, styles[1], column)
    agreed = np.where(first == second, first, np.nan)
    if after_fit is None:
        return agreed
    both = np.where(np.isnan(agreed), _likelier(first, second, column, file_mark), agreed)
    return np.where(np.isnan(first), second, np.where(np.isnan(second), first, both))


def _likelier(
    first: Floats, second: Floats, column: Column, file_mark: DecimalMark
) -> Floats | float:
    """The reading of cells that both styles read, but differently; NaN where nothing tells."""
    first_fails, second_fails = np.isnan(first), np.isnan(second)
    only_first = (second_fails & ~first_fails).any()
    only_second = (first_fails & ~second_fails).any()
    if only_first != only_second:
        return first if only_first else second
    if column.kind == "date":
        return np.nan
    if file_mark is DecimalMark.POINT:
        return first
    if file_mark is DecimalMark.COMMA:
        return second
    if file_mark is DecimalMark.AMBIGUOUS and column.style is None:
        return np.nan
    chosen, other = (second, first) if column.style == "," else (first, second)
    # The larger reading takes the mark for thousands, which the fit must have seen.
    return np.where(column.grouped | (np.abs(chosen) < np.abs(other)), chosen, np.nan)
