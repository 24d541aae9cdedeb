"""The SQL schema, as the steps that build it. A new store takes them all; an old one, the rest.

To change the schema, add a step. Never edit one that has been released.
"""

import sqlalchemy as sa

from fitline.errors import Refusal
from fitline.registry.database import Database

# IF NOT EXISTS, because 0.1.0 could be stopped between two of these on SQLite.
_CREATE_TABLES = (
    # One row. Replicas watch `deletions` to learn when to check their caches.
    """CREATE TABLE IF NOT EXISTS fitline_state (
        id INTEGER NOT NULL PRIMARY KEY,
        schema_version INTEGER NOT NULL,
        deletions BIGINT NOT NULL
    )""",
    # How many models each tenant has ever created, and how many it stores now.
    """CREATE TABLE IF NOT EXISTS fitline_tenants (
        tenant TEXT NOT NULL PRIMARY KEY,
        created BIGINT NOT NULL,
        stored BIGINT NOT NULL
    )""",
    # A name's last version. It outlives the models, so that name@3 never comes to mean another.
    """CREATE TABLE IF NOT EXISTS fitline_names (
        tenant TEXT NOT NULL,
        name TEXT NOT NULL,
        version INTEGER NOT NULL,
        PRIMARY KEY (tenant, name)
    )""",
    # `number` orders a tenant's models, and `digest` is what a listing shows.
    """CREATE TABLE IF NOT EXISTS fitline_models (
        id TEXT NOT NULL PRIMARY KEY,
        tenant TEXT NOT NULL,
        number BIGINT NOT NULL,
        name TEXT,
        version INTEGER,
        created_at TEXT NOT NULL,
        idempotency_key TEXT,
        fingerprint TEXT,
        digest {binary} NOT NULL,
        record {binary} NOT NULL,
        UNIQUE (tenant, number),
        UNIQUE (tenant, name, version),
        UNIQUE (tenant, idempotency_key)
    )""",
    "INSERT INTO fitline_state (id, schema_version, deletions) VALUES (1, 1, 0)",
)
# SQLite keeps a long row as a chain of pages, and reaches a column by walking past those before
# it. So what predicts comes first, and the summary, which is the largest and the least read, last.
_ADD_PARTS = (
    "ALTER TABLE fitline_models ADD COLUMN report {binary}",
    "ALTER TABLE fitline_models ADD COLUMN summary {binary}",
)
_ADD_ALIASES = (
    """CREATE TABLE fitline_aliases (
        tenant TEXT NOT NULL,
        name TEXT NOT NULL,
        alias TEXT NOT NULL,
        version INTEGER NOT NULL,
        model_id TEXT NOT NULL REFERENCES fitline_models (id),
        PRIMARY KEY (tenant, name, alias)
    )""",
    "CREATE INDEX fitline_aliases_model_id ON fitline_aliases (model_id)",
)
_STEPS = (_CREATE_TABLES, _ADD_PARTS, _ADD_ALIASES)
SCHEMA_VERSION = len(_STEPS)


def migrate(database: Database) -> None:
    """Bring the schema up to date, in one transaction: wholly or not at all."""
    with database.reading() as connection:
        if _schema_version(connection) == SCHEMA_VERSION:
            return
    with database.migrating() as connection:
        # Read it again: another replica may have migrated while this one waited for its turn.
        for step in _STEPS[_schema_version(connection) :]:
            for statement in step:
                connection.exec_driver_sql(statement.format(binary=database.binary_type))
        connection.exec_driver_sql(f"UPDATE fitline_state SET schema_version = {SCHEMA_VERSION}")


def _schema_version(connection: sa.Connection) -> int:
    """Read the version, which is 0 in an empty store. Refuse one from a later release."""
    if not sa.inspect(connection).has_table("fitline_state"):
        return 0
    version = connection.exec_driver_sql("SELECT schema_version FROM fitline_state").scalar() or 0
    if version > SCHEMA_VERSION:
        raise Refusal(
            "newer_format",
            f"The store has schema version {version}, and this release reads up to "
            f"{SCHEMA_VERSION}. Upgrade fitline.",
        )
    return version
