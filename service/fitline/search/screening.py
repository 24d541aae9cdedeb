"""Which candidates go into the search's first fit, when they are too many for its rows or time."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.design.terms.knots import Knots, Tally
from fitline.design.terms.smooth import Margin
from fitline.search.cells import CellMeans, Grid, Residuals

_MOST_COLUMNS = 1600


def screened(margins: Sequence[Margin], x: Floats, target: Floats, weights: Floats) -> list[Margin]:
    """Keep all the margins if there is room, and else those that explain most on their own."""
    most_margins = max(len(x) // 3, 1)
    if len(margins) <= most_margins and sum(each.width for each in margins) <= _MOST_COLUMNS:
        return list(margins)
    residuals = Residuals(target - np.average(target, weights=weights), weights)
    chosen, columns = set[Margin](), 0
    for margin in sorted(margins, key=lambda each: -_gain_alone(each, x, residuals)):
        if len(chosen) < most_margins and columns + margin.width <= _MOST_COLUMNS:
            chosen.add(margin)
            columns += margin.width
    return [margin for margin in margins if margin in chosen]


def _gain_alone(margin: Margin, x: Floats, residuals: Residuals) -> float:
    """The squared error that a margin explains: by cell means or, if better, a line in ranks."""
    by_cells = CellMeans(Grid.along(margin, x), residuals).gain
    if not isinstance(margin, Knots):
        return by_cells
    values = np.nan_to_num(x[:, margin.variable], nan=margin.fill or 0)
    ranks = np.searchsorted(Tally(values).spread_evenly(50), values).astype(np.float64)
    ranks -= np.average(ranks, weights=residuals.weights)
    squares = np.square(ranks)
    explained = (ranks @ residuals.weighted) ** 2 - squares @ residuals.squares
    return max(by_cells, float(explained / (squares @ residuals.weights or 1)))
