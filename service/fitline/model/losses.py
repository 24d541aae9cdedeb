"""What a fit minimises, on plain arrays: the target `y` and the `linear` predictor of each row.

Near any linear predictor a loss is a weighted least-squares problem, which `working` gives.
`fitting.newton` solves one such problem after another. Squared error is its own, so it needs one.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.design.expression import Apply, Clip, Constant, Expression, Quotient, Sum, scaled
from fitline.options import LossName

HUBER_THRESHOLD = 1.345  # In scales. On normal noise it keeps 95% of the efficiency of squares.
_LARGEST_EXPONENT = 700.0
_TINY = 1e-300


class Derivatives(NamedTuple):
    """The derivatives of each row's cost by its linear predictor, for a weight of 1."""

    scores: Floats  # Minus the first.
    curvatures: Floats  # The second.


class Loss(ABC):
    name: ClassVar[LossName]

    @abstractmethod
    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        """Each row's cost, which is yet to be multiplied by its weight."""

    @abstractmethod
    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives: ...

    def working(self, y: Floats, linear: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
        """The residuals and the weights of the least-squares problem that stands in for the loss.

        Its target is the linear predictor plus these residuals.
        """
        scores, curvatures = self.derivatives(y, linear, weights)
        curvatures = self._bounded(curvatures, scores)
        return scores / curvatures, curvatures if weights is None else curvatures * weights

    def _bounded(self, curvatures: Floats, scores: Floats) -> Floats:
        return curvatures

    @property
    def working_noise(self) -> float | None:
        """The variance of a working residual of weight 1, unless the rows must show it."""
        return None

    def start(self, y: Floats) -> Floats:
        """The target on the scale of the linear predictor, roughly. Its fit is the first guess."""
        return y

    def mean(self, linear: Floats) -> Floats:
        """The inverse of the link."""
        return linear

    def mean_expression(self, linear: Expression) -> Expression:
        """`mean`, for the exports."""
        return linear

    def linked(self, target: str) -> str:
        """The link of the target's mean, in words."""
        return target


class SquaredError(Loss):
    name = "squared"

    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        return np.square(y - linear) / 2

    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives:
        return Derivatives(y - linear, np.ones(len(y)))


@dataclass(frozen=True)
class Huber(Loss):
    """Squared error up to a threshold, and straight past it. Weights are inverse variances.

    Its true curvature is 0 past the threshold, where Newton's method would run away. So descent
    uses that of the parabola which lies above the loss and touches it.
    """

    name = "huber"
    scale: float = math.inf  # Of the noise in a row of weight 1.
    true_curvature: bool = False

    @property
    def working_noise(self) -> float:
        return self.scale**2

    def _thresholds(self, weights: Floats | None) -> Floats | float:
        threshold = HUBER_THRESHOLD * self.scale
        return threshold if weights is None else threshold / np.sqrt(weights)

    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        sizes = np.abs(y - linear)
        clipped = np.minimum(sizes, self._thresholds(weights))
        costs: Floats = clipped * (sizes - clipped / 2)
        return costs

    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives:
        residuals, thresholds = y - linear, self._thresholds(weights)
        curvatures = thresholds / np.maximum(np.abs(residuals), thresholds)
        scores = residuals * curvatures
        if self.true_curvature:
            curvatures = np.where(curvatures < 1, 1e-10, 1.0)  # Not 0, as a row needs a weight.
        return Derivatives(scores, curvatures)


class Likelihood(Loss):
    """Half the deviance of a generalised linear model."""

    @abstractmethod
    def saturated(self, y: Floats) -> Floats:
        """The log-likelihood of `y` at the mean `y`, less the part that no mean changes."""

    @abstractmethod
    def open_directions(self, y: Floats) -> Floats:
        """1 or -1 where the cost falls for ever as the linear predictor rises or falls; else 0."""

    def _bounded(self, curvatures: Floats, scores: Floats) -> Floats:
        """Keep a hopeless row's working residual finite. The optimum does not depend on it."""
        bounded: Floats = np.maximum(curvatures, 1e-12 * np.abs(scores) + _TINY)
        return bounded


class Logistic(Likelihood):
    name = "logistic"

    @property
    def working_noise(self) -> float:
        return 1.0

    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        costs: Floats = np.log1p(np.exp(-np.abs(linear))) + (np.maximum(linear, 0) - y * linear)
        return costs

    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives:
        # From the odds against the row's own value, so that no probability rounds to 1.
        signs = self.open_directions(y)
        odds = np.exp(np.minimum(-signs * linear, _LARGEST_EXPONENT))
        own_probabilities = 1 / (1 + odds)
        other_probabilities = odds * own_probabilities
        return Derivatives(signs * other_probabilities, own_probabilities * other_probabilities)

    def saturated(self, y: Floats) -> Floats:
        return _x_log_x(y) + _x_log_x(1 - y)

    def open_directions(self, y: Floats) -> Floats:
        return 2 * y - 1

    def start(self, y: Floats) -> Floats:
        return 4 * y - 2  # The working target at even odds.

    def mean(self, linear: Floats) -> Floats:
        probabilities: Floats = special.expit(linear)
        return probabilities

    def mean_expression(self, linear: Expression) -> Expression:
        exponent = Clip(scaled(linear, -1), -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        return Quotient(Constant(1), Sum((Constant(1), Apply("exp", exponent))))

    def linked(self, target: str) -> str:
        return f"logit(P({target}))"


class LogLinked(Likelihood):
    def start(self, y: Floats) -> Floats:
        return np.log(np.where(y > 0, y, 0.5))

    def mean(self, linear: Floats) -> Floats:
        return np.exp(linear)

    def mean_expression(self, linear: Expression) -> Expression:
        return Apply("exp", linear)

    def linked(self, target: str) -> str:
        return f"log(mean({target}))"


class Poisson(LogLinked):
    name = "poisson"

    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        costs: Floats = y * (np.log(np.maximum(y, _TINY)) - linear) + (np.exp(linear) - y)
        return costs

    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives:
        means = np.exp(linear)
        return Derivatives(y - means, means)

    def saturated(self, y: Floats) -> Floats:
        return _x_log_x(y) - y

    def open_directions(self, y: Floats) -> Floats:
        return np.where(y > 0, 0.0, -1.0)


class Gamma(LogLinked):
    name = "gamma"

    def costs(self, y: Floats, linear: Floats, weights: Floats | None) -> Floats:
        log_ratios = np.log(y) - linear
        costs: Floats = np.expm1(log_ratios) - log_ratios
        return costs

    def derivatives(self, y: Floats, linear: Floats, weights: Floats | None) -> Derivatives:
        ratios = y * np.exp(-linear)
        return Derivatives(ratios - 1, ratios)

    def saturated(self, y: Floats) -> Floats:
        return -1 - np.log(y)

    def open_directions(self, y: Floats) -> Floats:
        return np.zeros(len(y))


def _x_log_x(values: Floats) -> Floats:
    products: Floats = values * np.log(np.maximum(values, _TINY))
    return products


SQUARED_ERROR = SquaredError()
LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (SQUARED_ERROR, Huber(), Logistic(), Poisson(), Gamma())
}
