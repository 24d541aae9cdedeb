"""The array form: `X`, with `y` and `sample_weight` beside it."""

import numpy as np

from fitline.api.schemas import DriftBody, LabelledBody, RowsBody
from fitline.errors import Refusal
from fitline.limits import Meter
from fitline.tables.cells.arrays import Cells
from fitline.tables.formats.header import no_rows
from fitline.tables.formats.matrices import Matrix
from fitline.tables.names import default_names, tidy
from fitline.tables.streams import limit_columns
from fitline.tables.table import Table


def array_table(body: RowsBody, meter: Meter) -> Table:
    """Make a table of `X`, with any names and labels that come with it."""
    x = body.X
    if x is None:
        raise Refusal("missing_data", "The JSON has no rows. Send `X` or `data`.")
    if isinstance(x, tuple):
        flat, width = len(x) == 1, len(x)
    elif x.ndim == 1:
        x, flat, width = x[:, None], True, 1
    else:
        flat, width = False, x.shape[1]
    limit_columns(meter, width)
    table = Table(default_names(width), x, named=False, pointer="/X", flat=flat)
    if not width or not len(table):
        raise no_rows()
    may_lack_y = isinstance(body, DriftBody) and body.y is None and body.sample_weight is None
    labelled = body if isinstance(body, LabelledBody) and not may_lack_y else None
    if (names := body.feature_names) is not None:
        if flat and len(names) == len(table) and labelled is None:
            table = table.as_row()
        if len(names) != len(table.names):
            raise Refusal(
                "wrong_width",
                f"`feature_names` has {len(names)} names but the rows of X have {width} values. "
                "Give one name for each.",
            )
        table.names, table.named = tuple(map(tidy, names)), True
    if labelled is not None:
        if labelled.y is None:
            raise Refusal("missing_data", "`X` needs `y`: one target value for each row.")
        table.labels["y"] = _vector("y", labelled.y, table)
        if labelled.sample_weight is not None:
            table.labels["sample_weight"] = _vector("sample_weight", labelled.sample_weight, table)
    return table


def _vector(key: str, matrix: Matrix, table: Table) -> Cells:
    """The one column in `matrix`, which must have a value for each of the table's rows."""
    columns = matrix if isinstance(matrix, tuple) else np.atleast_2d(matrix.T)
    if len(columns) != 1:
        raise Refusal(
            "wrong_width",
            f"Expected one value in each row of `{key}` but /{key}/0 has {len(columns)}. "
            "Fit one target at a time.",
        )
    if len(columns[0]) != len(table):
        raise Refusal(
            "length_mismatch",
            f"`X` has {len(table)} rows but `{key}` has {len(columns[0])} values. "
            "Send one for each row.",
        )
    return columns[0]
