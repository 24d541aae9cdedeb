"""The last stage of a fit: its report."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import basis_change
from fitline.design.design import Design
from fitline.errors import Notice
from fitline.fitting.inference import infer
from fitline.fitting.overflow import overflow
from fitline.fitting.select import Selection
from fitline.fitting.solve import Solution
from fitline.fitting.summarise import Sums
from fitline.fitting.warnings import warn
from fitline.model.describe import (
    FEWEST_DIGITS,
    MOST_DIGITS,
    describe_columns,
    equation,
    equation_note,
)
from fitline.model.model import WHY_NO_COVARIANCE, Model
from fitline.model.report import AllMetrics, Report, Training
from fitline.numerics.wide import Wide
from fitline.passes.extent import Extent


def write_report(
    sums: Sums,
    selection: Selection,
    solution: Solution,
    model: Model,
    metrics: AllMetrics,
    notices: list[Notice],
) -> Report:
    problem = solution.problem
    users_design = problem.design.in_users_units()
    to_users_units = basis_change(users_design, problem.stated_design)
    coefficients = _converted(solution.stated_coefficients, to_users_units)
    digits = _equation_digits(users_design, coefficients, problem.part.extent)

    inference, note = None, WHY_NO_COVARIANCE.get(solution.outcome)
    if note is None:
        inference = infer(solution, coefficients, to_users_units.hi)
        if not inference["residual_std"]:
            note = "The fit is exact, so t, F, AIC and BIC are infinite; they are given as null."
    if problem.options.test_size and sums.holdout is None:
        message = "test_size is too small a share of these rows to hold one out. Raise it."
        notices = [*notices, Notice(code="undefined_metric", message=message)]
    return Report(
        target=model.schema.target.name,
        features=list(model.names),
        equation=equation(model, coefficients, problem.has_intercept, digits),
        equation_note=equation_note(model),
        intercept=float(coefficients[0]),
        terms=model.design.names(model.names),
        coefficients=coefficients[1:],
        metrics=metrics,
        cost_history=solution.descent.cost_history,
        training=_training(sums, selection, solution, model),
        inference=inference,
        inference_note=note,
        columns=list(describe_columns(model)),
        warnings=notices + warn(model, solution, metrics),
    )


def _converted(stated: Wide, to_users_units: Wide) -> Floats:
    coefficients = (to_users_units @ stated).hi
    if not np.isfinite(coefficients).all():
        raise overflow()
    rounding = 1e-24 * (np.abs(to_users_units.hi) @ np.abs(stated.hi))
    return np.where(np.abs(coefficients) <= rounding, 0.0, coefficients)  # What is left of 1 - 1.


def _equation_digits(users_design: Design, coefficients: Floats, extent: Extent) -> int:
    """Six, and as many more as the terms lose by cancelling each other."""
    span = extent.high[-1] - extent.low[-1]
    if not span > 0:
        return 15
    dense = coefficients[users_design.dense_positions]
    terms = dense * users_design.dense.columns(extent.magnitude[None, :-1])[0]
    largest = np.fmax.reduce(np.abs(terms), initial=abs(coefficients[0]))
    lost = math.log10(min(max(largest / span, 1), 10.0**MOST_DIGITS))
    return min(FEWEST_DIGITS + round(lost), MOST_DIGITS)


def _training(sums: Sums, selection: Selection, solution: Solution, model: Model) -> Training:
    options, descent = solution.problem.options, solution.descent
    resolved = {
        "target": model.schema.target.name,
        "missing": sums.policy,
        "optimizer": options.method,
        "learning_rate": descent.learning_rate,
        "momentum": options.momentum or 0.0,
        "degree": solution.problem.degree,
        "alpha": solution.alpha,
        "cv": len(selection.fold_residuals) or None,
    }
    return Training(
        optimizer=options.method,
        initial_cost=descent.initial_cost,
        iterations=len(descent.cost_history),
        converged=solution.converged,
        stop_reason=descent.stop_reason,
        optimality_gap=solution.optimality_gap,
        options=vars(options) | resolved,
        candidates=selection.candidates,
    )
