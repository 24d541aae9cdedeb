"""Predictions of a date, as dates."""

from typing import Literal

import numpy as np
import polars as pl

from fitline.arrays import Floats

_CALENDAR = (-719_162, 2_932_896)  # The days from year 1 to 9999, counted from 1970.
_ROUND = {"lower": np.floor, "upper": np.ceil}  # An interval never gets narrower.


def as_dates(
    results: dict[str, Floats], precision: Literal["day", "second"]
) -> dict[str, pl.Series]:
    """Round days since 1970 to dates, or to times in UTC. Outside the calendar they are null."""
    columns = {}
    for name, days in results.items():
        days = np.where((days >= _CALENDAR[0]) & (days <= _CALENDAR[1]), days, np.nan)
        # Without the first rounding, noise would move a limit that is a whole day by one.
        steps = np.round(days, 8) if precision == "day" else np.round(days * 86_400, 3)
        whole = pl.Series(_ROUND.get(name, np.rint)(steps), nan_to_null=True).cast(pl.Int64)
        if precision == "day":
            columns[name] = whole.cast(pl.Date)
        else:
            columns[name] = (whole * 1000).cast(pl.Datetime("ms", "UTC"))
    return columns
