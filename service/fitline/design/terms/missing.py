"""The indicator that a variable is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Expression
from fitline.design.terms.term import Batch, Combination, DenseTerm, Factor, Key, Term
from fitline.design.variables import Variable


@dataclass(frozen=True)
class Missing(DenseTerm):
    variable: int

    @property
    def variables(self) -> tuple[int, ...]:
        return (self.variable,)

    @property
    def key(self) -> Key:
        return (Factor(self.variable, "missing", 0),)

    def keys(self) -> list[Key]:
        return [self.key]

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        return [indicator.format(f"{variables[self.variable]}=(missing)")]

    def expression(self, variables: Sequence[Variable]) -> Expression:
        return variables[self.variable].is_missing()

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        return [{self.key: Decimal(1)}]

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _MissingBatch([term.variable for term in terms])


@dataclass(frozen=True)
class _MissingBatch(Batch):
    variables: list[int]

    def columns(self, x: Floats) -> Floats:
        return np.isnan(x[:, self.variables]).astype(np.float64)
