"""The ways in which an append falls short of a refit, for want of the earlier rows."""

import math
from collections.abc import Iterator

from fitline.fitting.descend import Solutions
from fitline.fitting.scores import holdout_needs_rows
from fitline.fitting.split import test_share
from fitline.model.fit import Checkpoint
from fitline.model.report import Report
from fitline.options import FitOptions

_CV_LOST = (
    "Each fold of a smooth model is a fit of its own, which needs the earlier rows, so metrics.cv "
    "is null. Fit again on all the rows to get it."
)
_TEST_LOST = (
    "This smooth model was refitted on its held-out rows, and holding them out again needs the "
    "earlier rows, so all rows train and metrics.test is null."
)


def what_needs_old_rows(
    old_report: Report, old: Checkpoint, grown: Checkpoint, solutions: Solutions
) -> Iterator[str]:
    """Give a message for each thing that a refit would have, and this append lacks."""
    yield from _about_metrics(solutions)
    yield from _about_the_split(grown, solutions)
    yield from _about_scores_from_other_fits(old_report, grown.options)
    if grown.options.missing == "auto":
        yield from _about_missing_values(old, grown)


def _about_metrics(solutions: Solutions) -> Iterator[str]:
    response = solutions.sums.schema.response
    if response.is_target:
        yield "MAE needs the earlier rows, so it is null. POST them to /evaluate to get it."
    else:
        yield (
            "Metrics in the target's own units need the earlier rows, so they are null. "
            "POST them to /evaluate to get them."
        )
    if response.transform in ("log", "log1p"):
        yield (
            "The factor that turns predictions of the logarithm into means needs the earlier rows, "
            "so it was carried over and may be slightly off. The coefficients do not depend on it."
        )
    if solutions.final.problem.options.wants_robust_errors:
        yield "Robust and clustered errors need the earlier rows, so `inference` is null."


def _about_the_split(grown: Checkpoint, solutions: Solutions) -> Iterator[str]:
    holdout = solutions.sums.holdout
    if grown.loses_folds:
        yield (
            "Folds that are not shuffled need the earlier rows, so metrics.cv is null, and degree "
            "and alpha stay as they were."
        )
    if grown.loses_holdout:
        yield (
            "A holdout by order_by or cluster needs the earlier rows, so all rows train and "
            "metrics.test is null."
        )
    if grown.split_kind == "consecutive" and holdout:
        due, held = math.ceil(grown.summary.rows * test_share(grown.options)), holdout.extent.rows
        if due > held:
            yield (
                f"A refit would hold out the last {due} rows, but earlier rows cannot be parted "
                f"again: they all train, and the {held} new ones are held out."
            )
    if holdout_needs_rows(solutions):
        yield (
            "Some held-out rows lie outside the training range, which the sums do not describe. "
            "Scoring them needs the rows, so metrics.test is null. POST them to /evaluate."
        )


def _about_scores_from_other_fits(old_report: Report, options: FitOptions) -> Iterator[str]:
    """Name the scores that `smooth_fit.py` got from fits of their own.

    The checkpoint's `options` do not ask for those. So the version before shows them: it has the
    score or, if it was an append too, this warning.
    """
    metrics = old_report["metrics"]
    warned = {warning["message"] for warning in old_report["warnings"]}
    if options.folds == 1 and (metrics["cv"] or _CV_LOST in warned):
        yield _CV_LOST
    if not options.test_size and (metrics["test"] or _TEST_LOST in warned):
        yield _TEST_LOST


def _about_missing_values(old: Checkpoint, grown: Checkpoint) -> Iterator[str]:
    if grown.policy != old.policy and old.completeness.incomplete:
        yield (
            "Over a quarter of the rows are now incomplete, so the new ones were kept. A refit "
            f"would also keep the {old.completeness.incomplete} that were left out earlier."
        )
    elif grown.policy != grown.completeness.automatic_policy:
        yield "A refit would now leave out the incomplete rows. They stay in, as they did before."
