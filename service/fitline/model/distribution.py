"""How a number or a category is distributed over some rows, in figures that are no row's values."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Floats

_BINS = 20
_FEWEST_IN_A_BIN = 5


@dataclass(frozen=True, slots=True)
class Moments:
    count: float = 0.0
    mean: float = 0.0
    std: float = 0.0

    @staticmethod
    def of(values: Floats) -> "Moments":
        if not len(values):
            return Moments()
        return Moments(len(values), float(values.mean()), float(values.std()))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        return replace(self.mixed(other, other.count / count), count=count) if count else self

    def mixed(self, other: "Moments", share: float) -> "Moments":
        """The moments of a mixture, in which `other` has this share and `self` the rest."""
        if not (self.count and other.count):
            return self if self.count else other
        rest, shift = 1 - share, other.mean - self.mean
        variance = rest * self.std**2 + share * other.std**2 + rest * share * shift**2
        count = _effective_count(self.count, other.count, share)
        return Moments(count, self.mean + share * shift, math.sqrt(variance))


def _effective_count(first: float, second: float, share: float) -> float:
    """The size of a simple sample that is as precise as these two, mixed in this proportion."""
    return 1 / ((1 - share) ** 2 / first + share**2 / second)


@dataclass(frozen=True, slots=True)
class Histogram:
    """A number's distribution. The first cut is below all of its values, and the last above."""

    moments: Moments
    log_sizes: Moments  # Of the logarithms of its absolute values, zeros aside.
    cuts: list[float]
    below: list[float]  # The share of the values that are less than each cut.

    def scaled(self, factor: float) -> "Histogram":
        moments, sizes = self.moments, self.log_sizes
        return Histogram(
            Moments(moments.count, moments.mean * factor, moments.std * factor),
            replace(sizes, mean=sizes.mean + math.log(factor)),
            [cut * factor for cut in self.cuts],
            self.below,
        )

    def with_more(self, values: Floats, share: float) -> "Histogram":
        """Mix in a draw of new values, which stands for this share of all rows.

        It keeps its cuts and gains those beyond them. If the new rows are the more, their other
        cuts join too, and split the old rows of a bin as they split the new ones.
        """
        values = np.sort(values[~np.isnan(values)])
        if not len(values):
            return self
        (other,) = histograms(values[None])
        if not self.cuts:
            return other
        gained = [
            cut for cut in other.cuts if share > 0.5 or not self.cuts[0] <= cut <= self.cuts[-1]
        ]
        cuts = np.unique([*self.cuts, *gained])
        new_below = values.searchsorted(cuts) / len(values)
        places = new_below + 1e-9 * np.arange(len(cuts))  # They must rise strictly.
        old_below = np.interp(places, places[cuts.searchsorted(self.cuts)], self.below)
        below = (1 - share) * old_below + share * new_below
        if len(cuts) > 2 * _BINS:
            inner = below[:-1].searchsorted(np.linspace(0, 1, _BINS, endpoint=False))
            kept = np.unique([*inner, len(cuts) - 1])
            cuts, below = cuts[kept], below[kept]
        return Histogram(
            self.moments.mixed(other.moments, share),
            self.log_sizes.mixed(other.log_sizes, share),
            cuts.tolist(),
            np.maximum.accumulate(below).clip(0, 1).tolist(),  # Against rounding.
        )


NO_VALUES = Histogram(Moments(), Moments(), [], [])


@np.errstate(all="ignore")
def histograms(columns: Floats) -> list[Histogram]:
    """Make a histogram of each row of `columns`, and sort it in place. NaN is a missing value."""
    columns.sort()
    moments = _moments(columns)
    log_sizes = _moments(np.log(np.abs(columns)))
    cuts = _cuts(columns, np.array([int(each.count) for each in moments]))
    found = []
    for at, usable in enumerate(np.isfinite(cuts).tolist()):
        if count := moments[at].count:
            own = list(compress(cuts[at].tolist(), usable))
            below = columns[at].searchsorted(own) / count
            found.append(Histogram(moments[at], log_sizes[at], own, below.tolist()))
        else:
            found.append(NO_VALUES)
    return found


def _moments(columns: Floats) -> list[Moments]:
    """The moments of the finite values in each row of `columns`."""
    finite = np.isfinite(columns)
    if finite.all():
        counts = np.full(len(columns), float(columns.shape[1]))
        means = columns.sum(axis=1) / counts
        deviations = columns - means[:, None]
    else:
        counts = finite.sum(axis=1, dtype=np.float64)
        means = np.where(finite, columns, 0).sum(axis=1) / np.maximum(counts, 1)
        deviations = np.where(finite, columns - means[:, None], 0)
    stds = np.sqrt(np.vecdot(deviations, deviations) / np.maximum(counts, 1))
    return list(map(Moments, counts.tolist(), means.tolist(), stds.tolist()))


def _cuts(ordered: Floats, counts: Floats) -> Floats:
    """A round number between each quantile and the next; NaN where the two are equal.

    It is a multiple of a power of two near their distance, so it tells no more of them than that.
    """
    bins = np.minimum(np.maximum(counts // _FEWEST_IN_A_BIN, 1), _BINS)[:, None]
    levels = np.minimum(np.arange(-1, _BINS + 2).clip(0) / bins, 1)
    ranks = (levels * (counts[:, None] - 1)).astype(np.intp)
    quantiles = ordered[np.arange(len(ordered))[:, None], ranks]
    low, high = quantiles[:, 0], quantiles[:, -1]
    margin = np.maximum((high - low) / 8, 1e-12 * np.abs(high) + 1e-100)
    low -= margin
    high += margin
    steps = np.exp2(np.floor(np.log2(quantiles[:, 1:] - quantiles[:, :-1])) - 1)
    cuts: Floats = (np.floor(quantiles[:, :-1] / steps) + 1) * steps
    return cuts


@dataclass(frozen=True, slots=True)
class LevelShares:
    """A category's distribution. What the shares lack of 1 is in levels that the model lacks."""

    count: float
    shares: dict[str, float]

    @staticmethod
    def of(codes: Floats, levels: tuple[str, ...]) -> "LevelShares":
        count = int(np.count_nonzero(~np.isnan(codes)))
        counts = np.bincount(codes[codes >= 0].astype(np.intp))
        present = np.flatnonzero(counts).tolist()
        return LevelShares(count, {levels[at]: int(counts[at]) / count for at in present})

    def mixed(self, other: "LevelShares", share: float) -> "LevelShares":
        """The shares in a mixture, in which `other` has this share and `self` the rest."""
        if not (self.count and other.count):
            return self if self.count else other
        shares: Counter[str] = Counter()
        for part, weight in ((self, 1 - share), (other, share)):
            shares.update({level: weight * own for level, own in part.shares.items()})
        capped = {level: min(total, 1.0) for level, total in shares.items()}
        return LevelShares(_effective_count(self.count, other.count, share), capped)

    @property
    def chance_of_a_new_level(self) -> float:
        """Good and Turing's estimate: the share of rows that are the only one of their level."""
        repeated = sum(share for share in self.shares.values() if share * self.count > 1.5)
        return max(1 - repeated, 0.0)
