"""xlsx workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from fitline.arrays import Ints
from fitline.errors import Malformed, Refusal, listing
from fitline.limits import Meter
from fitline.tables.formats.workbook import CELL_BYTES, Sheet, read_sheets, wanted_sheets
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, limit_body, limit_buffer, limit_columns
from fitline.tables.table import Table

_CELL_REFERENCE = r"""\sr\s*=\s*["'][A-Za-z]*[0-9]+"""
_SHARED_TEXT = r"(?s)<(?:\w+:)?si(?:\s*/>|[\s>].*?</(?:\w+:)?si\s*>)"
_TEXT_USE = r"""t\s*=\s*["']s["'][^<]*<(?:\w+:)?v>\s*[0-9]+"""


def read_xlsx(stream: Stream, reading: Reading) -> Iterator[Table]:
    data = io.BytesIO(stream.whole("a workbook"))
    try:
        has_merged_cells = _admit(data, reading.meter)
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        sheets = {
            name: _sheet(book, name, has_merged_cells, reading)
            for name in wanted_sheets(book.sheet_names, reading)
        }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, CalamineError):
        raise Malformed(
            "malformed_xlsx",
            "The body is a zip file but no readable xlsx workbook. Unzip it, or save it again as "
            "xlsx or CSV. With curl, send it with --data-binary, not -d.",
        ) from None
    yield from read_sheets(sheets, reading)


def _admit(data: io.BytesIO, meter: Meter) -> bool:
    """Refuse a workbook that is small only while it is packed. Say if it may have merged cells."""
    with zipfile.ZipFile(data) as archive:
        names = archive.namelist()
        if not any(name.lower().startswith("xl/") or name == "content.xml" for name in names):
            raise Refusal(
                "unsupported_format",
                f"The body is a zip archive of {listing(names, 3)}, not an xlsx workbook. "
                "Unzip it and send the table, plain or gzipped.",
            )
        size = sum(member.file_size for member in archive.infolist())
        limit_body(meter, size)
        limit_buffer(meter, size, "the unpacked workbook")
        lengths, uses = np.zeros(1, np.int64), []
        has_merged_cells = any(name.lower().endswith("workbook.bin") for name in names)  # xlsb.
        for member in archive.infolist():
            meter.check()
            xml = pl.Series([archive.read(member).decode("latin-1")])  # It checks the stated size.
            if member.filename.lower().endswith("sharedstrings.xml"):
                lengths = np.append(_matches(xml, _SHARED_TEXT).str.len_bytes().to_numpy(), 0)
            uses.append(_numbers(_matches(xml, _TEXT_USE)))
            limit_buffer(meter, _rectangle(xml) * CELL_BYTES, "the rectangle of a sheet")
            has_merged_cells |= xml.str.contains("mergeCell", literal=True)[0]
        texts = sum(int(lengths.take(each, mode="clip").sum()) for each in uses)
        limit_buffer(meter, texts, "the text of the workbook's cells")
    return has_merged_cells


def _rectangle(xml: pl.Series) -> int:
    """The number of cells from A1 to the last row and column that a sheet refers to."""
    references = _matches(xml, _CELL_REFERENCE)
    letters = references.str.strip_chars_end("0123456789").unique()
    width = max(map(_column_number, letters), default=0)
    return width * int(_numbers(references).max(initial=0))


def _matches(xml: pl.Series, pattern: str) -> pl.Series:
    found: pl.Series = xml.str.extract_all(pattern)[0]
    return found


def _numbers(matches: pl.Series) -> Ints:
    """The number that each match ends in."""
    return (
        matches.str.extract(r"[0-9]+$", 0).cast(pl.Int64, strict=False).fill_null(2**40).to_numpy()
    )


def _column_number(reference: str) -> int:
    letters = re.split("[\"']", reference)[-1].upper()[:8]
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _sheet(book: CalamineWorkbook, name: str, has_merged_cells: bool, reading: Reading) -> Sheet:
    try:  # Looking for merged cells parses the sheet a second time.
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merged_cells)
        ranges = sheet.merged_cell_ranges if has_merged_cells else []
    except MergedCellsNotSupported:  # In OpenDocument.
        sheet, ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return Sheet({}, [])
    limit_columns(reading.meter, sheet.width)
    rows = {
        number: [None if cell == "" else cell for cell in row] if "" in row else row
        for number, row in enumerate(sheet.iter_rows(), 1)
        if row[0] != "" or row.count("") < len(row)
    }
    first_column = sheet.start[1]
    merged = [(left - first_column, range(top + 1, end + 2)) for (top, left), (end, _) in ranges]
    return Sheet(rows, merged)
