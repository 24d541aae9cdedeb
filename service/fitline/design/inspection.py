"""Looks at a table's cells to settle how its rows are read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from fitline.design.census import Census, apply_census, take_census
from fitline.design.guess import Guess, needs_all_rows
from fitline.design.labelled import read_labelled
from fitline.design.missing import Policy
from fitline.design.reader import RowReader, completed
from fitline.design.schema import (
    HEAD_ROWS,
    Surveys,
    add_surveys,
    array_schema,
    limit_names,
    nearly_empty,
    survey_tables,
    table_schema,
)
from fitline.design.totals import rows_labelled, without_rows
from fitline.options import FitOptions
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards
from fitline.tables.table import Table

Result = TypeVar("Result")


def reader_from_first_rows(
    shards: Shards, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    """Guess from the first rows. This call, or the reader, raises `Misread` on any doubt."""
    head = _head(shards)
    if head.labels:
        reader = RowReader(array_schema(head, options, read_options), missing, guess=Guess({}))
    else:
        surveys = survey_tables(options, read_options, [head])
        if not options.features and nearly_empty(surveys.values()):
            raise needs_all_rows("a column that starts empty may not stay so")
        reader = _table_reader(head, surveys, options, read_options, missing)
        by_name = {name: found for (name, _), found in surveys.items()}
        for column in reader.schema.columns:
            if not by_name[column.name].filled or by_name[column.name].padded:
                raise needs_all_rows("a column starts empty, or with leading zeros")
        reader.guess = Guess(by_name)
    if any(column.unit == "%" for column in reader.schema.columns):
        raise needs_all_rows("percentages need their range")
    if len(shards) > 1 and reader.guess:
        reader.guess.learn_spellings(read_labelled(head, reader.schema, None))
        reader.guess.closed = True
    return reader


def reader_from_all_rows(
    shards: Shards, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    """Settle the reading for good, at the cost of two passes: one for kinds, one for values."""
    reader, census = _inspect(shards, options, read_options, missing, frozenset())
    if census.totals:
        # Their labels and their size have distorted the first look at every column.
        labels, notice = frozenset(label for _, label in census.totals), census.totals_notice()
        reader, census = _inspect(shards, options, read_options, missing, labels)
        reader.notices += (notice,)
    schema, respellings, notices = apply_census(census, reader.schema)
    return replace(
        reader, schema=schema, respellings=respellings, notices=(*reader.notices, *notices)
    )


def _inspect(
    shards: Shards,
    options: FitOptions,
    read_options: ReadOptions,
    missing: Policy,
    totals: frozenset[str],
) -> tuple[RowReader, Census]:
    head = _head(shards)
    if head.labels:
        reader = RowReader(array_schema(head, options, read_options), missing)
    else:
        survey_shard = partial(survey_tables, options, read_options)
        surveys = add_surveys(shards.map(partial(_on_data_rows, survey_shard, totals, ())))
        head = without_rows(head, rows_labelled(head, totals))
        reader = _table_reader(head, surveys, options, read_options, missing)
        reader.totals = totals
    census, count_shard = Census(), partial(take_census, reader.schema)
    for part in shards.map(partial(_on_data_rows, count_shard, totals, reader.keys)):
        census.absorb(part)
    return reader, census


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
    head = shards.head().slice(0, HEAD_ROWS)
    limit_names(head.names)
    return head


def _table_reader(
    head: Table, surveys: Surveys, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    keys = tuple(name for name, _ in surveys)
    limit_names(keys)
    schema, notices = table_schema(head, surveys, options, read_options)
    return RowReader(schema, missing, keys=keys, notices=(*head.notices, *notices))
