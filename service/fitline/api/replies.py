"""Responses, and the choice among their forms."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

from fastapi import Response
from fastapi.responses import StreamingResponse

from fitline.api.call import Call
from fitline.limits import MB
from fitline.outputs.text import summary_text
from fitline.registry.record import to_json
from fitline.registry.registry import Entry
from fitline.tables.spool import scratch_full

JSON = "application/json"
TEXT = "text/plain"


def preferred(call: Call, offered: Sequence[str]) -> str:
    """The offered media type that `Accept` rates highest; the first if it names none."""
    accept = call.headers.get(b"accept", b"*/*")
    best, top = offered[0], 0.0
    for item in accept.decode("latin-1").lower().split(",") if accept != b"*/*" else ():
        media, *parameters = (part.strip() for part in item.split(";"))
        quality = 1.0
        with suppress(ValueError, StopIteration):
            quality = float(next(each[2:] for each in parameters if each.startswith("q=")))
        if media in offered and (quality > top or (quality == top and media == offered[0])):
            best, top = media, quality
    return best


def json_reply(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type=JSON)


def model_reply(call: Call, entry: Entry, status: int = 200) -> Response:
    if preferred(call, (JSON, TEXT)) == TEXT:
        response = Response(summary_text(entry.reply()), status, media_type=TEXT)
    else:
        response = json_reply(entry.reply(), status)
    if status == 201:
        response.headers["Location"] = f"{call.scope['root_path']}/models/{entry.model_id}"
    return response


def file_reply(
    write: Callable[[IO[bytes]], None], media_type: str, headers: dict[str, str]
) -> Response:
    """Written whole before it is sent, because most clients read nothing until they have sent
    everything, and because a fault in the last row must still change the status."""
    file = tempfile.SpooledTemporaryFile(16 * MB, prefix="fitline-")  # noqa: SIM115
    try:
        write(file)
        size = file.tell()
        file.seek(0)
    except BaseException as error:
        with suppress(OSError):
            file.close()
        if isinstance(error, OSError):
            raise scratch_full(error) from None
        raise
    if size <= 16 * MB:
        with file:
            return Response(file.read(), headers=headers, media_type=media_type)
    return _FileResponse(file, headers | {"Content-Length": str(size)}, media_type)


class _FileResponse(StreamingResponse):
    def __init__(self, file: IO[bytes], headers: dict[str, str], media_type: str) -> None:
        chunks: Iterator[bytes] = iter(lambda: file.read(MB), b"")
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._file = file

    async def __call__(self, *connection: Any) -> None:
        with self._file:
            await super().__call__(*connection)
