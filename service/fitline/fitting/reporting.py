"""The last stage of a fit: its report."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import rescaling
from fitline.design.design import Design
from fitline.errors import Notice
from fitline.fitting.descend import Solutions
from fitline.fitting.effects import effects
from fitline.fitting.inference import Tests
from fitline.fitting.overflow import overflow
from fitline.fitting.review import Review
from fitline.fitting.scores import ScoredApart, score
from fitline.fitting.warnings import warn
from fitline.model.describe import (
    FEWEST_DIGITS,
    MOST_DIGITS,
    describe_columns,
    equation,
    equation_note,
    formula_of,
    references,
)
from fitline.model.losses import HUBER_THRESHOLD, Huber
from fitline.model.model import WHY_NO_INFERENCE, Model
from fitline.model.report import Report, Training
from fitline.numerics.wide import Wide
from fitline.passes.extent import Extent


def write_report(
    solutions: Solutions,
    review: Review,
    model: Model,
    notices: list[Notice],
    apart: ScoredApart | None = None,
) -> Report:
    solution, problem = solutions.final, solutions.final.problem
    users_design = problem.design.in_users_units()
    to_users_units = rescaling(users_design, problem.stated_design)
    dense = _converted(solution.stated_coefficients, to_users_units)
    coefficients = np.append(dense, solution.absorbed_coefficients)
    digits = _equation_digits(users_design, dense, problem.part.extent)

    tests, note = None, WHY_NO_INFERENCE.get(model.estimate.outcome)
    if model.estimate.outcome == "optimum" and (covariance := model.estimate.covariance):
        tests = Tests(solution, covariance, review.robust, dense, to_users_units.hi)
        if not covariance.residual_std:
            note = "The fit is exact, so t, F, AIC and BIC are infinite; they are given as null."
        elif problem.groups and review.robust:
            note = "The levels of so large a category get no robust or clustered standard errors."
    metrics = score(solutions, review.residuals, model.loss)
    metrics = apart.added_to(metrics, model.loss) if apart else metrics
    return Report(
        target=model.schema.target.name,
        features=list(model.names),
        loss=model.loss.name,
        positive=model.positive,
        formula=formula_of(model, problem.has_intercept),
        equation=equation(model, coefficients, problem.has_intercept, digits),
        equation_note=equation_note(model),
        intercept=float(coefficients[0]),
        terms=model.design.names(model.variable_names),
        coefficients=coefficients[1:],
        references=references(model),
        effects=effects(model, solution, tests),
        metrics=metrics,
        cost_history=solution.descent.cost_history,
        training=_training(solutions, model, apart),
        inference=tests.inference() if tests else None,
        inference_note=note,
        columns=list(describe_columns(model)),
        warnings=notices
        + warn(model, solutions, metrics, review.influence, apart.split if apart else None),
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


def _training(solutions: Solutions, model: Model, apart: ScoredApart | None) -> Training:
    solution = solutions.final
    options, descent = apart.options if apart else solution.problem.options, solution.descent
    resolved = {
        "target": model.schema.target.name,
        "loss": model.loss.name,
        "positive": model.positive,
        "missing": solutions.sums.policy,
        "refit": options.refits,
        "optimizer": options.method,
        "learning_rate": descent.learning_rate,
        "momentum": options.momentum or 0.0,
        "degree": solution.problem.degree,
        "alpha": solution.alpha,
        "cv": (apart.folds if apart else len(solutions.of_folds)) or None,
    }
    training = Training(
        optimizer=options.method,
        initial_cost=descent.initial_cost,
        iterations=len(descent.cost_history),
        converged=solution.converged,
        stop_reason=descent.stop_reason,
        optimality_gap=None if math.isinf(solution.optimality_gap) else solution.optimality_gap,
        options=vars(options) | resolved,
        candidates=solutions.candidates,
    )
    if isinstance(solution.loss, Huber):
        training["huber_threshold"] = HUBER_THRESHOLD * solution.loss.scale
    return training
