"""Where the table starts in a text file or a sheet, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from fitline.errors import Refusal
from fitline.tables.cells.numbers import is_missing
from fitline.tables.options import Reading
from fitline.tables.table import default_names, match_key, tidy, unnamed

SAMPLE_ROWS = 60
_FIGURE = re.compile(r"\s*[-+−$€£]?[0-9.,]*[0-9][-+0-9.,:/eETZ%\s]*")


@dataclass(frozen=True, slots=True)
class Header:
    names: tuple[str, ...]
    named: bool
    first_row: int  # Position of the first row of data among the rows given.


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
        names[at] = name or unnamed(at) + " again" * (unnamed(at) in names)
    return Header(tuple(names), True, top + 1)


def _filled(row: Sequence[str]) -> int:
    count = sum(map(bool, map(str.strip, row)))
    return count + (0 < count == len(row) - 1 and not row[0].strip())  # An index has no name.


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
    return (
        [name[1:-1] for name in names]
        if all(re.fullmatch("'.*'", name) for name in names)
        else names
    )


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
        if not is_comment(row) and sum(map(is_figure, row)) > (best is None):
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
