"""A model: all that it takes to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.expression import Sum
from fitline.design.missing import Policy
from fitline.design.schema import Schema
from fitline.design.terms.missing import Missing
from fitline.model.losses import Loss

Outcome = Literal["optimum", "penalised", "not_converged", "saturated"]
# Only an unpenalised optimum with rows to spare has a covariance.
WHY_NO_COVARIANCE: dict[Outcome, str] = {
    "penalised": "A penalty biases the coefficients, so standard errors would mislead. "
    "Use alpha=0.",
    "not_converged": "Descent stopped short of the optimum, where standard errors hold. "
    "Use optimizer=auto.",
    "saturated": "No rows are left over to estimate the noise from. Send more rows than terms.",
}


@dataclass(frozen=True, eq=False)
class Covariance:
    """The coefficients' covariance matrix is `residual_std² * root @ root.T`."""

    residual_std: float
    df_residual: int
    root: Floats  # [columns, rank]


@dataclass(frozen=True, eq=False)
class Estimate:
    coefficients: Floats  # One for each of the design's columns, the constant first.
    covariance: Covariance | None
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    design: Design
    estimate: Estimate
    loss: Loss
    low: Floats  # Each feature's training range. A category's is that of its levels' positions.
    high: Floats

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(column.name for column in self.schema.features)

    @cached_property
    def policy(self) -> Policy:
        """What it does with a row that lacks a feature."""
        if any(effect.fill is None for effect in self.design.main_effects.values()):
            return "drop"
        has_indicators = any(isinstance(term, Missing) for term in self.design.terms)
        return "indicator" if has_indicators else "mean"

    def linear_predictor(self, x: Floats) -> Floats:
        return self.design.combine(x, self.estimate.coefficients)

    def predict(self, x: Floats) -> Floats:
        """The predictions for rows that the design has recoded; NaN where there is none."""
        return self.loss.inverse_link(self.linear_predictor(x))

    def expression(self) -> Sum:
        """The prediction for one row, for the exports."""
        return self.design.expression(self.estimate.coefficients)
