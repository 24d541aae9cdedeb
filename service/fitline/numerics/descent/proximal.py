"""`auto` with an L1 penalty: accelerated proximal steps, then exact steps on the support."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats
from fitline.limits import Meter
from fitline.numerics.descent.cost import Cost, largest_eigenvalue


def accelerated(cost: Cost, point: Floats, steps: int) -> Iterator[Floats]:
    """FISTA, which drops its momentum whenever that points uphill."""
    rate = _safe_rate(cost)
    ahead, steps_since_restart = point, np.zeros((*point.shape[:-1], 1))
    for _ in range(steps):
        moved = cost.shrink(ahead - rate * cost.gradient(ahead), rate)
        yield moved
        change, correction = moved - point, ahead - moved
        if np.abs(correction).max() <= 1e-10:
            return
        uphill = np.vecdot(correction, change)[..., None] > 0
        steps_since_restart = np.where(uphill, 0, steps_since_restart + 1)
        momentum = steps_since_restart / (steps_since_restart + 3)
        point, ahead = moved, moved + momentum * change


def on_support(cost: Cost, point: Floats, meter: Meter) -> tuple[list[Floats], Floats]:
    """Let terms in, go to the optimum for the signs that they have, and repeat while that helps.

    Returns the iterates, and the step that it did not take.
    """
    rate = _safe_rate(cost)
    iterates: list[Floats] = []
    for _ in range(100 + 4 * len(point)):
        moved = _best_for_signs(cost, cost.shrink(point - rate * cost.gradient(point), rate), meter)
        step = moved - point
        is_negligible = np.linalg.norm(step) <= 1e-13 * (1 + np.linalg.norm(point))
        if is_negligible or (iterates and cost(moved) >= cost(point)):
            break
        point = moved
        iterates.append(point)
    return iterates, step


def _safe_rate(cost: Cost) -> Floats:
    return 1 / (largest_eigenvalue(cost.gram) + cost.l2)


def _best_for_signs(cost: Cost, point: Floats, meter: Meter) -> Floats:
    """Take Newton steps on the support. A coordinate that would change sign stops at 0."""
    point = point.copy()
    while len(support := np.flatnonzero((point != 0) | (cost.l1 == 0))):
        meter.spend(len(support) ** 3 / 3)
        hessian = cost.hessian[np.ix_(support, support)]
        hessian[np.diag_indices(len(support))] *= 1 + 1e-14  # The support may be collinear.
        gradient = cost.gradient(point) + cost.l1 * np.sign(point)
        step = np.linalg.solve(hessian, -gradient[support])
        heads_for_zero = (cost.l1[support] > 0) & (point[support] * step < 0)
        share_until_zero = np.where(heads_for_zero, -point[support] / step, np.inf)
        first = share_until_zero.argmin()
        point[support] += min(share_until_zero[first], 1.0) * step
        if not share_until_zero[first] < 1:
            break
        point[support[first]] = 0
    return point
