"""Form uploads, as `curl -F file=@data.csv -F target=price` sends them."""

from collections.abc import Iterable, Iterator
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from fitline.errors import Malformed
from fitline.limits import MB


def is_multipart(content_type: bytes) -> bool:
    return content_type[:19].lower() == b"multipart/form-data"


def file_part(
    chunks: Iterable[bytes], content_type: bytes, fields: list[tuple[str, str]]
) -> Iterator[bytes]:
    """The file's bytes. Once they are all read, `fields` has the other parts."""
    header, value = bytearray(), bytearray()
    ready: list[bytes] = []
    name: str | None = None  # None in the file.
    files = size = 0
    ended = False

    def header_ended() -> None:
        nonlocal name, files
        if header.lower().startswith(b"content-disposition"):
            _, options = parse_options_header(bytes(header[19:]))
            is_file = options.get(b"name") == b"file" or b"filename" in options
            name = None if is_file else options.get(b"name", b"").decode(errors="replace")
            files += is_file
        header.clear()

    def data(buffer: bytes, start: int, end: int) -> None:
        nonlocal size
        if name is None:
            ready.append(bytes(buffer[start:end]))
        else:
            value.extend(buffer[start:end])
            size += end - start

    def part_ended() -> None:
        nonlocal name
        if name is not None:
            fields.append((name, value.decode(errors="replace")))
        name = ""
        value.clear()

    def form_ended() -> None:
        nonlocal ended
        ended = True

    callbacks: Any = {
        "on_header_field": lambda buffer, start, end: header.extend(buffer[start:end]),
        "on_header_value": lambda buffer, start, end: header.extend(buffer[start:end]),
        "on_header_end": header_ended,
        "on_part_data": data,
        "on_part_end": part_ended,
        "on_end": form_ended,
    }
    try:
        parser = MultipartParser(parse_options_header(content_type)[1][b"boundary"], callbacks)
        for chunk in chunks:
            parser.write(chunk)
            if files > 1 or size > MB or len(fields) > 10_000:
                break
            yield from ready
            ready.clear()
    except (FormParserError, KeyError, ValueError):
        ended = False
    if not ended or files != 1 or size > MB:
        raise Malformed(
            "malformed_form",
            "Expected a whole multipart form with one part called file, and at most 1 MB of "
            "options beside it. With curl, write -F file=@data.csv.",
        )
