"""Dates and times as numbers: days since 1970-01-01 UTC, or hours for a bare time."""

import re

import polars as pl

from fitline.arrays import Floats
from fitline.tables.cells.numbers import trimmed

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
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d+)?(Z?))?")


def _number(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Float64, strict=False)


def _seconds() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return (hour * 3600 + _number("minute") * 60 + _number("second").fill_null(0)).fill_null(0)


def _fields(text: pl.Series, pattern: str) -> pl.DataFrame:
    text = trimmed(text).str.to_lowercase()
    if text.str.contains(r"[0-9][a-z]+[0-9]{2,4}$|q[1-4]").any():
        text = text.str.replace(r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})$", "$1 $2 $3")  # 05jan2020
        text = text.str.replace(r"^([0-9]{4})m([0-9]{1,2})$", "$1-$2")  # 2020m01
        text = text.str.replace(
            r"^q([1-4])[- ]([0-9]{4})$|^([0-9]{4})[- ]?q([1-4])$", "$2${3}q$1$4"
        )
        text = text.str.replace_many(["q1", "q2", "q3", "q4"], ["-01", "-04", "-07", "-10"])
    return text.str.extract_groups(pattern).struct.unnest()


def read_hours(text: pl.Series) -> Floats:
    """NaN where a cell is no time such as 13:45, 1:45:30 pm or 120:00."""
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
    layout = "%Y-%m-%d" + (
        f"{first[1]}%H:%M:%S{'%.f' * bool(first[2])}{first[3]}" if first[1] else ""
    )
    stamps = text.str.to_datetime(
        layout.replace("Z", "%#z"), time_unit="us", strict=False, cache=False
    )
    days = days_of(stamps)
    # %Y would also take the 01 of 01-02-03 for a year.
    return (
        days if stamps.null_count() == text.null_count() and not (days < -354_000).any() else None
    )


def read_days(text: pl.Series, order: str) -> Floats:
    """NaN where a cell is no date. `order`, "dmy" or "mdy", decides what a cell leaves open."""
    return days_of(_fields(text, _DATE).select(_stamp(order)).to_series())


def may_start_with_year(text: pl.Series) -> bool:
    """Whether dates such as 24-01-05 vary more in their last field than years would."""
    fields = text.drop_nulls().str.extract_groups(r"^\s*(\d\d)[-/.][01]\d[-/.]([0-2]\d|3[01])\b")
    first, last = fields.struct.unnest()
    return not first.has_nulls() and last.n_unique() > first.n_unique()


def _stamp(order: str) -> pl.Expr:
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
    century = pl.when(~short).then(pl.lit("")).when(year < "50").then(pl.lit("20"))
    iso = pl.format(
        "{}{}-{}-{}",
        century.otherwise(pl.lit("19")),
        year,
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
