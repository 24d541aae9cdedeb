"""Cross-validation of degrees and penalties, for a loss other than squared error.

Each fold's models come from passes over that fold's own training rows, so the rows that score a
model have no say in its working weights.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, chunks
from fitline.design.design import Design
from fitline.design.response import Response
from fitline.design.rows import Rows
from fitline.fitting.minimise import Minimiser
from fitline.fitting.newton import StopRules, head_start, newton
from fitline.fitting.objective import Objective
from fitline.fitting.penalty_path import penalty_grid, penalty_path
from fitline.fitting.problem import Problem
from fitline.fitting.row_predictor import frame_coefficients
from fitline.fitting.solve import solve
from fitline.model.losses import Huber, Loss
from fitline.model.report import Candidate
from fitline.passes.subset import TotalPass

_NEIGHBOURS = 5  # This many penalties share the working rows of the middle one's optimum.
_NOTHING_LEFT = 1e100  # A penalty that leaves only the intercept.


def penalties_to_try(minimiser: Minimiser, problem: Problem) -> list[float]:
    """The grid of the working problem where only the intercept is fitted."""
    objective = minimiser.objective(problem, minimiser.sums.training_parts, _NOTHING_LEFT)
    first = solve(problem.without_stop_rules(), _NOTHING_LEFT, minimiser.meter)
    path = newton(objective, objective.iterate_of(first), 0, StopRules(precision=1e-6))
    return penalty_grid(path.working.problem)


def cross_validate(
    minimiser: Minimiser, problems: dict[int, Problem], alphas: Floats
) -> Iterator[Candidate]:
    """Score one degree at each penalty. Each problem is without the fold that is its key."""
    sums = minimiser.sums
    totals = []
    for fold, problem in problems.items():
        objective = minimiser.objective(problem, sums.folds[fold], float(alphas[0]))
        coefficients = np.hstack(list(_coefficients(objective, alphas)))
        minimiser.meter.spend(100 * len(alphas) * sums.summary.parts[fold].extent.rows)
        errors = partial(
            _errors, sums.frame.whole_design, coefficients, sums.schema.response, minimiser.loss
        )
        totals.append(minimiser.rows_of([fold]).run(TotalPass(errors)))
    weights = np.array([sums.summary.parts[fold].weight for fold in problems])
    mses, scores = np.sum(totals, axis=0) / weights.sum()
    by_fold = np.array(totals)[:, 1] / weights[:, None]
    std_errors = np.std(by_fold, axis=0, ddof=1) / math.sqrt(len(weights))
    for alpha, mse, score, std_error in np.column_stack(
        [alphas, mses, scores, std_errors]
    ).tolist():
        candidate = Candidate(degree=problem.degree, alpha=alpha, mse=mse, std_error=std_error)
        if isinstance(minimiser.loss, Huber):
            candidate["mae"] = score
        else:
            candidate["deviance"] = score
        yield candidate


def _coefficients(objective: Objective, alphas: Floats) -> Iterator[Floats]:
    """Walk from the largest penalty to the smallest. Gives a column of coefficients for each."""
    problem, meter = objective.problem, objective.meter
    first = solve(problem.without_stop_rules(), objective.alpha, meter)
    rank = 0 if objective.alpha else first.curvature.rank
    iterate = head_start(objective, objective.iterate_of(first), rank)
    # Along a path each search goes on from the last, so none need be long or exact.
    rules = StopRules(1e-2, num_iterations=6) if len(alphas) > 1 else StopRules(1e-5, 50)
    for neighbours in np.array_split(alphas, math.ceil(len(alphas) / _NEIGHBOURS)):
        middle = replace(objective, alpha=float(neighbours[len(neighbours) // 2]))
        working = newton(middle, iterate, rank, rules).working
        iterate = objective.iterate_of(working)
        yield frame_coefficients(problem.frame, penalty_path(working.problem, neighbours, meter))


def _errors(
    design: Design, coefficients: Floats, response: Response, loss: Loss, rows: Rows
) -> Floats:
    """Sum the squared error, and the deviance or (Huber) absolute error: [2, models]."""
    totals = np.zeros((2, coefficients.shape[1]))
    for piece in chunks(len(rows), coefficients.shape[1]):
        own = rows[piece]
        y = response.transformed(own.y)
        for model, terms in enumerate(design.combine(own.x, coefficients).T):
            linear = response.with_offset(terms, own.x)
            errors = np.abs(y - loss.mean(linear))
            scores = errors if isinstance(loss, Huber) else 2 * loss.costs(y, linear, own.weights)
            totals[:, model] += own.total(errors * errors), own.total(scores)
    return totals
