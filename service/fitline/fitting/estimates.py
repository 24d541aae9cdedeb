"""A solution in the forms that are used: centred to predict with, raw to read, with its errors."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.design.basis import express
from fitline.fitting.problem import Problem, overflow
from fitline.fitting.scores import variance
from fitline.fitting.solve import Solution
from fitline.model.model import Uncertainty
from fitline.model.report import Estimate, Inference, Metrics
from fitline.numerics.wide import Wide


@dataclass(frozen=True, eq=False)
class Estimates:
    centred: Floats  # For the terms of the model's design, the constant first.
    raw: Floats  # In the user's units, the intercept first.
    to_centred: Floats | None  # Each from the coefficients `u`; None for the identity.
    to_raw: Floats


def estimates(problem: Problem, solution: Solution) -> Estimates:
    origin, summary = problem.origin, problem.summary
    u = solution.u.scaled(summary.target_scale)
    if problem.intercept:
        u[0] = u[0] + Wide.sum(summary.target_centre, 0.0)
    units = replace(origin, centre=np.zeros_like(origin.centre), scale=np.ones_like(origin.scale))
    to_raw = express(units, origin)
    raw = (to_raw @ u).hi
    raw[np.abs(raw) < 1e-24 * (np.abs(to_raw.hi) @ np.abs(u.hi))] = 0  # What is left of 1 - 1.
    to_centred = None if origin.same(problem.design) else express(problem.design, origin)
    centred = (u if to_centred is None else to_centred @ u).hi
    if not np.isfinite(raw.sum() + centred.sum()):
        raise overflow()
    return Estimates(centred, raw + 0.0, to_centred.hi if to_centred else None, to_raw.hi)


def equation(target: str, terms: list[str], found: Estimates, problem: Problem) -> str:
    """With six digits, and as many more as its terms lose by cancelling each other."""
    extent, raw = problem.part.extent, found.raw.tolist()
    reach = np.fmax(extent.high, -extent.low).tolist()
    logs = [math.log10(size) if size > 0 else 0 for size in reach]
    levels = problem.design.levels
    largest = max(
        (
            math.log10(abs(value)) + sum(power * logs[at] for at, power in term if at not in levels)
            for value, term in zip(raw, problem.design.terms, strict=True)
            if value
        ),
        default=0,
    )
    span = extent.high[-1] - extent.low[-1]
    digits = min(17, 6 + max(0, round(largest - math.log10(span)))) if span > 0 else 15

    def figure(value: float) -> str:
        return min(f"{value:.{digits}g}", repr(value), key=len)

    parts = [figure(raw[0])] if problem.intercept else []
    for value, name, term in zip(raw[1:], terms, problem.design.terms[1:], strict=True):
        factor = f"[{name}]" if term[0][0] in levels else name
        parts.append(f"{'-' if value < 0 else '+'} {figure(abs(value))}*{factor}")
    return f"{target} = {' '.join(parts).removeprefix('+ ')}"


def why_no_inference(problem: Problem, solution: Solution, alpha: float) -> str | None:
    if alpha:
        return "A penalty biases the coefficients, so standard errors would mislead. Use alpha=0."
    if not solution.converged:
        return (
            "Descent stopped short of the optimum, where standard errors hold. Use optimizer=auto."
        )
    if problem.part.extent.rows <= solution.curvature.rank:
        return "No rows are left over to estimate the noise from. Send more rows than terms."
    return None


def infer(
    problem: Problem, solution: Solution, found: Estimates, train: Metrics
) -> tuple[Inference, Uncertainty]:
    """The classical results for weighted least squares, with weights as inverse variances."""
    part, curvature, level = problem.part, solution.curvature, problem.options.confidence
    rows, rank = part.extent.rows, curvature.rank
    freedom = rows - rank
    rmse, r2 = train["rmse"] or 0.0, train["r2"]
    noise = rmse * math.sqrt(part.weight / freedom)
    spread = problem.standardise @ curvature.whitener / math.sqrt(part.weight)
    errors = noise * _lengths(found.to_raw @ spread)
    errors[1:][~problem.live[1:]] = np.nan
    if curvature.flat.size:  # A coefficient that can move at no cost has no standard error.
        influence = found.to_raw @ problem.standardise
        errors[_lengths(influence @ curvature.flat) > 1e-6 * _lengths(influence)] = np.nan
    t = found.raw / errors
    margin = errors * special.stdtrit(freedom, (1 + level) / 2)
    table = [
        errors,
        t,
        2 * special.stdtr(freedom, -np.abs(t)),
        found.raw - margin,
        found.raw + margin,
    ]
    entries = [
        Estimate(std_error=error, t=ratio, p_value=p, lower=lower, upper=upper)
        for error, ratio, p, lower, upper in (
            map(_finite, row) for row in np.array(table).T.tolist()
        )
    ]
    slopes = rank - problem.intercept
    # Without an intercept, F compares the model with predicting 0.
    null = _null_rmse(problem)
    f = ((null / rmse) * (null / rmse) - 1) * freedom / slopes if rmse and slopes else None
    log_variance = 2 * math.log(rmse) + math.log(part.weight / rows) if rmse else math.nan
    deviance = rows * (math.log(2 * math.pi) + log_variance + 1) - part.log_weight
    inference = Inference(
        residual_std=noise,
        df_residual=freedom,
        confidence=level,
        adjusted_r2=None if r2 is None else 1 - (1 - r2) * (rows - 1) / freedom,
        f=f,
        f_p_value=None if f is None else float(special.fdtrc(slopes, freedom, max(f, 0))),
        aic=_finite(deviance + 2 * rank),
        bic=_finite(deviance + math.log(rows) * rank),
        intercept=entries[0] if problem.intercept else None,
        coefficients=entries[1:],
    )
    centred = spread if found.to_centred is None else found.to_centred @ spread
    return inference, Uncertainty(noise, freedom, centred)


def _null_rmse(problem: Problem) -> float:
    square = variance(problem.part) if problem.intercept else problem.target @ problem.target
    return math.sqrt(square) * problem.summary.target_scale


def _lengths(rows: Floats) -> Floats:
    """Safe for entries whose squares would overflow."""
    peak = np.abs(rows).max(axis=1, initial=1e-300)
    unit = rows / peak[:, None]
    lengths: Floats = peak * np.sqrt(np.vecdot(unit, unit))
    return lengths


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
