"""PostgreSQL as the store's database.

Nothing here outlasts a transaction: no prepared statement, session setting or session lock. Behind
a pooler such as PgBouncer, the next transaction may run in another session.
"""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from fitline.errors import Refusal
from fitline.registry.database import ENGINE_OPTIONS, POOL_OPTIONS, Database
from fitline.registry.failures import invalid_url

SILENT_SECONDS = 10  # How long either end waits for the other.
_LOCK_SECONDS = 3  # How long a migration waits for a table.
_MIGRATION_LOCK = int.from_bytes(b"fitline")
_SEVERAL_HOSTS = re.compile(
    r"""(?P<before> [\w+]+:// (?: [^:/]* (?: :[^@]* )? @ )?+ )  # The scheme, user and password.
        (?P<hosts> [^/?@]* , [^/?@]* )
        (?P<after> [/?].* | )""",
    re.VERBOSE,
)


class Postgres(Database):
    binary_type = "BYTEA"

    def __init__(self, address: str) -> None:
        try:
            url = _parse(address)
            self.engine = sa.create_engine(
                url, pool_pre_ping=True, **ENGINE_OPTIONS, **POOL_OPTIONS
            )
        except (sa.exc.ArgumentError, psycopg.ProgrammingError, ValueError):
            raise invalid_url() from None
        sa.event.listen(self.engine, "do_connect", _connect)
        # The rest of the query may hold a password.
        hosts = {key: url.query[key] for key in ("host", "port") if key in url.query}
        shown = url.set(drivername="postgresql", query=hosts).render_as_string()
        self.location = shown.replace("%2C", ",")

    def check(self) -> None:
        with self.reading() as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise Refusal(
                "invalid_store",
                f"The store {self.location} has the encoding {encoding}, and needs UTF8 to hold "
                "any name. Make one with: createdb --encoding=UTF8 --template=template0 NAME",
            )

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            # Writers queue for a row's lock. At a stricter level, which may be the database's
            # default, all but the first would then fail. The time-out is for a replica whose
            # machine vanishes in mid-write, which would otherwise hold that lock for hours.
            connection.exec_driver_sql(
                "BEGIN ISOLATION LEVEL READ COMMITTED; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{SILENT_SECONDS}s'"
            )
            yield connection

    @contextmanager
    def migrating(self) -> Iterator[sa.Connection]:
        with self.writing() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            # While ALTER TABLE waits, as it must for a backup, running replicas wait behind it.
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
            yield connection


def _parse(address: str) -> sa.URL:
    """Read a URL. SQLAlchemy takes libpq's host1:port1,host2:port2 only as query parameters."""
    if several := _SEVERAL_HOSTS.fullmatch(address):
        hosts = conninfo_to_dict(f"postgresql://{several['hosts']}")
        url = sa.make_url(several["before"] + several["after"])
        url = url.update_query_dict({key: str(value) for key, value in hosts.items()})
    else:
        url = sa.make_url(address)
    # A bare @ in a password moves the rest of it into the host, which errors and logs show.
    if "@" in f"{url.host}{url.database}":
        raise invalid_url()
    return url.set(drivername="postgresql+psycopg")


class _Connection(psycopg.Connection[Any]):
    """A connection that gives up on a silent server.

    No time-out of libpq's does that while the server's kernel still acknowledges packets, as it
    does when the database hangs.
    """

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen), *arguments, **options)

    def _until_silent(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Relay psycopg's steps, each of which waits for the socket and learns if it is ready."""
        last_heard = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                ready = yield awaited
                if ready:
                    last_heard = time.monotonic()
                elif time.monotonic() - last_heard >= SILENT_SECONDS:
                    break
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value
        self.close()
        raise psycopg.errors.ConnectionTimeout("The database does not reply.")


def _connect(_dialect: object, _pool_entry: object, arguments: Any, options: Any) -> _Connection:
    defaults: dict[str, Any] = {"connect_timeout": 3}
    if "," in options.get("host", ""):
        defaults["target_session_attrs"] = "read-write"  # Pass over a standby.
    required = {"client_encoding": "UTF8", "prepare_threshold": None}
    return _Connection.connect(*arguments, **(defaults | options | required))
