"""Finds the few rows, if there are any, that move a squared-error fit far from all the others.

Such rows can hide each other: the fit goes so far towards them that none has a large residual. So
they are judged by a fit to the half of the rows that agree best (least trimmed squares).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.rows import Rows
from fitline.design.terms.power import Power
from fitline.errors import Notice
from fitline.fitting.descend import Solutions
from fitline.fitting.objective import MEDIAN_OF_NORMAL_SIZES
from fitline.fitting.outliers import OutlierPass, Outliers
from fitline.fitting.problem import Problem
from fitline.fitting.row_predictor import RowPredictor
from fitline.fitting.solution import Solution
from fitline.model.losses import SQUARED_ERROR
from fitline.passes.residuals import ErrorSums
from fitline.passes.source import Source
from fitline.passes.subset import Parts

_FEW_ROWS = 60  # In so few, outliers may leave no trace in the sums.
_THINNED_ROWS = 2000  # The trimmed fit takes about this many.
_MOST_COLUMNS = 200
_TINY = 1e-300
_BORDERLINE, _OUTLIER = 3.5, 8  # In standard deviations of the other rows' noise.


@dataclass(frozen=True, slots=True)
class Influence:
    """Outliers, and how far they move the other rows' predictions, in those rows' noise."""

    outliers: Outliers
    shift: float

    def notice(self) -> Notice:
        return self.outliers.notice(
            "far from the pattern of the others, which moves their predictions by "
            f"{self.shift:.3g} times their noise. Check for mistakes there, or try loss=huber."
        )


class _BulkFit(NamedTuple):
    """A fit to all rows but the outliers."""

    correction: Floats  # What it adds to the frame's coefficients.
    noise_std: float
    shift: float  # Its distance from the fit to all rows, in units of `noise_std`.


def find_influence(
    source: Source, solutions: Solutions, fitted: RowPredictor, errors: ErrorSums
) -> Influence | None:
    """Find outliers that move the fit. Most fits are cleared by their training `errors` alone."""
    sums, solution = solutions.sums, solutions.final
    count = solution.problem.part.extent.rows
    if not _can_be_trimmed(solution):
        return None
    is_suspect = _has_long_tail(errors) or _has_remote_value(solution)
    if not is_suspect and count > _FEW_ROWS:
        return None
    parts = list(sums.summary.parts) if solutions.is_refitted else sums.training_parts
    training = Parts(source, sums.frame, sums.split, parts)
    thinned = _ThinnedRows.of(
        training.thinned(math.ceil(count / _THINNED_ROWS)).rows, fitted, solution.problem
    )
    if not is_suspect and not thinned.half_agrees_far_better():
        return None
    correction, noise_std, shift = thinned.fit_of_the_bulk()
    # Leaving out rows at random would move the fit by about the root of columns over rows.
    if not shift > max(1, 6 * math.sqrt(solution.rank / len(thinned.residuals))):
        return None
    bulk = replace(fitted, coefficients=fitted.coefficients + correction[:, None])
    outliers = training.run(OutlierPass(bulk, noise_std, _BORDERLINE, _OUTLIER))
    are_few = 0 < outliers.count <= min(count * 0.4, 10 + count / 8)
    stand_apart = outliers.borderline <= outliers.count / 2 + 1 + count / 50
    return Influence(outliers, shift) if are_few and stand_apart else None


def _can_be_trimmed(solution: Solution) -> bool:
    """Whether half of the rows are enough for a fit, which differs only by leaving out the rest."""
    problem, width = solution.problem, solution.problem.frame.design.width
    if solution.loss is not SQUARED_ERROR or solution.outcome != "optimum" or problem.groups:
        return False
    has_rows_to_spare = problem.part.extent.rows >= 4 + 3 * solution.rank
    return has_rows_to_spare and width <= _MOST_COLUMNS and solution.mean_square > 1e-20


def _has_long_tail(errors: ErrorSums) -> bool:
    """Whether some rows have so much of the squared error that they could move the fit."""
    mse, mae = errors.squared_error / errors.weight, errors.absolute_error / errors.weight
    largest = errors.largest_error
    return mse > 2.5 * mae * mae or (
        largest > 5 * mae and largest * largest > mse * errors.rows / 10
    )


def _has_remote_value(solution: Solution) -> bool:
    """Whether one row has most of a number's variance, so that the fit must pass close by it."""
    part, design = solution.problem.part, solution.problem.frame.design
    for term, span in zip(design.terms, design.spans, strict=True):
        if isinstance(term, Power) and term.exponent == 1:
            low, high = part.extent.low[term.variable], part.extent.high[term.variable]
            reach = max(high - term.centre, term.centre - low) / term.scale
            squares = part.gram.hi[span.start, span.start] * part.extent.rows / part.weight
            if reach * reach > squares / 2 > 0:
                return True
    return False


