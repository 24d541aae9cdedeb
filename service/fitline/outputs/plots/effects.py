"""The plot of effects: a sheet with a panel for each, the most important first."""

import math

import numpy as np
from scipy import special

from fitline.errors import Refusal, quote
from fitline.model.fit import Fit
from fitline.model.losses import LogLinked
from fitline.model.model import Model
from fitline.outputs.plots.canvas import Canvas
from fitline.outputs.plots.marks import Box, Scale, draw_panel
from fitline.outputs.plots.panels import Panel, Panels
from fitline.outputs.plots.ticks import TIME_UNITS

_MOST_PANELS = 12
# In inches.
_LEAST_WIDTH, _BOX_WIDTH, _BOX_HEIGHT = 4.2, 3.4, 2.65
_LONE_WIDTH, _LONE_HEIGHT = 6.8, 3.9
_EDGE, _LINE = 0.16, 0.2


def draw(canvas: Canvas, fit: Fit, feature: str | None, columns: int) -> None:
    confidence = fit.report["training"]["options"].get("confidence", 0.95)
    covariance = fit.model.estimate.covariance
    freedom = covariance.df if covariance and covariance.df else np.inf
    source = Panels(fit, float(special.stdtrit(freedom, (1 + confidence) / 2)))
    ranked = source.ranked(feature)
    if not ranked:
        whose = "The model" if feature is None else f"The feature {quote(feature)}"
        raise Refusal("wrong_plot", f"{whose} has no effect to draw. Ask for another plot.")
    panels = [source.panel(effect) for effect in ranked[:_MOST_PANELS]]

    across = min(columns, len(panels))
    if across == 3 and len(panels) == 4:
        across = 2  # A square, in place of a row with one panel.
    width, height = max(_BOX_WIDTH, _LEAST_WIDTH / across), _BOX_HEIGHT
    if len(panels) == 1 and columns > 1:
        width, height = _LONE_WIDTH, _LONE_HEIGHT
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    scales = _scales(rows)
    notes = _notes(panels, scales, len(ranked), confidence)
    lines = _wrapped(notes, round(13.5 * across * width))
    top = 0.8 + _LINE * len(lines)

    canvas.start_sheet(across * width + _EDGE, top + len(rows) * height + _EDGE)
    target = canvas.drawable(_predicted(fit.model), "the target", 30 if across == 1 else 44)
    canvas.write_at(_EDGE, 0.28, f"Effects on {target}", size=14)
    for at, line in enumerate([_units(canvas, fit.model), *lines]):
        canvas.write_at(_EDGE, 0.58 + _LINE * at, line, size=9.5, color=canvas.colours.faint)
    for down, (row, scale) in enumerate(zip(rows, scales, strict=True)):
        for at, panel in enumerate(row):
            box = Box(_EDGE + at * width, top + down * height, width - _EDGE, height)
            draw_panel(canvas, box, panel, scale)


def _scales(rows: list[list[Panel]]) -> list[Scale]:
    """Give each row a scale: that of the row above, unless the rest fit in half of it."""
    scales: list[Scale] = []
    for at in range(len(rows)):
        needed = _scale_for([panel for row in rows[at:] for panel in row if not panel.is_map])
        if not scales or 0 < needed.length < scales[-1].length / 2:
            scales.append(needed)
        else:
            scales.append(scales[-1])
    return scales


def _scale_for(panels: list[Panel]) -> Scale:
    """Span all the heights, and their intervals as far as that does not flatten them."""
    heights, limits = [np.zeros(1)], [np.zeros(1)]
    for panel in panels:
        heights.append(panel.heights.ravel())
        if panel.half_widths is not None:
            limits += [(panel.heights + sign * panel.half_widths).ravel() for sign in (-1, 1)]
    inner, outer = (
        np.nan_to_num(np.concatenate(each), posinf=0, neginf=0) for each in (heights, limits)
    )
    slack = np.ptp(inner) / 2 if np.ptp(inner) else math.inf
    low = np.clip(outer.min(), inner.min() - slack, inner.min())
    high = np.clip(outer.max(), inner.max(), inner.max() + slack)
    return Scale(float(low), float(high))


def _notes(panels: list[Panel], scales: list[Scale], total: int, confidence: float) -> list[str]:
    notes = []
    if total > len(panels):
        notes.append(f"These are the top {len(panels)} of {total:,}; choose a feature for others.")
    elif total > 1:
        notes.append("The most important come first.")
    if any(panel.half_widths is not None for panel in panels):
        notes.append(f"Bands and bars are {100 * confidence:g}% intervals.")
    if any(panel.by for panel in panels):
        notes.append("A pair adds to its variables' own effects.")
    if len(set(scales)) > 1:
        notes.append("Lower rows have a finer scale.")
    return notes


def _wrapped(sentences: list[str], width: int) -> list[str]:
    """Join sentences into lines that break only between sentences."""
    lines: list[str] = []
    for sentence in sentences:
        if lines and len(lines[-1]) + len(sentence) < width:
            lines[-1] += f" {sentence}"
        else:
            lines.append(sentence)
    return lines


def _predicted(model: Model) -> str:
    target = model.schema.target.name
    return target if model.positive is None else f"{target}={model.positive}"


def _units(canvas: Canvas, model: Model) -> str:
    """What the heights are in, and what they are measured from."""
    target, transform = model.schema.target, model.schema.response.transform
    name = canvas.drawable(target.name, "target", 20)
    origin = ", against the average" if model.estimate.averages else ""
    if model.positive is not None:
        return f"Heights are in log-odds{origin}."
    if transform == "log" or isinstance(model.loss, LogLinked):
        return f"Heights are in log({name}): 0.1 is about 10% more."
    if transform:
        return f"Heights are in {transform}({name}){origin}."
    unit = TIME_UNITS.get(target.kind, f"units of {name}")
    return f"Heights are in {unit}{origin}."
