"""Holds Arrow IPC data to the limits before it is unpacked, which pyarrow cannot do.

Field numbers are those of `Message`, `DictionaryBatch` and `RecordBatch` in Arrow's Message.fbs,
and of `Footer` in File.fbs.
"""

import struct
from collections.abc import Iterator
from typing import IO, Any

from fitline.limits import Meter
from fitline.tables.streams import Stream, limit_body, limit_buffer


def admitted(stream: Stream, meter: Meter) -> Iterator[bytes]:
    """The messages of the stream form, each once its size is known to be allowed."""
    total = 0
    while message := _message(stream, meter):
        size, data = message
        limit_body(meter, total := total + size)
        yield from data


def admit_file(file: IO[bytes], meter: Meter) -> None:
    end = file.seek(0, 2) - 10
    file.seek(end)
    limit_buffer(meter, length := _int(file.read(4), 0, "<I"), "an Arrow footer")
    file.seek(end - length)
    footer = file.read(length)
    root, total = _int(footer, 0, "<I"), 0
    for offset, _, _ in (*_structs(footer, root, 2, "<qqq"), *_structs(footer, root, 3, "<qqq")):
        file.seek(offset)
        if not (message := _message(file, meter)):
            raise ValueError("no message where the footer has one")
        limit_body(meter, total := total + message[0])


def _message(source: Stream | IO[bytes], meter: Meter) -> tuple[int, list[bytes]] | None:
    """The next message's unpacked size and, from a stream, its bytes."""
    prefix = source.read(8)
    if prefix[:4] != b"\xff" * 4 or not (length := _int(prefix, 4, "<I")):
        return None
    limit_buffer(meter, length, "an Arrow header")
    header = source.read(length)
    root = _int(header, 0, "<I")
    size = _int(header, at, "<Q") if (at := _field(header, root, 3)) else 0
    limit_buffer(meter, size, "an Arrow batch")
    kind, batch = header[_field(header, root, 1)], _child(header, root, 2)
    batch = _child(header, batch, 1) if kind == 2 else batch
    packed = kind in (2, 3) and _field(header, batch, 3)
    body = source.read(size) if packed or isinstance(source, Stream) else b""
    if packed:
        # Each compressed buffer starts with its unpacked length.
        spans = _structs(header, batch, 2, "<qq")
        size = sum(max(_int(body, start, "<q"), span) for start, span in spans if span)
        limit_buffer(meter, size, "an unpacked Arrow batch")
    return size, [prefix, header, body]


def _structs(data: bytes, table: int, number: int, layout: str) -> list[tuple[Any, ...]]:
    if not _field(data, table, number):
        return []
    first = _child(data, table, number) + 4
    end = first + struct.calcsize(layout) * _int(data, first - 4, "<I")
    return list(struct.iter_unpack(layout, data[first:end]))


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
