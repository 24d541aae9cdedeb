"""Rows to train on, as numbers: finite, complete as far as asked, and of positive weight."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints, dot
from fitline.design.features import LevelNames

LARGEST = 1e150  # Its square is still a double.
_LONG_ROW = 40


class Clusters(NamedTuple):
    codes: Ints  # For each row, a position among the names.
    names: tuple[str, ...]


@dataclass(slots=True)
class Rows:
    x: Floats  # [rows, variables]
    levels: LevelNames
    y: Floats
    weights: Floats | None = None
    order: Floats | None = None
    clusters: Clusters | None = None
    # Where the rows are in the user's table, for warnings: a first index, or each one's.
    places: int | Ints = 0

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Ints) -> "Rows":
        if isinstance(rows, slice):
            x = self.x[rows]
        elif self.x.flags.c_contiguous:
            x = self.x.take(rows, axis=0)
        else:
            x = self.x.T.take(rows, axis=1).T
        weights, order = (
            None if each is None else each[rows] for each in (self.weights, self.order)
        )
        clusters = self.clusters and Clusters(self.clusters.codes[rows], self.clusters.names)
        return Rows(x, self.levels, self.y[rows], weights, order, clusters, self.indices()[rows])

    def column_major(self) -> "Rows":
        """numpy works several times as fast down long columns as along short rows."""
        return replace(self, x=np.asfortranarray(self.x)) if self.x.shape[1] < _LONG_ROW else self

    def indices(self) -> Ints:
        """Each row's index in the user's table."""
        if isinstance(self.places, int):
            return np.arange(self.places, self.places + len(self))
        return self.places

    def total(self, values: Floats) -> float:
        """The weighted sum of a value for each row."""
        return float(values.sum()) if self.weights is None else dot(values, self.weights)


def joined_rows(blocks: Sequence[Rows]) -> Rows:
    """The variables, targets and weights of blocks that have the same levels, as one block."""
    x, y = np.concatenate([each.x for each in blocks]), np.concatenate([each.y for each in blocks])
    weights = [each.weights for each in blocks if each.weights is not None]
    return Rows(x, blocks[0].levels, y, np.concatenate(weights) if weights else None)
