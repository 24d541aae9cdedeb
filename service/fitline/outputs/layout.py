"""Text made safe for a terminal, and laid out in tables."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

# Controls, invisible formatting such as a change of direction, line breaks, and half characters.
_UNSAFE = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_WIDEST = 60  # A longer cell juts out, so that it does not pad every other row.


def printable(text: str) -> str:
    """Put an escape such as \\x1b for each character that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _UNSAFE else char for char in text
    )


def aligned(rows: Iterable[Sequence[Any]], word_columns: int = 1) -> str:
    """Lay out a table: its first columns, of words, to the left, and its figures to the right."""
    cells = [list(map(cell_text, row)) for row in rows]
    widths = [min(max(map(_width, column)), _WIDEST) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = []
        for column, cell in enumerate(row):
            padding = " " * (widths[column] - _width(cell))
            padded.append(cell + padding if column < word_columns else padding + cell)
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def cell_text(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def _width(text: str) -> int:
    """Count the terminal's columns that printable text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # Its tables take as long to import as the whole command line.

    return wcswidth(text)
