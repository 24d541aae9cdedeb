"""A fit from end to end."""

from contextlib import suppress

from fitline.design.inspection import Plan, plan_from_all_rows, plan_from_first_rows
from fitline.design.specification import Specification
from fitline.errors import Misread
from fitline.fitting.overflow import refusing_overflow
from fitline.fitting.smooth_fit import fit_smooth
from fitline.fitting.stages import finish, solve_plan
from fitline.limits import Meter
from fitline.model.fit import Fit
from fitline.options import FitOptions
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
    if plan.shape.smooths or plan.options.searches:
        return fit_smooth(shards, plan, meter)
    source = Source(shards, plan.reader)
    return finish(source, plan, solve_plan(source, plan, meter), meter)
