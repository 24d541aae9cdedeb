"""xlsx workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from fitline.arrays import Ints
from fitline.errors import Malformed, Refusal, listing, quote, suggestion
from fitline.limits import Meter
from fitline.tables.formats.header import SAMPLE_ROWS, find_header, no_rows
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, limit_body, limit_buffer, limit_columns
from fitline.tables.table import Cells, Table, cells_of, match_key, spell

_CELL_REFERENCE = r"""\sr\s*=\s*["'][A-Za-z]*[0-9]+"""
_SHARED_TEXT = r"(?s)<(?:\w+:)?si(?:\s*/>|[\s>].*?</(?:\w+:)?si\s*>)"
_TEXT_USE = r"""t\s*=\s*["']s["'][^<]*<(?:\w+:)?v>\s*[0-9]+"""
_CELL_BYTES = 32  # What the parser takes for each cell of a sheet's rectangle, filled or not.


def read_workbook(stream: Stream, reading: Reading) -> Iterator[Table]:
    data = io.BytesIO(stream.whole("a workbook"))
    try:
        _admit(data, reading.meter)
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        sheets = {name: _rows(book, name, reading) for name in _sheet_names(book, reading)}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, CalamineError):
        raise Malformed(
            "malformed_xlsx",
            "The body is a zip file but no readable xlsx workbook. Unzip it, or save it again as "
            "xlsx or CSV. With curl, send it with --data-binary, not -d.",
        ) from None
    tables = {name: _table(rows, reading) for name, rows in sheets.items() if len(rows) > 0}
    yield _choose({name: table for name, table in tables.items() if len(table)}, reading)


def _admit(data: io.BytesIO, meter: Meter) -> None:
    """Refuse a workbook that is small only while it is packed."""
    with zipfile.ZipFile(data) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limit_body(meter, size)
        limit_buffer(meter, size, "the unpacked workbook")
        lengths, uses = np.zeros(1, np.int64), []
        for member in archive.infolist():
            meter.check()
            xml = pl.Series([archive.read(member).decode("latin-1")])  # It checks the stated size.
            if member.filename.lower().endswith("sharedstrings.xml"):
                lengths = np.append(_matches(xml, _SHARED_TEXT).str.len_bytes().to_numpy(), 0)
            uses.append(_numbers(_matches(xml, _TEXT_USE)))
            references = _matches(xml, _CELL_REFERENCE)
            letters = references.str.strip_chars_end("0123456789").unique()
            width = max(map(_column_number, letters), default=0)
            height = int(_numbers(references).max(initial=0))
            limit_buffer(meter, height * width * _CELL_BYTES, "the rectangle of a sheet")
        texts = sum(int(lengths.take(each, mode="clip").sum()) for each in uses)
        limit_buffer(meter, texts, "the text of the workbook's cells")


def _matches(xml: pl.Series, pattern: str) -> pl.Series:
    found: pl.Series = xml.str.extract_all(pattern)[0]
    return found


def _numbers(matches: pl.Series) -> Ints:
    """The one that each ends in."""
    return (
        matches.str.extract(r"[0-9]+$", 0).cast(pl.Int64, strict=False).fill_null(2**40).to_numpy()
    )


def _column_number(reference: str) -> int:
    letters = re.split("[\"']", reference)[-1].upper()[:8]
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _sheet_names(book: CalamineWorkbook, reading: Reading) -> list[str]:
    wanted = reading.options.sheet
    names = [
        name for name in book.sheet_names if wanted is None or match_key(name) == match_key(wanted)
    ]
    if wanted is not None and not names:
        raise Refusal(
            "unknown_sheet",
            f"There is no sheet {quote(wanted)}.{suggestion(wanted, book.sheet_names)} "
            f"The sheets are {listing(book.sheet_names)}.",
        )
    return names


def _rows(book: CalamineWorkbook, name: str, reading: Reading) -> dict[int, list[Any]]:
    """The rows that hold something, by their number in the sheet."""
    sheet = book.get_sheet_by_name(name)
    if sheet.start is None:
        return {}
    limit_columns(reading.meter, sheet.width)
    return {
        number: [None if cell == "" else cell for cell in row] if "" in row else row
        for number, row in enumerate(sheet.iter_rows(), 1)
        if number > reading.options.skip_rows and (row[0] != "" or row.count("") < len(row))
    }


def _table(numbered: dict[int, list[Any]], reading: Reading) -> Table:
    rows = list(numbered.values())
    sample = [[spell(cell) or "" for cell in row] for row in rows[:SAMPLE_ROWS]]
    header = find_header(sample, reading)
    lines = list(numbered)[header.first_row :]
    lines = list(range(lines[0], lines[-1] + 1)) if lines and reading.aligned else lines
    body = [numbered.get(line, [None] * len(rows[0])) for line in lines]
    cells = tuple(_column([row[at] for row in body]) for at in range(len(header.names)))
    return Table(header.names, cells, header.named, lines=np.array(lines, dtype=np.intp))


def _column(values: list[Any]) -> Cells:
    """A workbook has one type of number, but 42 should come back as 42."""
    cells = cells_of(values)
    if (
        isinstance(cells, np.ndarray)
        and not ((cells != np.trunc(cells.clip(-1e15, 1e15))) > np.isnan(cells)).any()
    ):
        return pl.Series(cells, nan_to_null=True).cast(pl.Int64)
    return cells


def _choose(tables: dict[str, Table], reading: Reading) -> Table:
    """The sheet with the most of the expected columns, then the one that is a table at all."""
    if not tables:
        raise no_rows()
    wanted = set(map(match_key, reading.expected))
    merit = {
        name: (len(wanted.intersection(map(match_key, table.names))), len(table.names) > 1)
        for name, table in tables.items()
    }
    best = [name for name in tables if merit[name] == max(merit.values())]
    if len(best) > 1:
        raise Refusal(
            "ambiguous_sheet",
            f"The sheets {listing(best)} could each be the data. Choose one with sheet=NAME.",
        )
    return tables[best[0]]
