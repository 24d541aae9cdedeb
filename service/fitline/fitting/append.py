"""More rows for a fitted model, without the old ones."""

import math
from dataclasses import replace

import numpy as np

from fitline.design.reader import RowReader
from fitline.errors import Conflict, Notice
from fitline.fitting.train import Earlier, fit
from fitline.limits import Meter
from fitline.model.model import Model
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards


def append(
    model: Model, source: Shards, read_options: ReadOptions, meter: Meter, target: str | None = None
) -> Model:
    """The model that a fit on the old rows and then these would give."""
    summary, sample, options = model.summary, model.sample, model.options
    if summary is None:
        raise Conflict(
            "no_summary", "This model was imported without its summary of the rows. Fit it anew."
        )
    message = "MAE needs the earlier rows, so it is null. POST them to /evaluate to get it."
    notices = [Notice(code="needs_old_rows", message=message)]
    if not options.shuffle and (options.test_size or options.folds > 1):
        # Unshuffled parts would be cut at new places, and a summary cannot be cut.
        if options.folds > 1:
            chosen = {key: model.report["training"]["options"][key] for key in ("degree", "alpha")}
            options = options.model_copy(update={"cv": None, **chosen})
            message = (
                "Unshuffled folds need the earlier rows, so metrics.cv is null, and degree and "
                "alpha stay as they were. Fit with shuffle=true to keep cross-validating."
            )
            notices.append(Notice(code="needs_old_rows", message=message))
        summary = replace(summary, parts={0: summary.total(summary.parts)})
        sample = sample and replace(sample, held_out=np.zeros_like(sample.held_out))
    reader = RowReader(model.schema.with_target(target), options.missing, read_options)
    grown = fit(source, reader, options, meter, notices, Earlier(summary, sample))
    test, train = grown.report["metrics"]["test"], grown.report["metrics"]["train"]
    if not options.shuffle and test and train["rows"] == summary.rows:
        due = math.ceil(round((train["rows"] + test["rows"]) * options.test_size, 6))
        if due > test["rows"]:
            message = (
                f"A refit would hold out the last {due} rows, but earlier rows cannot be parted "
                f"again: they all train, and the {test['rows']} new ones are held out."
            )
            grown.report["warnings"].append(Notice(code="needs_old_rows", message=message))
    return grown
