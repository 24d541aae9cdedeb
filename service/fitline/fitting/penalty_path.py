"""The penalties that alpha=auto tries, and the best coefficients at all of them at once."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.fitting.problem import Problem
from fitline.fitting.solve import find_optimum
from fitline.limits import Meter
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.profiled import ProfiledCost, newton
from fitline.numerics.descent.proximal import accelerated, on_support
from fitline.numerics.wide import Wide
from fitline.passes.summary import Residual

_GRID_SIZE = 50


def penalty_grid(problem: Problem) -> list[float]:
    """List the alphas to try, from one that leaves next to no fit to one that hardly shrinks."""
    cost = problem.cost(1.0)
    penalised = cost.l1 + cost.l2 > 0
    if problem.groups:
        return _grid_with_groups(problem.profiled_cost(1.0), cost)
    if not penalised.any():
        return [0.0]
    halving = (cost.gram.diagonal() / cost.l2)[penalised]
    if not cost.has_l1:
        return _ridge_grid(halving)
    return _lasso_grid(np.abs(cost.moments[penalised]) / cost.l1[penalised], halving)


def _grid_with_groups(cost: ProfiledCost, dense: Cost) -> list[float]:
    """The grid, with each level of an absorbed category as one more column."""
    intercept_alone = dense.moments * np.eye(1, dense.size)[0]
    seen, penalised = cost.shares > 0, dense.l1 + dense.l2 > 0
    variances = cost.shares * (1 - cost.shares)  # Of the levels' indicators.
    halving = np.append((dense.gram.diagonal() / dense.l2)[penalised], (variances / cost.l2)[seen])
    if not cost.l1.any():
        return _ridge_grid(halving)
    of_levels = (cost.shares * cost.mean_residuals(intercept_alone) / cost.l1)[seen]
    of_columns = (dense.moments / dense.l1)[penalised]
    return _lasso_grid(np.abs(np.append(of_levels, of_columns)), halving)


def _ridge_grid(halving: Floats) -> list[float]:
    """Span the alphas at which the ridge penalty halves each coefficient."""
    return _grid(1e3 * halving.max(), 1e-7 * halving.min())


def _lasso_grid(zeroing: Floats, halving: Floats) -> list[float]:
    """Start at the alpha that makes every coefficient 0. With no ridge, `halving` is infinite."""
    top = float(zeroing.max()) or 1.0
    return _grid(top, 1e-4 * min(top, halving.min()))


def _grid(top: float, bottom: float) -> list[float]:
    return [float(f"{alpha:.6g}") for alpha in np.geomspace(top, bottom, _GRID_SIZE)]


def penalty_path(problem: Problem, alphas: Floats, meter: Meter) -> Residual:
    """The residual at the optimum for each alpha, one in each column."""
    if problem.groups is None:
        return Residual(problem.combination(_best_coefficients(problem, alphas, meter)))
    points, effects = [np.zeros(np.count_nonzero(problem.moving))], []
    for alpha in alphas.tolist():
        cost = problem.profiled_cost(alpha)
        points.append(newton(cost, points[-1], meter)[0][-1])
        effects.append(problem.groups.with_unseen(cost.effects(cost.mean_residuals(points[-1]))))
    coefficients = problem.coefficients_at(np.array(points[1:]).T)
    return Residual(problem.combination(coefficients), np.array(effects).T)


def _best_coefficients(problem: Problem, alphas: Floats, meter: Meter) -> Wide:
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
    """Solve for every ridge penalty from one singular value decomposition."""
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
        points[row] = exact[-1] if exact else start
    return points
