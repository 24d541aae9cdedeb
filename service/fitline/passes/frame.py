"""The columns that a summary sums, and how they are chosen for the rows seen so far."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.basis import basis_change
from fitline.design.design import Design
from fitline.design.features import LevelNames
from fitline.design.rows import Rows
from fitline.design.shape import Shape
from fitline.design.terms.levels import LevelFill, Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.numerics.wide import Wide, power_of_two
from fitline.passes.extent import Extent
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import in_level_order, level_keys


@dataclass(frozen=True)
class Frame:
    """A design's columns, followed by `(y - target_centre) / target_scale`.

    The design is wide enough to express any model of the shape that may be asked of the summary.
    It has every level and every lower power, and counts a missing value as 0 beside an indicator.

    One category of very many levels may be absorbed. Its own cross-products are a diagonal, so it
    has no columns here: the summary sums the others over each of its groups of rows. The groups
    are its levels and, last, the rows that lack one.
    """

    design: Design
    shape: Shape
    absorbed: int | None
    target_centre: float
    target_scale: float

    @property
    def levels(self) -> LevelNames:
        return {variable: category.levels for variable, category in self.design.categories.items()}

    @cached_property
    def dense_columns(self) -> Ints:
        """Where the constant, the target and then the dense terms are."""
        return np.concatenate([[0, self.design.width], self.design.dense_positions])

    @property
    def absorbed_category(self) -> Levels:
        assert self.absorbed is not None
        return self.design.categories[self.absorbed]

    @property
    def group_count(self) -> int:
        return len(self.absorbed_category.levels) + 1

    def groups_of(self, codes: Floats) -> Ints:
        """The group for each position among the absorbed levels, or NaN."""
        return np.fmin(codes, self.group_count - 1).astype(np.intp)

    @cached_property
    def whole_design(self) -> Design:
        """The design, followed by a column for each group."""
        if self.absorbed is None:
            return self.design
        levels = replace(self.absorbed_category, has_reference=False, fill="zero")
        return replace(self.design, terms=(*self.design.terms, levels, Missing(self.absorbed)))

    def has_columns_of(self, other: "Frame") -> bool:
        own = self.design.terms, self.target_centre, self.target_scale
        return own == (other.design.terms, other.target_centre, other.target_scale)

    def change_to(self, design: Design, target_centre: float, target_scale: float) -> Wide:
        """The matrix by which these columns give that design's, and the target in those units."""
        change = Wide.zeros(self.design.width + 1, design.width + 1)
        change[:-1, :-1] = basis_change(self.design, design)
        change[0, -1] = Wide.sum(self.target_centre, -target_centre).scaled(1 / target_scale)
        change.hi[-1, -1] = self.target_scale / target_scale
        return change


def build_frame(
    columns: Sequence[Column],
    shape: Shape,
    absorbed: int | None,
    units: tuple[Floats, Floats],
    levels: LevelNames,
    incomplete: Collection[int],
) -> Frame:
    """`units` has the centre and the scale of each variable, and then of the target."""
    centres, scales = (values.tolist() for values in units)
    encodings: list[Power | Levels] = []
    for variable, column in enumerate(columns):
        if column.kind == "category":
            fill: LevelFill | None = "zero" if variable in incomplete else None
            encodings.append(Levels(variable, levels[variable], column.level_case, fill))
        else:
            centre = centres[variable]
            number_fill = centre if variable in incomplete else None
            encodings.append(Power(variable, centre, scales[variable], number_fill))
    terms = shape.without(absorbed).closure.summary_terms(encodings, incomplete)
    return Frame(Design(tuple(terms), tuple(encodings)), shape, absorbed, centres[-1], scales[-1])


def choose_units(extent: Extent, old: Frame | None) -> tuple[Floats, Floats]:
    """For each variable and the target: a centre near its median, and a power of two to scale by.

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


def united_levels(old: tuple[str, ...], new: tuple[str, ...], column: Column) -> tuple[str, ...]:
    """All the levels of both, in order. An old level keeps its spelling."""
    if not old:
        return in_level_order(new, column)
    unknown = set(new).difference(old)
    if not unknown:
        return old
    keys = level_keys((*sorted(unknown), *old), column.level_case)
    by_key = {key: level for level, key in keys.items()}
    return in_level_order(tuple(by_key.values()), column)


def levels_present(rows: Rows) -> LevelNames:
    """The levels that remain once rows have been dropped."""
    present = {}
    for variable, names in rows.levels.items():
        codes = np.fmin(rows.x[:, variable], len(names)).astype(np.intp)  # NaN goes past the end.
        counts = np.bincount(codes, minlength=len(names))[: len(names)]
        present[variable] = names if counts.all() else tuple(compress(names, counts))
    return present
