"""A column's cells in memory: doubles in a numpy array, or any other type in a polars series."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats

Cells = Floats | pl.Series
EXACT_INTEGERS = 2**53  # From here on, a double cannot tell neighbouring whole numbers apart.


def spell(value: Any) -> str | None:
    """One Python value as the text that a file would hold."""
    match value:
        case None | str():
            return value
        case bool():
            return "true" if value else "false"
        case float():
            # Three decimals could pass for a thousands group; a fourth cannot.
            text = repr(value).removesuffix(".0")
            if text[-4:-3] == ".":
                return f"{text}0"
            return None if text == "nan" else text
        case date() | time():
            return value.isoformat()
        case timedelta():
            seconds = value.total_seconds()
            return f"{seconds // 3600:.0f}:{seconds % 3600 // 60:02.0f}:{seconds % 60:09.6f}"
    return str(value)


def cells_of(values: Sequence[Any], kinds: set[type] | None = None) -> Cells:
    """A column from Python values: typed if they are all of one kind, else as text.

    `kinds` is the set of their types, for a caller that has it already.
    """
    kinds = (kinds or set(map(type, values))) - {type(None)}
    if kinds == {str}:
        return pl.Series(values=values, dtype=pl.String)
    if kinds == {bool}:
        return pl.Series(values=values, dtype=pl.Boolean)
    if kinds == {int}:
        with suppress(TypeError, OverflowError):  # Past 64 bits.
            return pl.Series(values=values, dtype=pl.Int64)
    elif kinds <= {int, float}:
        numbers = _doubles(values)
        if int not in kinds or are_exact(numbers):
            return numbers
    return pl.Series(values=list(map(spell, values)), dtype=pl.String)


def _doubles(values: Sequence[Any]) -> Floats:
    if len(values) < 256:  # polars converts far faster than numpy, but is slower to start.
        return np.array(values, dtype=np.float64)
    return pl.Series(values=values, dtype=pl.Float64, strict=False).to_numpy()


def are_exact(numbers: Floats) -> bool:
    """Whether every whole number among these doubles is surely the one that was written."""
    return not (np.abs(numbers) >= EXACT_INTEGERS).any()


def series_of(cells: Cells) -> pl.Series:
    return pl.Series(cells, nan_to_null=True) if isinstance(cells, np.ndarray) else cells


def is_text(cells: Cells) -> bool:
    return isinstance(cells, pl.Series) and cells.dtype == pl.String


def text_of(cells: Cells) -> pl.Series:
    series = series_of(cells)
    if series.dtype == pl.String:
        return series
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration):
        return pl.Series(values=list(map(spell, series.to_list())), dtype=pl.String)
    return series.cast(pl.String)


def blanked(cells: Cells, rows: Flags) -> Cells:
    """The cells, with those of the marked rows emptied."""
    if isinstance(cells, np.ndarray):
        return np.where(rows, np.nan, cells)
    return cells.gather(pl.Series(np.arange(len(cells))).set(pl.Series(rows), None))


def joined(parts: Sequence[Cells]) -> Cells:
    """One column from its parts, as `cells_of` would make it from all their values."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    series = [series_of(part) for part in parts]
    filled = [part for part in series if part.null_count() < len(part)]
    types = {part.dtype for part in filled or series[:1]}
    if len(types) == 1:
        return pl.concat((part.cast(next(iter(types))) for part in series), rechunk=False)
    if all(dtype.is_numeric() for dtype in types):
        numbers = np.concatenate([part.cast(pl.Float64).to_numpy() for part in series])
        if are_exact(numbers):
            return numbers
    return pl.concat(pl.Series(list(map(spell, part)), dtype=pl.String) for part in series)


def cells_of_frame(frame: pl.DataFrame) -> Floats | tuple[Cells, ...]:
    if all(dtype == pl.Float64 for dtype in frame.dtypes):
        return frame.to_numpy()
    return tuple(frame.get_columns())
