"""A model as one SQL expression that SQLite and PostgreSQL both run."""

from fitline.model.model import Model
from fitline.outputs.formula import formula

_GROUP = 50  # SQLite refuses a chain of 1,000 additions, so a long sum goes in brackets.
_CLOCK = "'0123456789:.'"


def to_sql(model: Model) -> str:
    parts = formula(model)
    addends = [_double(repr(parts.constant))]
    for product in parts.products:
        # Every number has a term of its own, and a NULL there is enough to blank the sum.
        factors = (_factor(model, at, len(product.factors) == 1) for at in product.factors)
        addends.append(" * ".join([repr(product.weight), *factors]))
    addends += (_lookup(_name(model.names[at]), values) for at, values in parts.lookups.items())
    while len(addends) > _GROUP:
        addends = [_sum(addends[at : at + _GROUP]) for at in range(0, len(addends), _GROUP)]
    return _sum(addends) + "\n"


def _sum(addends: list[str]) -> str:
    return "(" + "\n + ".join(addends) + ")"


def _name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _string(text: str) -> str:
    """A backslash is an escape under some settings. The first half of two is one under all."""
    pieces = ("'" + piece.replace("'", "''") + "'" for piece in text.split("\\"))
    return r" || SUBSTR('\\', 1, 1) || ".join(pieces)


def _double(value: str) -> str:
    return f"CAST({value} AS DOUBLE PRECISION)"


def _digits(text: str, start: int, count: int) -> str:
    return f"CAST(SUBSTR({text}, {start}, {count}) AS INTEGER)"


def _factor(model: Model, at: int, checked: bool) -> str:
    column, kind = _name(model.names[at]), model.schema.features[at].kind
    text = f"CAST({column} AS TEXT)"
    if kind != "number":
        value = _days(text) if kind == "date" else _hours(text)
    elif {model.low[at], model.high[at]} <= {0, 1}:
        value = _flag(text)
    elif checked:
        # SQLite casts any text to 0, but sorts text that is no number above all numbers.
        value = f"CASE WHEN {column} < {_double('1e308')} THEN {_double(column)} END"
    else:
        value = _double(column)
    if model.fills:
        fill = float(model.fills[at][0])
        value = f"CASE WHEN COALESCE({text}, '') = '' THEN {fill!r} ELSE {value} END"
    centre, scale = float(model.design.centre[at]), float(model.design.scale[at])
    return f"(({value} {'+' if centre < 0 else '-'} {abs(centre)!r}) / {scale!r})"


def _flag(text: str) -> str:
    """A number that may be a boolean, which PostgreSQL casts to text but not to a double."""
    return (
        f"CASE WHEN LOWER({text}) = 'true' THEN 1 WHEN LOWER({text}) = 'false' THEN 0 "
        f"WHEN LTRIM({text}, '0123456789.eE+-') = '' "
        f"AND RTRIM({text}, '0123456789') <> {text} THEN {_double(text)} END"
    )


def _hours(text: str) -> str:
    """From 13:45 or 13:45:30.5."""
    seconds = _double(f"'0' || SUBSTR({text}, 7)")
    return (
        f"CASE WHEN {text} || ':' LIKE '__:__:%' AND LTRIM({text}, {_CLOCK}) = '' THEN "
        f"({_digits(text, 1, 2)} * 3600 + {_digits(text, 4, 2)} * 60 + {seconds}) / 3600 END"
    )


def _days(text: str) -> str:
    """Since 1970-01-01 UTC, from ISO 8601 text: the two databases share no date arithmetic."""
    year, month, day = _digits(text, 1, 4), _digits(text, 6, 2), _digits(text, 9, 2)
    # In years that start in March, the leap day comes last. These divisions round down.
    year, month = f"({year} - (14 - {month}) / 12)", f"({month} + 9 - ({month} + 9) / 12 * 12)"
    days = f"{year} * 1461 / 4 - {year} / 100 + {year} / 400 + (153 * {month} + 2) / 5 + {day}"
    zone = f"LTRIM(SUBSTR({text}, 12), {_CLOCK})"
    clock = f"SUBSTR({text}, 12, LENGTH({text}) - 11 - LENGTH({zone}))"
    minutes = _double(f"SUBSTR({zone}, 1, 1) || '0' || SUBSTR({zone}, 5)")
    offset = (
        f"CASE WHEN {zone} IN ('', 'Z') THEN 0 WHEN REPLACE({zone}, '-', '+') || ':' LIKE '+__:%' "
        f"THEN {_digits(zone, 1, 3)} + {minutes} / 60 END"
    )
    return (
        f"CASE WHEN {text} LIKE '____-__-__%' AND DATE(SUBSTR({text}, 1, 10)) IS NOT NULL "
        f"THEN {days} - 719469 + CASE WHEN LENGTH({text}) = 10 THEN 0 "
        f"ELSE ({_hours(clock)} - {offset}) / 24 END END"
    )


def _lookup(column: str, values: dict[str, float]) -> str:
    # PostgreSQL may lower İ to i, and so take one level for another.
    dotted = any("İ" in spelling for spelling in values)

    def key(text: str) -> str:
        return f"LOWER(REPLACE({text}, 'İ', 'i\u0307'))" if dotted else f"LOWER({text})"

    # SQLite lowers ASCII alone, as bytes.lower does: other spellings each need their own line.
    distinct = {text.encode().lower().decode(): value for text, value in values.items()}
    cases = "".join(
        f"\n     WHEN {_string(text) if text.isascii() else key(_string(text))} THEN {value!r}"
        for text, value in distinct.items()
    )
    subject = key(f"TRIM(COALESCE(CAST({column} AS TEXT), ''))")
    return f"CASE {subject}{cases}\n   END" if cases else "NULL"
