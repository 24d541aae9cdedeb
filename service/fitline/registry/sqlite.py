"""SQLite as the store's database, in a file or in memory."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from fitline.errors import Refusal, Unavailable
from fitline.registry.database import ENGINE_OPTIONS, POOL_OPTIONS, Database
from fitline.registry.failures import error_code

_BUSY_SECONDS = 30  # The wait for another process's write.
_ERASE_SECONDS = 2  # A deletion's wait for the readers that still see the deleted rows.
_CHECKPOINT_MILLISECONDS = 50  # One try's share of that. Writers are held up meanwhile.
_PAUSE_SECONDS = 0.01


class Sqlite(Database):
    binary_type = "BLOB"

    def __init__(self, engine: sa.Engine, location: str) -> None:
        self.engine, self.location = engine, location
        # Threads queue here, which is quicker than SQLite's own sleeping and polling.
        self._lock = threading.RLock()

    def check(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # The first with RETURNING.
            raise Refusal(
                "invalid_store",
                f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.35 or "
                "later. Use a Python with a newer SQLite, or a PostgreSQL store.",
            )

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._lock, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


class SqliteInMemory(Sqlite):
    """One connection, which threads use in turn."""

    def __init__(self) -> None:
        engine = sa.create_engine(
            "sqlite://",
            poolclass=sa.StaticPool,
            connect_args={"check_same_thread": False},
            **ENGINE_OPTIONS,
        )
        super().__init__(engine, "memory")

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._lock, super().reading() as connection:
            yield connection


class SqliteFile(Sqlite):
    def __init__(self, url: sa.URL) -> None:
        _create_privately(Path(url.database or ""))
        engine = sa.create_engine(
            url, connect_args={"timeout": _BUSY_SECONDS}, **ENGINE_OPTIONS, **POOL_OPTIONS
        )
        sa.event.listen(engine, "connect", _configure)
        super().__init__(engine, url.set(query={}).render_as_string())
        self._observer: sqlite3.Connection | None = None  # It never writes, and never waits.

    def check(self) -> None:
        super().check()
        # Of two processes that turn a new file to WAL mode at once, one is refused without a wait.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.engine.connect().close()
                break
            except sa.exc.OperationalError as error:
                if not error_code(error).startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
            time.sleep(_PAUSE_SECONDS)
        path = self.engine.url.database or ""
        self._observer = sqlite3.connect(path, timeout=0, check_same_thread=False)

    def revision(self) -> int | None:
        if self._observer is None:
            return None
        try:
            return int(self._observer.execute("PRAGMA data_version").fetchall()[0][0])
        except sqlite3.Error:
            return None

    def close(self) -> None:
        if self._observer:
            self._observer.close()
        super().close()

    def erase_deleted(self, wait: bool) -> bool:
        if not wait:
            return self._empty_log()
        deadline = time.monotonic() + _ERASE_SECONDS
        while time.monotonic() < deadline:
            with self._lock:
                if self._empty_log():
                    return True
            time.sleep(_PAUSE_SECONDS)
        return False

    def _empty_log(self) -> bool:
        """Try to move the write-ahead log into the file, and cut the log to nothing.

        A deletion only adds zeroed pages to the log. Until this succeeds, the deleted rows are
        still in the file, or earlier in the log.
        """
        try:
            with self.engine.connect() as connection:
                run = connection.exec_driver_sql
                run(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
                try:
                    return not run("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
                finally:
                    run(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")
        except sa.exc.SQLAlchemyError:  # A full disk, say. The deletion itself is committed.
            return False


def _create_privately(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise Unavailable("store_unavailable", f"Cannot open the store: {error}.") from None


def _configure(connection: sqlite3.Connection, _pool_entry: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")  # Overwrites deleted rows with zeros.
