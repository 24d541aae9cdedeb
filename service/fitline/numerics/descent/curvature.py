"""The inverse of a cost's Hessian, on the directions that the data determine."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.numerics.descent.cost import Cost


@dataclass(frozen=True, eq=False)
class Curvature:
    whitener: Floats  # [coordinates, rank]; times its transpose, it is the pseudo-inverse.
    flat: Floats  # [coordinates, the rest]: unit directions along which the cost stays level.

    @staticmethod
    def of(cost: Cost, noise: Floats) -> "Curvature":
        """`noise` is each coordinate's rounding error, relative to its spread."""
        size = np.sqrt(cost.hessian.diagonal())
        try:
            inverse = np.linalg.inv(np.linalg.cholesky(cost.hessian / size / size[:, None]))
            if np.vdot(inverse, inverse) < 1e4 * len(size):
                return Curvature(inverse.T / size[:, None], np.empty((len(size), 0)))
        except np.linalg.LinAlgError:
            pass
        stacked = np.vstack([cost.a, np.diag(np.sqrt(cost.l2))]) if cost.l2.any() else cost.a
        _, values, rows = np.linalg.svd(stacked / size, full_matrices=False)
        real = values > 1e-12 * values[0] + np.linalg.norm(rows * noise, axis=1)
        return Curvature(rows[real].T / values[real] / size[:, None], rows[~real].T)

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    def solve(self, gradient: Floats) -> Floats:
        return self.whitener @ (gradient @ self.whitener)
