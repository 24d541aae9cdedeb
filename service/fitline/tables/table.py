"""A block of rows with named columns."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import lru_cache

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import Notice, Refusal, listing, quote, suggestion
from fitline.tables.cells.arrays import Cells
from fitline.tables.names import default_names, match_key

BLOCK_CELLS = 1 << 19  # 4 MB of doubles: stays in cache, yet outweighs the overhead per block.


class DecimalMark(Enum):
    """What the cells of a text file show about its decimal mark."""

    POINT = auto()
    COMMA = auto()
    AMBIGUOUS = auto()  # There are signs of both, or of a region that writes commas.
    UNSEEN = auto()


@lru_cache(maxsize=32)
def block_rows(width: int) -> int:
    return max(BLOCK_CELLS // max(width, 1), min(2048, 8 * BLOCK_CELLS // max(width, 1)))


@dataclass(slots=True)
class Table:
    names: tuple[str, ...]
    cells: Floats | tuple[Cells, ...]  # One matrix if all are numbers, else column by column.
    named: bool = True
    start: int = 0  # Index of the first row in the whole input.
    lines: Ints | None = None  # The line of the file that each row is on.
    pointer: str | None = None  # JSON pointer to the list of rows.
    decimal: DecimalMark = DecimalMark.UNSEEN
    flat: bool = False  # Sent as a flat list: one column, or perhaps one row.
    textual: bool = False  # From a format that has no types, so text may be numbers.
    categorical: frozenset[str] = frozenset()  # Columns that the file itself calls categories.
    level_orders: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of ordered ones.
    sparse: bool = False  # Made of records, so a column that it lacks is missing values.
    labels: dict[str, Cells] = field(default_factory=dict)  # `y` and `sample_weight` next to `X`.
    notices: tuple[Notice, ...] = ()  # What the user should know of how the file was read.

    def __len__(self) -> int:
        return len(self.cells[0] if isinstance(self.cells, tuple) else self.cells)

    def size(self) -> int:
        """Bytes in memory."""
        parts = self.cells if isinstance(self.cells, tuple) else (self.cells,)
        size = sum(
            at.nbytes if isinstance(at, np.ndarray) else 16 * len(at) + at.estimated_size()
            for at in parts
        )
        return int(size) + 8 * len(self)

    def column(self, position: int) -> Cells:
        return self.cells[position] if isinstance(self.cells, tuple) else self.cells[:, position]

    def columns(self) -> Sequence[Cells] | Floats:
        return self.cells if isinstance(self.cells, tuple) else self.cells.T

    def slice(self, first: int, count: int) -> "Table":
        if first == 0 and count >= len(self):
            return self
        span = slice(first, first + count)
        cells = self.cells
        cells = tuple(each[span] for each in cells) if isinstance(cells, tuple) else cells[span]
        return replace(
            self,
            cells=cells,
            start=self.start + first,
            lines=None if self.lines is None else self.lines[span],
            labels={key: column[span] for key, column in self.labels.items()},
        )

    def as_row(self) -> "Table":
        """A flat list as one row."""
        row: Floats | tuple[Cells, ...]
        if isinstance(self.cells, tuple):
            row = tuple(self.cells[0][at : at + 1] for at in range(len(self)))
        else:
            row = self.cells.T
        return replace(self, names=default_names(len(self)), cells=row, flat=False)

    def with_columns(self, names: tuple[str, ...]) -> "Table":
        """These columns in this order, with missing values for any that the table lacks."""
        if names == self.names:
            return self
        empty = np.broadcast_to(np.nan, len(self))
        found = {name: self.column(position) for position, name in enumerate(self.names)}
        return replace(self, names=names, cells=tuple(found.get(name, empty) for name in names))

    def blocks(self) -> list["Table"]:
        rows, step = len(self), block_rows(len(self.names))
        if 0 < rows <= step:
            return [self]
        return [self.slice(first, step) for first in range(0, rows, step)]

    def place(self, row: int, pointer: str | None = None) -> str:
        """Where a row is, for a message."""
        index = self.start + row
        if self.lines is not None:
            return f"row {index + 1} (line {self.lines[row]})"
        if (pointer := pointer or self.pointer) is not None:
            return f"row {index + 1} ({pointer}/{index})"
        return f"row {index + 1} (index {index})"

    def find(self, wanted: Sequence[str], others: Sequence[str] = ()) -> list[int]:
        """The position of each wanted column: by its exact name or, failing that, by `match_key`.

        Names that share a key, here or in `others`, must match exactly: t is not T.
        """
        positions = {name: position for position, name in enumerate(self.names)}
        if len(positions) == len(self.names) and positions.keys() >= set(wanted):
            return [positions[name] for name in wanted]
        claims = Counter(map(match_key, {*wanted, *others}))
        alike = defaultdict(list)
        for position, name in enumerate(self.names):
            alike[name if claims[match_key(name)] > 1 else match_key(name)].append(position)
        return [
            self._only(name, alike[name if claims[match_key(name)] > 1 else match_key(name)])
            for name in wanted
        ]

    def _only(self, name: str, alike: list[int]) -> int:
        found = [position for position in alike if self.names[position] == name] or alike
        if len(found) > 1:
            raise Refusal(
                "duplicate_column",
                f"Columns {found[0] + 1} and {found[1] + 1} are both called {quote(name)}. "
                "Rename one of them.",
                {"column": name},
            )
        if not found:
            hint = "" if self.named else " If the first row holds the names, pass header=true."
            if not name.isascii() and not all(map(str.isascii, self.names)):
                hint += " If they look garbled, name the file's encoding, as in encoding=gb18030."
            raise Refusal(
                "unknown_column",
                f"There is no column {quote(name)}.{suggestion(name, self.names)} "
                f"The columns are {listing(self.names)}.{hint}",
                {"column": name},
            )
        return found[0]
