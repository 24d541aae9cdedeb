"""A request's body, sent from a file without holding it."""

import io
from collections.abc import Iterator
from typing import IO

from fitline.client.errors import invalid_argument

_CHUNK_BYTES = 1 << 20


class Upload:
    """The rest of a file, from where it stands to where it ends now."""

    def __init__(self, file: IO[bytes]) -> None:
        if isinstance(file.read(0), str):
            raise invalid_argument("The file is open as text. Open it with 'rb', or give its path.")
        self._file, self._sent = file, 0
        self.size = remaining_bytes(file)  # None for a pipe.

    def rewind(self) -> bool:
        """Go back to the start for another try, and say whether that was possible."""
        if self._sent and self.size is None:
            return False
        if self._sent:
            self._file.seek(self._file.tell() - self._sent)
            self._sent = 0
        return True

    def read(self, most: int) -> bytes:
        if self.size is not None:
            most = min(most, self.size - self._sent)
        chunk = self._file.read(most)
        if most and not chunk and self.size is not None:
            raise invalid_argument("The file shrank while it was being sent. Send it again.")
        self._sent += len(chunk)
        return chunk

    def chunks(self) -> Iterator[bytes]:
        while chunk := self.read(_CHUNK_BYTES):
            yield chunk


def remaining_bytes(file: IO[bytes]) -> int | None:
    """Measure what is left of a file, or give None if it cannot be told."""
    try:
        position = file.tell()
        file.seek(0, io.SEEK_END)
        end = file.tell()
        file.seek(position)
    except (OSError, AttributeError):  # A pipe, or an object that only has `read`.
        return None
    return (end - position) or None  # A device, or a file in /proc, says 0 whatever it holds.
