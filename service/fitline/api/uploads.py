"""A request's body, handed to a job in a thread while it still arrives."""

import asyncio
import time
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import TypeVar

from fitline.api.call import Call
from fitline.api.jobs import Job, Lane, abandoned
from fitline.errors import Refusal, TooSlow
from fitline.limits import MB, Meter
from fitline.tables.streams import limit_body

Result = TypeVar("Result")
_START_BYTES = MB // 4  # Read before a job takes a thread, so that small slow bodies hold none.
_AHEAD_BYTES = 16 * MB


class Upload:
    __slots__ = ("_call", "_credit", "more", "start")

    def __init__(self, call: Call) -> None:
        self._call, self._credit = call, call.services.settings.upload_timeout_seconds
        self.start, self.more = b"", True

    async def begin(self) -> "Upload":
        settings = self._call.services.settings
        if (length := int(self._call.headers.get(b"content-length", 0))) > settings.max_body_bytes:
            limit_body(Meter(settings), length)
        while self.more and len(self.start) < _START_BYTES:
            self.start += await self._receive()
        return self

    async def _receive(self) -> bytes:
        """Waiting uses up credit, and bytes earn it back: that bounds both pauses and trickles."""
        settings, began = self._call.services.settings, time.monotonic()
        try:
            async with asyncio.timeout(self._credit):
                message = await self._call.receive()
        except TimeoutError:
            raise TooSlow(
                "upload_too_slow",
                "The body stalled for upload_timeout_seconds = "
                f"{settings.upload_timeout_seconds:g}, "
                f"or fell that far behind min_upload_rate = {settings.min_upload_rate} bytes a "
                "second. Send it again, gzipped or in parts.",
                {"limit": "upload_timeout_seconds", "allowed": settings.upload_timeout_seconds},
            ) from None
        if message["type"] == "http.disconnect":
            raise abandoned()
        chunk: bytes = message.get("body", b"")
        self.more = message.get("more_body", False)
        if self.more:
            earned = len(chunk) / settings.min_upload_rate - (time.monotonic() - began)
            self._credit = min(self._credit + earned, settings.upload_timeout_seconds)
        return chunk

    async def run(self, lane: Lane, work: Callable[[Iterator[bytes], Job], Result]) -> Result:
        """Run `work` on the body's chunks. It is stopped if the client goes away."""
        job, loop = lane.job(), asyncio.get_running_loop()
        queue: SimpleQueue[bytes | None] = SimpleQueue()
        streaming, room = self.more, asyncio.Event()

        def chunks() -> Iterator[bytes]:
            yield self.start
            taken = _AHEAD_BYTES // 2
            while streaming:
                if taken >= _AHEAD_BYTES // 2:
                    taken -= _AHEAD_BYTES // 2
                    loop.call_soon_threadsafe(grant)
                if (chunk := queue.get()) is None:
                    break
                taken += len(chunk)
                yield chunk
            job.check()  # A body that was cut short must not pass for a whole one.

        allowed = 0

        def grant() -> None:
            nonlocal allowed
            allowed += _AHEAD_BYTES // 2 if allowed else _AHEAD_BYTES
            room.set()

        async def pump() -> None:
            received = 0
            try:
                while self.more:
                    while received >= allowed:
                        room.clear()
                        await room.wait()
                    queue.put(chunk := await self._receive())
                    received += len(chunk)
                queue.put(None)
                await self._call.receive()  # After the body, only a disconnect can come.
                job.stop(abandoned())
            except Refusal as refusal:
                job.stop(refusal)
                queue.put(None)

        pumping = loop.create_task(pump())
        try:
            return await lane.run(job, lambda: work(chunks(), job))
        finally:
            job.stop(abandoned())
            pumping.cancel()
            queue.put(None)
