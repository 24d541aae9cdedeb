"""Passes over the rows. Each runs on one shard, here or on a cluster, and the results add up."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import Misread
from fitline.limits import MB
from fitline.regression.gram import chunk_rows
from fitline.regression.model import Sample
from fitline.regression.rows import Gaps, Rows, read_rows
from fitline.regression.schema import Schema
from fitline.regression.splits import Split
from fitline.regression.summariser import Summariser
from fitline.regression.summary import Summary
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

Result = TypeVar("Result")


class Source(Protocol):
    """Rows in shards, in a fixed order, that can be read more than once."""

    @property
    def shards(self) -> int: ...

    def head(self) -> Table:
        """The first block of the first shard."""

    def map(self, task: Callable[[int, Iterable[Table]], Result]) -> list[Result]:
        """The task's result for each shard's number and blocks."""


@dataclass(frozen=True, slots=True)
class Local:
    tables: Iterable[Table]
    shards: int = 1

    def head(self) -> Table:
        return next(iter(self.tables))

    def map(self, task: Callable[[int, Iterable[Table]], Result]) -> list[Result]:
        return [task(0, self.tables)]


@dataclass(slots=True)
class RowReader:
    schema: Schema
    missing: str
    later: ReadOptions | None = None  # Set for rows sent to a fitted model.
    keys: tuple[str, ...] = ()  # All that the records were found to have.
    # The first blocks' rows, for the next pass. Holding the table keeps its id from being reused.
    _known: dict[int, tuple[Table, tuple[Rows, Gaps]]] = field(default_factory=dict)
    _room: int = 48 * MB

    def __call__(self, tables: Iterable[Table]) -> Iterator[tuple[Rows, Gaps]]:
        for table in tables:
            if known := self._known.get(id(table)):
                yield known[1]
                continue
            result = read_rows(self._complete(table), self.schema, self.missing, self.later)
            self._room -= 8 * len(table) * len(table.names)
            if self._room > 0:
                self._known[id(table)] = table, result
            yield result

    def _complete(self, table: Table) -> Table:
        if not (table.sparse and self.keys):
            return table
        if len(table.names) > len(self.keys):
            raise Misread("new_column", "A later record has a key that the first ones lack.")
        return table.with_columns(self.keys)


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
) -> tuple[Summary | None, Gaps]:
    summary, gaps, start = None, Gaps(), starts[shard]
    for rows, more in reader(tables):
        gaps = gaps + more if more.counts else gaps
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
