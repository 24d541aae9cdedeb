"""The limits of an interval about a prediction, which stay within the target's range."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from fitline.arrays import Floats, chunks
from fitline.model.losses import Gamma, Logistic, Poisson
from fitline.model.model import Covariance, Model


@dataclass(frozen=True, slots=True)
class Interval:
    level: float
    of: Literal["row", "mean"] = "row"  # A new row of weight 1, or the mean of many like it.


def limits(
    model: Model, covariance: Covariance, x: Floats, linear: Floats, interval: Interval
) -> tuple[Floats, Floats]:
    """The lower and the upper limit, for recoded rows with this linear predictor."""
    variances, std = variances_of(model, covariance, x), covariance.residual_std
    tails = np.array([[1 - interval.level], [1 + interval.level]]) / 2
    quantiles = special.stdtrit(covariance.df or np.inf, tails[1]) * np.array([[-1], [1]])
    # A new row of two classes is one or the other, so only its probability has limits.
    if interval.of == "mean" or isinstance(model.loss, Logistic):
        lower, upper = model.mean(linear + quantiles * std * np.sqrt(variances))
    elif isinstance(model.loss, Poisson):
        dispersion = covariance.dispersion / covariance.row_weight
        variances *= max(covariance.dispersion, covariance.row_weight)
        lower, upper = _poisson_limits(model.mean(linear), variances, dispersion, tails)
    elif isinstance(model.loss, Gamma):
        dispersion = std * std / covariance.row_weight
        lower, upper = _gamma_limits(model.mean(linear), variances * std * std, dispersion, tails)
    else:
        # The limits for a row are quantiles, which need no allowance for the transform.
        if spread := model.estimate.spread:
            levels = {at: category.levels for at, category in model.design.categories.items()}
            quantiles = spread.quantiles_at(tails) * spread.scales(x, levels, linear)
        margins = quantiles * std * np.sqrt(1 + variances)
        lower, upper = model.schema.response.restored(linear + margins)
        if spread and spread.is_never_negative:
            lower = np.maximum(lower, np.minimum(model.mean(linear), 0))
            upper = np.maximum(upper, lower)
    return lower, upper


def variances_of(model: Model, covariance: Covariance, x: Floats) -> Floats:
    """The variance of each row's linear predictor, in units of `residual_std` squared."""
    variances = np.zeros(len(x))
    for piece in chunks(len(x), len(covariance.root)):
        whitened = model.unabsorbed_design.combine(x[piece], covariance.root)
        if covariance.groups:
            last_group = len(covariance.groups.variances) - 1
            groups = np.fmin(x[piece, model.absorbed], last_group).astype(np.intp)
            whitened -= covariance.groups.whitened_means(groups, covariance.root)
            variances[piece] += covariance.groups.variances[groups]
        variances[piece] += np.vecdot(whitened, whitened)
    return variances


def _poisson_limits(
    means: Floats, log_variances: Floats, dispersion: float, tails: Floats
) -> Floats:
    """Quantiles of the negative binomial that has the variance of a new count.

    That allows for the doubt about the mean, and for training rows that varied more than Poisson's.
    """
    excess = np.maximum(max(dispersion - 1, 0) + means * log_variances, 1e-6)
    shapes = means / excess
    counts: Floats = np.ceil(special.nbdtrik(tails, shapes, 1 / (1 + excess)))
    counts[tails <= np.exp(-shapes * np.log1p(excess))] = 0  # The chance of a 0 covers the tail.
    # The search for a quantile fails on huge counts, which are as good as continuous.
    is_huge = means > 1e9
    counts[:, is_huge] = _gamma_quantiles(means[is_huge], ((1 + excess) / means)[is_huge], tails)
    return counts


def _gamma_limits(means: Floats, log_variances: Floats, dispersion: float, tails: Floats) -> Floats:
    return _gamma_quantiles(means, dispersion + log_variances * (1 + dispersion), tails)


def _gamma_quantiles(means: Floats, relative_variances: Floats, tails: Floats) -> Floats:
    shapes = 1 / np.maximum(relative_variances, 1e-30)
    quantiles: Floats = means * special.gammaincinv(shapes, tails) / shapes
    return quantiles
