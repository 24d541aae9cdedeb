"""Numbers written as text: decimal marks, thousands marks, units and missing-value marks."""

import re

import polars as pl

from fitline.arrays import Flags, Floats

# Missing in any column. "None" and "-" are often real levels, so only `is_blank` has those.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "?", "***", "#N/A", "\\N")
_MISSING = rf"(?i)^(?:{'|'.join(map(re.escape, MISSING))}|\*+|\?+)$"
_ERRORS = r"#nv|#(?:div/0|value|wert|ref|num|null|name)[!?]"
_BLANK = rf"(?i)^(?:none|nil|nat|n\.a\.|missing|[-–—.:]+|{_ERRORS})$"

_GROUP = {".": r"[,'’\s]", ",": r"[.'’\s]"}
_NUMBER = {
    mark: rf"^[-+]?(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]*)"
    rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$|^(?i)[-+]?inf(?:inity)?$"
    for mark, group in _GROUP.items()
}
_DIGITS = r"[-+]?[0-9.,]*[0-9](?:[.,'’\s][0-9]+)*"
_UNIT = re.compile(
    r"-?((?:R|US)?[$€£¥₹]|(?:CHF|USD|EUR|GBP)(?= )) ?#"
    r"|# ?([%$€£¥₹]|°[CF]?)"
    r"|#(?: |(?!th$)(?=[^\W\d]\w))((?:[^\W\d]|/){1,12}[23]?)"
)


def trimmed(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(" \t\r\n\0\u00a0\u202f\u3000")


def is_missing(text: str) -> bool:
    return re.match(_MISSING, text) is not None


def is_blank(text: pl.Series) -> Flags:
    """The cells that stand for no value in a column of numbers or dates."""
    return trimmed(text).str.contains(f"{_MISSING}|{_BLANK}").fill_null(True).to_numpy()


def read_numbers(text: pl.Series, decimal: str, unit: str = "") -> Floats:
    """NaN where a cell is no number with this decimal mark. Alone, true and false are 1 and 0."""
    if decimal == ".":
        plain = text.cast(pl.Float64, strict=False)
        if plain.null_count() == text.null_count():
            return plain.to_numpy()
    cell = pl.first().str.replace(unit or "\0", "", literal=True).str.strip_chars()
    if text.str.contains(r"^[^0-9]*$|^\s*[01]\s*$").all():
        cell = cell.str.replace_many(["true", "false"], ["1", "0"], ascii_case_insensitive=True)
    cell = cell.str.replace("−", "-", literal=True)
    digits = cell.str.replace_all(_GROUP[decimal], "").str.replace(",", ".", literal=True)
    number = pl.when(cell.str.contains(_NUMBER[decimal])).then(digits)
    return text.to_frame().select(number.cast(pl.Float64, strict=False)).to_series().to_numpy()


def shared_unit(text: pl.Series) -> str:
    """The currency sign or unit that stands beside every number, as in "$5" or "12 kg"."""
    shapes = trimmed(text.filter(text.str.contains("[0-9]"))).str.replace(_DIGITS, "#").unique()
    units = {
        match[match.lastindex or 0] if (match := _UNIT.fullmatch(shape)) else ""
        for shape in shapes.head(8)
    }
    return units.pop() if len(units) == 1 else ""
