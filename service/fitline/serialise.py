"""JSON text from replies and records."""

from typing import Any

import numpy as np
import orjson
import polars as pl

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def to_json(value: Any) -> bytes:
    """NaN and infinities become null."""
    return orjson.dumps(value, default=_plain, option=_OPTIONS)


def _plain(value: Any) -> Any:
    # orjson takes an array only if its numbers lie side by side.
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return np.ascontiguousarray(value)
    if isinstance(value, pl.Series):
        return value.to_list()
    raise TypeError(f"{type(value).__name__} is not JSON")
