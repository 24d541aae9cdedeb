"""All that least squares needs of the rows, in a size that does not depend on their number."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from fitline.arrays import Floats
from fitline.numerics.factor import factor
from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.sparse import row_move
from fitline.numerics.wide import Wide
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame

_ROUNDING = 1e-26  # A mean square below this share of the target's is no more than rounding.
_ROUNDING_OF_GROUPS = 1e-14  # The same where the sums by group, in plain doubles, come into it.


@dataclass(frozen=True, eq=False)
class Residual:
    """Prediction minus target, in units of the target's scale. It may hold several, as columns."""

    combination: Wide  # Of a frame's columns.
    by_group: Floats | None = None  # What each group of an absorbed category adds.


@dataclass(frozen=True, eq=False)
class Part:
    """Some of the rows: a fold, all that train, or the holdout."""

    extent: Extent
    gram: Wide  # The weighted cross-products of the frame's columns.
    log_weight: float  # The sum of the weights' logarithms, for the likelihood.
    group_sums: GroupMatrix | None = None  # [groups, the frame's columns], weighted.

    def __add__(self, other: "Part") -> "Part":
        group_sums = self.group_sums
        if group_sums is not None and other.group_sums is not None:
            group_sums = group_sums + other.group_sums
        extent, log_weight = self.extent + other.extent, self.log_weight + other.log_weight
        return Part(extent, self.gram + other.gram, log_weight, group_sums)

    @cached_property
    def group_weights(self) -> Floats:
        assert self.group_sums is not None
        return self.group_sums.full[:, 0]  # The constant's sums.

    @property
    def weight(self) -> float:
        """The sum of the rows' weights."""
        return float(self.gram.hi[0, 0])

    @cached_property
    def factor(self) -> Floats:
        """A matrix that stands in for the rows: it has their mean cross-products."""
        return factor(self.gram, self.extent.rows) / math.sqrt(self.weight)

    def mean_square(self, residual: Residual) -> Floats:
        combination, by_group = residual.combination, residual.by_group
        total, rounding = np.vecdot((self.gram @ combination).hi.T, combination.hi.T), _ROUNDING
        if by_group is not None and self.group_sums is not None:
            total += 2 * np.vecdot(by_group.T, self.group_sums.times(combination.hi).T)
            total += self.group_weights @ np.square(by_group)
            rounding = _ROUNDING_OF_GROUPS
        return np.where(total <= rounding * self.gram.hi[-1, -1], 0.0, total / self.weight)

    @cached_property
    def target_variance(self) -> float:
        """In units of the frame's target scale."""
        mean = self.gram.hi[0, -1] / self.weight
        square = self.gram.hi[-1, -1] / self.weight
        if mean * mean <= square / 2:  # The difference keeps its digits.
            return float(square - mean * mean)
        deviation = np.zeros(len(self.gram.hi))
        deviation[0], deviation[-1] = -mean, 1
        return float(self.mean_square(Residual(Wide.of(deviation))))


@dataclass(frozen=True, eq=False)
class Summary:
    frame: Frame
    parts: dict[int, Part]  # By their number in the `Split`. An empty part is absent.

    @property
    def rows(self) -> int:
        return sum(part.extent.rows for part in self.parts.values())

    @property
    def group_bytes(self) -> int:
        sums = (part.group_sums for part in self.parts.values())
        return sum(each.nbytes for each in sums if each is not None)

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
        parts = self.parts
        if not self.frame.has_columns_of(frame):
            parts = self._in_columns_of(frame)
        if frame.absorbed is not None and self.frame.levels != frame.levels:
            parts = self._in_groups_of(frame, parts)
        return Summary(frame, parts)

    def _in_columns_of(self, frame: Frame) -> dict[int, Part]:
        target_units = frame.target_centre, frame.target_scale
        change = self.frame.change_to(frame.design, *target_units)
        to_groups = None
        if self.frame.absorbed is None and frame.absorbed is not None:
            # The category has outgrown its columns, whose cross-products are its groups' sums.
            with_groups = replace(self.frame, absorbed=frame.absorbed).whole_design
            levels, missing = with_groups.terms[-2:]
            shrunk = (
                term for term, _ in self.frame.design.smooth if term.variables == levels.variables
            )
            groups = replace(with_groups, terms=(next(shrunk, levels), missing))
            to_groups = self.frame.change_to(groups, *target_units).hi[:, 1:-1].T
        parts = {}
        for number, part in self.parts.items():
            group_sums = part.group_sums
            if to_groups is not None:
                group_sums = GroupMatrix.of(to_groups @ part.gram.hi, self.frame.dense_columns)
            if group_sums is not None:
                group_sums = group_sums.columns_combined(change.hi, frame.dense_columns)
            parts[number] = replace(
                part, gram=part.gram.change_basis(change), group_sums=group_sums
            )
        return parts

    def _in_groups_of(self, frame: Frame, parts: dict[int, Part]) -> dict[int, Part]:
        old_levels = self.frame.levels[frame.absorbed_category.variable]
        old_codes = np.append(np.arange(len(old_levels)), np.nan)
        groups = frame.groups_of(frame.absorbed_category.recode(old_codes, old_levels))
        move = row_move(groups, frame.group_count)
        return {
            number: replace(part, group_sums=part.group_sums.rows_combined(move))
            for number, part in parts.items()
            if part.group_sums is not None
        }
