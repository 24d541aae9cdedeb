"""Watches the rows that are read by a guess from the first ones, for any that could change it.

Each rule of the reader has its tripwire here. They are cheap, and they err only towards reading
all rows, so the size of a table never changes its result.
"""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.design.labelled import Labelled, column_ends
from fitline.design.totals import has_total_labels
from fitline.errors import Misread
from fitline.tables.cells.arrays import text_of
from fitline.tables.cells.codes import columns_with_suspects
from fitline.tables.cells.dates import UNSURE_YEARS, short_years
from fitline.tables.cells.levels import level_keys
from fitline.tables.cells.numbers import is_currency, is_truth
from fitline.tables.cells.survey import ZERO_PADDED, Survey

_SURE_DAYS = (-3652, 24106)  # 1960 to 2035: the years that two digits mean without a doubt.


def needs_all_rows(reason: str) -> Misread:
    return Misread("needs_all_rows", f"The first rows cannot settle the columns: {reason}.")


def suspect_columns(block: Labelled) -> list[int]:
    """The columns of numbers that may hold a missing-value code."""
    x, y = block.weighed(block.features.x), block.weighed(block.y[:, None])
    if not len(y):
        return []
    found = columns_with_suspects(x, *column_ends(x))
    if columns_with_suspects(y, *column_ends(y)):
        found.append(block.target_at)
    columns = block.columns
    return [at for at in found if columns[at].kind == "number" and columns[at].na_values is None]


@dataclass(slots=True)
class Guess:
    surveys: dict[str, Survey]  # Of the first rows, by column.
    # Shards that are read apart cannot compare their spellings, so there none may be new.
    closed: bool = False
    _spellings: dict[int, dict[str, str]] = field(default_factory=dict)  # By feature and key.

    def check(self, block: Labelled) -> None:
        """Raise `Misread` if a look at all rows might read this block in another way."""
        if suspect_columns(block):
            raise needs_all_rows("a number may be a code for a missing value")
        if has_total_labels(block):
            raise needs_all_rows("a row may be a total")
        self.learn_spellings(block)
        for at, column in enumerate(block.columns if self.surveys else ()):
            found = self.surveys.get(column.name)
            if found and column.kind == "number" and not _same_numbers(block, at, found):
                raise needs_all_rows("numbers are written in another way")
            if column.kind == "date" and _has_unsure_years(block, at):
                raise needs_all_rows("two-digit years may be of either century")

    def learn_spellings(self, block: Labelled) -> None:
        for at, spellings in block.features.spellings.items():
            known = self._spellings.setdefault(at, {})
            for spelling, key in level_keys(spellings, "fold").items():
                if self.closed and key not in known:
                    raise needs_all_rows("a shard has a new level")
                if known.setdefault(key, spelling) != spelling:
                    raise needs_all_rows("a level may have two spellings")


def _same_numbers(block: Labelled, at: int, first: Survey) -> bool:
    """Whether a column goes on as it began: in its unit, its truth values and its zeros."""
    cells, unit = block.cells(at), block.columns[at].unit
    if first.truth and at <= block.target_at:
        values = block.values(at)
        return bool((np.isin(values, (0, 1)) | np.isnan(values)).all())
    needs_unit = bool(unit) and not is_currency(unit)
    if not needs_unit and (isinstance(cells, np.ndarray) or cells.dtype.is_numeric()):
        return True
    text: pl.Series = text_of(cells)
    if needs_unit and (text.str.contains("[0-9]") & ~text.str.contains(unit, literal=True)).any():
        return False
    if first.common_length and text.str.contains(ZERO_PADDED).any():
        return False
    return bool(first.truth) or not is_truth(text).any()


def _has_unsure_years(block: Labelled, at: int) -> bool:
    if at > block.target_at or not isinstance(cells := block.cells(at), pl.Series):
        return False
    days = block.values(at)
    unsure = (days < _SURE_DAYS[0]) | (days >= _SURE_DAYS[1])
    if cells.dtype != pl.String or not unsure.any():
        return False
    return not short_years(cells.filter(unsure).unique()).isdisjoint(UNSURE_YEARS)
