"""More rows for a fitted model, without the old ones.

The new rows are read once, into a summary. That can be merged with any version of the model, so
an append that loses a race for a name need not read them again.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitline.design.missing import Completeness, Policy
from fitline.design.reader import RowReader
from fitline.design.schema import Schema
from fitline.errors import Conflict, Notice, Refusal
from fitline.fitting.estimate import build_model
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.problem import Problems
from fitline.fitting.reporting import write_report
from fitline.fitting.scores import holdout_needs_rows, score
from fitline.fitting.select import Selection, select
from fitline.fitting.solve import solve
from fitline.fitting.summarise import Sums, summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.options import FitOptions
from fitline.passes.residuals import Residuals
from fitline.passes.sample import Sample, SamplePass, join_samples, pick_rows, sample_size
from fitline.passes.source import Source
from fitline.passes.summary import Summary
from fitline.passes.summary_pass import SummaryPass
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards


@dataclass(frozen=True, eq=False)
class NewRows:
    """All that an append needs of its rows, and the schema and options that they were read for."""

    schema: Schema
    options: FitOptions
    sums: Sums
    completeness: Completeness
    samples: list[Sample]
    notices: list[Notice]

    def suit(self, fit: Fit) -> bool:
        """False if `fit` is another kind of model, for which the rows must be read again."""
        return (self.schema, self.options) == (fit.model.schema, _checkpoint_of(fit).options)


@refusing_overflow()
def read_new_rows(
    fit: Fit, shards: Shards, read_options: ReadOptions, meter: Meter, target: str | None = None
) -> NewRows:
    """`target` is what these rows call the model's target, if not what it was called at fit."""
    schema, checkpoint = fit.model.schema, _checkpoint_of(fit)
    options, old_rows = checkpoint.options, checkpoint.summary.rows
    _require_weights(schema, shards)
    reader = RowReader(schema.with_target(target), checkpoint.policy, read_options)
    source = Source(shards, reader, old_rows)
    sums = summarise(source, _options_now(fit), meter, earlier=checkpoint)
    size = sample_size(len(schema.features), options)
    picked = pick_rows(old_rows + sums.summary.rows, size, options.seed)
    samples = source.run(SamplePass(picked, sums.split))
    notices = source.missing.notices(source.policy)
    return NewRows(schema, options, sums, source.completeness(), samples, notices)


@refusing_overflow()
def append(fit: Fit, new: NewRows, meter: Meter) -> Fit:
    """The fit that the old rows and then the new ones would give."""
    checkpoint, options = _checkpoint_of(fit), new.options
    summary, sample = checkpoint.summary, fit.sample
    if _is_cut_in_order(options):
        # The cuts would fall in new places, and a summary cannot be cut. So all of it trains.
        summary = Summary(summary.frame, {0: summary.total(summary.parts)})
        sample = sample and replace(sample, held_out=np.zeros(len(sample), bool))
    merging = SummaryPass(new.schema.features, summary.frame.polynomial, new.sums.split, meter)
    merged = merging.merge(summary, new.sums.summary)
    assert merged is not None
    policy: Policy = "indicator" if new.sums.policy == "indicator" else checkpoint.policy
    sums = Sums(merged, new.sums.split, policy)

    selection = _select_again(fit, sums, meter)
    solution = solve(selection.problem, selection.alpha, meter)
    model = build_model(new.schema, solution, fit.model.loss)
    metrics = score(sums, selection, solution, model, Residuals())
    grown = Checkpoint(options, merged, policy, checkpoint.completeness + new.completeness)
    shortfalls = _shortfalls(checkpoint, grown, sums, holdout_needs_rows(sums, solution))
    notices = [Notice(code="needs_old_rows", message=message) for message in shortfalls]
    report = write_report(sums, selection, solution, model, metrics, notices + new.notices)
    room = sample_size(len(model.names), options) - sum(map(len, new.samples))
    samples = [_thinned(sample, room), *new.samples] if sample else new.samples
    return Fit(model, report, join_samples(samples, merged.frame.design), grown)


def _checkpoint_of(fit: Fit) -> Checkpoint:
    if fit.checkpoint is None:
        raise Conflict(
            "no_summary", "This model was imported without its summary of the rows. Fit it anew."
        )
    return fit.checkpoint


def _require_weights(schema: Schema, shards: Shards) -> None:
    """A table that lacks the column of weights is refused as it is read. Arrays name no columns."""
    labels = shards.head().labels
    if schema.weight and labels and "sample_weight" not in labels:
        raise Refusal(
            "missing_weights",
            "The model was fitted with weights, so the new rows need them too. Send "
            "`sample_weight` beside X and y, on the scale of the earlier weights.",
        )


def _is_cut_in_order(options: FitOptions) -> bool:
    return not options.shuffle and (options.test_size > 0 or options.folds > 1)


def _loses_folds(options: FitOptions) -> bool:
    return not options.shuffle and options.folds > 1


def _options_now(fit: Fit) -> FitOptions:
    """The options of the fit, with the earlier choices in place of folds that it cannot have."""
    options = _checkpoint_of(fit).options
    if not _loses_folds(options):
        return options
    chosen = fit.report["training"]["options"]
    return options.model_copy(
        update={"cv": None, "degree": chosen["degree"], "alpha": chosen["alpha"]}
    )


def _select_again(fit: Fit, sums: Sums, meter: Meter) -> Selection:
    options = _checkpoint_of(fit).options
    if not _loses_folds(options):
        return select(sums, options, meter)
    chosen = fit.report["training"]["options"]
    return Selection(Problems(sums, sums.training, options).at(chosen["degree"]), chosen["alpha"])


def _thinned(sample: Sample, size: int) -> Sample:
    kept = np.linspace(0, len(sample), min(size, len(sample)), endpoint=False)
    return sample[kept.astype(np.intp)]


def _shortfalls(
    old: Checkpoint, grown: Checkpoint, sums: Sums, holdout_is_unscored: bool
) -> Iterator[str]:
    """Each way in which the result is not what a refit would give."""
    options = grown.options
    yield "MAE needs the earlier rows, so it is null. POST them to /evaluate to get it."
    if _loses_folds(options):
        yield (
            "Unshuffled folds need the earlier rows, so metrics.cv is null, and degree and alpha "
            "stay as they were. Fit with shuffle=true to keep cross-validating."
        )
    if not options.shuffle and sums.holdout:
        due, held = math.ceil(grown.summary.rows * sums.split.test_size), sums.holdout.extent.rows
        if due > held:
            yield (
                f"A refit would hold out the last {due} rows, but earlier rows cannot be parted "
                f"again: they all train, and the {held} new ones are held out."
            )
    if holdout_is_unscored:
        yield (
            "Some held-out rows lie outside the training range, where the curve goes on straight. "
            "Scoring them needs the rows, so metrics.test is null. POST them to /evaluate."
        )
    if options.missing != "auto":
        return
    if grown.policy != old.policy and old.completeness.incomplete:
        yield (
            "Over a quarter of the rows are now incomplete, so the new ones were kept. A refit "
            f"would also keep the {old.completeness.incomplete} that were left out earlier."
        )
    elif grown.policy != grown.completeness.automatic_policy:
        yield "A refit would now leave out the incomplete rows. They stay in, as they did before."
