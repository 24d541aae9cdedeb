"""The fourth stage of a fit: the solution becomes a model."""

import numpy as np

from fitline.design.basis import basis_change
from fitline.design.design import Design
from fitline.design.schema import Schema
from fitline.design.terms.straightened import straightened
from fitline.fitting.overflow import overflow
from fitline.fitting.solve import Solution
from fitline.model.losses import Loss
from fitline.model.model import Covariance, Estimate, Model


def build_model(schema: Schema, solution: Solution, loss: Loss) -> Model:
    problem = solution.problem
    low, high = problem.part.extent.low[:-1].copy(), problem.part.extent.high[:-1].copy()
    for feature, category in problem.design.categories.items():
        low[feature], high[feature] = 0, len(category.levels) - 1
    design = outside_the_range(problem.design, solution)
    return Model(schema, design, _estimate(solution), loss, low, high)


def _estimate(solution: Solution) -> Estimate:
    """In the centred design: coefficients in raw units can cancel to nothing when they predict."""
    problem, coefficients = solution.problem, solution.stated_coefficients
    root = solution.covariance_root if solution.outcome == "optimum" else None
    if problem.stated_design != problem.design:
        change = basis_change(problem.design, problem.stated_design)
        coefficients = change @ coefficients
        root = None if root is None else change.hi @ root
    if not np.isfinite(coefficients.hi).all():
        raise overflow()
    if root is None:
        return Estimate(coefficients.hi, None, solution.outcome)
    covariance = Covariance(solution.residual_std, solution.df_residual, root)
    return Estimate(coefficients.hi, covariance, solution.outcome)


def outside_the_range(design: Design, solution: Solution) -> Design:
    """The design as it is to go on outside the training range."""
    if not goes_on_straight(solution):
        return design
    extent = solution.problem.part.extent
    return Design(tuple(straightened(term, extent.low, extent.high) for term in design.terms))


def goes_on_straight(solution: Solution) -> bool:
    """Whether the polynomial is only a curve that degree=auto found to suit the training range.

    One that the user asked for is what they mean. One of low degree that leaves next to nothing
    unexplained is taken for the law behind the data.
    """
    problem = solution.problem
    if problem.options.degree != "auto" or problem.degree == 1:
        return False
    return problem.degree > 3 or solution.mean_square > 1e-3 * problem.part.target_variance
