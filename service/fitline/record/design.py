"""A design in a record: how each variable is encoded, and the list of terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitline.design.design import Design
from fitline.design.shape import product_of
from fitline.design.terms.knots import MOST_KNOTS, Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.smooth import MOST_MARGINS, Smooth, Smoothing
from fitline.design.terms.straightened import Straightened
from fitline.design.terms.term import DenseTerm, Term
from fitline.options import MAX_DEGREE
from fitline.record.values import Cell, Count, Scale, Text, require
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_keys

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
    fill: Literal["average", "zero"] | None
    shares: tuple[Annotated[float, Field(ge=0, le=2)], ...]

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        keys = set(level_keys(set(self.levels), self.case).values())
        require(len(keys) == len(self.levels), "levels that differ")
        if self.shares or self.fill == "average":
            require(len(self.shares) == len(self.levels), "a share for each level")
        return self


Encoding = Annotated[NumberEncoding | CategoryEncoding, Field(discriminator="kind")]


@dataclass(frozen=True)
class PowerRecord:
    kind: Literal["power"]
    variable: Count
    exponent: Exponent


@dataclass(frozen=True)
class StraightenedRecord:
    kind: Literal["straightened"]
    variable: Count
    exponent: Exponent
    low: Cell
    high: Cell


@dataclass(frozen=True)
class MissingRecord:
    kind: Literal["missing"]
    variable: Count


@dataclass(frozen=True)
class LevelsRecord:
    kind: Literal["levels"]
    variable: Count
    has_reference: bool


FactorRecord = PowerRecord | StraightenedRecord | MissingRecord | LevelsRecord


@dataclass(frozen=True)
class ProductRecord:
    kind: Literal["product"]
    factors: Annotated[
        list[Annotated[FactorRecord, Field(discriminator="kind")]], Field(min_length=2)
    ]


@dataclass(frozen=True)
class KnotsRecord:
    variable: Count
    asked_for: Annotated[int, Field(ge=2, le=MOST_KNOTS)] | None
    values: Annotated[tuple[Cell, ...], Field(min_length=1, max_length=MOST_KNOTS)]
    fill: Cell | None
    has_trend: bool

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(all(low < high for low, high in pairwise(self.values)), "knots in rising order")
        require(len(self.values) > 1 or not self.has_trend, "two knots for a trend")
        return self


@dataclass(frozen=True)
class SmoothRecord:
    kind: Literal["smooth"]
    variables: Annotated[tuple[Count, ...], Field(min_length=1, max_length=MOST_MARGINS)]
    knots: tuple[KnotsRecord, ...]  # For those of the variables that are numbers.

    @classmethod
    def of(cls, smooth: Smoothing) -> Self:
        knots = (
            KnotsRecord(each.variable, each.asked_for, each.values, each.fill, each.has_trend)
            for each in smooth.knots
        )
        return cls("smooth", smooth.variables, tuple(knots))

    def build(self, encodings: Sequence[Power | Levels]) -> Smoothing:
        variables = self.variables
        is_listed = len(set(variables)) == len(variables) and max(variables) < len(encodings)
        require(is_listed, "a smooth term of different variables that are listed")
        numbers = [variable for variable in variables if isinstance(encodings[variable], Power)]
        require([each.variable for each in self.knots] == numbers, "knots for each number")
        is_filled = (
            each.fill is not None or encodings[each.variable].fill is None for each in self.knots
        )
        require(all(is_filled), "a fill for the knots of a number that has one")
        return Smoothing(variables, tuple(Knots(**vars(each)) for each in self.knots))


TermRecord = FactorRecord | ProductRecord | SmoothRecord


@dataclass(frozen=True)
class DesignRecord:
    encodings: Annotated[list[Encoding], Field(min_length=1)]  # One for each variable.
    terms: list[Annotated[TermRecord, Field(discriminator="kind")]]

    @classmethod
    def of(cls, design: Design) -> Self:
        crossed = {at for term in design.terms if term.degree > 1 for at in term.variables}
        encodings = [_encoding_of(each, each.variable in crossed) for each in design.encodings]
        return cls(encodings, [_record_of(term) for term in design.terms])

    def build(self) -> Design:
        return self._design

    @cached_property
    def _design(self) -> Design:
        return Design(tuple(map(self._term, self.terms)), self._encodings)

    @cached_property
    def _encodings(self) -> tuple[Power | Levels, ...]:
        return tuple(
            Power(variable, each.centre, each.scale, each.fill)
            if isinstance(each, NumberEncoding)
            else Levels(variable, each.levels, each.case, each.fill, shares=each.shares)
            for variable, each in enumerate(self.encodings)
        )

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        terms = self.build().terms
        require(len(set(terms)) == len(terms), "no term twice")
        # Centring multiplies each product out, which must not take for ever.
        pieces = (math.prod(factor.degree + 1 for factor in each.each_factor()) for each in terms)
        require(sum(pieces) < 5_000_000, "products of fewer factors")
        return self

    def _term(self, record: TermRecord) -> Term:
        if isinstance(record, SmoothRecord):
            return record.build(self._encodings).term(self._encodings)
        if not isinstance(record, ProductRecord):
            return self._factor(record)
        variables = {factor.variable for factor in record.factors}
        require(len(variables) == len(record.factors), "factors of different variables")
        return product_of(list(map(self._factor, record.factors)))

    def _factor(self, record: FactorRecord) -> DenseTerm | Levels:
        require(
            record.variable < len(self.encodings), "terms only of the variables that are listed"
        )
        encoding = self._encodings[record.variable]
        if isinstance(record, MissingRecord):
            require(encoding.fill is not None, "a fill for a variable that may be missing")
            return Missing(record.variable)
        if isinstance(record, LevelsRecord) and isinstance(encoding, Levels):
            return replace(encoding, has_reference=record.has_reference)
        if isinstance(record, LevelsRecord) or isinstance(encoding, Levels):
            raise ValueError("expected levels only of a category, and powers only of a number")
        power = replace(encoding, exponent=record.exponent)
        if isinstance(record, PowerRecord):
            return power
        require(record.low < record.high, "a range to straighten a power outside of")
        return Straightened(**vars(power), low=record.low, high=record.high)


def _encoding_of(encoding: Power | Levels, is_crossed: bool) -> Encoding:
    if isinstance(encoding, Power):
        return NumberEncoding("number", encoding.centre, encoding.scale, encoding.fill)
    # Shares fill in a missing level, and centre a product's effects.
    shares = encoding.shares if encoding.fill == "average" or is_crossed else ()
    return CategoryEncoding("category", encoding.levels, encoding.case, encoding.fill, shares)


def _record_of(term: Term) -> TermRecord:
    if isinstance(term, Smooth):
        return SmoothRecord.of(term.smoothing)
    factors = [_factor_record_of(factor) for factor in term.each_factor()]
    return factors[0] if len(factors) == 1 else ProductRecord("product", factors)


def _factor_record_of(term: Term) -> FactorRecord:
    match term:
        case Straightened():
            return StraightenedRecord(
                "straightened", term.variable, term.exponent, term.low, term.high
            )
        case Power():
            return PowerRecord("power", term.variable, term.exponent)
        case Levels():
            return LevelsRecord("levels", term.variable, term.has_reference)
        case Missing():
            return MissingRecord("missing", term.variable)
    raise TypeError(f"The record has no schema for {type(term).__name__}.")
