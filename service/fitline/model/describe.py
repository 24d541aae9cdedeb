"""The parts of a report that say what a model is: its formula, its equation and its columns."""

import math
import re
from collections.abc import Iterator

from fitline.arrays import Floats
from fitline.design.formula.tokens import written_name
from fitline.design.shape import Monomial, monomial_of
from fitline.design.terms.levels import Levels
from fitline.design.terms.straightened import Straightened
from fitline.model.model import Model
from fitline.model.report import Feature

FEWEST_DIGITS, MOST_DIGITS = 6, 17


def equation(model: Model, coefficients: Floats, has_intercept: bool, digits: int) -> str:
    """The model for reading. `coefficients` are in the user's units, the intercept first."""

    def figure(value: float) -> str:
        return min(f"{value:.{digits}g}", repr(value), key=len)

    design, names = model.unabsorbed_design, model.variable_names
    intercept, *slopes = coefficients[: design.width].tolist()
    parts = [figure(intercept)] if has_intercept else []
    for slope, name in zip(slopes, design.names(names, "[{}]"), strict=True):
        parts.append(f"{'-' if slope < 0 else '+'} {figure(abs(slope))}*{name}")
    if model.absorbed is not None:
        parts.append(
            f"+ [one of {model.design.width - design.width} terms of {names[model.absorbed]}]"
        )
    if model.schema.response.offset is not None:
        parts.append(f"+ {names[model.schema.response.offset]}")
    left = model.linked(_left_side(model, model.schema.target.name))
    return f"{left} = {' '.join(parts).removeprefix('+ ')}"


def _left_side(model: Model, target: str) -> str:
    transform = model.schema.response.transform
    return f"{transform}({target})" if transform else target


def formula_of(model: Model, has_intercept: bool) -> str:
    """A formula that gives the model's terms again."""
    monomials = dict.fromkeys(filter(None, map(monomial_of, model.design.terms)))
    lower = {each for monomial in monomials for each in _with_one_power_lower(monomial)}
    # poly() has the lower powers too, so it takes the place of the lowest.
    places: dict[tuple[int, ...], int] = {}
    for monomial in monomials:
        places.setdefault(_variables_of(monomial), len(places))
    highest = sorted(
        (each for each in monomials if each not in lower),
        key=lambda each: places[_variables_of(each)],
    )
    written = [_written(model, variable) for variable in range(len(model.schema.variables))]
    terms = [
        ":".join(
            written[at] if power == 1 else f"poly({written[at]}, {power})" for at, power in each
        )
        for each in highest
    ]
    if model.schema.response.offset is not None:
        terms.append(written[model.schema.response.offset])
    left = _left_side(model, written_name(model.schema.target.name))
    return f"{left} ~ {' + '.join(terms)}" + ("" if has_intercept else " - 1")


def _variables_of(monomial: Monomial) -> tuple[int, ...]:
    return tuple(variable for variable, _ in monomial)


def _with_one_power_lower(monomial: Monomial) -> Iterator[Monomial]:
    for position, (variable, power) in enumerate(monomial):
        if power > 1:
            yield (*monomial[:position], (variable, power - 1), *monomial[position + 1 :])


def _written(model: Model, position: int) -> str:
    variable = model.schema.variables[position]
    name = variable.column.name if variable.is_computed else written_name(variable.column.name)
    if (reference := variable.column.reference) is not None:
        mark = '"' if "'" in reference else "'"
        return f"C({name}, ref={mark}{reference}{mark})"
    category = model.design.categories.get(position)
    # Levels with a digit in them might be read as numbers or dates.
    if (
        category
        and not variable.is_computed
        and re.search("[0-9]|(?i:true)", " ".join(category.levels[:999]))
    ):
        return f"C({name})"
    return name


def references(model: Model) -> dict[str, str]:
    """For each category that has one, the level that its others are compared with."""
    factors = (factor for term in model.design.terms for factor in term.each_factor())
    return {
        model.variable_names[factor.variable]: factor.levels[0]
        for factor in factors
        if isinstance(factor, Levels) and factor.has_reference and factor.levels
    }


def equation_note(model: Model) -> str | None:
    """Where the equation does not hold, if anywhere."""
    if not any(isinstance(term, Straightened) for term in model.design.terms):
        return None
    return (
        "The equation holds within the training range. Outside it, each curve goes on straight, "
        "then flat. "
        "To follow the polynomial there too, give the degree as a number."
    )


def describe_columns(model: Model) -> Iterator[Feature]:
    ranges = zip(model.low.tolist(), model.high.tolist(), strict=True)
    for feature, (column, (low, high)) in enumerate(
        zip(model.schema.features, ranges, strict=False)
    ):
        category = model.design.categories.get(feature)
        has_range = category is None and not math.isnan(low)
        yield Feature(
            name=column.name,
            kind=column.kind,
            unit=column.measure or None,
            low=low if has_range else None,
            high=high if has_range else None,
            levels=list(category.levels) if category else None,
        )
