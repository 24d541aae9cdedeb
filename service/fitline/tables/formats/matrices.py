"""JSON arrays of numbers: `X`, `y` and `sample_weight`, read with no object for each cell."""

import math
import threading
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import Refusal, quote
from fitline.limits import Meter
from fitline.tables.cells.arrays import Cells, are_exact, cells_of, joined
from fitline.tables.formats.jsontext import (
    PIECE_BYTES,
    Span,
    depth_of,
    limit_nesting,
    parse_piece,
)
from fitline.tables.streams import count_byte

try:
    import simdjson
except ImportError:  # It has no build for Python 3.14, where each piece goes through lists.
    simdjson = None  # type: ignore[assignment]

Matrix = Floats | tuple[Cells, ...]  # Flat or [rows, columns]; by column if a cell is no number.
_thread = threading.local()
_NUMBERS = {int, float, bool, type(None)}


def read_matrix(value: Span | list[Any], pointer: str, meter: Meter) -> Matrix:
    """A list of numbers, or of rows of one length. A refusal names the first row that differs."""
    if isinstance(value, list):
        return _from_lists(value, pointer, meter, 0, None)
    parts: list[Matrix] = []
    rows, shape = 0, None
    for piece in value.pieces():
        meter.hold("numbers", 16 * rows * math.prod(shape or ()))
        meter.check()
        numbers = plain_numbers(piece)
        if numbers is not None and shape in (None, numbers.shape[1:]):
            parts.append(numbers)
            rows, shape = rows + len(numbers), numbers.shape[1:]
        else:
            lists = parse_piece(piece, meter)
            parts.append(_from_lists(lists, pointer, meter, rows, shape))
            rows, shape = rows + len(lists), _row_shape(lists)
    matrices = [part for part in parts if isinstance(part, np.ndarray)]
    if len(matrices) == len(parts):
        return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
    return tuple(map(joined, zip(*map(_columns, parts), strict=True)))


def _columns(matrix: Matrix) -> tuple[Cells, ...]:
    return matrix if isinstance(matrix, tuple) else tuple(matrix.reshape(len(matrix), -1).T)


def _row_shape(rows: list[Any]) -> tuple[int, ...]:
    return (len(rows[0]),) if rows and type(rows[0]) is list else ()


def plain_numbers(piece: bytes) -> Floats | None:
    """Read a JSON array at speed; None unless it is a rectangle of numbers that doubles hold."""
    if simdjson is None:
        return None
    try:
        if not hasattr(_thread, "parser"):  # It keeps its buffers, which spares page faults.
            _thread.parser = simdjson.Parser(8 * PIECE_BYTES)
        rows = _thread.parser.parse(piece)
        values = np.frombuffer(rows.as_buffer(of_type="d"))
        if not are_exact(values):
            return None
        # as_buffer flattens any nesting, so the brackets must be those of the rows alone.
        lists = count_byte(piece, "[") - 1
        if not lists:
            return values
        if lists == len(rows) and len(set(map(len, rows))) == 1 and values.size:
            return values.reshape(lists, -1)
    except (ValueError, TypeError, RuntimeError, MemoryError):
        pass
    return None


def _from_lists(
    rows: list[Any], pointer: str, meter: Meter, start: int, shape: tuple[int, ...] | None
) -> Matrix:
    if shape is None:
        shape = _row_shape(rows)
    if shape:
        if len(rows) > 1 or start:
            _check_lengths(rows, pointer, start, shape[0])
        kinds = set(map(type, chain.from_iterable(rows)))
    else:
        kinds = set(map(type, rows))
    if kinds <= _NUMBERS:
        numbers = np.array(rows, dtype=np.float64)
        if int not in kinds or are_exact(numbers):
            return numbers
    if list in kinds or dict in kinds:
        limit_nesting(meter, depth_of(rows) + 1)
        raise _nested(rows if shape else [[cell] for cell in rows], pointer, start, bool(shape))
    return tuple(map(_column, zip(*rows, strict=True))) if shape else (_column(rows),)


def _column(values: Sequence[Any]) -> Cells:
    """In an array, true and false are 1 and 0, whatever stands beside them."""
    return cells_of([int(value) if type(value) is bool else value for value in values])


def _check_lengths(rows: list[Any], pointer: str, start: int, width: int) -> None:
    for index, row in enumerate(rows, start):
        if type(row) is not list or len(row) != width:
            came = f"has {len(row)}" if type(row) is list else f"is {quote(row)}"
            raise Refusal(
                "ragged_row",
                f"Expected {width} values in every row, as in the first, but row {index + 1} "
                f"({pointer}/{index}) {came}. Write null for a missing value.",
                {"pointer": f"{pointer}/{index}", "row": index},
            )


def _nested(rows: Sequence[list[Any]], pointer: str, start: int, matrix: bool) -> Refusal:
    index, at, cell = next(
        (index, at, cell)
        for index, row in enumerate(rows, start)
        for at, cell in enumerate(row)
        if isinstance(cell, list | dict)
    )
    pointer = f"{pointer}/{index}/{at}" if matrix else f"{pointer}/{index}"
    return Refusal(
        "nested_value",
        f"Expected a number in row {index + 1} ({pointer}) but got {quote(cell)}. Send a list "
        "of numbers or a list of rows of numbers; records go in `data`.",
        {"pointer": pointer, "row": index},
    )
