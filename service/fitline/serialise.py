"""JSON text from replies and records."""

from typing import Any

import numpy as np
import orjson


def to_json(value: Any) -> bytes:
    """NaN and infinities become null."""
    return orjson.dumps(value, default=_contiguous, option=orjson.OPT_SERIALIZE_NUMPY)


def _contiguous(value: Any) -> Any:
    """orjson takes an array only if its numbers lie side by side."""
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        return np.ascontiguousarray(value)
    raise TypeError(f"{type(value).__name__} is not JSON")
