"""The parts of a report that say what a model is: its formula, its equation and its columns."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from fitline.arrays import Floats
from fitline.design.formula.tokens import written_name
from fitline.design.shape import Monomial, monomial_of
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.smooth import Smooth
from fitline.design.terms.straightened import Straightened
from fitline.errors import LEVELS_LISTED
from fitline.model.model import Model
from fitline.model.report import Feature
from fitline.tables.cells.columns import Column

FEWEST_DIGITS, MOST_DIGITS = 6, 17


def equation(model: Model, coefficients: Floats, has_intercept: bool, digits: int) -> str:
    """The model for reading. `coefficients` are in the user's units, the intercept first."""

    def figure(value: float) -> str:
        return min(f"{value:.{digits}g}", repr(value), key=len)

    design, names = model.unabsorbed_design, model.variable_names
    values = coefficients[: design.width].tolist()
    parts = [figure(values[0])] if has_intercept else []
    for term, span in zip(design.terms, design.spans, strict=True):
        if isinstance(term, Smooth):
            parts.append(f"+ s({', '.join(names[variable] for variable in term.variables)})")
            continue
        if isinstance(term, Levels) and len(term.levels) > LEVELS_LISTED:
            parts.append(_one_of(term.width, names[term.variable]))
            continue
        for slope, name in zip(values[span], term.names(names, "[{}]"), strict=True):
            parts.append(f"{'-' if slope < 0 else '+'} {figure(abs(slope))}*{name}")
    if model.absorbed is not None:
        parts.append(_one_of(model.design.width - design.width, names[model.absorbed]))
    if model.schema.response.offset is not None:
        parts.append(f"+ {names[model.schema.response.offset]}")
    left = model.linked(_left_side(model, model.schema.target.name))
    return f"{left} = {' '.join(parts).removeprefix('+ ')}"


def _one_of(terms: int, category: str) -> str:
    return f"+ [one of {terms} terms of {category}]"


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
    terms += (written_smooth(smooth, written) for smooth, _ in model.design.smooth)
    if model.schema.response.offset is not None:
        terms.append(written[model.schema.response.offset])
    left = _left_side(model, written_name(model.schema.target.name))
    return f"{left} ~ {' + '.join(terms)}" + ("" if has_intercept else " - 1")


def written_smooth(smooth: Smooth, written: list[str]) -> str:
    """Write a smooth term. Numbers with the same k= share an s(), which categories multiply."""
    by_knots: dict[int | None, list[str]] = defaultdict(list)
    categories = []
    for margin in smooth.margins:
        if isinstance(margin, Knots):
            by_knots[margin.asked_for].append(written[margin.variable])
        else:
            categories.append(written[margin.variable])
    if not by_knots:
        return f"s({', '.join(categories)})"
    calls = (
        f"s({', '.join(names)})" if knots is None else f"s({', '.join(names)}, k={knots})"
        for knots, names in by_knots.items()
    )
    return ":".join([*calls, *categories])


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
    if category and not variable.is_computed and _needs_declaring(category, variable.column):
        return f"C({name})"
    return name


def _needs_declaring(category: Levels, column: Column) -> bool:
    """Whether a category needs C(), as its levels might be read as numbers or dates."""
    levels = " ".join(category.levels[:999])
    has_words = not column.declared and re.search(r"[^\W\d]", levels)
    return bool(re.search("[0-9]|(?i:true)", levels)) and not has_words


def references(model: Model) -> dict[str, str]:
    """For each category that has one, the level that its others are compared with."""
    factors = (factor for term in model.design.terms for factor in term.each_factor())
    return {
        model.variable_names[factor.variable]: factor.levels[0]
        for factor in factors
        if isinstance(factor, Levels) and factor.has_reference and factor.levels
    }


def equation_note(model: Model) -> str | None:
    """What the equation leaves unsaid, if anything."""
    sentences = []
    if model.design.smooth:
        sentences.append(
            "Each s() is a table of heights, which `terms` and `coefficients` list and "
            "plots/effects.png draws. Beyond its knots it is flat, or in time keeps its trend."
        )
    straightened = [term for term in model.design.terms if isinstance(term, Straightened)]
    if any(term.exponent > 1 for term in straightened):
        sentences.append(
            "The equation holds within the training range. Outside it, each curve goes on "
            "straight, then flat. To follow the polynomial there too, give the degree as a number."
        )
    elif straightened:
        sentences.append(
            "Outside the training range, a line that is not in time goes on for as far again, "
            "and then is flat."
        )
    return " ".join(sentences) or None


def describe_columns(model: Model) -> Iterator[Feature]:
    """Describe each feature: its kind, and its training range or its levels."""
    lows, highs = model.low.tolist(), model.high.tolist()
    for feature, column in enumerate(model.schema.features):
        low, high = lows[feature], highs[feature]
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
