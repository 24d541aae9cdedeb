"""Blocks of a table as rows to train on, for one pass after another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from fitline.design.missing import MissingCounts, Policy
from fitline.design.rows import Rows, read_rows
from fitline.design.schema import Schema
from fitline.errors import Misread, Notice
from fitline.limits import MB
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table


@dataclass(slots=True)
class RowReader:
    schema: Schema
    missing: Policy
    after_fit: ReadOptions | None = None  # Set for rows sent to a fitted model.
    keys: tuple[str, ...] = ()  # All that the records were found to have.
    notices: tuple[Notice, ...] = ()  # What the user should know of how the columns are read.
    # The first blocks' rows, for the next pass. Holding the table keeps its id from being reused.
    _known: dict[int, tuple[Table, tuple[Rows, MissingCounts]]] = field(
        default_factory=dict, init=False
    )
    _room: int = field(default=48 * MB, init=False)

    def __call__(self, tables: Iterable[Table]) -> Iterator[tuple[Rows, MissingCounts]]:
        for table in tables:
            if known := self._known.get(id(table)):
                yield known[1]
                continue
            result = read_rows(self._complete(table), self.schema, self.missing, self.after_fit)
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

    def with_policy(self, missing: Policy) -> "RowReader":
        """A reader of the same columns that treats missing values in another way."""
        return replace(self, missing=missing)
