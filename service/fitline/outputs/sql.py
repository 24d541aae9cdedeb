"""A model as one SQL expression that SQLite, PostgreSQL and DuckDB all run."""

from fitline.model.model import Model
from fitline.outputs.formula import formula
from fitline.outputs.sql_guards import guards
from fitline.outputs.sql_syntax import (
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
    parts = formula(model)
    addends = [double(literal(parts.constant))]
    for product in parts.products:
        factors = [_standardised(model, feature) for feature in product.factors]
        addends.append(" * ".join([literal(product.weight), *factors]))
    levels = {model.names[feature]: effects for feature, effects in parts.lookups.items()}
    addends += [look_up_level(name, effects) for name, effects in levels.items()]
    return total([*guards(model.names, levels), *addends]) + "\n"


def _standardised(model: Model, feature: int) -> str:
    name, kind = model.names[feature], model.schema.features[feature].kind
    if kind == "date":
        value = read_date(name)
    elif kind != "number":
        value = read_time(name)
    elif {model.low[feature], model.high[feature]} <= {0, 1}:
        value = read_flag(name)
    else:
        value = read_number(name)
    if model.fills:
        value = or_fill(name, value, model.fills[feature][0])
    centre, scale = model.design.centre[feature], model.design.scale[feature]
    return f"(({value} - {literal(centre)}) / {literal(scale)})"
