"""`auto` on a smooth cost: conjugate gradients, then preconditioned steps to finish."""

import math
from collections.abc import Callable, Iterator

from fitline.arrays import Floats
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.wide import Wide


def conjugate_gradients(cost: Cost, w: Floats, steps: int) -> Iterator[Floats]:
    downhill = direction = -cost.gradient(w)
    size = first = downhill @ downhill
    for _ in range(min(steps, len(w))):
        turned = cost.hessian @ direction
        if not size > 1e-20 * first or not (bend := direction @ turned) > 1e-12 * (
            direction @ direction
        ):
            return
        w, downhill = w + size / bend * direction, downhill - size / bend * turned
        previous, size = size, downhill @ downhill
        direction = downhill + size / previous * direction
        yield w


def preconditioned(
    w: Floats, basis: Floats, gradient: Callable[[Wide, Floats], Floats], curvature: Curvature
) -> tuple[list[Floats], Wide, float]:
    """Steps for as long as they shrink, with `basis @ w` carried in twice the digits.

    Returns the iterates, that product at the last one, and the length of the step not taken.
    """
    path: list[Floats] = []
    wide, previous = Wide.of(basis @ w), math.inf
    while True:
        step = curvature.solve(gradient(wide, w))
        length = math.sqrt(step @ step)
        if not 1e-25 * math.sqrt(w @ w + 1) < length < previous / 2:
            return path, wide, length
        w, wide, previous = w - step, wide + Wide.of(basis @ -step), length
        path.append(w)
