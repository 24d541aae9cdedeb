"""A model's metrics on the training rows, the holdout and the folds."""

from dataclasses import dataclass, field

from fitline.fitting.descend import Solutions
from fitline.fitting.extrapolation import goes_on_straight
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.model.metrics import metrics, metrics_of
from fitline.model.report import AllMetrics, Metrics
from fitline.options import FitOptions
from fitline.passes.residuals import ErrorsBySplit, ErrorSums
from fitline.passes.splits import Split
from fitline.passes.summary import Part


@dataclass(frozen=True, eq=False)
class ScoredApart:
    """What fits of their own have scored, as a smooth model needs."""

    options: FitOptions  # As they were asked for.
    split: Split | None = None  # That of those fits, if there were any.
    folds: int = 0
    errors: ErrorsBySplit = field(default_factory=ErrorsBySplit)

    def added_to(self, scores: AllMetrics, loss: Loss) -> AllMetrics:
        test = _from_rows(self.errors.test, loss) or scores["test"]
        return AllMetrics(train=scores["train"], test=test, cv=_from_rows(self.errors.cv, loss))


def score(solutions: Solutions, residuals: ErrorsBySplit, loss: Loss) -> AllMetrics:
    """Squared errors come from the summary wherever it has them, as it keeps more digits.

    After an append, `residuals` is empty, and what only they could give is null.
    """
    sums, final = solutions.sums, solutions.final
    if loss is not SQUARED_ERROR or not sums.schema.response.is_target:
        unknown = Metrics(
            rows=final.problem.part.extent.rows, mse=None, rmse=None, mae=None, r2=None
        )
        train = _from_rows(residuals.train, loss) or unknown
        test, cv = _from_rows(residuals.test, loss), _from_rows(residuals.cv, loss)
        return AllMetrics(train=train, test=test, cv=cv)
    unit = sums.frame.target_scale
    train = _from_summary(final.problem.part, final.mean_square, residuals.train, unit)
    test, cv = None, None
    if holdout_needs_rows(solutions):
        test = _from_rows(residuals.test, loss)
    elif sums.holdout:
        mean_square = float(sums.holdout.mean_square(solutions.without_holdout.residual))
        test = _from_summary(sums.holdout, mean_square, residuals.test, unit)
    if solutions.of_folds:
        scored = sums.summary.total(solutions.of_folds)
        cv = _from_summary(scored, _pooled_mean_square(solutions, scored), residuals.cv, unit)
    return AllMetrics(train=train, test=test, cv=cv)


def holdout_needs_rows(solutions: Solutions) -> bool:
    """Whether held-out rows lie where the model is no longer the summary's polynomial."""
    sums = solutions.sums
    if sums.holdout is None or not goes_on_straight(solutions.without_holdout):
        return False
    training, holdout = sums.training.extent, sums.holdout.extent
    outside = (holdout.low < training.low) | (holdout.high > training.high)
    return bool(outside[list(sums.frame.design.numbers)].any())


def _pooled_mean_square(solutions: Solutions, scored: Part) -> float:
    """Over the rows of all the folds, each predicted by a model that did not see it."""
    total = 0.0
    for fold, model in solutions.of_folds.items():
        part = solutions.sums.summary.total([fold])
        total += float(part.mean_square(model.residual)) * (part.weight / scored.weight)
    return total


def _from_summary(part: Part, mean_square: float, errors: ErrorSums, unit: float) -> Metrics:
    mae = errors.absolute_error / errors.weight if errors.rows else None
    variance = None if part.extent.constant[-1] else part.target_variance
    return metrics(part.extent.rows, mean_square, mae, variance, unit)


def _from_rows(errors: ErrorSums, loss: Loss) -> Metrics | None:
    return metrics_of(errors, loss) if errors.rows else None
