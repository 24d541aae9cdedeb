"""What the first lines of a delimited text file show: separator, header and column types."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

from fitline.errors import Refusal
from fitline.limits import MB, Meter
from fitline.tables.cells.missing import MISSING
from fitline.tables.formats.header import SAMPLE_ROWS, Header, find_header, is_comment, is_figure
from fitline.tables.names import match_key, unnamed
from fitline.tables.options import Reading
from fitline.tables.streams import limit_columns
from fitline.tables.table import DecimalMark

_SEPARATORS = "\t;|,"  # A tie goes to the earlier one: a comma may be a decimal mark.
_PLAIN = {
    mark: re.compile(rf"[-+]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?") for mark in ".,"
}
# Numbers that can be read with this decimal mark only, one on each line.
_TELLING = {
    mark: re.compile(
        rf"^[-+−$€£¥( ]*(?:\d*[{mark}](?!\d{{3}}\b)\d+|(?:0?|\d{{4,}})[{mark}]\d+"
        rf"|\d{{1,3}}(?:[{group}]\d{{3}})+(?:[{mark}]\d+|[{group}]\d{{3}}))"
        r"(?:[eE][-+]?\d+)?(?:\s?[$€£%])?\)? *$",
        re.MULTILINE,
    )
    for mark, group in (".,", ",.")
}
_ROUND_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d\d0")
_MARKS = {".": DecimalMark.POINT, ",": DecimalMark.COMMA}
_ALIGNED = re.compile(r"\d\.?  +[-.\d]")
csv.field_size_limit(1 << 30)  # `max_buffered_bytes` is the limit on a line.


@dataclass(frozen=True, slots=True)
class Dialect:
    separator: str  # A space stands for any run of white space.
    header: Header
    skipped: int  # Lines above the data.
    decimal: DecimalMark
    numeric: list[bool]  # The columns that the parser may read as doubles itself.
    # For those that may be codes of one length: a value below this may have had a leading zero.
    code_floors: dict[int, float]
    may_drop_words: bool  # Whether NA and the like are missing in every column.
    missing: tuple[str, ...] = ()  # The words that the parser has had to be told of.


def limit_fields(line: str, separator: str, meter: Meter) -> None:
    """Refuse a line of millions of fields before it is split into them."""
    if len(line) > MB:
        unquoted = re.sub(r'"[^"]*+"', "", line[: 2 * MB])
        fields = len(unquoted.split()) if separator == " " else unquoted.count(separator) + 1
        limit_columns(meter, fields)


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's fields, with the number of lines read up to its end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in rows:
            yield rows.line_num, row
    except csv.Error as error:
        raise Refusal(
            "malformed_csv", f"The text cannot be split into fields ({error}). Save it as CSV."
        ) from None


def sniff(block: bytes, reading: Reading) -> Dialect:
    options = reading.options
    lines, skipped = _sample(block, options.skip_rows)
    separator = {"tab": "\t", "space": " "}.get(options.separator or "", options.separator)
    if lines and (hint := re.fullmatch(r'"?sep=([,;|\t])"?\s*', lines[0])):  # Excel's hint.
        lines, skipped, separator = lines[1:], skipped + 1, separator or hint[1]
    separator = separator or _separator([line[:MB] for line in lines], reading)
    for line in lines:
        limit_fields(line, separator, reading.meter)
    if block.find(b"\n") == len(block) - 1:
        _refuse_flattened(lines, separator, reading)
    numbered = list(split(lines, separator))
    if separator == " ":
        numbered = [(end, _rejoined(row)) for end, row in numbered]
    rows = [row for _, row in numbered]
    if any(len(line) > MB for line in lines):  # The start of a huge cell shows what it is.
        rows = [[cell[:MB] for cell in row] for row in rows]
    limit_columns(reading.meter, median_high(map(len, rows or [[]])))
    header = find_header(rows, reading)
    limit_columns(reading.meter, len(header.names))
    skipped += numbered[header.first_row - 1][0] if header.first_row else 0
    # R's write.table has no name for its quoted row names.
    below = zip(rows[header.first_row :], lines[skipped - options.skip_rows :], strict=False)
    if (
        header.named
        and {(len(row) - len(header.names), line[0]) for row, line in below} == {(1, '"')}
        and lines[0][0] == '"'
    ):
        header = replace(header, names=(unnamed(0), *header.names))
    body = [row for row in rows[header.first_row :] if len(row) == len(header.names)]
    columns = [set(cells).difference(MISSING) for cells in zip(*body, strict=True)]
    columns = columns or [set() for _ in header.names]
    decimal = _MARKS[options.decimal] if options.decimal else _decimal(columns, separator)
    semicolons = separator == ";" and (len(header.names) > 1 or "," in "".join(lines))
    if decimal is DecimalMark.UNSEEN and semicolons:
        decimal = DecimalMark.AMBIGUOUS
    numeric = _numeric_columns(header, columns, decimal, reading)
    floors = {at: code_floor(cells) for at, cells in enumerate(columns) if numeric[at]}
    code_floors = {at: floor for at, floor in floors.items() if floor}
    may_drop_words = not reading.as_text and options.na_values is None
    return Dialect(separator, header, skipped, decimal, numeric, code_floors, may_drop_words)


def _numeric_columns(
    header: Header, columns: Sequence[set[str]], decimal: DecimalMark, reading: Reading
) -> list[bool]:
    """Which columns start as plain numbers that lose nothing by being parsed at once."""
    as_text = set(map(match_key, reading.as_text))
    if reading.verbatim or (as_text and not header.named):
        return [False] * len(columns)
    plain = _PLAIN["," if decimal is DecimalMark.COMMA else "."].fullmatch
    return [
        not (as_text and match_key(name) in as_text)
        and all(map(plain, cells))
        and not (decimal is DecimalMark.AMBIGUOUS and any("." in cell for cell in cells))
        for name, cells in zip(header.names, columns, strict=True)
    ]


def code_floor(cells: set[str]) -> float:
    """The least number with as many digits as these cells; 0 if they cannot be codes."""
    if not all(map(str.isdigit, cells)):
        return 0
    lengths = set(map(len, cells))
    if not cells or any(len(cell) > 2 and cell[0] == "0" for cell in cells):
        return math.inf
    return 10.0 ** (min(lengths) - 1) if len(lengths) == 1 and 2 < min(lengths) < 20 else 0


def _rejoined(row: list[str]) -> list[str]:
    """Splitting on spaces parts the "#" of a comment from its first word."""
    return [f"# {row[1]}", *row[2:]] if len(row) > 1 and row[0] == "#" else row


def _sample(block: bytes, skip: int) -> tuple[list[str], int]:
    lines: list[str] = []
    start = counted = 0
    for number in range(skip + 100 * SAMPLE_ROWS):
        end = block.find(b"\n", start) + 1
        if not end or counted == SAMPLE_ROWS:
            break
        if number >= skip:
            lines.append(block[start:end].decode().rstrip("\r\n").replace("\r", " ") + "\n")
            if lines[-1][0] not in "#\n":
                counted += 1
        start = end
    return lines, skip


def _separator(lines: Sequence[str], reading: Reading) -> str:
    """The separator that splits the most lines into the same number of fields."""
    lines = [line for line in lines if line.strip() and not is_comment([line])] or lines
    text, wanted = "".join(lines), set(map(match_key, reading.expected))
    if (
        lines
        and match_key(lines[0]) in wanted
        and all(map(is_figure, lines[1:]))
        and not re.search(r"[;\t]", text)
    ):
        return ";"  # One column, in which a comma is part of a number.
    if 2 * sum(bool(_ALIGNED.search(line)) for line in lines[-5:]) > len(lines[-5:]) and not any(
        separator in lines[-1].partition('"')[0] for separator in ";|,"
    ):
        return " "
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(present) == 1 and present[0] in lines[-1] and present[0] in lines[0]:
        return present[0]
    agreeing = {separator: _agreeing(lines, separator) for separator in present}
    best = max(present, key=agreeing.__getitem__, default=",")
    if 3 * agreeing.get(best, 0) >= len(lines):
        return best
    one_column = wanted.intersection(map(match_key, lines))
    spaced = 2 * _agreeing(lines, " ") > len(lines) and any(map(is_figure, text.split()))
    return " " if spaced and not one_column else best


def _agreeing(lines: Sequence[str], separator: str) -> int:
    widths = Counter(len(row) for _, row in split(lines, separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _decimal(columns: Sequence[set[str]], separator: str) -> DecimalMark:
    """The mark that the cells of the file show."""
    text = "\n".join(map("\n".join, columns))
    possible = _TELLING if re.search(r"[.,]\d{3}[.,]", text) else [m for m in ".," if m in text]
    shown = [mark for mark in possible if _TELLING[mark].search(text)]
    if len(shown) == 1:
        return _MARKS[shown[0]]
    # Whoever writes the decimal 1.200 writes 950.000 too, not 950.
    uneven = (
        any(map(str.isdigit, cells)) and any(map(_ROUND_THOUSANDS.fullmatch, cells))
        for cells in columns
    )
    if shown or (separator != "," and any(uneven)):
        return DecimalMark.AMBIGUOUS
    return DecimalMark.UNSEEN


def _refuse_flattened(lines: Sequence[str], separator: str, reading: Reading) -> None:
    fields = lines[0].split(separator if separator != " " else None) if len(lines) == 1 else []
    if len(fields) > 1 and reading.options.header is not False and not is_figure(fields[0]):
        raise Refusal(
            "no_rows",
            "The data is a single line: a header with no rows, or a file that lost its line "
            "breaks. curl -d @file strips them, so use --data-binary @file. "
            "For one row without names, pass header=false.",
        )
