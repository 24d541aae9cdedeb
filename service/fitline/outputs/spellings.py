"""The cells that the exports match, listed one by one, as no runtime can compute `level_key`."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.design.expression import IsLevel, Lookup
from fitline.model.model import Model
from fitline.tables.cells.categories import read_levels
from fitline.tables.cells.columns import Column, read_values
from fitline.tables.cells.levels import LevelIndex, level_key
from fitline.tables.cells.missing import MISSING, is_missing, listed_numbers
from fitline.tables.names import match_key

_FLAG_AS_DIGIT = {"true": "1", "false": "0"}
_FLAG_AS_WORD = {"1": "true", "0": "false"}


def values_by_spelling(lookup: Lookup, column: Column) -> dict[str, float]:
    """Give the value for each likely spelling of each level."""
    by_level = dict(zip(lookup.levels, lookup.values, strict=True))
    values = {
        spelling: value
        for level, value in by_level.items()
        for spelling in _spellings(level, column)
    }
    values |= _other_spellings_of_flag(by_level)
    for spelling in missing_spellings(column):
        values.pop(spelling, None)
    return values


def _other_spellings_of_flag(by_level: dict[str, float]) -> dict[str, float]:
    """Respell the levels if they are a flag's, which is true in one database and 1 in the next."""
    if len(by_level) > 2:
        return {}
    by_key = {match_key(level): value for level, value in by_level.items()}
    for respelt in (_FLAG_AS_DIGIT, _FLAG_AS_WORD):
        if len(by_key) == len(by_level) and by_key.keys() <= respelt.keys():
            return {respelt[key]: value for key, value in by_key.items()}
    return {}


def caseless_keys(levels: tuple[str, ...], column: Column) -> set[str]:
    """Give the `match_key` of each level that a cell means in any letter case, as `LevelIndex`."""
    if column.level_case == "keep":
        return set()
    claims = Counter(map(match_key, levels))
    if column.level_case == "fold":
        return set(claims)
    return {key for key, count in claims.items() if count == 1 and not any(map(str.isdigit, key))}


def indicator_of(condition: IsLevel, model: Model) -> Lookup:
    """Give 1 for the level, and 0 for each other one that the model knows."""
    category = model.design.categories[condition.feature]
    index = LevelIndex([condition.level], category.case)
    values = tuple(0.0 if index.position(level) is None else 1.0 for level in category.levels)
    return Lookup(condition.feature, category.levels, values)


def missing_spellings(column: Column) -> list[str]:
    """List the likely cells that mean "no value" in a column."""
    words = list(MISSING) if column.na_values is None else ["", *column.na_values]
    if column.kind != "category":
        return words
    for number in listed_numbers(words):
        words += _as_numbers(str(int(number))) if number.is_integer() else [repr(number)]
    words = list(dict.fromkeys(words))
    codes, _, _ = read_levels(pl.Series(words), column)
    return [word for word, code in zip(words, codes, strict=True) if np.isnan(code)]


def missing_numbers(column: Column) -> tuple[float, ...]:
    """List the numbers that mean "no value". For a date they are days, and for a time hours."""
    if column.kind == "number" or not column.na_values:
        return column.missing_codes
    plain = replace(column, na_values=None)
    values, _ = read_values(pl.Series(column.na_values, dtype=pl.String), plain)
    return tuple(values[~np.isnan(values)].tolist())


def _spellings(level: str, column: Column) -> list[str]:
    if re.fullmatch(r"-?[0-9]+", level):
        # A code such as 01730 loses its zeros in a column of numbers.
        zeros = 0
        if len(level) == column.code_digits:
            zeros = len(level) - len(level.lstrip("0") or "0")
        return [number for start in range(zeros + 1) for number in _as_numbers(level[start:])]
    case = column.level_case
    key = level_key(level, case)
    others = (level.lower(), level.upper(), level.title(), level.capitalize(), match_key(level))
    alike = [each for each in others if level_key(each, case) == key]
    return [level, *(each for each in alike if is_missing(each) == is_missing(level))]


def _as_numbers(digits: str) -> list[str]:
    """Spell a whole number as columns of integers, doubles and decimals do."""
    return [digits, f"{digits}.0", f"{digits}.00"]
