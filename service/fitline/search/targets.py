"""What the search fits its terms to: the target on some scale, or a loss's working target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.response import Response, Transform
from fitline.design.rows import Rows
from fitline.model.losses import Gamma, Huber, Loss

_WORKING_ROUNDS = 3
_MAD_TO_STD = 1.4826  # For normal noise: its standard deviation over its median size.
_COST_OF_A_TRANSFORM = 4  # In log-likelihood, so that chance does not choose one.


@dataclass(frozen=True, eq=False)
class Target:
    values: Floats
    weights: Floats  # With a mean of 1.
    transform: Transform | None = None
    noise: float | None = None  # Its variance, if the loss implies one.

    @staticmethod
    def of(rows: Rows, transform: Transform | None = None) -> "Target":
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        return Target(Response(transform).transformed(rows.y), weights, transform)

    def errors_in_own_units(self, residuals: Floats) -> Floats:
        """The weighted squared errors of predictions that leave these residuals on this scale."""
        response = Response(self.transform)
        if self.transform == "sqrt":
            smearing = np.average(np.square(residuals), weights=self.weights)
        else:
            smearing = np.log(np.average(np.exp(residuals), weights=self.weights))
        errors = response.mean(self.values - residuals, smearing) - response.restored(self.values)
        return np.nan_to_num(self.weights * np.square(errors), nan=np.inf, posinf=np.inf)

    def log_likelihood(self, residuals: Floats) -> float:
        """Box and Cox's log-likelihood of the target, less a constant and a transform's cost."""
        mean_square = np.average(np.square(residuals), weights=self.weights)
        likelihood = float(-len(residuals) / 2 * np.log(mean_square + 1e-300))
        if self.transform is None:
            return likelihood
        if self.transform == "sqrt":  # Its slope at 0 is infinite, so a 0 counts as the next value.
            least = self.values[self.values > 0].min(initial=np.inf)
            log_slopes = -np.log(2 * np.maximum(self.values, least))
        else:
            log_slopes = -self.values
        return likelihood + float(log_slopes.sum()) - _COST_OF_A_TRANSFORM


def best_scale(residuals: Mapping[Target, Floats]) -> Target:
    """Choose the likeliest of the scales that predict as well as any, within chance."""
    errors = {target: target.errors_in_own_units(residuals[target]) for target in residuals}
    best = min(errors, key=lambda target: errors[target].mean())
    as_good = [best]
    for target in errors:
        excess = errors[target] - errors[best]
        # Less than its standard error, or than a few more coefficients would explain by chance.
        if excess.sum() < max(excess.std() * np.sqrt(len(excess)), 8 * errors[best].mean()):
            as_good.append(target)
    return max(as_good, key=lambda target: target.log_likelihood(residuals[target]))


def scales_of(rows: Rows, lowest: float) -> list[Target]:
    """The target as it is and, unless its `lowest` value is negative, its root and logarithm."""
    transforms: list[Transform | None] = [None]
    if lowest >= 0:
        transforms += ["sqrt", "log" if lowest > 0 else "log1p"]
    return [Target.of(rows, transform) for transform in transforms]


def working_target(rows: Rows, loss: Loss, fitted: Callable[[Target], Floats]) -> Target:
    """The least-squares problem that stands in for a loss, near the optimum of `fitted`."""
    if isinstance(loss, Gamma):  # The logarithm of such a target has even noise already.
        return Target(np.log(rows.y), Target.of(rows).weights)
    is_huber = isinstance(loss, Huber)
    linear = np.full(len(rows), np.median(rows.y)) if is_huber else loss.start(rows.y)
    for _ in range(_WORKING_ROUNDS):
        linear = fitted(_working(rows, loss, linear))
    return _working(rows, loss, linear)


def _working(rows: Rows, loss: Loss, linear: Floats) -> Target:
    if isinstance(loss, Huber):
        sizes = np.abs(rows.y - linear) * (1 if rows.weights is None else np.sqrt(rows.weights))
        typical_size = float(np.median(sizes) or sizes.mean())
        loss = Huber(_MAD_TO_STD * typical_size or 1.0)
    residuals, weights = loss.working(rows.y, linear, rows.weights)
    noise = None if loss.working_noise is None else loss.working_noise / float(weights.mean())
    return Target(linear + residuals, weights / weights.mean(), None, noise)
