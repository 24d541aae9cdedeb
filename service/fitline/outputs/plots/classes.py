"""The plots for a target of two values: calibration, and the ROC curve."""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import Refusal
from fitline.model.fit import Fit
from fitline.outputs.plots.canvas import Canvas
from fitline.outputs.plots.rows import ScoredRows, scored_rows, target_label

_MOST_GROUPS, _ROWS_IN_A_GROUP = 10, 20
_Z = 1.959964  # For limits of 95%.


def draw_calibration(canvas: Canvas, fit: Fit) -> None:
    """Draw the share of positive rows in groups with like predictions."""
    scored = _scored(fit, "calibration")
    actual, predicted = scored.actual, scored.predicted
    groups = _groups(predicted)
    sizes = np.bincount(groups)
    means, shares = np.bincount(groups, predicted) / sizes, np.bincount(groups, actual) / sizes
    axes, colour = canvas.axes, canvas.colours.main
    axes.vlines(means, *_wilson_limits(shares, sizes.astype(np.float64)), colour, lw=1.2, alpha=0.5)
    axes.plot(means, shares, "o-", color=colour, ms=5.5, lw=1.5, label="model")
    _draw_diagonal(canvas, "perfect")
    canvas.caption(
        "Calibration",
        f"{scored.note}, in groups with 95% limits",
        f"predicted {target_label(canvas, fit.model)}",
        "actual share",
    )
    canvas.legend()


def draw_roc(canvas: Canvas, fit: Fit) -> None:
    scored = _scored(fit, "roc")
    actual, predicted = scored.actual, scored.predicted
    if actual.min() == actual.max():
        raise Refusal(
            "no_sample",
            f"A ROC curve needs both values of the target, and the {len(actual)} rows kept for it "
            "have only one. Ask for the calibration plot, or see `auc` among the metrics.",
        )
    _, ranks = np.unique(-predicted, return_inverse=True)  # Rows that tie make one step.
    false_rates, true_rates = _running_share(1 - actual, ranks), _running_share(actual, ranks)
    canvas.axes.plot(false_rates, true_rates, color=canvas.colours.main, lw=2, label="model")
    _draw_diagonal(canvas, "chance")
    note = scored.note
    if (auc := scored.metrics.get("auc")) is not None:
        note += f"; AUC {auc:.4g}"
    canvas.caption("ROC curve", note, "false positive rate", "true positive rate")
    canvas.legend()


def _running_share(counts: Floats, ranks: Ints) -> Floats:
    """Give 0, and then the share of the counts that lies at or before each rank."""
    shares: Floats = np.append(0, np.bincount(ranks, counts).cumsum()) / counts.sum()
    return shares


def _scored(fit: Fit, plot: str) -> ScoredRows:
    if fit.model.positive is None:
        raise Refusal(
            "wrong_plot",
            f"The {plot} plot is for loss=logistic, and this model has loss={fit.model.loss.name}. "
            "Ask for the predicted plot.",
        )
    return scored_rows(fit)


def _groups(predicted: Floats) -> Ints:
    """Number the rows' groups, which are of like size. Rows that tie stay together."""
    count = min(max(len(predicted) // _ROWS_IN_A_GROUP, 2), _MOST_GROUPS)
    rows_below = np.sort(predicted).searchsorted(predicted)
    return np.unique(rows_below * count // len(predicted), return_inverse=True)[1]


def _wilson_limits(shares: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    allowance = _Z * _Z / sizes
    centres = (shares + allowance / 2) / (1 + allowance)
    margins = np.sqrt(allowance * (shares * (1 - shares) + allowance / 4)) / (1 + allowance)
    return centres - margins, centres + margins


def _draw_diagonal(canvas: Canvas, label: str) -> None:
    canvas.axes.plot([0, 1], [0, 1], "--", color=canvas.colours.ink, lw=1.2, label=label)
    canvas.axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
