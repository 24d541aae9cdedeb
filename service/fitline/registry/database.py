"""The SQL schema, and opening a database that has it."""

import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.pool import StaticPool

from fitline.errors import Refusal, StoreFull, Unavailable, missing_extra
from fitline.settings import Settings

SCHEMA_VERSION = 1
metadata = sa.MetaData()

state = sa.Table(
    "fitline_state",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("schema_version", sa.Integer, nullable=False),
    sa.Column("deletions", sa.BigInteger, nullable=False),  # Replicas watch this.
)
tenants = sa.Table(
    "fitline_tenants",
    metadata,
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("stored", sa.BigInteger, nullable=False),
)
names = sa.Table(  # Outlives the models, so that name@3 never comes to mean another one.
    "fitline_names",
    metadata,
    sa.Column("tenant", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
)
models = sa.Table(
    "fitline_models",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer),
    sa.Column("created_at", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Column("digest", sa.LargeBinary, nullable=False),  # What a listing shows.
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("tenant", "number"),
    sa.UniqueConstraint("tenant", "name", "version"),
    sa.UniqueConstraint("tenant", "idempotency_key"),
)


def connect(settings: Settings) -> sa.Engine:
    engine = _engine(settings)
    for attempt in range(8):
        try:
            _prepare(engine)
            return engine
        except sa.exc.DBAPIError as error:  # Another replica may be creating the tables too.
            failure = error
            time.sleep(0.05 * attempt)
    reason = str(failure.orig).partition("\n")[0]
    raise Unavailable("store_unavailable", f"Cannot open the store {describe(engine)}: {reason}")


def describe(engine: sa.Engine) -> str:
    """The URL without its password, which may be in the query too."""
    return (
        engine.url.set(query={}).render_as_string()
        if engine.url.database or engine.url.host
        else "memory"
    )


def _engine(settings: Settings) -> sa.Engine:
    if settings.in_memory:
        arguments: dict[str, Any] = {"check_same_thread": False}
        return sa.create_engine(
            "sqlite://", poolclass=StaticPool, connect_args=arguments, hide_parameters=True
        )
    try:
        url = sa.make_url(settings.store.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    pool = {"hide_parameters": True, "pool_size": 8, "max_overflow": 24, "pool_timeout": 5}
    if url.get_backend_name() == "sqlite" and url.database:
        try:
            Path(url.database).parent.mkdir(parents=True, exist_ok=True)
            if not Path(url.database).exists():
                Path(url.database).touch(mode=0o600)
        except OSError as error:
            raise Unavailable("store_unavailable", f"Cannot open the store: {error}.") from None
        engine = sa.create_engine(url, connect_args={"timeout": 30}, **pool)
        sa.event.listen(engine, "connect", _durable)
        return engine
    # A bare @ in a password moves the rest of it into the host, which errors and logs show.
    postgresql = url.get_backend_name() in ("postgresql", "postgres")
    if postgresql and "@" not in f"{url.host}{url.database}":
        try:
            from fitline.registry import postgres
        except ImportError:
            raise missing_extra("postgres", "A PostgreSQL store") from None
        url = url.set(drivername="postgresql+psycopg")
        engine = sa.create_engine(url, pool_pre_ping=True, **pool)
        sa.event.listen(engine, "do_connect", postgres.connect)
        return engine
    raise Refusal(
        "invalid_store",
        "The store must be memory, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE. "
        "Write an @ in the password as %40.",
    )


def _durable(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def _prepare(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        version = None
        if sa.inspect(connection).has_table(state.name):
            version = connection.scalar(sa.select(state.c.schema_version))
        if version is None:
            metadata.create_all(connection)
            connection.execute(
                state.insert().values(id=1, schema_version=SCHEMA_VERSION, deletions=0)
            )
        elif version > SCHEMA_VERSION:
            raise Refusal(
                "newer_format",
                f"The store has schema version {version}, and this release reads up to "
                f"{SCHEMA_VERSION}. Upgrade fitline.",
            )


def translated(error: sa.exc.SQLAlchemyError) -> Refusal:
    """The driver's own text can hold addresses and values, so it goes no further."""
    cause = getattr(error, "orig", None)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"):
        return StoreFull(
            "store_full",
            "The store's disk is full or cannot be written, so nothing was changed. Stored models "
            "are intact. Have the operator free space, then send this again.",
        )
    return unavailable(code or type(cause or error).__name__)


def unavailable(reason: str) -> Unavailable:
    return Unavailable(
        "store_unavailable",
        f"The model store does not answer ({reason}). Try again shortly; models in memory still "
        "predict by id.",
    )
