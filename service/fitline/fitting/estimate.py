"""The fifth stage of a fit: the solution becomes a model."""

from dataclasses import replace

import numpy as np

from fitline.design.basis import rescaling
from fitline.design.schema import Schema
from fitline.fitting.covariance import covariance_of
from fitline.fitting.extrapolation import outside_the_range
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.fitting.review import Review
from fitline.fitting.solution import Solution
from fitline.model.losses import LOSSES
from fitline.model.model import Averages, Estimate, Model, Outcome


def build_model(schema: Schema, solution: Solution, review: Review) -> Model:
    problem = solution.problem
    low, high = problem.part.extent.low[:-1].copy(), problem.part.extent.high[:-1].copy()
    for variable, category in problem.design.categories.items():
        low[variable], high[variable] = 0, len(category.levels) - 1
    design = outside_the_range(problem.design, solution)
    if problem.groups:
        design = replace(design, terms=design.terms + problem.absorbed_terms)
    schema = replace(schema, cluster=None, order=None)  # Only this fit reads those.
    loss = LOSSES[solution.loss.name]
    return Model(
        schema, design, _estimate(solution, review), loss, low, high, problem.frame.absorbed
    )


def _estimate(solution: Solution, review: Review) -> Estimate:
    """In the centred design: coefficients in raw units can cancel to nothing when they predict."""
    problem, coefficients = solution.problem, solution.stated_coefficients
    to_design = None
    if problem.stated_design != problem.design:
        change = rescaling(problem.design, problem.stated_design)
        coefficients, to_design = change @ coefficients, change.hi
    every_coefficient = np.append(coefficients.hi, solution.absorbed_coefficients)
    if not (np.isfinite(every_coefficient).all() and np.isfinite(review.smearing)):
        raise overflow()
    covariance = covariance_of(solution, review.robust, to_design)
    outcome = _outcome(solution, review)
    return Estimate(every_coefficient, covariance, outcome, review.smearing, _averages(problem))


def _averages(problem: Problem) -> Averages:
    groups = problem.groups
    means = np.append(problem.means, groups.shares[groups.with_effects] if groups else [])
    return Averages(problem.stated_design.units, means)


def _outcome(solution: Solution, review: Review) -> Outcome:
    lacks_errors = solution.problem.options.wants_robust_errors and review.robust is None
    return "appended" if solution.outcome == "optimum" and lacks_errors else solution.outcome
