"""`auto` with an L1 penalty: accelerated proximal steps, then exact steps on the support."""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats
from fitline.limits import Meter
from fitline.numerics.descent.cost import Cost, largest_eigenvalue


def safe_step(cost: Cost) -> Floats:
    return 1 / (largest_eigenvalue(cost.gram) + cost.l2)


def accelerated(cost: Cost, w: Floats, steps: int) -> Iterator[Floats]:
    """FISTA, which drops its momentum whenever that points uphill."""
    step = safe_step(cost)
    ahead, run = w, np.zeros((*w.shape[:-1], 1))
    for _ in range(steps):
        moved = cost.shrink(ahead - step * cost.gradient(ahead), step)
        yield moved
        change, correction = moved - w, ahead - moved
        if np.abs(correction).max() <= 1e-10:
            return
        run = (run + 1) * (np.vecdot(correction, change) <= 0)[..., None]
        w, ahead = moved, moved + run / (run + 3) * change


def on_support(cost: Cost, w: Floats, meter: Meter) -> tuple[list[Floats], float]:
    """Each step lets terms in, then goes to the optimum for the signs that they have.

    Also returns how far the last one moved, which measures what is left.
    """
    step = safe_step(cost)
    path: list[Floats] = []
    for _ in range(100 + 4 * len(w)):
        moved = _best_for_signs(cost, cost.shrink(w - step * cost.gradient(w), step), meter)
        length = float(np.linalg.norm(moved - w))
        if length <= 1e-13 * (1 + np.linalg.norm(w)) or (path and cost(moved) >= cost(w)):
            break
        path.append(w := moved)
    return path, length


def _best_for_signs(cost: Cost, w: Floats, meter: Meter) -> Floats:
    while len(live := np.flatnonzero((w != 0) | (cost.l1 == 0))):
        meter.spend(len(live) ** 3 / 3)
        hessian = cost.hessian[np.ix_(live, live)]
        hessian[np.diag_indices(len(live))] *= 1 + 1e-14  # Collinear terms may share the support.
        step = np.linalg.solve(hessian, -(cost.gradient(w) + cost.l1 * np.sign(w))[live])
        reach = np.where((cost.l1[live] > 0) & (w[live] * step < 0), -w[live] / step, np.inf)
        first = reach.argmin()
        w = w.copy()
        w[live] += min(reach[first], 1.0) * step
        if not reach[first] < 1:
            break
        w[live[first]] = 0
    return w
