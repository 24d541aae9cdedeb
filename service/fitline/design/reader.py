"""Blocks of a table as rows to train on, for one pass after another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from fitline.design.census import Respellings
from fitline.design.guess import Guess, needs_all_rows
from fitline.design.labelled import read_labelled
from fitline.design.missing import MissingCounts, Policy
from fitline.design.rows import Rows
from fitline.design.schema import Schema
from fitline.design.screening import checked_rows, read_rows
from fitline.design.totals import rows_labelled
from fitline.errors import Notice
from fitline.limits import MB
from fitline.tables.joining import as_one_block, in_large_blocks
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

_ROOM = 48 * MB


@dataclass(slots=True)
class RowReader:
    schema: Schema
    missing: Policy
    after_fit: ReadOptions | None = None  # Set for rows sent to a fitted model.
    keys: tuple[str, ...] = ()  # All that the records were found to have.
    notices: tuple[Notice, ...] = ()  # What the user should know of how the columns are read.
    guess: Guess | None = None  # Set while the schema rests on the first rows alone.
    totals: frozenset[str] = frozenset()  # The labels of the rows that are sums of others.
    respellings: Respellings = field(default_factory=dict)
    checks_transform: bool = True  # Whether the target of every row must have one.
    has_many_levels: bool = False  # If so, it reads fewer and larger blocks.
    # The first blocks' rows, for the next pass. Holding the table keeps its id from being reused.
    _known: dict[int, tuple[Table, tuple[Rows, MissingCounts]]] = field(
        default_factory=dict, init=False
    )
    _room: int = field(default=_ROOM, init=False)

    def __call__(self, tables: Iterable[Table]) -> Iterator[tuple[Rows, MissingCounts]]:
        runs = in_large_blocks(tables) if self.has_many_levels else ([table] for table in tables)
        for run in runs:
            if known := self._known.get(id(run[0])):
                yield known[1]
                continue
            table = as_one_block(run)
            result = self._read(completed(table, self.keys))
            is_first = self._room == _ROOM
            self._room -= 8 * len(table) * len(table.names)
            if self._room > 0 or is_first:
                self._known[id(run[0])] = run[0], result
            yield result

    def _read(self, table: Table) -> tuple[Rows, MissingCounts]:
        if self.after_fit:
            return read_rows(table, self.schema, self.missing, self.after_fit)
        block = read_labelled(table, self._checked_schema(), None)
        if self.guess:
            self.guess.check(block)
        levels = block.features.levels
        for at, respelling in self.respellings.items():
            levels[at] = tuple(respelling.get(level, level) for level in levels[at])
        totals = rows_labelled(table, self.totals) if self.totals else None
        return checked_rows(block, self.missing, totals)

    def _checked_schema(self) -> Schema:
        if self.checks_transform:
            return self.schema
        return replace(self.schema, response=replace(self.schema.response, transform=None))

    def with_found(self, schema: Schema) -> "RowReader":
        """A reader of some of its columns, for a formula that was found from the training rows.

        The transform suits those, and a held-out row is scored without it.
        """
        positions = {column: at for at, column in enumerate(schema.inputs)}
        respellings = {
            positions[self.schema.inputs[at]]: respelling
            for at, respelling in self.respellings.items()
            if self.schema.inputs[at] in positions
        }
        return replace(self, schema=schema, respellings=respellings, checks_transform=False)

    def with_policy(self, missing: Policy) -> "RowReader":
        """A reader of the same columns that treats missing values in another way."""
        return replace(self, missing=missing)


def completed(table: Table, keys: tuple[str, ...]) -> Table:
    """A block of records with a column for each of the keys, even those that it lacks."""
    if not (table.sparse and keys):
        return table
    if len(table.names) > len(keys):
        raise needs_all_rows("a record has a new key")
    return table.with_columns(keys)
