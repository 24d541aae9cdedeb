"""The fifth stage of a fit: the model's metrics on the training rows, the holdout and the folds."""

import numpy as np

from fitline.fitting.estimate import goes_on_straight, outside_the_range
from fitline.fitting.select import Selection
from fitline.fitting.solve import Solution
from fitline.fitting.summarise import Sums
from fitline.model.losses import SQUARED_ERROR
from fitline.model.metrics import metrics, metrics_of
from fitline.model.model import Model
from fitline.model.report import AllMetrics, Metrics
from fitline.passes.residuals import ErrorSums, ResidualPass, Residuals
from fitline.passes.summary import Part


def residual_pass(
    sums: Sums, selection: Selection, solution: Solution, model: Model
) -> ResidualPass:
    """It predicts in the frame's design, which also has the levels that a model has not seen."""
    frame, residuals = sums.frame, [solution.residual]
    if selection.fold_residuals:
        by_fold = selection.fold_residuals
        residuals += [by_fold.get(fold, solution.residual) for fold in range(sums.split.folds)]
    coefficients = np.array([residual.hi[:-1] for residual in residuals]).T * frame.target_scale
    coefficients[0] += frame.target_centre
    design = outside_the_range(frame.design, solution) if sums.holdout else frame.design
    return ResidualPass(design, coefficients, model.loss.inverse_link, sums.split)


def score(
    sums: Sums, selection: Selection, solution: Solution, model: Model, residuals: Residuals
) -> AllMetrics:
    """Squared errors come from the summary wherever it has them, as it keeps more digits.

    After an append, `residuals` is empty, and what only they could give is null.
    """
    if model.loss is not SQUARED_ERROR:
        return AllMetrics(
            train=metrics_of(residuals.train),
            test=_from_rows(residuals.test),
            cv=_from_rows(residuals.cv),
        )
    train = _from_summary(sums, sums.training, solution.mean_square, residuals.train)
    test, cv = None, None
    if holdout_needs_rows(sums, solution):
        test = _from_rows(residuals.test)
    elif sums.holdout:
        mean_square = float(sums.holdout.mean_square(solution.residual))
        test = _from_summary(sums, sums.holdout, mean_square, residuals.test)
    if selection.fold_residuals:
        cv = _from_summary(sums, sums.training, _pooled_mean_square(sums, selection), residuals.cv)
    return AllMetrics(train=train, test=test, cv=cv)


def holdout_needs_rows(sums: Sums, solution: Solution) -> bool:
    """Whether held-out rows lie where the model is no longer the summary's polynomial."""
    if sums.holdout is None or not goes_on_straight(solution):
        return False
    training, holdout = sums.training.extent, sums.holdout.extent
    outside = (holdout.low < training.low) | (holdout.high > training.high)
    return bool(outside[list(sums.frame.design.numbers)].any())


def _pooled_mean_square(sums: Sums, selection: Selection) -> float:
    """Over all the training rows, each predicted by the model of the folds that it is not in."""
    total = 0.0
    for fold, residual in selection.fold_residuals.items():
        part = sums.summary.total([fold])
        total += float(part.mean_square(residual)) * (part.weight / sums.training.weight)
    return total


def _from_summary(sums: Sums, part: Part, mean_square: float, errors: ErrorSums) -> Metrics:
    mae = errors.absolute_error / errors.weight if errors.rows else None
    variance = None if part.extent.constant[-1] else part.target_variance
    return metrics(part.extent.rows, mean_square, mae, variance, sums.frame.target_scale)


def _from_rows(errors: ErrorSums) -> Metrics | None:
    return metrics_of(errors) if errors.rows else None
