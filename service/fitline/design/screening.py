"""From a block of a table to rows to train on: each cell is checked, and gaps are counted."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fitline.arrays import Flags, Floats, Ints, dot
from fitline.design.census import ambiguous_code
from fitline.design.features import Features
from fitline.design.guess import suspect_columns
from fitline.design.labelled import Labelled, read_labelled
from fitline.design.missing import FILLING, MissingCounts, Policy
from fitline.design.rows import LARGEST, Clusters, Rows
from fitline.design.schema import LONGEST_TEXT, Schema
from fitline.design.target import checked_target, outside_the_domain
from fitline.design.totals import Ledger, has_total_labels
from fitline.design.variables import with_computed
from fitline.errors import ROWS_LISTED, Misread, Refusal, quote
from fitline.tables.cells.arrays import text_of
from fitline.tables.cells.codes import CUSTOMARY_CODES, Extremes
from fitline.tables.cells.kinds import style_remedy
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table


def read_rows(
    table: Table, schema: Schema, missing: Policy, after_fit: ReadOptions | None = None
) -> tuple[Rows, MissingCounts]:
    """Read one block by a settled schema. Its totals count as rows with no target."""
    block = read_labelled(table, schema, after_fit)
    totals = _totals_within(block)
    if after_fit and after_fit.na_values is None:
        _refuse_new_codes(block)
    rows, counts = checked_rows(block, missing, totals)
    if totals is not None:
        indices = (table.start + np.flatnonzero(totals)).tolist()
        if missing == "error":
            raise Refusal(
                "totals_row",
                f"The model was fitted with missing=error, which leaves no row out, but "
                f"{table.place(indices[0] - table.start)} is a sum of others. Remove the totals.",
                {"row": indices[0]},
            )
        by_column = Counter({schema.target.name: len(indices)})
        counts += MissingCounts(by_column, 0, len(indices), indices[:ROWS_LISTED])
    return rows, counts


def checked_rows(
    block: Labelled, missing: Policy, totals: Flags | None
) -> tuple[Rows, MissingCounts]:
    """The block's usable rows, which are none of `totals`; and the count of its missing values."""
    for at, unreadable in block.unreadable.items():
        if (unreadable := unreadable if totals is None else unreadable & ~totals).any():
            raise _unreadable_cell(block, int(np.argmax(unreadable)), at)
    _limit_levels(block)
    rows = Rows(block.features.x, block.features.levels, block.y, block.weights)
    rows.places = block.table.start
    if totals is None and rows.weights is None:
        flat = rows.x.ravel("K")
        if dot(flat, flat) + dot(rows.y, rows.y) < LARGEST**2:  # False for NaN too.
            return _with_variables(rows, block, None), MissingCounts()
    counted = np.ones(len(rows), bool) if totals is None else ~totals
    if rows.weights is not None:
        counted &= rows.weights != 0
    kept, counts = _screened(rows, block, counted, missing)
    indices = None if kept.all() else np.flatnonzero(kept)
    return _with_variables(rows if indices is None else rows[indices], block, indices), counts


def _with_variables(rows: Rows, block: Labelled, indices: Ints | None) -> Rows:
    """Turn the schema's inputs into its variables. `indices` place the rows in the block."""
    schema = block.schema
    if schema.response.classes or schema.response.bound:
        y, outside = checked_target(rows.y, block)
        if outside.any():
            raise outside_the_domain(block, _first_row(outside, indices))
        rows = replace(rows, y=y)
    if not (schema.computed or schema.response.transform or schema.order or schema.cluster):
        return rows
    count = len(schema.features)
    levels = {at: names for at, names in rows.levels.items() if at < count}
    variables = with_computed(Features(rows.x[:, :count], levels), schema.variables)
    for position, variable in enumerate(schema.computed, start=count):
        undefined = np.abs(variables.x[:, position]) > LARGEST
        if (undefined := undefined | variables.unreadable.get(position, False)).any():
            raise _undefined(block, indices, undefined, variable.column.name, variable.features)
    if transform := schema.response.transform:
        with np.errstate(all="ignore"):
            undefined = ~np.isfinite(schema.response.transformed(rows.y))
        if undefined.any():
            name = f"{transform}({schema.target.name})"
            raise _undefined(block, indices, undefined, name, (block.target_at,))
    rows_with_variables = replace(rows, x=variables.x, levels=variables.levels)
    if schema.order:
        rows_with_variables.order = rows.x[:, schema.position_of(schema.order)]
    if schema.cluster:
        position = schema.position_of(schema.cluster)
        rows_with_variables.clusters = Clusters(
            rows.x[:, position].astype(np.intp), rows.levels[position]
        )
    return rows_with_variables


def _first_row(marked: Flags, indices: Ints | None) -> int:
    """Its place in the block."""
    return int(np.argmax(marked) if indices is None else indices[np.argmax(marked)])


