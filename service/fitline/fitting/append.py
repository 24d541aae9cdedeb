"""More rows for a fitted model, without the old ones.

The new rows are read once, into a summary. That can be merged with any version of the model, so
an append that loses a race for a name need not read them again.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.design.missing import Completeness, Policy
from fitline.design.reader import RowReader
from fitline.design.schema import Schema
from fitline.design.shape import Shape
from fitline.errors import Conflict, Notice, Refusal
from fitline.fitting.descend import Solutions, descend
from fitline.fitting.estimate import build_model
from fitline.fitting.minimise import Minimiser
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.poor_fit import poor_fit
from fitline.fitting.problems import Problems
from fitline.fitting.reporting import write_report
from fitline.fitting.review import Review
from fitline.fitting.row_predictor import starting_rows
from fitline.fitting.select import Selection, select
from fitline.fitting.shortfalls import what_needs_old_rows
from fitline.fitting.solution import Solution
from fitline.fitting.summarise import SplitSummary, require_possible, summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.model.losses import SQUARED_ERROR
from fitline.model.model import Model
from fitline.model.profile import PROFILED_ROWS, Gaps, Profile, Profiled, appended_profile
from fitline.options import FitOptions
from fitline.passes.draw import DrawPass
from fitline.passes.residuals import ErrorsBySplit
from fitline.passes.sample import PickPass, Sample, SamplePass, join_samples, pick_rows, sample_size
from fitline.passes.source import Source, Together
from fitline.passes.splits import Split, SplitKind
from fitline.passes.summary import Summary
from fitline.passes.summary_pass import SummaryPass
from fitline.search.knots import with_trends_extended
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards


@dataclass(frozen=True, eq=False)
class NewRows:
    """All that an append needs of its rows, and the kind of fit that they were read for."""

    schema: Schema
    options: FitOptions
    split_kind: SplitKind
    old_shape: Shape
    sums: SplitSummary
    completeness: Completeness
    samples: list[Sample]
    profiled: Profiled
    notices: list[Notice]

    def suit(self, fit: Fit) -> bool:
        """Whether they can be appended to `fit`. For another kind of model, read them again."""
        checkpoint = _checkpoint_of(fit)
        kind = fit.model.schema, checkpoint.options, checkpoint.split_kind
        same_knots = self.old_shape == checkpoint.summary.frame.shape
        return same_knots and (self.schema, self.options, self.split_kind) == kind


@refusing_overflow()
def read_new_rows(
    fit: Fit, shards: Shards, read_options: ReadOptions, meter: Meter, target: str | None = None
) -> NewRows:
    """Read the rows to append. `target` is their name for the model's target, if it differs."""
    schema, checkpoint = fit.model.schema, _checkpoint_of(fit)
    options, old = checkpoint.options, checkpoint.summary
    _require_weights(schema, shards)
    reader = RowReader(schema.with_target(target), checkpoint.policy, read_options)
    reader.has_many_levels = old.frame.absorbed is not None
    source = Source(shards, reader, old.rows)
    to_working_rows = partial(starting_rows, schema.response, SQUARED_ERROR)
    shape, absorbed = old.frame.shape, old.frame.absorbed
    has_trends = any(knots.has_trend for smooth in shape.smooths for knots in smooth.knots)
    if has_trends and (draw := source.run(DrawPass(schema.variable_columns, Split(), meter))):
        shape = with_trends_extended(shape, draw)
    sums = summarise(
        source, shape, _options_now(fit), meter, to_working_rows, checkpoint.completeness, absorbed
    )
    features = len(schema.features)
    picked = pick_rows(old.rows + sums.summary.rows, sample_size(features, options), options.seed)
    profiled = old.rows + pick_rows(sums.summary.rows, PROFILED_ROWS, options.seed)
    picking = PickPass(profiled, sums.frame.design)
    samples, blocks = source.run(Together(SamplePass(picked, sums.split, features), picking))
    gaps = Gaps.of(source.missing, source.policy, sums.summary.rows)
    notices = source.missing.notices(source.policy, fit.model.features_in_curves)
    return NewRows(
        schema,
        options,
        checkpoint.split_kind,
        old.frame.shape,
        sums,
        source.completeness(),
        samples,
        Profiled(picking.joined(blocks), sums.summary.rows, gaps),
        notices,
    )


