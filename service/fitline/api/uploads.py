"""A request's body: received on the event loop, and read by a thread while it still arrives."""

import asyncio
import time
from collections.abc import Iterator
from queue import SimpleQueue

from starlette.types import Receive

from fitline.api.watchdog import Watchdog
from fitline.errors import Abandoned, Refusal, TooSlow, UnsupportedCoding, quote
from fitline.limits import MB, Meter
from fitline.settings import Settings
from fitline.tables.streams import Stream, decompress, limit_body

_TINY_BYTES = MB // 32
_START_BYTES = MB  # Received before a job takes a place, so that a small slow body holds none.
_AHEAD_BYTES = 16 * MB  # How far receiving may run ahead of reading.
_CODINGS = (b"gzip", b"x-gzip", b"deflate")


class Upload:
    def __init__(
        self, receive: Receive, headers: dict[bytes, bytes], settings: Settings, watchdog: Watchdog
    ) -> None:
        self._receive, self._headers = receive, headers
        self._settings, self._watchdog = settings, watchdog
        self._start = b""
        self._is_compressed = False
        self._has_more = True
        self._seconds_left = settings.upload_timeout_seconds
        self._rest: _Pipe | None = None  # What follows the start of a large body.

    async def begin(self) -> None:
        """Receive a small body, or the start of a large one. Call it before the first step."""
        length = int(self._headers.get(b"content-length", 0))
        if length > self._settings.max_body_bytes:
            limit_body(Meter(self._settings), length)
        if coding := self._headers.get(b"content-encoding"):
            self._is_compressed = _means_compressed(coding)
        chunks, size = [], 0
        while self._has_more and size < _START_BYTES:
            chunks.append(await self._next_chunk())
            size += len(chunks[-1])
        self._start = b"".join(chunks)
        if self._has_more:
            self._rest = _Pipe()

    @property
    def is_large(self) -> bool:
        return self._rest is not None

    @property
    def tiny_body(self) -> bytes | None:
        """The whole body, if it is short enough to parse on the event loop, and not compressed."""
        size = len(self._start)
        is_short = size <= _TINY_BYTES and size <= self._settings.max_body_bytes
        return self._start if is_short and not self._is_compressed else None

    def chunks(self, meter: Meter) -> Iterator[bytes]:
        """The body without its Content-Encoding, to be read once, in a step."""
        if self._is_compressed:
            return decompress(Stream(self._chunks_as_sent(), meter))
        return self._chunks_as_sent()

    async def listen(self) -> Refusal:
        """Pass on the rest of the body. Returns only if the client stalls or leaves."""
        try:
            while self._has_more:
                if self._rest:
                    await self._rest.wait_for_room()
                chunk = await self._next_chunk()
                if self._rest:
                    self._rest.write(chunk, is_last=not self._has_more)
        except Refusal as refusal:
            return refusal
        await self._receive()  # After the body, only a disconnect can come.
        return abandoned()

    def abort(self, reason: Refusal) -> None:
        """Make a step that waits for more of the body raise `reason`."""
        if self._rest:
            self._rest.abort(reason)

    def _chunks_as_sent(self) -> Iterator[bytes]:
        yield self._start
        if self._rest:
            yield from self._rest.read()

    async def _next_chunk(self) -> bytes:
        """Receive a chunk. Waiting uses up time and bytes earn it back, which bounds a trickle."""
        settings, began = self._settings, time.monotonic()
        try:
            message = await self._watchdog.receive(self._receive, began + self._seconds_left)
        except TimeoutError:
            raise _too_slow(settings) from None
        if message["type"] == "http.disconnect":
            raise abandoned()
        chunk: bytes = message.get("body", b"")
        self._has_more = message.get("more_body", False)
        if self._has_more:
            earned = len(chunk) / settings.min_upload_rate - (time.monotonic() - began)
            self._seconds_left = min(self._seconds_left + earned, settings.upload_timeout_seconds)
        return chunk


class _Pipe:
    """Carries chunks from the event loop to a thread, no faster than the thread takes them."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[bytes | Refusal | None] = SimpleQueue()  # None is the end.
        self._room = 0  # Bytes. There is none until the thread starts to read.
        self._has_room = asyncio.Event()

    async def wait_for_room(self) -> None:
        while self._room <= 0:
            self._has_room.clear()
            await self._has_room.wait()

    def write(self, chunk: bytes, is_last: bool) -> None:
        self._room -= len(chunk)
        self._queue.put(chunk)
        if is_last:
            self._queue.put(None)

    def abort(self, reason: Refusal) -> None:
        self._queue.put(reason)

    def read(self) -> Iterator[bytes]:
        freed = _AHEAD_BYTES
        while True:
            if freed >= _AHEAD_BYTES // 2:  # Waking the loop for each chunk would slow both.
                self._loop.call_soon_threadsafe(self._add_room, freed)
                freed = 0
            item = self._queue.get()
            if item is None:
                return
            if isinstance(item, Refusal):
                raise item
            freed += len(item)
            yield item

    def _add_room(self, size: int) -> None:
        self._room += size
        self._has_room.set()


def _means_compressed(coding: bytes) -> bool:
    name = coding.strip().lower()
    if name != b"identity" and name not in _CODINGS:
        raise UnsupportedCoding(
            "unsupported_content_encoding",
            f"Content-Encoding {quote(coding.decode('latin-1'))} is not supported. Send the body "
            "as it is, without that header, or compress it once with gzip or deflate.",
        )
    return name in _CODINGS


def abandoned() -> Abandoned:
    return Abandoned("client_gone", "The client went away.")


def _too_slow(settings: Settings) -> TooSlow:
    return TooSlow(
        "upload_too_slow",
        f"The body stalled for upload_timeout_seconds = {settings.upload_timeout_seconds:g}, "
        f"or fell that far behind min_upload_rate = {settings.min_upload_rate} bytes a second. "
        "Send it again, gzipped or in parts.",
        {"limit": "upload_timeout_seconds", "allowed": settings.upload_timeout_seconds},
    )
