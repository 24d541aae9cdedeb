"""Byte streams: peeking, limits, gzip and text encodings."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

import chardet
import numpy as np
from isal import igzip_lib, isal_zlib

from fitline.cores import thread_count
from fitline.errors import Malformed, Refusal
from fitline.limits import MB, Meter
from fitline.tables.options import Reading, text_codec

BLOCK_BYTES = 8 * MB
_MOST_CELLS = 600_000  # In a block of text, as far as its start shows.
GZIP_MAGIC = b"\x1f\x8b"
_PACKED_BYTES = MB // 8
# A table has too few words to tell one legacy encoding from another, so the rest must be named.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Clients declare these whatever the file holds, and the content shows them anyway.
_ROUTINE_CHARSETS = (*_ENCODINGS, "ascii", "iso8859-1")


class Stream(io.BufferedIOBase):
    """Chunks of bytes, or a file, held to `max_body_bytes`."""

    def __init__(self, source: Iterable[bytes] | io.BufferedReader, meter: Meter) -> None:
        self.file = source if isinstance(source, io.BufferedReader) else None  # It can seek.
        self._chunks = iter(partial(self.file.read, MB), b"") if self.file else iter(source)
        self._meter = meter
        self._ahead: deque[bytes] = deque()
        self._seen = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return b"".join(self._take(size if size is not None and size >= 0 else 1 << 62))

    read1 = read

    def read_lines(self, size: int) -> bytes:
        """`size` bytes, and on to the end of the line that they stop in."""
        parts = self._take(size)
        length = _last_line_length(parts)
        while chunk := self._next():
            end = chunk.find(b"\n") + 1
            parts.append(chunk[: end or None])
            if end:
                self.unread(chunk[end:])
                break
            _limit_line(self._meter, length := length + len(chunk))
        return b"".join(parts)

    def _take(self, size: int) -> list[bytes]:
        parts = []
        while size and (chunk := self._next()):
            self.unread(chunk[size:])
            parts.append(chunk[:size])
            size -= len(parts[-1])
        return parts

    def peek(self, size: int) -> bytes:
        parts, length = [], 0
        while length < size and (chunk := self._next()):
            parts.append(chunk)
            length += len(chunk)
        self.unread(head := b"".join(parts))
        return head[:size]

    def unread(self, data: bytes) -> None:
        if data:
            self._ahead.appendleft(data)

    def chunks(self) -> Iterator[bytes]:
        return iter(self._next, b"")

    def drain(self) -> None:
        while self._next():
            pass

    def whole(self, what: str) -> bytes:
        """All that is left, for a format that cannot be read in parts."""
        text = io.BytesIO()  # Grown while the rest arrives; joining afterwards would add its time.
        for chunk in self.chunks():
            limit_buffer(self._meter, text.tell() + len(chunk), what)
            text.write(chunk)
        return text.getvalue()

    def _next(self) -> bytes:
        if self._ahead:
            return self._ahead.popleft()
        chunk = next(filter(None, self._chunks), b"")
        self._seen += len(chunk)
        limit_body(self._meter, self._seen)
        # Each read copies what it leaves of a chunk, so a giant one is cut up once, here.
        self._ahead += (
            chunk[at : at + BLOCK_BYTES] for at in range(BLOCK_BYTES, len(chunk), BLOCK_BYTES)
        )
        return chunk[:BLOCK_BYTES]


def _last_line_length(parts: list[bytes]) -> int:
    length = 0
    for part in reversed(parts):
        start = part.rfind(b"\n") + 1
        length += len(part) - start
        if start:
            break
    return length


def limit_body(meter: Meter, size: int) -> None:
    meter.limits.enforce(
        "max_body_bytes",
        size,
        "Bytes of data",
        "Fit a part and send the rest to POST /models/{ref}/rows",
    )
    meter.check()


def limit_columns(meter: Meter, count: int) -> None:
    meter.limits.enforce("max_columns", count, "Columns", "Send only those that you use")


def limit_buffer(meter: Meter, size: int, what: str) -> None:
    """Allow `size` bytes to be held and parsed at once, or refuse them."""
    meter.limits.enforce(
        "max_buffered_bytes",
        size,
        f"Bytes in {what}",
        "Send CSV, JSON Lines or Parquet, which are read in parts",
    )
    meter.hold("buffer", 3 * size)


def _limit_line(meter: Meter, size: int) -> None:
    """Splitting a line into cells takes many times its size."""
    meter.limits.enforce(
        "max_buffered_bytes",
        16 * size,
        "Sixteen times the bytes in one line",
        "Keep the file's line breaks (use curl --data-binary, not -d)",
    )
    meter.hold("buffer", 3 * size)


def count_byte(data: bytes, character: str) -> int:
    """Count one character, several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def decompress(stream: Stream) -> Iterator[bytes]:
    """Unpack gzip or zlib data (HTTP's "deflate") in pieces of at most a megabyte."""
    try:
        while stream.peek(1):  # Concatenated files are one gzip file.
            yield from _decompress_member(stream)
    except (EOFError, isal_zlib.error) as error:
        raise Malformed(
            "malformed_gzip",
            f"The compressed data is damaged or cut short ({error}). "
            "With curl, send it with --data-binary, not -d.",
        ) from None


