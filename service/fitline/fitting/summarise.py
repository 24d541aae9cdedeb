"""The first stage of a fit: the rows become sums."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fitline.design.missing import Policy
from fitline.design.polynomial import Polynomial
from fitline.design.rows import Rows
from fitline.design.schema import Schema
from fitline.errors import Refusal
from fitline.limits import Meter
from fitline.model.fit import Checkpoint
from fitline.options import FitOptions
from fitline.passes.frame import Frame
from fitline.passes.source import Source
from fitline.passes.splits import Split
from fitline.passes.summary import Part, Summary
from fitline.passes.summary_pass import SummaryPass


@dataclass(frozen=True, eq=False)
class Sums:
    """A summary, with the role of each of its parts. The later stages need no more of the rows."""

    summary: Summary
    split: Split
    policy: Policy  # What was done with incomplete rows.

    @property
    def frame(self) -> Frame:
        return self.summary.frame

    @property
    def folds(self) -> list[int]:
        """The numbers of the parts that train. Without cross-validation there is one."""
        return sorted(self.summary.parts.keys() - {self.split.holdout})

    @cached_property
    def training(self) -> Part:
        if not self.folds:
            raise Refusal(
                "no_rows",
                f"test_size {float(self.split.test_size):g} holds out all {self.summary.rows} "
                "rows. Lower it or send more.",
            )
        return self.summary.total(self.folds)

    @cached_property
    def holdout(self) -> Part | None:
        number = self.split.holdout
        return self.summary.total([number]) if number in self.summary.parts else None


def summarise(
    source: Source,
    options: FitOptions,
    meter: Meter,
    reweight: Callable[[Rows], Rows] | None = None,
    earlier: Checkpoint | None = None,
) -> Sums:
    """Sum the source's rows. With `earlier`, they are to be appended to that fit's."""
    schema = source.reader.schema
    polynomial = earlier.summary.frame.polynomial if earlier else _polynomial(schema, options)
    steps = options.num_iterations if options.method == "gd" and options.degree != "auto" else 0

    def run() -> tuple[Summary | None, Split]:
        split = Split.of(source, options)
        task = SummaryPass(schema.features, polynomial, split, meter, steps, reweight)
        return source.run(task), split

    summary, split = run()
    if options.missing == "auto" and source.policy == "drop":
        completeness = source.completeness()
        if earlier:
            completeness += earlier.completeness
        if completeness.automatic_policy != "drop":
            source.change_policy(completeness.automatic_policy)
            summary, split = run()
    if summary is None:
        reasons = [notice["message"] for notice in source.missing.notices(source.policy)]
        why = " ".join(reasons) or "Every weight is 0."
        raise Refusal("no_rows", f"No row is left to fit. {why}")
    return Sums(summary, split, source.policy)


def _polynomial(schema: Schema, options: FitOptions) -> Polynomial:
    """The one that was asked for or, for degree=auto, the highest that is worth trying."""
    if options.degree != "auto":
        return Polynomial(options.degree, options.interactions)
    numbers = sum(column.kind != "category" for column in schema.features)
    for degree in range(10, 1, -1):
        polynomial = Polynomial(degree, options.interactions)
        if polynomial.count(numbers) <= (500 if degree <= 3 else 100):
            return polynomial
    return Polynomial(1, options.interactions)
