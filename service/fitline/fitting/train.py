"""A fit from end to end."""

import math
from contextlib import suppress
from functools import partial

from fitline.design.inspection import reader_from_all_rows, reader_from_first_rows
from fitline.design.missing import Policy
from fitline.design.rows import Rows
from fitline.errors import Misread
from fitline.fitting.estimate import build_model
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.reporting import write_report
from fitline.fitting.scores import residual_pass, score
from fitline.fitting.select import select
from fitline.fitting.solve import Solution, solve
from fitline.fitting.summarise import summarise
from fitline.limits import Meter
from fitline.model.fit import Checkpoint, Fit
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.model.model import Model
from fitline.options import FitOptions
from fitline.passes.sample import SamplePass, join_samples, pick_rows, sample_size
from fitline.passes.source import Source, Together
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
    # `summarise` makes missing=auto keep the incomplete rows if it finds too many.
    policy: Policy = "drop" if options.missing == "auto" else options.missing
    # The first rows nearly always show what each column is, so that summarising can start while
    # the rest is still arriving. If any cell disagrees, all rows get their say.
    with suppress(Misread):
        reader = reader_from_first_rows(shards, options, read_options, policy)
        return _fit(Source(shards, reader), options, loss, meter)
    reader = reader_from_all_rows(shards, options, read_options, policy)
    return _fit(Source(shards, reader), options, loss, meter)


@refusing_overflow()
def _fit(source: Source, options: FitOptions, loss: Loss, meter: Meter) -> Fit:
    model, previous = None, None
    for _ in range(loss.max_passes):
        sums = summarise(source, options, meter, partial(_working_rows, loss, model))
        selection = select(sums, options, meter)
        solution = solve(selection.problem, selection.alpha, meter)
        model = build_model(source.reader.schema, solution, loss)
        if previous and _has_settled(previous, solution):
            break
        previous = solution
    assert model is not None

    picked = pick_rows(sums.summary.rows, sample_size(len(model.names), options), options.seed)
    residuals, samples = source.run(
        Together(residual_pass(sums, selection, solution, model), SamplePass(picked, sums.split))
    )
    metrics = score(sums, selection, solution, model, residuals)
    notices = [*source.reader.notices, *source.missing.notices(source.policy)]
    return Fit(
        model,
        write_report(sums, selection, solution, model, metrics, notices),
        join_samples(samples, sums.summary.frame.design),
        Checkpoint(options, sums.summary, sums.policy, source.completeness()),
    )


def _working_rows(loss: Loss, model: Model | None, rows: Rows) -> Rows:
    """What least squares is to be run on, to improve on the model so far."""
    if model is None:
        return loss.working_rows(rows, None)
    return loss.working_rows(rows, model.linear_predictor(model.design.recode(rows.x, rows.levels)))


def _has_settled(previous: Solution, solution: Solution) -> bool:
    return math.isclose(
        previous.descent.cost_history[-1], solution.descent.cost_history[-1], rel_tol=1e-10
    )
