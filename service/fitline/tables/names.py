"""The forms in which names and levels are compared, and shown."""

import unicodedata
from functools import lru_cache


def match_key(text: str) -> str:
    """The form in which names are compared: no case, spacing or final full stop."""
    return _evenly_spaced(unicodedata.normalize("NFKC", text).casefold())


def cased_key(text: str) -> str:
    """As `match_key`, but with the letter case kept."""
    return _evenly_spaced(unicodedata.normalize("NFKC", text))


def _evenly_spaced(text: str) -> str:
    return " ".join(text.replace("\0", "").split()).removesuffix(".")


def tidy(text: str) -> str:
    """The form in which names and levels are shown."""
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


@lru_cache(maxsize=32)
def default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(width))


def unnamed(position: int) -> str:
    """The name of a column whose header cell is empty. pandas users know it."""
    return f"Unnamed: {position}"
