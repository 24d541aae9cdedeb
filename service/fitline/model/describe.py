"""The parts of a report that say what a model is: its equation and its columns."""

import math
from collections.abc import Iterator

from fitline.arrays import Floats
from fitline.design.terms.straightened import Straightened
from fitline.model.model import Model
from fitline.model.report import Feature

FEWEST_DIGITS, MOST_DIGITS = 6, 17


def equation(model: Model, coefficients: Floats, has_intercept: bool, digits: int) -> str:
    """The model for reading. `coefficients` are in the user's units, the intercept first."""

    def figure(value: float) -> str:
        return min(f"{value:.{digits}g}", repr(value), key=len)

    intercept, *slopes = coefficients.tolist()
    parts = [figure(intercept)] if has_intercept else []
    for slope, name in zip(slopes, model.design.names(model.names, "[{}]"), strict=True):
        parts.append(f"{'-' if slope < 0 else '+'} {figure(abs(slope))}*{name}")
    return f"{model.schema.target.name} = {' '.join(parts).removeprefix('+ ')}"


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
        zip(model.schema.features, ranges, strict=True)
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
