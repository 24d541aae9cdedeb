"""The models of all tenants: served from memory, written through to the store."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import orjson

from fitline.errors import NotFound, Refusal, quote
from fitline.limits import MB
from fitline.model.model import Model
from fitline.registry.cache import Cache
from fitline.registry.record import decode, encode, to_json
from fitline.registry.resolver import Resolver
from fitline.registry.store import Draft, Named, Repeated, Store
from fitline.registry.watcher import Watcher
from fitline.settings import Settings

_ID = re.compile(r"m_[0-9a-f]{32}")
_NAMED = re.compile(r"([^@\x00\ud800-\udfff]{1,100})(?:@([0-9]{1,9}))?")


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored model, loaded."""

    model_id: str
    tenant: str
    name: str | None
    version: int | None
    created_at: str
    model: Model
    size: int  # Of its record.

    @property
    def memory(self) -> int:
        """Estimate its bytes in memory.

        Small objects take about twice their JSON. Arrays, which make a record large, do not.
        """
        return 8192 + self.size + min(self.size, 8 * MB)

    def reply(self) -> dict[str, Any]:
        """Describe the model as /fit does."""
        identity = {"model_id": self.model_id, "name": self.name, "version": self.version}
        return {**identity, "created_at": self.created_at, **self.model.report}


@dataclass(frozen=True, slots=True)
class Attempt:
    """An Idempotency-Key, and a hash of the request that carried it."""

    key: str
    fingerprint: str


class _Key(NamedTuple):
    """What the cache keeps a model under. With the tenant in it, no load is shared across two."""

    tenant: str
    model_id: str


class Registry:
    """Adds, finds and deletes models. A `ref` is an id, a name or name@version."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self._cache = Cache[_Key, Entry](settings.cache_bytes, lambda entry: entry.memory)
        self._resolver = Resolver(store)
        self._watcher = Watcher(store, self._cached_ids, self._forget)

    def get(self, tenant: str, ref: str) -> Entry:
        """Fetch a model. This blocks, so on the event loop use `find`."""
        if entry := self.cached(tenant, ref):
            return entry
        key = _Key(tenant, self._id_of(tenant, ref))
        entry = self._cache.get(key) or self._cache.load(key, partial(self._load, key))
        if entry is None:
            raise _not_found(ref)
        return entry

    async def find(self, tenant: str, ref: str) -> Entry:
        """Fetch a model without blocking the event loop."""
        if entry := self.cached(tenant, ref):
            return entry
        self.require_store()
        named = _parse_name(tenant, ref)
        model_id = await self._resolver.resolve(named) if named else ref
        if model_id is None:
            raise _not_found(ref)
        key = _Key(tenant, model_id)
        entry = self._cache.get(key) or await self._cache.load_async(key, partial(self._load, key))
        if entry is None:
            raise _not_found(ref)
        return entry

    def cached(self, tenant: str, model_id: str) -> Entry | None:
        """Give a model only if it is in memory."""
        return self._cache.get(_Key(tenant, model_id))

    def add(
        self,
        tenant: str,
        model: Model,
        name: str | None,
        attempt: Attempt | None = None,
        parent: str | None = None,
    ) -> Entry:
        """Store a model, which is durable when this returns. See `Store.insert` for `parent`."""
        if name and _ID.fullmatch(name):
            raise Refusal(
                "invalid_option", f"The name {quote(name)} looks like an id. Choose another."
            )
        digest = {member: model.report[member] for member in ("target", "features", "metrics")}
        draft = Draft(
            id=f"m_{secrets.token_hex(16)}",
            tenant=tenant,
            name=name,
            created_at=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            idempotency_key=attempt.key if attempt else None,
            fingerprint=attempt.fingerprint if attempt else None,
            digest=to_json(digest),
            record=encode(model, name),
        )
        try:
            version = self.store.insert(draft, parent)
        except Repeated:
            assert attempt
            # If the earlier try's model has just been deleted, its key is free again.
            return self.replay(tenant, attempt) or self.add(tenant, model, name, attempt, parent)
        entry = Entry(draft.id, tenant, name, version, draft.created_at, model, len(draft.record))
        self._cache.put(_Key(tenant, draft.id), entry)
        self._watcher.check_soon(draft.id)
        return entry

    def replay(self, tenant: str, attempt: Attempt) -> Entry | None:
        """Fetch the model that an earlier try of the same request made, if one did."""
        row = self.store.by_key(tenant, attempt.key)
        if row and row.fingerprint != attempt.fingerprint:
            raise Refusal(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request. Give each request its own.",
            )
        return self.get(tenant, row.id) if row else None

    def delete(self, tenant: str, ref: str) -> None:
        model_id = self._id_of(tenant, ref)
        if not self.store.delete(tenant, model_id):
            raise _not_found(ref)
        self._forget({model_id})
        self.store.erase_deleted(wait=True)  # If it cannot yet, the watcher goes on trying.

    def page(self, tenant: str, name: str | None, cursor: int | None, size: int) -> dict[str, Any]:
        """List models as GET /models does."""
        self.require_store()
        rows = self.store.page(tenant, name, cursor, size + 1)
        listed = [
            {
                "model_id": row.id,
                "name": row.name,
                "version": row.version,
                "created_at": row.created_at,
            }
            | orjson.loads(row.digest)
            for row in rows[:size]
        ]
        next_cursor = str(rows[size - 1].position) if len(rows) > size else None
        return {"models": listed, "next": next_cursor}

    def require_store(self, strictly: bool = False) -> None:
        """Refuse at once while the store hangs; if `strictly`, while it fails too."""
        self._watcher.require_store(strictly)

    def close(self) -> None:
        self._watcher.close()
        self.store.close()

    def _id_of(self, tenant: str, ref: str) -> str:
        self.require_store()
        named = _parse_name(tenant, ref)
        model_id = self.store.resolve([named])[named] if named else ref
        if model_id is None:
            raise _not_found(ref)
        return model_id

    def _load(self, key: _Key) -> Entry | None:
        stored = self.store.load(key.tenant, key.model_id, "record")
        if stored is None or stored.content is None:
            return None
        return Entry(
            model_id=stored.id,
            tenant=key.tenant,
            name=stored.name,
            version=stored.version,
            created_at=stored.created_at,
            model=decode(orjson.loads(stored.content))["model"],
            size=len(stored.content),
        )

    def _cached_ids(self) -> set[str]:
        return {key.model_id for key in self._cache.known_keys()}

    def _forget(self, ids: set[str]) -> None:
        self._cache.discard([key for key in self._cache.known_keys() if key.model_id in ids])


def _parse_name(tenant: str, ref: str) -> Named | None:
    """Read a name or name@version. An id gives None."""
    if _ID.fullmatch(ref):
        return None
    if not (match := _NAMED.fullmatch(ref)):
        raise _not_found(ref)
    return Named(tenant, match[1], int(match[2]) if match[2] else None)


def _not_found(ref: str) -> NotFound:
    return NotFound(
        "model_not_found",
        f"There is no model {quote(ref)}. Give an id, a name or name@version; "
        "GET /models lists them.",
    )
