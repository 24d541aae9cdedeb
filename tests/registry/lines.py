"""Models that are told apart by their slope, and ways to send many requests."""

from concurrent.futures import ThreadPoolExecutor

import pytest


def line(slope):
    return {"X": [1, 2, 3], "y": [slope, 2 * slope, 3 * slope]}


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
