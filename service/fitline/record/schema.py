"""A schema in a record: how each column is read, and what a formula computes from them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fitline.design.design import Design
from fitline.design.formula.binding import computed_variable
from fitline.design.response import Response
from fitline.design.schema import Schema
from fitline.design.terms.levels import Levels
from fitline.design.terms.power import Power
from fitline.design.variables import Variable
from fitline.errors import Refusal
from fitline.options import MAX_FORMULA_LENGTH
from fitline.record.values import Cell, Count, Text, require
from fitline.tables.cells.columns import STYLES, Column, Kind, LevelCase, Style

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(e[-+][0-9]+)?")


@dataclass(frozen=True)
class ColumnRecord:
    """`Column` says what each field means."""

    name: Text
    kind: Kind
    style: Style | None
    unit: Text
    grouped: bool
    level_case: LevelCase = "fold"
    na_values: tuple[Text, ...] | None = None
    missing_codes: tuple[float, ...] = ()
    declared: bool = False
    code_digits: Annotated[int, Field(ge=0, le=1000)] = 0
    compact: bool = False
    century_start: Annotated[int, Field(ge=1000, le=9000)] = 1950
    percent_range: tuple[Cell, Cell] | None = None
    order: tuple[Text, ...] = ()
    reference: Text | None = None

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls(*(getattr(column, name) for name in cls.__dataclass_fields__))

    def build(self) -> Column:
        return Column(**vars(self))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(self.style in (None, *STYLES.get(self.kind, ())), f"a style of {self.kind}s")
        return self


@dataclass(frozen=True)
class ComputedRecord:
    formula: Annotated[Text, Field(max_length=MAX_FORMULA_LENGTH)]  # Such as log(price / cpi).
    reference: Text | None = None


@dataclass(frozen=True)
class SchemaRecord:
    features: Annotated[list[ColumnRecord], Field(min_length=1)]
    target: ColumnRecord
    weight: ColumnRecord | None
    computed: list[ComputedRecord] = field(default_factory=list)
    transform: Literal["log", "log1p", "sqrt"] | None = None
    offset: Count | None = None
    dates: Literal["day", "second"] | None = None
    classes: tuple[Text, Text] | None = None
    bound: Literal["non_negative", "positive"] | None = None

    @classmethod
    def of(cls, schema: Schema) -> Self:
        return cls(
            features=[ColumnRecord.of(column) for column in schema.features],
            target=ColumnRecord.of(schema.target),
            weight=ColumnRecord.of(schema.weight) if schema.weight else None,
            computed=[
                ComputedRecord(each.column.name, each.column.reference) for each in schema.computed
            ],
            transform=schema.response.transform,
            offset=schema.response.offset,
            dates=schema.response.dates,
            classes=schema.response.classes,
            bound=schema.response.bound,
        )

    def build(self) -> Schema:
        return self._schema

    @cached_property
    def _schema(self) -> Schema:
        features = tuple(column.build() for column in self.features)
        computed = tuple(
            computed_variable(each.formula, each.reference, features) for each in self.computed
        )
        weight = self.weight.build() if self.weight else None
        response = Response(self.transform, self.offset, self.dates, self.classes, self.bound)
        return Schema(features, self.target.build(), weight, computed, response)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(
            len({each.name for each in self.features}) == len(self.features), "features that differ"
        )
        require(self.weight is None or self.weight.kind != "category", "numbers as weights")
        require(self.target.kind != "category" or self.classes, "numbers or classes as target")
        if self.classes:
            require(self.classes[0] != self.classes[1], "two classes that differ")
            are_numbers = all(map(_NUMBER.fullmatch, self.classes))
            require(self.target.kind == "category" or are_numbers, "classes of the target's kind")
        try:
            variables = self.build().variables
        except Refusal as refusal:
            raise ValueError(refusal.detail) from None
        require(all(each.is_computed for each in self.build().computed), "something to compute")
        if self.offset is not None:
            is_last = self.computed and self.offset == len(variables) - 1
            require(is_last and variables[-1].column.kind == "number", "the offset last")
        return self

    def suits(self, design: Design) -> bool:
        """Whether a design encodes these variables, with levels that they can have."""
        variables = self.build().variables
        if len(design.encodings) != len(variables):
            return False
        return all(map(_encodes, design.encodings, variables))


def _encodes(encoding: Power | Levels, variable: Variable) -> bool:
    if isinstance(encoding, Power) or variable.column.kind != "category":
        return isinstance(encoding, Power) and variable.column.kind != "category"
    if variable.labels:
        is_possible = set(encoding.levels) <= set(variable.labels)
    else:
        is_possible = not variable.is_computed or all(map(_NUMBER.fullmatch, encoding.levels))
    return is_possible and encoding.case == variable.column.level_case
