"""A category's cells as positions among its levels."""

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats, Ints
from fitline.tables.cells.arrays import Cells, text_of
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import (
    MANY,
    are_plain,
    match_keys,
    spelling_of,
    spellings_by_level,
    whole_numbers,
)
from fitline.tables.cells.missing import MISSING_PATTERN, without_listed

# Each cell's position among the levels, or NaN; the levels; and each spelling's count.
Categories = tuple[Floats, tuple[str, ...], dict[str, int]]
_FIRST_CELLS = 5000


def read_levels(cells: Cells, column: Column) -> Categories:
    """A level takes its most frequent spelling."""
    cells = without_listed(cells, column.na_values)
    if not column.code_digits and (numbers := whole_numbers(cells)) is not None:
        return *_read_numbered_levels(numbers), {}
    text = text_of(cells)
    if len(text) == 1:  # A one-row prediction has no spellings to count or compare.
        if spelling := spelling_of(text[0] or "", column):
            return np.zeros(1), (spelling,), {spelling: 1}
        return np.full(1, np.nan), (), {}
    written, numbered = _numbered(text)
    codes = numbered.to_physical().cast(pl.Int64).fill_null(len(written)).to_numpy()
    counts = np.bincount(codes)[: len(written)]
    group = _levels_of_few if len(written) < MANY else _levels_of_many
    positions, levels, by_spelling = group(written, counts, column)
    return np.append(positions, np.nan)[codes], levels, by_spelling


def _numbered(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The different texts, and the cells as an Enum of them. A few all show in the first cells."""
    written = text[:_FIRST_CELLS].drop_nulls().unique(maintain_order=True)
    if len(text) <= _FIRST_CELLS or len(written) < _FIRST_CELLS // 10:
        numbered = text.cast(pl.Enum(written), strict=False)
        if numbered.null_count() == text.null_count():
            return written, numbered
    written = text.drop_nulls().unique(maintain_order=True)
    return written, text.cast(pl.Enum(written))


def _levels_of_few(written: pl.Series, counts: Ints, column: Column) -> Categories:
    """Of the different texts in some cells, each with its count."""
    spellings = [spelling_of(cell, column) for cell in written.to_list()]
    by_spelling: dict[str, int] = {}
    for spelling, count in zip(spellings, counts.tolist(), strict=True):
        if spelling:
            by_spelling[spelling] = by_spelling.get(spelling, 0) + count
    levels = spellings_by_level(by_spelling, column.level_case)
    places = {spelling: at for at, level in enumerate(levels) for spelling in level}
    positions = np.array([places.get(spelling, np.nan) for spelling in spellings], np.float64)
    return positions, tuple(level[0] for level in levels), by_spelling


def _levels_of_many(written: pl.Series, counts: Ints, column: Column) -> Categories:
    """The same where most are ids, each a level just as it is written."""
    is_own = _are_own_levels(written, column)
    positions, own = np.empty(len(written)), written.filter(is_own).to_list()
    positions[~is_own], levels, by_spelling = _levels_of_few(
        written.filter(~is_own), counts[~is_own], column
    )
    positions[is_own] = len(levels) + np.arange(len(own))
    by_spelling.update(zip(own, counts[is_own].tolist(), strict=True))
    return positions, (*levels, *own), by_spelling


def _are_own_levels(written: pl.Series, column: Column) -> Flags:
    """Those that `spelling_of` surely leaves as they are, and that no other is like."""
    is_kept = are_plain(written) & ~written.str.contains(rf"\.0+$|{MISSING_PATTERN}")
    if column.code_digits:
        is_kept &= written.str.len_bytes() >= column.code_digits
    others = (~is_kept).arg_true()
    respelt = [spelling_of(cell, column) for cell in written.gather(others)]
    keys = match_keys(written.clone().scatter(others, pl.Series(respelt, dtype=pl.String)))
    return (is_kept & keys.is_unique()).to_numpy()


def _read_numbered_levels(numbers: pl.Series) -> tuple[Floats, tuple[str, ...]]:
    """Such levels have one spelling each, so no level needs a step of its own in Python."""
    values = numbers.drop_nulls().cast(pl.Int64).to_numpy()
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if high - low < 2 * len(values):  # They are so close together that marking beats sorting.
        steps, is_present = values - low, np.zeros(high - low + 1, bool)
        is_present[steps] = True
        distinct = np.flatnonzero(is_present) + low
        codes = (is_present.cumsum() - 1.0).take(steps)
    else:
        distinct, positions = np.unique(values, return_inverse=True)
        codes = positions.astype(np.float64)
    if numbers.has_nulls():
        known, codes = codes, np.full(len(numbers), np.nan)
        codes[numbers.is_not_null().to_numpy()] = known
    return codes, tuple(pl.Series(distinct).cast(pl.String).to_list())
