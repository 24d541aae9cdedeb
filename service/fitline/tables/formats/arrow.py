"""Parquet and Arrow IPC, batch by batch."""

import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fitline.errors import Malformed
from fitline.limits import MB, Meter
from fitline.tables.cells.arrays import cells_of_frame, text_of
from fitline.tables.formats.arrow_sizes import admit_file, admitted
from fitline.tables.formats.arrow_types import series_from
from fitline.tables.names import tidy, unnamed
from fitline.tables.options import Reading
from fitline.tables.spool import scratch_full
from fitline.tables.streams import Stream, limit_body, limit_buffer, limit_columns
from fitline.tables.table import Table, block_rows

_PREFIXED_ROWS = 256
_MOST_ORDERED = 1000


def read_parquet(stream: Stream, reading: Reading) -> Iterator[Table]:
    """Parquet's index is at its end, so the whole upload goes to a scratch file first."""
    with _translated("Parquet"), _seekable(stream) as file:
        metadata = pq.read_metadata(file)
        limit_columns(reading.meter, metadata.num_columns)
        _admit_parquet(metadata, reading.meter)
        encodings = _text_encodings(metadata)
        # Text that repeats stays one copy, however many rows it is on. Delta encodings cannot.
        texts = [path for path, used in encodings.items() if not any("DELTA" in e for e in used)]
        parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=texts, buffer_size=MB // 4, pre_buffer=False
        )
        stored = metadata.schema.to_arrow_schema()
        declared, ordered = _categorical(stored), _ordered(stored)
        rows = block_rows(metadata.num_columns)
        if any("DELTA_BYTE_ARRAY" in used for used in encodings.values()):
            batches = _gathered(parquet.iter_batches(_PREFIXED_ROWS), rows, reading.meter)
        else:
            batches = parquet.iter_batches(rows)
        for batch in batches:
            batch.validate(full=True)
            yield _table(batch, declared, ordered, reading.meter)


def _text_encodings(metadata: Any) -> dict[str, set[str]]:
    """The encodings that each column of text uses."""
    encodings: dict[str, set[str]] = {}
    for at, column in enumerate(metadata.schema):
        if column.physical_type == "BYTE_ARRAY":
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            encodings[column.path] = {name for each in groups for name in each.column(at).encodings}
    return encodings


def _gathered(batches: Iterator[Any], rows: int, meter: Meter) -> Iterator[Any]:
    """Join small batches. Text stored by shared prefixes shows its size only once it is read."""
    parts, count, size = [], 0, 0
    for batch in batches:
        parts.append(batch)
        count, size = count + batch.num_rows, size + batch.nbytes
        limit_buffer(meter, size, "the text of one block of rows")
        if count >= rows or size > 16 * MB:
            yield pa.concat_batches(parts)
            parts, count, size = [], 0, 0
    if parts:
        yield pa.concat_batches(parts)


def _admit_parquet(metadata: Any, meter: Meter) -> None:
    size = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            size += max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            # A batch's share of the chunk; all of it, if a few huge values make it up.
            share = min(1.0, block_rows(group.num_columns) / max(group.num_rows, 1))
            listed = 8 * (chunk.num_values - group.num_rows)
            limit_buffer(
                meter, int(share * (chunk.total_uncompressed_size + listed)), "a Parquet page"
            )
    limit_body(meter, size)


@contextmanager
def _seekable(stream: Stream) -> Iterator[Any]:
    if stream.file:
        yield stream.file
        return
    head = stream.read(32 * MB)
    if not stream.peek(1):
        yield pa.BufferReader(head)
        return
    stream.unread(head)
    del head
    with tempfile.TemporaryFile(prefix="fitline-", buffering=0) as file:
        _copy(stream, file)
        yield file


def _copy(stream: Stream, file: IO[bytes]) -> None:
    try:
        for chunk in stream.chunks():
            while chunk:
                chunk = chunk[file.write(chunk) :]
        file.seek(0)
    except OSError as error:
        raise scratch_full(error) from None


def read_arrow(stream: Stream, reading: Reading) -> Iterator[Table]:
    """The stream form is read as it arrives. The file form has its index at the end."""
    meter = reading.meter
    with _translated("Arrow"), ExitStack() as cleanup:
        if stream.peek(6) == b"ARROW1":
            file = cleanup.enter_context(_seekable(stream))
            admit_file(file, meter)
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = batches = pa.ipc.open_stream(Stream(admitted(stream, meter), meter))
        limit_columns(reading.meter, len(reader.schema))
        cells, declared, ordered = 0, _categorical(reader.schema), _ordered(reader.schema)
        for batch in batches:
            cells += batch.num_rows * batch.num_columns
            limit_body(meter, 8 * cells)
            batch.validate(full=True)
            step = block_rows(batch.num_columns)
            yield from (
                _table(batch.slice(at, step), declared, ordered, meter)
                for at in range(0, batch.num_rows, step)
            )
        if not stream.file:
            stream.drain()  # Only its end shows that gzip data is whole.


def _categorical(schema: Any) -> frozenset[str]:
    """Parquet forgets that numbers were categories, but pandas leaves a note."""
    names = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    with suppress(ValueError, TypeError, KeyError):
        noted = schema.pandas_metadata["columns"]
        names |= {each["field_name"] for each in noted if each["pandas_type"] == "categorical"}
    return frozenset(tidy(name) for name in names if isinstance(name, str))


def _ordered(schema: Any) -> list[int]:
    """The positions of the categories whose levels the file gives in their order."""
    kinds = enumerate(schema.types)
    return [at for at, kind in kinds if pa.types.is_dictionary(kind) and kind.ordered]


def _level_orders(
    batch: Any, names: tuple[str, ...], ordered: list[int]
) -> dict[str, tuple[str, ...]]:
    orders = {}
    for at in ordered:
        if pa.types.is_dictionary(batch.column(at).type):
            levels = series_from(batch.column(at).dictionary, batch.schema.field(at))
            orders[names[at]] = tuple(text_of(levels.head(_MOST_ORDERED)).drop_nulls())
    return orders


def _table(batch: Any, declared: frozenset[str], ordered: list[int], meter: Meter) -> Table:
    names = tuple(tidy(name) or unnamed(at) for at, name in enumerate(batch.schema.names))
    if set(batch.schema.types) == {pa.float64()}:
        matrix = np.array([column.to_numpy(zero_copy_only=False) for column in batch.columns]).T
        return Table(names, matrix, categorical=declared)
    columns = {
        str(at): series_from(batch.column(at), field) for at, field in enumerate(batch.schema)
    }
    # Many rows can point at one long text, and reading them copies it for each.
    texts = (
        each.cast(pl.Binary) for each in columns.values() if each.dtype in (pl.String, pl.Binary)
    )
    limit_buffer(
        meter,
        sum(int(each.bin.size().cast(pl.Int64).sum()) for each in texts),
        "the text of one block of rows",
    )
    cells, orders = cells_of_frame(pl.DataFrame(columns)), _level_orders(batch, names, ordered)
    return Table(names, cells, categorical=declared, level_orders=orders)


@contextmanager
def _translated(form: str) -> Iterator[None]:
    try:
        yield
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        ValueError,
        LookupError,
        OverflowError,
        struct.error,
    ):
        raise Malformed(
            f"malformed_{form.lower()}",
            f"The body starts like {form} but is damaged or cut short. "
            "With curl, send it with --data-binary, not -d.",
        ) from None
