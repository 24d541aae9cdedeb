"""The indicators of a category's levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.expression import Expression
from fitline.design.terms.missing import Missing
from fitline.design.terms.term import CONSTANT, Combination, Factor, Key, SparseTerm, Term
from fitline.design.variables import Variable
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import LevelIndex, level_key

UNSEEN = -1
# What the indicators are where the level is missing: each level's share of the rows, or all 0.
LevelFill = Literal["average", "zero"]


@dataclass(frozen=True)
class Levels(SparseTerm):
    variable: int
    levels: tuple[str, ...]
    case: LevelCase
    fill: LevelFill | None = None
    has_reference: bool = True  # If so, the first level has no column.
    shares: tuple[float, ...] = field(default=(), compare=False)  # Of the training rows.

    @property
    def variables(self) -> tuple[int, ...]:
        return (self.variable,)

    @property
    def width(self) -> int:
        return len(self._with_column)

    @property
    def _with_column(self) -> range:
        """The positions of the levels that have a column."""
        return range(1 if self.has_reference else 0, len(self.levels))

    def keys(self) -> list[Key]:
        return [self._key(position) for position in self._with_column]

    def _key(self, position: int) -> Key:
        return (Factor(self.variable, "level", position),)

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        before, after = indicator.split("{}")
        before += f"{variables[self.variable]}="
        return [before + level + after for level in self.levels[self._with_column.start :]]

    def recode(self, codes: Floats, spellings: Sequence[str]) -> Floats:
        """Turn positions among `spellings` into positions among these levels."""
        found = self._index.positions(spellings)
        table = np.array([*[UNSEEN if at is None else at for at in found], np.nan], np.float64)
        return table[np.fmin(codes, len(spellings)).astype(np.intp)]  # fmin sends NaN to the end.

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.levels, self.case)

    def entries(self, x: Floats) -> tuple[Ints, Floats]:
        columns = x[:, self.variable, None] - self._with_column.start
        has_column = columns >= 0
        return np.fmax(columns, 0, out=columns).astype(np.intp), has_column.astype(np.float64)

    def combine(self, x: Floats, coefficients: Floats) -> Floats:
        codes = x[:, self.variable]
        columns = codes - self._with_column.start
        if self.width:
            values = coefficients.take(np.fmax(columns, 0.0).astype(np.intp), axis=0)
            values[columns < 0.0] = 0.0
        else:
            values = np.zeros((len(x), *coefficients.shape[1:]))
        if np.count_nonzero(codes >= 0.0) < len(x):
            values[codes == UNSEEN] = np.nan
            values[np.isnan(codes)] = self._missing_value(coefficients)
        return values

    def indicators(self, code: float) -> Floats:
        """All its columns, for one row."""
        if code >= 0:
            return np.eye(1, len(self.levels), int(code))[0, self._with_column.start :]
        if code == UNSEEN or self.fill is None:
            return np.full(self.width, np.nan)
        if self.fill == "average":
            return np.array(self.shares[self._with_column.start :])
        return np.zeros(self.width)

    def _missing_value(self, coefficients: Floats) -> Floats | float:
        return self.indicators(np.nan) @ coefficients if self.fill else np.nan

    def contribution(self, coefficients: Floats, variables: Sequence[Variable]) -> Expression:
        values = (0.0,) * (len(self.levels) - self.width) + tuple(coefficients.tolist())
        fill = float(self._missing_value(coefficients)) if self.fill else None
        return variables[self.variable].lookup(self.levels, values, fill)

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        other = encodings.get(self.variable, self)
        assert isinstance(other, Levels)
        if other == self:
            return [{key: Decimal(1)} for key in self.keys()]
        own = [level_key(level, self.case) for level in self.levels]
        theirs = {level_key(level, self.case): at for at, level in enumerate(other.levels)}
        unseen = [theirs[key] for key in theirs.keys() - own]
        combinations = []
        for position in self._with_column:
            # A level that this term lacks counts as the average level.
            share = Decimal(self.shares[position] if self.shares else 0)
            by_level = dict.fromkeys(unseen, share)
            if own[position] in theirs:
                by_level[theirs[own[position]]] = Decimal(1)
            if_missing = share if self.fill == "average" else Decimal(0)
            combinations.append(other._combination(by_level, if_missing))
        return combinations

    def _combination(self, by_level: dict[int, Decimal], if_missing: Decimal) -> Combination:
        """The sum of this design's columns that has these values, and 0 at any other level."""
        reference = by_level.get(0, Decimal(0))
        positions = self._with_column if reference else by_level.keys() - {0}
        combination = {self._key(at): by_level.get(at, 0) - reference for at in positions}
        return combination | {
            CONSTANT: reference,
            Missing(self.variable).key: if_missing - reference,
        }
