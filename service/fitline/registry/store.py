"""Models in SQL. The same statements run on SQLite and PostgreSQL; migrations.py has the tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import sqlalchemy as sa

from fitline.errors import Conflict, TooLarge
from fitline.limits import MB
from fitline.registry.aliases import Aliases, require_no_alias
from fitline.registry.failures import translate_errors
from fitline.registry.opening import open_database
from fitline.settings import Settings

# The columns that hold what predicts, what reports and what appends. Schema 1 named them.
PartColumn = Literal["record", "report", "summary"]
Row = sa.Row[*tuple[Any, ...]]

_MAX_MODEL_BYTES = 500 * MB  # PostgreSQL would store twice that, but could not send it back.
_IDS_PER_QUERY = 1000


class Named(NamedTuple):
    tenant: str
    name: str
    version: int | None = None  # With neither this nor an alias, it means the newest.
    alias: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """A model's row, before the store gives it a number and a version."""

    id: str
    tenant: str
    name: str | None
    created_at: str
    idempotency_key: str | None
    fingerprint: str | None
    digest: bytes  # What a listing shows.
    record: bytes  # What predicts. In format 1, the whole model.
    report: bytes | None = None
    summary: bytes | None = None

    @property
    def size(self) -> int:
        parts = (self.digest, self.record, self.report, self.summary)
        return sum(len(part) for part in parts if part)


class StoredPart(NamedTuple):
    """One part of a model, and which model that is."""

    id: str
    name: str | None
    version: int | None
    created_at: str
    content: bytes | None  # None if the model was stored without this part.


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
_INSERT = sa.text(
    "INSERT INTO fitline_models (id, tenant, number, name, version, created_at, "
    "idempotency_key, fingerprint, digest, record, report, summary) "
    "VALUES (:id, :tenant, :number, :name, :version, :created_at, "
    ":idempotency_key, :fingerprint, :digest, :record, :report, :summary)"
)

_OF_TENANT = "FROM fitline_models WHERE tenant = :tenant"
_IDENTITY = "id, name, version, created_at"
_NEWEST = sa.text(f"SELECT id {_OF_TENANT} AND name = :name ORDER BY version DESC LIMIT 1")
_BY_VERSION = sa.text(f"SELECT id {_OF_TENANT} AND name = :name AND version = :version")
_BY_ALIAS = sa.text(
    "SELECT model_id FROM fitline_aliases "
    "WHERE tenant = :tenant AND name = :name AND alias = :alias"
)
_BY_KEY = sa.text(f"SELECT id, fingerprint {_OF_TENANT} AND idempotency_key = :idempotency_key")
_LOAD = {
    part: sa.text(f"SELECT {_IDENTITY}, {part} {_OF_TENANT} AND id = :id")
    for part in get_args(PartColumn)
}
# Each of these two reads a range of one index, in that index's order.
_PAGE = sa.text(
    f"SELECT {_IDENTITY}, digest, number AS position {_OF_TENANT} "
    "AND number < :before ORDER BY number DESC LIMIT :size"
)
_PAGE_OF_NAME = sa.text(
    f"SELECT {_IDENTITY}, digest, version AS position {_OF_TENANT} "
    "AND name = :name AND version < :before ORDER BY version DESC LIMIT :size"
)
_PAST_THE_NEWEST = 2**63 - 1

_UNCOUNT_MODEL = sa.text("UPDATE fitline_tenants SET stored = stored - 1 WHERE tenant = :tenant")
_DELETE = sa.text(f"DELETE {_OF_TENANT} AND id = :id")
_COUNT_DELETION = sa.text("UPDATE fitline_state SET deletions = deletions + 1")
_DELETIONS = sa.text("SELECT deletions FROM fitline_state")
_EXISTING = sa.text("SELECT id FROM fitline_models WHERE id IN :ids").bindparams(
    sa.bindparam("ids", expanding=True)
)


