"""The third stage of a fit: descent to the models that are kept and scored."""

from dataclasses import dataclass

from fitline.fitting.minimise import Minimiser
from fitline.fitting.problems import Problems
from fitline.fitting.select import Fitted, Selection
from fitline.fitting.solution import Solution
from fitline.fitting.summarise import SplitSummary
from fitline.model.report import Candidate


@dataclass(frozen=True, eq=False)
class Solutions:
    sums: SplitSummary
    final: Solution
    without_holdout: Solution  # The same one, unless the final one is refitted on all rows.
    of_folds: dict[int, Fitted]  # For each fold, the model which scores it.
    candidates: list[Candidate] | None

    @property
    def is_refitted(self) -> bool:
        return self.final is not self.without_holdout


def descend(minimiser: Minimiser, selection: Selection) -> Solutions:
    sums, alpha = minimiser.sums, selection.alpha
    final = without_holdout = minimiser.solve(selection.problem, sums.training_parts, alpha)
    options, degree = selection.problem.options, selection.problem.degree
    if options.refits and sums.holdout:
        all_rows = Problems(sums, sums.summary.total(sums.summary.parts), options)
        final = minimiser.solve(all_rows.at(degree), list(sums.summary.parts), alpha)
    return Solutions(sums, final, without_holdout, selection.of_folds, selection.candidates)
