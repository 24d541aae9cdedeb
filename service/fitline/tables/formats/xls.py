"""xls workbooks.

calamine reads them too, but it lays out every sheet in full on opening the file, so that a few
kilobytes with far-apart cells would exhaust the memory of the process.
"""

import io
from collections.abc import Iterator
from typing import Any

import xlrd

from fitline.errors import Malformed, Refusal
from fitline.limits import Meter
from fitline.tables.formats.workbook import CELL_BYTES, Sheet, read_sheets, wanted_sheets
from fitline.tables.options import Reading
from fitline.tables.streams import Stream, limit_buffer
from fitline.tables.table import Table

_LAST_DAY = 2_958_466  # Excel's number for the first day of the year 10000.


def read_xls(stream: Stream, reading: Reading) -> Iterator[Table]:
    data = stream.whole("a workbook")
    try:
        sheets = _sheets(data, reading)
    except Refusal:
        raise
    except Exception:  # On damaged data, xlrd raises whatever its parsing runs into.
        raise Malformed(
            "malformed_xls",
            "The body is an Office file but no readable xls workbook. If it has a password, "
            "save it without one. With curl, send it with --data-binary, not -d.",
        ) from None
    yield from read_sheets(sheets, reading)


def _sheets(data: bytes, reading: Reading) -> dict[str, Sheet]:
    book = xlrd.open_workbook(
        file_contents=data,
        logfile=io.StringIO(),
        formatting_info=True,  # For the merged cells.
        on_demand=True,
        ragged_rows=True,
    )
    sheets, cells = {}, 0
    for name in wanted_sheets(book.sheet_names(), reading):
        sheet = book.sheet_by_name(name)
        cells += sheet.nrows * sheet.ncols
        limit_buffer(reading.meter, cells * CELL_BYTES, "the rectangles of the sheets")
        sheets[name] = _sheet(sheet, book.datemode, reading.meter)
        book.unload_sheet(name)
    return sheets


def _sheet(sheet: Any, date_mode: int, meter: Meter) -> Sheet:
    meter.check()
    rows = {}
    for number, cells in enumerate(sheet.get_rows(), 1):
        row = [_value(cell, date_mode) for cell in cells]
        if row.count(None) < len(row):
            rows[number] = row + [None] * (sheet.ncols - len(row))
    merged = [(left, range(top + 1, end + 1)) for top, end, left, _ in sheet.merged_cells]
    return Sheet(rows, merged)


def _value(cell: Any, date_mode: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < _LAST_DAY:
        moment = xlrd.xldate_as_datetime(cell.value, date_mode)
        return moment.time() if cell.value < 1 else moment
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return bool(cell.value)
    return None if cell.ctype == xlrd.XL_CELL_ERROR or cell.value == "" else cell.value
