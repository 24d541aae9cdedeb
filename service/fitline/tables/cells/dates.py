"""Dates and times as numbers: days since 1970-01-01 UTC, or hours for a bare time."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.cells.missing import trimmed

CENTURY_START = 1950
UNSURE_YEARS = range(36, 60)  # As likely to be births in the 1900s as due dates in the 2000s.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
_CLOCK = (
    r"(?<hour>[0-9]{1,4}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s*(?<half>[ap]m)?"
)
_ZONE = r"\s*(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/.]|\.? )"
    rf"(?<b>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?"
    r"(?:(?:[-/.]|[.,]? )(?<c>[0-9]{1,4}))?"
    rf"(?:(?:t|,? +){_CLOCK}{_ZONE})?$"
)
# Other layouts, and what they are in one that `_DATE` reads.
_REWRITES = {
    r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})$": "$1 $2 $3",  # 05jan2020
    r"^([0-9]{4})m([0-9]{1,2})$": "$1-$2",  # 2020m01
    r"^q([1-4])[- ]([0-9]{4})$|^([0-9]{4})[- ]?q([1-4])$": "$2${3}q$1$4",
    r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$": "$1",  # A week, as pandas writes it.
    r"^(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d)": "$1-$2-$3 $4:$5",  # 20231105T1345
    r"( \d\d:\d\d)(\d\d)": "$1:$2",  # Its seconds.
}
_NEEDS_REWRITE = r"[0-9][a-z]+[0-9]{2,4}$|q[1-4]|/\d{4}-|^\d{8}[t _]"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z?))?")


def _number(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Float64, strict=False)


def _seconds() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    noon = pl.when(half == "pm").then(12).otherwise(0)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + noon)
    return (hour * 3600 + _number("minute") * 60 + _number("second").fill_null(0)).fill_null(0)


def _fields(text: pl.Series, pattern: str) -> pl.DataFrame:
    text = trimmed(text).str.to_lowercase()
    if text.str.contains(_NEEDS_REWRITE).any():
        for layout, rewritten in _REWRITES.items():
            text = text.str.replace(layout, rewritten)
        text = text.str.replace_many(["q1", "q2", "q3", "q4"], ["-01", "-04", "-07", "-10"])
    return text.str.extract_groups(pattern).struct.unnest()


def read_hours(text: pl.Series) -> Floats:
    """NaN where a cell is no time such as 13:45, 1:45:30 pm or 120:00."""
    if not text.str.contains(":", literal=True).any():
        return np.full(len(text), np.nan)
    # Beside 1:00:30, a cell such as 59:10 is probably minutes.
    unsure = (
        pl.col("second").is_null() & (_number("hour") > 24) & pl.col("second").is_not_null().any()
    )
    seconds = pl.when(pl.col("hour").is_not_null() & ~unsure).then(_seconds())
    hours: Floats = _fields(text, f"^{_CLOCK}$").select(seconds).to_series().to_numpy() / 3600
    return hours


def read_iso(text: pl.Series) -> Floats | None:
    """Days, if every cell has the ISO layout of the first. It is far faster than `read_days`."""
    if not len(text) or not (first := _ISO.fullmatch(text[0] or "")):
        return None
    separator, fraction, zone = first.groups()
    layout = "%Y-%m-%d"
    if separator:
        layout += f"{separator}%H:%M:%S"
    if fraction:
        layout += "%.f"
    if zone:
        layout += "%#z"
    stamps = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    days = days_of(stamps)
    # %Y would also take the 01 of 01-02-03 for a year.
    has_short_years = (days < -354_000).any()
    return days if stamps.null_count() == text.null_count() and not has_short_years else None


def read_days(text: pl.Series, order: str, first_year: int = CENTURY_START) -> Floats:
    """NaN where a cell is no date. `order`, "dmy" or "mdy", decides what a cell leaves open."""
    fields = _fields(text, _DATE)
    if fields["a"].null_count() == len(text):  # Planning the rest takes milliseconds.
        return np.full(len(text), np.nan)
    return days_of(fields.select(_stamp(order, first_year)).to_series())


def compact_days(numbers: Floats) -> Floats:
    """Days from 202311, 20231105 and so on to 20231105134500; NaN for any other number."""
    stamps = pl.first().cast(pl.Int64, strict=False).cast(pl.String)
    stamps = stamps.str.extract(r"^(?:19|20)\d{4}(?:\d\d){0,4}$", 0).str.replace(
        r"^\d{6}$", "${0}01"
    )
    stamps = stamps.str.pad_end(14, "0").str.to_datetime("%Y%m%d%H%M%S", strict=False)
    whole = pl.Series(np.where(numbers == np.trunc(numbers), numbers, np.nan))
    return days_of(whole.to_frame().select(stamps).to_series())


def count_compact(numbers: Floats, digits: int) -> int:
    """How many of some numbers, all of this many digits, are dates; 0 if the lowest is none."""
    if digits not in (6, 8, 10, 12, 14) or not 19 <= np.nanmin(numbers) / 10 ** (digits - 2) < 21:
        return 0
    return int(np.count_nonzero(~np.isnan(compact_days(numbers))))


def short_years(text: pl.Series) -> frozenset[int]:
    """The two-digit years that the dates have."""
    short = (pl.col("a").str.len_bytes() != 4) & (pl.col("c").str.len_bytes() == 2)
    return frozenset(map(int, _fields(text, _DATE).filter(short)["c"].unique()))


def century_start(years: Collection[int], latest: int) -> int | None:
    """The first of the hundred years that keep these two-digit years closest together.

    None of them falls after `latest`. It is None if they leave no clear gap to start in.
    """
    if not any(year in UNSURE_YEARS for year in years):
        return CENTURY_START
    ordered = sorted(years)
    gaps = pairwise([*ordered, ordered[0] + 100])
    width, last = max((after - before, before) for before, after in gaps)
    if width < 5:
        return None
    last_year = latest - (latest - last) % 100
    return last_year + width // 2 - 99


def may_start_with_year(text: pl.Series) -> bool:
    """Whether dates such as 24-01-05 vary more in their last field than years would."""
    fields = text.drop_nulls().str.extract_groups(r"^\s*(\d\d)[-/.][01]\d[-/.]([0-2]\d|3[01])\b")
    first, last = fields.struct.unnest()
    return not first.has_nulls() and last.n_unique() > first.n_unique()


def _stamp(order: str, first_year: int) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    worded_a, worded_b = a.str.contains("[a-z]"), b.str.contains("[a-z]")
    year_first = ~worded_a & (a.str.len_bytes() == 4)
    month_first = worded_a | (~year_first & ~worded_b & (c.is_null() | (order == "mdy")))
    year = pl.when(year_first).then(a).otherwise(pl.coalesce(c, b))
    month = pl.when(month_first).then(a).otherwise(b)
    day = pl.when(c.is_null()).then(pl.lit("1")).when(year_first).then(c).when(month_first).then(b)
    # 2024.5 is a number, 5-10 a range and 1.2.10 a version.
    dotted = pl.col("mark") == "."
    short = c.is_not_null() & (year.str.len_bytes() == 2) & ~(dotted & (a.str.len_bytes() == 1))
    plausible = (short | (year.str.len_bytes() == 4)) & ~(dotted & c.is_null())
    full_year = (year.cast(pl.Int64, strict=False) - first_year) % 100 + first_year
    iso = pl.format(
        "{}-{}-{}",
        pl.when(short).then(full_year.cast(pl.String)).otherwise(year),
        month.str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)]),
        day.otherwise(a),
    )
    zone = _number("zone_hour") * 3600 + _number("zone_minute").fill_null(0) * 60
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone).fill_null(0)
    midnight = iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    since = pl.duration(microseconds=((_seconds() - zone) * 1e6).round().cast(pl.Int64))
    return pl.when(plausible & (_number("hour").fill_null(0) <= 24)).then(midnight + since)


def days_of(stamps: pl.Series) -> Floats:
    days: Floats = stamps.dt.epoch("us").to_numpy() / 86_400e6
    return days


def hours_of(times: pl.Series) -> Floats:
    """Hours, from a typed column of times of day or of durations."""
    unit = times.dtype.time_unit if isinstance(times.dtype, pl.Duration) else "ns"
    per_hour = {"ms": 3600e3, "us": 3600e6, "ns": 3600e9}[unit]
    hours: Floats = times.to_physical().to_numpy() / per_hour
    return hours
