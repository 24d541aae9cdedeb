"""All that least squares needs of the rows, in a size that does not depend on their number."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from fitline.arrays import Floats
from fitline.numerics.factor import factor
from fitline.numerics.wide import Wide
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame

_ROUNDING = 1e-26  # A mean square below this share of the target's is no more than rounding.


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the rows: a fold, all that train, or the holdout."""

    extent: Extent
    gram: Wide  # The weighted cross-products of the frame's columns.
    log_weight: float  # The sum of the weights' logarithms, for the likelihood.

    def __add__(self, other: "Part") -> "Part":
        return Part(
            self.extent + other.extent, self.gram + other.gram, self.log_weight + other.log_weight
        )

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        return float(self.gram.hi[0, 0])

    @cached_property
    def factor(self) -> Floats:
        """A square matrix that stands in for the rows: it has their mean cross-products."""
        return factor(self.gram) / math.sqrt(self.weight)

    def mean_square(self, combination: Wide) -> Floats:
        """The mean square of a combination of the frame's columns, or of each in a matrix."""
        moments = (self.gram @ combination).hi
        square = np.vecdot(moments.T, combination.hi.T) / self.weight
        return np.where(square <= _ROUNDING * self.gram.hi[-1, -1] / self.weight, 0.0, square)

    @cached_property
    def target_variance(self) -> float:
        """In units of the frame's target scale."""
        mean = self.gram.hi[0, -1] / self.weight
        square = self.gram.hi[-1, -1] / self.weight
        if mean * mean <= square / 2:  # The difference keeps its digits.
            return float(square - mean * mean)
        deviation = np.zeros(len(self.gram.hi))
        deviation[0], deviation[-1] = -mean, 1
        return float(self.mean_square(Wide.of(deviation)))


@dataclass(frozen=True, eq=False)
class Summary:
    frame: Frame
    parts: dict[int, Part]  # By their number in the `Split`. An empty part is absent.

    @property
    def rows(self) -> int:
        return sum(part.extent.rows for part in self.parts.values())

    def total(self, numbers: Iterable[int]) -> Part:
        """These parts as a new one, so that what it caches does not stay with the summary."""
        part = reduce(add, (self.parts[number] for number in numbers))
        return replace(part, gram=part.gram.view())

    def with_parts_added(self, more: dict[int, Part]) -> "Summary":
        parts = dict(self.parts)
        for number, part in more.items():
            parts[number] = parts[number] + part if number in parts else part
        return Summary(self.frame, parts)

    def moved_to(self, frame: Frame) -> "Summary":
        """The same rows, summed in another frame."""
        change = self.frame.change_to(frame)
        parts = {
            number: replace(part, gram=part.gram.change_basis(change))
            for number, part in self.parts.items()
        }
        return Summary(frame, parts)
