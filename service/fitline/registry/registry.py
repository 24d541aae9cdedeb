"""The models of all tenants: served from memory, written through to the store."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, cast

import orjson

from fitline.errors import NotFound, Refusal, quote, suggestion
from fitline.limits import Meter
from fitline.model.fit import Fit
from fitline.model.model import Model
from fitline.record.document import load_checkpoint, load_model, load_report, stored_parts
from fitline.registry.aliases import Move, Target
from fitline.registry.cache import Cache
from fitline.registry.refs import is_id, new_id, not_found, parse_name, require_name
from fitline.registry.resolver import Resolver
from fitline.registry.store import Draft, PartColumn, Repeated, Store
from fitline.registry.watcher import Watcher
from fitline.serialise import to_json
from fitline.settings import Settings


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored model, with the part of it that predicts."""

    model_id: str
    tenant: str
    name: str | None
    version: int | None
    created_at: str
    model: Model

    def identity(self) -> dict[str, Any]:
        """The members that say which model a reply is about."""
        return {
            "model_id": self.model_id,
            "name": self.name,
            "version": self.version,
            "created_at": self.created_at,
        }


@dataclass(frozen=True, slots=True)
class Attempt:
    """An Idempotency-Key, and a hash of the request that carried it."""

    key: str
    fingerprint: str


class _Key(NamedTuple):
    """What the cache keeps a model under. With the tenant in it, no load is shared across two."""

    tenant: str
    model_id: str
    part: PartColumn = "record"


class _Cached(NamedTuple):
    value: Any  # An Entry for the part "record", and a Fit for "report".
    size: int  # An estimate of its bytes in memory.


