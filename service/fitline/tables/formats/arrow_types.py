"""Arrow columns as polars series, including the types and values that polars cannot hold."""

import json
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from fitline.errors import Refusal, quote
from fitline.tables.cells.arrays import spell, text_of

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # The years 1 to 9999, in days since 1970.
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_FOREIGN_KINDS = (
    pa.types.is_union,
    pa.types.is_interval,
    pa.types.is_run_end_encoded,
    pa.types.is_list_view,
    pa.types.is_large_list_view,
)
_PERIOD_SECONDS = {"D": 86_400, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}


def series_from(column: Any, field: Any) -> pl.Series:
    """The column as a series. `field` is its entry in the schema."""
    if frequency := _period_frequency(field):
        column = _period_starts(column, frequency, field.name)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_dictionary(column.type):
        return series_from(column.dictionary, field).gather(pl.Series(column.indices))
    if pa.types.is_decimal256(column.type):
        return pl.Series(column.cast(pa.string())).cast(pl.Float64)
    if _counts_time(column.type):
        return _temporal(column)
    if not _is_plain(column):
        return _spelled(column, field.name)
    return pl.Series(column)


def _counts_time(kind: Any) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind))


def _temporal(column: Any) -> pl.Series:
    """Dates past the calendar make the column text, in which just those cells are unreadable."""
    if _has_foreign_zone(column.type):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    outside = _outside_calendar(column)
    if not pc.any(outside).as_py():
        return pl.Series(column)
    text = text_of(pl.Series(pc.if_else(outside, None, column)))
    return text.set(pl.Series(outside).fill_null(False), "outside the years 1 to 9999")


def _has_foreign_zone(kind: Any) -> bool:
    """Whether polars lacks a type's time zone, as it does +05:30. The moments are in UTC anyway."""
    if not (pa.types.is_timestamp(kind) and kind.tz):
        return False
    try:
        pl.Series(dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(kind.tz)
    except pl.exceptions.PolarsError:
        return True
    return False


def _outside_calendar(column: Any) -> Any:
    if pa.types.is_date32(column.type):
        steps, per_day = column.view(pa.int32()), 1
    else:
        steps, per_day = column.view(pa.int64()), _PER_DAY[getattr(column.type, "unit", "ms")]
    # A named zone can shift a moment into the next day, or the day before.
    margin = 1 if getattr(column.type, "tz", None) not in (None, "UTC") else 0
    first = max((_FIRST_DAY + margin) * per_day, -(2**63) + 1)
    last = min((_LAST_DAY + 1 - margin) * per_day - 1, 2**63 - 1)
    return pc.or_(pc.less(steps, first), pc.greater(steps, last))


def _is_plain(column: Any) -> bool:
    """Whether polars can hold and show the column, and all that is nested in it, as it is."""
    kind = column.type
    if pa.types.is_struct(kind):
        return all(map(_is_plain, column.flatten()))
    if pa.types.is_dictionary(kind):
        return _is_plain(column.dictionary)
    if any(is_kind(kind) for is_kind in _FOREIGN_KINDS):
        return False
    if pa.types.is_nested(kind):
        return _is_plain(column.values)
    if _counts_time(kind):
        return not _has_foreign_zone(kind) and not pc.any(_outside_calendar(column)).as_py()
    return not pa.types.is_decimal256(kind)


def _spelled(column: Any, name: str) -> pl.Series:
    try:
        return pl.Series(values=list(map(spell, column.to_pylist())), dtype=pl.String)
    except (OverflowError, ValueError):
        raise Refusal(
            "unsupported_type",
            f"Column {quote(name)} has a nested date outside the years 1 to 9999. Correct it, or "
            "save the file without that column.",
            {"column": name},
        ) from None


def _period_frequency(field: Any) -> str | None:
    """The frequency of a column of pandas Periods. pyarrow knows the type only beside pandas."""
    notes = field.metadata or {}
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    return None


def _period_starts(column: Any, frequency: str, name: str) -> Any:
    """Periods, which count from 1970, as what pandas would write for them in a CSV file."""
    counts = pl.Series(getattr(column, "storage", column))
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return (counts + 1970).to_arrow()
    if unit in ("M", "Q"):
        months = pl.lit(counts * 3 if unit == "Q" else counts)
        starts = pl.date(1970 + months // 12, months % 12 + 1, 1)
        return pl.select(starts).to_series().to_arrow()
    if unit in ("ms", "us", "ns"):
        return counts.to_arrow().cast(pa.timestamp(unit))
    if unit == "W":
        seconds = (7 * counts - 10 + _WEEK_ENDS.index(anchor or "SUN")) * 86_400
    elif unit == "B":
        seconds = ((counts + 3) // 5 * 7 + (counts + 3) % 5 - 3) * 86_400
    elif unit in _PERIOD_SECONDS:
        seconds = counts * _PERIOD_SECONDS[unit]
    else:
        raise Refusal(
            "unsupported_type",
            f"Column {quote(name)} holds periods of {quote(frequency)}. Save it as timestamps.",
            {"column": name},
        )
    return seconds.to_arrow().cast(pa.timestamp("s"))
