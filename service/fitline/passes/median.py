"""The exact median of a size that is computed for each row, in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.rows import Rows
from fitline.passes.subset import Subset, TotalPass

Sizes = Callable[[Rows], Floats]  # None of them is negative.
_MOST_KEPT = 2_000_000
_SHIFT = 44  # A double's bits above these are its exponent and 8 digits: 256 bins to a doubling.
_BINS = 1 << (63 - _SHIFT)


def median(rows: Subset, count: int, sizes: Sizes) -> float:
    """One pass keeps all `count` sizes or, if they are too many, an earlier one finds which."""
    middle = np.array([(count - 1) // 2, count // 2])
    if count <= _MOST_KEPT:
        values = np.concatenate(rows.run(_Keep(sizes)))
        return float(np.partition(values, middle)[middle].mean())
    running = rows.run(TotalPass(partial(_histogram, sizes))).cumsum()
    first, last = running.searchsorted(middle, side="right").tolist()
    values, repeats = np.hstack(rows.run(_Keep(partial(_counted_within, sizes, first, last))))
    order = values.argsort()
    ranks = repeats[order].cumsum() + (running[first - 1] if first else 0)
    return float(values[order[ranks.searchsorted(middle, side="right")]].mean())


def _bins(values: Floats) -> Ints:
    return np.abs(values).view(np.int64) >> _SHIFT  # The bits of a double sort as it does.


def _histogram(sizes: Sizes, rows: Rows) -> Floats:
    return np.bincount(_bins(sizes(rows)), minlength=_BINS).astype(np.float64)


def _counted_within(sizes: Sizes, first: int, last: int, rows: Rows) -> Floats:
    """The different sizes in those bins, above how often each occurs."""
    values = sizes(rows)
    bins = _bins(values)
    return np.array(np.unique(values[(bins >= first) & (bins <= last)], return_counts=True))


@dataclass(frozen=True, slots=True)
class _Keep:
    of_block: Callable[[Rows], Floats]
    numbers_rows = False

    def start(self) -> list[Floats]:
        return []

    def add(self, kept: list[Floats], rows: Rows, first_row: int) -> list[Floats]:
        return [*kept, self.of_block(rows)]

    def merge(self, first: list[Floats], second: list[Floats]) -> list[Floats]:
        return first + second
