"""Arrays with about twice a double's digits, from doubles alone, so the same on every platform.

Sums and products are the error-free ones of Knuth and Dekker. The matrix product cuts its
operands into slices short enough that BLAS multiplies them exactly (Ozaki's scheme).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Floats


@dataclass
class Wide:
    """The unevaluated sum `hi + lo`; `hi` is the nearest double."""

    hi: Floats
    lo: Floats

    @staticmethod
    def of(values: Floats) -> "Wide":
        return Wide(values, np.zeros(values.shape))

    @staticmethod
    def zeros(*shape: int) -> "Wide":
        return Wide(np.zeros(shape), np.zeros(shape))

    @staticmethod
    def sum(a: Any, b: Any) -> "Wide":
        """The exact sum of two doubles, or arrays of them."""
        total = a + b
        part = total - a
        return Wide(total, (a - (total - part)) + (b - part))

    def __getitem__(self, index: Any) -> "Wide":
        return Wide(self.hi[index], self.lo[index])

    def __setitem__(self, index: Any, other: "Wide") -> None:
        self.hi[index], self.lo[index] = other.hi, other.lo

    def __add__(self, other: "Wide") -> "Wide":
        rough = Wide.sum(self.hi, other.hi)
        return Wide.sum(rough.hi, rough.lo + (self.lo + other.lo))

    def __mul__(self, other: "Wide") -> "Wide":
        (a, b), (c, d) = _halves(self.hi), _halves(other.hi)
        product = self.hi * other.hi
        error = ((a * c - product) + a * d + b * c) + b * d
        return Wide.sum(product, error + (self.hi * other.lo + self.lo * other.hi))

    def scaled(self, power_of_two: Any) -> "Wide":
        return Wide(self.hi * power_of_two, self.lo * power_of_two)

    @property
    def T(self) -> "Wide":
        return Wide(self.hi.T, self.lo.T)

    def __matmul__(self, other: "Wide") -> "Wide":
        return self.dot(other.T)

    def dot(self, other: "Wide") -> "Wide":
        """`self @ other.T`, to about 1e-28 of the product of the rows' sizes."""
        (a1, a2, a3), (b1, b2, b3) = self._slices, other._slices
        exact = Wide.sum(a1 @ b1.T, a1 @ b2.T + a2 @ b1.T)
        return Wide.sum(exact.hi, exact.lo + (a1 @ b3.T + a2 @ (b2 + b3).T + a3 @ other.hi.T))

    def change_basis(self, change: "Wide") -> "Wide":
        """For the cross-products of some columns, those of the columns times `change`."""
        transposed = change.T
        return transposed.dot(transposed.dot(self.view()))

    def view(self) -> "Wide":
        """The same numbers. Products cache their slices on the view, and so free them with it."""
        return Wide(self.hi, self.lo)

    @cached_property
    def _slices(self) -> tuple[Floats, Floats, Floats]:
        """Three parts that add up to the array; BLAS multiplies the first two exactly."""
        bits = (52 - self.hi.shape[-1].bit_length()) // 2
        _, exponent = np.frexp(np.maximum.reduce(np.abs(self.hi), axis=-1, keepdims=True))
        grid = np.ldexp(0.75 * 2.0 ** (53 - bits), exponent)  # Adding it rounds to `bits` bits.
        first = (self.hi + grid) - grid
        rest = self.hi - first
        grid *= 2.0**-bits
        second = (rest + grid) - grid
        rest -= second
        rest += self.lo
        return first, second, rest


def power_of_two(sizes: Floats) -> Floats:
    """The next one above each size, to scale by without rounding; never so small as to overflow."""
    powers: Floats = np.ldexp(1.0, np.maximum(np.frexp(sizes)[1], -900))
    return powers


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Each value as the sum of two with half its bits, whose products are exact."""
    shifted = values * 134217729.0  # 2**27 + 1
    high = shifted - (shifted - values)
    return high, values - high
