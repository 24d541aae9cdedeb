"""Looks at a table's cells to settle how its rows are read."""

from collections.abc import Iterable
from functools import partial

from fitline.design.missing import Policy
from fitline.design.reader import RowReader
from fitline.design.schema import (
    HEAD_ROWS,
    Surveys,
    add_surveys,
    array_schema,
    nearly_empty,
    survey_tables,
    table_schema,
)
from fitline.errors import Misread
from fitline.options import FitOptions
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards
from fitline.tables.table import Table


def reader_from_first_rows(
    shards: Shards, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    """A quick guess. This call, or the reader later, raises `Misread` if it may be wrong."""
    head = shards.head().slice(0, HEAD_ROWS)
    if head.labels:
        return RowReader(array_schema(head, options, read_options), missing)
    surveys = survey_tables([head], options)
    if not options.features and nearly_empty(surveys.values()):
        raise Misread("empty_column", "A column that starts empty may not stay so.")
    return _reader(head, surveys, options, read_options, missing)


def reader_from_all_rows(
    shards: Shards, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    """The last word, at the cost of a pass over the table."""
    head = shards.head().slice(0, HEAD_ROWS)
    if head.labels:
        return RowReader(array_schema(head, options, read_options), missing)
    surveys = add_surveys(shards.map(partial(_survey, options)))
    return _reader(head, surveys, options, read_options, missing)


def _survey(options: FitOptions, shard: int, tables: Iterable[Table]) -> Surveys:
    return survey_tables(tables, options)


def _reader(
    head: Table, surveys: Surveys, options: FitOptions, read_options: ReadOptions, missing: Policy
) -> RowReader:
    schema, notices = table_schema(head, surveys, options, read_options)
    keys = tuple(name for name, _ in surveys)
    return RowReader(schema, missing, keys=keys, notices=tuple(notices))
