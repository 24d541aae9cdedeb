"""CSV, TSV and columns aligned with spaces, block by block."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.errors import Refusal, quote
from fitline.tables.cells.numbers import MISSING
from fitline.tables.formats.dialect import Dialect, sniff, split
from fitline.tables.formats.header import is_comment, is_figure, no_rows
from fitline.tables.options import Reading
from fitline.tables.streams import BLOCK_BYTES, Stream, count_byte, line_blocks
from fitline.tables.table import Cells, Table, cells_of_frame

_SPACE = " \r\n"
_RULE = re.compile(r"[-+=| ]*[-=]{3}[-+=| ]*")
_END = "\uffff"


def read_delimited(stream: Stream, reading: Reading) -> Iterator[Table]:
    blocks = line_blocks(stream, reading.meter, quoted=True)
    first = next(blocks, None)
    if first is None:
        raise no_rows()
    dialect = sniff(first, reading)
    header, line = dialect.header, dialect.skipped + 1
    first = first.split(b"\n", dialect.skipped)[-1]
    for block in chain([first], blocks):
        cells: Floats | tuple[Cells, ...]
        lines: Ints | None
        if (frame := _parse(block, dialect)) is not None:
            count = count_byte(block, "\n") if b'"' in block else len(frame)
            cells = cells_of_frame(frame)
            lines = np.arange(line, line + count) if count == len(frame) else None
        else:
            count = count_byte(block, "\n")
            cells, lines = _parse_untidy(block, dialect, line, reading.aligned)
        line += count
        yield Table(
            header.names, cells, header.named, lines=lines, decimal=dialect.decimal, textual=True
        )


def _parse(block: bytes, dialect: Dialect) -> pl.DataFrame | None:
    """A block in which every line is one full row; None for any other."""
    spaced_quote = f'{dialect.separator} "'.encode()
    if b'"' in block and spaced_quote in block:
        return None
    frame = None
    if any(dialect.numeric) and not (dialect.decimal in (",", ";") and b"." in block):
        frame = _polars(block, dialect, dialect.numeric, dialect.missing)
        if frame is None and not dialect.missing:  # Looking for marks slows parsing by a third.
            dialect.missing = MISSING
            frame = _polars(block, dialect, dialect.numeric, MISSING)
    if frame is None:
        frame = _polars(block, dialect, [False] * len(dialect.numeric), dialect.missing)
        if frame is None:
            return None
        # A column that has stopped being plain numbers stays text for the survey to judge.
        dialect.numeric = [
            numeric and column.cast(pl.Float64, strict=False).null_count() == column.null_count()
            for numeric, column in zip(dialect.numeric, frame, strict=True)
        ]
    return frame if _is_full(frame, block, dialect.separator) else None


def _polars(
    block: bytes, dialect: Dialect, numeric: list[bool], missing: tuple[str, ...]
) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            block,
            has_header=False,
            separator=dialect.separator,
            schema={str(at): pl.Float64 if flag else pl.String for at, flag in enumerate(numeric)},
            null_values=list(missing) or None,
            decimal_comma=dialect.decimal == ",",
        )
    except pl.exceptions.PolarsError:
        return None


def _is_full(frame: pl.DataFrame, block: bytes, separator: str) -> bool:
    """polars pads short lines with nulls and takes a comment for a row."""
    first, last = frame.to_series(0), frame.to_series(-1)
    if (
        first.dtype == pl.String
        and frame.width == 1
        and (first.str.contains(r"^(?:# |```|\s*$)")).any()
    ):
        return False
    if not last.has_nulls():
        return True
    if first.has_nulls() and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return False
    between = count_byte(block, separator)
    if b'"' in block:
        texts = (column for column in frame if column.dtype == pl.String)
        between -= sum(int(t.str.count_matches(separator, literal=True).sum()) for t in texts)
    return bool(between == frame.height * (frame.width - 1))


def _parse_untidy(
    block: bytes, dialect: Dialect, line: int, aligned: bool
) -> tuple[tuple[Cells, ...], Ints]:
    """Leaves out empty lines, comments and footnotes, and names a line of the wrong length."""
    width = len(dialect.numeric)
    # A quote that is never closed would swallow the rest of the block, and this last line too.
    text = io.StringIO(f"{block.decode().rstrip(_SPACE)}\n{_END}", newline=None)
    rows, lines = [], []
    notes: list[tuple[int, list[str]]] = []
    following = line
    for end, row in split(text, dialect.separator):
        number, following = following, line + end
        if row == [_END]:
            break
        if row and row[-1].endswith(_END):
            raise Refusal(
                "malformed_csv",
                f"A quote opened in the row on line {number} is never closed. "
                'Close it; inside quotes, write a quote twice, as in "5"" pipe".',
                {"line": number},
            )
        if not any(map(str.strip, row)):
            if not aligned or len(row) < width > 1:
                continue
            row = [""] * width
        elif _is_remark(row, width):
            continue
        if len(row) == 1 < width and not is_figure(row[0]) and "\n" not in row[0]:
            notes.append((number, row))  # A footnote, unless a row follows.
            continue
        if (notes and any(row)) or len(row) < width or any(map(str.strip, row[width:])):
            raise _ragged(*(notes[0] if notes else (number, row)), dialect)
        rows.append(row)
        lines.append(number)
    while rows and not any(rows[-1]) and len(block) < BLOCK_BYTES // 2:  # The file's end.
        del rows[-1], lines[-1]
    return _columns(rows, width), np.array(lines, dtype=np.intp)


def _is_remark(row: list[str], width: int) -> bool:
    worded = row[0].startswith(("# ", "```")) and not any(map(is_figure, row))
    ruled = len(row) != width and _RULE.fullmatch("".join(row))
    return bool(ruled) or (is_comment(row) and (len(row) != width or worded))


def _columns(rows: Iterable[list[str]], width: int) -> tuple[Cells, ...]:
    columns = list(zip(*rows, strict=False))[:width] or [()] * width
    return tuple(pl.Series(values=cells, dtype=pl.String).replace("", None) for cells in columns)


def _ragged(line: int, row: list[str], dialect: Dialect) -> Refusal:
    width = len(dialect.numeric)
    above = (
        f"the header has {width} names" if dialect.header.named else f"the first row has {width}"
    )
    return Refusal(
        "ragged_row",
        f"The row on line {line} has {len(row)} fields but {above}: "
        f"{quote(dialect.separator.join(row))}. Give every row one field for each column, and "
        f"close or double any quote. If the header is at fault, correct it or pass "
        f"header=false&skip_rows={dialect.skipped}; if the separator is not "
        f"{quote(dialect.separator)}, pass `separator`.",
        {"line": line},
    )
