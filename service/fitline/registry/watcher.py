"""A thread that follows the store: whether it answers, and what any replica deletes from it."""

import logging
import threading
import time
from collections.abc import Callable

from fitline.errors import Refusal
from fitline.registry.failures import unavailable
from fitline.registry.store import Store

_POLL_SECONDS = 0.25
_SILENT_SECONDS = 5
log = logging.getLogger("fitline")


class Watcher:
    """Calls `forget` with those of `cached_ids` that are no longer stored."""

    def __init__(
        self,
        store: Store,
        cached_ids: Callable[[], set[str]],
        forget: Callable[[set[str]], None],
    ) -> None:
        self._store, self._cached_ids, self._forget = store, cached_ids, forget
        self._lock = threading.Lock()
        self._new_ids: set[str] = set()
        # The store's count of deletions when the cache was last checked, and the disk last wiped.
        self._checked_at: int | None = None
        self._erased_at: int | None = None
        self._last_poll = time.monotonic()
        self._failing = False
        self._closing = threading.Event()
        threading.Thread(target=self._run, name="fitline-watch", daemon=True).start()

    def check_soon(self, model_id: str) -> None:
        """Check a new model, which may have been deleted before it reached the cache."""
        with self._lock:
            self._new_ids.add(model_id)

    def require_store(self, strictly: bool) -> None:
        hanging = time.monotonic() - self._last_poll > _SILENT_SECONDS
        if hanging or (strictly and self._failing):
            raise unavailable("no reply")

    def close(self) -> None:
        self._closing.set()

    def _run(self) -> None:
        while not self._closing.wait(_POLL_SECONDS):
            try:
                self._poll()
            except Refusal as refusal:
                if not self._failing:
                    log.warning(refusal.detail)
                self._failing, self._checked_at = True, None
            else:
                if self._failing:
                    log.warning("The model store answers again.")
                self._failing = False
            self._last_poll = time.monotonic()

    def _poll(self) -> None:
        deletions = self._store.deletions()
        with self._lock:
            suspects, self._new_ids = self._new_ids, set()
        if deletions != self._checked_at:
            suspects |= self._cached_ids()
        if deleted := suspects - self._store.existing(list(suspects)):
            self._forget(deleted)
        self._checked_at = deletions
        # Whoever deleted a model may have died, or been held up, before it wiped the disk.
        if deletions != self._erased_at and self._store.erase_deleted(wait=False):
            self._erased_at = deletions
