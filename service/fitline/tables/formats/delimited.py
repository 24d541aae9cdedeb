"""CSV, TSV and columns aligned with spaces, block by block."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.cores import side_by_side
from fitline.errors import Refusal, quote
from fitline.tables.cells.arrays import Cells, cells_of_frame
from fitline.tables.cells.missing import MISSING
from fitline.tables.cells.survey import ZERO_PADDED
from fitline.tables.formats.dialect import Dialect, code_floor, limit_fields, sniff, split
from fitline.tables.formats.header import is_comment, is_figure, no_rows
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, count_byte, is_long, limit_buffer, line_blocks
from fitline.tables.table import DecimalMark, Table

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


@dataclass(frozen=True, slots=True)
class _Parsed:
    block: bytes
    assumed: Dialect
    learnt: Dialect  # With what this block showed, for those that follow.
    cells: Floats | tuple[Cells, ...] | None  # None unless every line is one full row.


def read_delimited(stream: Stream, reading: Reading) -> Iterator[Table]:
    blocks = line_blocks(stream, reading.meter, quoted=True)
    first = next(blocks, None)
    if first is None:
        raise no_rows()
    dialect = sniff(first, reading)
    line, tail = dialect.skipped + 1, _Tail()
    first = first.split(b"\n", dialect.skipped)[-1]

    def parse_ahead(block: bytes) -> _Parsed:
        return _parse(block, dialect)  # As the loop below has left it by then.

    for parsed in side_by_side(parse_ahead, chain([first], blocks), is_long):
        if parsed.assumed != dialect:
            parsed = _parse(parsed.block, dialect)
        block, dialect = parsed.block, parsed.learnt
        if parsed.cells is None:
            yield _table(dialect, *_parse_untidy(block, dialect, line, tail, reading))
            line += count_byte(block, "\n")
            continue
        if empty := tail.end(dialect):
            nothing = np.broadcast_to(np.nan, (len(empty), len(dialect.numeric)))
            yield _table(dialect, nothing, np.array(empty))
        table = _table(dialect, parsed.cells, None)
        count = count_byte(block, "\n") if b'"' in block else len(table)
        if count == len(table):
            table.lines = np.arange(line, line + count)
        yield table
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


def _parse(block: bytes, assumed: Dialect) -> _Parsed:
    spaced_quote = f'{assumed.separator} "'.encode()
    if b'"' in block and spaced_quote in block:
        return _Parsed(block, assumed, assumed, None)
    frame, dialect = _parse_typed(block, assumed)
    if frame is None or _may_have_lost_zeros(frame, dialect):
        frame = _polars(block, dialect, [False] * len(dialect.numeric))
        if frame is not None:
            dialect = _with_text_columns(frame, dialect)
    if frame is None or not _is_full(frame, block, dialect.separator):
        return _Parsed(block, assumed, dialect, None)
    return _Parsed(block, assumed, dialect, cells_of_frame(frame))


def _parse_typed(block: bytes, dialect: Dialect) -> tuple[pl.DataFrame | None, Dialect]:
    """The block with its numeric columns as doubles; None if a cell of theirs is something else."""
    point_may_group = dialect.decimal in (DecimalMark.COMMA, DecimalMark.AMBIGUOUS)
    if not any(dialect.numeric) or (point_may_group and b"." in block):
        return None, dialect
    frame = _polars(block, dialect, dialect.numeric)
    if frame is None and dialect.may_drop_words and not dialect.missing:
        # Not from the start: looking for these words slows parsing by a third.
        dialect = replace(dialect, missing=MISSING)
        frame = _polars(block, dialect, dialect.numeric)
    return frame, dialect


def _may_have_lost_zeros(frame: pl.DataFrame, dialect: Dialect) -> bool:
    return any((frame.to_series(at) < floor).any() for at, floor in dialect.code_floors.items())


def _with_text_columns(text: pl.DataFrame, dialect: Dialect) -> Dialect:
    """Note the columns that have stopped being plain numbers: they stay text for the survey."""
    numeric, code_floors = list(dialect.numeric), dict(dialect.code_floors)
    for at in np.flatnonzero(numeric).tolist():
        column = text.to_series(at).drop_nulls()
        plain = not column.cast(pl.Float64, strict=False).has_nulls()
        if at in code_floors and len(column):
            plain = plain and not column.str.contains(ZERO_PADDED).any()
            code_floors[at] = code_floor(set(column.unique()))
        if not plain:
            numeric[at] = False
            code_floors.pop(at, None)
    return replace(dialect, numeric=numeric, code_floors=code_floors)


def _polars(block: bytes, dialect: Dialect, numeric: list[bool]) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            block,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if b'"' in block else None,  # Watching for quotes costs a fifth.
            schema={str(at): pl.Float64 if flag else pl.String for at, flag in enumerate(numeric)},
            null_values=list(dialect.missing) or None,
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
