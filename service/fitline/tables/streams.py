"""Byte streams: peeking, limits, gzip and text encodings."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Iterable, Iterator

import chardet

from fitline.errors import Malformed, Refusal
from fitline.limits import MB, Meter
from fitline.tables.options import Reading

BLOCK_BYTES = 4 * MB
# A table has too few words to tell one legacy encoding from another, so the rest must be named.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class Stream(io.BufferedIOBase):
    """A readable file over chunks of bytes, held to `max_body_bytes`."""

    def __init__(self, chunks: Iterable[bytes], meter: Meter) -> None:
        self._chunks, self._meter = iter(chunks), meter
        self._ahead: deque[bytes] = deque()
        self._seen = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        wanted = size if size is not None and size >= 0 else 1 << 62
        parts = []
        while wanted and (chunk := self._next()):
            if len(chunk) > wanted:
                self._ahead.appendleft(chunk[wanted:])
            parts.append(chunk[:wanted])
            wanted -= len(parts[-1])
        return b"".join(parts)

    def peek(self, size: int) -> bytes:
        head = self.read(size)
        self.unread(head)
        return head

    def unread(self, data: bytes) -> None:
        if data:
            self._ahead.appendleft(data)

    def chunks(self) -> Iterator[bytes]:
        return iter(self._next, b"")

    def whole(self, what: str) -> bytes:
        """All that is left, for a format that cannot be read in parts."""
        parts, size = [], 0
        for chunk in self.chunks():
            parts.append(chunk)
            size += len(chunk)
            buffer(self._meter, size, what)
        return b"".join(parts)

    def _next(self) -> bytes:
        if self._ahead:
            return self._ahead.popleft()
        chunk = next(filter(None, self._chunks), b"")
        self._seen += len(chunk)
        limit_body(self._meter, self._seen)
        return chunk


def limit_body(meter: Meter, size: int) -> None:
    meter.limits.enforce(
        "max_body_bytes",
        size,
        "Bytes of data",
        "Fit a part and send the rest to POST /models/{ref}/rows",
    )
    meter.check()


def buffer(meter: Meter, size: int, what: str) -> None:
    """Allow `size` bytes to be held and parsed at once, or refuse them."""
    meter.limits.enforce(
        "max_buffered_bytes",
        size,
        f"Bytes in {what}",
        "Send CSV, JSON Lines or Parquet, which are read in parts",
    )
    meter.hold("buffer", 3 * size)


def gunzip(stream: Stream) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=stream) as file:
            yield from iter(lambda: file.read(MB), b"")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Malformed(
            "malformed_gzip",
            f"The gzip data is damaged or cut short ({error}). "
            "With curl, send it with --data-binary, not -d.",
        ) from None


def as_utf8(stream: Stream, reading: Reading) -> Iterator[bytes]:
    """Text in UTF-8. The first block that is not plain ASCII shows the encoding."""
    encoding, decoder = reading.options.encoding, None
    try:
        while block := stream.read(BLOCK_BYTES):
            if not (decoder or encoding) and block.isascii() and b"\0" not in block[:4]:
                yield block
                continue
            encoding = encoding or _encoding_of(block + stream.peek(4))
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(block).removeprefix("\ufeff").encode()
        if decoder:
            yield decoder.decode(b"", final=True).encode()
    except UnicodeError:
        raise Refusal(
            "bad_encoding",
            f"The file is not {encoding} text throughout. Save it as UTF-8, "
            "or name its encoding, as in encoding=cp1252 or encoding=gb18030.",
        ) from None


def _encoding_of(block: bytes) -> str:
    telling = b"".join(line for line in block.splitlines(True) if not line.isascii())
    sample = block if b"\0" in block[:4] else telling
    return chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def line_blocks(stream: Stream, meter: Meter, quoted: bool) -> Iterator[bytes]:
    """Blocks of whole lines, each ending in a line feed. If `quoted`, none ends inside quotes."""
    size = BLOCK_BYTES
    while block := stream.read(size):
        final = len(block) < size
        end = len(block) if final else _last_line_end(block, quoted, size > BLOCK_BYTES)
        stream.unread(block[end:])
        size = BLOCK_BYTES if end else 2 * size
        if not end:
            buffer(meter, len(block), "one line")
            continue
        block = block[:end]
        if b"\r" in block and b"\n" not in block[: block.index(b"\r") + 2]:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield block if block.endswith(b"\n") else block + b"\n"


def _last_line_end(block: bytes, quoted: bool, anywhere: bool) -> int:
    last = end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
    odd = quoted and b'"' in block and block.count(b'"', 0, end) % 2
    while odd and end > max(0, last - MB):
        previous = block.rfind(b"\n", 0, end - 1) + 1
        odd, end = (odd + block.count(b'"', previous, end)) % 2, previous
    # A lone quote, as in 5" pipe, never closes: any line end will do then.
    return last if odd or (anywhere and not end) else end
