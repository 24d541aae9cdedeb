"""Warnings about a fit: what is odd in the data, and what to do about it."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Flags
from fitline.errors import Notice, quote
from fitline.fitting.descend import Solutions
from fitline.fitting.influence import Influence
from fitline.fitting.loss_warnings import about_the_loss
from fitline.fitting.naming import naming
from fitline.fitting.problem import Problem
from fitline.fitting.solution import Solution
from fitline.fitting.split import first_date
from fitline.model.losses import Likelihood
from fitline.model.model import Model
from fitline.model.report import AllMetrics, Metrics
from fitline.passes.splits import Split


def warn(
    model: Model,
    solutions: Solutions,
    metrics: AllMetrics,
    influence: Influence | None,
    split: Split | None,
) -> list[Notice]:
    """Collect a fit's warnings. `split` is that of the scores, if it is not the summary's."""
    solution, problem = solutions.final, solutions.final.problem
    if problem.part.extent.rows == 1:
        message = "One row shows no slope and has no R². Send more rows."
        return [Notice(code="single_row", message=message), *_about_descent(solution)]
    return [
        *_about_features(model, problem),
        *_about_terms(model, problem),
        *_about_rank(model, solution),
        *_about_target(model, solution, metrics),
        *about_the_loss(model, solution),
        *_about_influence(influence),
        *_about_the_split(model, solutions, split or solutions.sums.split),
        *_about_validation(problem, metrics),
        *_about_descent(solution),
    ]


def _about_features(model: Model, problem: Problem) -> Iterator[Notice]:
    extent = problem.part.extent
    if problem.has_intercept:
        # A feature that is constant where it is present still tells where it is missing.
        yield from naming(
            model,
            problem.constant_variables - _variables_of(problem, np.True_),
            "constant_column",
            "No variation beyond rounding in {}, so nothing is learnt from it. "
            "Leave it out of `features`.",
        )
    narrow = (extent.high - extent.low < 1e-9 * np.abs(extent.high)) & ~extent.constant
    yield from naming(
        model,
        (variable for variable in problem.design.variables if narrow[variable]),
        "nearly_constant_column",
        "Less than a billionth of the size of {} varies, so its coefficient may be noise. "
        "Subtract its mean or leave it out.",
    )


def _about_terms(model: Model, problem: Problem) -> Iterator[Notice]:
    options, highest = problem.options, problem.highest_exponents
    if highest and options.degree != "auto":
        asked = {power for monomial in problem.shape.monomials for power in monomial}
        least = 1 if options.formula else 2  # Nobody expects `degree` to square a flag.
        yield from naming(
            model,
            {at for at, exponent in asked if least <= highest.get(at, exponent) < exponent},
            "too_few_values",
            "There are too few different values in {} for the degree, so the highest powers were "
            "left out. Lower the degree, or send more varied rows.",
        )
    if options.interactions:
        yield from naming(
            model,
            model.design.categories,
            "categories_not_crossed",
            "`interactions` multiplies only numbers, so {} got no products. To have those too, "
            "write a formula such as y ~ size*zone.",
        )


def _about_influence(influence: Influence | None) -> Iterator[Notice]:
    if influence:
        yield influence.notice()


def _about_the_split(model: Model, solutions: Solutions, split: Split) -> Iterator[Notice]:
    sums, problem = solutions.sums, solutions.without_holdout.problem
    learnt, all_levels = problem.design.categories, sums.frame.levels
    yield from naming(
        model,
        (variable for variable in learnt if learnt[variable].levels != all_levels[variable]),
        "unseen_category",
        "Some levels of {} occur only in held-out rows, which were scored as the average "
        "level. Lower test_size or group rare levels.",
    )
    if problem.options.test_size and sums.holdout is None and sums.split.divides_rows:
        message = "test_size is too small a share of these rows to hold one out. Raise it."
        yield Notice(code="undefined_metric", message=message)
    date = first_date(sums.schema)
    if date is not None and split.divides_rows and split.kind in ("shuffled", "dated"):
        yield _shuffled_dates(model.names[date], split, sums.holdout is not None)


def _shuffled_dates(name: str, split: Split, has_holdout: bool) -> Notice:
    sentences = []
    if has_holdout or split.kind == "shuffled":
        sentences.append(
            f"Rows were held out at random, so their score is for filling in between known values "
            f"of {quote(name)}. A forecast may do far worse."
        )
    if split.kind == "dated":
        sentences.append(f"The automatic choice was cross-validated forward along {quote(name)}.")
    sentences.append(f"To score a forecast on the latest rows, pass test_size and order_by={name}.")
    return Notice(code="shuffled_dates", message=" ".join(sentences), columns=[name])


def _about_rank(model: Model, solution: Solution) -> Iterator[Notice]:
    if solution.is_penalised:
        return
    problem = solution.problem
    if solution.df_residual <= 0:
        coefficients = model.design.width if problem.has_intercept else model.design.width - 1
        yield from naming(
            model,
            model.design.variables,
            "too_few_rows",
            f"{problem.part.extent.rows} rows cannot check {coefficients} coefficients: the fit "
            "passes through every row. Send more rows, use fewer of {} or a lower degree, or set "
            "alpha=auto.",
        )
        return
    flat, whitener = solution.curvature.flat, solution.curvature.whitener
    collinear = np.vecdot(flat, flat) > 1e-10
    # Powers and uncentred terms resemble each other in the healthiest data.
    if problem.design.degree == 1 and problem.has_intercept and not problem.groups:
        collinear |= np.vecdot(whitener, whitener) > 1e6  # The variance inflation factors.
    yield from naming(
        model,
        _variables_of(problem, collinear),
        "collinear_columns",
        "The terms of {} are collinear, or nearly so: predictions hold, but their separate "
        "coefficients mean little. Leave one out, lower the degree, or set alpha=auto.",
    )


def _variables_of(problem: Problem, chosen: Flags | np.bool_) -> set[int]:
    """The variables behind the chosen coordinates of a point."""
    columns = np.zeros(problem.design.width, bool)
    columns[problem.moving] = chosen
    terms = problem.design.column_terms
    return {
        variable for at in np.flatnonzero(columns[1:]).tolist() for variable in terms[at].variables
    }


def _about_target(model: Model, solution: Solution, metrics: AllMetrics) -> Iterator[Notice]:
    part, is_linked = solution.problem.part, isinstance(model.loss, Likelihood)
    is_constant = metrics["train"]["r2"] is None if is_linked else part.extent.constant[-1]
    if is_constant:
        target = model.schema.target.name
        message = f"The target {quote(target)} is constant, so R² is undefined. Check the column."
        yield Notice(code="constant_target", message=message, columns=[target])
    elif is_linked:
        return  # The summary's target is only the first guess.
    elif part.target_variance and (r2 := 1 - solution.mean_square / part.target_variance) >= 0.999:
        yield from naming(
            model,
            _leaking_features(solution, r2),
            "target_leak",
            "The target follows almost exactly from {}, and the other features add little. "
            "If that will not be known when you predict, leave it out of `features`.",
        )


def _leaking_features(solution: Solution, r2: float) -> set[int]:
    """Find one feature that leaves next to no variance, or a few, not all, that leave none."""
    problem, rows = solution.problem, solution.problem.part.extent.rows
    if not problem.has_intercept or rows < 10:
        return set()
    unexplained_alone = 1 - problem.cost(0.0).moments ** 2 / problem.part.target_variance
    leaking = _variables_of(problem, unexplained_alone < min(1e-4, max(1.2 * (1 - r2), 1e-12)))
    if not leaking and r2 == 1 and rows >= problem.design.width + 10:
        leaking = _variables_of(problem, np.abs(problem.point_of(solution.coefficients.hi)) > 1e-10)
    varying = len(problem.design.variables) - len(problem.constant_variables)
    return leaking if len(leaking) < varying else set()


def _about_validation(problem: Problem, metrics: AllMetrics) -> Iterator[Notice]:
    has_deviance = "deviance" in metrics["train"]
    measure, training_error = "deviance" if has_deviance else "MSE", _error(metrics["train"])
    rounding = 1e-12 if has_deviance else 1e-12 * problem.frame.target_scale**2
    remedy = "Lower the degree, use fewer features, set alpha=auto"
    if problem.is_smooth:
        remedy = "Go by that one, and use fewer features"
    for name, scores in (("held-out", metrics["test"]), ("cross-validated", metrics["cv"])):
        if scores is None:
            continue
        if scores["r2"] is None and not problem.part.extent.constant[-1]:
            message = f"The {name} R² is undefined: the target does not vary there. Use more rows."
            yield Notice(code="undefined_metric", message=message)
        tolerated = 4 if scores["rows"] >= 10 else 10
        if (error := _error(scores)) > max(rounding, tolerated * training_error):
            yield Notice(
                code="overfit",
                message=f"The {name} {measure}, {error:.4g}, is far above the training {measure}, "
                f"{training_error:.4g}. {remedy}, or send more rows.",
            )


def _error(scores: Metrics) -> float:
    return scores.get("deviance", scores["mse"]) or 0


def _about_descent(solution: Solution) -> Iterator[Notice]:
    if not solution.converged and solution.outcome != "separated":
        yield Notice(
            code="not_converged",
            message=f"Descent stopped after {len(solution.descent.cost_history)} steps with the "
            f"coefficients {100 * solution.optimality_gap:.3g}% away from the optimum. "
            f"{_remedy(solution)}.",
        )


def _remedy(solution: Solution) -> str:
    is_gd, stop_reason = solution.problem.options.method == "gd", solution.descent.stop_reason
    if stop_reason == "stalled":
        return "Lower the degree or raise alpha"
    if stop_reason != "num_iterations":
        remedies = [f"Lower {stop_reason}"]
    elif is_gd:
        remedies = ["Raise num_iterations or learning_rate"]
    else:
        remedies = ["Raise num_iterations"]
    if is_gd and solution.problem.unnormalised:
        remedies.append("set normalize=true")
    if is_gd:
        remedies.append(
            "or leave out learning_rate, momentum and optimizer to get the exact optimum"
        )
    return ", ".join(remedies)
