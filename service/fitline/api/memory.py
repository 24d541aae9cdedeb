"""How the server's process reuses the memory that its work has freed."""

import ctypes
import gc
import os
import platform

from fitline.limits import MB

# glibc's parameters, by their numbers in malloc.h, and the variable by which a user sets each.
_MALLOC_SETTINGS = (
    (-8, "MALLOC_ARENA_MAX", 1),
    (-3, "MALLOC_MMAP_THRESHOLD_", 32 * MB),
    (-1, "MALLOC_TRIM_THRESHOLD_", 128 * MB),
)


def share_one_heap() -> None:
    """Let each thread reuse what any other has freed, and keep some of that for the next fit.

    By default glibc gives each thread a heap, which keeps part of its own peak. It also hands
    large arrays back to the system, which then has to clear every page of the next one.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    for parameter, variable, value in _MALLOC_SETTINGS:
        if variable not in os.environ:
            ctypes.CDLL(None).mallopt(parameter, value)


def collect_garbage_seldom() -> None:
    """The libraries' objects never die; walking them again and again costs small calls a tenth."""
    gc.freeze()
    gc.set_threshold(20_000)
