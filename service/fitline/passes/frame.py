"""The columns that a summary sums, and how they are chosen for the rows seen so far."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import basis_change
from fitline.design.design import Design
from fitline.design.polynomial import Polynomial
from fitline.design.terms.levels import LevelFill, Levels
from fitline.design.terms.power import Power
from fitline.numerics.wide import Wide, power_of_two
from fitline.passes.extent import Extent
from fitline.tables.cells.columns import Column, LevelCase
from fitline.tables.cells.levels import level_key, level_order

LevelNames = Mapping[int, tuple[str, ...]]  # By feature.


@dataclass(frozen=True)
class Frame:
    """A design's columns, followed by `(y - target_centre) / target_scale`.

    The design is wide enough to express any model that may be asked of the summary: it has every
    level and power, and counts a missing value as 0 beside an indicator that it is missing.
    """

    design: Design
    polynomial: Polynomial
    target_centre: float
    target_scale: float

    @property
    def levels(self) -> LevelNames:
        return {feature: category.levels for feature, category in self.design.categories.items()}

    def change_to(self, other: "Frame") -> Wide:
        """The matrix by which these columns give the other frame's."""
        change = Wide.zeros(self.design.width + 1, other.design.width + 1)
        change[:-1, :-1] = basis_change(self.design, other.design)
        shift = Wide.sum(self.target_centre, -other.target_centre)
        change[0, -1] = shift.scaled(1 / other.target_scale)
        change.hi[-1, -1] = self.target_scale / other.target_scale
        return change


def build_frame(
    columns: Sequence[Column],
    polynomial: Polynomial,
    units: tuple[Floats, Floats],
    levels: LevelNames,
    incomplete: Collection[int],
) -> Frame:
    """`units` has the centre and the scale of each feature, and then of the target."""
    centres, scales = (values.tolist() for values in units)
    main_effects: list[Power | Levels] = []
    for feature, column in enumerate(columns):
        if column.kind == "category":
            fill: LevelFill | None = "zero" if feature in incomplete else None
            main_effects.append(Levels(feature, levels[feature], column.level_case, fill))
        else:
            centre = centres[feature]
            number_fill = centre if feature in incomplete else None
            main_effects.append(Power(feature, centre, scales[feature], number_fill))
    terms = polynomial.terms(main_effects) + polynomial.missing_terms(main_effects, incomplete)
    return Frame(Design(tuple(terms)), polynomial, centres[-1], scales[-1])


def choose_units(extent: Extent, old: Frame | None) -> tuple[Floats, Floats]:
    """For each feature and the target: a centre near its median, and a power of two to scale by.

    Unlike the mean, the median cannot be dragged away from all the other rows by an outlier.
    """
    low, high = (np.where(np.isnan(end), 0, end) for end in (extent.low, extent.high))
    middle = np.minimum(np.fmax(extent.middle, low), high)
    reach = np.maximum(high - middle, middle - low)
    scales = power_of_two(np.where(reach > 0, reach, middle))
    grain = scales * 2.0**-40  # A centre with few digits is subtracted with little rounding.
    centres = np.where(reach > 0, np.rint(middle / grain) * grain, middle)
    if old is None:
        return centres, scales
    # Moving a summary is work, so stay put while the old units still serve.
    old_centres = np.append(old.design.units[0], old.target_centre)
    old_scales = np.append(old.design.units[1], old.target_scale)
    serves = (np.abs(old_centres - middle) <= reach / 4) & (
        np.abs(np.log2(old_scales / scales)) <= 2
    )
    return np.where(serves, old_centres, centres), np.where(serves, old_scales, scales)


def united_levels(old: tuple[str, ...], new: tuple[str, ...], case: LevelCase) -> tuple[str, ...]:
    """All the levels of both, in order. An old level keeps its spelling."""
    if set(old).issuperset(new):
        return old
    by_key = {level_key(level, case): level for level in (*new, *old)}
    return tuple(sorted(by_key.values(), key=level_order))
