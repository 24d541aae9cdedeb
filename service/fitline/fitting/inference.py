"""The classical results for weighted least squares, with weights as inverse variances."""

import math

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.fitting.solve import Solution
from fitline.model.report import CoefficientInference, Inference


def infer(solution: Solution, coefficients: Floats, to_users_units: Floats) -> Inference:
    """`coefficients` are in the user's units, where that matrix takes the stated ones."""
    problem = solution.problem
    std_errors = _std_errors(solution, to_users_units)
    intercept, *slopes = _t_tests(coefficients, std_errors, solution)
    f, f_p_value = _f_test(solution)
    deviance, rank = -2 * _log_likelihood(solution), solution.curvature.rank
    return Inference(
        residual_std=solution.residual_std,
        df_residual=solution.df_residual,
        confidence=problem.options.confidence,
        adjusted_r2=_adjusted_r2(solution),
        f=f,
        f_p_value=f_p_value,
        aic=_finite(deviance + 2 * rank),
        bic=_finite(deviance + math.log(problem.part.extent.rows) * rank),
        intercept=intercept if problem.has_intercept else None,
        coefficients=slopes,
    )


def _std_errors(solution: Solution, to_users_units: Floats) -> Floats:
    """NaN for a coefficient that the data do not determine."""
    problem, flat = solution.problem, solution.curvature.flat
    std_errors = solution.residual_std * _lengths(to_users_units @ solution.covariance_root)
    std_errors[1:][~problem.moving[1:]] = np.nan
    if flat.size:
        from_point = to_users_units @ problem.to_coefficients
        moves_at_no_cost = _lengths(from_point @ flat) > 1e-6 * _lengths(from_point)
        std_errors[moves_at_no_cost] = np.nan
    return std_errors


def _t_tests(
    coefficients: Floats, std_errors: Floats, solution: Solution
) -> list[CoefficientInference]:
    df, confidence = solution.df_residual, solution.problem.options.confidence
    t = coefficients / std_errors
    p_values = 2 * special.stdtr(df, -np.abs(t))
    margins = std_errors * special.stdtrit(df, (1 + confidence) / 2)
    table = np.array([std_errors, t, p_values, coefficients - margins, coefficients + margins]).T
    return [
        CoefficientInference(std_error=std_error, t=ratio, p_value=p, lower=lower, upper=upper)
        for std_error, ratio, p, lower, upper in (map(_finite, row) for row in table.tolist())
    ]


def _f_test(solution: Solution) -> tuple[float | None, float | None]:
    """Against predicting the mean or, without an intercept, against predicting 0."""
    problem, rank = solution.problem, solution.curvature.rank
    if problem.has_intercept:
        df_model, null_mean_square = rank - 1, problem.part.target_variance
    else:
        df_model, null_mean_square = rank, float(problem.target @ problem.target)
    if not (df_model and solution.mean_square):
        return None, None
    f = (null_mean_square / solution.mean_square - 1) * solution.df_residual / df_model
    return f, float(special.fdtrc(df_model, solution.df_residual, max(f, 0)))


def _adjusted_r2(solution: Solution) -> float | None:
    part = solution.problem.part
    if part.extent.constant[-1] or not part.target_variance:
        return None
    unexplained = solution.mean_square / part.target_variance
    return 1 - unexplained * (part.extent.rows - 1) / solution.df_residual


def _log_likelihood(solution: Solution) -> float:
    if not solution.mean_square:
        return math.inf
    part, unit = solution.problem.part, solution.problem.frame.target_scale
    rows = part.extent.rows
    log_variance = (
        math.log(solution.mean_square) + 2 * math.log(unit) + math.log(part.weight / rows)
    )
    return (part.log_weight - rows * (math.log(2 * math.pi) + log_variance + 1)) / 2


def _lengths(rows: Floats) -> Floats:
    """The length of each row, safe for entries whose squares would overflow."""
    peak = np.abs(rows).max(axis=1, initial=1e-300)
    unit = rows / peak[:, None]
    lengths: Floats = peak * np.sqrt(np.vecdot(unit, unit))
    return lengths


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
