"""A schema: the columns that a fit uses, and how each one is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from fitline.design.expression import Feature
from fitline.design.response import Response
from fitline.design.variables import Variable
from fitline.errors import Refusal, quote
from fitline.tables.cells.columns import Column
from fitline.tables.names import match_key

LONGEST_TEXT = 1000  # Characters in a name or a level: a term repeats both, many times over.


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    target: Column
    weight: Column | None = None
    computed: tuple[Variable, ...] = ()  # What a formula makes of the features.
    response: Response = field(default_factory=Response)
    order: Column | None = None  # These two are read at fit only.
    cluster: Column | None = None

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The features, followed by the computed ones."""
        features = (Variable(column, Feature(at)) for at, column in enumerate(self.features))
        return (*features, *self.computed)

    @property
    def variable_columns(self) -> tuple[Column, ...]:
        return (*self.features, *(variable.column for variable in self.computed))

    @property
    def offset_features(self) -> tuple[int, ...]:
        return () if self.response.offset is None else self.variables[self.response.offset].features

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The features, followed by the columns of order and cluster unless they are among them."""
        extras = (each for each in (self.order, self.cluster) if each and not self._holds(each))
        return (*self.features, *extras)

    def _holds(self, column: Column) -> bool:
        return any(_same_reading(column, feature) for feature in self.features)

    def position_of(self, column: Column) -> int:
        """Where the column of order or of cluster is among the inputs."""
        return next(at for at, each in enumerate(self.inputs) if _same_reading(column, each))

    def with_inputs(self, inputs: Sequence[Column]) -> "Schema":
        order, cluster = (
            each and inputs[self.position_of(each)] for each in (self.order, self.cluster)
        )
        return replace(
            self, features=tuple(inputs[: len(self.features)]), order=order, cluster=cluster
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """All that are read."""
        labels = (self.target, self.weight) if self.weight else (self.target,)
        return (*self.inputs, *labels)

    @property
    def as_text(self) -> tuple[str, ...]:
        """The columns in which a parser must not take 007 for 7, 1.200 for 1.2 or NA for empty."""
        return tuple(
            column.name
            for column in self.columns
            if column.kind == "category" or column.style == "," or column.na_values is not None
        )

    def is_time(self, variable: int, order_by: str | None) -> bool:
        """Whether a variable is a date, or what `order_by` names."""
        column = self.variable_columns[variable]
        is_named = order_by is not None and match_key(order_by) == match_key(column.name)
        return column.kind == "date" or is_named

    def with_target(self, name: str | None) -> "Schema":
        """For later rows that have the target under another name."""
        return self if name is None else replace(self, target=replace(self.target, name=name))


def _same_reading(one: Column, other: Column) -> bool:
    return (one.name, one.kind) == (other.name, other.kind)


def limit_names(names: Sequence[str]) -> None:
    if len(longest := max(names, key=len, default="")) > LONGEST_TEXT:
        raise Refusal(
            "name_too_long",
            f"The name of column {names.index(longest) + 1}, {quote(longest)}, has {len(longest)} "
            f"characters, and the limit is {LONGEST_TEXT}. Shorten it.",
        )
