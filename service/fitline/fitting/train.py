"""A fit from end to end: survey, summarise, choose, descend, review, report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.inspection import reader_from_all_rows, reader_from_first_rows
from fitline.design.reader import RowReader
from fitline.errors import Misread, Notice, Refusal
from fitline.fitting.assembly import Fit, assemble
from fitline.fitting.problem import Problem, overflow
from fitline.fitting.select import select
from fitline.fitting.solve import solve
from fitline.limits import Meter
from fitline.model.model import Model, Sample
from fitline.options import FitOptions
from fitline.passes import source as passes
from fitline.passes.source import Review
from fitline.passes.splits import Split
from fitline.passes.summariser import Summariser
from fitline.passes.summary import Summary
from fitline.tables.options import ReadOptions
from fitline.tables.shards import Shards


def train(
    source: Shards,
    options: FitOptions,
    read_options: ReadOptions | None = None,
    meter: Meter | None = None,
) -> Model:
    meter, read_options = meter or Meter(), read_options or ReadOptions()
    meter.limits.enforce(
        "max_iterations", options.num_iterations, "num_iterations", "Ask for fewer"
    )
    # The first rows nearly always show what each column is, so that summarising can start while
    # the rest is still arriving. If any cell disagrees, all rows get their say.
    with suppress(Misread):
        reader = reader_from_first_rows(source, options, read_options, options.missing)
        return fit(source, reader, options, meter, [])
    reader = reader_from_all_rows(source, options, read_options, options.missing)
    return fit(source, reader, options, meter, [])


@dataclass(frozen=True, slots=True)
class Earlier:
    """What is left of the rows that a model was fitted on."""

    summary: Summary
    sample: Sample | None


@contextmanager
def _within_doubles() -> Iterator[None]:
    """Results are checked, not operations; only overflow makes a decomposition fail."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (np.linalg.LinAlgError, OverflowError):
        raise overflow() from None


@_within_doubles()
def fit(
    source: Shards,
    reader: RowReader,
    options: FitOptions,
    meter: Meter,
    notices: list[Notice],
    earlier: Earlier | None = None,
) -> Model:
    settled = earlier.summary.rows if earlier else 0
    starts = [settled] * (len(source) + 1)
    if (options.test_size or options.folds > 1) and (len(source) > 1 or not options.shuffle):
        starts = list(accumulate(source.map(partial(passes.count, reader)), initial=settled))
    split = Split.of(options, starts[-1], settled)

    names = tuple(column.name for column in reader.schema.features)
    degree = None if options.degree == "auto" else options.degree
    degree = earlier.summary.design.degree if earlier else degree
    steps = options.num_iterations * (options.method == "gd")
    summariser = Summariser(names, degree, options.interactions, options.folds, steps, meter)
    shards = source.map(partial(passes.summarise, reader, summariser, split, starts))
    dropped = reduce(add, (gaps for _, gaps in shards)).notices(options.missing)
    found = [summary for summary, _ in shards if summary]
    if not found:
        why = " ".join(notice["message"] for notice in dropped) or "Every weight is 0."
        raise Refusal("no_rows", f"No row is left to fit. {why}")
    summary = reduce(summariser.merge, [earlier.summary, *found] if earlier else found)

    training = summary.total(_training_parts(summary, options))
    selection = select(summary, training, options, meter)
    problem = Problem(summary, training, selection.degree, options)
    solution = solve(problem, selection.alpha, meter)
    misfit = problem.misfit(solution.u)

    starts = list(accumulate((part.rows if part else 0 for part, _ in shards), initial=settled))
    folds = [
        selection.misfits.get(fold, misfit) for fold in range(options.folds) if selection.misfits
    ]
    misfits = np.array([each.hi for each in (misfit, *folds)]).T
    sampled = _sampled(summary.rows, len(names), options)
    review = Review(reader, replace(summary, parts={}), split, starts, misfits, sampled)
    reviews = source.map(review)
    errors: Floats | None = None if earlier else reduce(add, (sums for sums, _ in reviews))
    samples = [sample for _, some in reviews for sample in some]
    if earlier and earlier.sample:
        samples.insert(0, _thinned(earlier.sample, summary, int(sampled.searchsorted(settled))))
    sample, notices = _joined(samples), [*reader.notices, *notices, *dropped]
    return assemble(
        Fit(reader.schema, problem, selection, solution, misfit, errors, sample, notices)
    )


def _training_parts(summary: Summary, options: FitOptions) -> list[int]:
    parts = sorted(number for number in summary.parts if number < options.folds)
    if not parts:
        raise Refusal(
            "no_rows",
            f"test_size {options.test_size:g} holds out all {summary.rows} rows. "
            "Lower it or send more.",
        )
    if options.folds > 1 and len(parts) < (options.cv or 2):
        raise Refusal(
            "too_few_rows",
            f"Cross-validation needs a training row for each of {options.cv or 2} folds but has "
            f"{len(parts)}. Send more rows, lower cv, or give degree and alpha as numbers.",
        )
    return parts


def _sampled(rows: int, features: int, options: FitOptions) -> Ints:
    size = min(max(10_000 // features, 200), 500) * options.keep_sample
    if rows <= size or not size:
        return np.arange(min(rows, size))
    return np.sort(np.random.default_rng(options.seed).choice(rows, size, replace=False))


def _thinned(sample: Sample, summary: Summary, size: int) -> Sample:
    kept = np.linspace(0, len(sample.y), min(size, len(sample.y)), endpoint=False).astype(np.intp)
    x = summary.design.recode(sample.x[kept], sample.levels)
    return Sample(x, summary.design.levels, sample.y[kept], sample.held_out[kept])


def _joined(samples: list[Sample]) -> Sample | None:
    if len(samples) < 2:
        return next(iter(samples), None)
    x, y, held_out = zip(
        *((sample.x, sample.y, sample.held_out) for sample in samples), strict=True
    )
    return Sample(np.concatenate(x), samples[0].levels, np.concatenate(y), np.concatenate(held_out))
