"""The penalties that alpha=auto tries, and the best coefficients at all of them at once."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.problem import Problem
from fitline.fitting.solve import find_optimum
from fitline.limits import Meter
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.wide import Wide

_GRID_SIZE = 50


def penalty_grid(problem: Problem) -> list[float]:
    """From a penalty that leaves next to nothing of the fit to one that takes next to none."""
    cost = problem.cost(1.0)
    penalised = cost.l1 + cost.l2 > 0
    if not penalised.any():
        return [0.0]
    # The alphas at which the ridge penalty halves each coefficient; infinite for the lasso.
    halving = (cost.gram.diagonal() / cost.l2)[penalised]
    if cost.has_l1:
        top = float((np.abs(cost.moments[penalised]) / cost.l1[penalised]).max()) or 1.0
        bottom = 1e-4 * min(top, halving.min())
    else:
        top, bottom = 1e3 * halving.max(), 1e-7 * halving.min()
    return [float(f"{alpha:.6g}") for alpha in np.geomspace(top, bottom, _GRID_SIZE)]


def penalty_path(problem: Problem, alphas: Floats, meter: Meter) -> Wide:
    """The best coefficients for each alpha, one set in each column."""
    if len(alphas) == 1:
        cost = problem.cost(alphas[0])
        optimum = find_optimum(
            problem, cost, problem.curvature(cost), np.zeros(cost.size), 100, meter
        )
        return optimum.coefficients[:, None]
    costs = problem.cost(alphas[:, None])
    points = _l1_path(costs, meter) if costs.has_l1 else _ridge_path(problem, alphas)
    return problem.coefficients_at(points.T)


def _ridge_path(problem: Problem, alphas: Floats) -> Floats:
    """One decomposition preconditions every ridge penalty, so each takes a single step."""
    cost = problem.cost(1.0)
    slopes = slice(1 if problem.has_intercept else 0, None)
    units = np.sqrt(cost.l2[slopes])
    left, values, right = np.linalg.svd(cost.columns[:, slopes] / units, full_matrices=False)
    points = np.tile(cost.moments, (len(alphas), 1))  # Right for the intercept, which is free.
    points[:, slopes] = (
        (cost.target @ left * values / (values**2 + alphas[:, None])) @ right / units
    )
    return points


def _l1_path(costs: Cost, meter: Meter) -> Floats:
    """Descend on all the costs together, then finish those that are not yet at their optimum."""
    *_, points = accelerated(costs, np.zeros(costs.l1.shape), 100)
    for row in np.flatnonzero(costs.steepness(points) > 1e-9).tolist():
        cost = replace(costs, l1=costs.l1[row], l2=costs.l2[row])
        neighbours = points[max(row - 1, 0) : row + 1]
        start = neighbours[cost(neighbours).argmin()]
        exact, _ = on_support(cost, start, meter)
        points[row] = [start, *exact][-1]
    return points
