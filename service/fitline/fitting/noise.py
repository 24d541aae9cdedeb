"""How much the rows scatter about the optimum of a loss other than squared error."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.design.rows import Rows
from fitline.fitting.objective import Iterate, Objective
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.solution import Solution
from fitline.model.losses import Gamma, Huber, Poisson
from fitline.passes.subset import TotalPass


@dataclass(frozen=True, slots=True)
class Noise:
    std: float  # The classical standard errors are in proportion to it.
    log_likelihood: float = math.nan
    dispersion: float = 1.0  # Of counts: their variance over their mean, after Pearson.


def estimate_noise(objective: Objective, solution: Solution, cost: float) -> Noise:
    """Estimate the noise from the rows. `cost` is the loss summed over the rows."""
    predictor = objective.predictor(Iterate(solution.coefficients.hi, solution.by_group))
    df = solution.df_residual
    if isinstance(objective.loss, Huber):
        squares, inliers = objective.rows.run(TotalPass(partial(_huber_sums, predictor))).tolist()
        rows = solution.problem.part.extent.rows
        share = inliers / rows
        # Huber's first estimate, with his correction for small samples.
        correction = 1 + solution.rank / rows * (1 - share) / share
        return Noise(correction * math.sqrt(squares / df) / share)
    if isinstance(objective.loss, Poisson):
        pearson, saturated = objective.rows.run(
            TotalPass(partial(_poisson_sums, predictor))
        ).tolist()
        return Noise(1.0, saturated - cost, pearson / df)
    if isinstance(objective.loss, Gamma):
        dispersion = float(objective.rows.run(TotalPass(partial(_score_squares, predictor)))) / df
        if not dispersion > 1e-26:
            return Noise(0.0)
        saturated = float(
            objective.rows.run(TotalPass(partial(_saturated_gamma_likelihood, dispersion)))
        )
        return Noise(math.sqrt(dispersion), saturated - cost / dispersion)
    return Noise(1.0, -cost)


def _huber_sums(predictor: RowPredictor, rows: Rows) -> Floats:
    """The squares of the clipped residuals, and the number that needed no clipping."""
    scores, curvatures = predictor.derivatives(rows)
    return np.array([rows.total(scores * scores), np.count_nonzero(curvatures == 1)])


def _poisson_sums(predictor: RowPredictor, rows: Rows) -> Floats:
    """Pearson's statistic, and the log-likelihood of a fit through every row."""
    residuals, means = predictor.derivatives(rows)
    pearson = rows.total(residuals * residuals / np.maximum(means, 1e-300))
    return np.array([pearson, rows.total(_saturated_poisson_likelihoods(rows.y))])


def _saturated_poisson_likelihoods(y: Floats) -> Floats:
    counts = np.minimum(y, len(y) // 2).astype(np.intp)
    is_tabled = (counts == y).all()  # Then each different count needs computing only once.
    values = np.arange(counts.max() + 1.0) if is_tabled else y
    likelihoods: Floats = Poisson().saturated(values) - special.gammaln(values + 1)
    return likelihoods[counts] if is_tabled else likelihoods


def _score_squares(predictor: RowPredictor, rows: Rows) -> Floats:
    return np.array(rows.total(np.square(predictor.derivatives(rows).scores)))


def _saturated_gamma_likelihood(dispersion: float, rows: Rows) -> Floats:
    """The log-likelihood of a fit through every row."""
    shapes = (1.0 if rows.weights is None else rows.weights) / dispersion
    return np.array(
        (shapes * (np.log(shapes) - 1) - special.gammaln(shapes) - np.log(rows.y)).sum()
    )
