"""Addends that are 0 where a database reads the SQL export rightly, and an error elsewhere."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from fitline.errors import Refusal, quote
from fitline.outputs.sql.syntax import quote_name

# MySQL reads "size" as a string and || as OR, so it must not get as far. It has no cast to TEXT.
_NOT_MYSQL = "CAST(CAST(0 AS TEXT) AS INTEGER)"
# A name of these characters can end neither its square brackets nor a comment around them.
_SAFE_IN_BRACKETS = re.compile(r"""[^][*;'"`$\\\x00-\x1f]+""")
_POSTGRESQL_NAME_BYTES = 63


def guards(names: Sequence[str], levels: Mapping[str, Collection[str]]) -> list[str]:
    """Guard an expression over the columns `names`. `levels` has each category's spellings."""
    addends = [_NOT_MYSQL + _present_in_sqlite(names, levels)]
    for shorten in (_without_ascii_case, _as_postgresql_cuts):
        if pair := _collision(names, shorten):
            addends.append(_told_apart(*pair))
    return addends


def _present_in_sqlite(names: Sequence[str], levels: Mapping[str, Collection[str]]) -> str:
    """Name the columns once in square brackets, in text that only SQLite reads.

    SQLite takes "size" for a string if there is no such column, but refuses [size]. The others
    know no brackets, and skip them because their comments nest, where SQLite's do not.
    """
    bracketed = []
    for name in names:
        if _SAFE_IN_BRACKETS.fullmatch(name):
            bracketed.append(f"[{name}]")
        elif name.strip().casefold() in map(str.casefold, levels.get(name, ())):
            # Any other name left out here is no number, date or level, and so gives NULL.
            raise Refusal(
                "not_exportable",
                f"Column {quote(name)} has its own name as a level, so SQLite could not tell "
                "whether the column is there. Rename it, and fit again.",
            )
    if not bracketed:
        return ""
    return f" /* /* SQLite alone: */ * COALESCE(0 IN ({', '.join(bracketed)}), 0) -- */"


def _without_ascii_case(name: str) -> str:
    """Give the name as SQLite and DuckDB compare it."""
    return name.encode().lower().decode()


def _as_postgresql_cuts(name: str) -> str:
    return name.encode()[:_POSTGRESQL_NAME_BYTES].decode(errors="ignore")


def _collision(names: Sequence[str], shorten: Callable[[str], str]) -> tuple[str, str] | None:
    """Find two names that `shorten` makes one."""
    seen: dict[str, str] = {}
    for name in names:
        earlier = seen.setdefault(shorten(name), name)
        if earlier != name:
            return earlier, name
    return None


def _told_apart(first: str, second: str) -> str:
    """Write a 0 that a database calls ambiguous if it takes the two names for one."""
    first, second = quote_name(first), quote_name(second)
    return f"(SELECT {first} FROM (SELECT 0 AS {first}) AS one, (SELECT 0 AS {second}) AS other)"
