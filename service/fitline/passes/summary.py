"""All that least squares needs of the rows, in a size that does not depend on their number."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.design import Design
from fitline.numerics.wide import Wide
from fitline.passes.gram import factor


@dataclass(frozen=True, eq=False)
class Extent:
    """Of each feature, then the target. NaN for one with no value."""

    rows: int
    low: Floats
    high: Floats
    middle: Floats  # Near the median; it only guides the choice of centres.

    def __add__(self, other: "Extent") -> "Extent":
        rows = self.rows + other.rows
        middle = self.middle + (other.middle - self.middle) * (other.rows / rows)
        middle = np.where(np.isnan(middle), np.fmin(self.middle, other.middle), middle)
        return Extent(rows, np.fmin(self.low, other.low), np.fmax(self.high, other.high), middle)

    @cached_property
    def constant(self) -> Flags:
        """Whether each varies by too little, for its size, to tell from rounding."""
        span, size = self.high - self.low, np.maximum(self.high, -self.low)
        counted = (size < 2.0**53) & (span >= 1) & (span == np.rint(span))  # Such as microseconds.
        constant: Flags = ~((span > 1e-12 * size) | counted)
        return constant


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the rows: a fold, all that train, or those held out."""

    extent: Extent
    gram: Wide  # Weighted cross-products of the constant, the terms and the centred target.
    log_weight: float  # The sum of the weights' logarithms, for the likelihood.

    def __add__(self, other: "Part") -> "Part":
        return Part(
            self.extent + other.extent, self.gram + other.gram, self.log_weight + other.log_weight
        )

    @property
    def weight(self) -> float:
        return float(self.gram.hi[0, 0])

    @cached_property
    def factor(self) -> Floats:
        """Its cross-products are the rows' mean cross-products."""
        return factor(self.gram) / math.sqrt(self.weight)


@dataclass(frozen=True, eq=False)
class Summary:
    design: Design
    target_centre: float
    target_scale: float
    parts: dict[int, Part]  # By `Split.parts` number; an empty part is absent.

    @property
    def rows(self) -> int:
        return sum(part.extent.rows for part in self.parts.values())

    def total(self, numbers: Iterable[int]) -> Part:
        """These parts as one, which has caches of its own."""
        part = reduce(add, (self.parts[number] for number in numbers))
        return replace(part, gram=replace(part.gram))
