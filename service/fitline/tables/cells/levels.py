"""The levels of a category, and which spellings are one level."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.cells.columns import LevelCase, text_of
from fitline.tables.cells.numbers import is_missing
from fitline.tables.table import Cells, match_key, tidy


def level_key(level: str, case: LevelCase) -> str:
    """Equal for the spellings of one level."""
    return match_key(level)


class LevelIndex:
    """Finds the level that a cell sent to a fitted model means."""

    def __init__(self, levels: Sequence[str], case: LevelCase) -> None:
        self._case = case
        self._positions = {level_key(level, case): at for at, level in enumerate(levels)}

    def position(self, spelling: str) -> int | None:
        return self._positions.get(level_key(spelling, self._case))


def level_order(level: str) -> tuple[float, str]:
    """The key that levels are sorted by: 2 before 10 before text."""
    key = match_key(level)
    return (float(key) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", key) else np.inf, key)


def read_levels(cells: Cells) -> tuple[Floats, tuple[str, ...]]:
    """Each cell's position among the levels, NaN if it is missing; and the levels.

    A level takes its most frequent spelling.
    """
    text = text_of(cells)
    if len(text) == 1:
        spellings, codes = [cell for cell in text if cell is not None], np.zeros(1, np.intp)
    else:
        spellings = text.drop_nulls().unique().sort().to_list()
        positions = text.cast(pl.Enum(spellings)).to_physical().cast(pl.Int64)
        codes = positions.fill_null(len(spellings)).to_numpy()
    counts = np.bincount(codes, minlength=len(spellings))[: len(spellings)]
    found: dict[str, int] = {}
    levels: list[str] = []
    recode = np.full(len(spellings) + 1, np.nan)
    for position in np.argsort(-counts, kind="stable").tolist():
        level = re.sub(r"^(-?[0-9]+)\.0+$", r"\1", tidy(spellings[position]))  # 3.0 is 3.
        if not is_missing(level):
            recode[position] = code = found.setdefault(match_key(level), len(found))
            if code == len(levels):
                levels.append(level)
    return recode[codes], tuple(levels)
