"""The covariance that a model keeps for its intervals.

Under a penalty it is the Bayesian one, which takes the penalty for a prior. So it allows for the
bias, on average.
"""

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import basis_change
from fitline.fitting.minimise import LossSolution
from fitline.fitting.robust import RobustErrors
from fitline.fitting.solution import Solution
from fitline.model.losses import LogLinked
from fitline.model.model import Covariance, GroupCovariance


def covariance_of(
    solution: Solution, robust: RobustErrors | None, to_design: Floats | None
) -> Covariance | None:
    """`to_design` takes the stated coefficients to the model's, if they differ."""
    if solution.outcome == "separated" or solution.df_residual <= 0:
        return None
    root = robust.root if robust else solution.covariance_root
    root = root if to_design is None else to_design @ root
    if not (root.size and np.isfinite(root).all() and np.isfinite(solution.residual_std)):
        return None
    df = solution.test_df
    if df and robust and robust.clusters:
        df = robust.clusters - 1
    dispersion = solution.noise.dispersion if isinstance(solution, LossSolution) else 1.0
    part, groups = solution.problem.part, _of_groups(solution.information)
    row_weight = part.weight / part.extent.rows if isinstance(solution.loss, LogLinked) else 1.0
    return Covariance(solution.residual_std, df, root, groups, dispersion, row_weight)


def _of_groups(solution: Solution) -> GroupCovariance | None:
    problem = solution.problem
    if (groups := problem.groups) is None:
        return None
    to_design = np.zeros((problem.frame.design.width + 1, problem.design.width))
    to_design[:-1] = basis_change(problem.frame.design, problem.design).hi
    taken_up = solution.taken_up_by_groups
    means = groups.means.rows_scaled(taken_up)
    l2 = problem.group_penalties(solution.alpha)[1]
    has_effect = (taken_up > 0) | groups.is_shrunk
    variances = np.where(has_effect, 1 / (problem.part.weight * (groups.shares + l2)), 0)
    kept = np.flatnonzero(np.append(groups.shares[:-1] > 0, True))  # The last group always stays.
    means = means if len(kept) == len(groups.shares) else means[kept]
    return GroupCovariance(means, to_design, variances[kept])
