"""The pass that draws some rows to hold in memory, for placing knots and for finding a formula."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.design import Design
from fitline.design.features import LevelNames
from fitline.design.rows import Rows, joined_rows
from fitline.design.terms.levels import Levels
from fitline.limits import Meter
from fitline.passes.adding import Block, OrderedPass
from fitline.passes.frame import levels_present, united_levels
from fitline.passes.splits import Split, scramble
from fitline.tables.cells.columns import Column

_MOST_ROWS, _MOST_CELLS = 12_000, 6_000_000


@dataclass(frozen=True, eq=False)
class Draw:
    """Rows in a random order, so that the first of them are a fair draw too."""

    rows: Rows  # Its levels are those of all training rows, drawn or not.
    tickets: Ints  # Each row's random number. The lowest are drawn.
    low: Floats  # Of all training rows, for each variable and then the target.
    high: Floats


@dataclass(frozen=True)
class DrawPass(OrderedPass[Draw | None]):
    """Draws from the rows that train, by their indices alone, whatever the blocks and shards."""

    columns: tuple[Column, ...]
    split: Split
    meter: Meter
    numbers_rows = True

    @property
    def _size(self) -> int:
        return min(_MOST_ROWS, _MOST_CELLS // len(self.columns))

    def add_up(self, blocks: Iterable[Block]) -> Draw | None:
        draw = None
        for rows, first_row in blocks:
            draw = self._add(draw, rows, first_row)
        return draw

    def _add(self, draw: Draw | None, rows: Rows, first_row: int) -> Draw | None:
        self.meter.hold("draw", 32 * min(self._size, first_row + len(rows)) * len(self.columns))
        tickets = scramble(np.arange(first_row, first_row + len(rows)), 0)
        if self.split.divides_rows:
            training = np.flatnonzero(self.split.parts(rows, first_row) != self.split.holdout)
            rows, tickets = rows[training], tickets[training]
        if not len(rows):
            return draw
        chosen = self._lowest(tickets)
        if draw and len(draw.tickets) == self._size:
            chosen = chosen[tickets[chosen] < draw.tickets[-1]]
        low = np.append(np.fmin.reduce(rows.x), rows.y.min())
        high = np.append(np.fmax.reduce(rows.x), rows.y.max())
        drawn = self._recoded(rows[chosen], self._united([levels_present(rows)]))
        return self.merge(draw, Draw(drawn, tickets[chosen], low, high))

    def merge(self, first: Draw | None, second: Draw | None) -> Draw | None:
        if first is None or second is None:
            return first or second
        tickets = np.append(first.tickets, second.tickets)
        chosen = self._lowest(tickets)
        rows = self._joined([first.rows, second.rows])[chosen]
        low, high = np.fmin(first.low, second.low), np.fmax(first.high, second.high)
        return Draw(rows, tickets[chosen], low, high)

    def _lowest(self, tickets: Ints) -> Ints:
        """The positions of as many of the lowest as are to be drawn, in their order."""
        lowest = np.arange(len(tickets))
        if len(tickets) > self._size:
            lowest = np.argpartition(tickets, self._size)[: self._size]
        return lowest[np.argsort(tickets[lowest])]

    def _united(self, blocks: Sequence[LevelNames]) -> LevelNames:
        levels: LevelNames = {}
        for block in blocks:
            for at, names in block.items():
                levels[at] = united_levels(levels.get(at, ()), names, self.columns[at])
        return levels

    def _recoded(self, rows: Rows, levels: LevelNames) -> Rows:
        categories = (Levels(at, levels[at], self.columns[at].level_case) for at in levels)
        x = Design((), tuple(categories)).recode(rows.x, rows.levels)
        return Rows(x, levels, rows.y, rows.weights)

    def _joined(self, blocks: Sequence[Rows]) -> Rows:
        levels = self._united([block.levels for block in blocks])
        return joined_rows([self._recoded(block, levels) for block in blocks])
