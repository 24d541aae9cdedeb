"""The models of all tenants: served from memory, written through to the store."""

import asyncio
import logging
import re
import secrets
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
from cachetools import LRUCache

from fitline.errors import NotFound, Refusal, quote
from fitline.limits import MB
from fitline.model.model import Model
from fitline.registry.database import unavailable
from fitline.registry.record import decode, encode, to_json
from fitline.registry.resolver import Resolver
from fitline.registry.store import Draft, Named, Repeated, Store
from fitline.settings import Settings

_ID = re.compile(r"m_[0-9a-f]{32}")
_NAMED = re.compile(r"([^@\x00\ud800-\udfff]{1,100})(?:@([0-9]{1,9}))?")
_POLL_SECONDS = 0.25
_SILENT_SECONDS = 5
log = logging.getLogger("fitline")


@dataclass(frozen=True, slots=True)
class Entry:
    model_id: str
    tenant: str
    name: str | None
    version: int | None
    created_at: str
    model: Model
    size: int  # Of its record.

    @property
    def memory(self) -> int:
        """Small objects take about twice their JSON. What makes a record large is arrays."""
        return 8192 + self.size + min(self.size, 8 * MB)

    def reply(self) -> dict[str, Any]:
        identity = {"model_id": self.model_id, "name": self.name, "version": self.version}
        return {**identity, "created_at": self.created_at, **self.model.report}


@dataclass(frozen=True, slots=True)
class Attempt:
    """An Idempotency-Key, and a hash of the request that carried it."""

    key: str
    fingerprint: str


class Registry:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        # A model larger than the cache is kept alone: loading it for each call would take seconds.
        self._cache = LRUCache[str, Entry](
            settings.cache_bytes, lambda entry: min(entry.memory, settings.cache_bytes)
        )
        self._lock = threading.Lock()
        self._unchecked: set[str] = set()
        self._resolver = Resolver(store)
        self._heard, self._failing = time.monotonic(), False
        self._closing = threading.Event()
        threading.Thread(target=self._watch, name="fitline-watch", daemon=True).start()

    def get(self, tenant: str, ref: str) -> Entry:
        """By id, name or name@version. It blocks; on the event loop use `find`."""
        if entry := self.cached(tenant, ref):
            return entry
        model_id = self._id_of(tenant, ref)
        if model_id and (entry := self.cached(tenant, model_id) or self._load(tenant, model_id)):
            return entry
        raise _not_found(ref)

    async def find(self, tenant: str, ref: str) -> Entry:
        if entry := self.cached(tenant, ref):
            return entry
        self.require_store()
        if named := _named(tenant, ref):
            if not (model_id := await self._resolver.resolve(named)):
                raise _not_found(ref)
            if entry := self.cached(tenant, model_id):
                return entry
        return await asyncio.to_thread(self.get, tenant, ref)

    def cached(self, tenant: str, model_id: str) -> Entry | None:
        with self._lock:
            entry = self._cache.get(model_id)
        return entry if entry and entry.tenant == tenant else None

    def add(
        self,
        tenant: str,
        model: Model,
        name: str | None,
        attempt: Attempt | None = None,
        parent: str | None = None,
    ) -> Entry:
        """The model is durable when this returns. See `Store.insert` for `parent`."""
        if name and _ID.fullmatch(name):
            raise Refusal(
                "invalid_option", f"The name {quote(name)} looks like an id. Choose another."
            )
        report = model.report
        digest = {
            "target": report["target"],
            "features": report["features"],
            "metrics": report["metrics"],
        }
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
            return self.replay(tenant, attempt) or self.add(tenant, model, name, attempt, parent)
        return self._keep(
            Entry(draft.id, tenant, name, version, draft.created_at, model, len(draft.record))
        )

    def replay(self, tenant: str, attempt: Attempt) -> Entry | None:
        """The model that an earlier try of the same request made."""
        row = self.store.by_key(tenant, attempt.key)
        if row and row.fingerprint != attempt.fingerprint:
            raise Refusal(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request. Give each request its own.",
            )
        return self.get(tenant, row.id) if row else None

    def delete(self, tenant: str, ref: str) -> None:
        model_id = self._id_of(tenant, ref)
        if not model_id or not self.store.delete(tenant, model_id):
            raise _not_found(ref)
        self._forget({model_id})

    def page(self, tenant: str, name: str | None, cursor: int | None, size: int) -> dict[str, Any]:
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
        return {"models": listed, "next": str(rows[size - 1].number) if len(rows) > size else None}

    def require_store(self, strictly: bool = False) -> None:
        """Refuse at once while the store hangs; if `strictly`, while it fails too."""
        if (strictly and self._failing) or time.monotonic() - self._heard > _SILENT_SECONDS:
            raise unavailable("no reply")

    def close(self) -> None:
        self._closing.set()
        self.store.close()

    def _id_of(self, tenant: str, ref: str) -> str | None:
        self.require_store()
        named = _named(tenant, ref)
        return self.store.resolve([named])[named] if named else ref

    def _load(self, tenant: str, model_id: str) -> Entry | None:
        row = self.store.load(tenant, model_id)
        if row is None:
            return None
        model = decode(orjson.loads(row.record))["model"]
        return self._keep(
            Entry(row.id, tenant, row.name, row.version, row.created_at, model, len(row.record))
        )

    def _keep(self, entry: Entry) -> Entry:
        with self._lock:
            self._cache[entry.model_id] = entry
            self._unchecked.add(entry.model_id)
        return entry

    def _forget(self, ids: set[str]) -> None:
        with self._lock:
            for model_id in ids:
                self._cache.pop(model_id, None)

    def _watch(self) -> None:
        """Drop from memory what any replica deletes."""
        checked = None
        while not self._closing.wait(_POLL_SECONDS):
            try:
                deletions = self.store.deletions()
                with self._lock:
                    # A model may be deleted between its loading and its arrival in the cache.
                    ids = list(self._unchecked if deletions == checked else self._cache)
                    self._unchecked = set()
                self._forget(set(ids) - self.store.existing(ids) if ids else set())
                checked, failure = deletions, None
            except Refusal as refusal:
                checked, failure = None, refusal
            if bool(failure) != self._failing:
                log.warning(failure.detail if failure else "The model store answers again.")
            self._heard, self._failing = time.monotonic(), bool(failure)


def _named(tenant: str, ref: str) -> Named | None:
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
