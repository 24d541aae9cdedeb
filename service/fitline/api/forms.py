"""Form uploads, as `curl -F file=@data.csv -F target=price` sends them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from multipart import MultipartError, MultipartParser

from fitline.api.jobs import Job
from fitline.errors import Malformed
from fitline.limits import MB
from fitline.tables.spool import scratch_full
from fitline.tables.streams import Stream

_IN_MEMORY_BYTES = 8 * MB  # A larger file goes to disk.
_FIELD_BYTES = MB


@dataclass(frozen=True, slots=True)
class Form:
    fields: list[tuple[str, str]]
    file: Iterator[bytes]
    charset: str  # Of the file.


def read_form(chunks: Iterable[bytes], boundary: str, job: Job) -> Form:
    """Read the form to its end, because options may follow the file."""
    parts = MultipartParser(
        Stream(chunks, job),
        boundary,
        buffer_size=MB,
        part_limit=10_000,
        spool_limit=_IN_MEMORY_BYTES,
        memory_limit=2 * _IN_MEMORY_BYTES,
    )
    file, fields, field_bytes = None, [], 0
    try:
        for part in parts:
            job.close_at_end(part)
            if part.name == "file" or part.filename is not None:
                if file:
                    raise _malformed()
                file = part
            elif (field_bytes := field_bytes + part.size) <= _FIELD_BYTES:
                fields.append((part.name or "", part.value))
            else:
                raise _malformed()
    except (MultipartError, UnicodeError):
        raise _malformed() from None
    except OSError as error:
        raise scratch_full(error) from None
    if not file:
        raise _malformed()
    return Form(fields, iter(partial(file.file.read, MB), b""), file.charset)


def _malformed() -> Malformed:
    return Malformed(
        "malformed_form",
        "Expected a whole multipart form with one part called file, and at most 1 MB of options "
        "in UTF-8 beside it. With curl, write -F file=@data.csv.",
    )
