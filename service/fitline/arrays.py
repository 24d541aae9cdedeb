"""The array types that every layer shares."""

from binascii import a2b_base64, b2a_base64
from typing import Annotated, Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema


def pack(array: NDArray[np.float64]) -> Any:
    """An array for orjson: a vector as a list, a matrix as little-endian doubles in base64."""
    if array.ndim == 1:
        return orjson.Fragment(orjson.dumps(array.ravel(), option=orjson.OPT_SERIALIZE_NUMPY))
    data = b2a_base64(array.astype("<f8", copy=False).tobytes(), newline=False)
    return {"shape": array.shape, "base64": orjson.Fragment(b'"%b"' % data)}


def _floats(value: Any) -> NDArray[np.float64]:
    try:
        if isinstance(value, dict):
            return np.frombuffer(a2b_base64(value["base64"]), "<f8").reshape(value["shape"])
        return np.asarray(value, dtype=np.float64)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError("expected a list of numbers, or a matrix as shape and base64") from None


Floats = Annotated[
    NDArray[np.float64],
    GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(_floats)),
    WithJsonSchema({"type": ["array", "object"]}),
]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]


def long_rows(matrix: Floats) -> tuple[Floats, Floats]:
    """Views of a row-major matrix: its rows joined 64 at a time, and those left over.

    numpy's loops are several times slower along a short last axis.
    """
    whole = len(matrix) // 64 * 64
    return matrix[:whole].reshape(-1, 64 * matrix.shape[1]), matrix[whole:]
