"""CSV, TSV and columns aligned with spaces, block by block."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.errors import Refusal, quote
from fitline.tables.cells.missing import MISSING
from fitline.tables.cells.survey import ZERO_PADDED
from fitline.tables.formats.dialect import Dialect, code_floor, limit_fields, sniff, split
from fitline.tables.formats.header import is_comment, is_figure, no_rows
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, count_byte, limit_buffer, line_blocks
from fitline.tables.table import Cells, DecimalMark, Table, cells_of_frame

_SPACE = " \r\n"
_RULE = re.compile(r"[-+=| ]*[-=]{3}[-+=| ]*")
_END = "\uffff"


@dataclass(slots=True)
class _Tail:
    """The lines since the last row. They are the end of the file, unless another row follows."""

    note: tuple[int, list[str]] | None = None  # The first that has one field, with its number.
    empty: list[int] = field(default_factory=list)  # Those that will keep their place as rows.

    def end(self, dialect: Dialect) -> list[int]:
        """A row follows, so a note was a short row. Give the numbers of the empty lines."""
        if self.note:
            raise _ragged(*self.note, dialect)
        empty, self.empty = self.empty, []
        return empty


def read_delimited(stream: Stream, reading: Reading) -> Iterator[Table]:
    blocks = line_blocks(stream, reading.meter, quoted=True)
    first = next(blocks, None)
    if first is None:
        raise no_rows()
    dialect = sniff(first, reading)
    line, tail = dialect.skipped + 1, _Tail()
    first = first.split(b"\n", dialect.skipped)[-1]
    for block in chain([first], blocks):
        frame = _parse(block, dialect)
        if frame is None:
            yield _table(dialect, *_parse_untidy(block, dialect, line, tail, reading))
            line += count_byte(block, "\n")
            continue
        if empty := tail.end(dialect):
            nothing = np.broadcast_to(np.nan, (len(empty), frame.width))
            yield _table(dialect, nothing, np.array(empty))
        count = count_byte(block, "\n") if b'"' in block else len(frame)
        lines = np.arange(line, line + count) if count == len(frame) else None
        yield _table(dialect, cells_of_frame(frame), lines)
        line += count


def _table(dialect: Dialect, cells: Floats | tuple[Cells, ...], lines: Ints | None) -> Table:
    header = dialect.header
    return Table(
        header.names,
        cells,
        header.named,
        lines=lines,
        decimal=dialect.decimal,
        textual=True,
        notices=header.notices,
    )


def _parse(block: bytes, dialect: Dialect) -> pl.DataFrame | None:
    """A block in which every line is one full row; None for any other."""
    spaced_quote = f'{dialect.separator} "'.encode()
    if b'"' in block and spaced_quote in block:
        return None
    frame = _parse_typed(block, dialect)
    if frame is None or _may_have_lost_zeros(frame, dialect):
        frame = _polars(block, dialect, [False] * len(dialect.numeric), dialect.missing)
        if frame is None:
            return None
        _note_text_columns(frame, dialect)
    return frame if _is_full(frame, block, dialect.separator) else None


def _parse_typed(block: bytes, dialect: Dialect) -> pl.DataFrame | None:
    """The block with its numeric columns as doubles; None if a cell of theirs is something else."""
    point_may_group = dialect.decimal in (DecimalMark.COMMA, DecimalMark.AMBIGUOUS)
    if not any(dialect.numeric) or (point_may_group and b"." in block):
        return None
    frame = _polars(block, dialect, dialect.numeric, dialect.missing)
    if frame is None and dialect.may_drop_words and not dialect.missing:
        dialect.missing = MISSING  # Not from the start: looking for them slows parsing by a third.
        frame = _polars(block, dialect, dialect.numeric, MISSING)
    return frame


def _may_have_lost_zeros(frame: pl.DataFrame, dialect: Dialect) -> bool:
    return any((frame.to_series(at) < floor).any() for at, floor in dialect.code_floors.items())


def _note_text_columns(text: pl.DataFrame, dialect: Dialect) -> None:
    """Note the columns that have stopped being plain numbers: they stay text for the survey."""
    for at in np.flatnonzero(dialect.numeric).tolist():
        column = text.to_series(at).drop_nulls()
        plain = not column.cast(pl.Float64, strict=False).has_nulls()
        if at in dialect.code_floors and len(column):
            plain = plain and not column.str.contains(ZERO_PADDED).any()
            dialect.code_floors[at] = code_floor(set(column.unique()))
        if not plain:
            dialect.numeric[at] = False
            dialect.code_floors.pop(at, None)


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
            decimal_comma=dialect.decimal is DecimalMark.COMMA,
        )
    except pl.exceptions.PolarsError:
        return None


def _is_full(frame: pl.DataFrame, block: bytes, separator: str) -> bool:
    """Whether each line was a whole row. polars pads short lines and takes a comment for a row."""
    first, last = frame.to_series(0), frame.to_series(-1)
    if first.dtype == pl.String:
        remark = r"^(?:# |```|\s*$)" if frame.width == 1 else r"^(?:# |```)"
        if first.str.contains(remark).any():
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
    block: bytes, dialect: Dialect, line: int, tail: _Tail, reading: Reading
) -> tuple[tuple[Cells, ...], Ints]:
    """Parse line by line: leave out empty lines, comments and footnotes, and name a ragged row."""
    width = len(dialect.numeric)
    # A quote that is never closed would swallow the rest of the block, and this last line too.
    text = io.StringIO(f"{block.decode().rstrip(_SPACE)}\n{_END}", newline=None)
    rows: list[list[str]] = []
    lines: list[int] = []
    following = line
    for end, row in split(_limited(text, dialect, reading), dialect.separator):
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
            if reading.aligned and (len(row) >= width or width == 1):
                tail.empty.append(number)
        elif _is_remark(row, width):
            continue
        elif len(row) == 1 < width and not is_figure(row[0]) and "\n" not in row[0]:
            tail.note = tail.note or (number, row)
        else:
            empty = tail.end(dialect)
            if len(row) < width or any(map(str.strip, row[width:])):
                raise _ragged(number, row, dialect)
            rows += [[""] * width] * len(empty) + [row]
            lines += [*empty, number]
    if reading.aligned and width == 1:  # The empty lines that were stripped above.
        tail.empty += range(number, line + count_byte(block, "\n"))
    limit_buffer(reading.meter, 8 * max(width, 8) * len(tail.empty), "a run of empty rows")
    return _columns(rows, width), np.array(lines, dtype=np.intp)


def _limited(lines: Iterable[str], dialect: Dialect, reading: Reading) -> Iterator[str]:
    for line in lines:
        limit_fields(line, dialect.separator, reading.meter)
        yield line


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
