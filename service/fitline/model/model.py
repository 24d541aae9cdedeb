"""A model: all that it takes to predict."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.design import Design
from fitline.design.expression import Expression, Sum
from fitline.design.missing import Policy
from fitline.design.schema import Schema
from fitline.design.terms.missing import Missing
from fitline.design.terms.smooth import Smooth
from fitline.model.losses import Loss
from fitline.model.spread import Spread
from fitline.numerics.group_matrix import GroupMatrix

Outcome = Literal[
    "optimum", "penalised", "smoothed", "not_converged", "separated", "saturated", "appended"
]
# Only an unpenalised optimum with rows to spare has standard errors and tests.
WHY_NO_INFERENCE: dict[Outcome, str] = {
    "smoothed": "The smoothness, and with formula=auto the terms, were chosen from these rows, so "
    "standard errors would mislead. For tests, write a formula without s().",
    "penalised": "A penalty biases the coefficients, so standard errors would mislead. "
    "Use alpha=0.",
    "not_converged": "Descent stopped short of the optimum, where standard errors hold. "
    "Use optimizer=auto.",
    "separated": "Some rows are separated, so there is no optimum at which standard errors hold. "
    "Leave out the features that the warning names, or merge their rare levels.",
    "saturated": "No rows are left over to estimate the noise from. Send more rows than terms.",
    "appended": "Robust and clustered errors need the earlier rows. Fit anew on all of them.",
}


@dataclass(frozen=True, eq=False)
class GroupCovariance:
    """What an absorbed category adds. Its groups are its levels and, last, the rows with none.

    A group's effect is its mean residual without one. So it varies as that mean does, and moves
    against the other coefficients by the group's means of their columns.
    """

    means: GroupMatrix  # [groups, the summary's columns], with zeros for the reference.
    to_design: Floats  # From the summary's columns to the model's others.
    variances: Floats  # Of each group's mean, for rows of variance 1; 0 for the reference.

    def whitened_means(self, groups: Ints, root: Floats) -> Floats:
        return self.means[groups].times(self.to_design @ root)


@dataclass(frozen=True, eq=False)
class Covariance:
    """The coefficients' covariance matrix is `residual_std² * root @ root.T`."""

    residual_std: float
    df: int | None  # The degrees of freedom of a t statistic; None if it is taken to be normal.
    root: Floats  # [columns, rank], without those of an absorbed category.
    groups: GroupCovariance | None = None
    dispersion: float = 1.0  # Of counts: their variance over their mean, for a new row's interval.
    row_weight: float = 1.0  # What such a row is taken to weigh, for counts and amounts.

    @property
    def size(self) -> int:
        """Its bytes in memory."""
        groups = self.groups
        return self.root.nbytes + (groups.means.nbytes + groups.to_design.nbytes if groups else 0)


@dataclass(frozen=True, eq=False)
class Averages:
    """What the effects are measured from."""

    units: tuple[Floats, Floats]  # The centre and the scale of each variable.
    columns: Floats  # The training rows' mean of each of the design's columns, in those units.


@dataclass(frozen=True, eq=False)
class Estimate:
    coefficients: Floats  # One for each of the design's columns, the constant first.
    covariance: Covariance | None
    outcome: Outcome
    smearing: float = 0.0  # See `Response.mean`.
    averages: Averages | None = None
    spread: Spread | None = None  # Without one, every row has the same normal noise.


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    design: Design
    estimate: Estimate
    loss: Loss
    low: Floats  # Each variable's training range. A category's is that of its levels' positions.
    high: Floats
    absorbed: int | None = None  # A category of very many levels. Its terms come last.

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple(column.name for column in self.schema.features)

    @cached_property
    def variable_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.schema.variable_columns)

    def features_of(self, variables: Iterable[int]) -> list[str]:
        """The names of the features that these variables are made from."""
        features = {feature for at in variables for feature in self.schema.variables[at].features}
        return [self.names[feature] for feature in sorted(features)]

    @cached_property
    def features_in_curves(self) -> list[str]:
        """The names of those whose numbers an s() term reads."""
        curves = (knots for smooth, _ in self.design.smooth for knots in smooth.smoothing.knots)
        return self.features_of(knots.variable for knots in curves)

    @cached_property
    def unabsorbed_design(self) -> Design:
        return self.design.without(self.absorbed)

    @cached_property
    def policy(self) -> Policy:
        """What it does with a row that lacks a feature."""
        if any(self.design.encodings[at].fill is None for at in self.design.variables):
            return "drop"
        has_indicators = any(isinstance(term, Missing) for term in self.design.terms)
        return "indicator" if has_indicators else "mean"

    @cached_property
    def required_features(self) -> list[int]:
        """Those that a row must have to get a prediction."""
        if self.policy == "drop":
            return list(range(len(self.names)))
        return list(self.schema.offset_features)

    @cached_property
    def is_in_a_term(self) -> Flags:
        """For each variable. A feature may be there only for what is computed from it."""
        return np.isin(range(len(self.design.encodings)), list(self.design.variables))

    @cached_property
    def strict_categories(self) -> list[int]:
        """Those in which an unseen level leaves a row with no prediction. s() takes the average."""
        plain = (term for term in self.design.terms if not isinstance(term, Smooth | Missing))
        used = {variable for term in plain for variable in term.variables}
        used.update(feature for each in self.schema.computed for feature in each.features)
        return [variable for variable in self.design.categories if variable in used]

    def spare_rows(self, training_rows: int) -> int:
        """Those that its coefficients have not used up. A penalised one uses less than a row."""
        covariance = self.estimate.covariance
        if self.estimate.outcome in ("penalised", "smoothed") and covariance and covariance.df:
            return covariance.df
        return training_rows - self.design.width

    def linked(self, target: str) -> str:
        """What the terms add up to, in words: the left side of the equation."""
        return self.loss.linked(target if self.positive is None else f"{target}={self.positive}")

    @property
    def positive(self) -> str | None:
        """The class whose probability it predicts."""
        classes = self.schema.response.classes
        return classes[1] if classes else None

    def ordinary_cells(self, x: Floats) -> Flags:
        """Those within the training range, which no missing value or unseen level is."""
        low, high = self._range_as_rows
        return (x >= low) & (x <= high)

    @cached_property
    def _range_as_rows(self) -> tuple[Floats, Floats]:
        return self.low[None], self.high[None]  # So that a single row needs no broadcasting.

    def linear_predictor(self, x: Floats) -> Floats:
        terms = self.design.combine(x, self.estimate.coefficients)
        return self.schema.response.with_offset(terms, x)

    def mean(self, linear_predictor: Floats) -> Floats:
        """The target's mean, in its own units."""
        return self.schema.response.mean(self.loss.mean(linear_predictor), self.estimate.smearing)

    def predict(self, x: Floats) -> Floats:
        """The predictions for rows that the design has recoded; NaN where there is none."""
        return self.mean(self.linear_predictor(x))

    def expression(self) -> Expression:
        """The prediction for one row, for the exports."""
        response, variables = self.schema.response, self.schema.variables
        total = self.design.expression(self.estimate.coefficients, variables)
        if response.offset is not None:
            total = Sum((*total.addends, variables[response.offset].expression))
        return response.mean_expression(self.loss.mean_expression(total), self.estimate.smearing)