def _decompress_member(stream: Stream) -> Iterator[bytes]:
    is_gzip = stream.peek(2) == GZIP_MAGIC
    unpacker = igzip_lib.IgzipDecompressor(
        igzip_lib.DECOMP_GZIP if is_gzip else igzip_lib.DECOMP_ZLIB
    )
    while not unpacker.eof:
        packed = b""
        if unpacker.needs_input and not (packed := stream.read(_PACKED_BYTES)):
            raise EOFError("it ends before its end marker")
        yield unpacker.decompress(packed, MB)
    stream.unread(unpacker.unused_data)
    while padding := stream.read(_PACKED_BYTES):  # Tape archivers pad a file with zeros.
        if rest := padding.lstrip(b"\0"):
            stream.unread(rest)
            break


def as_utf8(stream: Stream, reading: Reading) -> Iterator[bytes]:
    """Text in UTF-8. The first part that is not plain ASCII shows the encoding."""
    encoding = reading.options.encoding or _declared_encoding(stream, reading.charset)
    wide = b"\0" in stream.peek(4)
    for chunk in () if encoding or wide else stream.chunks():
        if not chunk.isascii():
            stream.unread(chunk)
            break
        yield chunk
    if not (sample := stream.peek(MB)):
        return
    if not wide:
        sample = b"".join(line for line in sample.splitlines(True) if not line.isascii())
    encoding = (
        encoding or chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    )
    try:
        texts = codecs.iterdecode(stream.chunks(), encoding)
        yield next(texts, "").removeprefix("\ufeff").encode()
        yield from map(str.encode, texts)
    except UnicodeError:
        raise Refusal(
            "bad_encoding",
            f"The body is neither {encoding} text throughout nor Parquet, Arrow or xlsx. "
            "Save it as UTF-8, "
            "or name its encoding, as in encoding=cp1252 or encoding=gb18030.",
        ) from None


def _declared_encoding(stream: Stream, charset: str | None) -> str | None:
    """The request's charset, if it is known, tells something, and no byte order mark denies it."""
    name = text_codec(charset) if charset else None
    marks = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    if name in _ROUTINE_CHARSETS or stream.peek(3).startswith(marks):
        return None
    return name


def line_blocks(stream: Stream, meter: Meter, quoted: bool) -> Iterator[bytes]:
    """Blocks of whole lines, each ending in a line feed. If `quoted`, none ends inside quotes."""
    head = stream.peek(MB)
    if b"\r" in head and b"\n" not in head[: head.index(b"\r") + 3]:  # As old Macs end lines.
        stream = Stream(_with_line_feeds(stream), meter)
    while block := stream.read_lines(_next_block_bytes(stream)):
        if quoted and b'"' in block and count_byte(block, '"') % 2:
            # A lone quote, as in 5" pipe, may never close: any line end will do then.
            ahead = stream.peek(MB)
            closed = re.match(rb'[^"]*+"(?:[^"\n]|"[^"]*+")*+(?:\n|\Z)', ahead)
            block += stream.read_lines(closed.end() - 1) if closed else b""
        if thread_count() > 1 and is_long(block):  # Each thread has one, as text and as cells.
            meter.hold("blocks ahead", 2 * thread_count() * len(block))
        yield block if block.endswith(b"\n") else block + b"\n"


def _next_block_bytes(stream: Stream) -> int:
    """Fewer where cells are short: in memory, a cell of two bytes takes as much as one of 20."""
    sample = stream.peek(MB // 16)
    if all(line.startswith(b"#") for line in sample.splitlines()):
        return BLOCK_BYTES // 2  # Comments have no cells, and the header must be in their block.
    cells = len(sample) - len(sample.translate(None, b",;\t| \n")) + 1
    return min(_MOST_CELLS * (len(sample) + 1) // cells, BLOCK_BYTES)


def is_long(block: bytes) -> bool:
    """Whether parsing it outweighs the cost of handing it to another thread."""
    return len(block) >= MB // 4


def _with_line_feeds(stream: Stream) -> Iterator[bytes]:
    text = io.TextIOWrapper(stream, "utf-8", newline=None)  # type: ignore[type-var]
    return map(str.encode, iter(lambda: text.read(MB), ""))