@dataclass(frozen=True, eq=False)
class _ThinnedRows:
    """Some rows in memory. Each is multiplied by the root of its weight."""

    columns: Floats
    y: Floats  # This alone is not multiplied.
    residuals: Floats  # Of the squared-error fit.
    to_frame: Floats  # From coefficients of the columns to those of the frame.

    @staticmethod
    def of(rows: Rows, fitted: RowPredictor, problem: Problem) -> "_ThinnedRows":
        to_frame = problem.in_frame(problem.to_coefficients)[:-1]
        columns = fitted.design.combine(rows.x, to_frame)
        y, linear = fitted.target_and_linear(rows)
        if rows.weights is None:
            return _ThinnedRows(columns, y, y - linear, to_frame)
        roots = np.sqrt(rows.weights)
        return _ThinnedRows(columns * roots[:, None], y, (y - linear) * roots, to_frame)

    @property
    def _half(self) -> int:
        return (len(self.residuals) + len(self.columns.T) + 1) // 2

    def _refit(self, chosen: Ints) -> tuple[Floats, Floats]:
        """Fit only these rows. Return the change in the coefficients, and every row's error."""
        columns = self.columns[chosen]
        gram = columns.T @ columns
        gram.flat[:: len(gram) + 1] += 1e-12 * gram.trace() + _TINY  # They may lack a level.
        change = np.asarray(np.linalg.solve(gram, self.residuals[chosen] @ columns), np.float64)
        return change, np.abs(self.residuals - self.columns @ change)

    def _concentrated(self, sizes: Floats) -> Floats:
        """The errors of a fit to the half of the rows with the smallest sizes."""
        return self._refit(sizes.argsort()[: self._half])[1]

    def _trimmed_squares(self, errors: Floats) -> float:
        smallest = np.sort(errors)[: self._half]
        return float(smallest @ smallest)

    def half_agrees_far_better(self) -> bool:
        errors = np.abs(self.residuals)
        return self._trimmed_squares(self._concentrated(errors)) < self._trimmed_squares(errors) / 4

    def fit_of_the_bulk(self) -> _BulkFit:
        """Fit by least trimmed squares, and then refit to all the rows that are near that fit."""
        # One search starts from the rows nearest to the fit, and one from those nearest the centre.
        searches = [np.abs(self.residuals), np.vecdot(self.columns, self.columns)]
        for _ in range(5):
            searches = [self._concentrated(sizes) for sizes in searches]
        errors = min(searches, key=self._trimmed_squares)
        rows, width = self.columns.shape
        # The best half of a few rows agrees better than their noise would have it.
        noise = float(np.median(errors)) / MEDIAN_OF_NORMAL_SIZES * (1 + 5 * width / rows)
        least_noise = 1e-9 * float(np.abs(self.residuals).mean()) + _TINY
        for _ in range(4):
            near = np.flatnonzero(errors <= _BORDERLINE * max(noise, least_noise))
            change, errors = self._refit(near)
            noise = math.sqrt(errors[near] @ errors[near] / max(len(near) - width, 1))
        noise = max(noise, least_noise)
        shift = math.sqrt(np.square(self.columns[near] @ change).mean()) / noise
        if len(np.unique(self.y[near])) <= 2:  # Rare events among zeros are no mistakes.
            shift = 0.0
        return _BulkFit(self.to_frame @ change, noise, shift)
