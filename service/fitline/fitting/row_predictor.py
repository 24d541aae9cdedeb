"""Solutions as functions of rows, for the passes that follow descent."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.response import Response
from fitline.design.rows import Rows
from fitline.fitting.summarise import SplitSummary
from fitline.model.losses import Loss
from fitline.passes.summary import Residual


@dataclass(frozen=True, eq=False)
class RowPredictor:
    """It works in the frame's design, which also has the levels that a model has not seen."""

    design: Design
    coefficients: Floats  # [columns, 1]
    response: Response
    loss: Loss
    smearing: float = 0.0

    @staticmethod
    def of(sums: SplitSummary, residual: Residual, loss: Loss) -> "RowPredictor":
        frame, coefficients = sums.frame, residual.combination.hi[:-1]
        if residual.by_group is not None:
            coefficients = np.append(coefficients, residual.by_group)
        coefficients = coefficients * frame.target_scale
        coefficients[0] += frame.target_centre
        return RowPredictor(frame.whole_design, coefficients[:, None], sums.schema.response, loss)

    def sum_of_terms(self, x: Floats) -> Floats:
        """What the terms add up to, without the offset."""
        return self.design.combine(x, self.coefficients)[:, 0]

    def __call__(self, x: Floats) -> Floats:
        """The predictions."""
        values = self.loss.inverse_link(self.response.with_offset(self.sum_of_terms(x), x))
        return self.response.mean(values, self.smearing)

    def with_residuals(self, rows: Rows) -> Rows:
        """The working rows, with their residuals in place of the target."""
        working = working_rows(self.response, self.loss, self, rows)
        return replace(
            working, y=working.y - self.sum_of_terms(self.design.recode(rows.x, rows.levels))
        )


def working_rows(response: Response, loss: Loss, so_far: RowPredictor | None, rows: Rows) -> Rows:
    """What least squares is to be run on, to improve on the fit so far."""
    linear_predictor = None
    if so_far and loss.max_passes > 1:
        terms = so_far.sum_of_terms(so_far.design.recode(rows.x, rows.levels))
        linear_predictor = response.with_offset(terms, rows.x)
    if response.transform:
        rows = replace(rows, y=response.transformed(rows.y))
    rows = loss.working_rows(rows, linear_predictor)
    return rows if response.offset is None else replace(rows, y=rows.y - rows.x[:, response.offset])
