"""JSON tables: a list of records, an object of columns, and JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.cores import side_by_side
from fitline.errors import Malformed, Refusal, quote
from fitline.tables.cells.arrays import (
    EXACT_INTEGERS,
    Cells,
    are_exact,
    cells_of,
    cells_of_frame,
    joined,
)
from fitline.tables.formats.jsontext import Span, Uncut, depth_of, limit_nesting, parse, parse_piece
from fitline.tables.formats.matrices import plain_numbers
from fitline.tables.names import tidy
from fitline.tables.options import Reading
from fitline.tables.streams import (
    Stream,
    count_byte,
    is_long,
    limit_buffer,
    limit_columns,
    line_blocks,
)
from fitline.tables.table import Table

_FILLED = "the table that the records fill"
_TYPES: dict[type, type[pl.DataType]] = {
    int: pl.Float64,
    float: pl.Float64,
    str: pl.String,
    bool: pl.Boolean,
}


def read_data(data: Any, pointer: str, reading: Reading) -> list[Table]:
    if isinstance(data, dict):
        return [_from_columns(data, pointer, reading)]
    if isinstance(data, Span):
        return [_from_pieces(data, pointer, reading)]
    return [_from_records(data, pointer, reading)]


def _from_columns(columns: dict[str, Any], pointer: str, reading: Reading) -> Table:
    limit_columns(reading.meter, len(columns))
    cells: list[Cells] = []
    for name, values in columns.items():
        place = f"{pointer}/{name}"
        if isinstance(values, dict) and isinstance(index := next(iter(columns.values())), dict):
            # pandas writes each column as an object by row label.
            values = [values[label] for label in index] if values.keys() == index.keys() else values
        if isinstance(values, Span):
            cells.append(joined([_part(piece, reading) for piece in values.pieces()]))
        elif isinstance(values, list):
            cells.append(_column(values, reading))
        else:
            raise Refusal(
                "invalid_table",
                f"Expected a list of values at {quote(place)} but got {quote(values)}. "
                'For one record, write "data": [{...}].',
            )
        if len(cells[-1]) != len(cells[0]):
            raise Refusal(
                "ragged_column",
                f"Column {quote(name)} has {len(cells[-1])} values but column "
                f"{quote(next(iter(columns)))} has {len(cells[0])}. Write null for a missing one.",
                {"column": name},
            )
    return Table(tuple(map(tidy, columns)), tuple(cells) or np.empty((0, 0)))


def _part(piece: bytes, reading: Reading) -> Cells:
    """A piece of a long column. Most are plain numbers, which read as those of `y` do."""
    reading.meter.check()
    numbers = None if reading.verbatim else plain_numbers(piece)
    if numbers is not None and numbers.ndim == 1:
        return numbers
    return _column(parse_piece(piece, reading.meter), reading)


def _column(values: Sequence[Any], reading: Reading) -> Cells:
    kinds = set(map(type, values))
    if list in kinds or dict in kinds:
        limit_nesting(reading.meter, depth_of(values) + 2)
    return cells_of(values, kinds)


def _from_pieces(span: Span, pointer: str | None, reading: Reading) -> Table:
    tables = []
    for piece in span.pieces():  # One at a time, so that few cells are objects at once.
        reading.meter.check()
        records = parse_piece(piece, reading.meter)
        if set(map(type, records)) != {dict}:
            raise Uncut  # Only the whole document shows which row it is.
        tables.append(_from_records(records, pointer, reading))
    if len(tables) == 1:
        return tables[0]
    names = tuple(dict.fromkeys(chain.from_iterable(table.names for table in tables)))
    limit_columns(reading.meter, len(names))
    limit_buffer(reading.meter, 8 * len(names) * sum(map(len, tables)), _FILLED)
    tables = [table.with_columns(names) for table in tables]
    cells = tuple(joined([table.column(at) for table in tables]) for at in range(len(names)))
    return Table(names, cells or np.empty((0, 0)), pointer=pointer)


def _from_records(records: list[Any], pointer: str | None, reading: Reading) -> Table:
    for index, record in enumerate(records):
        if type(record) is not dict:
            limit_nesting(reading.meter, depth_of(record) + 1)
            raise Refusal(
                "invalid_table",
                f'Expected a record such as {{"size": 50}} in row {index + 1} but got '
                f'{quote(record)}. Rows without names go in {{"X": [...]}}.',
                {"row": index},
            )
    keys = tuple(records[0]) if records else ()
    values = _values_by_row(records, keys)
    if values is None:
        keys = tuple(dict.fromkeys(chain.from_iterable(records)))
    limit_columns(reading.meter, len(keys))
    limit_buffer(reading.meter, 8 * len(keys) * len(records), _FILLED)
    names = tuple(map(tidy, keys))
    if values is None:
        values = [record.get(key) for record in records for key in keys]
    if len(records) == 1 and values and not reading.verbatim:
        return Table(names, _one_row(values, reading), pointer=pointer)
    cells = tuple(_column(values[at :: len(keys)], reading) for at in range(len(keys)))
    return Table(names, cells or np.empty((0, 0)), pointer=pointer)


def _one_row(values: list[Any], reading: Reading) -> Floats | tuple[Cells, ...]:
    """Its numbers become one array, which is far quicker than an array for each."""
    numbers, others = values.copy(), {}
    for at, value in enumerate(values):
        if not (type(value) is float or (type(value) is int and abs(value) < EXACT_INTEGERS)):
            numbers[at], others[at] = 0.0, _column([value], reading)
    row = np.array([numbers], np.float64)
    if not others:
        return row
    cells: list[Cells] = list(row.T)
    for at, column in others.items():
        cells[at] = column
    return tuple(cells)


def _values_by_row(records: list[dict[str, Any]], keys: tuple[str, ...]) -> list[Any] | None:
    """The values of one record after another; None unless each has just these keys."""
    if len(keys) < 2 or set(map(len, records)) != {len(keys)}:
        return None
    try:
        return list(chain.from_iterable(map(itemgetter(*keys), records)))
    except KeyError:
        return None


def read_lines(stream: Stream, reading: Reading) -> Iterator[Table]:
    """A key that first appears in a later block adds a column from there on."""
    names: tuple[str, ...] = ()
    line = 1
    blocks = line_blocks(stream, reading.meter, quoted=False)
    tried = side_by_side(lambda block: (block, _from_even_lines(block, reading)), blocks, is_long)
    for block, table in tried:
        if table is None:
            table = _from_lines(block, line, reading)
        line += count_byte(block, "\n")
        names = tuple(dict.fromkeys(names + table.names))
        limit_columns(reading.meter, len(names))
        yield replace(table.with_columns(names), sparse=True)


def _from_even_lines(block: bytes, reading: Reading) -> Table | None:
    """Read a long block at speed; None unless each record has just the first one's keys and types.

    polars passes over further keys, and takes any value for text. Counting marks shows both.
    """
    if reading.verbatim or not is_long(block) or b"\\" in block or b"[" in block:
        return None
    schema = _schema_of(block[: block.index(b"\n")], reading)
    texts = [key for key in schema if schema[key] is pl.String]
    rows = count_byte(block, "{")
    if not schema or count_byte(block, '"') != 2 * rows * (len(schema) + len(texts)):
        return None
    try:
        frame = pl.read_ndjson(block, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    colons_in_text = sum(int(frame[key].str.count_matches(":").sum()) for key in texts)
    if (
        len(frame) != rows
        or any(column.has_nulls() for column in frame)
        or count_byte(block, ":") != rows * len(schema) + colons_in_text
        or not all(are_exact(column.to_numpy()) for column in frame if column.dtype == pl.Float64)
    ):
        return None
    return Table(tuple(map(tidy, schema)), cells_of_frame(frame))


def _schema_of(line: bytes, reading: Reading) -> dict[str, type[pl.DataType]]:
    """The type of each value of a short record, if all are numbers, text or truth values."""
    try:
        record = None if is_long(line) else parse(line, reading.meter)
    except Malformed:
        return {}
    if type(record) is not dict or not set(map(type, record.values())) <= _TYPES.keys():
        return {}
    return {key: _TYPES[type(value)] for key, value in record.items()}


def _from_lines(block: bytes, first_line: int, reading: Reading) -> Table:
    array = b"[" + block.replace(b"\n", b",")
    try:
        return _from_pieces(Span(array, 1, len(array) - 1), None, reading)
    except Uncut:
        return _from_records(list(_records(block, first_line, reading)), None, reading)


def _records(block: bytes, first_line: int, reading: Reading) -> Iterable[Any]:
    for number, line in enumerate(block.splitlines(), first_line):
        try:
            if line.strip():
                yield parse(line, reading.meter)
        except Malformed:
            raise Malformed(
                "malformed_json",
                f"Line {number} is not one JSON record: {quote(line.decode()[:200])}. "
                "JSON Lines has one {...} on each line, with no comma after it.",
                {"line": number},
            ) from None
