"""All that is kept of a fit, in three parts: what predicts, what reports and what appends."""

from dataclasses import dataclass

from fitline.design.missing import Completeness, Policy
from fitline.model.model import Model
from fitline.model.report import Report
from fitline.options import FitOptions
from fitline.passes.sample import Sample
from fitline.passes.splits import SplitKind
from fitline.passes.summary import Summary


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """What an append goes on from, in place of the rows."""

    options: FitOptions  # As asked for, so that each `auto` can choose again.
    summary: Summary
    split_kind: SplitKind
    holdout: int  # The number of that part.
    policy: Policy  # What was done with incomplete rows.
    completeness: Completeness
    mse: float  # Of what was fitted: the transformed target, less any offset.

    @property
    def loses_folds(self) -> bool:
        """Whether new rows would move old ones to other folds."""
        return self.split_kind != "shuffled" and self.options.folds > 1

    @property
    def loses_holdout(self) -> bool:
        return self.split_kind in ("ordered", "clustered") and self.options.test_size > 0


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    report: Report
    sample: Sample | None = None
    checkpoint: Checkpoint | None = None

    @property
    def matrix_bytes(self) -> int:
        """The size of the matrices, which is nearly all of a large fit's."""
        covariance = self.model.estimate.covariance
        size = covariance.size if covariance else 0
        if summary := self.checkpoint and self.checkpoint.summary:
            size += summary.group_bytes + sum(
                2 * part.gram.hi.nbytes for part in summary.parts.values()
            )
        return size
