"""The words that mean "no value", by default or as the user lists them."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fitline.arrays import Flags
from fitline.tables.cells.arrays import Cells, blanked, text_of

# Missing in any column. "None" and "-" are often real levels, so only `is_blank` has those.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "?", "***", "#N/A", "\\N")
MISSING_PATTERN = rf"(?i)^(?:{'|'.join(map(re.escape, MISSING))}|\*+|\?+)$"
_ERRORS = r"#nv|#(?:div/0|value|wert|ref|num|null|name)[!?]"
_BLANK = rf"(?i)^(?:none|nil|nat|n\.a\.|missing|[-–—.:]+|{_ERRORS})$"
_MISSING_WORD = re.compile(MISSING_PATTERN)
_DECIMAL_COMMA = re.compile(r",(?![0-9]{3}$)")


def trimmed(text: pl.Series) -> pl.Series:
    return text.str.strip_chars(" \t\r\n\0\u00a0\u202f\u3000")


def is_missing(text: str) -> bool:
    return _MISSING_WORD.match(text) is not None


def is_blank(text: pl.Series, na_values: Sequence[str] | None = None) -> Flags:
    """The cells that stand for no value in a column of numbers or dates."""
    if na_values is None:
        blank = trimmed(text).str.contains(f"{MISSING_PATTERN}|{_BLANK}")
    else:
        blank = trimmed(text).is_in(["", *na_values])
    return blank.fill_null(True).to_numpy()


def listed_numbers(na_values: Sequence[str]) -> tuple[float, ...]:
    """The numbers among `na_values`. They match by value, so -999 matches -999.0 too."""
    numbers = set()
    for word in na_values:
        try:
            numbers.add(float(_DECIMAL_COMMA.sub(".", word)))
        except ValueError:
            continue
    return tuple(sorted(filter(math.isfinite, numbers)))


def without_listed(cells: Cells, na_values: Sequence[str] | None) -> Cells:
    """The cells, with those that `na_values` lists emptied."""
    if na_values is None:
        return cells
    numbers = listed_numbers(na_values)
    if isinstance(cells, np.ndarray):
        return blanked(cells, np.isin(cells, numbers))
    text = trimmed(text_of(cells))
    values = text.cast(pl.Float64, strict=False).to_numpy()
    return blanked(cells, is_blank(text, na_values) | np.isin(values, numbers))
