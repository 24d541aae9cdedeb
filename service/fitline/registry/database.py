"""What the store needs of a database, beyond the SQL that SQLite and PostgreSQL share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import sqlalchemy as sa

ENGINE_OPTIONS = {
    "isolation_level": "AUTOCOMMIT",  # A read is one statement, and `writing` says BEGIN itself.
    "hide_parameters": True,
}
POOL_OPTIONS = {"pool_size": 8, "max_overflow": 24, "pool_timeout": 5}


class Database(ABC):
    """A pool of connections. sqlite.py and postgres.py each have their kind."""

    engine: sa.Engine
    location: str  # For logs and messages, so without a password.
    binary_type: str

    @abstractmethod
    def check(self) -> None:
        """Connect for the first time, and refuse a database that cannot hold a store."""

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Lend a connection on which each statement sees all that is committed."""
        with self.engine.connect() as connection:
            yield connection

    @abstractmethod
    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Lend a connection in a transaction, which commits unless the block raises."""

    def migrating(self) -> AbstractContextManager[sa.Connection]:
        """Lend a connection as `writing` does, once no other process is migrating."""
        return self.writing()

    def revision(self) -> int | None:
        """A number that changes with any process's commit; None if telling would take a wait."""
        return None

    def close(self) -> None:
        self.engine.dispose()

    def erase_deleted(self, wait: bool) -> bool:
        """Wipe deleted rows from the disk, where we can. False asks for another try later."""
        return True
