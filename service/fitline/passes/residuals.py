"""The pass over a model's residuals, for what no summary holds, such as absolute errors."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.design import Design
from fitline.design.rows import Rows
from fitline.passes.splits import Split


@dataclass(frozen=True, slots=True)
class ErrorSums:
    """Weighted sums over some rows, from which every metric follows. They add up."""

    rows: int = 0
    weight: float = 0.0
    squared_error: float = 0.0
    absolute_error: float = 0.0
    target_mean: float = 0.0
    target_squares: float = 0.0  # About the mean.
    target_low: float = math.inf
    target_high: float = -math.inf

    @staticmethod
    def of(y: Floats, predictions: Floats, weights: Floats | None) -> "ErrorSums":
        if not len(y):
            return ErrorSums()
        weights = np.ones(len(y)) if weights is None else weights
        weight = float(weights.sum())
        mean = float(weights @ y) / weight
        errors = np.abs(predictions - y)
        return ErrorSums(
            rows=len(y),
            weight=weight,
            squared_error=float(weights @ (errors * errors)),
            absolute_error=float(weights @ errors),
            target_mean=mean,
            target_squares=float(weights @ np.square(y - mean)),
            target_low=float(y.min()),
            target_high=float(y.max()),
        )

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        if not (self.rows and other.rows):
            return self if self.rows else other
        # Chan's update, so that a target far from 0 does not cancel its own variance.
        weight, shift = self.weight + other.weight, other.target_mean - self.target_mean
        between = shift * shift * (self.weight / weight) * other.weight
        return ErrorSums(
            rows=self.rows + other.rows,
            weight=weight,
            squared_error=self.squared_error + other.squared_error,
            absolute_error=self.absolute_error + other.absolute_error,
            target_mean=self.target_mean + shift * (other.weight / weight),
            target_squares=self.target_squares + other.target_squares + between,
            target_low=min(self.target_low, other.target_low),
            target_high=max(self.target_high, other.target_high),
        )


@dataclass(frozen=True, slots=True)
class Residuals:
    train: ErrorSums = ErrorSums()
    test: ErrorSums = ErrorSums()
    cv: ErrorSums = ErrorSums()  # Each training row, by the model of the folds that it is not in.

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(self.train + other.train, self.test + other.test, self.cv + other.cv)


@dataclass(frozen=True, slots=True)
class ResidualPass:
    design: Design
    # The first column is the model's. With cross-validation, one for each fold follows.
    coefficients: Floats
    inverse_link: Callable[[Floats], Floats]
    split: Split

    @property
    def numbers_rows(self) -> bool:
        return self.split.divides_rows

    def start(self) -> Residuals:
        return Residuals()

    def add(self, sums: Residuals, rows: Rows, first_row: int) -> Residuals:
        x = self.design.recode(rows.x, rows.levels)
        predictions = self.inverse_link(self.design.combine(x, self.coefficients))
        if not self.split.divides_rows:
            return sums + Residuals(ErrorSums.of(rows.y, predictions[:, 0], rows.weights))
        parts = self.split.parts(first_row, len(rows))
        training = parts != self.split.holdout
        train = _sums(rows, training, predictions[training, 0])
        test = _sums(rows, ~training, predictions[~training, 0])
        if self.split.folds == 1:
            return sums + Residuals(train, test)
        cv = _sums(rows, training, predictions[training, 1 + parts[training]])
        return sums + Residuals(train, test, cv)

    def merge(self, first: Residuals, second: Residuals) -> Residuals:
        return first + second


def _sums(rows: Rows, chosen: Flags, predictions: Floats) -> ErrorSums:
    weights = None if rows.weights is None else rows.weights[chosen]
    return ErrorSums.of(rows.y[chosen], predictions, weights)
