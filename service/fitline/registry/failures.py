"""What callers are told when the database fails."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import sqlalchemy as sa

from fitline.errors import Refusal, StoreFull, Unavailable

# SQLite's names, and PostgreSQL's code for disk_full.
_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100")


def error_code(error: sa.exc.SQLAlchemyError) -> str:
    """Give the database's code for an error or, if it has none, the error's class."""
    cause = getattr(error, "orig", None) or error
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return code or type(cause).__name__


def refusal_for(error: sa.exc.SQLAlchemyError) -> Refusal:
    """Translate an error, leaving out the driver's text, which can hold addresses and values."""
    code = error_code(error)
    if code in _DISK_FULL:
        return StoreFull(
            "store_full",
            "The store's disk is full or cannot be written, so nothing was changed. Stored models "
            "are intact. Have the operator free space, then send this again.",
        )
    return unavailable(code)


@contextmanager
def translate_errors(lent: AbstractContextManager[sa.Connection]) -> Iterator[sa.Connection]:
    """Use a connection, turning the database's errors into refusals."""
    try:
        with lent as connection:
            yield connection
    except sa.exc.SQLAlchemyError as error:
        raise refusal_for(error) from None


def unavailable(reason: str) -> Unavailable:
    return Unavailable(
        "store_unavailable",
        f"The model store does not answer ({reason}). Try again shortly; models in memory still "
        "predict by id.",
    )


def invalid_url() -> Refusal:
    return Refusal(
        "invalid_store",
        "The store must be memory, sqlite:///PATH or postgresql://USER:PASSWORD@HOST/DATABASE. "
        "Write an @ in the password as %40.",
    )
