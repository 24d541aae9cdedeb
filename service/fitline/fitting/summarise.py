"""The first stage of a fit: the rows become sums."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from fitline.design.expression import IsLevel, inputs_of
from fitline.design.missing import Completeness, Policy
from fitline.design.rows import Rows
from fitline.design.schema import Schema
from fitline.design.shape import Shape
from fitline.errors import Refusal, listing, quote, suggestion
from fitline.fitting.split import choose_split
from fitline.limits import Meter
from fitline.options import FitOptions
from fitline.passes.frame import Frame
from fitline.passes.source import Source
from fitline.passes.splits import Split
from fitline.passes.summary import Part, Summary
from fitline.passes.summary_pass import MOST_DENSE_LEVELS, OtherCategory, SummaryPass
from fitline.tables.cells.columns import Column
from fitline.tables.cells.levels import LevelIndex


@dataclass(frozen=True, eq=False)
class SplitSummary:
    """A summary, with the role of each of its parts. The later stages need no more of the rows."""

    schema: Schema
    summary: Summary
    split: Split
    policy: Policy  # What was done with incomplete rows.

    @property
    def frame(self) -> Frame:
        return self.summary.frame

    @property
    def training_parts(self) -> list[int]:
        return sorted(self.summary.parts.keys() - {self.split.holdout})

    @cached_property
    def folds(self) -> dict[int, list[int]]:
        """Each part that cross-validation scores, with the parts that train its model."""
        return self.split.validation(self.training_parts)

    @cached_property
    def training(self) -> Part:
        if not self.training_parts:
            raise no_training_rows(self.summary.rows)
        return self.summary.total(self.training_parts)

    @cached_property
    def holdout(self) -> Part | None:
        number = self.split.holdout
        return self.summary.total([number]) if number in self.summary.parts else None


def summarise(
    source: Source,
    shape: Shape,
    options: FitOptions,
    meter: Meter,
    to_working_rows: Callable[[Rows], Rows],
    earlier: Completeness | None = None,
    absorbed: int | None = None,
    split: Split | None = None,
) -> SplitSummary:
    """Sum the source's rows. `earlier` and `absorbed` are of a fit that they are appended to."""
    schema = source.reader.schema
    steps = options.num_iterations if options.method == "gd" and options.degree != "auto" else 0
    split = split or choose_split(source, options)
    task = SummaryPass(
        schema.variable_columns, shape, split, meter, steps, to_working_rows, absorbed
    )
    summary = _run(source, task)
    if options.missing == "auto" and source.policy == "drop":
        policy = (source.completeness() + (earlier or Completeness())).automatic_policy
        if policy != "drop":
            source.change_policy(policy)
            split = choose_split(source, options)
            summary = _run(source, replace(task, split=split))
    if summary is None:
        raise no_rows(source)
    return SplitSummary(schema, summary, split, source.policy)


def settle_policy(source: Source, options: FitOptions) -> None:
    """Settle missing=auto before the rows are summed. The search keeps every row."""
    if options.missing == "auto":
        policy = "indicator" if options.searches else source.completeness().automatic_policy
        if policy != source.policy:
            source.change_policy(policy)


def no_rows(source: Source) -> Refusal:
    reasons = [notice["message"] for notice in source.missing.notices(source.policy)]
    why = " ".join(reasons) or "Every weight is 0."
    return Refusal("no_rows", f"No row is left to fit. {why}")


def no_training_rows(rows: int) -> Refusal:
    return Refusal("no_rows", f"test_size holds out all {rows} rows. Lower it or send more.")


def _run(source: Source, task: SummaryPass) -> Summary | None:
    try:
        return source.run(task)
    except OtherCategory as other:
        return source.run(replace(task, absorbed=other.facts["variable"]))


def require_possible(sums: SplitSummary, options: FitOptions) -> None:
    """Refuse what only the rows could show to be impossible."""
    for variable, category in sums.frame.design.categories.items():
        column = sums.schema.variable_columns[variable]
        if column.reference is not None:
            _require_level(column.reference, category.levels, column)
    for computed in sums.schema.computed:
        for used in inputs_of(computed.expression):
            if isinstance(used, IsLevel):
                levels = sums.frame.levels[used.feature]
                _require_level(used.level, levels, sums.schema.features[used.feature])
    if sums.frame.absorbed is not None and (options.method == "gd" or not options.fit_intercept):
        name = sums.schema.variable_columns[sums.frame.absorbed].name
        raise Refusal(
            "invalid_option",
            f"{quote(name)} has over {MOST_DENSE_LEVELS} levels. Such a category needs an "
            "intercept, and the optimizer auto.",
        )


def _require_level(level: str, levels: tuple[str, ...], column: Column) -> None:
    if LevelIndex(levels, column.level_case).position(level) is None:
        raise Refusal(
            "unknown_level",
            f"The formula names the level {quote(level)} of {quote(column.name)}, which no row has."
            f"{suggestion(level, levels[:1000])} The levels are {listing(levels)}.",
            {"option": "formula", "column": column.name},
        )
