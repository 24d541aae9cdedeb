"""Aliases in SQL. `name@production` means the version that the alias was last pointed at."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from fitline.errors import Conflict, listing, quote
from fitline.registry.database import Database
from fitline.registry.failures import translate_errors

MAX_ALIASES = 1000  # Of one name. Replies list them whole.


class Target(NamedTuple):
    """The model that an alias points to."""

    alias: str
    version: int
    model_id: str


class Move(NamedTuple):
    model_id: str
    previous_version: int | None  # None if the alias is new.


# A deletion takes the same lock, so no version is deleted while an alias is being pointed at it.
_LOCK_TENANT = sa.text("UPDATE fitline_tenants SET stored = stored WHERE tenant = :tenant")
_OF_NAME = "WHERE tenant = :tenant AND name = :name"
_MODEL = sa.text(f"SELECT id FROM fitline_models {_OF_NAME} AND version = :version")
_LIST = sa.text(f"SELECT alias, version, model_id FROM fitline_aliases {_OF_NAME}")
_POINT = sa.text(
    "INSERT INTO fitline_aliases (tenant, name, alias, version, model_id) "
    "VALUES (:tenant, :name, :alias, :version, :model_id) "
    "ON CONFLICT (tenant, name, alias) DO UPDATE SET version = :version, model_id = :model_id"
)
_REMOVE = sa.text(f"DELETE FROM fitline_aliases {_OF_NAME} AND alias = :alias")
_OF_MODELS = sa.text(
    "SELECT model_id, alias FROM fitline_aliases WHERE model_id IN :ids"
).bindparams(sa.bindparam("ids", expanding=True))
_OF_MODEL = sa.text(
    "SELECT name, version, alias FROM fitline_aliases WHERE model_id = :id AND tenant = :tenant"
)


class Aliases:
    """Sets, lists and removes aliases. `Store.resolve` follows them, as it does names."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def point(self, tenant: str, name: str, alias: str, version: int) -> Move | None:
        """Point an alias at a version, in one transaction. None if there is no such version."""
        row = {"tenant": tenant, "name": name, "alias": alias, "version": version}
        with translate_errors(self._database.writing()) as connection:
            if not connection.execute(_LOCK_TENANT, row).rowcount:
                return None
            if (model_id := connection.scalar(_MODEL, row)) is None:
                return None
            versions = {each.alias: each.version for each in connection.execute(_LIST, row)}
            if alias not in versions and len(versions) >= MAX_ALIASES:
                raise Conflict(
                    "too_many_aliases",
                    f"{quote(name)} already has {MAX_ALIASES} aliases. Remove some.",
                )
            connection.execute(_POINT, row | {"model_id": model_id})
        return Move(model_id, versions.get(alias))

    def remove(self, tenant: str, name: str, alias: str) -> bool:
        """Remove an alias, and say whether there was one."""
        row = {"tenant": tenant, "name": name, "alias": alias}
        with translate_errors(self._database.writing()) as connection:
            connection.execute(_LOCK_TENANT, row)
            return connection.execute(_REMOVE, row).rowcount > 0

    def of_name(self, tenant: str, name: str) -> list[Target]:
        """List a name's aliases. They are sorted here, as databases differ in how they sort."""
        with translate_errors(self._database.reading()) as connection:
            rows = connection.execute(_LIST, {"tenant": tenant, "name": name})
            return sorted(Target(*row) for row in rows)

    def of_models(self, ids: Sequence[str]) -> defaultdict[str, list[str]]:
        """Find the aliases that point to each of these models, in sorted order."""
        with translate_errors(self._database.reading()) as connection:
            rows = connection.execute(_OF_MODELS, {"ids": ids}).all()
        aliases = defaultdict(list)
        for model_id, alias in sorted(rows):
            aliases[model_id].append(alias)
        return aliases


def require_no_alias(connection: sa.Connection, tenant: str, model_id: str) -> None:
    """Refuse the deletion of a model that an alias points to. Lock the tenant's row first."""
    rows = connection.execute(_OF_MODEL, {"tenant": tenant, "id": model_id}).all()
    if rows:
        name, version = rows[0].name, rows[0].version
        aliases = sorted(row.alias for row in rows)
        raise Conflict(
            "model_has_alias",
            f"{quote(f'{name}@{version}')} is in use as {listing(aliases)}. Point each alias at "
            f"another version, or remove it with DELETE /models/{name}/aliases/{aliases[0]}.",
            {"aliases": aliases},
        )
