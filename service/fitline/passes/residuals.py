"""The pass over a model's residuals, for what no summary holds, such as absolute errors."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Flags, Floats, dot
from fitline.design.design import Design
from fitline.design.rows import Rows
from fitline.passes.ranking import Ranking
from fitline.passes.splits import Split


@dataclass(frozen=True, slots=True)
class DevianceSums:
    """What a likelihood adds to `ErrorSums`. The last two are for two classes."""

    deviance: float
    saturated: float  # The sum of `Likelihood.saturated`, which gives the deviance of a constant.
    right: float = 0.0  # The weight of the rows whose own class is the likelier.
    ranking: Ranking | None = None

    def __add__(self, other: "DevianceSums") -> "DevianceSums":
        return DevianceSums(
            self.deviance + other.deviance,
            self.saturated + other.saturated,
            self.right + other.right,
            self.ranking + other.ranking if self.ranking and other.ranking else None,
        )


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
    largest_error: float = 0.0
    deviance: DevianceSums | None = None

    @staticmethod
    def of(y: Floats, predictions: Floats, weights: Floats | None) -> "ErrorSums":
        if not len(y):
            return ErrorSums()

        def weighted(values: Floats) -> Floats:
            return values if weights is None else values * weights

        weight = len(y) if weights is None else float(weights.sum())
        mean = float(weighted(y).sum()) / weight
        errors, deviations = np.abs(predictions - y), y - mean
        return ErrorSums(
            rows=len(y),
            weight=weight,
            squared_error=dot(weighted(errors), errors),
            absolute_error=float(weighted(errors).sum()),
            target_mean=mean,
            target_squares=dot(weighted(deviations), deviations),
            target_low=float(y.min()),
            target_high=float(y.max()),
            largest_error=float(errors.max()),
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
            largest_error=max(self.largest_error, other.largest_error),
            deviance=self.deviance + other.deviance if self.deviance and other.deviance else None,
        )


Score = Callable[[Rows], ErrorSums]


@dataclass(frozen=True, slots=True)
class ErrorsBySplit:
    train: ErrorSums = ErrorSums()
    test: ErrorSums = ErrorSums()
    cv: ErrorSums = ErrorSums()  # Each training row, by the model of the folds that it is not in.

    def __add__(self, other: "ErrorsBySplit") -> "ErrorsBySplit":
        return ErrorsBySplit(self.train + other.train, self.test + other.test, self.cv + other.cv)


@dataclass(frozen=True, slots=True)
class ResidualPass:
    """Scores each model on its rows. The models take rows that `design` has recoded."""

    design: Design
    split: Split
    final: Score  # The model that is kept, on the rows that it trained on.
    trains_on_holdout: bool
    of_holdout: Score | None
    of_folds: Mapping[int, Score]

    @property
    def numbers_rows(self) -> bool:
        return self.split.numbers_rows

    def start(self) -> ErrorsBySplit:
        return ErrorsBySplit()

    def add(self, sums: ErrorsBySplit, rows: Rows, first_row: int) -> ErrorsBySplit:
        rows = replace(rows, x=self.design.recode(rows.x, rows.levels))
        if not self.split.divides_rows:
            return sums + ErrorsBySplit(self.final(rows))
        parts = self.split.parts(rows, first_row)
        train = _scored(self.final, rows, self.trains_on_holdout | (parts != self.split.holdout))
        test = _scored(self.of_holdout, rows, parts == self.split.holdout)
        by_fold = (_scored(model, rows, parts == fold) for fold, model in self.of_folds.items())
        return sums + ErrorsBySplit(train, test, sum(by_fold, ErrorSums()))

    def merge(self, first: ErrorsBySplit, second: ErrorsBySplit) -> ErrorsBySplit:
        return first + second


def _scored(model: Score | None, rows: Rows, chosen: Flags) -> ErrorSums:
    if model is None or not chosen.any():
        return ErrorSums()
    return model(rows if chosen.all() else rows[np.flatnonzero(chosen)])


@dataclass(frozen=True, slots=True)
class ErrorPass:
    """Scores one model on all the rows that it is given."""

    score: Score
    numbers_rows = False

    def start(self) -> ErrorSums:
        return ErrorSums()

    def add(self, sums: ErrorSums, rows: Rows, first_row: int) -> ErrorSums:
        return sums + self.score(rows)

    def merge(self, first: ErrorSums, second: ErrorSums) -> ErrorSums:
        return first + second


@dataclass(frozen=True, slots=True)
class SmearingPass:
    """Gives, for each of several models, the weighted sum of exp(residual) over its own rows."""

    split: Split
    with_residuals: Sequence[Callable[[Rows], Rows]]
    trained_on: Sequence[list[int]]  # Each model's parts.

    @property
    def numbers_rows(self) -> bool:
        return self.split.numbers_rows

    def start(self) -> Floats:
        return np.zeros(len(self.trained_on))

    def add(self, totals: Floats, rows: Rows, first_row: int) -> Floats:
        parts = self.split.parts(rows, first_row)
        sums = []
        for with_residuals, own_parts in zip(self.with_residuals, self.trained_on, strict=True):
            own = with_residuals(rows[np.flatnonzero(np.isin(parts, own_parts))])
            sums.append(own.total(np.exp(own.y)))
        return np.add(totals, sums)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second
