"""The fifth stage of a fit: the solution becomes a model."""

from dataclasses import replace

import numpy as np

from fitline.design.basis import basis_change, rescaling
from fitline.design.schema import Schema
from fitline.fitting.extrapolation import outside_the_range
from fitline.fitting.minimise import LossSolution
from fitline.fitting.overflow import overflow
from fitline.fitting.problem import Problem
from fitline.fitting.review import Review
from fitline.fitting.solve import Solution
from fitline.model.losses import LOSSES
from fitline.model.model import Covariance, Estimate, GroupCovariance, Model, Outcome


def build_model(schema: Schema, solution: Solution, review: Review) -> Model:
    problem = solution.problem
    low, high = problem.part.extent.low[:-1].copy(), problem.part.extent.high[:-1].copy()
    for variable, category in problem.design.categories.items():
        low[variable], high[variable] = 0, len(category.levels) - 1
    design = outside_the_range(problem.design, solution)
    design = (
        replace(design, terms=design.terms + problem.absorbed_terms) if problem.groups else design
    )
    schema = replace(schema, cluster=None, order=None)  # Only this fit reads those.
    loss = LOSSES[solution.loss.name]
    return Model(
        schema, design, _estimate(solution, review), loss, low, high, problem.frame.absorbed
    )


def _estimate(solution: Solution, review: Review) -> Estimate:
    """In the centred design: coefficients in raw units can cancel to nothing when they predict."""
    problem, coefficients = solution.problem, solution.stated_coefficients
    outcome, root = _outcome(solution, review), None
    if outcome == "optimum":
        root = review.robust.root if review.robust else solution.covariance_root
    if problem.stated_design != problem.design:
        change = rescaling(problem.design, problem.stated_design)
        coefficients = change @ coefficients
        root = None if root is None else change.hi @ root
    every_coefficient = np.append(coefficients.hi, solution.absorbed_coefficients)
    if not (np.isfinite(every_coefficient).all() and np.isfinite(review.smearing)):
        raise overflow()
    covariance = None
    if root is not None:
        clusters = review.robust and review.robust.clusters
        df = clusters - 1 if clusters and solution.test_df else solution.test_df
        groups = _group_covariance(solution.information.problem)
        dispersion = solution.noise.dispersion if isinstance(solution, LossSolution) else 1.0
        covariance = Covariance(solution.residual_std, df, root, groups, dispersion)
    return Estimate(every_coefficient, covariance, outcome, review.smearing)


def _outcome(solution: Solution, review: Review) -> Outcome:
    lacks_errors = solution.problem.options.wants_robust_errors and review.robust is None
    return "appended" if solution.outcome == "optimum" and lacks_errors else solution.outcome


def _group_covariance(problem: Problem) -> GroupCovariance | None:
    if (groups := problem.groups) is None:
        return None
    to_design = np.zeros((problem.frame.design.width + 1, problem.design.width))
    to_design[:-1] = basis_change(problem.frame.design, problem.design).hi
    kept = np.flatnonzero(np.append(groups.shares[:-1] > 0, True))  # The last group always stays.
    means = groups.means_with_effects
    means = means if len(kept) == len(groups.shares) else means[kept]
    return GroupCovariance(means, to_design, groups.variances[kept])
