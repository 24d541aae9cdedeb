"""Cross-validation, and the choice of degree and penalty by it. It reads no rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import count_terms
from fitline.fitting.problem import Problem
from fitline.fitting.scores import mean_square, variance
from fitline.fitting.solve import optimum, solve
from fitline.limits import Meter
from fitline.model.report import Candidate
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.wide import Wide
from fitline.options import FitOptions
from fitline.passes.summary import Part, Summary

GRID_SIZE = 50


@dataclass(frozen=True, slots=True)
class Selection:
    degree: int
    alpha: float
    candidates: list[Candidate] | None
    misfits: dict[int, Wide]  # For each fold, that of the model which did not see it.


def select(summary: Summary, train: Part, options: FitOptions, meter: Meter) -> Selection:
    degree = summary.design.degree if options.degree == "auto" else options.degree
    alpha = 0.0 if options.alpha == "auto" else options.alpha
    if options.folds == 1:
        return Selection(degree, alpha, None, {})
    folds = [number for number in sorted(summary.parts) if number < options.folds]
    meter.spend(len(folds) ** 2 * 30 * train.gram.hi.size)
    rests = {fold: summary.total(set(folds) - {fold}) for fold in folds}
    candidates, problems = None, {}
    if options.chooses:
        candidates = []
        for degree in _degrees(summary, options, min(rest.extent.rows for rest in rests.values())):
            problems[degree] = {
                f: Problem(summary, rest, degree, options) for f, rest in rests.items()
            }
            grid = (
                _grid(Problem(summary, train, degree, options))
                if options.alpha == "auto"
                else [alpha]
            )
            candidates += _candidates(problems[degree], np.array(grid), meter)
        degree, alpha = _choose(candidates, variance(train) * summary.target_scale**2)
    misfits = {}
    for fold, rest in rests.items():
        problem = problems[degree][fold] if problems else Problem(summary, rest, degree, options)
        misfits[fold] = problem.misfit(solve(problem, alpha, meter).u)
    return Selection(degree, alpha, candidates, misfits)


def _degrees(summary: Summary, options: FitOptions, rows: int) -> list[int]:
    if options.degree != "auto":
        return [options.degree]
    design = summary.design
    return [
        degree
        for degree in range(1, design.degree + 1)
        if degree == 1
        or (
            len(design.levels) < len(design.centre)
            and count_terms(len(design.centre), design.levels, degree, design.interactions) < rows
        )
    ]


def _grid(problem: Problem) -> list[float]:
    """From a penalty that leaves next to nothing of the fit to one that takes next to none."""
    cost = problem.cost(1.0)
    penalised = cost.l1 + cost.l2 > 0
    if not penalised.any():
        return [0.0]
    if cost.sparse:
        top = float((np.abs(cost.slope[penalised]) / cost.l1[penalised]).max()) or 1.0
        bottom = min(
            top * 1e-4,
            np.inf
            if problem.options.l1_ratio == 1
            else 1e-4 * (cost.gram.diagonal() / cost.l2)[penalised].min(),
        )
    else:
        curvatures = cost.gram.diagonal()[penalised] / cost.l2[penalised]
        top, bottom = curvatures.max() * 1e3, curvatures.min() * 1e-7
    return [float(f"{alpha:.6g}") for alpha in np.geomspace(top, bottom, GRID_SIZE)]


def _candidates(problems: dict[int, Problem], alphas: Floats, meter: Meter) -> list[Candidate]:
    scores = []
    for fold, problem in problems.items():
        meter.spend(30 * len(problem.live) ** 3)
        misfits = problem.misfit(_path(problem, alphas, meter))
        held = problem.summary.total([fold])
        scores.append(mean_square(held, misfits) * problem.summary.target_scale**2)
    errors = np.std(scores, axis=0, ddof=1) / math.sqrt(len(scores))
    return [
        Candidate(degree=problem.design.degree, alpha=alpha, mse=mse, std_error=error)
        for alpha, mse, error in zip(
            alphas.tolist(), np.mean(scores, axis=0).tolist(), errors.tolist(), strict=True
        )
    ]


def _path(problem: Problem, alphas: Floats, meter: Meter) -> Wide:
    """The best coefficients `u` for each alpha, one in each column."""
    stack = problem.cost(alphas[:, None])
    start = np.zeros(stack.l1.shape)
    if len(alphas) == 1:
        cost = problem.cost(alphas[0])
        return optimum(problem, cost, problem.curvature(cost), start[0], 100, meter)[1][:, None]
    if not stack.sparse:
        # One decomposition preconditions every ridge penalty, so each takes a single step.
        free, weights = int(problem.intercept), np.sqrt(problem.cost(1.0).l2)
        left, values, right = np.linalg.svd(stack.a[:, free:] / weights[free:], full_matrices=False)
        start[:, free:] = (
            (stack.b @ left * values / (values**2 + alphas[:, None])) @ right / weights[free:]
        )
        start[:, :free] = stack.slope[:free]
        return problem.coefficients(start.T)
    *_, points = accelerated(stack, start, 100)
    for row in np.flatnonzero(stack.steepness(points) > 1e-9).tolist():
        cost = replace(stack, l1=stack.l1[row], l2=stack.l2[row])
        point = min(points[max(row - 1, 0) : row + 1], key=lambda w: float(cost(w)))
        points[row] = [point, *on_support(cost, point, meter)[0]][-1]
    return problem.coefficients(points.T)


def _choose(candidates: list[Candidate], spread: float) -> tuple[int, float]:
    """The lowest degree within one standard error of the best score, at its best penalty."""

    def error(candidate: Candidate) -> float:
        return (
            candidate["mse"] if candidate["mse"] is not None and candidate["mse"] >= 0 else math.inf
        )

    best = min(candidates, key=error)
    enough = error(best) + (best["std_error"] or 0) + 1e-22 * spread
    good = [candidate for candidate in candidates if error(candidate) <= enough] or [best]
    chosen = min(good, key=lambda candidate: (candidate["degree"], error(candidate)))
    return chosen["degree"], chosen["alpha"]
