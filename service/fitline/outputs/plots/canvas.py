"""The sheet that every plot is drawn on: its style, its text and its file."""

import io
import threading
import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.outputs.plots import Format, Theme
from fitline.outputs.plots.fonts import MAIN_FONT, family_with


class Colours(NamedTuple):
    paper: str
    ink: str
    faint: str
    grid: str
    main: str
    contrast: str
    further: tuple[str, ...]

    @property
    def series(self) -> tuple[str, ...]:
        """The colours of several curves, in order."""
        return (self.main, self.contrast, *self.further)


_THEMES = {
    "light": Colours(
        "#ffffff",
        "#1b2330",
        "#5a6577",
        "#e6e9ef",
        "#2563c9",
        "#d9650b",
        ("#12876f", "#a23bb5", "#7a6a00"),
    ),
    "dark": Colours(
        "#181d26",
        "#e6eaf1",
        "#9ba6b8",
        "#2b3341",
        "#74a9ff",
        "#ffa657",
        ("#4fd1b0", "#e09bf0", "#d9cf6a"),
    ),
}
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings and caches belong to the whole process.

# Only an SVG can lack a glyph, and its viewer draws the text with fonts of its own.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")


class Canvas:
    """One picture. Its margins are fixed, as measuring the text would mean drawing it twice."""

    def __init__(self, format: Format, colours: Colours) -> None:
        self.colours, self._format = colours, format
        self._families: dict[str, None] = {}
        self._used_stand_in = False
        self._figure = Figure(figsize=(5.6, 3.85), dpi=160)
        self.axes = self._figure.add_axes((0.16, 0.16, 0.8, 0.635))

    def drawable(self, text: str, stand_in: str, width: int = 28) -> str:
        """Put a user's text on one line of at most `width` small letters.

        If no font here can draw it, a PNG gets `stand_in`, which says more than a row of boxes.
        """
        if _characters_within(text, width) < len(text):  # Names often differ only at their ends.
            head, tail = (
                _characters_within(text, 0.6 * width),
                _characters_within(text[::-1], 0.4 * width - 1),
            )
            text = f"{text[:head]}…{text[len(text) - tail :]}"
        text = "".join(each if each.isprintable() else " " for each in text)
        if self._format == "png":
            families = [family_with(each) for each in text]
            if None in families:
                self._used_stand_in = True
                return stand_in
            self._families.update(dict.fromkeys(filter(None, families)))
        return text

    def caption(self, title: str, subtitle: str, x: str, y: str) -> None:
        left, _, width, _ = self.axes.get_position().bounds
        self._write(0.025, 0.945, title, size=13)
        self._write(0.025, 0.878, subtitle, size=9.5, color=self.colours.faint)
        self._write(left + width / 2, 0.062, x, ha="center")
        self._write(0.032, 0.48, y, ha="center", rotation=90, rotation_mode="anchor")

    def label_rows(self, labels: list[str]) -> None:
        """Write names down the left side, in place of numbers."""
        self.axes.set_position((0.27, 0.16, 0.69, 0.66))
        self.axes.set_yticks(range(len(labels)), labels, family=self.families)
        self.axes.set_ylim(len(labels) - 0.5, -0.5)
        self.axes.grid(False, axis="y")

    def legend(self) -> None:
        self._figure.legend(loc="center right", bbox_to_anchor=(0.98, 0.945), ncols=3)

    def label_curves(self, curves: Sequence[Artist], labels: list[str], title: str) -> None:
        """Put a legend inside the axes, wherever it hides least."""
        font = {"family": self.families, "size": 9}
        self.axes.legend(curves, labels, title=title, prop=font, title_fontproperties=font)

    def start_sheet(self, width: float, height: float) -> None:
        """Make room for several panels, in inches, in place of the one set of axes."""
        self.axes.remove()
        self._figure.set_size_inches(width, height)

    def add_panel(self, left: float, top: float, width: float, height: float) -> Axes:
        """Add axes, placed in inches from the top left."""
        across, down = self._figure.get_size_inches()
        place = (left / across, 1 - (top + height) / down, width / across, height / down)
        self.axes = self._figure.add_axes(place)
        return self.axes

    def write_at(self, left: float, top: float, text: str, **style: Any) -> None:
        across, down = self._figure.get_size_inches()
        self._write(left / across, 1 - top / down, text, **style)

    def write_key(
        self, left: float, top: float, width: float, key: list[tuple[str, str]], size: float
    ) -> None:
        """Write labels, each after a dot of its colour, in rows of that width."""
        at = left
        for label, colour in key:
            room = 0.13 + 0.0085 * size * sum(map(_width_of, label))
            if at + room > left + width:
                at, top = left, top + 0.15
            self.write_at(at, top, "●", size=size, color=colour)
            self.write_at(at + 0.13, top, label, size=size, color=self.colours.faint)
            at += room + 0.12

    def save(self) -> bytes:
        if self._used_stand_in:
            note = "The server has no font for some of the names. The SVG shows them."
            bottom = self._figure.get_figheight() - 0.065
            self.write_at(0.14, bottom, note, size=7, color=self.colours.faint)
        file = io.BytesIO()
        if self._format == "png":
            self._figure.savefig(file, format="png", pil_kwargs={"compress_level": 1})
        else:
            self._figure.savefig(file, format="svg", metadata={"Date": None})
        return file.getvalue()

    def _write(self, x: float, y: float, text: str, **style: Any) -> None:
        self._figure.text(x, y, text, va="center", family=self.families, **style)

    @property
    def families(self) -> list[str]:
        """The fonts for the names so far."""
        return [MAIN_FONT, *self._families, "sans-serif"]


def _characters_within(text: str, width: float) -> int:
    """How many of the first characters fit in the room of `width` small letters."""
    ends = list(accumulate(map(_width_of, text[: int(width)])))
    return bisect_right(ends, width)


def _width_of(character: str) -> float:
    """Estimate a character's width, in small letters."""
    if unicodedata.east_asian_width(character) in "WF":
        return 2
    return 1.3 if character.isupper() else 1


@contextmanager
def drawing(format: Format, theme: Theme) -> Iterator[Canvas]:
    colours = _THEMES[theme]
    with _ONE_AT_A_TIME, matplotlib.rc_context(_style(colours)), np.errstate(all="ignore"):
        yield Canvas(format, colours)


def _style(colours: Colours) -> Any:
    ticks = {"labelcolor": colours.faint, "labelsize": 9.5, "major.size": 0, "major.pad": 5}
    return {
        "text.parse_math": False,  # A $ in a name is a $.
        "text.usetex": False,
        "text.color": colours.ink,
        "svg.fonttype": "none",  # Text stays text.
        "svg.hashsalt": "fitline",  # The same model gives the same bytes.
        "font.family": "sans-serif",
        "font.sans-serif": [MAIN_FONT],
        "font.size": 10.5,
        "figure.facecolor": colours.paper,
        "axes.facecolor": colours.paper,
        "axes.edgecolor": colours.grid,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.limits": (-3, 6),
        "grid.color": colours.grid,
        "lines.markeredgewidth": 0,
        "legend.frameon": False,
        "legend.fontsize": 9.5,
        "legend.handlelength": 1.2,
        "legend.handletextpad": 0.4,
        "legend.columnspacing": 1,
        **{f"{axis}tick.{key}": value for axis in "xy" for key, value in ticks.items()},
    }
