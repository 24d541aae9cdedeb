"""Storing the model that a request makes: once, however often the request is repeated."""

import hashlib
from collections.abc import Iterator

from fastapi import Response

from fitline.api.intake import Intake
from fitline.api.replies import model_reply
from fitline.api.validation import Options
from fitline.errors import Conflict, Refusal
from fitline.model.fit import Fit
from fitline.model.scales import with_scale_warning
from fitline.registry.registry import Attempt, Entry
from fitline.tables.streams import Stream


class Creation(Intake[Options]):
    """The intake of a request that makes a model. With an Idempotency-Key, it hashes the body."""

    async def begin(self) -> None:
        self.registry = self.call.services.registry
        self.registry.require_store()
        self._key = _idempotency_key(self.call.headers)
        await super().begin()
        if self._key:
            path = self.call.scope["path"].removeprefix(self.call.scope["root_path"])
            self._hash = hashlib.sha256(repr((path, sorted(self.given.items()))).encode())
            self.chunks = self._hashed(self.chunks)

    async def earlier_reply(self) -> Response | None:
        """The reply to an earlier try of this request, if one stored a model."""
        return await self.job.run(self._replay) if self._key else None

    def store_version(self, fit: Fit, name: str | None) -> Response:
        """As `store`, with a warning if its units are not those of the name's last version."""
        previous = self.registry.newest(self.call.tenant, name) if name else None
        return self.store(with_scale_warning(fit, previous) if previous else fit, name)

    def store(self, fit: Fit, name: str | None, parent: str | None = None) -> Response:
        """Store the model and reply with it, in a step. `parent` is as in `Registry.add`."""
        self._read_to_end()  # A body that is cut short stores nothing, even if its rows were whole.
        attempt = self._attempt() if self._key else None
        entry = self.registry.add(self.call.tenant, fit, name, attempt, parent)
        return self._reply(entry, aliases=[])

    def _replay(self) -> Response | None:
        if not self.registry.store.by_key(self.call.tenant, self._key):
            return None
        self._read_to_end()
        entry = self.registry.replay(self.call.tenant, self._attempt())
        if entry is None:
            raise Conflict("model_deleted", "This request's model was just deleted. Send it again.")
        return self._reply(entry, self.registry.aliases_of(entry))

    def _attempt(self) -> Attempt:
        return Attempt(self._key, self._hash.hexdigest())

    def _read_to_end(self) -> None:
        Stream(self.chunks, self.job).drain()

    def _hashed(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._hash.update(chunk)
            yield chunk

    def _reply(self, entry: Entry, aliases: list[str]) -> Response:
        response = model_reply(self.call, entry, aliases, 201)
        response.headers["Location"] = f"{self.call.scope['root_path']}/models/{entry.model_id}"
        return response


def _idempotency_key(headers: dict[bytes, bytes]) -> str:
    key = headers.get(b"idempotency-key", b"").decode("latin-1")
    if len(key) > 255 or not key.isprintable():
        raise Refusal("invalid_option", "Idempotency-Key must be at most 255 printable characters.")
    return key
