"""All that is kept of a fit, in three parts: what predicts, what reports and what appends."""

from dataclasses import dataclass

from fitline.design.missing import Completeness, Policy
from fitline.model.model import Model
from fitline.model.report import Report
from fitline.options import FitOptions
from fitline.passes.sample import Sample
from fitline.passes.summary import Summary


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """What an append goes on from, in place of the rows."""

    options: FitOptions  # As asked for, so that each `auto` can choose again.
    summary: Summary
    policy: Policy  # What was done with incomplete rows.
    completeness: Completeness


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
        parts = self.checkpoint.summary.parts.values() if self.checkpoint else ()
        return sum(2 * part.gram.hi.nbytes for part in parts) + (
            covariance.root.nbytes if covariance else 0
        )
