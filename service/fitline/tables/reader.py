"""The one way in for rows: the content decides the format."""

import re
from collections.abc import Callable, Iterable, Iterator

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
# How the files start that people send by mistake.
_UNSUPPORTED = {
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}": "an image",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "a Stata file",
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"(?:RD[AX][23]\n)?X\n\0\0": "an R data file",
    rb"\x89HDF|MATLAB \d\.\d MAT": "an HDF5 or MATLAB file",
    rb"\x93NUMPY|\x80[\x02-\x05]": "a NumPy or pickle file",
    rb"SQLite format 3\0": "a SQLite database",
    rb"PK\x05\x06": "an empty zip archive",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "a 7z, rar or tar archive",
    rb"\x28\xb5\x2f\xfd": "packed with zstd",
    rb"\xfd7zX": "packed with xz",
    rb"BZh[1-9]1AY": "packed with bzip2",
    rb"\x1f\x8b\x08": "gzip inside gzip inside gzip",
}
_MAGIC_BYTES = 264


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
    if read := _binary_reader(stream.peek(_MAGIC_BYTES)):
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


def _binary_reader(magic: bytes) -> Callable[[Stream, Reading], Iterator[Table]] | None:
    # These readers are imported at first use, which keeps them out of start-up time.
    if magic.startswith(b"PK\x03\x04"):
        from fitline.tables.formats.xlsx import read_xlsx

        return read_xlsx
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        from fitline.tables.formats.xls import read_xls

        return read_xls
    if re.match(rb"PAR1[\x00-\x1f]|ARROW1\0|\xff{4}", magic):
        from fitline.tables.formats.arrow import read_arrow, read_parquet

        return read_parquet if magic.startswith(b"PAR1") else read_arrow
    for start, what in _UNSUPPORTED.items():
        if re.match(start, magic, re.DOTALL):
            raise Refusal(
                "unsupported_format",
                f"The body is {what}. Send CSV, JSON, JSON Lines, Parquet, Arrow, xlsx or xls, "
                "plain or gzipped.",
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
