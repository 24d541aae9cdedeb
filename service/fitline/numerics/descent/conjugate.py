"""`auto` on a smooth cost: conjugate gradients, then preconditioned steps to finish."""

import math
from collections.abc import Callable, Iterator

from fitline.arrays import Floats
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.wide import Wide


def conjugate_gradients(cost: Cost, point: Floats, steps: int) -> Iterator[Floats]:
    """Step until the gradient is gone, or the cost is too flat along the next direction."""
    downhill = direction = -cost.gradient(point)
    square = first_square = downhill @ downhill
    for _ in range(min(steps, len(point))):
        gradient_change = cost.hessian @ direction
        curvature = direction @ gradient_change
        if not (square > 1e-20 * first_square and curvature > 1e-12 * (direction @ direction)):
            return
        rate = square / curvature
        point, downhill = point + rate * direction, downhill - rate * gradient_change
        previous_square, square = square, downhill @ downhill
        direction = downhill + square / previous_square * direction
        yield point


def preconditioned(
    point: Floats,
    to_coefficients: Floats,
    gradient: Callable[[Wide, Floats], Floats],
    curvature: Curvature,
) -> tuple[list[Floats], Wide, Floats]:
    """Step for as long as the steps shrink, and carry the coefficients in twice the digits.

    Returns the iterates, the coefficients at the last one, and the step that it did not take.
    """
    iterates: list[Floats] = []
    coefficients, previous_length = Wide.of(to_coefficients @ point), math.inf
    while True:
        step = -curvature.solve(gradient(coefficients, point))
        length = math.sqrt(step @ step)
        if not 1e-25 * math.sqrt(point @ point + 1) < length < previous_length / 2:
            return iterates, coefficients, step
        point, coefficients = point + step, coefficients + Wide.of(to_coefficients @ step)
        previous_length = length
        iterates.append(point)
