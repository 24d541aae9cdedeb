"""Names to ids for the event loop, with one trip to the store for all the requests that wait."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fitline.errors import Refusal
from fitline.registry.failures import unavailable
from fitline.registry.store import Named, Store

_TIMEOUT_SECONDS = 5


class Resolver:
    """Looks names up in batches.

    A request joins only a batch that starts after it came, and an earlier answer serves only while
    nothing has been written to the store. So a request never gets an old version.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._threads = ThreadPoolExecutor(2, "fitline-names")  # A lookup that hangs keeps one.
        self._waiting: list[tuple[Named, asyncio.Future[str | None]]] = []
        self._task: asyncio.Task[None] | None = None
        self._revision: int | None = None
        self._is_current = False  # Whether it was read in this turn of the event loop.
        self._known: dict[Named, str] = {}  # The answers since the store had that revision.

    async def resolve(self, named: Named) -> str | None:
        """The id that a name means, or None."""
        if not self._is_current:
            self._check_revision()
        known = self._known  # If a write replaces it during the wait, this answer is not kept.
        if named in known:
            return known[named]
        model_id = await self._join_batch(named)
        if model_id is not None:
            known[named] = model_id
        return model_id

    def _check_revision(self) -> None:
        revision = self._store.revision()
        if revision is None or revision != self._revision:
            self._revision, self._known = revision, {}
        if revision is not None:
            # Callbacks run in order, so whoever asks before this one has come before the check.
            self._is_current = True
            asyncio.get_running_loop().call_soon(self._expire)

    def _expire(self) -> None:
        self._is_current = False

    def _join_batch(self, named: Named) -> asyncio.Future[str | None]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((named, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                ids = await self._look_up({named for named, _ in batch})
            except Refusal as refusal:
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(refusal)
            else:
                for named, future in batch:
                    if not future.cancelled():
                        future.set_result(ids[named])

    async def _look_up(self, wanted: set[Named]) -> dict[Named, str | None]:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                return await loop.run_in_executor(self._threads, self._store.resolve, wanted)
        except Refusal:
            raise
        except Exception as error:
            raise unavailable(type(error).__name__) from error
