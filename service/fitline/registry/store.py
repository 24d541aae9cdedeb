"""Models in SQL. The same statements run on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from fitline.errors import Conflict, TooLarge
from fitline.limits import MB
from fitline.registry.database import connect, describe, models, state, tenants, translated
from fitline.settings import Settings

Row = sa.Row[*tuple[Any, ...]]
_MAX_RECORD_BYTES = 500 * MB  # PostgreSQL would store twice that, but could not send it back.


class Named(NamedTuple):
    tenant: str
    name: str
    version: int | None  # None for the newest.


@dataclass(frozen=True, slots=True)
class Draft:
    """A row that waits for its number and version."""

    id: str
    tenant: str
    name: str | None
    created_at: str
    idempotency_key: str | None
    fingerprint: str | None
    digest: bytes
    record: bytes


class Outdated(Exception):
    """The name has a newer version than the one that a model was built on."""


class Repeated(Exception):
    """The idempotency key is taken."""


_COUNT_MODEL = sa.text(
    "INSERT INTO fitline_tenants (tenant, created, stored) VALUES (:tenant, 1, 1) "
    "ON CONFLICT (tenant) DO UPDATE "
    "SET created = fitline_tenants.created + 1, stored = fitline_tenants.stored + 1 "
    "RETURNING created, stored"
)
_NEXT_VERSION = sa.text(
    "INSERT INTO fitline_names (tenant, name, version) VALUES (:tenant, :name, 1) "
    "ON CONFLICT (tenant, name) DO UPDATE SET version = fitline_names.version + 1 "
    "RETURNING version"
)
_OWN = models.c.tenant == sa.bindparam("tenant")
_BY_NAME = sa.select(models.c.id).where(_OWN, models.c.name == sa.bindparam("name"))
_NEWEST = _BY_NAME.order_by(models.c.version.desc()).limit(1)
_VERSION = _BY_NAME.where(models.c.version == sa.bindparam("version"))
_BY_KEY = sa.select(models.c.id, models.c.fingerprint).where(
    _OWN, models.c.idempotency_key == sa.bindparam("key")
)
_IDENTITY = (models.c.id, models.c.name, models.c.version, models.c.created_at)
_INSERT = models.insert()


class Store:
    def __init__(self, settings: Settings) -> None:
        self._engine, self._max_models = connect(settings), settings.max_models
        self.location = describe(self._engine)
        # A store in memory is one connection. On a file, waiting here beats SQLite's own
        # sleeping and polling for the write lock.
        lock = threading.RLock()
        self._reading = lock if settings.in_memory else nullcontext()
        self._writing = lock if self._engine.name == "sqlite" else nullcontext()

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        try:
            with self._writing if write else self._reading, self._engine.begin() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise translated(error) from None

    def insert(self, draft: Draft, parent: str | None) -> int | None:
        """Returns the version. With `parent`, that id must still be the name's newest."""
        if len(draft.record) > _MAX_RECORD_BYTES:
            raise TooLarge(
                "model_too_large",
                f"The model takes {len(draft.record)} bytes, and a store holds up to "
                f"{_MAX_RECORD_BYTES} for one. Use fewer terms or folds.",
            )
        key = {"tenant": draft.tenant, "name": draft.name, "key": draft.idempotency_key}
        with self._transaction(write=True) as connection:
            # This locks the tenant's row, so all that follows is one writer at a time.
            number, stored = connection.execute(_COUNT_MODEL, key).one()
            if draft.idempotency_key and connection.execute(_BY_KEY, key).first():
                raise Repeated
            if stored > self._max_models:
                raise Conflict(
                    "limit_exceeded",
                    f"You already store max_models = {self._max_models} models. Delete some, or "
                    "have the operator raise FITLINE_MAX_MODELS.",
                    {"limit": "max_models", "allowed": self._max_models},
                )
            if parent and connection.scalar(_NEWEST, key) != parent:
                raise Outdated
            version: int | None = connection.scalar(_NEXT_VERSION, key) if draft.name else None
            row = {column: getattr(draft, column) for column in draft.__slots__}
            connection.execute(_INSERT, row | {"number": number, "version": version})
        return version

    def resolve(self, wanted: Iterable[Named]) -> dict[Named, str | None]:
        with self._transaction() as connection:
            return {
                each: connection.scalar(
                    _NEWEST if each.version is None else _VERSION, each._asdict()
                )
                for each in wanted
            }

    def load(self, tenant: str, model_id: str) -> Row | None:
        query = sa.select(*_IDENTITY, models.c.record).where(_OWN, models.c.id == model_id)
        with self._transaction() as connection:
            return connection.execute(query, {"tenant": tenant}).first()

    def by_key(self, tenant: str, key: str) -> Row | None:
        with self._transaction() as connection:
            return connection.execute(_BY_KEY, {"tenant": tenant, "key": key}).first()

    def page(self, tenant: str, name: str | None, before: int | None, size: int) -> Sequence[Row]:
        query = sa.select(*_IDENTITY, models.c.number, models.c.digest).where(_OWN)
        query = query if name is None else query.where(models.c.name == name)
        query = query if before is None else query.where(models.c.number < before)
        with self._transaction() as connection:
            query = query.order_by(models.c.number.desc()).limit(size)
            return connection.execute(query, {"tenant": tenant}).all()

    def delete(self, tenant: str, model_id: str) -> bool:
        uncount = (
            tenants.update().where(tenants.c.tenant == tenant).values(stored=tenants.c.stored - 1)
        )
        with self._transaction(write=True) as connection:
            connection.execute(uncount)
            if not connection.execute(
                models.delete().where(_OWN, models.c.id == model_id), {"tenant": tenant}
            ).rowcount:
                connection.rollback()
                return False
            connection.execute(state.update().values(deletions=state.c.deletions + 1))
        return True

    def deletions(self) -> int:
        with self._transaction() as connection:
            return int(connection.execute(sa.select(state.c.deletions)).scalar_one())

    def existing(self, ids: Sequence[str]) -> set[str]:
        with self._transaction() as connection:
            batches = (models.c.id.in_(ids[at : at + 1000]) for at in range(0, len(ids), 1000))
            return {
                id
                for batch in batches
                for id in connection.scalars(sa.select(models.c.id).where(batch))
            }

    def close(self) -> None:
        self._engine.dispose()
