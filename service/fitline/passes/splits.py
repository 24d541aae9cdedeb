"""Which part each row goes to: one that trains, or the holdout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Literal

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.rows import Rows
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_key

# "ordered" and "clustered" follow order_by and cluster. "dated" has a shuffled holdout, and folds
# that follow a date among the features.
SplitKind = Literal["shuffled", "consecutive", "ordered", "clustered", "dated"]


@dataclass(frozen=True, slots=True)
class Split:
    """The parts below `holdout` train. With cross-validation, they are its folds."""

    kind: SplitKind = "shuffled"
    holdout: int = 1
    rule: Callable[[Rows, int], Ints] | None = None  # Given the rows, and how many came before.

    @property
    def divides_rows(self) -> bool:
        return self.rule is not None

    @property
    def numbers_rows(self) -> bool:
        """Whether a row's part depends on its index."""
        return self.divides_rows and self.kind not in ("ordered", "clustered")

    def parts(self, rows: Rows, first_row: int) -> Ints:
        return self.rule(rows, first_row) if self.rule else np.zeros(len(rows), np.intp)

    def are_in(self, wanted: list[int], rows: Rows, first_row: int) -> Flags:
        """Whether each row is in one of the wanted parts."""
        is_wanted = np.zeros(self.holdout + 1, bool)
        is_wanted[wanted] = True
        return is_wanted.take(self.parts(rows, first_row))

    def with_only(self, training: list[int]) -> "Split":
        """The split in which these parts train as one, and all others are held out."""
        return Split(self.kind, 1, partial(_is_outside, self, training))

    def validation(self, parts: list[int]) -> dict[int, list[int]]:
        """Each of the training parts that is scored, with the parts that train its model."""
        if self.kind in ("ordered", "dated"):
            return {part: parts[:position] for position, part in enumerate(parts) if position}
        return {part: [other for other in parts if other != part] for part in parts}


def _is_outside(split: Split, parts: list[int], rows: Rows, first_row: int) -> Ints:
    return np.where(split.are_in(parts, rows, first_row), 0, 1)


@dataclass(frozen=True, slots=True)
class Shuffled:
    """A row's part depends on its index and the seed alone.

    So blocks, shards and rows appended later all get the parts that they would have in one table.
    """

    test_size: Fraction
    folds: int
    seed: int

    def __call__(self, rows: Rows, first_row: int) -> Ints:
        return self.parts(first_row, len(rows))

    def parts(self, first_row: int, count: int) -> Ints:
        held_out, held_out_before = self._held_out(first_row, count)
        parts = np.full(count, self.folds)
        training_rows = count - int(np.count_nonzero(held_out))
        parts[~held_out] = self._dealt(first_row - held_out_before, training_rows)
        return parts

    def _held_out(self, first_row: int, count: int) -> tuple[Flags, int]:
        """Pick one row from each run of 1 / test_size rows; count those before `first_row` too."""
        held_out = np.zeros(count, bool)
        if not self.test_size:
            return held_out, 0
        above, below = self.test_size.as_integer_ratio()
        runs = np.arange(first_row * above // below, (first_row + count) * above // below + 2)
        run_starts = -(-runs * below // above)  # Rounded up.
        offsets = scramble(runs[:-1], 2 * self.seed) % np.diff(run_starts)
        picked = run_starts[:-1] + offsets - first_row
        held_out[picked[(picked >= 0) & (picked < count)]] = True
        return held_out, int(runs[0] + np.count_nonzero(picked < 0))

    def _dealt(self, first_row: int, count: int) -> Ints:
        """Deal each run of `folds` training rows to the folds, from a random fold on."""
        first_run, skipped = divmod(first_row, self.folds)
        runs = np.arange(first_run, (first_row + count) // self.folds + 1)
        first_folds = scramble(runs, 2 * self.seed + 1) % self.folds
        folds = (first_folds[:, None] + np.arange(self.folds)).ravel()[skipped : skipped + count]
        return np.where(folds < self.folds, folds, folds - self.folds)


def scramble(counters: Ints, seed: int) -> Ints:
    """Random-looking numbers that need no state: the SplitMix64 output function."""
    mixed = (
        counters.astype(np.uint64) + (seed * 0xD1342543DE82EF95 + 1) % 2**64
    ) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return ((mixed ^ (mixed >> 31)) >> 1).astype(np.intp)


@dataclass(frozen=True, slots=True)
class Consecutive:
    ends: Ints  # For each part that trains, the index of the first row past it.

    def __call__(self, rows: Rows, first_row: int) -> Ints:
        return self.ends.searchsorted(np.arange(first_row, first_row + len(rows)), side="right")


@dataclass(frozen=True, slots=True)
class Ordered:
    ends: Floats  # For each part that trains, the first value of order_by past it.

    def __call__(self, rows: Rows, first_row: int) -> Ints:
        assert rows.order is not None
        return self.ends.searchsorted(rows.order, side="right")


@dataclass(frozen=True, slots=True)
class Dated:
    variable: int
    ends: Floats  # For each part that trains, the first date past it. The last is infinite.
    holding_out: Shuffled

    def __call__(self, rows: Rows, first_row: int) -> Ints:
        dates = np.nan_to_num(rows.x[:, self.variable], nan=-np.inf)  # With no date, a row trains.
        held_out = self.holding_out(rows, first_row) > 0
        return np.where(held_out, len(self.ends), self.ends.searchsorted(dates, side="right"))


@dataclass(frozen=True, slots=True)
class Clustered:
    parts: Mapping[str, int]  # By each cluster's `level_key`.
    case: LevelCase

    def __call__(self, rows: Rows, first_row: int) -> Ints:
        assert rows.clusters is not None
        # A cluster whose rows were all left out has no part, and needs none.
        parts = [self.parts.get(level_key(name, self.case), 0) for name in rows.clusters.names]
        return np.array(parts, np.intp)[rows.clusters.codes]
