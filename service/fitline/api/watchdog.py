"""Time-outs for receiving, from one timer for all requests.

`asyncio.timeout` sets a timer for each wait, which would be a seventh of a one-row prediction.
"""

import asyncio
import time
from typing import Any

from starlette.types import Message, Receive

_TICK_SECONDS = 0.1


class Watchdog:
    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Task[Any], float] = {}
        self._is_ticking = False

    async def receive(self, receive: Receive, deadline: float) -> Message:
        """Receive a message, or raise TimeoutError once `time.monotonic()` is past `deadline`."""
        task = asyncio.current_task()
        assert task
        self._deadlines[task] = deadline
        if not self._is_ticking:
            self._tick_later()
        try:
            return await receive()
        except asyncio.CancelledError:
            if task not in self._deadlines and task.uncancel() == 0:  # Only `_tick` cancelled it.
                raise TimeoutError from None
            raise
        finally:
            self._deadlines.pop(task, None)

    def _tick_later(self) -> None:
        self._is_ticking = True
        asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        self._is_ticking, now = False, time.monotonic()
        for task in [task for task, deadline in self._deadlines.items() if deadline < now]:
            del self._deadlines[task]
            task.cancel()
        if self._deadlines:
            self._tick_later()
