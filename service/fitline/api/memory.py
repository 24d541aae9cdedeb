"""How the server's process reuses the memory that its work has freed."""

import ctypes
import gc
import os
import platform

from fitline.limits import MB

_ROOMY_BUDGET_BYTES = 1024 * MB
# glibc's parameters: the variable by which a user sets each, and its number in malloc.h.
_HEAPS = "MALLOC_ARENA_MAX", -8
_LARGEST_IN_THE_HEAP = "MALLOC_MMAP_THRESHOLD_", -3
_SPARE = "MALLOC_TRIM_THRESHOLD_", -1
ROOMY = {_HEAPS: 1, _LARGEST_IN_THE_HEAP: 32 * MB, _SPARE: 128 * MB}
_TIGHT = {_HEAPS: 1, _LARGEST_IN_THE_HEAP: MB, _SPARE: 8 * MB}


def share_one_heap(budget_bytes: int = _ROOMY_BUDGET_BYTES) -> None:
    """Let each thread, and Arrow, reuse what any other has freed. Else each keeps its own peak.

    With room to spare, freed arrays are kept too, as the system clears every page of a new one.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    settings = ROOMY if budget_bytes >= _ROOMY_BUDGET_BYTES else _TIGHT
    for (variable, parameter), value in settings.items():
        if variable not in os.environ:
            ctypes.CDLL(None).mallopt(parameter, value)


def collect_garbage_seldom() -> None:
    """The libraries' objects never die; walking them again and again costs small calls a tenth."""
    gc.freeze()
    gc.set_threshold(20_000)
