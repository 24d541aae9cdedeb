"""Responses, and the choice among their forms.

A client may be slow to read, or never read at all. So a large reply waits on disk, not in memory.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import IO, Any

import mimeparse
from fastapi import Response
from fastapi.responses import StreamingResponse

from fitline.api.call import Call
from fitline.limits import MB
from fitline.outputs.text import summary_text
from fitline.registry.registry import Entry
from fitline.serialise import to_json
from fitline.tables.spool import scratch_full

JSON = "application/json"
TEXT = "text/plain"
BINARY = "application/octet-stream"
NEGOTIATED = (("Vary", "Accept"),)  # For each reply whose form `preferred` chose.
_IN_MEMORY_BYTES = MB
_CHUNK_BYTES = MB // 2

Headers = tuple[tuple[str, str], ...]


def preferred(call: Call, offered: tuple[str, ...]) -> str:
    """The offered media type that `Accept` rates highest; the first if it rates none."""
    return _best_match(call.headers.get(b"accept", b"*/*")[:1024], offered)


@lru_cache(256)
def _best_match(accept: bytes, offered: tuple[str, ...]) -> str:
    try:  # Of equally good types, mimeparse takes the last.
        return mimeparse.best_match(offered[::-1], accept.decode("latin-1").lower()) or offered[0]
    except mimeparse.MimeTypeParseException:
        return offered[0]


def json_reply(value: Any, status: int = 200, headers: Headers = ()) -> Response:
    return bytes_reply(to_json(value), JSON, status, headers)


def model_reply(call: Call, entry: Entry, aliases: list[str], status: int = 200) -> Response:
    fit = call.services.registry.with_report(entry)
    report = entry.identity() | {"aliases": aliases} | fit.report
    if preferred(call, (JSON, TEXT)) == TEXT:
        return bytes_reply(summary_text(report).encode(), TEXT, status, NEGOTIATED)
    return json_reply(report, status, NEGOTIATED)


def bytes_reply(
    content: bytes, media_type: str, status: int = 200, headers: Headers = ()
) -> Response:
    if len(content) <= _IN_MEMORY_BYTES:
        return _BytesResponse(content, status, headers, media_type)
    pieces = (content[at : at + _CHUNK_BYTES] for at in range(0, len(content), _CHUNK_BYTES))
    return written_reply(partial(write_pieces, pieces), media_type, status, headers)


def write_pieces(pieces: Iterable[bytes], file: IO[bytes]) -> None:
    for piece in pieces:
        file.write(piece)


def written_reply(
    write: Callable[[IO[bytes]], None], media_type: str, status: int = 200, headers: Headers = ()
) -> Response:
    """Reply with what `write` puts in a file.

    It is written whole before it is sent, because most clients read nothing until they have sent
    everything, and because a fault in the last row must still change the status.
    """
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="fitline-")  # noqa: SIM115
    try:
        write(file)
        size = file.tell()
        file.seek(0)
    except BaseException as error:
        with suppress(OSError):  # Closing flushes, which a full disk refuses once more.
            file.close()
        if isinstance(error, OSError):
            raise scratch_full(error) from None
        raise
    if size > _IN_MEMORY_BYTES:
        return _FileResponse(file, status, (*headers, ("Content-Length", str(size))), media_type)
    with file:
        return _BytesResponse(file.read(), status, headers, media_type)


class _BytesResponse(Response):
    """Encodes each set of headers once. Doing so anew is a tenth of a one-row prediction."""

    def __init__(self, content: bytes, status: int, headers: Headers, media_type: str) -> None:
        self.body, self.status_code, self.background = content, status, None
        length = (b"content-length", b"%d" % len(content))
        self.raw_headers = [length, *_encoded(headers, media_type)]


@lru_cache(64)
def _encoded(headers: Headers, media_type: str) -> list[tuple[bytes, bytes]]:
    response = Response(headers=dict(headers), media_type=media_type)
    del response.headers["Content-Length"]
    return response.raw_headers


class _FileResponse(StreamingResponse):
    """Sends a scratch file, and closes it."""

    def __init__(self, file: IO[bytes], status: int, headers: Headers, media_type: str) -> None:
        chunks: Iterator[bytes] = iter(partial(file.read, _CHUNK_BYTES), b"")
        super().__init__(chunks, status, dict(headers), media_type)
        self._file = file

    async def __call__(self, *connection: Any) -> None:
        with self._file:
            await super().__call__(*connection)
