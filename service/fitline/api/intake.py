"""A request's options and rows, wherever each was sent."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any, Generic, Self, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError

from fitline.api.arrays import array_table
from fitline.api.call import Call
from fitline.api.multipart import file_part, is_multipart
from fitline.api.problems import invalid
from fitline.api.schemas import RowsBody
from fitline.errors import Refusal, quote
from fitline.limits import MB, Meter
from fitline.registry.registry import Attempt
from fitline.tables.formats.jsontext import (
    Span,
    Uncut,
    depth_of,
    limit_nesting,
    parse,
    parse_lazily,
)
from fitline.tables.formats.records import read_data
from fitline.tables.options import Reading
from fitline.tables.reader import numbered, open_data
from fitline.tables.spool import Spool
from fitline.tables.streams import Stream
from fitline.tables.table import Table

Options = TypeVar("Options", bound=BaseModel)
Body = TypeVar("Body", bound=RowsBody)
_LISTS = ("features", "categorical")


def query_of(call: Call, more: Iterable[tuple[str, str]] = ()) -> dict[str, Any]:
    """A list is a repeated key."""
    text = call.scope["query_string"]
    if not text and not more:
        return {}
    options: dict[str, Any] = {}
    for key, value in (*parse_qsl(text.decode(errors="replace"), keep_blank_values=True), *more):
        if key in _LISTS:
            options.setdefault(key, []).append(value)
        elif options.setdefault(key, value) != value:
            raise Refusal(
                "invalid_option", f"The option {quote(key)} is given twice. Give it once."
            )
    return options


def validated(schema: type[Options], options: Any, meter: Meter) -> Options:
    try:
        result: Options = schema.__pydantic_validator__.validate_python(options, context=meter)
    except ValidationError as error:
        limit_nesting(meter, depth_of(options))
        raise invalid(error.errors(), schema.model_fields) from None
    return result


def read_document(
    text: bytes, schema: type[Body], query: dict[str, Any], reading: Reading
) -> tuple[Body, list[Table]]:
    try:
        return _read_document(parse_lazily(text, reading.meter), schema, query, reading)
    except Uncut:
        return _read_document(parse(text, reading.meter), schema, query, reading)


def _read_document(
    document: Any, schema: type[Body], query: dict[str, Any], reading: Reading
) -> tuple[Body, list[Table]]:
    pointer = "/data"
    if not isinstance(document, dict):
        records = isinstance(document, Span) or not document or isinstance(document[0], dict)
        document, pointer = {"data" if records else "X": document}, ""
    elif (
        reading.expected
        and "X" not in document
        and "data" not in document
        and document.keys() & reading.expected
    ):
        # The table alone: an object of columns, or JSON Lines of a single line.
        columns = all(isinstance(value, list | dict | Span) for value in document.values())
        document, pointer = {"data": document if columns else [document]}, ""
    body = validated(schema, query | document if query else document, reading.meter)
    if body.data is None:
        return body, array_table(body, reading.meter).blocks()
    for key in ("X", "y", "sample_weight", "feature_names"):
        if getattr(body, key, None) is not None:
            raise Refusal(
                "invalid_option",
                f"`{key}` belongs to the array form and cannot go with `data`. Send X and y, or "
                "send data with `target` and `weight_column`.",
            )
    return body, list(numbered(read_data(body.data, pointer, reading)))


class Intake(Generic[Options]):
    """A body that is read in a job. Leaving the block removes its scratch files."""

    def __init__(
        self, call: Call, chunks: Iterable[bytes], meter: Meter, schema: type[Options]
    ) -> None:
        self._call, self._chunks, self.meter, self._schema = call, chunks, meter, schema
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup as cleanup:
            fields: list[tuple[str, str]] = []
            if is_multipart(content_type := self._call.headers.get(b"content-type", b"")):
                # Options may follow the file, so it cannot be parsed as it arrives.
                part = file_part(Stream(self._chunks, self.meter).chunks(), content_type, fields)
                self._chunks = cleanup.enter_context(closing(Spool(part, len, 32 * MB)))
                for _ in self._chunks:
                    pass
            self._query = query_of(self._call, fields)
            self.options = validated(self._schema, self._query, self.meter)
            self._key = _idempotency_key(self._call)
            path = self._call.scope["path"].removeprefix(self._call.scope["root_path"])
            self._hash = hashlib.sha256(repr((path, sorted(self._query.items()))).encode())
            self.chunks = self._hashed() if self._key else iter(self._chunks)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def read(self, schema: type[Body], reading: Reading) -> tuple[Body | Options, Iterable[Table]]:
        """The options, with any that a JSON body adds; and the rows, to be read once."""
        data = open_data(self.chunks, reading)
        if isinstance(data, bytes):
            return read_document(data, schema, self._query, reading)
        return self.options, data

    def kept(self, tables: Iterable[Table]) -> Iterable[Table]:
        """The rows, to be read any number of times."""
        if isinstance(tables, list):
            return tables

        def size_of(table: Table) -> int:
            size = table.size()
            self.meter.hold("rows", min(size * (table.start // len(table) + 8), 192 * MB))
            return size

        return self._cleanup.enter_context(closing(Spool(tables, size_of)))

    @property
    def is_retry(self) -> bool:
        store = self._call.services.registry.store
        return bool(self._key and store.by_key(self._call.tenant, self._key))

    def attempt(self) -> Attempt | None:
        """Reads what is left of the body."""
        Stream(self.chunks, self.meter).drain()
        return Attempt(self._key, self._hash.hexdigest()) if self._key else None

    def _hashed(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self._hash.update(chunk)
            yield chunk


def _idempotency_key(call: Call) -> str | None:
    key = call.headers.get(b"idempotency-key", b"").decode("latin-1")
    if len(key) > 255 or not key.isprintable():
        raise Refusal("invalid_option", "Idempotency-Key must be at most 255 printable characters.")
    return key or None
