"""The stages of a fit, once its columns and its terms are settled."""

from dataclasses import replace
from functools import partial

from fitline.design.inspection import Plan
from fitline.design.rows import Rows
from fitline.fitting.descend import Solutions, descend
from fitline.fitting.estimate import build_model
from fitline.fitting.minimise import Minimiser
from fitline.fitting.reporting import write_report
from fitline.fitting.review import review
from fitline.fitting.row_predictor import starting_rows
from fitline.fitting.scores import ScoredApart
from fitline.fitting.select import select
from fitline.fitting.spread import fit_spread
from fitline.fitting.summarise import require_possible, summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.model.losses import LOSSES, SQUARED_ERROR
from fitline.model.profile import Gaps, Profiled, profile_of
from fitline.passes.sample import join_samples
from fitline.passes.source import Source
from fitline.passes.splits import Split


def solve_plan(source: Source, plan: Plan, meter: Meter, split: Split | None = None) -> Solutions:
    """Summarise, select and descend. The split is by default the one that the options ask for."""
    options, loss = plan.options, LOSSES[plan.loss]
    to_starting_rows = partial(starting_rows, plan.reader.schema.response, loss)
    sums = summarise(source, plan.shape, options, meter, to_starting_rows, split=split)
    require_possible(sums, options)
    if loss is not SQUARED_ERROR:
        source.keep_in_memory(meter)
    minimiser = Minimiser(sums, meter, loss, source)
    return descend(minimiser, select(minimiser, options))


def finish(
    source: Source,
    plan: Plan,
    solutions: Solutions,
    meter: Meter,
    drawn: Rows | None = None,
    apart: ScoredApart | None = None,
) -> Fit:
    """Review, estimate and report. A smooth model has the last two arguments."""
    reviewed = review(source, solutions, meter)
    model = build_model(solutions.sums.schema, solutions.final, reviewed)
    if drawn and model.loss is SQUARED_ERROR:
        estimate = replace(model.estimate, spread=fit_spread(model, drawn, meter))
        model = replace(model, estimate=estimate)
    notices = [*source.reader.notices]
    notices += source.missing.notices(source.policy, model.features_in_curves)
    report = write_report(solutions, reviewed, model, notices, apart)
    rows, training_rows = solutions.sums.summary.rows, report["metrics"]["train"]["rows"]
    profiled = Profiled(reviewed.profiled, rows, Gaps.of(source.missing, source.policy, rows))
    profile = profile_of(model, training_rows, profiled)
    checkpoint = _checkpoint(source, plan, solutions)
    return Fit(model, report, join_samples(reviewed.samples), checkpoint, profile)


def _checkpoint(source: Source, plan: Plan, solutions: Solutions) -> Checkpoint | None:
    """Only for squared error can a summary stand in for the rows at any coefficients."""
    if solutions.final.loss is not SQUARED_ERROR:
        return None
    sums = solutions.sums
    return Checkpoint(
        plan.options,
        sums.summary,
        sums.split.kind,
        sums.split.holdout,
        sums.policy,
        source.completeness(),
        solutions.final.mse,
    )
