"""How a model goes on outside its training range."""

from dataclasses import replace

import numpy as np

from fitline.design.design import Design
from fitline.design.terms.straightened import straightened
from fitline.fitting.solution import Solution


def outside_the_range(design: Design, solution: Solution) -> Design:
    """The design as it is to go on there."""
    if not goes_on_straight(solution):
        return design
    problem = solution.problem
    low, high = problem.part.extent.low.copy(), problem.part.extent.high
    if problem.options.searches:
        low[problem.times] = np.nan  # With no range to be outside of, a trend in time carries on.
    return replace(design, terms=tuple(straightened(term, low, high) for term in design.terms))


def goes_on_straight(solution: Solution) -> bool:
    """Whether the powers are only what degree=auto or formula=auto found to suit that range.

    Those that the user asked for are what they mean. A polynomial of low degree that leaves next
    to nothing unexplained is taken for the law behind the data.
    """
    problem = solution.problem
    if problem.options.searches:
        return solution.mean_square > 1e-3 * problem.part.target_variance
    if problem.options.degree != "auto" or problem.degree == 1:
        return False
    return problem.degree > 3 or solution.mean_square > 1e-3 * problem.part.target_variance
