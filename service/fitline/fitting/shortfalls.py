"""The ways in which an append falls short of a refit, for want of the earlier rows."""

import math
from collections.abc import Iterator

from fitline.fitting.descend import Solutions
from fitline.fitting.scores import holdout_needs_rows
from fitline.fitting.split import test_share
from fitline.model.fit import Checkpoint


def what_needs_old_rows(old: Checkpoint, grown: Checkpoint, solutions: Solutions) -> Iterator[str]:
    yield from _about_figures(solutions)
    yield from _about_the_split(grown, solutions)
    if grown.options.missing == "auto":
        yield from _about_missing_values(old, grown)


def _about_figures(solutions: Solutions) -> Iterator[str]:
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
            "The coefficients are those of a refit. The factor that turns their predictions into "
            "means needs the earlier rows, so it was carried over and may be slightly off."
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


def _about_missing_values(old: Checkpoint, grown: Checkpoint) -> Iterator[str]:
    if grown.policy != old.policy and old.completeness.incomplete:
        yield (
            "Over a quarter of the rows are now incomplete, so the new ones were kept. A refit "
            f"would also keep the {old.completeness.incomplete} that were left out earlier."
        )
    elif grown.policy != grown.completeness.automatic_policy:
        yield "A refit would now leave out the incomplete rows. They stay in, as they did before."