class Store:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings)
        self._max_models = settings.max_models
        self.location = self._database.location
        self.aliases = Aliases(self._database)

    def insert(self, draft: Draft, parent: str | None) -> int | None:
        """Store a model and return its version. A `parent` id must still be the name's newest."""
        if draft.size > _MAX_MODEL_BYTES:
            raise TooLarge(
                "model_too_large",
                f"The model takes {draft.size} bytes, and a store holds up to "
                f"{_MAX_MODEL_BYTES} for one. Use fewer terms or folds.",
            )
        row = {column: getattr(draft, column) for column in draft.__slots__}
        with translate_errors(self._database.writing()) as connection:
            # This locks the tenant's row, so all that follows is one writer at a time.
            number, stored = connection.execute(_COUNT_MODEL, row).one()
            if draft.idempotency_key and connection.execute(_BY_KEY, row).first():
                raise Repeated
            if stored > self._max_models:
                raise Conflict(
                    "limit_exceeded",
                    f"You already store max_models = {self._max_models} models. Delete some, or "
                    "have the operator raise FITLINE_MAX_MODELS.",
                    {"limit": "max_models", "allowed": self._max_models},
                )
            if parent and connection.scalar(_NEWEST, row) != parent:
                raise Outdated
            version: int | None = connection.scalar(_NEXT_VERSION, row) if draft.name else None
            connection.execute(_INSERT, row | {"number": number, "version": version})
        return version

    def resolve(self, wanted: Iterable[Named]) -> dict[Named, str | None]:
        """Find the id that each name means, or None."""
        ids = {}
        with translate_errors(self._database.reading()) as connection:
            for named in wanted:
                ids[named] = connection.scalar(_query_for(named), named._asdict())
        return ids

    def load(self, tenant: str, model_id: str, part: PartColumn = "record") -> StoredPart | None:
        """Fetch one part of a model, or None if the tenant has no such model."""
        with translate_errors(self._database.reading()) as connection:
            row = connection.execute(_LOAD[part], {"tenant": tenant, "id": model_id}).first()
        return StoredPart(*row) if row else None

    def by_key(self, tenant: str, key: str) -> Row | None:
        """Find the `id` and `fingerprint` of the model made under an idempotency key."""
        with translate_errors(self._database.reading()) as connection:
            return connection.execute(_BY_KEY, {"tenant": tenant, "idempotency_key": key}).first()

    def page(self, tenant: str, name: str | None, before: int | None, size: int) -> Sequence[Row]:
        """List models, newest first. The last row's `position` is the next page's `before`."""
        before = _PAST_THE_NEWEST if before is None else before
        values = {"tenant": tenant, "name": name, "before": before, "size": size}
        with translate_errors(self._database.reading()) as connection:
            return connection.execute(_PAGE if name is None else _PAGE_OF_NAME, values).all()

    def delete(self, tenant: str, model_id: str) -> bool:
        """Delete a model, and say whether there was one. `erase_deleted` then wipes the disk."""
        model = {"tenant": tenant, "id": model_id}
        with translate_errors(self._database.writing()) as connection:
            connection.execute(_UNCOUNT_MODEL, model)  # First, to lock in the order of `insert`.
            require_no_alias(connection, tenant, model_id)
            if not connection.execute(_DELETE, model).rowcount:
                connection.rollback()
                return False
            connection.execute(_COUNT_DELETION)
        return True

    def erase_deleted(self, wait: bool) -> bool:
        """Wipe deleted models from SQLite's files. False if readers or writers were in the way."""
        return self._database.erase_deleted(wait)

    def deletions(self) -> int:
        """Count the models that any replica has ever deleted."""
        with translate_errors(self._database.reading()) as connection:
            return int(connection.execute(_DELETIONS).scalar_one())

    def existing(self, ids: Sequence[str]) -> set[str]:
        """Pick out the ids that are still stored."""
        found: set[str] = set()
        for start in range(0, len(ids), _IDS_PER_QUERY):
            batch = ids[start : start + _IDS_PER_QUERY]
            with translate_errors(self._database.reading()) as connection:
                found.update(connection.scalars(_EXISTING, {"ids": batch}))
        return found

    def revision(self) -> int | None:
        """A number that changes with any write, if the database can tell it without blocking."""
        return self._database.revision()

    def close(self) -> None:
        self._database.close()


def _query_for(named: Named) -> sa.TextClause:
    if named.alias is not None:
        return _BY_ALIAS
    return _NEWEST if named.version is None else _BY_VERSION
