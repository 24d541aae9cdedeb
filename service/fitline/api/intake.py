"""A request's options and rows, wherever each was sent."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Generic, TypeVar

from multipart import parse_options_header

from fitline.api.arrays import array_table
from fitline.api.call import Call
from fitline.api.forms import read_form
from fitline.api.jobs import Job
from fitline.api.schemas import RowsBody
from fitline.api.validation import (
    Given,
    Options,
    defaults,
    from_pairs,
    from_query,
    validated,
    validated_together,
)
from fitline.errors import Refusal
from fitline.tables.formats.jsontext import Span, Uncut, parse, parse_lazily
from fitline.tables.formats.records import read_data
from fitline.tables.options import Reading
from fitline.tables.reader import is_document, numbered, open_data
from fitline.tables.table import Table

Body = TypeVar("Body", bound=RowsBody)


class Intake(Generic[Options]):
    """Reads a request in two stages: `begin` gets the options that say how `read` gets the rows."""

    options: Options  # Those of the query and a form's fields. A JSON body may add more.
    chunks: Iterator[bytes]  # The body, or a form's file, to be read once.

    def __init__(self, call: Call, job: Job, schema: type[Options]) -> None:
        self.call, self.job, self._schema = call, job, schema
        self.given = from_query(schema, call.scope["query_string"])
        self.tiny_document: bytes | None = None  # The body, if it is short JSON in plain ASCII.
        self._content_type = call.headers.get(b"content-type", b"")
        self._form_charset: str | None = None

    async def begin(self) -> None:
        """Receive the start of the body, or all of a form, and validate the options."""
        upload = self.job.upload
        await upload.begin()
        self.chunks = upload.chunks(self.job)
        if self._content_type[:19].lower() == b"multipart/form-data":
            await self.job.run(self._read_form)
            return
        if self.given:
            self.options = validated(self._schema, self.given, self.job)
        else:
            self.options = defaults(self._schema)
        text = upload.tiny_body
        if text and text.isascii() and 0 not in text and is_document(text):  # UTF-16 has zeros.
            self.tiny_document = text

    def read(self, schema: type[Body], reading: Reading) -> tuple[Body | Options, Iterable[Table]]:
        """All the options, and the rows: a list for JSON, an iterator for a file. For a step."""
        data = self.tiny_document or self.open(reading)
        if isinstance(data, bytes):
            return read_document(data, schema, self.given, reading)
        return self.options, data

    def open(self, reading: Reading) -> bytes | Iterator[Table]:
        """The text of a JSON document, or the blocks of any other file. For a step."""
        charset = self._form_charset or self._content_parameter("charset")
        return open_data(self.chunks, replace(reading, charset=charset))

    def keep(self, tables: Iterable[Table]) -> Iterable[Table]:
        """The rows, to be read any number of times."""
        return tables if isinstance(tables, list) else self.job.spool(tables, Table.size)

    def _read_form(self) -> None:
        form = read_form(self.chunks, self._content_parameter("boundary") or "", self.job)
        fields = from_pairs(self._schema, form.fields)
        self.options = validated_together(self._schema, self.given, fields, self.job)
        self.given |= fields
        self.chunks, self._form_charset = form.file, form.charset

    def _content_parameter(self, name: str) -> str | None:
        parameters: dict[str, str] = parse_options_header(self._content_type.decode("latin-1"))[1]
        return parameters.get(name)


def read_document(
    text: bytes, schema: type[Body], query: Given, reading: Reading
) -> tuple[Body, list[Table]]:
    """The options and the rows of a JSON document."""
    try:
        return _read_parsed(parse_lazily(text, reading.meter), schema, query, reading)
    except Uncut:
        return _read_parsed(parse(text, reading.meter), schema, query, reading)


def _read_parsed(
    document: Any, schema: type[Body], query: Given, reading: Reading
) -> tuple[Body, list[Table]]:
    pointer = "/data"
    if wrapped := _wrap_bare_rows(document, reading):
        document, pointer = wrapped, ""
    body = validated_together(schema, query, document, reading.meter)
    if body.data is None:
        return body, array_table(body, reading.meter).blocks()
    for key in ("X", "y", "sample_weight", "feature_names"):
        if vars(body).get(key) is not None:
            raise Refusal(
                "invalid_option",
                f"`{key}` belongs to the array form and cannot go with `data`. Send X and y, or "
                "send data with `target` and `weight_column`.",
            )
    return body, list(numbered(read_data(body.data, pointer, reading)))


def _wrap_bare_rows(document: Any, reading: Reading) -> Given | None:
    """Put a document that is only rows under `X` or `data`. None if it is a whole request."""
    if not isinstance(document, dict):
        is_records = isinstance(document, Span) or not document or isinstance(document[0], dict)
        return {"data": document} if is_records else {"X": document}
    if "X" in document or "data" in document or document.keys().isdisjoint(reading.expected):
        return None
    if all(isinstance(value, list | dict | Span) for value in document.values()):
        return {"data": document}  # An object of columns.
    return {"data": [document]}  # JSON Lines of a single line.
