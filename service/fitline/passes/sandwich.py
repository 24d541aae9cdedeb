"""The passes for robust and clustered standard errors: the middle of the sandwich.

A row's score is its columns times its weight and residual. The coefficients' covariance is
`root @ middle @ root.T`, where `middle` sums the products of the scores times `root`, which is a
square root of the inverse of the cross-products. An absorbed category takes each group's mean out
of its rows' columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats, Ints, chunks
from fitline.cores import both
from fitline.design.rows import Rows
from fitline.limits import Meter
from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.sparse import Sparse, from_entries, row_move, sparse
from fitline.passes.columns import Columns
from fitline.passes.frame import Frame
from fitline.passes.splits import Split
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_keys


@dataclass(frozen=True, eq=False)
class Scores:
    """What both passes need of a fit."""

    frame: Frame
    split: Split
    trains_on_holdout: bool
    with_residuals: Callable[[Rows], Rows]  # The rows with working weights, and residuals for y.
    residual_std: float  # Residuals are measured in it.
    root: Floats  # [the frame's columns, rank], with zeros for the target.
    group_means: GroupMatrix | None  # Of the frame's columns, with zeros for the reference.
    group_variances: Floats | None  # One over each group's weight; 0 for the reference.
    meter: Meter

    def training_rows(self, rows: Rows, first_row: int) -> Rows:
        """The rows that trained, recoded, with their weighted residuals for y."""
        if self.split.divides_rows and not self.trains_on_holdout:
            rows = rows[np.flatnonzero(self.split.parts(rows, first_row) != self.split.holdout)]
        x = self.frame.design.recode(rows.x, rows.levels)
        rows = self.with_residuals(replace(rows, x=x, levels=dict(self.frame.levels)))
        residuals = rows.y / self.residual_std
        return replace(rows, y=residuals if rows.weights is None else residuals * rows.weights)


@dataclass(frozen=True, slots=True)
class RobustPass:
    """HC3, after MacKinnon and White: each residual is divided by one minus its leverage."""

    scores: Scores
    allows_for_leverage: bool = True  # If not, it is HC0.

    @property
    def numbers_rows(self) -> bool:
        return self.scores.split.numbers_rows

    def start(self) -> Floats:
        return np.zeros((self.scores.root.shape[1],) * 2)

    def add(self, middle: Floats, rows: Rows, first_row: int) -> Floats:
        rows = self.scores.training_rows(rows, first_row)
        self.scores.meter.spend(2 * len(rows) * middle.size)
        for piece in chunks(len(rows), len(middle)):
            middle = middle + self._products(rows[piece])
        return middle

    def _products(self, rows: Rows) -> Floats:
        scores, frame = self.scores, self.scores.frame
        scores.meter.check()
        whitened, leverages = frame.design.combine(rows.x, scores.root[:-1]), np.zeros(len(rows))
        if scores.group_means is not None and scores.group_variances is not None:
            groups = frame.groups_of(rows.x[:, frame.absorbed])
            whitened -= scores.group_means[groups].times(scores.root)
            leverages += scores.group_variances[groups]
        leverages += np.vecdot(whitened, whitened)
        left = 1 - (leverages if rows.weights is None else leverages * rows.weights)
        # The fit passes through a row of leverage 1, which so shows nothing of the noise.
        residuals = np.where(left > 1e-10, rows.y / left, 0) if self.allows_for_leverage else rows.y
        whitened *= residuals[:, None]
        return whitened.T @ whitened

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second


@dataclass(frozen=True, eq=False)
class ClusterSums:
    names: tuple[str, ...]
    rows: Floats  # How many each cluster has that trained.
    scores: GroupMatrix  # [clusters, the frame's columns]
    residuals: Sparse | None  # [clusters, groups], weighted.


@dataclass(frozen=True, slots=True)
class ClusteredPass:
    """Sums the scores over each cluster."""

    scores: Scores
    case: LevelCase

    @property
    def numbers_rows(self) -> bool:
        return self.scores.split.numbers_rows

    def start(self) -> ClusterSums | None:
        return None

    def add(self, sums: ClusterSums | None, rows: Rows, first_row: int) -> ClusterSums | None:
        rows, frame = self.scores.training_rows(rows, first_row), self.scores.frame
        assert rows.clusters is not None
        codes, count = rows.clusters.codes, len(rows.clusters.names)
        columns = Columns(frame, rows, rows.y, self.scores.meter)
        scores, residuals = both(
            partial(columns.sums_by_group, codes, count),
            partial(self._residuals_by_group, rows, codes, count),
            is_shared=frame.absorbed is not None,
        )
        sizes = np.bincount(codes, minlength=count).astype(np.float64)
        return self.merge(sums, ClusterSums(rows.clusters.names, sizes, scores, residuals))

    def _residuals_by_group(self, rows: Rows, codes: Ints, count: int) -> Sparse | None:
        frame = self.scores.frame
        if frame.absorbed is None:
            return None
        groups = frame.groups_of(rows.x[:, frame.absorbed])
        clusters_are_groups = count <= frame.group_count and np.array_equal(codes, groups)
        if clusters_are_groups:  # As in most panels.
            totals = np.bincount(codes, rows.y, count)[:, None].astype(np.float64)
            return from_entries(np.arange(count)[:, None], totals, frame.group_count)
        return sparse((rows.y, (codes, groups)), (count, frame.group_count))

    def merge(self, first: ClusterSums | None, second: ClusterSums | None) -> ClusterSums | None:
        if first is None or second is None:
            return first or second
        names = first.names + second.names
        keys = level_keys(dict.fromkeys(names), self.case)
        spelt = {key: name for name, key in keys.items()}
        places = {key: place for place, key in enumerate(spelt)}
        positions = np.array([places[keys[name]] for name in names], np.intp)
        move_first = row_move(positions[: len(first.names)], len(places))
        move_second = row_move(positions[len(first.names) :], len(places))
        scores = first.scores.rows_combined(move_first) + second.scores.rows_combined(move_second)
        residuals = None
        if first.residuals is not None and second.residuals is not None:
            residuals = sparse(move_first @ first.residuals + move_second @ second.residuals)
        self.scores.meter.hold("clusters", 4 * scores.nbytes + 200 * len(places))
        sizes = np.bincount(positions, np.append(first.rows, second.rows)).astype(np.float64)
        return ClusterSums(tuple(spelt.values()), sizes, scores, residuals)

    def middle(self, sums: ClusterSums, rounding: float) -> Floats:
        scores, root = sums.scores, self.scores.root
        if sums.residuals is not None and self.scores.group_means is not None:
            # A group's residuals add up to nothing, so one that lies in a single cluster drops out.
            residuals = sums.residuals.copy()
            residuals.data[np.abs(residuals.data) < rounding] = 0
            residuals.eliminate_zeros()
            if residuals.nnz:
                scores += self.scores.group_means.rows_combined(-residuals)
        return root.T @ scores.gram() @ root
