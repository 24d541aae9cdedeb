"""Where the values of some rows lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.options import MAX_DEGREE


@dataclass(frozen=True, eq=False)
class Extent:
    """Each array has an entry for each variable, then the target; NaN if that has no value."""

    rows: int
    low: Floats
    high: Floats
    middle: Floats  # Near the median; it only guides the choice of centres.
    incomplete: frozenset[int]  # The variables that some row lacks.
    # By variable: all of its values, if they are too few to support every power.
    few_values: dict[int, frozenset[float]]

    def __add__(self, other: "Extent") -> "Extent":
        rows = self.rows + other.rows
        middle = self.middle + (other.middle - self.middle) * (other.rows / rows)
        middle = np.where(np.isnan(middle), np.fmin(self.middle, other.middle), middle)
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        few_values = {}
        for variable in sorted(self.few_values.keys() & other.few_values.keys()):
            values = self.few_values[variable] | other.few_values[variable]
            if len(values) <= MAX_DEGREE:
                few_values[variable] = values
        return Extent(rows, low, high, middle, self.incomplete | other.incomplete, few_values)

    @cached_property
    def magnitude(self) -> Floats:
        """The largest absolute value."""
        return np.fmax(self.high, -self.low)

    @cached_property
    def constant(self) -> Flags:
        """Whether each varies by too little, for its size, to tell from rounding."""
        span = self.high - self.low
        # Whole numbers, such as microseconds, are exact however large they are.
        whole = (self.magnitude < 2.0**53) & (span >= 1) & (span == np.rint(span))
        constant: Flags = ~((span > 1e-12 * self.magnitude) | whole)
        return constant


def measure_extent(x: Floats, y: Floats, numbers: list[int], degree: int) -> Extent:
    """The extent of a block of rows. `numbers` are the variables that are raised to `degree`."""
    step = len(y) // 64 + 1  # The median of 64 rows is near enough.
    ends = np.empty((3, x.shape[1] + 1))
    ends[:, :-1] = x.min(axis=0), x.max(axis=0), _median(x[::step])
    ends[:, -1] = y.min(), y.max(), _median(y[::step])
    incomplete = frozenset(np.flatnonzero(np.isnan(ends[0])).tolist())
    for variable in incomplete:
        if len(values := _known(x[:, variable])):
            ends[:, variable] = values.min(), values.max(), _median(values[::step])
    low, high, middle = ends
    few_values = _few_values(x, numbers, degree) if degree > 1 else {}
    return Extent(len(y), low, high, middle, incomplete, few_values)


def _median(values: Floats) -> Floats:
    middle: Floats = np.sort(values, axis=0)[len(values) // 2]
    return middle


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _few_values(x: Floats, numbers: list[int], degree: int) -> dict[int, frozenset[float]]:
    """The values of each number that has no more of them than `degree`."""
    # The first rows show that most numbers have more, which spares sorting them all.
    first_rows = np.sort(x[:256, numbers], axis=0)
    steps_up = np.count_nonzero(first_rows[1:] > first_rows[:-1], axis=0)
    few_values = {}
    for variable in np.compress(steps_up < degree, numbers).tolist():
        values = np.unique(_known(x[:, variable]))
        if len(values) <= degree:
            few_values[variable] = frozenset(values.tolist())
    return few_values
