"""Solutions as functions of rows, for the passes that follow the first summary."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.response import Response
from fitline.design.rows import Rows
from fitline.model.losses import SQUARED_ERROR, Derivatives, Loss
from fitline.model.metrics import error_sums
from fitline.passes.frame import Frame
from fitline.passes.residuals import ErrorSums
from fitline.passes.summary import Residual


@dataclass(frozen=True, eq=False)
class RowPredictor:
    """It works in the frame's design, which also has the levels that a model has not seen.

    Its methods take rows that are recoded for that design, unless they say otherwise.
    """

    design: Design
    coefficients: Floats  # [columns, 1]
    response: Response
    loss: Loss
    smearing: float = 0.0

    @staticmethod
    def of(frame: Frame, residual: Residual, response: Response, loss: Loss) -> "RowPredictor":
        coefficients = frame_coefficients(frame, residual)[:, None]
        return RowPredictor(frame.whole_design, coefficients, response, loss)

    def sum_of_terms(self, x: Floats) -> Floats:
        """What the terms add up to, without the offset."""
        return self.design.combine(x, self.coefficients)[:, 0]

    def target_and_linear(self, rows: Rows) -> tuple[Floats, Floats]:
        """What a loss takes: the transformed target, and the linear predictor."""
        linear = self.response.with_offset(self.sum_of_terms(rows.x), rows.x)
        return self.response.transformed(rows.y), linear

    def derivatives(self, rows: Rows) -> Derivatives:
        return self.loss.derivatives(*self.target_and_linear(rows), rows.weights)

    def total_scores(self, rows: Rows) -> Floats:
        """The product of each column with the weighted scores: minus the gradient of the cost."""
        scores = self.derivatives(rows).scores
        return self.design.column_sums(
            rows.x, scores if rows.weights is None else scores * rows.weights
        )

    def residual_sizes(self, rows: Rows) -> Floats:
        """As they would be in rows of weight 1."""
        y, linear = self.target_and_linear(rows)
        sizes: Floats = np.abs(y - linear)
        return sizes if rows.weights is None else sizes * np.sqrt(rows.weights)

    def errors(self, rows: Rows) -> ErrorSums:
        linear = self.response.with_offset(self.sum_of_terms(rows.x), rows.x)
        predictions = self.response.mean(self.loss.mean(linear), self.smearing)
        return error_sums(self.loss, rows, linear, predictions)

    def working_rows(self, rows: Rows) -> tuple[Rows, float]:
        """What least squares is to be run on to improve on this fit, and the rows' total cost."""
        terms, y = self.sum_of_terms(rows.x), self.response.transformed(rows.y)
        linear = self.response.with_offset(terms, rows.x)
        residuals, weights = self.loss.working(y, linear, rows.weights)
        cost = rows.total(self.loss.costs(y, linear, rows.weights))
        return replace(rows, y=terms + residuals, weights=weights), cost

    def with_residuals(self, rows: Rows) -> Rows:
        """Rows in any coding, with their working residuals for `y`, and their working weights."""
        y, linear = self.target_and_linear(replace(rows, x=self.design.recode(rows.x, rows.levels)))
        if self.loss is SQUARED_ERROR:
            return replace(rows, y=y - linear)
        residuals, weights = self.loss.working(y, linear, rows.weights)
        return replace(rows, y=residuals, weights=weights)


def frame_coefficients(frame: Frame, residual: Residual) -> Floats:
    """Those of the frame's `whole_design`, with a column for each of the residual's, if several."""
    coefficients = residual.combination.hi[:-1]
    if residual.by_group is not None:
        coefficients = np.concatenate([coefficients, residual.by_group])
    coefficients = coefficients * frame.target_scale
    coefficients[0] += frame.target_centre
    return coefficients


def starting_rows(response: Response, loss: Loss, rows: Rows) -> Rows:
    """The rows of the first summary, whose target is on the scale of the terms."""
    if response.is_target and loss is SQUARED_ERROR:
        return rows
    # A held-out row may lie outside a transform that was found. It is not scored from its sums.
    y = np.nan_to_num(loss.start(response.transformed(rows.y)), neginf=0)
    return replace(rows, y=y if response.offset is None else y - rows.x[:, response.offset])
