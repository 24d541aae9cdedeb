"""The array types that every layer shares, and some helpers for working through arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_CACHED_CELLS = 1 << 18  # Two megabytes of doubles.
SHORTEST_CHUNK = 1024


def chunks(rows: int, width: int) -> list[slice]:
    """Runs of rows that are few enough to stay in the processor's cache."""
    step = max(_CACHED_CELLS // max(width, 1), SHORTEST_CHUNK)
    return [slice(first, first + step) for first in range(0, rows, step)]


def runs(rows: int, length: int) -> list[slice]:
    """Runs of about that many rows, with no short one left over."""
    count = max(round(rows / length), 1)
    return [slice(at * rows // count, (at + 1) * rows // count) for at in range(count)]


def dot(first: Floats, second: Floats) -> float:
    """Of two long vectors. BLAS would wake its threads, which then spin on cores that have work."""
    return float(np.einsum("i,i", first, second))


def lengths_of(vectors: Floats) -> Floats:
    """Along the last axis. It is safe for entries whose squares would overflow."""
    peaks = np.abs(vectors).max(axis=-1, initial=1e-300)
    units = vectors / peaks[..., None]
    lengths: Floats = peaks * np.sqrt(np.vecdot(units, units))
    return lengths


def as_index(positions: Sequence[int]) -> Ints | slice:
    """The positions as a slice if they are consecutive, which numpy serves without a copy."""
    if positions and list(positions) == list(range(positions[0], positions[-1] + 1)):
        return slice(positions[0], positions[-1] + 1)
    return np.array(positions, dtype=np.intp)
