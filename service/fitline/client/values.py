"""Values of Python, numpy, pandas and polars, as JSON values that mean the same."""

import math
import sys
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from fitline.client.replies import ListedModel


def is_instance(value: object, library: str, *classes: str) -> bool:
    """Whether a value is of one of a library's classes. A library that is not loaded made none."""
    return any(isinstance(value, _loaded(library, name) or ()) for name in classes)


def _loaded(library: str, name: str) -> Any:
    """Get a library's member, or None. Another thread may be halfway through importing it."""
    return getattr(sys.modules.get(library), name, None)


def plain_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert options. A model stands for its id, and None for an option that is not given."""
    return {
        name: value.model_id if isinstance(value, ListedModel) else plain(value)
        for name, value in options.items()
        if value is not None
    }


def plain(value: Any) -> Any:
    """Convert a value, and all that it holds, to None, numbers, text, lists and dictionaries."""
    if value is None or type(value) in (str, bool):
        return value
    if isinstance(value, float):
        return _from_float(value)
    if isinstance(value, int):
        return int(value) if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if is_instance(value, "numpy", "ndarray", "generic"):
        return _from_numpy(value)
    return _from_object(value)


def _from_float(value: float) -> float | str | None:
    """Convert a float. NaN is missing; infinity goes as text, for the server to refuse by row."""
    if math.isfinite(value):
        return float(value)
    return None if math.isnan(value) else str(value)


def _from_numpy(array: Any) -> Any:
    # numpy would turn nanoseconds into bare counts, and leave a long double as it is.
    convertible = {"M": "datetime64[us]", "m": "timedelta64[us]", "f": "float64"}
    if array.dtype.kind in convertible:
        array = array.astype(convertible[array.dtype.kind])
    return plain(array.tolist())


def _from_object(value: Any) -> Any:
    if value is _loaded("pandas", "NA") or value is _loaded("pandas", "NaT"):
        return None
    if is_instance(value, "pandas", "Period"):
        return value.year if value.freqstr.startswith(("Y", "A")) else plain(value.start_time)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return _from_duration(value)
    if isinstance(value, Decimal):
        is_whole = value.is_finite() and value == value.to_integral_value()
        return plain(int(value) if is_whole else float(value))
    if isinstance(value, str):
        return str.__str__(value)  # The text itself, where an enum's str() gives its name.
    if is_instance(value, "pyarrow", "Array", "ChunkedArray"):
        return plain(value.to_pylist())
    if is_instance(value, "scipy.sparse", "spmatrix", "sparray"):
        return plain(value.toarray())
    if is_instance(value, "pandas", "DataFrame") or is_instance(value, "polars", "DataFrame"):
        return plain(value.to_numpy())  # Going through a frame would give its columns, not rows.
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return [plain(each) for each in value]
    return str(value)  # As in a CSV file: a UUID, an interval, a shape.


def _from_duration(duration: timedelta) -> str:
    minutes, seconds = divmod(abs(duration).total_seconds(), 60)
    hours, minutes = divmod(int(minutes), 60)
    sign = "-" if duration < timedelta() else ""
    return f"{sign}{hours}:{minutes:02}:{seconds:09.6f}"
