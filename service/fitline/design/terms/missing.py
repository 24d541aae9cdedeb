"""The indicator that a feature is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np

from fitline.arrays import Floats
from fitline.design.expression import Expression, IsMissing
from fitline.design.terms.term import Batch, Combination, DenseTerm, Factor, Key, Term


@dataclass(frozen=True)
class Missing(DenseTerm):
    feature: int

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature,)

    @property
    def key(self) -> Key:
        return (Factor(self.feature, "missing", 0),)

    def keys(self) -> list[Key]:
        return [self.key]

    def names(self, features: Sequence[str], indicator: str = "{}") -> list[str]:
        return [indicator.format(f"{features[self.feature]}=(missing)")]

    def expression(self) -> Expression:
        return IsMissing(self.feature)

    def expressed_in(self, main_effects: Mapping[int, Term]) -> list[Combination]:
        return [{self.key: Decimal(1)}]

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _MissingBatch([term.feature for term in terms])


@dataclass(frozen=True)
class _MissingBatch(Batch):
    features: list[int]

    def columns(self, x: Floats) -> Floats:
        return np.isnan(x[:, self.features]).astype(np.float64)
