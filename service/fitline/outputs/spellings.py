"""The spellings of levels that the exports match, as no runtime can compute `level_key`."""

import re

from fitline.design.expression import Lookup
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_key
from fitline.tables.cells.numbers import is_missing
from fitline.tables.table import match_key

_FLAG_AS_DIGIT = {"true": "1", "false": "0"}
_FLAG_AS_WORD = {"1": "true", "0": "false"}


def values_by_spelling(lookup: Lookup, case: LevelCase) -> dict[str, float]:
    """The value for each likely spelling of each level. A missing level is spelt ""."""
    by_level = dict(zip(lookup.levels, lookup.values, strict=True))
    values = {
        spelling: value for level, value in by_level.items() for spelling in _spellings(level, case)
    }
    # A flag is true in one database and 1 in the next.
    for twins in (_FLAG_AS_DIGIT, _FLAG_AS_WORD):
        if set(map(match_key, by_level)) <= twins.keys():
            values |= {twins[match_key(level)]: value for level, value in by_level.items()}
    return values if lookup.fill is None else values | {"": lookup.fill}


def _spellings(level: str, case: LevelCase) -> list[str]:
    if re.fullmatch(r"-?[0-9]+", level):
        return [level, f"{level}.0", f"{level}.00"]
    others = (level.lower(), level.upper(), level.title(), level.capitalize(), match_key(level))
    key = level_key(level, case)
    return [
        level,
        *(each for each in others if level_key(each, case) == key and not is_missing(each)),
    ]
