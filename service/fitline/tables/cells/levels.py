"""The levels of a category, and which spellings are one level."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from fitline.tables.cells.arrays import Cells, series_of
from fitline.tables.cells.columns import Column, LevelCase
from fitline.tables.cells.missing import is_missing
from fitline.tables.names import cased_key, match_key, tidy

MANY = 2000  # From this many cells on, polars is quicker than Python.
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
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


def level_keys(spellings: Collection[str], case: LevelCase) -> dict[str, str]:
    """A key for each of some different spellings, which only those of one level share."""
    if len(spellings) < MANY:
        return {spelling: level_key(spelling, case) for spelling in spellings}
    texts = pl.Series(list(spellings))
    keys = match_keys(texts)
    alike = {each: level_key(each, case) for each in texts.filter(keys.is_duplicated())}
    return dict(zip(spellings, keys.to_list(), strict=True)) | alike


def are_plain(texts: pl.Series) -> pl.Series:
    """Whether each is words in ASCII, with single spaces between them and no final full stop."""
    return texts.str.contains(r"^(?:[!-~]+ )*[!-~]*[!-~--.]$")


def match_keys(texts: pl.Series) -> pl.Series:
    """The `match_key` of each, which for a plain one is its lower case."""
    others = (~are_plain(texts)).arg_true()
    keys = pl.Series(list(map(match_key, texts.gather(others))), dtype=pl.String)
    return texts.str.to_lowercase().scatter(others, keys)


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
        self._levels, self._case = levels, case
        self._as_spelt = dict(zip(levels, range(len(levels)), strict=True))

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {level_key(level, self._case): at for at, level in enumerate(self._levels)}

    @cached_property
    def _caseless(self) -> dict[str, int]:
        """MCDONALD can only mean McDonald, unless another level has those letters."""
        keys = list(map(match_key, self._levels)) if self._case == "words" else []
        claims = Counter(keys)
        return {key: at for at, key in enumerate(keys) if claims[key] == 1}

    def positions(self, spellings: Sequence[str]) -> list[int | None]:
        found = list(map(self._as_spelt.get, spellings))
        if None not in found:
            return found
        pairs = zip(spellings, found, strict=True)
        return [self.position(spelling) if at is None else at for spelling, at in pairs]

    def position(self, spelling: str) -> int | None:
        position = self._by_key.get(level_key(spelling, self._case))
        if position is None and not any(map(str.isdigit, spelling)):  # aB3 may be another code.
            return self._caseless.get(match_key(spelling))
        return position


def level_order(level: str) -> tuple[float, str, str]:
    """The key that levels are sorted by: 2 before 10 before text."""
    key = match_key(level)
    return (float(key) if re.fullmatch(_NUMBER, key) else np.inf, key, level)


def in_level_order(levels: tuple[str, ...], column: Column) -> tuple[str, ...]:
    """The column's reference first, then the levels that it has an order for, then the others."""
    levels = tuple(sorted(levels, key=level_order)) if len(levels) < MANY else _many_sorted(levels)
    if column.reference is None and not column.order:
        return levels
    index = LevelIndex(levels, column.level_case)
    named = column.order if column.reference is None else (column.reference, *column.order)
    positions = (index.position(spelling_of(level, column)) for level in named)
    first = dict.fromkeys(levels[position] for position in positions if position is not None)
    return (*first, *(level for level in levels if level not in first))


def _many_sorted(levels: tuple[str, ...]) -> tuple[str, ...]:
    """By `level_order`, with no step in Python for each."""
    texts = pl.Series(levels)
    if (numbers := whole_numbers(texts)) is not None:
        return levels if numbers.is_sorted() else tuple(texts.gather(numbers.arg_sort()).to_list())
    keys = match_keys(texts)
    numbers = keys.str.extract(f"^{_NUMBER}$", 0).cast(pl.Float64).fill_null(np.inf) + 0.0
    order = pl.DataFrame({"number": numbers, "key": keys, "level": texts})
    return tuple(order.sort(order.columns)["level"].to_list())


def whole_numbers(cells: Cells) -> pl.Series | None:
    """The cells as integers, if they are many and each is spelt as Python would spell that."""
    if len(cells) < MANY:
        return None
    series = series_of(cells)
    if series.dtype.is_float():
        is_whole = ((series == series.floor()) & (series.abs() < 1e15)).all()
        return series.cast(pl.Int64) if is_whole else None
    if series.dtype.is_signed_integer():
        return series
    parts = series[:100], series  # The first cells rule out most columns at once.
    is_plain = series.dtype == pl.String and all(
        part.str.contains(r"^(?:0|-?[1-9][0-9]{0,17})$").all() for part in parts
    )
    return series.cast(pl.Int64) if is_plain else None


def spelling_of(cell: str, column: Column) -> str:
    """A cell as its level is shown, so that 3.0 is 3; empty if it is missing."""
    spelling = tidy(cell)
    if whole := _WHOLE_DECIMAL.match(spelling):
        spelling = whole[1]
    if column.code_digits and spelling.isdigit():
        return spelling.zfill(column.code_digits)
    if column.na_values is not None or (column.declared and spelling.upper() == "NA"):
        return spelling
    return "" if is_missing(spelling) else spelling
