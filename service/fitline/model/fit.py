"""All that is kept of a fit, in three parts: what predicts, what reports and what appends."""

from dataclasses import dataclass

from fitline.design.missing import Completeness, Policy
from fitline.model.model import Model
from fitline.model.profile import Profile
from fitline.model.report import Report
from fitline.options import FitOptions
from fitline.passes.sample import Sample
from fitline.passes.splits import SplitKind
from fitline.passes.summary import Summary
from fitline.tables.cells.columns import Column
from fitline.tables.names import match_key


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
    profile: Profile | None = None

    def moves_on(self, column: Column) -> bool:
        """Whether later rows are bound to have later values, as of a date or of `order_by`."""
        order_by = self.report["training"]["options"].get("order_by")
        is_order = order_by is not None and match_key(order_by) == match_key(column.name)
        return is_order or column.kind == "date"

    @property
    def matrix_bytes(self) -> int:
        """The size of the matrices, which is nearly all of a large fit's."""
        covariance = self.model.estimate.covariance
        size = covariance.size if covariance else 0
        if summary := self.checkpoint and self.checkpoint.summary:
            size += summary.group_bytes
            size += sum(2 * part.gram.hi.nbytes for part in summary.parts.values())
        return size
