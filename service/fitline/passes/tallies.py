"""The passes that a split may need, to know which clusters, dates or parts there are."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.rows import Rows
from fitline.passes.splits import Split
from fitline.tables.cells.columns import LevelCase
from fitline.tables.cells.levels import level_key


@dataclass(frozen=True, slots=True)
class OrderPass:
    """Gives each block's values of a variable or, with none, of order_by."""

    variable: int | None = None
    numbers_rows = False

    def start(self) -> list[Floats]:
        return []

    def add(self, blocks: list[Floats], rows: Rows, first_row: int) -> list[Floats]:
        values = rows.order if self.variable is None else rows.x[:, self.variable]
        assert values is not None
        return [*blocks, values[~np.isnan(values)]]

    def merge(self, first: list[Floats], second: list[Floats]) -> list[Floats]:
        return first + second


@dataclass(frozen=True, slots=True)
class ClusterPass:
    """Gives the `level_key` of each cluster."""

    case: LevelCase
    numbers_rows = False

    def start(self) -> set[str]:
        return set()

    def add(self, keys: set[str], rows: Rows, first_row: int) -> set[str]:
        assert rows.clusters is not None
        present = np.flatnonzero(np.bincount(rows.clusters.codes)).tolist()
        keys.update(level_key(rows.clusters.names[code], self.case) for code in present)
        return keys

    def merge(self, first: set[str], second: set[str]) -> set[str]:
        return first | second


@dataclass(frozen=True, slots=True)
class PartsPass:
    """Gives the parts that have rows."""

    split: Split

    @property
    def numbers_rows(self) -> bool:
        return self.split.numbers_rows

    def start(self) -> set[int]:
        return set()

    def add(self, parts: set[int], rows: Rows, first_row: int) -> set[int]:
        return parts | set(np.flatnonzero(np.bincount(self.split.parts(rows, first_row))).tolist())

    def merge(self, first: set[int], second: set[int]) -> set[int]:
        return first | second
