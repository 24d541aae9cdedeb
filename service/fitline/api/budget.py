"""The memory that a worker's jobs share."""

import threading

from fitline.limits import MB

_RESERVE_BYTES = 64 * MB  # Past the budget, for small jobs alone: large ones cannot shut them out.


class Budget:
    """Counts the bytes that jobs have said they hold."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._used = 0
        self._lock = threading.Lock()

    def take(self, size: int, is_small_job: bool) -> bool:
        """Count `size` more bytes, or return False if there is no room for them."""
        ceiling = self.size + _RESERVE_BYTES if is_small_job else self.size
        with self._lock:
            if self._used + size > ceiling:
                return False
            self._used += size
            return True

    def give_back(self, size: int) -> None:
        with self._lock:
            self._used -= size
