"""The part of a record that predicts."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fitline.design.basis import centrable_variables
from fitline.design.design import Design
from fitline.design.target import BOUNDS
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.smooth import Smoothing
from fitline.model.losses import LOSSES, Likelihood
from fitline.model.model import Averages, Covariance, Estimate, GroupCovariance, Model
from fitline.model.spread import NORMAL_SCORES, Spread
from fitline.record.design import DesignRecord
from fitline.record.group_matrix import GroupMatrixRecord
from fitline.record.schema import SchemaRecord
from fitline.record.values import Cell, Count, Matrix, Scale, floats, nullable, require

# No fit comes near this size, and plots need room above their largest value.
Coefficient = Annotated[float, Field(gt=-1e290, lt=1e290)]


@dataclass(frozen=True)
class GroupCovarianceRecord:
    means: GroupMatrixRecord
    to_design: Matrix
    variances: Matrix  # Of one row.

    @classmethod
    def of(cls, groups: GroupCovariance) -> Self:
        variances = Matrix.of(groups.variances[None])
        return cls(GroupMatrixRecord.of(groups.means), Matrix.of(groups.to_design), variances)

    def build(self) -> GroupCovariance:
        return GroupCovariance(
            self.means.build(), self.to_design.build(), self.variances.build()[0]
        )

    def suits(self, groups: int, columns: int) -> bool:
        shapes = self.means.shape[0], self.to_design.shape, self.variances.shape
        is_finite = self.to_design.is_finite() and self.variances.is_finite()
        return is_finite and shapes == (groups, (self.means.shape[1], columns), (1, groups))


@dataclass(frozen=True)
class CovarianceRecord:
    residual_std: Annotated[float, Field(ge=0)]
    df: Annotated[Count, Field(gt=0)] | None
    root: Matrix
    groups: GroupCovarianceRecord | None = None
    dispersion: Annotated[float, Field(ge=0)] = 1.0
    row_weight: Annotated[float, Field(gt=0)] = 1.0

    @classmethod
    def of(cls, covariance: Covariance) -> Self:
        groups = GroupCovarianceRecord.of(covariance.groups) if covariance.groups else None
        root = Matrix.of(covariance.root)
        return cls(
            covariance.residual_std,
            covariance.df,
            root,
            groups,
            covariance.dispersion,
            covariance.row_weight,
        )

    def build(self) -> Covariance:
        groups = self.groups.build() if self.groups else None
        return Covariance(
            self.residual_std, self.df, self.root.build(), groups, self.dispersion, self.row_weight
        )

    def suits(self, model: Model) -> bool:
        columns = model.unabsorbed_design.width
        if model.absorbed is None or self.groups is None:
            has_groups = model.absorbed is None and self.groups is None
        else:
            has_groups = self.groups.suits(
                len(model.design.categories[model.absorbed].levels) + 1, columns
            )
        return (
            has_groups
            and self.root.is_finite()
            and self.root.shape[0] == columns
            and self.root.shape[1] > 0
        )


@dataclass(frozen=True)
class AveragesRecord:
    centres: list[Cell]  # For each variable.
    scales: list[Scale]
    columns: list[Coefficient]

    @classmethod
    def of(cls, averages: Averages) -> Self:
        centres, scales = averages.units
        return cls(centres.tolist(), scales.tolist(), averages.columns.tolist())

    def build(self) -> Averages:
        return Averages((floats(self.centres), floats(self.scales)), floats(self.columns))

    def suits(self, design: Design) -> bool:
        has_units = len(self.centres) == len(self.scales) == len(design.encodings)
        if not (has_units and len(self.columns) == design.width):
            return False
        moved = np.flatnonzero(design.units[0] != self.centres).tolist()
        return not moved or centrable_variables(design).issuperset(moved)


@dataclass(frozen=True)
class SpreadRecord:
    variables: tuple[Count, ...]
    design: DesignRecord
    coefficients: list[Coefficient]
    quantiles: list[Coefficient]
    is_never_negative: bool

    @classmethod
    def of(cls, spread: Spread) -> Self:
        design = DesignRecord.of(spread.design)
        return cls(
            spread.variables,
            design,
            spread.coefficients.tolist(),
            spread.quantiles.tolist(),
            spread.is_never_negative,
        )

    def build(self) -> Spread:
        design = self.design.build()
        return Spread(
            self.variables,
            design,
            floats(self.coefficients),
            floats(self.quantiles),
            self.is_never_negative,
        )

    def suits(self, design: Design) -> bool:
        own = self.design.build()
        if not all(variable < len(design.encodings) for variable in self.variables):
            return False
        kinds = [*(type(design.encodings[variable]) for variable in self.variables), Power]
        return (
            list(map(type, own.encodings)) == kinds
            and len(self.coefficients) == own.width
            and len(self.quantiles) == len(NORMAL_SCORES)
            and self.quantiles == sorted(self.quantiles)
        )


@dataclass(frozen=True)
class ModelRecord:
    schema: SchemaRecord
    low: list[Cell | None]  # For each variable.
    high: list[Cell | None]
    design: DesignRecord
    loss: str
    coefficients: list[Coefficient]  # For the constant, then each column of each term.
    outcome: Literal[
        "optimum", "penalised", "smoothed", "not_converged", "separated", "saturated", "appended"
    ]
    covariance: CovarianceRecord | None
    smearing: float = 0.0
    absorbed: Count | None = None
    averages: AveragesRecord | None = None
    spread: SpreadRecord | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        estimate = model.estimate
        return cls(
            schema=SchemaRecord.of(model.schema),
            low=nullable(model.low),
            high=nullable(model.high),
            design=DesignRecord.of(model.design),
            loss=model.loss.name,
            coefficients=estimate.coefficients.tolist(),
            outcome=estimate.outcome,
            covariance=CovarianceRecord.of(estimate.covariance) if estimate.covariance else None,
            smearing=estimate.smearing,
            absorbed=model.absorbed,
            averages=AveragesRecord.of(estimate.averages) if estimate.averages else None,
            spread=SpreadRecord.of(estimate.spread) if estimate.spread else None,
        )

    def build(self) -> Model:
        covariance = self.covariance.build() if self.covariance else None
        estimate = Estimate(
            floats(self.coefficients),
            covariance,
            self.outcome,
            self.smearing,
            self.averages.build() if self.averages else None,
            self.spread.build() if self.spread else None,
        )
        schema, design, loss = self.schema.build(), self.design.build(), LOSSES[self.loss]
        return Model(
            schema, design, estimate, loss, floats(self.low), floats(self.high), self.absorbed
        )

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        design = self.design.build()
        require(self.schema.suits(design), "an encoding of the right kind for each variable")
        require(
            len(self.low) == len(self.high) == len(design.encodings), "a range for each variable"
        )
        for variable, category in design.categories.items():
            ends = self.low[variable], self.high[variable]
            require(ends == (0, len(category.levels) - 1), "the range of a category's positions")
        require(self.loss in LOSSES, f"one of the losses {', '.join(LOSSES)}")
        require(self._target_suits_the_loss(), "a target that suits the loss")
        require(design.terms, "a term")
        require(len(self.coefficients) == design.width, "a coefficient for each column")
        require(self._absorbed_comes_last(design), "an absorbed category alone in the last terms")
        require(self.outcome != "optimum" or self.covariance, "covariance at an optimum")
        require(not self.averages or self.averages.suits(design), "averages that fit")
        require(not self.spread or self.spread.suits(design), "a spread that fits")
        require(
            not self.covariance or self.covariance.suits(self.build()), "a covariance that fits"
        )
        return self

    def _target_suits_the_loss(self) -> bool:
        schema = self.schema
        if isinstance(LOSSES[self.loss], Likelihood) and (schema.transform or schema.dates):
            return False
        has_classes = schema.classes is not None
        return schema.bound == BOUNDS.get(self.loss) and has_classes == (self.loss == "logistic")

    def _absorbed_comes_last(self, design: Design) -> bool:
        if self.absorbed is None:
            return True
        if (category := design.categories.get(self.absorbed)) is None:
            return False
        last = design.terms[len(design.without(self.absorbed).terms) :]
        shrunk = Smoothing((self.absorbed,), ()).term(design.encodings)
        return last[:1] in ((category,), (shrunk,)) and last[1:] in ((), (Missing(self.absorbed),))
