"""Tests of whether a batch differs from the training rows. None assumes a shape of distribution.

A difference counts only if it is both beyond chance, which keeps small samples quiet, and large
enough to matter, which keeps huge ones so. `significance` is the chance of a false alarm that
is allowed.
"""

import math
from typing import Literal

import numpy as np
from scipy import special

from fitline.arrays import Flags, Floats

Direction = Literal["either", "up"]

SMALLEST_EFFECT = 0.2  # In standard deviations. For a share: from 50% to 60%, or from 0 to 1%.
_LARGEST_BIN = 0.3  # With more of the rows tied, a mean of ranks is too far from normal.
_TAIL_TERMS = 2000


def moved_shares(
    old: Floats,
    old_rows: float,
    counts: Floats,
    rows: float,
    significance: float,
    direction: Direction = "either",
) -> Flags:
    """Which of the `old` shares differ from these counts among `rows`, by Fisher's exact test."""
    moved = np.zeros(len(old), bool)
    if not (old_rows >= 1 and rows):
        return moved
    effects = _arcsine(counts / rows) - _arcsine(old)  # Cohen's h.
    sizes = effects if direction == "up" else np.abs(effects)
    tests = len(old) if direction == "up" else 2 * len(old)
    before, after = round(old_rows), round(rows)
    for at in np.flatnonzero(sizes >= SMALLEST_EFFECT).tolist():
        old_count, count = round(old[at] * before), round(counts[at])
        if effects[at] < 0:
            old_count, count = before - old_count, after - count
        moved[at] = _hypergeometric_tail(old_count, before, count, after) < significance / tests
    return moved


def _arcsine(shares: Floats) -> Floats:
    angles: Floats = 2 * np.arcsin(np.sqrt(shares.clip(0, 1)))
    return angles


def _hypergeometric_tail(old_count: int, old_rows: int, count: int, rows: int) -> float:
    """The chance that `count` or more of all the marked rows fall among the new `rows`."""
    marked = old_count + count
    among_old = np.arange(max(marked - rows, old_count - _TAIL_TERMS, 0), old_count + 1.0)
    ways = _log_choose(old_rows, among_old) + _log_choose(rows, marked - among_old)
    return float(np.exp(ways - _log_choose(old_rows + rows, np.array(float(marked)))).sum())


def _log_choose(total: int, chosen: Floats) -> Floats:
    ways: Floats = -math.log(total + 1) - special.betaln(total - chosen + 1, chosen + 1)
    return ways


def moved_bins(
    below: Floats,
    old_rows: float,
    counts: Floats,
    significance: float,
    direction: Direction = "either",
) -> bool:
    """Whether a number has moved. `counts` has the batch's rows in each bin that the cuts make.

    It tests the share above each cut and the mean rank; for "either", also the share between each
    two opposite cuts, and the ranks' distance from the middle.
    """
    rows = float(counts.sum())
    if not (old_rows >= 1 and rows):
        return False
    old, new = 1 - below, rows - counts.cumsum()[:-1]
    if direction == "either":
        half = len(old) // 2
        old = np.append(old, (old - old[::-1])[:half])
        new = np.append(new, (new - new[::-1])[:half])
    if moved_shares(old, old_rows, new, rows, significance / 2, direction).any():
        return True
    old_counts = np.diff(below, prepend=0, append=1) * old_rows
    pooled = (old_counts + counts) / (old_rows + rows)
    if pooled.max() > _LARGEST_BIN:
        return False
    ranks = pooled.cumsum() - pooled / 2
    if direction == "up":
        return _moved_score(ranks, old_counts, counts, significance / 2)
    from_middle = np.abs(ranks - 0.5)
    scores = ranks, -ranks, from_middle, -from_middle  # Wilcoxon's, and Ansari and Bradley's.
    return any(_moved_score(each, old_counts, counts, significance / 8) for each in scores)


def _moved_score(scores: Floats, old_counts: Floats, counts: Floats, significance: float) -> bool:
    """Whether the mean of a score for each bin has risen."""
    old_rows, rows, pooled = old_counts.sum(), counts.sum(), old_counts + counts
    centred = scores - np.average(scores, weights=pooled)
    std = math.sqrt(np.average(centred**2, weights=pooled))
    effect = (centred @ counts / rows - centred @ old_counts / old_rows) / std
    chance = special.ndtr(-effect / math.sqrt(1 / old_rows + 1 / rows))
    return bool(effect >= SMALLEST_EFFECT and chance < significance)
