"""Pieces of SQL that mean the same in SQLite, PostgreSQL and DuckDB."""

from collections.abc import Mapping, Sequence

_LONGEST_SUM = 50  # SQLite refuses a chain of 1,000 additions.
_FUNCTIONS = {  # With the condition that the argument must meet.
    "log": ("LN", "> 0"),
    "sqrt": ("SQRT", ">= 0"),
    "abs": ("ABS", ""),
    "floor": ("FLOOR", ""),
}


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
    """Raise to a power, with NULL where PostgreSQL and DuckDB would stop with an error."""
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
    text = as_text(name)
    return (
        f"CASE WHEN LOWER({text}) = 'true' THEN 1 WHEN LOWER({text}) = 'false' THEN 0 "
        f"WHEN LTRIM({text}, '0123456789.eE+-') = '' "
        f"AND RTRIM({text}, '0123456789') <> {text} THEN {double(text)} END"
    )


def is_spelt(name: str, spellings: Sequence[str]) -> str:
    """Write the condition that a column has one of the spellings. NULL is spelt as empty text."""
    return f"{trimmed_text(name)} IN ({', '.join(map(quote_string, spellings))})"


def is_coded(number: str, codes: Sequence[float]) -> str:
    return f"{number} IN ({', '.join(map(literal, codes))})"


def unless(conditions: Sequence[str], value: str) -> str:
    """Give NULL where any of the conditions holds, and otherwise `value`."""
    return (
        f"CASE WHEN {' OR '.join(conditions)} THEN NULL ELSE {value} END" if conditions else value
    )


def or_fill(conditions: Sequence[str], value: str, fill: float) -> str:
    """Give `fill` where any of the conditions holds, and otherwise `value`."""
    return f"CASE WHEN {' OR '.join(conditions)} THEN {literal(fill)} ELSE {value} END"


def clip(value: str, low: float, high: float) -> str:
    """Give the value, or the bound that it is past. The three share no MIN or LEAST."""
    return (
        f"CASE WHEN {value} < {literal(low)} THEN {literal(low)} "
        f"WHEN {value} > {literal(high)} THEN {literal(high)} ELSE {value} END"
    )


def as_text(name: str) -> str:
    return f"CAST({quote_name(name)} AS TEXT)"


def trimmed_text(name: str) -> str:
    return f"TRIM(COALESCE({as_text(name)}, ''))"
