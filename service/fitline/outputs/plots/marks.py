"""How one effect is drawn: as curves, as dots or as a map."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from fitline.arrays import Floats
from fitline.outputs.plots.canvas import Canvas
from fitline.outputs.plots.panels import Dimension, Panel
from fitline.outputs.plots.ticks import set_ticks, value_text

_LETTERS_IN_AN_INCH = 14  # Of the small text.
_SMALL = 8.5
_DENSITY_HEIGHT = 0.1  # The share of a panel, at its foot, that shows where the rows are.
# How much a map fades at each distance from the nearest row, as a share of its sides.
_FADING = {0.07: 0.2, 0.09: 0.4, 0.11: 0.6, 0.13: 0.8, 0.15: 0.92}


class Box(NamedTuple):
    """A panel's place on the sheet, in inches from the top left."""

    left: float
    top: float
    width: float
    height: float

    @property
    def letters(self) -> int:
        return int(_LETTERS_IN_AN_INCH * self.width)


class Scale(NamedTuple):
    """The heights that a panel's vertical axis spans."""

    low: float
    high: float

    @property
    def length(self) -> float:
        return self.high - self.low


def draw_panel(canvas: Canvas, box: Box, panel: Panel, scale: Scale) -> None:
    title = canvas.drawable(panel.name, f"effect {panel.effect + 1}", int(0.72 * box.letters))
    canvas.write_at(box.left, box.top + 0.14, title, size=11)
    axes = canvas.add_panel(box.left + 0.55, box.top + 0.56, box.width - 0.65, box.height - 1.12)
    axes.tick_params(labelsize=_SMALL, pad=3)
    if panel.by and panel.is_map:
        key = _draw_map(canvas, axes, panel, panel.by)
    else:
        key = _draw_series(canvas, axes, panel)
        room = scale.length or 1
        axes.set_ylim(scale.low - (0.06 + _DENSITY_HEIGHT) * room, scale.high + 0.06 * room)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda height, _: _signed(height))
    notes = _notes(canvas, panel)
    if not _label_along(canvas, axes, panel.along, box.letters - 9):
        notes.append(_extremes(canvas, panel.along))
    canvas.write_key(box.left, box.top + 0.33, box.width, key, _SMALL)
    note = canvas.drawable("; ".join(notes), "", box.letters)
    if key:  # It has taken the line under the title, so the note goes under the axis.
        is_slanted = panel.along.levels and any(map(Text.get_rotation, axes.get_xticklabels()))
        below_labels = 0.04 if is_slanted else 0.25
        place = box.left + box.width / 2 + 0.15, box.top + box.height - below_labels
        canvas.write_at(*place, note, size=_SMALL, color=canvas.colours.faint, ha="center")
    else:
        canvas.write_at(box.left, box.top + 0.35, note, size=_SMALL, color=canvas.colours.faint)


def _draw_series(canvas: Canvas, axes: Axes, panel: Panel) -> list[tuple[str, str]]:
    """Draw a curve or a set of dots for each level of `by`. Give each one's label and colour."""
    along, colours, count = panel.along, canvas.colours.series, len(panel.heights)
    axes.axhline(0, color=canvas.colours.faint, lw=0.7, alpha=0.6)
    axes.grid(False, axis="x")
    for at, (heights, colour) in enumerate(zip(panel.heights, colours, strict=False)):
        x, half_widths = (
            along.positions,
            None if panel.half_widths is None else panel.half_widths[at],
        )
        if along.is_ordered:
            marker = "o" if along.levels else ""
            axes.plot(x, heights, color=colour, lw=2, marker=marker, ms=4, zorder=3)
            if half_widths is not None:
                limits = heights - half_widths, heights + half_widths
                axes.fill_between(x, *limits, color=colour, alpha=0.17, lw=0)
        else:
            x = x + 0.5 * (at - (count - 1) / 2) / count
            axes.plot(x, heights, "o", color=colour, ms=6 if len(x) * count < 16 else 3.5, zorder=3)
            if half_widths is not None:
                axes.vlines(
                    x, heights - half_widths, heights + half_widths, colour, lw=1.5, alpha=0.45
                )
    if not along.levels:
        _draw_density(canvas, axes, along)
    if panel.by is None:
        return []
    labels = _level_labels(canvas, panel.by, panel.by.values, 14 if count < 5 else 11)
    return list(zip(labels, colours, strict=False))


