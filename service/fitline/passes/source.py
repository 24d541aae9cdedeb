"""Passes over the rows. Each runs on one shard, here or on a cluster, and the results add up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.missing import MissingCounts
from fitline.design.reader import RowReader
from fitline.model.model import Sample
from fitline.passes.gram import chunk_rows
from fitline.passes.splits import Split
from fitline.passes.summariser import Summariser
from fitline.passes.summary import Summary
from fitline.tables.table import Table


def count(reader: RowReader, shard: int, tables: Iterable[Table]) -> int:
    return sum(len(rows) for rows, _ in reader(tables))


@np.errstate(all="ignore")
def summarise(
    reader: RowReader,
    summariser: Summariser,
    split: Split,
    starts: Sequence[int],
    shard: int,
    tables: Iterable[Table],
) -> tuple[Summary | None, MissingCounts]:
    summary, gaps, start = None, MissingCounts(), starts[shard]
    for rows, more in reader(tables):
        gaps = gaps + more if more.by_column else gaps
        if len(rows):
            summary = summariser.add(summary, rows, split.parts(start, len(rows)))
            start += len(rows)
    return summary, gaps


@dataclass(frozen=True, slots=True)
class Review:
    """The second pass, for what no summary holds: absolute errors, and a sample of rows."""

    reader: RowReader
    frame: Summary  # Without its parts.
    split: Split
    starts: Sequence[int]
    misfits: Floats  # A column for the model; then, with folds, one for each fold's model.
    sampled: Ints  # Sorted row indices.

    @np.errstate(all="ignore")
    def __call__(self, shard: int, tables: Iterable[Table]) -> tuple[Floats, list[Sample]]:
        """Sums of absolute errors by part: the model's in row 0, the folds' models' in row 1."""
        design, folds = self.frame.design, self.split.folds
        sums, samples, start = np.zeros((2, folds + 1)), [], self.starts[shard]
        for rows, _ in self.reader(tables):
            x, parts = design.recode(rows.x, rows.levels), self.split.parts(start, len(rows))
            for row, errors in enumerate(self._errors(x, rows.y, parts)):
                errors = errors if rows.weights is None else errors * rows.weights
                if parts is None:
                    sums[row, 0] += errors.sum()
                else:
                    sums[row] += np.bincount(parts, errors, folds + 1)
            first, last = self.sampled.searchsorted((start, start + len(rows)))
            if len(chosen := self.sampled[first:last] - start):
                held = np.zeros(len(chosen)) if parts is None else 1.0 * (parts[chosen] == folds)
                samples.append(Sample(x[chosen], design.levels, rows.y[chosen], held))
            start += len(rows)
        return sums, samples

    def _errors(self, x: Floats, y: Floats, parts: Ints | None) -> Floats:
        design, misfits = self.frame.design, self.misfits[:-1]
        errors = np.empty((min(misfits.shape[1], 2), len(y)))
        # Centring is most of this pass, and features near 0 lose no digits that matter without it.
        raw = design.linear and (np.abs(design.centre) < 16 * design.scale).all()
        if raw:
            slopes = misfits[1:] / design.scale[:, None]
            constant = misfits[0] - design.centre @ slopes
        step = chunk_rows(len(design.dense.terms) + misfits.shape[1])
        for first in range(0, len(y), step):
            span = slice(first, first + step)
            values = x[span] @ slopes + constant if raw else design.combine(x[span], misfits)
            errors[0, span] = values[:, 0]
            if len(errors) == 2 and parts is not None:
                own = np.minimum(parts[span] + 1, misfits.shape[1] - 1)
                errors[1, span] = values[np.arange(len(values)), own]
        errors -= (y - self.frame.target_centre) / self.frame.target_scale
        return np.abs(errors, out=errors)
