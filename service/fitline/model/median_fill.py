"""Adds to the `missing_values` warning that smooth terms fill in the median, not the mean."""

from fitline.design.missing import FILLING
from fitline.design.terms.knots import Knots
from fitline.errors import Notice
from fitline.model.model import Model

_SENTENCE = "In an s() term, though, a missing number took the training median, not the mean."


def with_median_fill(notices: list[Notice], model: Model) -> list[Notice]:
    """Amend the warning if a smooth term has filled in any of the columns that it lists."""
    return [
        notice | {"message": f"{notice['message']} {_SENTENCE}"}
        if notice["code"] == "missing_values" and _filled_features(model) & {*notice["columns"]}
        else notice
        for notice in notices
    ]


def _filled_features(model: Model) -> set[str]:
    """The names of the features whose missing values a smooth term fills in."""
    if model.policy not in FILLING:
        return set()
    margins = (margin for smooth, _ in model.design.smooth for margin in smooth.margins)
    numbers = {margin.variable for margin in margins if isinstance(margin, Knots)}
    required = {model.names[feature] for feature in model.required_features}
    return set(model.features_of(numbers)) - required
