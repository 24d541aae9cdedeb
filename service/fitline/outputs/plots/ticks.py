"""Ticks in a column's own terms: dates, times of day or numbers."""

import math
from datetime import UTC

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from fitline.tables.cells.columns import Column

TIME_UNITS = {"date": "days", "time": "hours"}  # What a column of that kind is counted in.
_STEPS = 6  # About the most between an axis's ticks.
_CALENDAR = (-700_000, 2_900_000)  # Days since 1970, inside the years 1 to 9999 that dates have.


def set_ticks(axis: Axis, column: Column) -> None:
    """Put ticks on an axis that shows a column."""
    low, high = axis.get_view_interval()
    if column.kind == "date" and _CALENDAR[0] < low and high < _CALENDAR[1]:
        locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=_STEPS + 2)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC))  # type: ignore[no-untyped-call]
    elif column.kind == "time" and 1 / 600 < high - low < 1000:
        axis.set_major_locator(MaxNLocator(_STEPS, steps=[1, 2, 3, 6, 10]))
        axis.set_major_formatter(lambda hours, _: _clock(hours))
    else:
        axis.set_major_locator(MaxNLocator(_STEPS, steps=[1, 2, 5, 10]))


def value_text(value: float, column: Column) -> str:
    if column.kind == "date" and _CALENDAR[0] < value < _CALENDAR[1]:
        return str(np.datetime64(math.floor(value), "D"))
    return _clock(value) if column.kind == "time" else f"{value:.4g}"


def _clock(hours: float) -> str:
    minutes, seconds = divmod(round(abs(hours) * 3600), 60)
    text = f"{'−' if hours < 0 else ''}{minutes // 60}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text
