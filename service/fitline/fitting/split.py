"""The split that a fit's options ask for."""

import math
from fractions import Fraction

import numpy as np

from fitline.arrays import Floats
from fitline.design.schema import Schema
from fitline.errors import Refusal
from fitline.options import FitOptions
from fitline.passes.source import Source
from fitline.passes.splits import Clustered, Consecutive, Dated, Ordered, Shuffled, Split
from fitline.passes.tallies import ClusterPass, OrderPass


def choose_split(source: Source, options: FitOptions) -> Split:
    """Any but a shuffled split takes a pass over the rows."""
    schema, folds = source.reader.schema, options.folds
    if not options.test_size and folds == 1:
        return Split()
    if schema.order and schema.cluster:
        raise Refusal(
            "invalid_option",
            "A split cannot both hold out the latest rows and keep each cluster whole. Leave out "
            "order_by or cluster; or keep both, with no test_size, cv or auto.",
        )
    if schema.order:
        return _ordered(source, options)
    if schema.cluster:
        return _clustered(source, options)
    if not options.shuffle:
        return _consecutive(source, options)
    if options.tunes and (dated := _dated(source, options)):
        return dated
    return Split("shuffled", folds, Shuffled(test_share(options), folds, options.seed))


def test_share(options: FitOptions) -> Fraction:
    """The fraction that `test_size` stands for: a tenth of 30 rows is 3, not a hair more."""
    return Fraction(options.test_size).limit_denominator(10**6)


def first_date(schema: Schema) -> int | None:
    """The first feature that is a date."""
    return next((at for at, column in enumerate(schema.features) if column.kind == "date"), None)


def _consecutive(source: Source, options: FitOptions) -> Split:
    rows = source.earlier_rows + source.count_rows()
    training_rows = max(rows - math.ceil(rows * test_share(options)), source.earlier_rows)
    sizes = np.full(options.folds, training_rows // options.folds)
    sizes[: training_rows % options.folds] += 1
    return Split("consecutive", options.folds, Consecutive(sizes.cumsum()))


def _ordered(source: Source, options: FitOptions) -> Split:
    """Rows that tie stay together, in the later part."""
    values = _sorted(source.run(OrderPass()))
    held_out = math.ceil(len(values) * test_share(options))
    end = values[-held_out] if held_out else np.inf
    ends = _forward_ends(values[values < end], options.folds, end)
    return Split("ordered", len(ends), Ordered(ends))


def _dated(source: Source, options: FitOptions) -> Split | None:
    """Folds that go forward along a date, if there is one with enough different values."""
    if (variable := first_date(source.reader.schema)) is None:
        return None
    dates = _sorted(source.run(OrderPass(variable)))
    ends = _forward_ends(dates, options.folds, np.inf)
    if len(set(ends.tolist()) - set(dates[:1].tolist())) <= options.folds:
        return None
    holding_out = Shuffled(test_share(options), 1, options.seed)
    return Split("dated", len(ends), Dated(variable, ends, holding_out))


def _sorted(blocks: list[Floats]) -> Floats:
    return np.sort(np.concatenate([np.empty(0), *blocks]))


def _forward_ends(values: Floats, folds: int, end: float) -> Floats:
    """Where sorted values are cut into a first part, which only trains, and that many folds."""
    size = len(values) // (folds + 1)
    if folds == 1 or not size:
        return np.array([end])
    return np.append(values[len(values) - size * np.arange(folds, 0, -1)], end)


def _clustered(source: Source, options: FitOptions) -> Split:
    """Shuffle the clusters, hold out that share of them, and deal the others to the folds."""
    assert source.reader.schema.cluster is not None
    case = source.reader.schema.cluster.level_case
    keys = sorted(source.run(ClusterPass(case)))
    parts = np.arange(len(keys)) % options.folds
    parts[len(keys) - math.ceil(len(keys) * test_share(options)) :] = options.folds
    np.random.default_rng(options.seed).shuffle(parts)
    return Split(
        "clustered", options.folds, Clustered(dict(zip(keys, parts.tolist(), strict=True)), case)
    )
