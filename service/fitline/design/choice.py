"""Chooses a fit's columns, and how to read each, from its options and the table's surveys."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitline.design.left_out import INDEX, left_out_notices, reasons_to_leave_out
from fitline.design.schema import Schema, limit_names
from fitline.design.surveys import Surveys
from fitline.errors import Misread, Notice, Refusal, listing, quote
from fitline.options import FitOptions
from fitline.tables.cells.arrays import Cells, text_of
from fitline.tables.cells.columns import Column, LevelCase
from fitline.tables.cells.kinds import infer_column, infer_feature
from fitline.tables.cells.survey import Survey, survey
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

_LEVEL_CASES: dict[str, LevelCase] = {"auto": "words", "keep": "keep", "fold": "fold"}


def array_schema(table: Table, options: FitOptions, read_options: ReadOptions) -> Schema:
    """`X` is numbers unless `categorical` says otherwise; only text among them needs a survey."""
    if options.weight_column is not None:
        raise Refusal(
            "invalid_option", "`weight_column` is for tables. With X, send `sample_weight`."
        )
    declared = set(table.find(options.categorical)) if options.categorical else set()
    features = [
        Column(table.names[at], "category", declared=True)
        if at in declared
        else _array_column(table.names[at], table.column(at), table, read_options)
        for at in _wanted_positions(table, options)
    ]
    if not features:
        raise Refusal("no_features", "`exclude` leaves no column to predict from. Name fewer.")
    target_name = options.target or ("target" if "y" in table.names else "y")
    limit_names([target_name])
    target, weight = _array_target(target_name, table, options, read_options), None
    if (weights := table.labels.get("sample_weight")) is not None:
        weight = _array_column("sample_weight", weights, table, read_options)
    return _schema(features, target, weight, read_options)


def _array_target(
    name: str, table: Table, options: FitOptions, read_options: ReadOptions
) -> Column:
    """`y` is numbers, unless it is words that may be two classes."""
    cells = table.labels["y"]
    if not isinstance(cells, np.ndarray) and options.loss in (None, "logistic"):
        found = survey(cells, table, read_options.na_values)
        if found.filled and not any(found.readable.values()):
            return Column(name, "category")
    return _array_column(name, cells, table, read_options)


def _array_column(name: str, cells: Cells, table: Table, read_options: ReadOptions) -> Column:
    if isinstance(cells, np.ndarray):
        return Column(name)
    found = survey(cells, table, read_options.na_values)
    column = infer_column(name, found, read_options, table.decimal)
    return column if column.style or column.kind in ("date", "time") else Column(name, style=".")


def _wanted_positions(table: Table, options: FitOptions) -> list[int]:
    """The columns that `features` lists, or else all; less those that `exclude` lists."""
    listed = table.find(options.features) if options.features else range(len(table.names))
    excluded = set(table.find(options.exclude)) if options.exclude else set()
    return [at for at in dict.fromkeys(listed) if at not in excluded]


def _schema(
    features: list[Column], target: Column, weight: Column | None, read_options: ReadOptions
) -> Schema:
    """The schema of these columns, with the user's options for missing values and letter case."""
    case, na_values = _LEVEL_CASES[read_options.level_case], read_options.na_values
    *cased, target = (
        replace(each, level_case=case) if each.kind == "category" else each
        for each in (*features, target)
    )
    return Schema(
        tuple(column.with_na_values(na_values) for column in cased),
        target.with_na_values(na_values),
        weight.with_na_values(na_values) if weight else None,
    )


def table_schema(
    head: Table, surveys: Surveys, options: FitOptions, read_options: ReadOptions
) -> tuple[Schema, list[Notice]]:
    """The schema of a table with named columns, and what the user should know of it."""
    names, found = tuple(name for name, _ in surveys), list(surveys.values())
    head = head if len(names) == len(head.names) else head.with_columns(names)
    if options.target is None:
        unused = [] if options.features else _left_out_by_default(head, found, read_options)
        raise Refusal(
            "missing_target",
            f"Name the column to predict, as in target={names[-1][:60]}. "
            f"The columns are {listing(names)}.",
            {"columns": names, "left_out": unused},
        )
    declared = set(head.find(options.categorical))
    roles = head.find(
        [name for name in (options.target, options.weight_column) if name is not None]
    )
    labels = []
    for at in roles:
        labels.append(infer_column(names[at], found[at], read_options, head.decimal))
        if at in declared or labels[-1].kind == "category":
            if len(labels) > 1 or options.loss not in (None, "logistic"):
                raise _not_numeric(head, at)
            labels[-1] = Column(names[at], "category", declared=at in declared)
    positions = _wanted_positions(head, options)
    if not options.features:
        positions = [at for at in positions if at not in roles]
        head.find([names[at] for at in positions])  # Refuses a name used twice.
    elif roles[0] in positions:
        raise Refusal(
            "invalid_option",
            f"The target {quote(labels[0].name)} is in `features` too. Take it out.",
        )
    columns = {at: _feature(head, at, found[at], read_options, at in declared) for at in positions}
    left_out = {} if options.features else reasons_to_leave_out(columns, head, found)
    notices = left_out_notices(left_out, names)
    used = {at: column for at, column in columns.items() if at not in left_out}
    if not used:
        why = "".join(f" {notice['message']}" for notice in notices)
        raise Misread(
            "no_features", f"There is no column to predict {quote(labels[0].name)} from.{why}"
        )
    weight = labels[1] if len(labels) > 1 else None
    return _schema(list(used.values()), labels[0], weight, read_options), notices


def _left_out_by_default(head: Table, found: list[Survey], read_options: ReadOptions) -> list[str]:
    """The columns that a fit would leave out, were another one its target."""
    columns = {}
    for at in range(len(head.names)):
        with suppress(Refusal):  # Only a fit that uses the column needs to say what is wrong.
            columns[at] = _feature(head, at, found[at], read_options, is_declared=False)
    reasons = reasons_to_leave_out(columns, head, found)
    has_one_feature = len(head.names) <= 2
    return [head.names[at] for at, why in reasons.items() if why != INDEX or not has_one_feature]


def _feature(
    head: Table, at: int, found: Survey, read_options: ReadOptions, is_declared: bool
) -> Column:
    name = head.names[at]
    if is_declared or name in head.categorical:
        return Column(name, "category", declared=True, order=head.level_orders.get(name, ()))
    return infer_feature(name, found, read_options, head.decimal)


def _not_numeric(head: Table, at: int) -> Misread:
    example = next(iter(text_of(head.column(at)).drop_nulls()), None)
    return Misread(
        "not_numeric",
        f"Column {quote(head.names[at])} must hold numbers to be the target or the weights, but "
        f"it holds text such as {quote(example)}. Choose another column, or code it as numbers. "
        "A target of two values can have loss=logistic.",
        {"column": head.names[at]},
    )
