"""JSON tables: a list of records, an object of columns, and JSON Lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import Malformed, Refusal, quote
from fitline.limits import MB
from fitline.tables.formats.jsontext import Span, Uncut, depth_of, limit_nesting, parse, parse_piece
from fitline.tables.formats.matrices import read_matrix
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, count_byte, limit_buffer, limit_columns, line_blocks
from fitline.tables.table import Cells, Table, cells_of, cells_of_frame, tidy
from fitline.tables.threads import in_parallel

_TYPES = {float: pl.Float64, int: pl.Float64, str: pl.String}


def read_data(data: Any, pointer: str, reading: Reading) -> list[Table]:
    if isinstance(data, dict):
        return [_from_columns(data, pointer, reading)]
    if isinstance(data, Span):
        tables = list(in_parallel(partial(_from_piece, pointer, reading), data.pieces()))
        names = tuple(dict.fromkeys(chain.from_iterable(table.names for table in tables)))
        limit_columns(reading.meter, len(names))
        return [table.with_columns(names) for table in tables]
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
            flat = values.opener not in b"[{" and not reading.verbatim
            column = read_matrix(values, place, reading.meter) if flat else None
            if not isinstance(column, np.ndarray):
                raise Uncut
            cells.append(column)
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


def _column(values: list[Any], reading: Reading) -> Cells:
    if not {list, dict}.isdisjoint(map(type, values)):
        limit_nesting(reading.meter, depth_of(values) + 2)
    return cells_of(values)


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
    keys = dict.fromkeys(chain.from_iterable(records))
    limit_columns(reading.meter, len(keys))
    limit_buffer(reading.meter, 8 * len(keys) * len(records), "the table that the records fill")
    names = tuple(map(tidy, keys))
    if (
        len(records) == 1
        and not reading.verbatim
        and set(map(type, records[0].values())) <= {int, float}
    ):
        return Table(names, np.array([list(records[0].values())], np.float64), pointer=pointer)
    cells = tuple(_column([record.get(key) for record in records], reading) for key in keys)
    return Table(names, cells or np.empty((0, 0)), pointer=pointer)


def _from_piece(pointer: str | None, reading: Reading, piece: bytes) -> Table:
    """Through polars if every record is like the first, which spares an object for each cell."""
    reading.meter.check()
    if len(piece) > MB // 16 and not reading.verbatim and (rows := _count_flat(piece)):
        try:
            first = parse(piece[1 : piece.index(b"}") + 1], reading.meter)
            limit_columns(reading.meter, len(first))
            types = {key: _TYPES[type(value)] for key, value in first.items()}
            limit_buffer(reading.meter, 8 * len(types) * rows, "the table that the records fill")
            frame = pl.read_json(piece, infer_schema_length=1, schema_overrides=types)
            return Table(tuple(map(tidy, frame.columns)), cells_of_frame(frame), pointer=pointer)
        except (Malformed, ValueError, KeyError, pl.exceptions.PolarsError):
            pass
    records = parse_piece(piece, reading.meter)
    if set(map(type, records)) - {dict}:
        raise Uncut  # Only the whole document shows which row it is.
    return _from_records(records, pointer, reading)


def _count_flat(piece: bytes) -> int:
    """At least the number of records; 0 if any may be nested, which polars has no limit on."""
    text = np.frombuffer(piece, np.uint8)
    before = np.flatnonzero(text == ord("{")) - 1
    for _ in range(64):
        if not (blank := text[before] <= ord(" ")).any():
            nested = piece.find(b"[", 1) >= 0 or (text[before] == ord(":")).any()
            return 0 if nested else len(before)
        before -= blank
    return 0


def read_lines(stream: Stream, reading: Reading) -> Iterator[Table]:
    """A key that first appears in a later block adds a column from there on."""
    names: tuple[str, ...] = ()
    for tables in in_parallel(partial(_from_lines, reading), _numbered_blocks(stream, reading)):
        names = tuple(dict.fromkeys(chain(names, *(table.names for table in tables))))
        limit_columns(reading.meter, len(names))
        yield from (replace(table.with_columns(names), sparse=True) for table in tables)


def _numbered_blocks(stream: Stream, reading: Reading) -> Iterator[tuple[int, bytes]]:
    line = 1
    for block in line_blocks(stream, reading.meter, quoted=False):
        yield line, block
        line += count_byte(block, "\n")


def _from_lines(reading: Reading, numbered: tuple[int, bytes]) -> list[Table]:
    line, block = numbered
    array = b"[" + block.replace(b"\n", b",")
    try:
        pieces = Span(array, 1, len(array) - 1).pieces()
        return [_from_piece(None, reading, piece) for piece in pieces]
    except Uncut:
        return [_from_records(list(_records(block, line, reading)), None, reading)]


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