def _draw_density(canvas: Canvas, axes: Axes, along: Dimension) -> None:
    """Draw a histogram of the sample or, without one, a rug of the knots, which are quantiles."""
    foot, colour = axes.get_xaxis_transform(), canvas.colours.faint
    edges = np.linspace(along.values[0], along.values[-1], 37)
    seen, low, high = along.seen[np.isfinite(along.seen)], edges[0], edges[-1]
    if 12 <= high - low <= 100 and (seen == seen.round()).all():  # As many of them in each bar.
        edges = np.arange(low - 0.5, high + 3, np.ceil((high - low) / 36))
    counts, _ = np.histogram(seen, edges)
    if counts.any():
        tallest = min(counts.max(), 3 * np.sort(counts)[-2] + 1)  # A spike would hide the rest.
        heights = _DENSITY_HEIGHT * np.minimum(np.append(counts, 0) / tallest, 1)
        axes.fill_between(
            edges, heights, step="post", color=colour, alpha=0.3, lw=0, transform=foot
        )
    else:
        axes.vlines(along.knots, 0, _DENSITY_HEIGHT / 2, colour, lw=1, alpha=0.6, transform=foot)


def _draw_map(canvas: Canvas, axes: Axes, panel: Panel, by: Dimension) -> list[tuple[str, str]]:
    """Draw the heights as colours. Give the label and the colour of some, for the key."""
    colours, x, y = canvas.colours, panel.along.positions, by.positions
    shades = LinearSegmentedColormap.from_list("", [colours.main, colours.paper, colours.contrast])
    heights = np.nan_to_num(panel.heights, posinf=0, neginf=0)
    is_surface = by.is_ordered and min(heights.shape) > 1
    distances = _distances_to_rows(panel.along, by) if is_surface else np.zeros_like(heights)
    reach = float(abs(heights[distances < min(_FADING)]).max(initial=0)) or 1
    if is_surface:
        steps = np.linspace(-reach, reach, 16)
        axes.contourf(x, y, heights, steps, cmap=shades, extend="both")
        veils = [to_rgba(colours.paper, opacity) for opacity in _FADING.values()]
        axes.contourf(x, y, distances, [*_FADING, 2], colors=veils)
        if not (panel.along.levels or by.levels):
            axes.plot(panel.along.seen, by.seen, ".", color=colours.ink, ms=2, alpha=0.35)
        axes.set_ylim(y[0], y[-1])
    else:
        axes.pcolormesh(x, y, heights, cmap=shades, vmin=-reach, vmax=reach, shading="nearest")
    axes.grid(False)
    if by.levels:
        _label_levels(canvas, axes.yaxis, by, step=math.ceil(len(y) / 12), width=7)
    else:
        _set_ticks(axes.yaxis, by)
    shares = (-1, -0.5, 0.5, 1)
    return [(_signed(each * reach, 2), to_hex(shades((1 + each) / 2))) for each in shares]


def _distances_to_rows(along: Dimension, by: Dimension) -> Floats:
    """Measure from each point of a map to the sample's nearest row; 0 if there is none."""
    known = np.isfinite(along.seen + by.seen)
    if not known.any():
        return np.zeros((len(by.values), len(along.values)))
    across, up = (
        (each.values[:, None] - each.seen[known]) / np.ptp(each.values) for each in (along, by)
    )
    distances: Floats = np.sqrt((up[:, None] ** 2 + across**2).min(axis=2))
    return distances


