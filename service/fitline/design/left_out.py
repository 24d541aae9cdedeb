"""The columns that a fit leaves out unless it is asked for them: empty, free text or an index."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fitline.errors import Notice, listing
from fitline.tables.cells.arrays import Cells, text_of
from fitline.tables.cells.categories import read_levels
from fitline.tables.cells.columns import Column, typed_values
from fitline.tables.cells.survey import Survey
from fitline.tables.names import match_key, unnamed
from fitline.tables.table import Table

_PANDAS_INDEX = re.compile(r"Unnamed: 0.*|__index_level_\d+__")
_INDEX_NAME = re.compile(
    r"_*(?:row[ _.]?)?(?:index|idx|id|num|number|names?|no|nr)?[_.#]*|.+[ _]id"
)
EMPTY, FREE_TEXT, INDEX = "empty or nearly so", "free text", "a row index"


def reasons_to_leave_out(
    columns: dict[int, Column], head: Table, found: list[Survey]
) -> dict[int, str]:
    """By position: why a column is of no use as a feature. `found` has each column's survey."""
    reasons, scarce = {}, nearly_empty(found)
    for at, column in columns.items():
        if at in scarce:
            reasons[at] = EMPTY
        elif column.kind == "category" and not column.declared:
            if _is_free_text(head.column(at), column):
                reasons[at] = FREE_TEXT
        elif column.kind == "number" and len(columns) > 1 and _is_index(head, at):
            reasons[at] = INDEX
    return reasons


def left_out_notices(reasons: dict[int, str], names: tuple[str, ...]) -> list[Notice]:
    by_reason: dict[str, list[str]] = {EMPTY: [], FREE_TEXT: [], INDEX: []}
    for at, reason in reasons.items():
        # A separator at the end of each line makes a column that has no name and no values.
        if reason != EMPTY or names[at] not in (f"x{at}", unnamed(at)):
            by_reason[reason].append(names[at])
    return [
        Notice(
            code="column_left_out",
            message=f"Left out as {reason}: {listing(columns)}. To use one, list it in `features`.",
            columns=columns,
        )
        for reason, columns in by_reason.items()
        if columns
    ]


def nearly_empty(found: Collection[Survey]) -> set[int]:
    """Columns with a value in under a tenth of the rows: using one would drop all the others."""
    rows = max(each.filled for each in found)
    return {at for at, each in enumerate(found) if 10 * each.filled < rows or not rows}


def _is_free_text(cells: Cells, column: Column) -> bool:
    codes, levels, _ = read_levels(cells, replace(column, level_case="words"))
    filled = np.count_nonzero(~np.isnan(codes))
    return bool(len(levels) == filled > 2 or len(levels) > max(20, filled / 2))


def _is_index(head: Table, at: int) -> bool:
    """Whether a column is pandas' index, or distinct whole numbers under a name such as `id`."""
    name = match_key(re.sub(r"(?<=[a-z])I[dD]$", " id", head.names[at]))
    by_pandas = _PANDAS_INDEX.fullmatch(head.names[at])
    if not by_pandas and not _INDEX_NAME.fullmatch(name):
        return False
    cells = head.column(at)
    typed = typed_values(cells)
    values = typed[1] if typed else text_of(cells).cast(float, strict=False).to_numpy()
    values = values[~np.isnan(values)]
    distinct = by_pandas or len(np.unique(values)) == len(values) > 2
    return bool(distinct and len(values) and (values == np.trunc(values)).all())
