"""Pieces of SQL that mean the same in SQLite, PostgreSQL and DuckDB.

The three share no date arithmetic, so dates and times are worked out from their text. No division
here relies on rounding: 7 / 2 is 3 in SQLite and PostgreSQL, and 3.5 in DuckDB.
"""

from collections.abc import Mapping, Sequence

_LONGEST_SUM = 50  # SQLite refuses a chain of 1,000 additions.
_LONGEST_CASE = 2000  # SQLite and DuckDB are slow to plan a longer one.
_CLOCK_CHARACTERS = "'0123456789:.'"
_MONTHS_FROM_MARCH = ("03", "04", "05", "06", "07", "08", "09", "10", "11", "12", "01", "02")
_MONTH_LENGTHS = (31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29)
_FUNCTIONS = {  # With the condition that the argument must meet.
    "log": ("LN", "> 0"),
    "sqrt": ("SQRT", ">= 0"),
    "abs": ("ABS", ""),
    "floor": ("FLOOR", ""),
}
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


def total(addends: Sequence[str], separator: str = "\n ") -> str:
    """Add expressions, in nested brackets if they are many."""
    if len(addends) <= _LONGEST_SUM:
        return "(" + f"{separator}+ ".join(addends) + ")"
    starts = range(0, len(addends), _LONGEST_SUM)
    return total([total(addends[start : start + _LONGEST_SUM], separator) for start in starts])


def quotient(numerator: str, denominator: str) -> str:
    return f"({double(numerator)} / NULLIF({denominator}, 0))"


def power(base: str, exponent: float) -> str:
    """Give NULL where there is no such number. PostgreSQL and DuckDB would stop with an error."""
    raised = f"POWER({double(base)}, {double(literal(exponent))})"
    if exponent == int(exponent):
        return raised if exponent >= 0 else f"CASE WHEN {base} <> 0 THEN {raised} END"
    return f"CASE WHEN {base} {'>=' if exponent > 0 else '>'} 0 THEN {raised} END"


def apply(function: str, argument: str) -> str:
    """Call one of a formula's functions, with NULL outside its domain."""
    if function == "log1p":  # None of the three has it, and 1 + x would round a small x away.
        return (
            f"CASE WHEN ABS({argument}) < 1e-5 THEN {argument} / (1 + {argument} / 2e0) "
            f"WHEN {argument} > -1 THEN LN(1 + {double(argument)}) END"
        )
    if function == "exp":  # PostgreSQL stops with an error on underflow as well as on overflow.
        return (
            f"CASE WHEN {argument} < -700 THEN 0 "
            f"WHEN {argument} < 709.78 THEN EXP({double(argument)}) END"
        )
    if function == "log10":  # Older versions of SQLite fall short of 3 for 1000.
        rough = f"LOG10({double(argument)})"
        return (
            f"CASE WHEN {argument} <= 0 THEN NULL "
            f"WHEN POWER(10, ROUND({rough})) = {argument} THEN ROUND({rough}) ELSE {rough} END"
        )
    name, condition = _FUNCTIONS[function]
    call = f"{name}({double(argument)})"
    return f"CASE WHEN {argument} {condition} THEN {call} END" if condition else call


def compare(comparison: str, left: str, right: str) -> str:
    sign = {"==": "=", "!=": "<>"}.get(comparison, comparison)
    return double(f"CAST({left} {sign} {right} AS INTEGER)")


def choose(key: str, values: Mapping[float, float]) -> str:
    """Give the value for a number, or NULL if it has none."""
    branches = "".join(f" WHEN {literal(each)} THEN {literal(values[each])}" for each in values)
    return f"CASE {double(key)}{branches} END" if values else double("NULL")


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


def read_date(name: str, compact: bool = False) -> str:
    """Read dates, timestamps or ISO 8601 text as days since 1970. `compact` adds 20240131."""
    text = _text(name)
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


def is_spelt(name: str, spellings: Sequence[str]) -> str:
    """Write the condition that a column has one of the spellings. NULL is spelt as empty text."""
    return f"{_cell(name)} IN ({', '.join(map(quote_string, spellings))})"


def is_coded(number: str, codes: Sequence[float]) -> str:
    return f"{number} IN ({_listed(codes)})"


def unless(conditions: Sequence[str], value: str) -> str:
    """Give NULL where any of the conditions holds, and otherwise `value`."""
    return (
        f"CASE WHEN {' OR '.join(conditions)} THEN NULL ELSE {value} END" if conditions else value
    )


def _listed(numbers: Sequence[float]) -> str:
    return ", ".join(map(literal, numbers))


def or_fill(conditions: Sequence[str], value: str, fill: float) -> str:
    """Give `fill` where any of the conditions holds, and otherwise `value`."""
    return f"CASE WHEN {' OR '.join(conditions)} THEN {literal(fill)} ELSE {value} END"


def clip(value: str, low: float, high: float) -> str:
    """Give the value, or the bound that it is past. The three share no MIN or LEAST."""
    return (
        f"CASE WHEN {value} < {literal(low)} THEN {literal(low)} "
        f"WHEN {value} > {literal(high)} THEN {literal(high)} ELSE {value} END"
    )


def look_up_level(name: str, exact: Mapping[str, float], caseless: Mapping[str, float]) -> str:
    """Give the value of the spelling in a column, or NULL if it has none.

    Those of `exact` match as they are, and those of `caseless` in any letter case.
    """
    lookups = []
    if exact:
        branches = {quote_string(spelling): value for spelling, value in exact.items()}
        lookups.append(_switch(_cell(name), branches))
    if caseless:
        has_dotted_i = any("İ" in spelling for spelling in caseless)
        branches = {
            _lowered_string(spelling, has_dotted_i): value for spelling, value in caseless.items()
        }
        lookups.append(_switch(_lowered(_cell(name), has_dotted_i), branches))
    if not lookups:
        return double("NULL")
    return lookups[0] if len(lookups) == 1 else f"COALESCE({', '.join(lookups)})"


def _join(cell: str, branches: Mapping[str, float]) -> str:
    """Look a cell up in a table. MAX is for spellings that the database lowers to the same one."""
    rows = ",".join(f"\n     ({key}, {literal(value)})" for key, value in branches.items())
    return (
        f"(WITH levels(spelling, effect) AS (VALUES{rows})\n   SELECT MAX(levels.effect) "
        f"FROM (SELECT {cell} AS cell) AS this, levels WHERE levels.spelling = this.cell)"
    )


def _switch(cell: str, branches: Mapping[str, float]) -> str:
    if len(branches) > _LONGEST_CASE:
        return _join(cell, branches)
    lines = [f"\n     WHEN {key} THEN {literal(value)}" for key, value in branches.items()]
    return f"CASE {cell}{''.join(lines)}\n   END"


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


def _cell(name: str) -> str:
    return f"TRIM(COALESCE({_text(name)}, ''))"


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
