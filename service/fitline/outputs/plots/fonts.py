"""Which installed font can draw a character."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, findSystemFonts, fontManager
from matplotlib.ft2font import FT2Font

MAIN_FONT = "DejaVu Sans"  # Ships with matplotlib.
_BUNDLED = Path(matplotlib.get_data_path())
_UNREADABLE = (OSError, RuntimeError, ValueError)


@lru_cache(4096)
def family_with(character: str) -> str | None:
    if _has(str(_BUNDLED / "fonts/ttf/DejaVuSans.ttf"), character):
        return MAIN_FONT
    return next((font.name for font in _installed() if _has(font.fname, character)), None)


def _has(path: str, character: str) -> bool:
    with suppress(*_UNREADABLE):
        return bool(FT2Font(path).get_char_index(ord(character)))
    return False


@cache
def _installed() -> list[FontEntry]:
    """List one upright font of each file, sans-serif ones first."""
    # matplotlib's list is a cache on disk, which misses the fonts installed since it was made.
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(*_UNREADABLE):
            fontManager.addfont(path)
    usable = [
        font
        for font in fontManager.ttflist
        if font.style == "normal"
        and not Path(font.fname).is_relative_to(_BUNDLED)
        and "lastresort" not in font.name.lower().replace(" ", "")  # It has a box for everything.
    ]
    files: dict[str, FontEntry] = {}
    for font in sorted(usable, key=_rank):
        files.setdefault(font.fname, font)
    return list(files.values())


def _rank(font: FontEntry) -> tuple[bool, bool, bool, str]:
    """Sort regular weights first, then sans-serif, then the Simplified Chinese of a CJK set."""
    return font.weight != 400, "Sans" not in font.name, not font.name.endswith(" SC"), font.name
