"""The kinds of value that a record is made of."""

import base64
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from fitline.arrays import Flags, Floats
from fitline.design.rows import LARGEST

_WORTH_COMPRESSING = 1 << 17  # Bytes.


def require(condition: object, expected: str) -> None:
    """For validators: pydantic adds the place to the message."""
    if not condition:
        raise ValueError(f"expected {expected}")


def _power_of_two(value: float) -> float:
    require(math.frexp(value)[0] == 0.5 and value > 1e-300, "a power of two")
    return value


Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]  # SQL cannot hold a NUL.
Count = Annotated[int, Field(ge=0, lt=2**40)]
Cell = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]  # A value that a row could have held.
Scale = Annotated[float, AfterValidator(_power_of_two)]


def nullable(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def floats(values: list[float | None] | list[float]) -> Floats:
    """An array, with NaN for null."""
    return np.array(values, dtype=np.float64)


@dataclass(frozen=True)
class Matrix:
    """Little-endian numbers, row by row."""

    shape: tuple[Count, Count]
    base64: str
    zlib: bool = False  # Cross-products of levels are nearly all zeros.
    type: Literal["float64", "int32"] = "float64"
    symmetric: bool = False  # If so, each row starts at the diagonal.

    @classmethod
    def of(cls, array: NDArray[Any], repeats: bool = False, symmetric: bool = False) -> Self:
        """It is compressed if it is large, and has many zeros or else `repeats` its values."""
        shape, is_whole = (array.shape[0], array.shape[1]), array.dtype.kind == "i"
        numbers = array[_upper_triangle(len(array))] if symmetric else array
        data = numbers.astype("<i4" if is_whole else "<f8", copy=False).tobytes()
        compress = len(data) > _WORTH_COMPRESSING and (
            repeats or np.count_nonzero(numbers) < 0.75 * numbers.size
        )
        text = base64.b64encode(isal_zlib.compress(data, 1) if compress else data).decode()
        return cls(shape, text, bool(compress), "int32" if is_whole else "float64", symmetric)

    @model_validator(mode="after")
    def _fits_in_memory(self, info: ValidationInfo) -> Self:
        require(self._bytes < 2**32 and max(self.shape) < 2**31, "a shape of under 4 GB")
        require(not self.symmetric or self.shape[0] == self.shape[1], "a square shape")
        if info.context:
            info.context.hold(f"matrix {id(self)}", self._bytes)
        self.build()
        return self

    @property
    def _bytes(self) -> int:
        return np.dtype(self.type).itemsize * math.prod(self.shape)

    def build(self) -> Floats:
        return self._array

    @cached_property
    def _array(self) -> Floats:
        data = base64.b64decode(self.base64)
        if self.zlib:
            try:
                data = isal_zlib.decompressobj().decompress(data, self._bytes + 1)
            except isal_zlib.error:
                raise ValueError("expected zlib data") from None
        (rows, columns), dtype = self.shape, np.dtype(self.type).newbyteorder("<")
        count = rows * (rows + 1) // 2 if self.symmetric else rows * columns
        require(len(data) == count * dtype.itemsize, "as many numbers as the shape has")
        numbers = np.frombuffer(data, dtype)
        if not self.symmetric:
            return numbers.reshape(self.shape)
        matrix, upper = np.empty(self.shape, dtype), _upper_triangle(rows)
        matrix[upper] = matrix.T[upper] = numbers
        return matrix

    def is_finite(self) -> bool:
        return self.type == "float64" and bool(np.isfinite(self.build()).all())


def _upper_triangle(size: int) -> Flags:
    places = np.arange(size)
    return places[:, None] <= places
