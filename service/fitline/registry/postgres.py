"""PostgreSQL connections on which neither end waits for ever for the other."""

import time
from collections.abc import Generator
from typing import Any

import psycopg

SILENT_SECONDS = 10


class Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. No time-out of libpq's does that while the server's kernel
    still acknowledges packets, as it does when the database hangs."""

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._while_heard(gen), *arguments, **options)

    def _while_heard(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            awaited = next(steps)
            while (ready := (yield awaited)) or time.monotonic() - heard < SILENT_SECONDS:
                heard = time.monotonic() if ready else heard
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value
        self.close()
        raise psycopg.errors.ConnectionTimeout("The database does not reply.")


def connect(_dialect: object, _record: object, arguments: Any, options: Any) -> Connection:
    """For SQLAlchemy's do_connect event."""
    connection = Connection.connect(*arguments, **{"connect_timeout": 3, **options})
    # A replica whose machine vanishes in mid-write would hold its tenant's lock for hours.
    connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENT_SECONDS}s'")
    connection.commit()
    return connection