def _label_along(canvas: Canvas, axes: Axes, along: Dimension, letters: int) -> bool:
    """Mark the horizontal axis. Gives false if its levels are too many to name."""
    count = len(along.values)
    if not along.levels:
        if count > 1:
            axes.set_xlim(along.values[0], along.values[-1])
        _set_ticks(axes.xaxis, along)
        return True
    axes.set_xlim(-0.5, count - 0.5)
    longest = max((len(along.levels[int(code)]) for code in along.values), default=0)
    if along.is_sequence:
        width = longest + 1
        _label_levels(canvas, axes.xaxis, along, step=1 + width * count // letters, width=width)
    elif (min(longest, 12) + 1) * count <= letters:
        _label_levels(canvas, axes.xaxis, along, step=1, width=letters // max(count, 1))
    elif count <= letters / 2.5:
        _label_levels(canvas, axes.xaxis, along, step=1, width=12)
        for label in axes.get_xticklabels():
            label.set(rotation=35, ha="right", rotation_mode="anchor", size=7.5)
    else:
        axes.set_xticks([])
        return False
    return True


def _set_ticks(axis: Axis, dimension: Dimension) -> None:
    set_ticks(axis, dimension.column)
    if dimension.column.kind == "number" and np.ptp(dimension.values) >= 10_000:
        axis.set_major_formatter(lambda value, _: _short(value, 12))


def _label_levels(canvas: Canvas, axis: Axis, dimension: Dimension, step: int, width: int) -> None:
    labels = _level_labels(canvas, dimension, dimension.values[::step], width)
    axis.set_ticks(dimension.positions[::step], labels, family=canvas.families)


def _level_labels(canvas: Canvas, dimension: Dimension, codes: Floats, width: int) -> list[str]:
    return [
        canvas.drawable(dimension.levels[int(code)], f"#{code + 1:.0f}", width) for code in codes
    ]


def _extremes(canvas: Canvas, along: Dimension) -> str:
    lowest, highest = _level_labels(canvas, along, along.values[[0, -1]], 12)
    return f"{len(along.levels):,} levels; lowest {lowest}, highest {highest}"


def _notes(canvas: Canvas, panel: Panel) -> list[str]:
    """What the axes are, and what the panel leaves out."""
    notes = []
    if by := panel.by:
        across, other = _name(canvas, panel.along), _name(canvas, by)
        notes.append(f"{across} across, {other} up" if panel.is_map else f"{across}, by {other}")
    for dimension, value in panel.held:
        at = (
            dimension.levels[int(value)]
            if dimension.levels
            else value_text(value, dimension.column)
        )
        notes.append(f"{_name(canvas, dimension, is_whole=True)}={canvas.drawable(at, '?', 12)}")
    if panel.along.is_trimmed or (by and by.is_trimmed):
        notes.append("tail cut" if by else "long tail not shown")
    if panel.if_missing is not None:
        notes.append(f"{_signed(panel.if_missing, 2)} if missing")
    return notes


def _name(canvas: Canvas, dimension: Dimension, is_whole: bool = False) -> str:
    name = canvas.drawable(dimension.column.name, f"variable {dimension.variable + 1}", 16)
    shown, total = len(dimension.values), len(dimension.levels)
    return name if is_whole or shown >= total else f"{name} (top {shown} of {total:,})"


def _signed(value: float, digits: int = 4) -> str:
    return f"+{_short(value, digits)}" if value > 0 else _short(value, digits)


def _short(value: float, digits: int) -> str:
    """Write a number briefly, such as 0.25, −300 or 12k."""
    value = float(f"{value:.{digits}g}") + 0.0  # Adding 0 turns -0 into 0.
    suffix = ""
    for size, letter in ((1e3, "k"), (1e6, "M"), (1e9, "G")):
        if size <= abs(value) < 1000 * size:
            value, suffix = value / size, letter
            break
    return f"{value:.12g}{suffix}".replace("-", "−")
