"""Where the table starts in a text file or a sheet, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from fitline.errors import Notice, Refusal, listing
from fitline.tables.cells.missing import is_missing
from fitline.tables.names import default_names, match_key, tidy, unnamed
from fitline.tables.options import Reading

SAMPLE_ROWS = 60
_FIGURE = re.compile(r"\s*\(?[-+−$€£]?[0-9.,]*[0-9][-+0-9.,:/eETZ%\s]*\)?")
_BRACKETED = re.compile(r"[(\[].*[)\]]")
_UNIT_ROWS = 2


@dataclass(frozen=True, slots=True)
class Header:
    names: tuple[str, ...]
    named: bool
    first_row: int  # Position of the first row of data among the rows given.
    notices: tuple[Notice, ...] = ()


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so unlike a name."""
    return _FIGURE.fullmatch(cell) is not None


def is_comment(row: Sequence[str]) -> bool:
    return bool(row) and row[0].startswith(("#", "//", "```")) and not is_missing(row[0])


def no_rows() -> Refusal:
    return Refusal("no_rows", "The data has no rows. Send at least one, below the header if any.")


def find_header(rows: Sequence[Sequence[str]], reading: Reading) -> Header:
    """Skips titles, comments and export details: rows that fill too little of the table's width."""
    filled = [_filled(row) for row in rows]
    body = [count for row, count in zip(rows, filled, strict=True) if count and not is_comment(row)]
    if not any(filled):
        raise no_rows()
    enough = median_high(body[len(body) // 2 :] or [1]) // 2 + 1
    full = [position for position, count in enumerate(filled) if count >= enough]
    plain = [position for position in full if not is_comment(rows[position])] or full
    if not plain:
        raise no_rows()
    choice = reading.options.header
    top = None if choice is False else _naming_row(rows, full, reading.expected)
    if top is None:
        top = plain[0]
        below = [rows[position] for position in plain[1:6]]
        if not (_has_names(rows[top], below) if choice is None else choice):
            # A row of figures is data, however sparse.
            top = next((at for at in range(top) if _only_figures(rows[at])), top)
            width = len(rows[plain[0]])
            return Header(default_names(width), False, top)
    names = _names(rows[top], set(map(match_key, reading.expected)))
    for at, name in enumerate(names):
        if not name:
            names[at] = f"{unnamed(at)} again" if unnamed(at) in names else unnamed(at)
    units = _unit_rows(rows[top + 1 :], len(names))
    if not units:
        return Header(tuple(names), True, top + 1)
    cells = listing(cell.strip() for row in units for cell in row if cell.strip())
    notice = Notice(code="units_skipped", message=f"Skipped as units under the header: {cells}.")
    return Header(tuple(names), True, top + 1 + len(units), (notice,))


def _unit_rows(rows: Sequence[Sequence[str]], width: int) -> Sequence[Sequence[str]]:
    """The first one or two of the rows under a header, if they give its columns' units."""
    count = 0
    for row in rows[:_UNIT_ROWS]:
        if not any(map(str.strip, row)) or any(map(_is_value, row)):
            break
        count += 1
    if not count:
        return []
    body = [row for row in rows[count:] if len(row) == width and not is_comment(row)]
    if not body:
        return []
    columns = [{cell.strip() for cell in cells} for cells in zip(*body, strict=True)]
    while count and not _gives_units(rows[count - 1], columns):
        count -= 1
    return rows[:count]


def _is_value(cell: str) -> bool:
    """A 1 is the unit of a pure number, and <5 is a measurement."""
    cell = cell.strip()
    return cell.startswith(("<", ">")) or (cell != "1" and is_figure(cell))


def _gives_units(row: Sequence[str], columns: Sequence[set[str]]) -> bool:
    """Whether a row has words above figures, and none of the text that the rows below have."""
    above_figures: list[str] = []
    above_text: list[str] = []
    for cell, below in zip(map(str.strip, row), columns, strict=False):
        if is_missing(cell) or cell in ("-", "1"):
            continue
        if cell in below:
            return False
        figures = sum(map(is_figure, below))
        (above_figures if 2 * figures > len(below) else above_text).append(cell)
    if len(above_figures) != 1:
        return len(above_figures) > 1
    # One word may as well be a slip in a row of data, unless the row holds nothing else.
    alone = len(row) > 1 and not above_text and "1" not in row
    return alone or _BRACKETED.fullmatch(above_figures[0]) is not None


def _filled(row: Sequence[str]) -> int:
    count = len(row) - list(map(str.strip, row)).count("")
    if 0 < count == len(row) - 1 and not row[0].strip():
        return len(row)  # An index has no name.
    return count


def _only_figures(row: Sequence[str]) -> bool:
    return len(row) > 1 and any(row) and all(is_figure(cell) for cell in row if cell)


def _names(row: Sequence[str], wanted: set[str]) -> list[str]:
    """numpy writes its header as a comment, and some tools put names in single quotes."""
    first, *rest = map(tidy, row)
    if match_key(first) not in wanted and (
        first.startswith("# ") or match_key(first[1:]) in wanted
    ):
        first = first.removeprefix("#").lstrip()
    names = [first, *rest]
    if all(re.fullmatch("'.*'", name) for name in names):
        return [name[1:-1] for name in names]
    return names


def _naming_row(
    rows: Sequence[Sequence[str]], full: list[int], expected: Sequence[str]
) -> int | None:
    """The first row that has the most of the expected names, among those above the data."""
    wanted = set(map(match_key, expected))
    best, most = None, 0
    for position in full:
        row = rows[position]
        count = len(wanted.intersection(map(match_key, _names(row, wanted))))
        if count > most:
            best, most = position, count
        # A named row ends the search once the rows below it stop looking like preamble.
        figures_allowed = 1 if best is None else 0
        if not is_comment(row) and sum(map(is_figure, row)) > figures_allowed:
            break
    return best


def _has_names(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """True unless the row has figures, and no word above a column of figures."""
    if not any(map(is_figure, row)):
        return True
    return any(
        not is_figure(name) and not is_missing(name.strip()) and all(map(is_figure, cells))
        for name, *cells in zip(row, *below, strict=False)
        if cells
    )
