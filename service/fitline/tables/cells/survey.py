"""What a column holds, judged from its cells. Surveys of blocks add up to that of the whole."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.errors import Misread, quote
from fitline.tables.cells.columns import STYLES, Column, Kind, Style, native, read_as, text_of
from fitline.tables.cells.dates import may_start_with_year
from fitline.tables.cells.numbers import is_blank, shared_unit
from fitline.tables.options import ReadOptions
from fitline.tables.table import Cells, Table

# How any number, date or time can start. It spares most categories the readers' work.
_FIGURE_START = (
    r"(?i)^(?:r|us|chf|usd|eur|gbp|q)?[-+−$€£¥₹.,\s]*(?:[0-9]|(?:true|false)\s*$|"
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*[0-9])"
)


@dataclass(slots=True)
class Survey:
    filled: int = 0
    readable: Counter[Style] = field(default_factory=Counter)
    unit: str = ""
    doubts: dict[Kind, tuple[str, str]] = field(default_factory=dict)  # A two-way cell, its place.
    marks: frozenset[str] = frozenset()  # Which of "." and "," occur.
    words: frozenset[str] = frozenset()  # A few of the cells that are no numbers.
    variety: int = 0  # At least this many different numbers.
    year_first: bool = False  # Dates with short years may start with the year.

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.filled + other.filled,
            self.readable + other.readable,
            self.unit or other.unit,
            other.doubts | self.doubts,
            self.marks | other.marks,
            frozenset(sorted(self.words | other.words)[:3]),
            max(self.variety, other.variety),
            self.year_first or other.year_first,
        )

    def leader(self, kind: Kind) -> Style | None:
        """The style that reads more cells than the other of its kind, if one does."""
        first, *_, last = STYLES[kind] * 2
        if self.readable[first] == self.readable[last]:
            return None
        return first if self.readable[first] > self.readable[last] else last


@np.errstate(invalid="ignore")
def survey(cells: Cells, table: Table) -> Survey:
    if typed := native(cells):
        kind, values = typed
        filled = len(values) - int(np.count_nonzero(np.isnan(values)))
        fractions = kind == "number" and (np.abs(values - np.trunc(values)) > 0).any()
        mark: Style = "," if table.decimal == "," else "."
        styles = (mark,) if fractions else STYLES[kind]
        return Survey(filled, readable=Counter(dict.fromkeys(styles, filled)))
    text = text_of(cells)
    figures, present = text.str.contains(_FIGURE_START).fill_null(False), ~is_blank(text)
    filled = int(np.count_nonzero(present))
    found = Survey(
        filled, words=frozenset(text.filter(~figures & pl.Series(present)).unique().head(3))
    )
    if not figures.any():
        return found
    found.marks = frozenset(mark for mark in ".," if text.str.contains(mark, literal=True).any())
    found.unit = shared_unit(text)
    for kind, styles in STYLES.items():
        readings = [read_as(text, style, found.unit) for style in styles]
        for style, values in zip(styles, readings, strict=True):
            found.readable[style] = int(np.count_nonzero(~np.isnan(values)))
        for row in np.flatnonzero(np.abs(readings[0] - readings[-1]) > 0)[:1].tolist():
            found.doubts[kind] = (text[row], table.place(row))
        if kind == "number":
            found.variety = text.filter(~np.isnan(np.fmin(*readings))).n_unique()
        if kind == "date" and found.readable["dmy"] and may_start_with_year(text):
            row = int(np.argmax(present))
            found.year_first, found.doubts[kind] = True, (text[row], table.place(row))
        if any(found.readable[style] == filled for style in styles):
            break
    return found


def infer_column(
    name: str, found: Survey, options: ReadOptions, file_decimal: str | None
) -> Column:
    """The column that a survey shows. Cells that are not of its kind are strays."""
    count = {kind: max(found.readable[style] for style in STYLES[kind]) for kind in STYLES}
    kind = max(count, key=count.__getitem__)
    # Many different numbers beside a word or two, such as "<5", are numbers however few.
    flagged = found.variety >= 3 > len(found.words) > 0 and count["number"] >= 3
    if 2 * count[kind] < found.filled and not flagged:
        return Column(name, "category")
    style = chosen_style(kind, options) or (None if found.year_first else found.leader(kind))
    if style is None and kind in found.doubts:
        style = _break_tie(name, kind, found, file_decimal)
    if kind != "number":
        return Column(name, kind, style)
    return Column(name, kind, style, found.unit, grouped=bool(style and found.marks - {style}))


def chosen_style(kind: Kind, options: ReadOptions) -> Style | None:
    if kind == "date" and options.day_first is not None:
        return "dmy" if options.day_first else "mdy"
    return options.decimal if kind == "number" else None


def _break_tie(name: str, kind: Kind, found: Survey, file_decimal: str | None) -> Style:
    cell, place = found.doubts[kind]
    if kind == "number":
        if file_decimal == ",":
            return ","
        customary = found.unit in ("$", "£", "¥") if "," in cell else found.unit != "€"
        if file_decimal == "." or (file_decimal is None and customary):
            return "."
    either, remedy = {
        "number": ("a decimal or a thousands mark", "decimal=. or decimal=,"),
        "date": ("the day or the month first", "day_first=true or day_first=false"),
    }[kind]
    if found.year_first:
        either, remedy = (
            "the year first or last",
            f"years of four digits, or if it is last, {remedy},",
        )
    raise Misread(
        f"ambiguous_{kind}",
        f"Column {quote(name)} has {quote(cell)} in {place}, which could have {either}, "
        f"and no other cell tells which. Pass {remedy} to settle it.",
        {"column": name},
    )
