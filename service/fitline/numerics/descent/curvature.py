"""The inverse of a cost's Hessian, on the directions that the data determine."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.numerics.descent.cost import Cost


@dataclass(frozen=True, eq=False)
class Curvature:
    whitener: Floats  # [coordinates, rank]; times its transpose, it is the pseudo-inverse.
    flat: Floats  # [coordinates, the rest]: unit directions along which the cost stays the same.

    @staticmethod
    def of(cost: Cost, rounding: Floats, lengths: Floats | None = None) -> "Curvature":
        """`rounding` is each coordinate's rounding error, relative to its standard deviation.

        A direction counts as flat by how it compares with `lengths`; by default, the columns' own.
        """
        lengths = np.sqrt(cost.hessian.diagonal()) if lengths is None else lengths
        stacked = (
            np.vstack([cost.columns, np.diag(np.sqrt(cost.l2))]) if cost.l2.any() else cost.columns
        )
        is_short = len(stacked) < cost.size
        if not is_short and (inverse := _safe_inverse(cost.hessian, lengths)) is not None:
            return Curvature(inverse.T / lengths[:, None], np.empty((len(lengths), 0)))
        _, values, rows = np.linalg.svd(stacked / lengths, full_matrices=is_short)
        values = np.pad(values, (0, cost.size - len(values)))
        determined = values > 1e-12 * values[0] + np.linalg.norm(rows * rounding, axis=1)
        return Curvature(
            rows[determined].T / values[determined] / lengths[:, None], rows[~determined].T
        )

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    def solve(self, gradient: Floats) -> Floats:
        """The pseudo-inverse times a gradient."""
        return self.whitener @ (gradient @ self.whitener)

    def length(self, cost: Cost, step: Floats) -> float:
        """The length of a step, less its part along the flat directions, which changes no fit."""
        if self.flat.size:
            step = self.solve(cost.hessian @ step)
        return float(np.linalg.norm(step))


def _safe_inverse(hessian: Floats, lengths: Floats) -> Floats | None:
    """That of the scaled Hessian's Cholesky factor, unless doubles would lose too many digits."""
    try:
        inverse = np.linalg.inv(np.linalg.cholesky(hessian / lengths / lengths[:, None]))
    except np.linalg.LinAlgError:
        return None
    return inverse if np.vdot(inverse, inverse) < 1e4 * len(lengths) else None
