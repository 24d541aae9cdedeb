"""Larger blocks, for work whose cost is by the level and not by the row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fitline.tables.cells.arrays import joined
from fitline.tables.table import Table

LARGE_BLOCK_CELLS = 1 << 23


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
