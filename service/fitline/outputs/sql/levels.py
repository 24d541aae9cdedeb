"""SQL that gives each level of a category its value."""

from collections.abc import Mapping

from fitline.outputs.sql.syntax import double, literal, quote_string, trimmed_text

_LONGEST_CASE = 2000  # SQLite and DuckDB are slow to plan a longer one.


def look_up_level(name: str, exact: Mapping[str, float], caseless: Mapping[str, float]) -> str:
    """Give the value of the spelling in a column, or NULL if it has none.

    Those of `exact` match as they are, and those of `caseless` in any letter case.
    """
    lookups = []
    if exact:
        branches = {quote_string(spelling): value for spelling, value in exact.items()}
        lookups.append(_look_up(trimmed_text(name), branches))
    if caseless:
        has_dotted_i = any("İ" in spelling for spelling in caseless)
        branches = {
            _lowered_string(spelling, has_dotted_i): value for spelling, value in caseless.items()
        }
        lookups.append(_look_up(_lowered(trimmed_text(name), has_dotted_i), branches))
    if not lookups:
        return double("NULL")
    return lookups[0] if len(lookups) == 1 else f"COALESCE({', '.join(lookups)})"


def _look_up(cell: str, branches: Mapping[str, float]) -> str:
    if len(branches) > _LONGEST_CASE:
        return _look_up_in_table(cell, branches)
    lines = [f"\n     WHEN {key} THEN {literal(value)}" for key, value in branches.items()]
    return f"CASE {cell}{''.join(lines)}\n   END"


def _look_up_in_table(cell: str, branches: Mapping[str, float]) -> str:
    """Look a cell up in a table. MAX is for spellings that the database lowers to the same one."""
    rows = ",".join(f"\n     ({key}, {literal(value)})" for key, value in branches.items())
    return (
        f"(WITH levels(spelling, effect) AS (VALUES{rows})\n   SELECT MAX(levels.effect) "
        f"FROM (SELECT {cell} AS cell) AS this, levels WHERE levels.spelling = this.cell)"
    )


def _lowered(text: str, has_dotted_i: bool) -> str:
    if has_dotted_i:  # A database may lower İ to i, and so take one level for another.
        text = f"REPLACE({text}, 'İ', 'i\u0307')"
    return f"LOWER({text})"


def _lowered_string(spelling: str, has_dotted_i: bool) -> str:
    """Lower a spelling as the database lowers a cell: SQLite changes ASCII letters alone."""
    lowered = quote_string(spelling.encode().lower().decode())
    return lowered if spelling.isascii() else _lowered(lowered, has_dotted_i)
