"""Pieces of SQL that mean the same in SQLite, PostgreSQL and DuckDB.

The three share no date arithmetic, so dates and times are worked out from their text. No division
here relies on rounding: 7 / 2 is 3 in SQLite and PostgreSQL, and 3.5 in DuckDB.
"""

from collections.abc import Mapping, Sequence

_LONGEST_SUM = 50  # SQLite refuses a chain of 1,000 additions.
_CLOCK_CHARACTERS = "'0123456789:.'"
_MONTHS_FROM_MARCH = ("03", "04", "05", "06", "07", "08", "09", "10", "11", "12", "01", "02")
_MONTH_LENGTHS = (31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29)
_UNIX_EPOCH = 719469  # 1970-01-01, where 0000-03-01 is day 1.


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_string(text: str) -> str:
    """Write a string whose backslashes stay backslashes.

    A backslash is an escape under some settings. The first half of two is one under all.
    """
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in text.split("\\")]
    return r" || SUBSTR('\\', 1, 1) || ".join(pieces)


def literal(number: float) -> str:
    """Write a number with an exponent. Without one, DuckDB reads a decimal of limited digits."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


def double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def total(addends: Sequence[str]) -> str:
    """Add expressions, in nested brackets if they are many."""
    if len(addends) <= _LONGEST_SUM:
        return "(" + "\n + ".join(addends) + ")"
    starts = range(0, len(addends), _LONGEST_SUM)
    return total([total(addends[start : start + _LONGEST_SUM]) for start in starts])


def read_number(name: str) -> str:
    """Read a column as a double, or NULL where it holds no number."""
    column = quote_name(name)
    # SQLite casts any text to 0, but sorts text that is no number above all numbers.
    return f"CASE WHEN {column} < {double('1e308')} THEN {double(column)} END"


def read_flag(name: str) -> str:
    """Read a column of numbers or booleans. PostgreSQL casts a boolean to text, not to a double."""
    text = _text(name)
    return (
        f"CASE WHEN LOWER({text}) = 'true' THEN 1 WHEN LOWER({text}) = 'false' THEN 0 "
        f"WHEN LTRIM({text}, '0123456789.eE+-') = '' "
        f"AND RTRIM({text}, '0123456789') <> {text} THEN {double(text)} END"
    )


def read_time(name: str) -> str:
    """Read a column such as 13:45 or 13:45:30.5 as hours."""
    return _hours(_text(name))


def read_date(name: str) -> str:
    """Read a column of dates, timestamps or ISO 8601 text as days since 1970-01-01 UTC."""
    text = _text(name)
    zone = f"LTRIM(SUBSTR({text}, 12), {_CLOCK_CHARACTERS})"
    clock = f"SUBSTR({text}, 12, LENGTH({text}) - 11 - LENGTH({zone}))"
    part_of_day = (
        f"CASE WHEN LENGTH({text}) = 10 THEN 0 "
        f"ELSE ({_hours(clock)} - {_hours_ahead_of_utc(zone)}) / 24 END"
    )
    digits = f"REPLACE(SUBSTR({text}, 1, 10), '-', '')"
    return (
        f"CASE WHEN {text} LIKE '____-__-__%' AND LENGTH({digits}) = 8 "
        f"AND LTRIM({digits}, '0123456789') = '' THEN {_whole_days(text)} + {part_of_day} END"
    )


def or_fill(name: str, value: str, fill: float) -> str:
    """Give `fill` where the column is NULL or empty, and otherwise `value`."""
    return f"CASE WHEN COALESCE({_text(name)}, '') = '' THEN {literal(fill)} ELSE {value} END"


def clip(value: str, low: float, high: float) -> str:
    """Give the value, or the bound that it is past. The three share no MIN or LEAST."""
    return (
        f"CASE WHEN {value} < {literal(low)} THEN {literal(low)} "
        f"WHEN {value} > {literal(high)} THEN {literal(high)} ELSE {value} END"
    )


def look_up_level(name: str, effects: Mapping[str, float], exact_case: bool = False) -> str:
    """Give the effect of the spelling in a column, or NULL if it has none. NULL is spelt "".

    Case is ignored, unless `exact_case` is set or case alone tells two effects apart.
    """
    if not effects:
        return double("NULL")
    cell = f"TRIM(COALESCE({_text(name)}, ''))"
    if exact_case or _case_matters(effects):
        branches = {quote_string(spelling): effect for spelling, effect in effects.items()}
    else:
        has_dotted_i = any("İ" in spelling for spelling in effects)
        cell = _lowered(cell, has_dotted_i)
        branches = {
            _lowered_string(spelling, has_dotted_i): effect for spelling, effect in effects.items()
        }
    lines = [f"\n     WHEN {key} THEN {literal(effect)}" for key, effect in branches.items()]
    return f"CASE {cell}{''.join(lines)}\n   END"


def _case_matters(effects: Mapping[str, float]) -> bool:
    folded = {spelling.casefold(): effect for spelling, effect in effects.items()}
    return any(folded[spelling.casefold()] != effect for spelling, effect in effects.items())


def _lowered(text: str, has_dotted_i: bool) -> str:
    if has_dotted_i:  # A database may lower İ to i, and so take one level for another.
        text = f"REPLACE({text}, 'İ', 'i\u0307')"
    return f"LOWER({text})"


def _lowered_string(spelling: str, has_dotted_i: bool) -> str:
    """Lower a spelling as the database lowers a cell: SQLite changes ASCII letters alone."""
    lowered = quote_string(spelling.encode().lower().decode())
    return lowered if spelling.isascii() else _lowered(lowered, has_dotted_i)


def _text(name: str) -> str:
    return f"CAST({quote_name(name)} AS TEXT)"


def _integer(text: str, start: int, length: int) -> str:
    return f"CAST(SUBSTR({text}, {start}, {length}) AS INTEGER)"


def _quotient(whole: str, divisor: int) -> str:
    """Divide and round down, whether or not the database's own division does."""
    return f"({whole} - {whole} % {divisor}) / {divisor}"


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


def _whole_days(text: str) -> str:
    """Count the days from 1970-01-01 to YYYY-MM-DD, or give NULL if the calendar lacks that day."""
    year, month, day = _integer(text, 1, 4), f"SUBSTR({text}, 6, 2)", _integer(text, 9, 2)
    is_leap = f"{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)"
    exists = (
        f"{day} BETWEEN 1 AND {_by_month(month, _MONTH_LENGTHS)} "
        f"AND (SUBSTR({text}, 6, 5) <> '02-29' OR {is_leap})"
    )
    # In years that start in March, the leap day comes last.
    years = f"({year} - CASE WHEN {month} IN ('01', '02') THEN 1 ELSE 0 END)"
    leap_days = f"{_quotient(years, 4)} - {_quotient(years, 100)} + {_quotient(years, 400)}"
    days_before = _by_month(month, [sum(_MONTH_LENGTHS[:months]) for months in range(12)])
    return (
        f"CASE WHEN {exists} "
        f"THEN 365 * {years} + {leap_days} + {days_before} + {day} - {_UNIX_EPOCH} END"
    )


def _by_month(month: str, values: Sequence[int]) -> str:
    pairs = zip(_MONTHS_FROM_MARCH, values, strict=True)
    branches = " ".join(f"WHEN '{digits}' THEN {value}" for digits, value in pairs)
    return f"CASE {month} {branches} END"
