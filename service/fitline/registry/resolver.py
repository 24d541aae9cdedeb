"""Names to ids for the event loop, with one query for all the requests that wait."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fitline.errors import Refusal
from fitline.registry.database import unavailable
from fitline.registry.store import Named, Store

_TIMEOUT_SECONDS = 5


class Resolver:
    """A request joins only a lookup that starts after it came, so it never gets an old version."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(2, "fitline-names")
        self._waiting: list[tuple[Named, asyncio.Future[str | None]]] = []
        self._task: asyncio.Task[None] | None = None

    def resolve(self, named: Named) -> asyncio.Future[str | None]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((named, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            batch, self._waiting = self._waiting, []
            wanted, found, failure = {named for named, _ in batch}, {}, None
            try:
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    found = await loop.run_in_executor(self._thread, self._store.resolve, wanted)
            except Exception as error:
                failure = error if isinstance(error, Refusal) else unavailable(type(error).__name__)
            for named, future in batch:
                if future.done():
                    continue
                if failure:
                    future.set_exception(failure)
                else:
                    future.set_result(found[named])
