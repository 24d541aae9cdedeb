"""Numbers written as text: signs, decimal marks, thousands marks and units."""

import re

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.tables.cells.missing import trimmed

_GROUP = {".": r"[,'’\s]", ",": r"[.'’\s]"}
_NUMBER = {
    mark: rf"^[-+]?(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]*)"
    rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$|^(?i)[-+]?inf(?:inity)?$"
    for mark, group in _GROUP.items()
}
_DIGITS = r"[-+]?[0-9.,]*[0-9](?:[.,'’\s][0-9]+)*"
_CURRENCY = r"(?:R|US)?[$€£¥₹]|CHF|USD|EUR|GBP"
_UNIT = re.compile(
    r"-?((?:R|US)?[$€£¥₹]|(?:CHF|USD|EUR|GBP)(?= )) ?#"
    r"|# ?([%$€£¥₹]|°[CF]?)"
    r"|#(?: |(?!th$)(?=[^\W\d]\w))((?:[^\W\d]|/){1,12}[23]?)"
)
BARE = ""  # Among the units of a column: a number with nothing beside it.
UNKNOWN = "?"  # Digits beside something that is no unit.


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def is_truth(text: pl.Series) -> Flags:
    """The cells that say true or false."""
    return text.str.contains(r"(?i)^\s*(?:true|false)\s*$").fill_null(False).to_numpy()


def read_numbers(text: pl.Series, decimal: str, unit: str = "") -> Floats:
    """NaN where a cell is no number with this decimal mark. true and false are 1 and 0."""
    if decimal == ",":
        return _read_formatted(text, decimal, unit)
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count():
        return plain.to_numpy()
    values, others = plain.to_numpy(writable=True), plain.is_null()
    values[others.to_numpy()] = _read_formatted(text.filter(others), decimal, unit)
    return values


def _read_formatted(text: pl.Series, decimal: str, unit: str) -> Floats:
    cell = pl.first()
    if unit:
        cell = cell.str.replace(r"^\s*" + re.escape(unit) + r"\s*-\s*$", "0")  # Accountants' zero.
        cell = cell.str.replace(unit, "", literal=True)
    cell = cell.str.replace("\0", "", literal=True).str.strip_chars()
    if text.str.contains("[０-９]").any():  # As East Asian keyboards type them.
        cell = cell.str.normalize("NFKC")
    if is_truth(text).any():
        cell = cell.str.replace(r"(?i)^true$", "1").str.replace(r"(?i)^false$", "0")
    if text.str.contains(r"[-(−]").any():
        cell = cell.str.replace("−", "-", literal=True)
        cell = cell.str.replace(r"^\(\s*([0-9.,].*?)\s*\)$|^([0-9.,]*[0-9])-$", "-$1$2")
        cell = cell.str.replace(r"^-\s+", "-")
    digits = cell.str.replace_all(_GROUP[decimal], "").str.replace(",", ".", literal=True)
    number = pl.when(cell.str.contains(_NUMBER[decimal])).then(digits)
    return text.to_frame().select(number.cast(pl.Float64, strict=False)).to_series().to_numpy()


def units_in(text: pl.Series) -> frozenset[str]:
    """What stands beside the numbers, as in "$5", "($5)" or "12 kg"."""
    shapes = trimmed(text.filter(text.str.contains("[0-9]"))).str.replace(_DIGITS, "#").unique()
    unsigned = shapes.str.replace(r"^([^#]*)\((.*#.*)\)", "$1$2").str.replace(r"#-", "#")
    units = set()
    for shape in trimmed(unsigned).unique().sort().head(8):
        if match := _UNIT.fullmatch(shape):
            units.add(match[match.lastindex or 0])
        else:
            units.add(BARE if shape == "#" else UNKNOWN)
    return frozenset(units)


def shared_unit(units: frozenset[str]) -> str:
    """The unit of every number. Money may go bare, but beside "2 k" a bare 500 is another scale."""
    written = units - {BARE}
    if len(written) != 1 or UNKNOWN in written:
        return ""
    (unit,) = written
    return unit if BARE not in units or is_currency(unit) else ""


def bare_percentages(values: Floats, fitted: tuple[float, float]) -> Floats:
    """Percentages from numbers sent without their sign: 12.5, or 0.125 as spreadsheets hold it.

    The range seen at fit tells which. They are NaN if it allows both readings, or neither.
    """
    low, high = fitted
    smallest, largest = max(low, -high, 0), max(high, -low)
    size = np.fmax.reduce(np.abs(values), initial=0)
    as_percent, as_fraction = size >= smallest / 2, 100 * size <= 1.5 * largest
    if as_percent == as_fraction:
        return values if size > 1 and not as_fraction else np.where(values == 0, 0, np.nan)
    return values if as_percent else 100 * values
