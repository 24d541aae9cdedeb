"""A source of rows, and the passes that run over it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from fitline.design.missing import FILLING, Completeness, MissingCounts, Policy
from fitline.design.reader import RowReader
from fitline.design.rows import Rows
from fitline.limits import MB, Meter
from fitline.passes.adding import Block, BlockPass, Pass, add_up
from fitline.tables.shards import Shards
from fitline.tables.table import Table

Total = TypeVar("Total")
OtherTotal = TypeVar("OtherTotal")
_MOST_KEPT_BYTES = 220 * MB


class Source:
    """The rows that a fit uses. It runs a pass on every shard, wherever that is read."""

    def __init__(self, shards: Shards, reader: RowReader, earlier_rows: int = 0) -> None:
        self.reader = reader
        self.earlier_rows = earlier_rows  # When appending: the rows that the model already has.
        self.missing = MissingCounts()  # As the last pass found them.
        self._shards = shards
        self._shard_rows: list[int] | None = None
        self._kept: list[Rows] | None = None

    def run(self, task: Pass[Total]) -> Total:
        if self._kept is not None:
            firsts = accumulate(map(len, self._kept), initial=self.earlier_rows)
            return add_up(task, map(Block, self._kept, firsts))
        if task.numbers_rows and len(self._shards) > 1:
            self.count_rows()
        sizes = self._shard_rows or [0] * len(self._shards)
        first_rows = list(accumulate(sizes, initial=self.earlier_rows))
        results = self._shards.map(partial(_run_on_shard, task, self.reader, first_rows))
        self.reader.guess = None  # All rows have borne it out, so later passes need not watch.
        self._shard_rows = [result.rows for result in results]
        self.missing = sum((result.missing for result in results), MissingCounts())
        return reduce(task.merge, (result.sums for result in results))

    def keep_in_memory(self, meter: Meter) -> None:
        """Read the rows once for many passes to come, unless they are too many."""
        schema = self.reader.schema
        size = 8 * self.count_rows() * (len(schema.columns) + len(schema.computed))
        if size <= _MOST_KEPT_BYTES:
            meter.hold("kept rows", size)
            self._kept = self.run(GatherPass())

    @property
    def is_in_memory(self) -> bool:
        return self._kept is not None

    def count_rows(self) -> int:
        """The number of rows. It takes a pass, unless one has run already."""
        if self._shard_rows is None:
            self.run(_Nothing())
        return sum(self._shard_rows or ())

    def completeness(self) -> Completeness:
        rows, incomplete = self.count_rows(), self.missing.incomplete
        return Completeness(rows - incomplete if self.policy in FILLING else rows, incomplete)

    @property
    def policy(self) -> Policy:
        return self.reader.missing

    def with_reader(self, reader: RowReader) -> "Source":
        """The same rows, with other columns."""
        source = Source(self._shards, reader, self.earlier_rows)
        source._shard_rows = self._shard_rows
        return source

    def change_policy(self, policy: Policy) -> None:
        """Treat missing values in another way from here on, which keeps other rows."""
        self.reader, self._shard_rows = self.reader.with_policy(policy), None


class _ShardResult(NamedTuple, Generic[Total]):
    sums: Total
    rows: int
    missing: MissingCounts


@np.errstate(all="ignore")
def _run_on_shard(
    task: Pass[Total],
    reader: RowReader,
    first_rows: Sequence[int],
    shard: int,
    tables: Iterable[Table],
) -> _ShardResult[Total]:
    tally = _Tally()
    sums = add_up(task, tally.blocks(reader(tables), first_rows[shard]))
    return _ShardResult(sums, tally.rows, tally.missing)


class _Tally:
    """Counts a shard's rows and missing values as they go by."""

    def __init__(self) -> None:
        self.rows, self.missing = 0, MissingCounts()

    def blocks(self, read: Iterable[tuple[Rows, MissingCounts]], first_row: int) -> Iterator[Block]:
        for rows, missing in read:
            self.missing += missing
            if len(rows):
                yield Block(rows, first_row + self.rows)
                self.rows += len(rows)


@dataclass(frozen=True, slots=True)
class GatherPass:
    """Gives the blocks themselves, or one row in each run of `stride` of theirs."""

    stride: int = 1
    numbers_rows = False

    def start(self) -> list[Rows]:
        return []

    def add(self, blocks: list[Rows], rows: Rows, first_row: int) -> list[Rows]:
        if self.stride > 1:  # Indices make a copy, where a slice would keep the block alive.
            rows = rows[np.arange(0, len(rows), self.stride)]
        return [*blocks, rows]

    def merge(self, first: list[Rows], second: list[Rows]) -> list[Rows]:
        return first + second


class _Nothing:
    """A pass that adds nothing up. The source counts the rows on any pass."""

    numbers_rows = False

    def start(self) -> None:
        return None

    def add(self, sums: None, rows: Rows, first_row: int) -> None:
        return None

    def merge(self, first: None, second: None) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Together(Generic[Total, OtherTotal]):
    """Two passes in one reading of the rows."""

    one: BlockPass[Total]
    other: BlockPass[OtherTotal]

    @property
    def numbers_rows(self) -> bool:
        return self.one.numbers_rows or self.other.numbers_rows

    def start(self) -> tuple[Total, OtherTotal]:
        return self.one.start(), self.other.start()

    def add(
        self, sums: tuple[Total, OtherTotal], rows: Rows, first_row: int
    ) -> tuple[Total, OtherTotal]:
        return self.one.add(sums[0], rows, first_row), self.other.add(sums[1], rows, first_row)

    def merge(
        self, first: tuple[Total, OtherTotal], second: tuple[Total, OtherTotal]
    ) -> tuple[Total, OtherTotal]:
        return self.one.merge(first[0], second[0]), self.other.merge(first[1], second[1])
