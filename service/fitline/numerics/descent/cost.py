"""The function that descent goes down, in terms of a summary's factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Cost:
    """½‖columns·w - target‖² + Σ l1·|w| + ½ Σ l2·w².

    The point `w` may be a stack of points, one in each row; so may the penalties.
    """

    columns: Floats
    target: Floats
    l1: Floats
    l2: Floats

    @property
    def size(self) -> int:
        """The number of coordinates in a point."""
        return int(self.columns.shape[1])

    @cached_property
    def gram(self) -> Floats:
        return self.columns.T @ self.columns

    @cached_property
    def hessian(self) -> Floats:
        return self.gram + np.diag(self.l2)

    @cached_property
    def moments(self) -> Floats:
        """The product of each column with the target."""
        return self.target @ self.columns

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    def __call__(self, point: Floats) -> Floats:
        # A sum of squares, so it does not cancel near a perfect fit.
        residual = point @ self.columns.T - self.target
        value: Floats = (np.vecdot(residual, residual) + np.vecdot(point * self.l2, point)) / 2
        return value + np.vecdot(np.abs(point), self.l1) if self.has_l1 else value

    def penalty(self, point: Floats) -> float:
        return float(self.l2 @ np.square(point) / 2 + self.l1 @ np.abs(point))

    def gradient(self, point: Floats) -> Floats:
        """Of the smooth part."""
        return point @ self.gram - self.moments + self.l2 * point

    def steepness(self, point: Floats, gradient: Floats | None = None) -> Floats:
        """The length of the shortest subgradient. `gradient` may be of another smooth part."""
        gradient = self.gradient(point) if gradient is None else gradient
        gradient = np.where(
            point == 0, self.shrink(gradient, 1.0), gradient + self.l1 * np.sign(point)
        )
        length: Floats = np.sqrt(np.vecdot(gradient, gradient))
        return length

    def shrink(self, point: Floats, step: Floats | float) -> Floats:
        """The proximal step of the L1 penalty; it gives exact zeros."""
        limit = step * self.l1
        return point - np.minimum(np.maximum(point, -limit), limit)


def largest_eigenvalue(matrix: Floats) -> float:
    return float(np.linalg.eigvalsh(matrix)[-1])
