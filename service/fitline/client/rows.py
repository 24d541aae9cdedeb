"""Rows in any form that the client takes, as a body and the options that go with it."""

import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, Protocol, TypeAlias

import orjson

from fitline.client.errors import invalid_argument
from fitline.client.uploads import Upload
from fitline.client.values import is_instance, plain, plain_options

_IN_MEMORY_BYTES = 64 << 20  # A larger frame is sent from a scratch file.
_GO_WITH_ARRAYS = ("y", "sample_weight", "feature_names")  # These go members X, in the body.


class _Lazy(Protocol):
    def collect(self) -> Any: ...


File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]
Values: TypeAlias = Iterable[Any]
Rows: TypeAlias = File | Values | _Lazy
Options: TypeAlias = dict[str, Any]


@contextmanager
def open_rows(rows: Any, options: Options, is_fit: bool) -> Iterator[tuple[Upload, Options]]:
    """Give the rows as a body, and the options that remain for the query."""
    extras = {name: options[name] for name in _GO_WITH_ARRAYS if options.get(name) is not None}
    options = plain_options({name: options[name] for name in options if name not in extras})
    if _is_frame(rows):
        y = extras.pop("y", None)
        _refuse_extras(extras, "a frame")
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="fitline-") as file:
            options |= _write_frame(rows, y, options, is_fit, file)
            file.seek(0)
            yield Upload(file), options
    elif isinstance(rows, str | os.PathLike | bytes) or hasattr(rows, "read"):
        _refuse_extras(extras, "a file")
        with open_file(rows) as upload:
            yield upload, options
    else:
        yield json_upload(_document(rows, extras)), options


@contextmanager
def open_file(file: File) -> Iterator[Upload]:
    """Give a path's content, bytes or an open file as a body. An open file is left open."""
    if isinstance(file, str | os.PathLike):
        with open(os.path.expanduser(file), "rb") as opened:
            yield Upload(opened)
    else:
        yield Upload(io.BytesIO(file) if isinstance(file, bytes) else file)


def json_upload(document: object) -> Upload:
    try:
        return Upload(io.BytesIO(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)))
    except orjson.JSONEncodeError as error:
        raise invalid_argument(f"This cannot be sent as JSON: {error}.") from None


def _is_frame(rows: Any) -> bool:
    return (
        is_instance(rows, "pandas", "DataFrame", "Series")
        or is_instance(rows, "polars", "DataFrame", "LazyFrame", "Series")
        or is_instance(rows, "pyarrow", "Table")
    )


def _refuse_extras(extras: Options, form: str) -> None:
    if extras:
        raise invalid_argument(
            f"`{next(iter(extras))}` cannot go with {form}. Name its columns with `target`, "
            "`weight_column` and `features`."
        )


def _write_frame(frame: Any, y: Any, options: Options, is_fit: bool, file: IO[bytes]) -> Options:
    """Write a frame, with `y` as one more column. Give the option that names that column."""
    from fitline.client import frames  # It imports pyarrow, and so numpy.

    table = frames.to_arrow(frame, partial(_wants_index, options, is_fit))
    if y is None:
        frames.write_stream(table, file)
        return {}
    both_are_pandas = all(is_instance(each, "pandas", "DataFrame", "Series") for each in (frame, y))
    if both_are_pandas and not frame.index.equals(y.index):
        raise invalid_argument(
            "The frame and `y` have different indexes. Align them, or pass y.to_numpy() to pair "
            "them by position."
        )
    target = str(options.get("target") or getattr(y, "name", None) or "y")
    frames.write_stream(frames.with_column(table, target, y), file)
    return {"target": target}


def _wants_index(options: Options, is_fit: bool, name: str) -> bool:
    """Whether a named index is sent as a column.

    An index labels rows, so a fit, which takes every column for a feature, gets it only if an
    option names it. Other calls ignore the columns that the model does not use.
    """
    if not is_fit or re.search(rf"(?<!\w){re.escape(name)}(?!\w)", str(options.get("formula", ""))):
        return True
    given = [value for option, value in options.items() if option != "name"]
    return any(name in value if isinstance(value, list) else name == value for value in given)


def _document(rows: Any, extras: Options) -> dict[str, Any]:
    """Make the JSON of arrays, of records, or of a dictionary of columns."""
    if is_instance(rows, "numpy", "ndarray") and rows.dtype.names:
        rows = {name: rows[name] for name in rows.dtype.names}
    members = {name: _array(values) for name, values in extras.items()}
    if isinstance(rows, Mapping):
        columns = plain(rows)
        is_one_record = not any(isinstance(value, list | dict) for value in columns.values())
        return {"data": [columns] if is_one_record else columns, **members}
    cells = _array(rows)
    are_records = isinstance(cells, list) and bool(cells) and isinstance(cells[0], dict)
    return {"data" if are_records else "X": cells, **members}


def _array(values: Any) -> Any:
    """Convert values for orjson, which writes an array of numbers itself, many times as fast."""
    if is_instance(values, "numpy", "ndarray") and values.dtype.kind in "iuf" and values.ndim:
        import numpy as np

        if type(values) is np.ndarray and not np.isinf(values).any():
            exact_type = {"i": np.int64, "u": np.uint64, "f": np.float64}[values.dtype.kind]
            return np.ascontiguousarray(values, exact_type)
    return plain(values)
