"""What a fit minimises.

Every loss is minimised by weighted least squares on the summary. It says which weights and which
working target stand in for it near the model so far, and `fitting.train` repeats that pass until
the model settles. Squared error is its own stand-in, so it needs one pass.
"""

from typing import Protocol

from fitline.arrays import Floats
from fitline.design.rows import Rows


class Loss(Protocol):
    @property
    def name(self) -> str:
        """What options and records call it."""

    @property
    def max_passes(self) -> int:
        """The most times that the rows are summarised."""

    def working_rows(self, rows: Rows, linear_predictor: Floats | None) -> Rows:
        """The rows with their working target and weights. The first pass has no predictor."""

    def inverse_link(self, linear_predictor: Floats) -> Floats:
        """The predictions."""


class SquaredError:
    name = "squared"
    max_passes = 1

    def working_rows(self, rows: Rows, linear_predictor: Floats | None) -> Rows:
        return rows

    def inverse_link(self, linear_predictor: Floats) -> Floats:
        return linear_predictor


SQUARED_ERROR = SquaredError()
LOSSES: dict[str, Loss] = {loss.name: loss for loss in [SQUARED_ERROR]}
