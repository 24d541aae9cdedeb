"""A fit from end to end."""

from contextlib import suppress
from functools import partial

from fitline.design.inspection import Plan, plan_from_all_rows, plan_from_first_rows
from fitline.design.specification import Specification
from fitline.errors import Misread
from fitline.fitting.descend import Solutions, descend
from fitline.fitting.estimate import build_model
from fitline.fitting.minimise import Minimiser
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.reporting import write_report
from fitline.fitting.review import review
from fitline.fitting.row_predictor import starting_rows
from fitline.fitting.select import select
from fitline.fitting.summarise import require_possible, summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.model.losses import LOSSES, SQUARED_ERROR
from fitline.options import FitOptions
from fitline.passes.sample import join_samples
from fitline.passes.source import Source
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards


def train(
    shards: Shards,
    options: FitOptions,
    read_options: ReadOptions | None = None,
    meter: Meter | None = None,
) -> Fit:
    """Settle how the table is read, and fit a model to its rows."""
    meter, read_options = meter or Meter(), read_options or ReadOptions()
    iterations = options.num_iterations
    meter.limits.enforce("max_iterations", iterations, "num_iterations", "Ask for fewer")
    # The first rows nearly always show what each column is, so that summarising can start while
    # the rest is still arriving. If any cell disagrees, all rows get their say.
    specification = Specification(options, meter.limits)
    with suppress(Misread):
        return _fit(shards, plan_from_first_rows(shards, specification, read_options), meter)
    return _fit(shards, plan_from_all_rows(shards, specification, read_options), meter)


@refusing_overflow()
def _fit(shards: Shards, plan: Plan, meter: Meter) -> Fit:
    source, options, loss = Source(shards, plan.reader), plan.options, LOSSES[plan.loss]
    to_starting_rows = partial(starting_rows, plan.reader.schema.response, loss)
    sums = summarise(source, plan.shape, options, meter, to_starting_rows)
    require_possible(sums, options)
    if loss is not SQUARED_ERROR:
        source.keep_in_memory(meter)
    minimiser = Minimiser(sums, meter, loss, source)
    solutions = descend(minimiser, select(minimiser, options))
    reviewed = review(source, solutions, meter)
    model = build_model(sums.schema, solutions.final, reviewed)
    notices = [*source.reader.notices, *source.missing.notices(source.policy)]
    report = write_report(solutions, reviewed, model, notices)
    return Fit(model, report, join_samples(reviewed.samples), _checkpoint(source, plan, solutions))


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