def _undefined(
    block: Labelled, indices: Ints | None, undefined: Flags, name: str, columns: tuple[int, ...]
) -> Refusal:
    row = _first_row(undefined, indices)
    cells = (
        (block.columns[at].name, text_of(block.cells(at)[row : row + 1])[0]) for at in columns[:5]
    )
    values = " and ".join(f"{quote(column)} is {quote(cell)}" for column, cell in cells)
    remedy = "Correct the cell, empty it, or change the formula."
    if block.is_after_fit:
        remedy = (
            "Correct the cell or empty it. A model keeps its formula, so for another one, written "
            "or auto, fit again on all the rows."
        )
    if name.startswith("log("):
        remedy += " For a column with zeros, there is log1p()."
    return Misread(
        "undefined_value",
        f"{quote(name)} has no value in {block.place(row, columns[0])}, where {values}. {remedy}",
        {"column": block.columns[columns[0]].name, "row": block.table.start + row},
    )


def _totals_within(block: Labelled) -> Flags | None:
    if not has_total_labels(block):
        return None
    ledger = Ledger()
    ledger.add(block)
    indices = block.table.start + np.arange(len(block.table))
    totals = np.isin(indices, list(ledger.totals()))
    return totals if totals.any() else None


def _refuse_new_codes(block: Labelled) -> None:
    """The fit's rows are gone, so a code that they lacked cannot be judged against them."""
    for at in suspect_columns(block):
        extremes = Extremes.of(block.weighed(block.values(at)))
        # Even a single row must not bring in a -999.
        customary = [value for value in extremes.suspects() if value in CUSTOMARY_CODES]
        for code in (*extremes.codes(), *customary):
            raise ambiguous_code(block.columns[at], code, "was no code at fit, but looks like one")


def _limit_levels(block: Labelled) -> None:
    for at, levels in block.features.levels.items():
        if len(longest := max(levels, key=len, default="")) > LONGEST_TEXT:
            name = block.columns[at].name
            row = int(np.argmax(block.features.x[:, at] == levels.index(longest)))
            raise Refusal(
                "level_too_long",
                f"Column {quote(name)} has a level of {len(longest)} characters in "
                f"{block.place(row, at)}, and the limit is {LONGEST_TEXT}. Shorten it, or leave "
                "the column out with `exclude`.",
                {"column": name, "row": block.table.start + row},
            )


def _unreadable_cell(block: Labelled, row: int, at: int) -> Refusal:
    column, value = block.columns[at], text_of(block.cells(at)[row : row + 1])[0]
    remedy = (
        "Correct the cell, empty it, or remove the row. If it means a missing value, list it in "
        "`na_values`; if the column is a category, list that in `categorical`."
    )
    if options := style_remedy(column.kind):
        remedy += f" If the column has one way of writing, pass {options}."
    if column.percent_range and "%" not in value:
        remedy = "Write percentages with their sign, as at fit: a bare 0.5 may be 0.5% or 50%."
    return Misread(
        f"not_a_{column.kind}",
        f"Column {quote(column.name)} holds {column.kind}s, but {block.place(row, at)} has "
        f"{quote(value)}. {remedy}",
        {"column": column.name, "row": block.table.start + row, "value": value[:200]},
    )


def _screened(
    rows: Rows, block: Labelled, counted: Flags, missing: Policy
) -> tuple[Flags, MissingCounts]:
    """Of the rows that are `counted`, those that `missing` keeps."""
    names, start = [column.name for column in block.columns], block.table.start
    labels = [rows.y] if rows.weights is None else [rows.y, rows.weights]
    values = np.column_stack([rows.x, *labels])
    _refuse_out_of_range(values, block, counted)
    absent = np.isnan(values) & counted[:, None]
    if missing == "error" and absent.any():
        row, at = np.argwhere(absent)[0].tolist()
        raise Refusal(
            "missing_value",
            f"Column {quote(names[at])} has no value in {block.place(row, at)}. Fill it in, or "
            "pass missing=drop or missing=mean.",
            {"column": names[at], "row": start + row},
        )
    schema = block.schema
    roles = (schema.position_of(column) for column in (schema.order, schema.cluster) if column)
    unfillable = [*schema.offset_features, *roles, *range(block.target_at, len(names))]
    unlabelled = absent[:, unfillable].any(axis=1)
    incomplete = absent.any(axis=1) & ~unlabelled
    dropped = unlabelled if missing in FILLING else unlabelled | incomplete
    by_column = zip(names, absent.sum(axis=0).tolist(), strict=True)
    counts = MissingCounts(
        Counter({name: count for name, count in by_column if count}),
        int(incomplete.sum()),
        int(dropped.sum()),
        (start + np.flatnonzero(dropped)[:ROWS_LISTED]).tolist(),
    )
    return counted & ~dropped, counts


def _refuse_out_of_range(values: Floats, block: Labelled, counted: Flags) -> None:
    wrong = np.abs(values) > LARGEST
    if block.weights is not None:
        wrong[:, -1] |= block.weights < 1 / LARGEST
    wrong &= counted[:, None]
    if not wrong.any():
        return
    row, at = np.argwhere(wrong)[0].tolist()
    name, is_weight = block.columns[at].name, at > block.target_at
    expected = "a weight of 0, or from 1e-150 to 1e150" if is_weight else "a number within ±1e150"
    raise Refusal(
        "invalid_weight" if is_weight else "not_finite",
        f"Column {quote(name)} has {values[row, at]} in {block.place(row, at)}, where "
        f"{expected} was expected. Correct the cell or empty it.",
        {"column": name, "row": block.table.start + row},
    )
