"""Standard errors that hold when the noise varies from row to row, or is shared in clusters."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.errors import Refusal
from fitline.fitting.descend import Solutions
from fitline.fitting.row_predictor import RowPredictor
from fitline.limits import Meter
from fitline.model.losses import SQUARED_ERROR
from fitline.numerics.factor import rounded_factor
from fitline.passes.sandwich import ClusteredPass, RobustPass, Scores
from fitline.passes.source import Source


@dataclass(frozen=True, eq=False)
class RobustErrors:
    root: Floats  # In place of the solution's `covariance_root`.
    clusters: int | None = None


def robust_errors(
    source: Source, solutions: Solutions, fitted: RowPredictor, meter: Meter
) -> RobustErrors | None:
    """None if the classical errors are wanted, or there are none."""
    sums, solution = solutions.sums, solutions.final
    if not solution.problem.options.wants_robust_errors or solution.outcome != "optimum":
        return None
    # The outside of the sandwich is the inverse of the Hessian.
    hessian, loss = solution.hessian()
    problem, cluster, outside = hessian.problem, sums.schema.cluster, hessian.covariance_root
    scores = Scores(
        sums.frame,
        sums.split,
        solutions.is_refitted,
        replace(fitted, loss=loss).with_residuals,
        solution.residual_std or 1.0,
        problem.in_frame(outside),
        problem.groups.means_with_effects if problem.groups else None,
        problem.groups.variances if problem.groups else None,
        meter,
    )
    if cluster is None:
        task = RobustPass(scores, allows_for_leverage=loss is SQUARED_ERROR)
        return RobustErrors(_root(outside, source.run(task)))
    clustered = ClusteredPass(scores, cluster.level_case)
    cluster_sums = source.run(clustered)
    assert cluster_sums is not None
    clusters, rows = int(np.count_nonzero(cluster_sums.rows)), problem.part.extent.rows
    if clusters < 2:
        raise Refusal(
            "too_few_clusters",
            "Clustered errors need at least two clusters among the training rows. "
            "Choose another column for `cluster`, or lower test_size.",
        )
    # The usual allowance for few clusters and many coefficients, as Stata and statsmodels make it.
    allowance = clusters / (clusters - 1) * (rows - 1) / solution.df_residual
    middle = clustered.middle(cluster_sums, 1e-11 * math.sqrt(problem.part.weight / rows))
    return RobustErrors(_root(outside, allowance * middle), clusters)


def _root(classical: Floats, middle: Floats) -> Floats:
    factor = rounded_factor(middle, np.full(len(middle), 0.01 * middle.diagonal().max()))
    return classical @ factor.T if len(factor) else np.zeros_like(classical)
