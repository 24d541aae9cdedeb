"""The levels of a category, and which spellings are one level."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.cells.arrays import Cells, series_of, text_of
from fitline.tables.cells.columns import Column, LevelCase
from fitline.tables.cells.missing import is_missing, without_listed
from fitline.tables.names import cased_key, match_key, tidy

_MANY = 2000  # From this many cells on, polars is quicker than Python.
_WORD = re.compile(r"[^\W\d_]+")
_WHOLE_DECIMAL = re.compile(r"^(-?[0-9]+)\.0+$")


def level_key(level: str, case: LevelCase) -> str:
    """The key that the spellings of one level share. Spacing and a final full stop never count.

    Letter case counts under "keep" and not under "fold". Under "words" it counts only where it
    is not that of typed words: north, North and NORTH are one level, but aB3 and Ab3 are two.
    """
    if case == "fold" or (case == "words" and _is_typed(level)):
        return match_key(level)
    return cased_key(level)


def _is_typed(level: str) -> bool:
    """Whether each word is in lower, upper or title case."""
    if level.islower():
        return True
    return all(word.isupper() or word[1:] == word[1:].lower() for word in _WORD.findall(level))


def infer_case(spellings: Iterable[str]) -> LevelCase:
    """Keep case where ignoring it would leave one level, or where it mostly tells codes apart."""
    alike = defaultdict(set)
    for spelling in spellings:
        alike[match_key(spelling)].add(cased_key(spelling))
    typed = Counter(all(map(_is_typed, group)) for group in alike.values() if len(group) > 1)
    if typed and (len(alike) == 1 or typed[False] > typed[True]):
        return "keep"
    return "words"


def spellings_by_level(counts: Mapping[str, int], case: LevelCase) -> list[list[str]]:
    """The spellings of each level, the most frequent first."""
    levels = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        levels[level_key(spelling, case)].append(spelling)
    return list(levels.values())


class LevelIndex:
    """Finds the level that a cell sent to a fitted model means."""

    def __init__(self, levels: Sequence[str], case: LevelCase) -> None:
        self._case = case
        self._positions = {level_key(level, case): at for at, level in enumerate(levels)}
        # MCDONALD can only mean McDonald, unless another level has those letters.
        keys = list(map(match_key, levels)) if case == "words" else []
        claims = Counter(keys)
        self._caseless = {key: at for at, key in enumerate(keys) if claims[key] == 1}

    def position(self, spelling: str) -> int | None:
        position = self._positions.get(level_key(spelling, self._case))
        if position is None and not any(map(str.isdigit, spelling)):  # aB3 may be another code.
            return self._caseless.get(match_key(spelling))
        return position


def level_order(level: str) -> tuple[float, str, str]:
    """The key that levels are sorted by: 2 before 10 before text."""
    key = match_key(level)
    return (float(key) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", key) else np.inf, key, level)


def in_level_order(levels: tuple[str, ...], column: Column) -> tuple[str, ...]:
    """The column's reference first, then the levels that it has an order for, then the others."""
    if len(levels) < _MANY or (numbers := _whole_numbers(pl.Series(levels))) is None:
        levels = tuple(sorted(levels, key=level_order))
    elif not numbers.is_sorted():
        levels = tuple(levels[position] for position in numbers.arg_sort().to_list())
    if column.reference is None and not column.order:
        return levels
    index = LevelIndex(levels, column.level_case)
    named = column.order if column.reference is None else (column.reference, *column.order)
    positions = (index.position(_spelling(level, column)) for level in named)
    first = dict.fromkeys(levels[position] for position in positions if position is not None)
    return (*first, *(level for level in levels if level not in first))


def _whole_numbers(cells: Cells) -> pl.Series | None:
    """The cells as integers, if they are many and each is spelt as Python would spell that."""
    if len(cells) < _MANY:
        return None
    series = series_of(cells)
    if series.dtype.is_float():
        is_whole = ((series == series.floor()) & (series.abs() < 1e15)).all()
        return series.cast(pl.Int64) if is_whole else None
    if series.dtype.is_signed_integer():
        return series
    is_plain = (
        series.dtype == pl.String and series.str.contains(r"^(?:0|-?[1-9][0-9]{0,17})$").all()
    )
    return series.cast(pl.Int64) if is_plain else None


def _read_numbered_levels(numbers: pl.Series) -> tuple[Floats, tuple[str, ...]]:
    """Such levels have one spelling each, so no level needs a step of its own in Python."""
    values = numbers.drop_nulls().cast(pl.Int64).to_numpy()
    if len(values) and int(values.max()) - int(values.min()) < 2 * len(values):
        steps = values - values.min()  # They are so close together that counting beats sorting.
        is_present = np.bincount(steps) > 0
        distinct = np.flatnonzero(is_present) + values.min()
        codes = (is_present.cumsum() - 1.0)[steps]
    else:
        distinct, positions = np.unique(values, return_inverse=True)
        codes = positions.astype(np.float64)
    if numbers.has_nulls():
        known, codes = codes, np.full(len(numbers), np.nan)
        codes[numbers.is_not_null().to_numpy()] = known
    return codes, tuple(pl.Series(distinct).cast(pl.String).to_list())


def read_levels(cells: Cells, column: Column) -> tuple[Floats, tuple[str, ...], dict[str, int]]:
    """Each cell's position among the levels, or NaN; the levels; and each spelling's count.

    A level takes its most frequent spelling.
    """
    cells = without_listed(cells, column.na_values)
    if not column.code_digits and (numbers := _whole_numbers(cells)) is not None:
        return *_read_numbered_levels(numbers), {}
    if len(cells) == 1:  # A one-row prediction has no spellings to count or compare.
        if spelling := _spelling(text_of(cells)[0] or "", column):
            return np.zeros(1), (spelling,), {spelling: 1}
        return np.full(1, np.nan), (), {}
    text = text_of(cells)
    written = text.drop_nulls().unique().to_list()
    numbered = text.cast(pl.Enum(written)).to_physical().cast(pl.Int64)
    codes = numbered.fill_null(len(written)).to_numpy()
    spellings = [_spelling(cell, column) for cell in written]
    counts: dict[str, int] = {}
    for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=False):
        if spelling:
            counts[spelling] = counts.get(spelling, 0) + count
    levels = spellings_by_level(counts, column.level_case)
    positions = {spelling: at for at, level in enumerate(levels) for spelling in level}
    recoded = np.array([positions.get(spelling, np.nan) for spelling in (*spellings, "")], float)
    return recoded[codes], tuple(level[0] for level in levels), counts


def _spelling(cell: str, column: Column) -> str:
    """A cell as its level is shown, so that 3.0 is 3; empty if it is missing."""
    spelling = tidy(cell)
    if whole := _WHOLE_DECIMAL.match(spelling):
        spelling = whole[1]
    if column.code_digits and spelling.isdigit():
        return spelling.zfill(column.code_digits)
    if column.na_values is not None or (column.declared and spelling.upper() == "NA"):
        return spelling
    return "" if is_missing(spelling) else spelling
