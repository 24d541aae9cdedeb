"""Warnings about a fit: what is odd in the data, and what to do about it."""

from collections.abc import Iterable, Iterator

import numpy as np

from fitline.arrays import Flags
from fitline.design.schema import Schema
from fitline.errors import Notice, listing, quote
from fitline.fitting.problem import Problem
from fitline.fitting.solve import Solution
from fitline.model.report import AllMetrics


def diagnose(
    schema: Schema, problem: Problem, solution: Solution, alpha: float, metrics: AllMetrics
) -> list[Notice]:
    names = [column.name for column in schema.features]

    def about(code: str, features: Iterable[int], message: str) -> Iterator[Notice]:
        if columns := [names[at] for at in sorted(features)]:
            yield Notice(code=code, message=message.format(listing(columns)), columns=columns)

    rows = problem.part.extent.rows
    if rows == 1:
        message = "One row shows no slope and has no R². Send more rows."
        return [Notice(code="single_row", message=message), *_descent(problem, solution)]
    notices = [
        *about(
            "constant_column",
            problem.constant_features if problem.intercept else (),
            "No variation beyond rounding in {}, so nothing is learnt from it. "
            "Leave it out of `features`.",
        ),
        *about(
            "nearly_constant_column",
            _nearly_constant(problem),
            "Less than a billionth of the size of {} varies, so its coefficient may be noise. "
            "Subtract its mean or leave it out.",
        ),
        *about(
            "unseen_category",
            (
                at
                for at, seen in problem.design.levels.items()
                if seen != problem.summary.design.levels[at]
            ),
            "Some levels of {} occur only in held-out rows, which were scored as the average "
            "level. Lower test_size or group rare levels.",
        ),
    ]
    notices += about(
        "no_reference_term",
        () if problem.intercept else problem.design.levels,
        "Without an intercept, the first level of {} adds 0 to the prediction. Leave "
        "fit_intercept true to give it a value of its own.",
    )
    terms = len(problem.design.terms) - (not problem.intercept)
    if not alpha and rows <= solution.curvature.rank:
        notices += about(
            "too_few_rows",
            range(len(names)),
            f"{rows} rows cannot check {terms} coefficients: the fit passes through every row. "
            "Send more rows, use fewer of {} or a lower degree, or set alpha=auto.",
        )
    elif not alpha:
        notices += about(
            "collinear_columns",
            _collinear(problem, solution),
            "The terms of {} are collinear, or nearly so: predictions hold, but their separate "
            "coefficients mean little. Leave one out, lower the degree, or set alpha=auto.",
        )
    if problem.part.extent.constant[-1]:
        target = schema.target.name
        message = f"The target {quote(target)} is constant, so R² is undefined. Check the column."
        notices.append(Notice(code="constant_target", message=message, columns=[target]))
    else:
        notices += about(
            "target_leak",
            _leaks(problem, solution, metrics["train"]["r2"] or 0),
            "The target follows almost exactly from {}, and the other features add little. "
            "If that will not be known when you predict, leave it out of `features`.",
        )
    return [*notices, *_held_out(problem, metrics), *_descent(problem, solution)]


def _features_of(problem: Problem, coordinates: Flags) -> set[int]:
    terms = np.flatnonzero(problem.live)[coordinates].tolist()
    return {at for term in terms for at, _ in problem.design.terms[term]}


def _nearly_constant(problem: Problem) -> set[int]:
    extent = problem.part.extent
    narrow = (extent.high - extent.low < 1e-9 * np.abs(extent.high)) & ~extent.constant
    return set(np.flatnonzero(narrow[:-1]).tolist())


def _collinear(problem: Problem, solution: Solution) -> set[int]:
    curvature, design = solution.curvature, problem.design
    exact = _features_of(problem, np.vecdot(curvature.flat, curvature.flat) > 1e-10)
    if design.degree > 1 or design.interactions or not problem.intercept:
        return exact  # Powers and raw terms resemble each other in the healthiest data.
    return exact | _features_of(problem, np.vecdot(curvature.whitener, curvature.whitener) > 1e6)


def _leaks(problem: Problem, solution: Solution, r2: float) -> set[int]:
    if r2 < 0.999 or not problem.intercept or problem.part.extent.rows < 10:
        return set()
    cost = problem.cost(0.0)
    spread = cost.b @ cost.b - cost.slope[0] ** 2
    unexplained = 1 - cost.slope**2 / spread  # By each term alone.
    unexplained[0] = 1
    found = _features_of(problem, unexplained < min(1e-4, max(1.2 * (1 - r2), 1e-12)))
    if not found and r2 == 1 and problem.part.extent.rows >= len(problem.live) + 10:
        found = _features_of(problem, np.abs(problem.coordinates(solution.u.hi)) > 1e-10)
    return (
        found if len(found) < len(problem.design.centre) - len(problem.constant_features) else set()
    )


def _held_out(problem: Problem, metrics: AllMetrics) -> Iterator[Notice]:
    train = metrics["train"]["mse"] or 0
    floor = 1e-12 * problem.summary.target_scale**2
    if problem.options.test_size and metrics["test"] is None:
        message = "test_size is too small a share of these rows to hold one out. Raise it."
        yield Notice(code="undefined_metric", message=message)
    for name, held in (("held-out", metrics["test"]), ("cross-validated", metrics["cv"])):
        if held and held["r2"] is None and not problem.part.extent.constant[-1]:
            message = f"The {name} R² is undefined: the target does not vary there. Use more rows."
            yield Notice(code="undefined_metric", message=message)
        if held and (mse := held["mse"] or 0) > max(
            floor, train * (4 if held["rows"] >= 10 else 10)
        ):
            yield Notice(
                code="overfit",
                message=f"The {name} MSE, {mse:.4g}, is far above the training MSE, {train:.4g}. "
                "Lower the degree, use fewer features, set alpha=auto, or send more rows.",
            )


def _descent(problem: Problem, solution: Solution) -> Iterator[Notice]:
    if solution.converged:
        return
    remedy = {
        "num_iterations": "Raise num_iterations",
        "optimum": "Lower the degree or raise alpha",
    }.get(solution.stop_reason, f"Lower {solution.stop_reason}")
    if problem.options.method == "gd":
        remedy += " or learning_rate" * (solution.stop_reason == "num_iterations")
        remedy += ", set normalize=true" * problem.raw
        remedy += ", or leave out learning_rate, momentum and optimizer to get the exact optimum"
    yield Notice(
        code="not_converged",
        message=f"Descent stopped after {len(solution.history)} steps with the coefficients "
        f"{100 * solution.gap:.3g}% away from the optimum. {remedy}.",
    )
