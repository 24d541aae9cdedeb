"""xlsx workbooks."""

import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported

from fitline.errors import Malformed
from fitline.tables.formats.workbook import Sheet, read_sheets, wanted_sheets
from fitline.tables.formats.xlsx_sizes import admit
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, limit_columns
from fitline.tables.table import Table


def read_xlsx(stream: Stream, reading: Reading) -> Iterator[Table]:
    packed = stream.whole("a workbook")
    try:
        file, has_merged_cells = admit(packed, reading.meter)
        with file:  # The parser makes a copy.
            book = CalamineWorkbook.from_filelike(file)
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
        number: row
        for number, row in enumerate(sheet.iter_rows(), 1)
        if row[0] != "" or row.count("") < len(row)
    }
    first_column = sheet.start[1]
    merged = [(left - first_column, range(top + 1, end + 2)) for (top, left), (end, _) in ranges]
    return Sheet(rows, merged)
