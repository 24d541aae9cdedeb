"""How well scores put one class above the other: the area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints

_MOST_EXACT = 100_000  # Past this many rows, scores are rounded, so that memory stays bounded.
_REACH, _STEPS = 32, 2048  # To this many steps in each unit of log-odds, within ± the reach.
_BINS = 2 * _REACH * _STEPS + 1

Scored = tuple[Floats, Floats, Floats]  # Log-odds, classes as 0 and 1, and weights.


@dataclass(frozen=True, eq=False)
class Ranking:
    """Some rows' scores. They add up, and the result does not depend on the blocks they came in."""

    blocks: tuple[Scored, ...]
    binned: Floats | None = None  # [bins, classes]: the weight of the rows that were rounded.

    def __add__(self, other: "Ranking") -> "Ranking":
        blocks = self.blocks + other.blocks
        binned = [each for each in (self.binned, other.binned) if each is not None]
        if _count(blocks) > _MOST_EXACT:
            blocks, binned = (), [*binned, _binned(blocks)]
        return Ranking(blocks, sum(binned[1:], binned[0]) if binned else None)

    def auc(self) -> float | None:
        """The chance that a positive row outranks a negative one. A tie counts half."""
        negatives, positives = self._weights_by_score().T
        if not (negatives.any() and positives.any()):
            return None
        negatives, positives = negatives / negatives.sum(), positives / positives.sum()
        return min(float(positives @ (negatives.cumsum() - negatives / 2)), 1.0)

    def _weights_by_score(self) -> Floats:
        if self.binned is not None:
            return self.binned + _binned(self.blocks) if self.blocks else self.binned
        if _count(self.blocks) > _MOST_EXACT:
            return _binned(self.blocks)
        scores, y, weights = map(np.concatenate, zip(*self.blocks, strict=True))
        distinct, ranks = np.unique(scores, return_inverse=True)
        return _by_class(ranks, y, weights, len(distinct))


def _count(blocks: tuple[Scored, ...]) -> int:
    return sum(len(scores) for scores, _, _ in blocks)


def _binned(blocks: tuple[Scored, ...]) -> Floats:
    scores, y, weights = map(np.concatenate, zip(*blocks, strict=True))
    bins = (np.fmin(np.fmax(scores, -_REACH), _REACH) + _REACH) * _STEPS
    return _by_class(bins.astype(np.intp), y, weights, _BINS)


def _by_class(ranks: Ints, y: Floats, weights: Floats, count: int) -> Floats:
    sums = np.bincount(2 * ranks + y.astype(np.intp), weights, 2 * count)
    return np.asarray(sums, np.float64).reshape(count, 2)
