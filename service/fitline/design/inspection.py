"""Looks at a table's cells to settle how its rows are read."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from fitline.design.census import Census, apply_census, take_census
from fitline.design.choice import array_schema, table_schema
from fitline.design.guess import Guess, needs_all_rows
from fitline.design.labelled import read_labelled
from fitline.design.left_out import nearly_empty
from fitline.design.missing import Policy
from fitline.design.reader import RowReader, completed
from fitline.design.schema import Schema, limit_names
from fitline.design.shape import Shape
from fitline.design.specification import Specification
from fitline.design.surveys import Surveys, add_surveys, survey_tables
from fitline.design.target import BOUNDS, count_values, loss_for, with_classes
from fitline.design.totals import rows_labelled, without_rows
from fitline.errors import Notice
from fitline.options import FitOptions, LossName
from fitline.tables.cells.arrays import series_of
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards
from fitline.tables.table import Table

Result = TypeVar("Result")
_MANY_LEVELS = 1500


@dataclass(frozen=True)
class Plan:
    """How a fit reads its rows, and what it fits to them."""

    reader: RowReader
    shape: Shape
    options: FitOptions
    loss: LossName


def plan_from_first_rows(
    shards: Shards, specification: Specification, read_options: ReadOptions
) -> Plan:
    """Guess from the first rows. This call, or the reader, raises `Misread` on any doubt."""
    head, named = _head(shards), specification.named_columns()
    surveys = {} if head.labels else survey_tables(named, read_options, [head])
    if surveys and named is None and nearly_empty(surveys.values()):
        raise needs_all_rows("a column that starts empty may not stay so")
    plan = _plan(head, surveys, specification, read_options)
    reader, by_name = plan.reader, {name: found for (name, _), found in surveys.items()}
    for column in reader.schema.columns:
        if surveys and (not by_name[column.name].filled or by_name[column.name].padded):
            raise needs_all_rows("a column starts empty, or with leading zeros")
        if column.unit == "%":
            raise needs_all_rows("percentages need their range")
    if plan.loss == "logistic":
        values = count_values(reader.schema, [completed(head, reader.keys)])
        reader.schema = with_classes(reader.schema, values, plan.options)
    reader.guess = Guess(by_name)
    if len(shards) > 1:
        reader.guess.learn_spellings(read_labelled(head, reader.schema, None))
        reader.guess.closed = True
    return plan


def plan_from_all_rows(
    shards: Shards, specification: Specification, read_options: ReadOptions
) -> Plan:
    """Settle the reading for good, at the cost of two passes: one for kinds, one for values."""
    plan, census = _inspect(shards, specification, read_options, frozenset())
    if census.totals:
        # Their labels and their size have distorted the first look at every column.
        labels, notice = frozenset(label for _, label in census.totals), census.totals_notice()
        plan, census = _inspect(shards, specification, read_options, labels)
        plan.reader.notices += (notice,)
    reader = plan.reader
    reader.schema, reader.respellings, notices = apply_census(census, reader.schema)
    reader.notices += tuple(notices)
    if plan.loss == "logistic":
        count_shard = partial(count_values, reader.schema)
        counts = shards.map(partial(_on_data_rows, count_shard, reader.totals, reader.keys))
        reader.schema = with_classes(reader.schema, sum(counts, Counter()), plan.options)
    return plan


def _inspect(
    shards: Shards, specification: Specification, read_options: ReadOptions, totals: frozenset[str]
) -> tuple[Plan, Census]:
    head, surveys = _head(shards), {}
    if not head.labels:
        survey_shard = partial(survey_tables, specification.named_columns(), read_options)
        surveys = add_surveys(shards.map(partial(_on_data_rows, survey_shard, totals, ())))
        head = without_rows(head, rows_labelled(head, totals))
    plan = _plan(head, surveys, specification, read_options)
    plan.reader.totals = totals
    census, count_shard = Census(), partial(take_census, plan.reader.schema)
    for part in shards.map(partial(_on_data_rows, count_shard, totals, plan.reader.keys)):
        census.absorb(part)
    return plan, census


def _on_data_rows(
    task: Callable[[Iterable[Table]], Result],
    totals: frozenset[str],
    keys: tuple[str, ...],
    shard: int,
    tables: Iterable[Table],
) -> Result:
    """Run `task` on a shard's blocks, with the rows of totals emptied."""
    tables = (completed(table, keys) for table in tables)
    if totals:
        tables = (without_rows(table, rows_labelled(table, totals)) for table in tables)
    return task(tables)


def _head(shards: Shards) -> Table:
    head = shards.head()
    limit_names(head.names)
    return head


def _plan(
    head: Table, surveys: Surveys, specification: Specification, read_options: ReadOptions
) -> Plan:
    keys = tuple(name for name, _ in surveys)
    limit_names(keys)

    def make_schema(options: FitOptions) -> tuple[Schema, list[Notice]]:
        if head.labels:
            return array_schema(head, options, read_options), []
        return table_schema(head, surveys, options, read_options)

    resolved = specification.resolve(keys or head.names, make_schema, has_target=not head.labels)
    schema = _with_date_answers(resolved.schema, completed(head, keys))
    loss = loss_for(schema, resolved.options)
    if loss in BOUNDS:
        schema = replace(schema, response=replace(schema.response, bound=BOUNDS[loss]))
    limit_names([variable.column.name for variable in schema.computed])
    # `summarise` makes missing=auto keep the incomplete rows if it finds too many.
    missing: Policy = (
        "drop" if specification.options.missing == "auto" else specification.options.missing
    )
    reader = RowReader(schema, missing, keys=keys, notices=(*head.notices, *resolved.notices))
    reader.has_many_levels = _has_many_levels(schema, head)
    return Plan(reader, resolved.shape, resolved.options, loss)


def _with_date_answers(schema: Schema, head: Table) -> Schema:
    """A target of dates is answered in dates, with a time of day if the first rows have any."""
    if schema.target.kind != "date":
        return schema
    days = read_labelled(head, schema, None).y
    has_times = (days > np.floor(days)).any()
    return replace(
        schema, response=replace(schema.response, dates="second" if has_times else "day")
    )


def _has_many_levels(schema: Schema, head: Table) -> bool:
    if len(head) < _MANY_LEVELS:
        return False
    categories = {column.name for column in schema.inputs if column.kind == "category"}
    columns = (head.column(at) for at, name in enumerate(head.names) if name in categories)
    return any(series_of(cells).n_unique() > _MANY_LEVELS for cells in columns)
