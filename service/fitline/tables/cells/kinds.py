"""Which kind a column is, and in which style it is written, judged from its survey."""

import re

from fitline.errors import Misread, quote
from fitline.tables.cells.columns import STYLES, Column, Kind, Style, chosen_style
from fitline.tables.cells.dates import CENTURY_START, century_start
from fitline.tables.cells.numbers import shared_unit
from fitline.tables.cells.survey import Survey
from fitline.tables.options import ReadOptions
from fitline.tables.table import DecimalMark

_NAMED_FOR_TIME = re.compile(
    r"(?i)time|date|datum|period|year|month|(?<!holi)day|hour|yyyy|hhmm|^(?:doy|ym)$"
)
_NAMED_FOR_BIRTH = re.compile(r"(?i)birth|born|geb|naiss|nacim|\bdob\b")
_REMEDIES = {"number": "decimal=. or decimal=,", "date": "day_first=true or day_first=false"}


def style_remedy(kind: Kind) -> str | None:
    """The options that choose between the styles of a kind."""
    return _REMEDIES.get(kind)


def infer_column(name: str, found: Survey, options: ReadOptions, file_mark: DecimalMark) -> Column:
    """The column of the kind that most cells are. The others will be unreadable."""
    count = {kind: max(found.readable[style] for style in STYLES[kind]) for kind in STYLES}
    kind = max(count, key=count.__getitem__)
    # Many different numbers beside a word or two, such as "<5", are numbers however few.
    flagged = found.variety >= 3 and count["number"] >= 3 and len(found.words) in (1, 2)
    if 2 * count[kind] < found.filled and not flagged:
        return Column(name, "category")
    style = chosen_style(kind, options) or (None if found.year_first else found.best_style(kind))
    if style is None and kind in found.ambiguous:
        style = _break_tie(name, kind, found, file_mark)
    if kind != "number":
        return Column(name, kind, style, century_start=_century_start(name, found))
    if found.truth and found.beyond_binary:
        cell, place = found.truth
        raise Misread(
            "not_a_number",
            f"Column {quote(name)} holds numbers other than 0 and 1, but {place} has "
            f"{quote(cell)}. Correct the cell, or list the column in `categorical`.",
            {"column": name, "value": cell},
        )
    grouped = bool(style and found.marks - {style})
    return Column(name, kind, style, shared_unit(found.units), grouped)


def infer_feature(name: str, found: Survey, options: ReadOptions, file_mark: DecimalMark) -> Column:
    """As `infer_column`, but a run of digits may be a date or a code, which no target is."""
    length, of_time = found.common_length, _NAMED_FOR_TIME.search(name)
    # Many an id or a price has the look of 202311, so that takes a name to vouch for it.
    if found.compact_dates == found.filled > 0 and (length in (8, 12, 14) or (length and of_time)):
        return Column(name, "date", compact=True)
    if found.padded and (length or found.padded == found.filled) and not of_time:
        return Column(name, "category", code_digits=length)
    return infer_column(name, found, options, file_mark)


def _century_start(name: str, found: Survey) -> int:
    if not found.short_years:
        return CENTURY_START
    latest = 2035 if _NAMED_FOR_BIRTH.search(name) else 2049
    if (start := century_start(found.short_years, latest)) is None:
        raise Misread(
            "ambiguous_date",
            f"Column {quote(name)} has two-digit years from all round the century, so nothing "
            "tells which are the earliest. Write the years with four digits.",
            {"column": name},
        )
    return start


def _break_tie(name: str, kind: Kind, found: Survey, file_mark: DecimalMark) -> Style:
    """The style of a column in which two styles read as many cells, but differently."""
    cell, place = found.ambiguous[kind]
    either, remedy = "the day or the month first", _REMEDIES[kind]
    if kind == "number":
        if file_mark is DecimalMark.COMMA:
            return ","
        unit = shared_unit(found.units)
        customary = unit in ("$", "£", "¥") if "," in cell else unit != "€"
        if file_mark is DecimalMark.POINT or (file_mark is DecimalMark.UNSEEN and customary):
            return "."
        either = "a decimal or a thousands mark"
    elif found.year_first:
        either = "the year first or last"
        remedy = f"years of four digits, or if it is last, {remedy},"
    raise Misread(
        f"ambiguous_{kind}",
        f"Column {quote(name)} has {quote(cell)} in {place}, which could have {either}, "
        f"and no other cell tells which. Pass {remedy} to settle it.",
        {"column": name},
    )
