"""Which part each row goes to: a fold, or the held-out rows.

A shuffled row's part depends on its index and the seed alone. So blocks, shards and rows
appended later all get the parts that they would have in one table.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fitline.arrays import Flags, Ints
from fitline.options import FitOptions


@dataclass(frozen=True, slots=True)
class Split:
    """Parts 0 to `folds - 1` train; part `folds` is held out."""

    share: Fraction
    folds: int
    seed: int
    training_rows: int | None = None  # Set if unshuffled: that many rows come first and train.

    @staticmethod
    def of(options: FitOptions, rows: int, settled: int = 0) -> "Split":
        """`rows` matters only unshuffled, where the first `settled` of them must train."""
        share = (
            Fraction(options.test_size).limit_denominator(10**6)
            if options.test_size
            else Fraction()
        )
        training = None if options.shuffle else max(rows - math.ceil(rows * share), settled)
        return Split(share, options.folds, options.seed, training)

    def parts(self, start: int, count: int) -> Ints | None:
        """None if every row trains and there are no folds."""
        if not self.share and self.folds == 1:
            return None
        if self.training_rows is not None:
            size, larger = divmod(self.training_rows, self.folds)
            ends = np.cumsum([size + (fold < larger) for fold in range(self.folds)])
            return np.searchsorted(ends, np.arange(start, start + count), side="right")
        held, held_before = self._held_out(start, count)
        parts = np.full(count, self.folds)
        parts[~held] = self._folds(start - held_before, count - int(held.sum()))
        return parts

    def _held_out(self, start: int, count: int) -> tuple[Flags, int]:
        """One row from each run of 1 / share rows; and how many come before `start`."""
        held = np.zeros(count, bool)
        if not self.share:
            return held, 0
        above, below = self.share.numerator, self.share.denominator
        runs = np.arange(start * above // below, (start + count) * above // below + 2)
        edges = -(-runs * below // above)
        chosen = edges[:-1] + _scramble(runs[:-1], 2 * self.seed) % np.diff(edges) - start
        held[chosen[(chosen >= 0) & (chosen < count)]] = True
        return held, int(runs[0] + (chosen[0] < 0))

    def _folds(self, start: int, count: int) -> Ints:
        """Each run of `folds` rows is dealt to the folds, from a random one on."""
        first, skip = divmod(start, self.folds)
        runs = np.arange(first, (start + count) // self.folds + 1)
        turns = _scramble(runs, 2 * self.seed + 1)[:, None] % self.folds + np.arange(self.folds)
        return np.where(turns < self.folds, turns, turns - self.folds).ravel()[skip : skip + count]


def _scramble(counters: Ints, seed: int) -> Ints:
    """Random-looking numbers that need no state: the SplitMix64 output function."""
    mixed = (
        counters.astype(np.uint64) + (seed * 0xD1342543DE82EF95 + 1) % 2**64
    ) * 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return ((mixed ^ (mixed >> 31)) >> 1).astype(np.intp)
