"""The one way in for rows: the content decides the format."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from fitline.errors import Malformed, Refusal
from fitline.tables.formats.delimited import read_delimited
from fitline.tables.formats.header import no_rows
from fitline.tables.formats.records import read_lines
from fitline.tables.options import Reading
from fitline.tables.streams import GZIP_MAGIC, Stream, as_utf8, decompress
from fitline.tables.table import Table

_PEEK = 1 << 18
_JSON = re.compile(rb'\s*(?:\{|\[\s*(?:[\[\]{"0-9-]|$))')
_JSON_LINES = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_WRAPPED_JSON = re.compile(rb"""\s*(?:```|//|')[^\n{]*[\s\[]*\{\s*["']""")
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook",
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\xfd7zX": "packed with xz",
    b"BZh9": "packed with bzip2",
    b"\x1f\x8b\x08\x00": "gzip inside gzip inside gzip",
}


def is_document(text: bytes) -> bool:
    """Whether text is one JSON value, as opposed to a file of another kind."""
    return _JSON.match(text) is not None and not _is_lines(text)


def _is_lines(text: bytes) -> bool:
    return (b"\n" in text or b"\r" in text) and _JSON_LINES.match(text) is not None


def open_data(chunks: Iterable[bytes], reading: Reading) -> bytes | Iterator[Table]:
    """The text of a JSON document, which may hold options too; or the blocks of any other file."""
    stream = Stream(chunks, reading.meter)
    for _ in range(2):  # A .gz file may also travel with Content-Encoding: gzip.
        if stream.peek(2) == GZIP_MAGIC:
            stream = Stream(decompress(stream), reading.meter)
    if read := _binary_reader(stream.peek(8)):
        return numbered(read(stream, reading))
    stream = Stream(as_utf8(stream, reading), reading.meter)
    head = stream.peek(_PEEK)
    if not head.strip():
        raise Malformed(
            "empty_body",
            "The body is empty. Send JSON, or a file with curl --data-binary @FILE.",
        )
    if is_document(head):
        return stream.whole("a JSON document")
    if _WRAPPED_JSON.match(head):
        raise Malformed(
            "malformed_json",
            "The JSON starts with a code fence, a comment or a quote on line 1. Remove it.",
        )
    read = read_lines if _is_lines(head) else read_delimited
    return numbered(read(stream, reading))


def _binary_reader(magic: bytes) -> Any:
    # These readers are imported at first use, which keeps them out of start-up time.
    if magic.startswith(b"PK\x03\x04"):
        from fitline.tables.formats.workbook import read_workbook

        return read_workbook
    if re.match(rb"PAR1[\x00-\x1f]|ARROW1\0|\xff{4}", magic):
        from fitline.tables.formats.arrow import read_arrow, read_parquet

        return read_parquet if magic.startswith(b"PAR1") else read_arrow
    if magic[:4] in _UNREAD:
        raise Refusal(
            "unsupported_format",
            f"The body is {_UNREAD[magic[:4]]}. Send CSV, JSON, JSON Lines, Parquet, Arrow or "
            "xlsx, plain or gzipped.",
        )
    return None


def numbered(tables: Iterable[Table]) -> Iterator[Table]:
    """Blocks of a workable size that know their place in the whole."""
    start = 0
    for table in tables:
        table.start = start
        start += len(table)
        yield from table.blocks()
    if not start:
        raise no_rows()
