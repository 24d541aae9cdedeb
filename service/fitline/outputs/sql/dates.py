"""SQL that reads dates and times.

The three databases share no date arithmetic, so both are worked out from their text. No division
here relies on rounding: 7 / 2 is 3 in SQLite and PostgreSQL, and 3.5 in DuckDB.
"""

from collections.abc import Sequence

from fitline.outputs.sql.syntax import as_text, double

_CLOCK_CHARACTERS = "'0123456789:.'"
_MONTHS_FROM_MARCH = ("03", "04", "05", "06", "07", "08", "09", "10", "11", "12", "01", "02")
_MONTH_LENGTHS = (31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29)
_UNIX_EPOCH = 719469  # 1970-01-01, where 0000-03-01 is day 1.


def read_time(name: str) -> str:
    """Read a column such as 13:45 or 13:45:30.5 as hours."""
    return _hours(as_text(name))


def read_date(name: str, compact: bool = False) -> str:
    """Read dates, timestamps or ISO 8601 text as days since 1970. `compact` adds 20240131."""
    text = as_text(name)
    branches = [_when_iso_date(text), _when_iso_month(text)]
    if compact:
        branches.append(_when_compact_date(text))
    return f"CASE {' '.join(branches)} END"


def _when_iso_date(text: str) -> str:
    zone = f"LTRIM(SUBSTR({text}, 12), {_CLOCK_CHARACTERS})"
    clock = f"SUBSTR({text}, 12, LENGTH({text}) - 11 - LENGTH({zone}))"
    part_of_day = (
        f"CASE WHEN LENGTH({text}) = 10 THEN 0 "
        f"ELSE ({_hours(clock)} - {_hours_ahead_of_utc(zone)}) / 24 END"
    )
    digits = f"REPLACE(SUBSTR({text}, 1, 10), '-', '')"
    days = _whole_days(_integer(text, 1, 4), f"SUBSTR({text}, 6, 2)", _integer(text, 9, 2))
    return (
        f"WHEN {text} LIKE '____-__-__%' AND LENGTH({digits}) = 8 "
        f"AND LTRIM({digits}, '0123456789') = '' THEN {days} + {part_of_day}"
    )


def _when_iso_month(text: str) -> str:
    """Read 2024-01 as its first day."""
    days = _whole_days(_integer(text, 1, 4), f"SUBSTR({text}, 6, 2)", "1")
    return (
        f"WHEN {text} LIKE '____-__' AND LTRIM(SUBSTR({text}, 1, 4), '0123456789') = '' THEN {days}"
    )


def _when_compact_date(text: str) -> str:
    """Read YYYYMM[DD[HH[MM[SS]]]]. A column of doubles adds .0 to it."""
    digits = f"RTRIM(REPLACE({text} || ' ', '.0 ', ''))"
    day = _integer(f"{digits} || '01'", 7, 2)
    days = _whole_days(_integer(text, 1, 4), f"SUBSTR({text}, 5, 2)", day)
    hour, minute, second = (_integer(f"{digits} || '00000000'", start, 2) for start in (9, 11, 13))
    seconds = double(f"{hour} * 3600 + {minute} * 60 + {second}")
    part_of_day = f"CASE WHEN {hour} < 24 AND {minute} < 60 AND {second} < 60 THEN {seconds} END"
    return (
        f"WHEN LENGTH({digits}) IN (6, 8, 10, 12, 14) AND SUBSTR({text}, 1, 2) IN ('19', '20') "
        f"AND LTRIM({digits}, '0123456789') = '' THEN {days} + {part_of_day} / 86400"
    )


def _hours(text: str) -> str:
    seconds = double(f"'0' || SUBSTR({text}, 7)")
    return (
        f"CASE WHEN {text} || ':' LIKE '__:__:%' AND LTRIM({text}, {_CLOCK_CHARACTERS}) = '' THEN "
        f"({_integer(text, 1, 2)} * 3600 + {_integer(text, 4, 2)} * 60 + {seconds}) / 3600 END"
    )


def _hours_ahead_of_utc(zone: str) -> str:
    """Read a zone that is empty, Z, +05 or -03:30."""
    minutes = double(f"SUBSTR({zone}, 1, 1) || '0' || SUBSTR({zone}, 5)")
    return (
        f"CASE WHEN {zone} IN ('', 'Z') THEN 0 WHEN REPLACE({zone}, '-', '+') || ':' LIKE '+__:%' "
        f"THEN {_integer(zone, 1, 3)} + {minutes} / 60 END"
    )


def _whole_days(year: str, month: str, day: str) -> str:
    """Count the days from 1970-01-01, or give NULL if the calendar lacks that day.

    The year and the day are integers, and the month is text of two digits.
    """
    is_leap = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
    exists = (
        f"{day} BETWEEN 1 AND {_by_month(month, _MONTH_LENGTHS)} "
        f"AND ({month} <> '02' OR {day} < 29 OR {is_leap})"
    )
    # In years that start in March, the leap day comes last.
    years = f"({year} - CASE WHEN {month} IN ('01', '02') THEN 1 ELSE 0 END)"
    leap_days = (
        f"{_floor_divide(years, 4)} - {_floor_divide(years, 100)} + {_floor_divide(years, 400)}"
    )
    days_before = _by_month(month, [sum(_MONTH_LENGTHS[:months]) for months in range(12)])
    return (
        f"CASE WHEN {exists} "
        f"THEN 365 * {years} + {leap_days} + {days_before} + {day} - {_UNIX_EPOCH} END"
    )


def _by_month(month: str, values: Sequence[int]) -> str:
    pairs = zip(_MONTHS_FROM_MARCH, values, strict=True)
    branches = " ".join(f"WHEN '{digits}' THEN {value}" for digits, value in pairs)
    return f"CASE {month} {branches} END"


def _integer(text: str, start: int, length: int) -> str:
    return f"CAST(SUBSTR({text}, {start}, {length}) AS INTEGER)"


def _floor_divide(whole: str, divisor: int) -> str:
    """Divide and round down, whether or not the database's own division does."""
    return f"({whole} - {whole} % {divisor}) / {divisor}"
