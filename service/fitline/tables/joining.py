"""Several blocks as one: for a first look at a table, and for work that costs by the level."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fitline.limits import MB
from fitline.tables.cells.arrays import is_text, joined
from fitline.tables.table import Table

LARGE_BLOCK_CELLS = 1 << 23
HEAD_ROWS = 10_000  # Free text and row indices are judged on this many rows.
_HEAD_BYTES = 32 * MB


def first_rows(tables: Iterable[Table]) -> Table:
    """Up to `HEAD_ROWS` rows. With text, they go past the first block, which may be short."""
    blocks = iter(tables)
    run = [next(blocks)]
    has_text = isinstance(run[0].cells, tuple) and any(map(is_text, run[0].cells))
    while has_text and sum(map(len, run)) < HEAD_ROWS and sum(map(Table.size, run)) < _HEAD_BYTES:
        block = next(blocks, None)
        if block is None or _layout(block) != _layout(run[0]):
            break
        run.append(block)
    return as_one_block(run).slice(0, HEAD_ROWS)


def in_large_blocks(tables: Iterable[Table]) -> Iterator[list[Table]]:
    """Runs of blocks that `as_one_block` can make one of, without changing how any cell reads."""
    run: list[Table] = []
    cells = 0
    for table in tables:
        if run and (cells >= LARGE_BLOCK_CELLS or _layout(table) != _layout(run[0])):
            yield run
            run, cells = [], 0
        run.append(table)
        cells += len(table) * len(table.names)
    if run:
        yield run


def as_one_block(run: Sequence[Table]) -> Table:
    first = run[0]
    if len(run) == 1:
        return first
    columns = (joined([table.column(at) for table in run]) for at in range(len(first.names)))
    labels = {key: joined([table.labels[key] for table in run]) for key in first.labels}
    lines = [table.lines for table in run if table.lines is not None]
    return replace(
        first, cells=tuple(columns), labels=labels, lines=np.concatenate(lines) if lines else None
    )


def _layout(table: Table) -> object:
    columns = (*map(table.column, range(len(table.names))), *table.labels.values())
    types = [str(cells.dtype) for cells in columns]
    return table.names, types, table.decimal, table.lines is None
