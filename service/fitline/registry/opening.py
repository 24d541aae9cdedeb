"""From the setting `store` to a database that has the current schema."""

import re

import sqlalchemy as sa

from fitline.errors import Unavailable, missing_extra
from fitline.registry.database import Database
from fitline.registry.failures import invalid_url
from fitline.registry.migrations import migrate
from fitline.registry.sqlite import SqliteFile, SqliteInMemory
from fitline.settings import Settings


def open_database(settings: Settings) -> Database:
    database = _choose(settings)
    try:
        database.check()
        migrate(database)
    except sa.exc.DBAPIError as error:
        database.close()
        reason = str(error.orig).partition("\n")[0]
        raise Unavailable(
            "store_unavailable", f"Cannot open the store {database.location}: {reason}"
        ) from None
    except BaseException:
        database.close()
        raise
    return database


def _choose(settings: Settings) -> Database:
    if settings.in_memory:
        return SqliteInMemory()
    address = settings.store.get_secret_value()
    if re.match(r"postgres(ql)?(\+\w+)?://", address):
        try:
            from fitline.registry.postgres import Postgres
        except ImportError:
            raise missing_extra("postgres", "A PostgreSQL store") from None
        return Postgres(address)
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise invalid_url() from None
    if url.get_backend_name() != "sqlite" or not url.database:
        raise invalid_url()
    return SqliteFile(url)
