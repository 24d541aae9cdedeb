"""Parquet and Arrow IPC, batch by batch."""

import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fitline.errors import Malformed
from fitline.limits import MB, Meter
from fitline.tables.dialect import limit_columns
from fitline.tables.options import Reading
from fitline.tables.spool import scratch_full
from fitline.tables.streams import Stream, buffer, limit_body
from fitline.tables.table import Table, block_rows, cells_of_frame, tidy, unnamed


def read_parquet(stream: Stream, reading: Reading) -> Iterator[Table]:
    """Parquet's index is at its end, so the whole upload goes to a scratch file first."""
    with _translated("Parquet"), _seekable(stream) as file:
        metadata = pq.read_metadata(file)
        limit_columns(reading, metadata.num_columns)
        _admit_parquet(metadata, reading.meter)
        # Text that repeats stays one copy, however many rows it is on.
        texts = [at.path for at in metadata.schema if at.physical_type == "BYTE_ARRAY"]
        parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=texts, buffer_size=MB // 4, pre_buffer=False
        )
        for batch in parquet.iter_batches(block_rows(metadata.num_columns)):
            yield _table(batch)


def _admit_parquet(metadata: Any, meter: Meter) -> None:
    size = 0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            size += max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            # A batch's share of the chunk; all of it, if a few huge values make it up.
            share = min(1.0, block_rows(group.num_columns) / max(group.num_rows, 1))
            listed = 8 * (chunk.num_values - group.num_rows)
            buffer(meter, int(share * (chunk.total_uncompressed_size + listed)), "a Parquet page")
    limit_body(meter, size)


@contextmanager
def _seekable(stream: Stream) -> Iterator[Any]:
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
    except OSError as error:
        raise scratch_full(error) from None


def read_arrow(stream: Stream, reading: Reading) -> Iterator[Table]:
    """The file form is the stream form between a magic word and an index."""
    if stream.peek(6) == b"ARROW1":
        stream.read(8)
        while stream.peek(8) == bytes(8):
            stream.read(8)
    with _translated("Arrow"):
        batches = pa.ipc.open_stream(Stream(_admitted(stream, reading.meter), reading.meter))
        limit_columns(reading, len(batches.schema))
        cells = 0
        for batch in batches:
            cells += batch.num_rows * batch.num_columns
            limit_body(reading.meter, 8 * cells)
            batch.validate(full=True)
            step = block_rows(batch.num_columns)
            yield from (_table(batch.slice(at, step)) for at in range(0, batch.num_rows, step))


def _admitted(stream: Stream, meter: Meter) -> Iterator[bytes]:
    """Passes on each IPC message once its unpacked size is known to be allowed.

    pyarrow unpacks a batch before it tells its size. The field numbers are those of `Message`,
    `DictionaryBatch` and `RecordBatch` in Arrow's Message.fbs.
    """
    total = 0
    while (prefix := stream.read(8))[:4] == b"\xff" * 4 and (length := _int(prefix, 4, "<I")):
        buffer(meter, length, "an Arrow header")
        header = stream.read(length)
        message = _int(header, 0, "<I")
        size = _int(header, at, "<Q") if (at := _field(header, message, 3)) else 0
        buffer(meter, size, "an Arrow batch")
        body = stream.read(size)
        kind, batch = header[_field(header, message, 1)], _child(header, message, 2)
        batch = _child(header, batch, 1) if kind == 2 else batch
        if kind in (2, 3) and _field(header, batch, 3):
            first = _child(header, batch, 2) + 4
            spans = struct.iter_unpack(
                "<qq", header[first : first + 16 * _int(header, first - 4, "<I")]
            )
            size = sum(max(_int(body, start, "<q"), span) for start, span in spans if span)
            buffer(meter, size, "an unpacked Arrow batch")
        total += size
        limit_body(meter, total)
        yield from (prefix, header, body)


def _int(data: bytes, at: int, layout: str) -> int:
    return int(struct.unpack_from(layout, data, at)[0])


def _field(data: bytes, table: int, number: int) -> int:
    """Where a FlatBuffers table has a field, or 0 if it lacks it."""
    slots = table - _int(data, table, "<i")
    present = 4 + 2 * number < _int(data, slots, "<H")
    offset = _int(data, slots + 4 + 2 * number, "<H") if present else 0
    return table + offset if offset else 0


def _child(data: bytes, table: int, number: int) -> int:
    at = _field(data, table, number)
    return at + _int(data, at, "<I")


def _table(batch: Any) -> Table:
    names = tuple(tidy(name) or unnamed(at) for at, name in enumerate(batch.schema.names))
    columns = {str(at): _series(column) for at, column in enumerate(batch.columns)}
    return Table(names, cells_of_frame(pl.DataFrame(columns)))


def _series(column: Any) -> pl.Series:
    if pa.types.is_dictionary(column.type):
        return pl.Series(column.dictionary).gather(pl.Series(column.indices))
    return pl.Series(column)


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
        IndexError,
        struct.error,
    ):
        raise Malformed(
            f"malformed_{form.lower()}",
            f"The body starts like {form} but is damaged or cut short. "
            "With curl, send it with --data-binary, not -d.",
        ) from None
