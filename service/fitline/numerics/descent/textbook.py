"""`gd`: full-batch gradient descent at the user's rate."""

from collections.abc import Iterator

from fitline.arrays import Floats
from fitline.errors import Refusal
from fitline.numerics.descent.cost import Cost, largest_eigenvalue


def textbook(cost: Cost, point: Floats, rate: float, momentum: float) -> Iterator[Floats]:
    hessian, moments, previous = cost.hessian, cost.moments, point
    while True:
        moved = point - rate * (hessian @ point - moments)
        if momentum:
            moved += momentum * (point - previous)
        previous, point = point, cost.shrink(moved, rate) if cost.has_l1 else moved
        yield point


def stable_rate(cost: Cost, rate: float | None, momentum: float) -> float:
    """The user's rate if descent converges at it; by default, one over the largest curvature."""
    curvature = largest_eigenvalue(cost.hessian)
    limit = 2 * (1 + momentum) / curvature
    if rate is None:
        return 1 / curvature
    if rate >= limit * (1 - 1e-12):
        largest = limit * (1 - 1e-6)
        raise Refusal(
            "diverged",
            f"Descent diverges at learning_rate {rate:g}: on this data it is stable only below "
            f"{largest:.6g}. Try {1 / curvature:.3g}, keep normalize true, or leave "
            "learning_rate out.",
            {"option": "learning_rate", "max_stable_learning_rate": largest},
        )
    return rate