class Registry:
    """Adds, finds and deletes models. A `ref` is an id, a name, name@version or name@alias."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self._cache = Cache[_Key, _Cached](settings.cache_bytes, lambda cached: cached.size)
        self._resolver = Resolver(store)
        self._watcher = Watcher(store, self._cached_ids, self._forget)

    def get(self, tenant: str, ref: str) -> Entry:
        """Fetch a model. This blocks, so on the event loop use `find`."""
        if entry := self.cached(tenant, ref):
            return entry
        key = _Key(tenant, self._id_of(tenant, ref))
        cached = self._cache.get(key) or self._cache.load(key, partial(self._load_entry, key))
        return cast(Entry, _value_of(cached, ref))

    async def find(self, tenant: str, ref: str) -> Entry:
        """Fetch a model without blocking the event loop."""
        model_id: str | None = ref
        if named := parse_name(tenant, ref):
            self.require_store()
            model_id = await self._resolver.resolve(named)
        if model_id is None:
            raise not_found(ref)
        if entry := self.cached(tenant, model_id):
            return entry
        self.require_store()
        key = _Key(tenant, model_id)
        cached = await self._cache.load_async(key, partial(self._load_entry, key))
        return cast(Entry, _value_of(cached, ref))

    def cached(self, tenant: str, model_id: str) -> Entry | None:
        """Give a model only if it is in memory."""
        cached = self._cache.get(_Key(tenant, model_id))
        return cached.value if cached else None

    def with_report(self, entry: Entry) -> Fit:
        """Fetch a model's report and sample too. This blocks."""
        key = _Key(entry.tenant, entry.model_id, "report")
        cached = self._cache.get(key) or self._cache.load(key, partial(self._load_report, entry))
        return cast(Fit, _value_of(cached, entry.model_id))

    def newest(self, tenant: str, name: str) -> Fit | None:
        """Fetch a name's newest version with its report, if it has one. This blocks."""
        try:
            return self.with_report(self.get(tenant, name))
        except NotFound:
            return None

    def with_checkpoint(self, entry: Entry, meter: Meter) -> Fit:
        """Fetch all of a model. The checkpoint can be large and is used once, so it is not kept."""
        if (content := self._content(entry, "summary")) is None:
            raise not_found(entry.model_id)
        meter.hold("checkpoint", 3 * len(content))
        return replace(self.with_report(entry), checkpoint=load_checkpoint(content, meter))

    def add(
        self,
        tenant: str,
        fit: Fit,
        name: str | None,
        attempt: Attempt | None = None,
        parent: str | None = None,
    ) -> Entry:
        """Store a model, which is durable when this returns. See `Store.insert` for `parent`."""
        if name and is_id(name):
            raise Refusal(
                "invalid_option", f"The name {quote(name)} looks like an id. Choose another."
            )
        parts = stored_parts(fit)
        digest = {member: fit.report[member] for member in ("target", "features", "metrics")}
        draft = Draft(
            id=new_id(),
            tenant=tenant,
            name=name,
            created_at=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            idempotency_key=attempt.key if attempt else None,
            fingerprint=attempt.fingerprint if attempt else None,
            digest=to_json(digest),
            record=parts.model,
            report=parts.report,
            summary=parts.checkpoint,
        )
        try:
            version = self.store.insert(draft, parent)
        except Repeated:
            assert attempt
            # If the earlier try's model has just been deleted, its key is free again.
            return self.replay(tenant, attempt) or self.add(tenant, fit, name, attempt, parent)
        entry = Entry(draft.id, tenant, name, version, draft.created_at, fit.model)
        reported = replace(fit, checkpoint=None)
        self._cache.put(_Key(tenant, draft.id, "report"), _Cached(reported, _report_size(reported)))
        self._cache.put(_Key(tenant, draft.id), _Cached(entry, _model_size(fit.model)))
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
            raise not_found(ref)
        self._forget({model_id})
        self.store.erase_deleted(wait=True)  # If it cannot yet, the watcher goes on trying.

    def page(self, tenant: str, name: str | None, cursor: int | None, size: int) -> dict[str, Any]:
        """List models as GET /models does."""
        self.require_store()
        rows = self.store.page(tenant, name, cursor, size + 1)
        aliases = self.store.aliases.of_models([row.id for row in rows[:size]])
        listed = [
            {
                "model_id": row.id,
                "name": row.name,
                "version": row.version,
                "created_at": row.created_at,
                "aliases": aliases[row.id],
            }
            | orjson.loads(row.digest)
            for row in rows[:size]
        ]
        next_cursor = str(rows[size - 1].position) if len(rows) > size else None
        return {"models": listed, "next": next_cursor}

    def set_alias(self, tenant: str, name: str, alias: str, version: int) -> Move:
        """Point name@alias at a version, whether or not the alias exists."""
        require_name(name)
        self.require_store()
        if (move := self.store.aliases.point(tenant, name, alias, version)) is None:
            raise not_found(f"{name}@{version}")
        return move

    def delete_alias(self, tenant: str, name: str, alias: str) -> None:
        known = [target.alias for target in self.list_aliases(tenant, name)]
        if not self.store.aliases.remove(tenant, name, alias):
            raise NotFound(
                "alias_not_found",
                f"{quote(name)} has no alias {quote(alias)}.{suggestion(alias, known)}",
            )

    def list_aliases(self, tenant: str, name: str) -> list[Target]:
        require_name(name)
        self._id_of(tenant, name)  # A mistyped name is an error, not a name without aliases.
        return self.store.aliases.of_name(tenant, name)

    def aliases_of(self, entry: Entry) -> list[str]:
        """Fetch the aliases that point to a model. They move, so they are never kept in memory."""
        if entry.name is None:
            return []
        self.require_store()
        return self.store.aliases.of_models([entry.model_id])[entry.model_id]

    def require_store(self, strictly: bool = False) -> None:
        """Refuse at once while the store hangs; if `strictly`, while it fails too."""
        self._watcher.require_store(strictly)

    def close(self) -> None:
        self._watcher.close()
        self.store.close()

    def _id_of(self, tenant: str, ref: str) -> str:
        self.require_store()
        named = parse_name(tenant, ref)
        model_id = self.store.resolve([named])[named] if named else ref
        if model_id is None:
            raise not_found(ref)
        return model_id

    def _load_entry(self, key: _Key) -> _Cached | None:
        stored = self.store.load(key.tenant, key.model_id, "record")
        if stored is None or stored.content is None:
            return None
        model = load_model(stored.content)
        entry = Entry(stored.id, key.tenant, stored.name, stored.version, stored.created_at, model)
        return _Cached(entry, _model_size(model))

    def _load_report(self, entry: Entry) -> _Cached | None:
        if (content := self._content(entry, "report")) is None:
            return None
        fit = load_report(content, entry.model)
        return _Cached(fit, _report_size(fit))

    def _content(self, entry: Entry, part: PartColumn) -> bytes | None:
        """A part's JSON, or None if the model has been deleted."""
        self.require_store()
        stored = self.store.load(entry.tenant, entry.model_id, part)
        if stored and stored.content is None:  # Format 1 kept all the parts in one.
            stored = self.store.load(entry.tenant, entry.model_id, "record")
        return stored.content if stored else None

    def _cached_ids(self) -> set[str]:
        return {key.model_id for key in self._cache.known_keys()}

    def _forget(self, ids: set[str]) -> None:
        self._cache.discard([key for key in self._cache.known_keys() if key.model_id in ids])


def _value_of(cached: _Cached | None, ref: str) -> Any:
    if cached is None:
        raise not_found(ref)
    return cached.value


def _model_size(model: Model) -> int:
    covariance = model.estimate.covariance
    return 8192 + 1000 * model.design.width + (covariance.size if covariance else 0)


def _report_size(fit: Fit) -> int:
    """It counts the model again, which stays in memory for as long as the report does."""
    rows = fit.sample.x.nbytes + fit.sample.y.nbytes if fit.sample else 0
    candidates = 400 * len(fit.report["training"]["candidates"] or ())
    profile = fit.profile.size if fit.profile else 0
    return _model_size(fit.model) + rows + candidates + profile + fit.report["cost_history"].nbytes
