"""A design in a record: how each feature is encoded, and the list of terms."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitline.design.design import Design
from fitline.design.terms.levels import Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.product import Product
from fitline.design.terms.straightened import Straightened
from fitline.design.terms.term import DenseTerm, Term
from fitline.options import MAX_DEGREE
from fitline.record.values import Cell, Count, Scale, Text, require
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_key

Exponent = Annotated[int, Field(ge=1, le=MAX_DEGREE)]


@dataclass(frozen=True)
class NumberEncoding:
    """The terms use `(x - centre) / scale`, with `fill` for a missing x."""

    kind: Literal["number"]
    centre: Cell
    scale: Scale
    fill: Cell | None


@dataclass(frozen=True)
class CategoryEncoding:
    kind: Literal["category"]
    levels: tuple[Text, ...]
    case: LevelCase
    has_reference: bool
    fill: Literal["average", "zero"] | None
    shares: tuple[Annotated[float, Field(ge=0, le=2)], ...]

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        keys = {level_key(level, self.case) for level in self.levels}
        require(len(keys) == len(self.levels), "levels that differ")
        if self.shares or self.fill == "average":
            require(len(self.shares) == len(self.levels), "a share for each level")
        return self


Encoding = Annotated[NumberEncoding | CategoryEncoding, Field(discriminator="kind")]


@dataclass(frozen=True)
class PowerRecord:
    kind: Literal["power"]
    feature: Count
    exponent: Exponent


@dataclass(frozen=True)
class StraightenedRecord:
    kind: Literal["straightened"]
    feature: Count
    exponent: Exponent
    low: Cell
    high: Cell


@dataclass(frozen=True)
class MissingRecord:
    kind: Literal["missing"]
    feature: Count


@dataclass(frozen=True)
class LevelsRecord:
    kind: Literal["levels"]
    feature: Count


FactorRecord = PowerRecord | StraightenedRecord | MissingRecord


@dataclass(frozen=True)
class ProductRecord:
    kind: Literal["product"]
    factors: Annotated[
        list[Annotated[FactorRecord, Field(discriminator="kind")]], Field(min_length=2)
    ]


TermRecord = FactorRecord | LevelsRecord | ProductRecord


@dataclass(frozen=True)
class DesignRecord:
    encodings: Annotated[list[Encoding], Field(min_length=1)]  # One for each feature.
    terms: Annotated[list[Annotated[TermRecord, Field(discriminator="kind")]], Field(min_length=1)]

    @classmethod
    def of(cls, design: Design) -> Self:
        encodings = [_encoding_of(effect) for effect in design.main_effects.values()]
        return cls(encodings, [_record_of(term) for term in design.terms])

    def build(self) -> Design:
        return self._design

    @cached_property
    def _design(self) -> Design:
        return Design(tuple(map(self._term, self.terms)))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        design = self.build()
        require(len(design.main_effects) == len(self.encodings), "a main effect for each feature")
        require(len(design.positions) == design.width, "no term twice")
        return self

    def _term(self, record: TermRecord) -> Term:
        if isinstance(record, LevelsRecord):
            category = self._encoding(record.feature)
            if not isinstance(category, CategoryEncoding):
                raise ValueError("expected levels only of a category")
            return Levels(
                record.feature,
                category.levels,
                category.case,
                category.fill,
                category.has_reference,
                category.shares,
            )
        if isinstance(record, ProductRecord):
            features = [factor.feature for factor in record.factors]
            require(features == sorted(set(features)), "factors in the order of their features")
            product = Product(tuple(map(self._factor, record.factors)))
            divisors = math.prod(factor.degree + 1 for factor in product.factors) - 1
            require(divisors <= len(self.terms), "the terms that a product is made of too")
            return product
        return self._factor(record)

    def _factor(self, record: FactorRecord) -> DenseTerm:
        encoding = self._encoding(record.feature)
        if isinstance(record, MissingRecord):
            require(encoding.fill is not None, "a fill for a feature that may be missing")
            return Missing(record.feature)
        if not isinstance(encoding, NumberEncoding):
            raise ValueError("expected powers only of a number")
        power = Power(
            record.feature, encoding.centre, encoding.scale, encoding.fill, record.exponent
        )
        if isinstance(record, PowerRecord):
            return power
        require(record.low < record.high, "a range to straighten a power outside of")
        return Straightened(**vars(power), low=record.low, high=record.high)

    def _encoding(self, feature: int) -> Encoding:
        require(feature < len(self.encodings), "terms only of the features that are listed")
        return self.encodings[feature]


def _encoding_of(effect: Power | Levels) -> Encoding:
    if isinstance(effect, Power):
        return NumberEncoding("number", effect.centre, effect.scale, effect.fill)
    return CategoryEncoding(
        "category", effect.levels, effect.case, effect.has_reference, effect.fill, effect.shares
    )


def _record_of(term: Term) -> TermRecord:
    match term:
        case Levels():
            return LevelsRecord("levels", term.feature)
        case Product():
            return ProductRecord("product", [_factor_record_of(each) for each in term.factors])
    return _factor_record_of(term)


def _factor_record_of(term: Term) -> FactorRecord:
    match term:
        case Straightened():
            return StraightenedRecord(
                "straightened", term.feature, term.exponent, term.low, term.high
            )
        case Power():
            return PowerRecord("power", term.feature, term.exponent)
        case Missing():
            return MissingRecord("missing", term.feature)
    raise TypeError(f"The record has no schema for {type(term).__name__}.")
