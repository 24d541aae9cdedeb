"""The second stage of a fit: cross-validation, and the choice of degree and penalty by it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import Refusal
from fitline.fitting import tuning
from fitline.fitting.minimise import Minimiser
from fitline.fitting.penalty_path import penalty_grid, penalty_path
from fitline.fitting.problem import Problem
from fitline.fitting.problems import Problems
from fitline.fitting.solution import Solution
from fitline.fitting.summarise import SplitSummary
from fitline.limits import Meter
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.model.report import Candidate
from fitline.options import FitOptions
from fitline.passes.splits import Split
from fitline.passes.summary import Residual


class Fitted(NamedTuple):
    """What scoring needs of a solution."""

    residual: Residual
    loss: Loss

    @staticmethod
    def of(solution: Solution) -> "Fitted":
        return Fitted(solution.residual, solution.loss)


@dataclass(frozen=True, slots=True)
class Selection:
    problem: Problem  # On all the training rows, at the chosen degree.
    alpha: float
    candidates: list[Candidate] | None = None
    of_folds: dict[int, Fitted] = field(default_factory=dict)


def select(minimiser: Minimiser, options: FitOptions) -> Selection:
    """Settle the degree and the penalty. For squared error it reads no rows."""
    sums, meter = minimiser.sums, minimiser.meter
    training = Problems(sums, sums.training, options)
    degree = 1 if options.degree == "auto" else options.degree
    alpha = 0.0 if options.alpha == "auto" else options.alpha
    if options.folds == 1:
        return Selection(training.at(degree), alpha)

    require_folds(len(sums.folds), sums.split, options)
    meter.spend(len(sums.folds) ** 2 * 30 * sums.training.gram.hi.size)
    other_folds = {
        fold: Problems(sums, sums.summary.total(parts), options)
        for fold, parts in sums.folds.items()
    }
    candidates: list[Candidate] | None = None
    if options.tunes:
        candidates = []
        for degree in _degrees(sums, training, options):
            alphas = _alphas(minimiser, training.at(degree)) if options.alpha == "auto" else [alpha]
            problems = {fold: rest.at(degree) for fold, rest in other_folds.items()}
            if minimiser.loss is SQUARED_ERROR:
                candidates += _cross_validate(sums, problems, np.array(alphas), meter)
            else:
                candidates += tuning.cross_validate(minimiser, problems, np.array(alphas))
        variance = sums.training.target_variance * sums.frame.target_scale**2
        degree, alpha = _choose(candidates, variance)
    of_folds = {
        fold: Fitted.of(minimiser.solve(rest.at(degree), sums.folds[fold], alpha))
        for fold, rest in other_folds.items()
    }
    return Selection(training.at(degree), alpha, candidates, of_folds)


def _alphas(minimiser: Minimiser, problem: Problem) -> list[float]:
    if minimiser.loss is SQUARED_ERROR:
        return penalty_grid(problem)
    return tuning.penalties_to_try(minimiser, problem)


def require_folds(folds: int, split: Split, options: FitOptions) -> None:
    needed = options.cv or 2
    # Dates or clusters that tie may leave a fold empty, and the others still serve.
    ties = split.kind in ("ordered", "dated")
    if folds < (2 if ties else needed):
        unit = {"ordered": "different values of order_by", "clustered": "clusters"}
        raise Refusal(
            "too_few_rows",
            f"Cross-validation needs training rows for each of {needed} folds but has them for "
            f"{folds}. Send more {unit.get(split.kind, 'rows')}, lower cv, or give "
            "degree and alpha as numbers.",
        )


def _degrees(sums: SplitSummary, training: Problems, options: FitOptions) -> Iterator[int]:
    """The degrees to try: for `auto`, each that adds terms and leaves every fold rows to spare."""
    if options.degree != "auto":
        yield options.degree
        return
    yield 1
    parts = sums.summary.parts
    rows = min(sum(parts[part].extent.rows for part in used) for used in sums.folds.values())
    for degree in range(2, sums.frame.shape.highest_exponent + 1):
        if not training.width_at(degree - 1) < training.width_at(degree) <= rows:
            return
        yield degree


def _cross_validate(
    sums: SplitSummary, problems: dict[int, Problem], alphas: Floats, meter: Meter
) -> Iterator[Candidate]:
    """Score one degree at each penalty. Each problem is without the fold that is its key."""
    scores, weights = [], []
    for fold, problem in problems.items():
        meter.spend(30 * problem.design.width**3)
        left_out = sums.summary.total([fold])
        residuals = penalty_path(problem, alphas, meter)
        scores.append(left_out.mean_square(residuals) * sums.frame.target_scale**2)
        weights.append(left_out.weight)
    pooled = np.dot(np.divide(weights, sum(weights)), scores)
    std_errors = np.std(scores, axis=0, ddof=1) / math.sqrt(len(scores))
    for alpha, mse, std_error in zip(
        alphas.tolist(), pooled.tolist(), std_errors.tolist(), strict=True
    ):
        yield Candidate(degree=problem.degree, alpha=alpha, mse=mse, std_error=std_error)


def _choose(candidates: list[Candidate], target_variance: float) -> tuple[int, float]:
    """The lowest degree within one standard error of the best score, at its best penalty."""
    best = min(candidates, key=_error)
    good_enough = _error(best) + (best["std_error"] or 0) + 1e-22 * target_variance
    good = [candidate for candidate in candidates if _error(candidate) <= good_enough] or [best]
    chosen = min(good, key=lambda candidate: (candidate["degree"], _error(candidate)))
    return chosen["degree"], chosen["alpha"]


def _error(candidate: Candidate) -> float:
    error = candidate.get("deviance", candidate.get("mae", candidate["mse"]))
    return error if error is not None and error > -math.inf else math.inf  # Overflow leaves NaN.
