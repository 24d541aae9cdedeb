"""Models that are told apart by their slope, and ways to send many requests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from fitline.registry.store import Draft


def line(slope):
    return {"X": [1, 2, 3], "y": [slope, 2 * slope, 3 * slope]}


def draft(model_id, name=None, record=b"{}", **parts):
    return Draft(model_id, "ann", name, "now", None, None, b"{}", record, **parts)


@contextmanager
def before_each_statement(call):
    """Has every store in this process `call(cursor, statement, parameters)` first."""

    def listener(_connection, cursor, statement, parameters, *_):
        call(cursor, statement, parameters)

    sa.event.listen(sa.Engine, "before_cursor_execute", listener)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", listener)


def assert_slope(server, model, slope):
    assert server.predict(model, X=[1])["predictions"] == pytest.approx([slope])


def at_once(work, count):
    with ThreadPoolExecutor(min(count, 16)) as threads:
        return list(threads.map(work, range(count)))


def listed(server, **query):
    """The models of all pages."""
    page = server.http.get("/models", params=query).json()
    return page["models"] + (
        listed(server, **query | {"cursor": page["next"]}) if page["next"] else []
    )
