"""The third stage of a fit: descent to the models that are kept and scored."""

from dataclasses import dataclass

from fitline.fitting.problem import Problems
from fitline.fitting.select import Selection
from fitline.fitting.solve import Solution, solve
from fitline.fitting.summarise import SplitSummary
from fitline.limits import Meter
from fitline.model.report import Candidate
from fitline.passes.summary import Residual


@dataclass(frozen=True, eq=False)
class Solutions:
    sums: SplitSummary
    final: Solution
    without_holdout: Solution  # The same one, unless the final one is refitted on all rows.
    of_folds: dict[int, Residual]  # For each fold, that of the model which scores it.
    candidates: list[Candidate] | None

    @property
    def is_refitted(self) -> bool:
        return self.final is not self.without_holdout


def descend(sums: SplitSummary, selection: Selection, meter: Meter) -> Solutions:
    final = without_holdout = solve(selection.problem, selection.alpha, meter)
    options, degree = selection.problem.options, selection.problem.degree
    if options.refits and sums.holdout:
        all_rows = Problems(sums, sums.summary.total(sums.summary.parts), options)
        final = solve(all_rows.at(degree), selection.alpha, meter)
    return Solutions(sums, final, without_holdout, selection.fold_residuals, selection.candidates)
