"""Work that is shared between threads gives what one thread would."""

import threading

import numpy as np
import pytest

from fitline import cores
from fitline.cores import side_by_side


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(cores, "thread_count", lambda: 2)


def test_results_come_in_order_whichever_pieces_are_shared():
    results = side_by_side(str, range(200), lambda number: number % 7 > 0)
    assert list(results) == [str(number) for number in range(200)]


def test_two_pieces_run_at_once_and_both_keep_the_errstate():
    both = threading.Barrier(2, timeout=30)

    def work(_):
        both.wait()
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