@refusing_overflow()
def append(fit: Fit, new: NewRows, meter: Meter) -> Fit:
    """Fit to the merged sums. Warnings say where that falls short of a refit on all rows."""
    old, split = _checkpoint_of(fit), new.sums.split
    frame = old.summary.frame
    merging = SummaryPass(
        new.schema.variable_columns, new.sums.frame.shape, split, meter, absorbed=frame.absorbed
    )
    merged = merging.merge(_with_parts_joined(old), new.sums.summary)
    assert merged is not None
    policy: Policy = "indicator" if new.sums.policy == "indicator" else old.policy
    sums = SplitSummary(new.schema, merged, split, policy)
    require_possible(sums, old.options)

    solutions = descend(Minimiser(sums, meter), _select_again(fit, sums, meter))
    review = Review(
        ErrorsBySplit(),
        _samples(fit, new, solutions),
        new.profiled.rows,
        _smearing(fit, solutions.final),
        None,
    )
    model = build_model(new.schema, solutions.final, review)
    model = replace(model, estimate=replace(model.estimate, spread=fit.model.estimate.spread))
    completeness = old.completeness + new.completeness
    grown = Checkpoint(
        old.options,
        merged,
        old.split_kind,
        split.holdout,
        policy,
        completeness,
        solutions.final.mse,
    )
    shortfalls = what_needs_old_rows(fit.report, old, grown, solutions)
    notices = [Notice(code="needs_old_rows", message=message) for message in shortfalls]
    notices += poor_fit(fit.model, old, new.profiled.rows)
    report = write_report(solutions, review, model, notices + new.notices)
    profile = _profile(fit, new, model, solutions.final)
    return Fit(model, report, join_samples(review.samples), grown, profile)


def _profile(fit: Fit, new: NewRows, model: Model, solution: Solution) -> Profile | None:
    if fit.profile is None:
        return None
    training_rows = solution.problem.part.extent.rows
    # The old rows cannot be scored again, so their errors are taken to grow as those of all do.
    old_mse = _checkpoint_of(fit).mse
    growth = math.sqrt(max(solution.mse / old_mse, 1)) if old_mse else math.inf
    return appended_profile(fit.profile, growth, model, training_rows, new.profiled)


def _checkpoint_of(fit: Fit) -> Checkpoint:
    if fit.model.loss is not SQUARED_ERROR:
        raise Conflict(
            "not_appendable",
            f"Rows cannot be added to a model with loss={fit.model.loss.name}: new coefficients "
            "would weigh each earlier row anew, and those rows are not kept. Fit again on all the "
            "rows, under the same name for the next version.",
        )
    if fit.checkpoint is None:
        raise Conflict(
            "no_summary", "This model was imported without its summary of the rows. Fit it anew."
        )
    return fit.checkpoint


def _require_weights(schema: Schema, shards: Shards) -> None:
    """Refuse arrays without weights for a weighted model. A table is refused as it is read."""
    labels = shards.head().labels
    if schema.weight and labels and "sample_weight" not in labels:
        raise Refusal(
            "missing_weights",
            "The model was fitted with weights, so the new rows need them too. Send "
            "`sample_weight` beside X and y, on the scale of the earlier weights.",
        )


def _options_now(fit: Fit) -> FitOptions:
    """The options of the fit, less the folds and the holdout that it can no longer have."""
    checkpoint, chosen = _checkpoint_of(fit), fit.report["training"]["options"]
    changes: dict[str, object] = {}
    if checkpoint.loses_folds:
        changes |= {"cv": None, "degree": chosen["degree"], "alpha": chosen["alpha"]}
    if checkpoint.loses_holdout:
        changes |= {"test_size": 0}
    return checkpoint.options.model_copy(update=changes)


def _with_parts_joined(checkpoint: Checkpoint) -> Summary:
    """The old summary in the parts that `_options_now` has. Parts can be joined, but not cut."""
    summary = checkpoint.summary
    if checkpoint.split_kind == "shuffled":
        return summary
    if checkpoint.split_kind != "dated" or checkpoint.holdout not in summary.parts:
        return Summary(summary.frame, {0: summary.total(summary.parts)})
    training = summary.total(summary.parts.keys() - {checkpoint.holdout})
    return Summary(summary.frame, {0: training, 1: summary.parts[checkpoint.holdout]})


def _select_again(fit: Fit, sums: SplitSummary, meter: Meter) -> Selection:
    checkpoint, chosen = _checkpoint_of(fit), fit.report["training"]["options"]
    if not checkpoint.loses_folds:
        return select(Minimiser(sums, meter), checkpoint.options)
    problems = Problems(sums, sums.training, checkpoint.options)
    return Selection(problems.at(chosen["degree"]), chosen["alpha"])


def _samples(fit: Fit, new: NewRows, solutions: Solutions) -> list[Sample]:
    """The new rows' samples, after as much of the old one as there is room for."""
    samples = new.samples
    if old := fit.sample:
        room = sample_size(len(new.schema.features), new.options) - sum(map(len, samples))
        kept = np.linspace(0, len(old), min(room, len(old)), endpoint=False).astype(np.intp)
        keeps_holdout = new.split_kind in ("shuffled", "dated")
        samples = [old[kept] if keeps_holdout else old[kept].all_trained(), *samples]
    return [each.all_trained() for each in samples] if solutions.is_refitted else samples


def _smearing(fit: Fit, solution: Solution) -> float:
    """Update the smearing. A logarithm's moves by as much as normal residuals would move it."""
    transform = fit.model.schema.response.transform
    if transform is None:
        return 0.0
    if transform == "sqrt":
        return solution.mse
    old_mse = _checkpoint_of(fit).mse
    return fit.model.estimate.smearing + (solution.mse - old_mse) / 2
