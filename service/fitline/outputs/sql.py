"""A model as one SQL expression that SQLite, PostgreSQL and DuckDB all run."""

from fitline.design.expression import (
    Clip,
    Constant,
    Expression,
    IsMissing,
    Lookup,
    Number,
    Sum,
    Times,
)
from fitline.model.model import Model
from fitline.outputs.spellings import values_by_spelling
from fitline.outputs.sql_guards import guards
from fitline.outputs.sql_syntax import (
    clip,
    double,
    literal,
    look_up_level,
    or_fill,
    read_date,
    read_flag,
    read_number,
    read_time,
    total,
)


def to_sql(model: Model) -> str:
    constant, *contributions = (_translate(each, model) for each in model.expression().addends)
    levels = {model.names[at]: each.levels for at, each in model.design.categories.items()}
    return total([*guards(model.names, levels), double(constant), *contributions]) + "\n"


def _translate(node: Expression, model: Model) -> str:
    match node:
        case Constant(value):
            return literal(value)
        case Number(feature, fill):
            number = _read(feature, model)
            return number if fill is None else or_fill(model.names[feature], number, fill)
        case Lookup(feature):
            case = model.schema.features[feature].level_case
            return look_up_level(model.names[feature], values_by_spelling(node, case))
        case IsMissing(feature):
            return or_fill(model.names[feature], "0", 1)
        case Sum(addends):
            return "(" + " + ".join(_translate(addend, model) for addend in addends) + ")"
        case Times(factors):
            return "(" + " * ".join(_translate(factor, model) for factor in factors) + ")"
        case Clip(inner, low, high):
            return clip(_translate(inner, model), low, high)


def _read(feature: int, model: Model) -> str:
    name, kind = model.names[feature], model.schema.features[feature].kind
    if kind == "date":
        return read_date(name)
    if kind == "time":
        return read_time(name)
    is_flag = {model.low[feature], model.high[feature]} <= {0, 1}
    return read_flag(name) if is_flag else read_number(name)
