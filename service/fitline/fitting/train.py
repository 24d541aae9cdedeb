"""A fit from end to end."""

import math
from contextlib import suppress
from functools import partial

from fitline.design.inspection import Plan, plan_from_all_rows, plan_from_first_rows
from fitline.design.specification import Specification
from fitline.errors import Misread
from fitline.fitting.descend import Solutions, descend
from fitline.fitting.estimate import build_model
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.reporting import write_report
from fitline.fitting.review import review
from fitline.fitting.row_predictor import RowPredictor, working_rows
from fitline.fitting.select import select
from fitline.fitting.summarise import require_possible, summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.model.losses import SQUARED_ERROR, Loss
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
    loss: Loss = SQUARED_ERROR,
) -> Fit:
    """Settle how the table is read, and fit a model to its rows."""
    meter, read_options = meter or Meter(), read_options or ReadOptions()
    iterations = options.num_iterations
    meter.limits.enforce("max_iterations", iterations, "num_iterations", "Ask for fewer")
    # The first rows nearly always show what each column is, so that summarising can start while
    # the rest is still arriving. If any cell disagrees, all rows get their say.
    specification = Specification(options, meter.limits)
    with suppress(Misread):
        return _fit(shards, plan_from_first_rows(shards, specification, read_options), loss, meter)
    return _fit(shards, plan_from_all_rows(shards, specification, read_options), loss, meter)


@refusing_overflow()
def _fit(shards: Shards, plan: Plan, loss: Loss, meter: Meter) -> Fit:
    source = Source(shards, plan.reader)
    solutions = _minimise(source, plan, loss, meter)
    reviewed = review(source, solutions, loss, meter)
    sums = solutions.sums
    model = build_model(sums.schema, solutions.final, reviewed, loss)
    notices = [*source.reader.notices, *source.missing.notices(source.policy)]
    report = write_report(solutions, reviewed, model, notices)
    checkpoint = Checkpoint(
        plan.options,
        sums.summary,
        sums.split.kind,
        sums.split.holdout,
        sums.policy,
        source.completeness(),
        solutions.final.mse,
    )
    return Fit(model, report, join_samples(reviewed.samples), checkpoint)


def _minimise(source: Source, plan: Plan, loss: Loss, meter: Meter) -> Solutions:
    """Run least squares on the loss's working rows, until the result no longer changes."""
    options, response = plan.options, source.reader.schema.response
    so_far, last_cost = None, math.nan
    for passes in range(1, loss.max_passes + 1):
        sums = summarise(
            source, plan.shape, options, meter, partial(working_rows, response, loss, so_far)
        )
        require_possible(sums, options)
        selection = select(sums, options, meter)
        solutions = descend(sums, selection, meter)
        cost = solutions.final.descent.cost_history[-1]
        if passes == loss.max_passes or math.isclose(cost, last_cost, rel_tol=1e-10):
            break
        so_far, last_cost = RowPredictor.of(sums, solutions.final.residual, loss), cost
    return solutions
