"""Checks that what an imported report says of its model is what the model does."""

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import rescaling
from fitline.model.describe import (
    FEWEST_DIGITS,
    MOST_DIGITS,
    describe_columns,
    equation,
    equation_note,
    formula_of,
    references,
)
from fitline.model.losses import SQUARED_ERROR
from fitline.model.model import Model
from fitline.model.report import Report
from fitline.options import FitOptions
from fitline.record.values import require


def require_true_report(report: Report, model: Model) -> None:
    """Raise a ValueError that names the first member which does not follow from the model."""
    shown: dict[str, object] = dict(report)
    for member, value in {
        "target": model.schema.target.name,
        "features": list(model.names),
        "loss": model.loss.name,
        "positive": model.positive,
        "terms": model.design.names(model.variable_names),
        "columns": list(describe_columns(model)),
        "equation_note": equation_note(model),
        "references": references(model),
    }.items():
        require(shown[member] == value, f"/report/{member} to be the model's own")

    coefficients = np.append(report["intercept"], report["coefficients"])
    require(
        _are_the_models(coefficients, model),
        "/report/intercept and /report/coefficients to be those that /model predicts with",
    )
    training = report["training"]
    options = FitOptions.model_validate(training["options"])
    require(
        {"fit_intercept", "degree", "alpha"} <= options.model_fields_set and not options.tunes,
        "/report/training/options as they were resolved",
    )
    require(options.fit_intercept or not coefficients[0], "no intercept, as the options say")
    is_own = report["formula"] == formula_of(model, options.fit_intercept)
    require(is_own, "/report/formula to be the model's own")
    spellings = (
        equation(model, coefficients, options.fit_intercept, digits)
        for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1)
    )
    require(report["equation"] in spellings, "/report/equation to have the model's coefficients")
    steps = len(report["cost_history"])
    require(steps == training["iterations"], "a cost in /report/cost_history for each iteration")
    require(_has_the_models_inference(report, model), "/report/inference to be the model's own")


@np.errstate(all="ignore")
def _are_the_models(coefficients: Floats, model: Model) -> bool:
    """Whether these are the centred coefficients in the user's units, as far as those can tell."""
    if len(coefficients) != model.design.width:
        return False
    design, centred = model.unabsorbed_design, model.estimate.coefficients
    if (coefficients[design.width :] != centred[design.width :]).any():
        return False
    try:
        to_users_units = rescaling(design.in_users_units(), design).hi
    except KeyError:  # A term lacks one of the lower ones that its centring makes.
        return False
    coefficients, centred = coefficients[: design.width], centred[: design.width]
    sizes = np.abs(to_users_units)
    rounding = 1e-12 * (sizes @ np.abs(centred)) + 1e-24 * sizes.max(axis=1) * np.abs(centred).max()
    return bool((np.abs(to_users_units @ centred - coefficients) <= rounding + 1e-300).all())


def _has_the_models_inference(report: Report, model: Model) -> bool:
    inference, covariance = report["inference"], model.estimate.covariance
    if inference is None or covariance is None:
        return inference is None and model.estimate.outcome != "optimum"
    dfs = [inference["df_residual"], (inference["clusters"] or 0) - 1]
    return (
        model.estimate.outcome == "optimum"
        and len(inference["coefficients"]) == len(report["terms"])
        and inference["residual_std"] == covariance.residual_std
        and covariance.df in (dfs if model.loss is SQUARED_ERROR else [None])
    )
