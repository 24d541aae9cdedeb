"""Two models on the same labelled rows, and a paired test of which errs less."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special
from typing_extensions import TypedDict

from fitline.arrays import Floats
from fitline.errors import Notice, Refusal, quote
from fitline.model.evaluate import LabelledPredictor, Predicted, Scores
from fitline.model.losses import Huber, Likelihood
from fitline.model.model import Model
from fitline.model.report import Metrics
from fitline.tables.names import match_key
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

MetricName = Literal["mse", "mae", "deviance"]
_SIGNIFICANCE = 0.05


class PairedTest(TypedDict):
    """`difference` is the model's `metric` less the other's, so below 0 it is the better."""

    metric: MetricName
    difference: float | None
    std_error: float | None
    p_value: float | None
    rows_left_out: int


@dataclass(frozen=True)
class Comparison:
    metrics: Metrics
    other_metrics: Metrics
    test: PairedTest
    notices: list[Notice]

    @property
    def winner(self) -> Literal["model", "other"] | None:
        difference, p_value = self.test["difference"], self.test["p_value"]
        if difference is None or p_value is None or not p_value < _SIGNIFICANCE:
            return None
        return "model" if difference < 0 else "other"


@np.errstate(all="ignore")
def compare(
    model: Model, other: Model, tables: Iterable[Table], options: ReadOptions, target: str | None
) -> Comparison:
    """Score both on the rows that both predict, with the same weights."""
    _require_one_target(model, other)
    metric, differences, rows = _common_metric(model, other), _Differences(), 0
    ours, theirs = (LabelledPredictor(each, options, target) for each in (model, other))
    weight = model.schema.weight or other.schema.weight
    for predictor in (ours, theirs):
        predictor.schema = replace(predictor.schema, weight=weight)
    scores, other_scores = Scores(model.loss), Scores(other.loss)
    for table in tables:
        table = _with_names(table, model, other)
        block, other_block = _in_common(ours(table), theirs(table))
        rows += len(table)
        scores.add(block)
        other_scores.add(other_block)
        losses = _losses(metric, model, block), _losses(metric, other, other_block)
        differences.add(_beyond_rounding(*losses, metric, block.rows.y), block.rows.weights)

    reasons = ours.notices()
    reasons += [_of_the_other(each) for each in theirs.notices() if each not in reasons]
    notices = scores.notices(reasons)
    test = differences.test(metric, rows - scores.sums.rows)
    return Comparison(scores.metrics(), other_scores.metrics(), test, notices)


def _require_one_target(model: Model, other: Model) -> None:
    same_name = match_key(model.schema.target.name) == match_key(other.schema.target.name)
    same_values = _target_values(model) == _target_values(other)
    both_predict_means = _predicts_a_numbers_mean(model) and _predicts_a_numbers_mean(other)
    if not (same_name and (same_values or both_predict_means)):
        raise Refusal(
            "different_targets",
            f"The model predicts {_target_in_words(model)} and `against` predicts "
            f"{_target_in_words(other)}, so their errors cannot be compared. Choose two models of "
            "one target, or evaluate each alone.",
        )


def _target_values(model: Model) -> str | frozenset[str]:
    """The target's kind, or its two classes in either order."""
    classes = model.schema.response.classes
    return model.schema.target.kind if classes is None else frozenset(map(match_key, classes))


def _predicts_a_numbers_mean(model: Model) -> bool:
    """The probability of a 1 is the mean of a target of 0 and 1; that of a 0 is not."""
    return _target_values(model) == "number" or model.schema.response.classes == ("0", "1")


def _target_in_words(model: Model) -> str:
    target, classes = model.schema.target, model.schema.response.classes
    values = f"{quote(classes[1])} or {quote(classes[0])}" if classes else f"a {target.kind}"
    return f"{quote(target.name)} ({values})"


def _common_metric(model: Model, other: Model) -> MetricName:
    """What both minimised, if that is the same. Any two means can be judged by squared error."""
    if model.loss.name != other.loss.name:
        return "mse"
    if isinstance(model.loss, Likelihood):
        return "deviance"
    return "mae" if isinstance(model.loss, Huber) else "mse"


def _with_names(table: Table, model: Model, other: Model) -> Table:
    """Name the columns of a bare `X` by the first model, so that the other finds its own."""
    is_bare_array = bool(table.labels) and not table.named
    has_both = len(table.names) == len(model.names) and set(other.names) <= set(model.names)
    return replace(table, names=model.names, named=True) if is_bare_array and has_both else table


def _in_common(one: Predicted, other: Predicted) -> tuple[Predicted, Predicted]:
    places, other_places = one.rows.indices(), other.rows.indices()
    if np.array_equal(places, other_places):
        return one, other
    _, kept, other_kept = np.intersect1d(
        places, other_places, assume_unique=True, return_indices=True
    )
    return one[kept], other[other_kept]


def _losses(metric: MetricName, model: Model, block: Predicted) -> Floats:
    if metric == "deviance":
        return 2 * model.loss.costs(block.rows.y, block.linear, None)
    errors = np.abs(block.predictions - block.rows.y)
    return errors if metric == "mae" else np.square(errors)


def _beyond_rounding(losses: Floats, other_losses: Floats, metric: MetricName, y: Floats) -> Floats:
    """The differences of the losses, with 0 for those that are only rounding."""
    of_exact_fits = np.square(1e-12 * y) if metric == "mse" else 1e-12 * np.abs(y)
    rounding = 1e-9 * (losses + other_losses) + of_exact_fits
    return np.where(np.abs(losses - other_losses) < rounding, 0.0, losses - other_losses)


def _of_the_other(notice: Notice) -> Notice:
    return notice | {"message": f"For the model in `against`: {notice['message']}"}


class _Differences:
    """The sums for a weighted mean, and for its standard error whatever the weights mean."""

    def __init__(self) -> None:
        self._by_weight = np.zeros(2)  # Of 1 and the difference.
        self._by_squared_weight = np.zeros(3)  # Of those and the difference's square.

    def add(self, differences: Floats, weights: Floats | None) -> None:
        weights = np.ones(len(differences)) if weights is None else weights
        weighted = weights * differences
        self._by_weight += weights.sum(), weighted.sum()
        self._by_squared_weight += weights @ weights, weights @ weighted, weighted @ weighted

    def test(self, metric: MetricName, rows_left_out: int) -> PairedTest:
        """Student's paired t-test, with Kish's effective number of rows."""
        weight, total = self._by_weight
        mean, rows = total / weight, weight**2 / self._by_squared_weight[0]
        squares = self._by_squared_weight @ (mean * mean, -2 * mean, 1)
        std_error = p_value = None
        if rows > 1.001 and np.isfinite(squares):
            std_error = math.sqrt(max(squares, 0) * rows / (rows - 1)) / float(weight)
            p_value = float(2 * special.stdtr(rows - 1, -abs(mean) / std_error)) if mean else 1.0
        return PairedTest(
            metric=metric,
            difference=float(mean),
            std_error=std_error,
            p_value=p_value,
            rows_left_out=rows_left_out,
        )
