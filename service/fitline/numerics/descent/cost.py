"""The function that descent goes down, in terms of a summary's factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Cost:
    """½‖a·w - b‖² + Σ l1·|w| + ½ Σ l2·w².

    `w` may be a stack of points, one in each row; so may the penalties.
    """

    a: Floats
    b: Floats
    l1: Floats
    l2: Floats

    @cached_property
    def gram(self) -> Floats:
        return self.a.T @ self.a

    @cached_property
    def hessian(self) -> Floats:
        return self.gram + np.diag(self.l2)

    @cached_property
    def slope(self) -> Floats:
        return self.b @ self.a

    @cached_property
    def sparse(self) -> bool:
        return bool(self.l1.any())

    def __call__(self, w: Floats) -> Floats:
        # A sum of squares, so it does not cancel near a perfect fit.
        misfit = w @ self.a.T - self.b
        value: Floats = (np.vecdot(misfit, misfit) + np.vecdot(w * self.l2, w)) / 2
        return value + np.vecdot(np.abs(w), self.l1) if self.sparse else value

    def gradient(self, w: Floats) -> Floats:
        """Of the smooth part."""
        return w @ self.gram - self.slope + self.l2 * w

    def steepness(self, w: Floats) -> Floats:
        """The length of the shortest subgradient."""
        gradient = self.gradient(w)
        gradient = np.where(w == 0, self.shrink(gradient, 1.0), gradient + self.l1 * np.sign(w))
        length: Floats = np.sqrt(np.vecdot(gradient, gradient))
        return length

    def shrink(self, w: Floats, step: Floats | float) -> Floats:
        """The proximal step of the L1 penalty; it gives exact zeros."""
        limit = step * self.l1
        return w - np.minimum(np.maximum(w, -limit), limit)


def largest_eigenvalue(matrix: Floats) -> float:
    return float(np.linalg.eigvalsh(matrix)[-1])
