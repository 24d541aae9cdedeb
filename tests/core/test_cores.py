"""Work that is shared between threads gives what one thread would."""

import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest

from fitline import cores
from fitline.cores import both, side_by_side
from fitline.serialise import to_json
from tests.fitting import fit_frame


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(cores, "thread_count", lambda: 2)


def test_results_come_in_order_whichever_pieces_are_shared():
    results = side_by_side(str, range(200), lambda number: number % 7 > 0)
    assert list(results) == [str(number) for number in range(200)]


def test_two_pieces_run_at_once_and_both_keep_the_errstate():
    meeting = threading.Barrier(2, timeout=30)

    def work(_):
        meeting.wait()
        return np.geterr()["over"]

    with np.errstate(over="raise"):
        assert list(side_by_side(work, range(2))) == ["raise", "raise"]


def test_work_may_share_work_of_its_own():
    totals = side_by_side(lambda count: sum(side_by_side(abs, range(count))), range(30))
    assert list(totals) == [count * (count - 1) // 2 for count in range(30)]


@pytest.mark.parametrize(
    ("texts", "error"), [(["1", "first", "second"], "first"), (["1", "2"], "unreadable")]
)
def test_the_earliest_error_is_raised(texts, error):
    def pieces():
        yield from texts
        raise ValueError("unreadable")

    results = side_by_side(int, pieces())
    assert next(results) == 1
    with pytest.raises(ValueError, match=error):
        list(results)


def test_it_reads_only_a_few_pieces_ahead():
    pieces = iter(range(100))
    assert next(side_by_side(abs, pieces)) == 0
    assert next(pieces) == 3


def test_both_calls_run_at_once():
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(both(meeting.wait, meeting.wait)) == [0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ a + b + total + town", "test_size": 0.2, "std_errors": "robust"},
        {"formula": "y ~ a + b + town + C(user)", "cluster": "user"},
        {"formula": "y ~ s(a) + s(b) + town"},
        {"formula": "count ~ a + b + town", "loss": "poisson"},
    ],
)
def test_a_fit_is_the_same_to_the_bit_on_any_number_of_threads(monkeypatch, options):
    random, rows = np.random.default_rng(0), 60_000
    a, b = random.normal(size=(2, rows)) + np.linspace(0, 3, rows)  # The frame has to move.
    towns = np.char.add("town ", np.sort(random.integers(12, size=rows)).astype(str))
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b, "town": towns})
    frame["user"] = random.integers(1500, size=rows)
    frame["y"], frame["count"] = a - b + random.normal(size=rows), random.poisson(np.exp(a / 3))
    reports = []
    for threads in (1, 2, 4):
        monkeypatch.setattr(cores, "thread_count", partial(int, threads))
        report = fit_frame(frame, block=12_000, **options).report
        reports.append(to_json([report[key] for key in ("coefficients", "metrics", "inference")]))
    assert reports[0] == reports[1] == reports[2]
