"""Which part each row goes to: a fold, or the holdout.

A shuffled row's part depends on its index and the seed alone. So blocks, shards and rows
appended later all get the parts that they would have in one table.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fitline.arrays import Flags, Ints
from fitline.options import FitOptions
from fitline.passes.source import Source


@dataclass(frozen=True, slots=True)
class Split:
    """The parts from 0 to `folds - 1` train, and the next one is the holdout."""

    test_size: Fraction
    folds: int  # 1 without cross-validation.
    seed: int
    training_rows: int | None = None  # Set if unshuffled: that many rows come first and train.

    @staticmethod
    def of(source: Source, options: FitOptions) -> "Split":
        test_size = Fraction(options.test_size).limit_denominator(10**6)
        shuffled = Split(test_size, options.folds, options.seed)
        if options.shuffle or not shuffled.divides_rows:
            return shuffled
        rows = source.earlier_rows + source.count_rows()
        training_rows = max(rows - math.ceil(rows * test_size), source.earlier_rows)
        return Split(test_size, options.folds, options.seed, training_rows)

    @property
    def holdout(self) -> int:
        """The number of the part that is held out."""
        return self.folds

    @property
    def divides_rows(self) -> bool:
        """False if all rows are in part 0."""
        return self.test_size > 0 or self.folds > 1

    def parts(self, first_row: int, count: int) -> Ints:
        """The part of each of `count` rows."""
        if not self.divides_rows:
            return np.zeros(count, np.intp)
        if self.training_rows is not None:
            sizes = np.full(self.folds, self.training_rows // self.folds)
            sizes[: self.training_rows % self.folds] += 1
            rows = np.arange(first_row, first_row + count)
            return np.searchsorted(sizes.cumsum(), rows, side="right")
        held_out, held_out_before = self._held_out(first_row, count)
        parts = np.full(count, self.holdout)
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
        offsets = _scramble(runs[:-1], 2 * self.seed) % np.diff(run_starts)
        picked = run_starts[:-1] + offsets - first_row
        held_out[picked[(picked >= 0) & (picked < count)]] = True
        return held_out, int(runs[0] + np.count_nonzero(picked < 0))

    def _dealt(self, first_row: int, count: int) -> Ints:
        """Deal each run of `folds` training rows to the folds, from a random fold on."""
        first_run, skipped = divmod(first_row, self.folds)
        runs = np.arange(first_run, (first_row + count) // self.folds + 1)
        first_folds = _scramble(runs, 2 * self.seed + 1) % self.folds
        folds = (first_folds[:, None] + np.arange(self.folds)).ravel()[skipped : skipped + count]
        return np.where(folds < self.folds, folds, folds - self.folds)


def _scramble(counters: Ints, seed: int) -> Ints:
    """Random-looking numbers that need no state: the SplitMix64 output function."""
    mixed = (
        counters.astype(np.uint64) + (seed * 0xD1342543DE82EF95 + 1) % 2**64
    ) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return ((mixed ^ (mixed >> 31)) >> 1).astype(np.intp)
