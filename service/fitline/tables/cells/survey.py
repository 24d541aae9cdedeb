"""What a column's cells look like. Surveys of blocks add up to that of the whole."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.tables.cells.arrays import Cells, text_of
from fitline.tables.cells.columns import STYLES, Column, Kind, Style, read_as, typed_values
from fitline.tables.cells.dates import count_compact, may_start_with_year, short_years
from fitline.tables.cells.missing import is_blank, trimmed, without_listed
from fitline.tables.cells.numbers import BARE, is_truth, shared_unit, units_in
from fitline.tables.table import DecimalMark, Table

# How any number, date or time can start. It spares most categories the readers' work.
_FIGURE_START = (
    r"(?i)^\(?(?:r|us|chf|usd|eur|gbp|q)?[-+−$€£¥₹.,(\s]*(?:[0-9０-９]|(?:true|false)\s*$|"
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*[0-9])"
)
ZERO_PADDED = r"^\s*0[0-9]{2,}\s*$"
NOT_DIGITS = 0  # Among a column's lengths: a cell that is more than a run of digits.
Example = tuple[str, str]  # A cell, and its place.


@dataclass(slots=True)
class Survey:
    filled: int = 0
    readable: Counter[Style] = field(default_factory=Counter)
    units: frozenset[str] = frozenset()
    ambiguous: dict[Kind, Example] = field(default_factory=dict)  # It reads in two ways.
    marks: frozenset[str] = frozenset()  # Which of "." and "," occur.
    words: frozenset[str] = frozenset()  # A few of the cells that are no numbers.
    variety: int = 0  # At least this many different numbers.
    year_first: bool = False  # Dates with short years may start with the year.
    short_years: frozenset[int] = frozenset()
    lengths: frozenset[int] = frozenset()  # Of the shortest and longest runs of digits.
    padded: int = 0  # Runs of three or more digits that start with 0.
    compact_dates: int = 0  # Numbers such as 20231105.
    truth: Example | None = None  # A true or a false.
    beyond_binary: bool = False  # There is a number other than 0 and 1.

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            filled=self.filled + other.filled,
            readable=self.readable + other.readable,
            units=self.units | other.units,
            ambiguous=other.ambiguous | self.ambiguous,
            marks=self.marks | other.marks,
            words=frozenset(sorted(self.words | other.words)[:3]),
            variety=max(self.variety, other.variety),
            year_first=self.year_first or other.year_first,
            short_years=self.short_years | other.short_years,
            lengths=self.lengths | other.lengths,
            padded=self.padded + other.padded,
            compact_dates=self.compact_dates + other.compact_dates,
            truth=self.truth or other.truth,
            beyond_binary=self.beyond_binary or other.beyond_binary,
        )

    @property
    def common_length(self) -> int:
        """The number of digits of every cell, or 0 if they are not all runs of one length."""
        return min(self.lengths) if len(self.lengths) == 1 else 0

    def best_style(self, kind: Kind) -> Style | None:
        """The style that reads more cells than the other of its kind, if one does."""
        first, last = STYLES[kind][0], STYLES[kind][-1]
        if self.readable[first] == self.readable[last]:
            return None
        return first if self.readable[first] > self.readable[last] else last


@np.errstate(invalid="ignore")
def survey(cells: Cells, table: Table, na_values: list[str] | None) -> Survey:
    cells = without_listed(cells, na_values)
    typed = typed_values(cells)
    if typed is None:
        return _survey_text(text_of(cells), table, na_values)
    kind, values = typed
    found = Survey(len(values) - int(np.count_nonzero(np.isnan(values))))
    styles = STYLES[kind]
    if kind == "number" and found.filled:
        if (np.abs(values - np.trunc(values)) > 0).any():
            styles = ("," if table.decimal is DecimalMark.COMMA else ".",)
            found.lengths, found.beyond_binary = frozenset([NOT_DIGITS]), True
        else:
            _note_whole_numbers(found, values)
        found.units = frozenset([BARE])
        if isinstance(cells, pl.Series) and cells.dtype == pl.Boolean:
            found.truth = _example(text_of(cells), table, ~np.isnan(values))
    found.readable.update(dict.fromkeys(styles, found.filled))
    return found


def _note_whole_numbers(found: Survey, values: Floats) -> None:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    found.beyond_binary = bool(low < 0 or high > 1)
    found.lengths = frozenset([NOT_DIGITS] if low < 0 else [len(f"{low:.0f}"), len(f"{high:.0f}")])
    found.compact_dates = count_compact(values, found.common_length)


def _survey_text(text: pl.Series, table: Table, na_values: list[str] | None) -> Survey:
    present = ~is_blank(text, na_values)
    figures = text.str.contains(_FIGURE_START).fill_null(False)
    words = frozenset(text.filter(~figures & pl.Series(present)).unique().head(3))
    found = Survey(int(np.count_nonzero(present)), words=words)
    if found.filled:
        found.lengths = frozenset([NOT_DIGITS])
    if not figures.any():
        return found
    found.marks = frozenset(mark for mark in ".," if text.str.contains(mark, literal=True).any())
    found.units = units_in(text)
    column = Column("", unit=shared_unit(found.units))
    for kind, styles in STYLES.items():
        readings = [read_as(text, style, column) for style in styles]
        for style, values in zip(styles, readings, strict=True):
            found.readable[style] = int(np.count_nonzero(~np.isnan(values)))
        if example := _example(text, table, np.abs(readings[0] - readings[-1]) > 0):
            found.ambiguous[kind] = example
        if kind == "number":
            _note_numbers(found, text, np.fmin(*readings), present)
            found.truth = _example(text, table, is_truth(text))
        if kind == "date" and any(found.readable[style] for style in styles):
            found.short_years = short_years(text)
            if may_start_with_year(text) and (example := _example(text, table, present)):
                found.year_first, found.ambiguous[kind] = True, example
        if any(found.readable[style] == found.filled for style in styles):
            break
    return found


def _note_numbers(found: Survey, text: pl.Series, values: Floats, present: Flags) -> None:
    numbers = ~np.isnan(values)
    found.variety = text.filter(numbers).n_unique()
    found.beyond_binary = bool((numbers & (values != 0) & (values != 1)).any())
    cells = trimmed(text.filter(present)).str.replace(r"\.0$", "")
    if cells.str.contains(r"^[0-9]+$").all():
        found.lengths = frozenset(cells.str.len_bytes().unique())
        found.padded = int(cells.str.contains(ZERO_PADDED).sum())
        found.compact_dates = count_compact(values, found.common_length)


def _example(text: pl.Series, table: Table, among: Flags) -> Example | None:
    """The first of the cells that are marked, if any is."""
    row = int(np.argmax(among))
    return (text[row], table.place(row)) if among[row] else None
