"""How strongly to penalise each coordinate, by restricted maximum likelihood (REML).

Each coordinate's coefficient is taken for a draw from a normal distribution about 0. Its variance
is a sum of components, each a fixed pattern over the coordinates times a size. The sizes that make
the data most likely are found by MacKay's fixed-point steps, which need only cross-products.
Variances are in units of the noise's, so one over a variance is that coordinate's ridge penalty.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.numerics.factor import inverse_cholesky

# A variance times its coordinate's sum of squares is how far the data outweigh the penalty.
_NEGLIGIBLE, _UNPENALISED = 1e-3, 1e11


@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums over some rows, whose columns and target have been centred."""

    gram: Floats
    moments: Floats  # The product of each column with the target.
    target_squares: float
    rows: int
    noise: float | None = None  # Its variance, if that is known.


@dataclass(frozen=True, eq=False)
class Posterior:
    """The ridge fit for some sizes of the components. It leaves out negligible coordinates."""

    sizes: Floats
    active: Ints
    variances: Floats  # This and the rest are for the active coordinates.
    scores: Floats  # Each coefficient over the root of its variance.
    root: Floats  # Its transpose times itself is the scores' covariance, in units of the noise's.
    noise: float

    @property
    def coefficients(self) -> Floats:
        return self.scores * np.sqrt(self.variances)

    @cached_property
    def freedom(self) -> Floats:
        """The share of a degree of freedom that each coordinate uses."""
        shares: Floats = 1 - np.einsum("ij,ij->j", self.root, self.root)
        return np.maximum(shares, 0)


def tune(evidence: Evidence, patterns: Floats, sizes: Floats, steps: int) -> Posterior:
    """`patterns` is [components, coordinates]. A coordinate that is in none has no penalty."""
    posterior = _posterior(evidence, patterns, sizes)
    used, noise_before = np.full(len(sizes), np.inf), np.inf
    for _ in range(steps):
        shares = patterns[:, posterior.active] / posterior.variances
        expected, found = shares @ posterior.freedom, shares @ np.square(posterior.scores)
        used, used_before = posterior.sizes * expected, used
        is_settled = (np.abs(used - used_before) < 0.1 + 0.02 * used).all()  # Degrees of freedom.
        if is_settled and posterior.noise > 0.9 * noise_before:
            break
        noise_before = posterior.noise
        growth = np.divide(found, posterior.noise * expected, np.zeros(len(found)), where=used > 0)
        posterior = _posterior(evidence, patterns, posterior.sizes * growth)
    return posterior


def _posterior(evidence: Evidence, patterns: Floats, sizes: Floats) -> Posterior:
    squares, is_free = evidence.gram.diagonal(), patterns.sum(axis=0) == 0
    weights = np.minimum(np.where(is_free, np.inf, sizes @ patterns * squares), _UNPENALISED)
    active = np.flatnonzero((weights > _NEGLIGIBLE) & (squares > 0))
    variances = weights[active] / squares[active]
    deviations = np.sqrt(variances)
    hessian = evidence.gram.take(active, axis=0).take(active, axis=1)
    hessian *= deviations
    hessian *= deviations[:, None]
    hessian[np.diag_indices(len(active))] += 1
    root = inverse_cholesky(hessian)
    whitened = root @ (evidence.moments[active] * deviations)
    unexplained = max(
        evidence.target_squares - float(whitened @ whitened), 1e-12 * evidence.target_squares
    )
    rows_left = max(evidence.rows - 1 - int(np.count_nonzero(is_free[active])), 1)
    noise = evidence.noise or unexplained / rows_left or 1.0
    return Posterior(sizes, active, variances, whitened @ root, root, noise)
