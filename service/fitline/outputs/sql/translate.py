"""Translates a model's expression to SQL, node by node."""

from dataclasses import dataclass

from fitline.design.expression import (
    Apply,
    Choose,
    Clip,
    Compare,
    Constant,
    Expression,
    Feature,
    Filled,
    IsLevel,
    Lookup,
    OrZero,
    Quotient,
    Raise,
    Sum,
    Times,
)
from fitline.errors import TooLarge
from fitline.limits import MB
from fitline.model.model import Model
from fitline.outputs.exactness import require_exact_levels
from fitline.outputs.spellings import (
    caseless_keys,
    indicator_of,
    missing_numbers,
    missing_spellings,
    values_by_spelling,
)
from fitline.outputs.sql import syntax as sql
from fitline.outputs.sql.dates import read_date, read_time
from fitline.outputs.sql.guards import guards
from fitline.outputs.sql.levels import look_up_level
from fitline.outputs.sql.steps import Steps
from fitline.tables.names import match_key

_LONGEST = 64 * MB


def to_sql(model: Model) -> str:
    require_exact_levels(model)
    expression, steps = model.expression(), Steps(model.names)
    addends = expression.addends if isinstance(expression, Sum) else (expression,)
    categories = model.design.categories
    levels = {
        name: categories[at].levels for at, name in enumerate(model.names) if at in categories
    }
    first, *others = _Translator(model, steps).translate_all(addends)
    texts = [sql.double(first), *others]
    if steps:
        texts = [steps.subquery(sql.total(texts))]
    text = sql.total([*guards(model.names, levels), *texts]) + "\n"
    _limit_length(len(text))
    return text


def _limit_length(length: int) -> None:
    if length > _LONGEST:
        raise TooLarge(
            "not_exportable",
            f"This model's SQL would be over {_LONGEST // MB} MB. Export it as ONNX.",
        )


@dataclass(frozen=True)
class _Translator:
    model: Model
    steps: Steps

    def translate_all(self, nodes: tuple[Expression, ...]) -> list[str]:
        texts, length = [], 0
        for node in nodes:
            texts.append(self._translate(node))
            length += len(texts[-1])
            _limit_length(length)
        return texts

    def _argument(self, node: Expression) -> str:
        """Translate a value that is about to be nested, or written several times."""
        return self.steps.name_if_long(self._translate(node))

    def _translate(self, node: Expression) -> str:
        match node:
            case Constant(value):
                return sql.literal(value)
            case Feature(feature):
                return self._read(feature)
            case IsLevel():
                return self._translate(indicator_of(node, self.model))
            case Lookup():
                return self._look_up(node)
            case Choose(key, keys, values):
                return sql.choose(self._argument(key), dict(zip(keys, values, strict=True)))
            case Filled(value, features, fill):
                absent = [
                    condition for at in features for condition in self._missing_conditions(at)
                ]
                if fill is None:
                    return sql.unless(absent, self._translate(value))
                return sql.or_fill(absent, self._translate(value), fill)
            case OrZero(value):
                return f"COALESCE({self._translate(value)}, 0)"
            case Sum(addends):
                return self.steps.name_if_deep(
                    sql.total(self.translate_all(addends), separator=" ")
                )
            case Times(factors):
                return "(" + " * ".join(self.translate_all(factors)) + ")"
            case Quotient(numerator, denominator):
                return sql.quotient(self._argument(numerator), self._argument(denominator))
            case Raise(base, exponent):
                return sql.power(self._argument(base), exponent)
            case Apply(function, argument):
                return sql.apply(function, self._argument(argument))
            case Compare(comparison, left, right):
                return sql.compare(comparison, self._argument(left), self._argument(right))
            case Clip(inner, low, high):
                return sql.clip(self._argument(inner), low, high)

    def _look_up(self, lookup: Lookup) -> str:
        column = self.model.schema.features[lookup.feature]
        keys = caseless_keys(lookup.levels, column)
        exact, caseless = {}, {}
        for spelling, value in values_by_spelling(lookup, column).items():
            if match_key(spelling) in keys:
                caseless[spelling] = value
            else:
                exact[spelling] = value
        found = look_up_level(column.name, exact, caseless)
        # Else the level None would match a cell that is listed as missing, such as none.
        return (
            sql.unless(self._missing_conditions(lookup.feature), found)
            if column.na_values
            else found
        )

    def _read(self, feature: int) -> str:
        """Read a number, a date or a time. The usual words for "missing" are none of those."""
        column, value = self.model.schema.features[feature], self._read_as_written(feature)
        has_own_marks = column.na_values or column.missing_codes
        return sql.unless(self._missing_conditions(feature), value) if has_own_marks else value

    def _read_as_written(self, feature: int) -> str:
        column = self.model.schema.features[feature]
        if column.kind == "date":
            return read_date(column.name, column.compact)
        if column.kind == "time":
            return read_time(column.name)
        is_flag = {self.model.low[feature], self.model.high[feature]} <= {0, 1}
        return sql.read_flag(column.name) if is_flag else sql.read_number(column.name)

    def _missing_conditions(self, feature: int) -> list[str]:
        """List conditions, any of which means that a feature has no value."""
        column = self.model.schema.features[feature]
        conditions = [sql.is_spelt(column.name, missing_spellings(column))]
        if column.kind != "category" and (codes := missing_numbers(column)):
            conditions.append(sql.is_coded(self._read_as_written(feature), codes))
        return conditions
