"""Cost against iteration."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from fitline.arrays import Floats, Ints
from fitline.model.report import Report
from fitline.outputs.plots.canvas import Canvas

_STRETCHES = 700  # About one for each column of pixels.
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def draw(canvas: Canvas, report: Report) -> None:
    axes, training = canvas.axes, report["training"]
    costs = np.append(np.array(training["initial_cost"], float), report["cost_history"])
    costs[~np.isfinite(costs)] = np.nan
    last = len(costs) - 1
    positive = costs[costs > 0]
    log_y = len(positive) > 1 and positive.max() > 1000 * positive.min()
    heights = _log_heights(axes, costs) if log_y else costs
    if log_x := _settles_early(heights):
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.set_xlim(-0.3, 1.3 * last)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set_xlim(-0.03 * max(last, 1), 1.03 * max(last, 1))
    axes.xaxis.set_major_formatter("{x:,.0f}" if last < 10_000 else EngFormatter(sep=""))
    steps = _steps_to_draw(heights, log_x)
    dots = None if last <= 40 else [0, -1]
    axes.plot(steps, heights[steps], "o-", color=canvas.colours.main, ms=5.5, markevery=dots)
    if not len(positive):
        axes.set_ylim(-0.05, 1)
    start, end = ("overflow" if np.isnan(cost) else f"{cost:.6g}" for cost in costs[[0, -1]])
    verdict = "converged" if training["converged"] else "not converged"
    count = "1 step" if last == 1 else f"{last:,} steps"
    canvas.caption(
        "Cost during descent",
        f"From {start} to {end} in {count}; {verdict}",
        "iteration (log scale)" if log_x else "iteration",
        "cost (log scale)" if log_y else "cost",
    )


def _log_heights(axes: Axes, costs: Floats) -> Floats:
    """Give the costs' logarithms, and tick the axis. A cost of 0 gets a line at the bottom."""
    heights = np.log10(costs)
    known = heights[costs > 0]
    low, high = np.floor(known.min()), np.ceil(known.max())
    ticks = list(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(low, high))
    labels = ["10" + str(int(tick)).translate(_SUPERSCRIPT) for tick in ticks]
    if (costs <= 0).any():
        heights[costs <= 0] = floor = 2 * ticks[0] - ticks[1]
        ticks, labels = [floor, *ticks], ["0", *labels]
    axes.set_yticks(ticks, labels)
    return heights


def _settles_early(heights: Floats) -> bool:
    """Whether, on an even scale, the whole fall would be a line up the left edge."""
    if len(heights) <= 200:
        return False
    fall = np.fmax.reduce(heights) - np.fmin.reduce(heights)
    return bool(heights[len(heights) // 50] - heights[-1] < 0.1 * fall)


def _steps_to_draw(heights: Floats, log_x: bool) -> Ints:
    """The steps worth drawing: each stretch's lowest and highest, so that no swing is lost."""
    count = len(heights)
    if count <= 2 * _STRETCHES:
        return np.arange(count)
    edges = np.unique((np.geomspace if log_x else np.linspace)(1, count, _STRETCHES).astype(int))
    extremes = [
        start + pick(heights[start:stop])
        for start, stop in pairwise(edges)
        for pick in (np.argmin, np.argmax)
    ]
    return np.unique([0, *extremes, count - 1])
