"""The part of a record that predicts."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from fitline.design.schema import Schema
from fitline.model.losses import LOSSES
from fitline.model.model import Covariance, Estimate, Model
from fitline.record.columns import ColumnRecord
from fitline.record.design import DesignRecord
from fitline.record.values import Cell, Count, Matrix, floats, nullable, require

# No fit comes near this size, and plots need room above their largest value.
Coefficient = Annotated[float, Field(gt=-1e290, lt=1e290)]


@dataclass(frozen=True)
class CovarianceRecord:
    residual_std: Annotated[float, Field(ge=0)]
    df_residual: Annotated[Count, Field(gt=0)]
    root: Matrix

    @classmethod
    def of(cls, covariance: Covariance) -> Self:
        return cls(covariance.residual_std, covariance.df_residual, Matrix.of(covariance.root))

    def build(self) -> Covariance:
        return Covariance(self.residual_std, self.df_residual, self.root.build())


@dataclass(frozen=True)
class ModelRecord:
    features: list[ColumnRecord]
    target: ColumnRecord
    weight: ColumnRecord | None
    low: list[Cell | None]
    high: list[Cell | None]
    design: DesignRecord
    loss: str
    coefficients: list[Coefficient]  # For the constant, then each column of each term.
    outcome: Literal["optimum", "penalised", "not_converged", "saturated"]
    covariance: CovarianceRecord | None

    @classmethod
    def of(cls, model: Model) -> Self:
        schema, estimate = model.schema, model.estimate
        return cls(
            features=[ColumnRecord.of(column) for column in schema.features],
            target=ColumnRecord.of(schema.target),
            weight=ColumnRecord.of(schema.weight) if schema.weight else None,
            low=nullable(model.low),
            high=nullable(model.high),
            design=DesignRecord.of(model.design),
            loss=model.loss.name,
            coefficients=estimate.coefficients.tolist(),
            outcome=estimate.outcome,
            covariance=CovarianceRecord.of(estimate.covariance) if estimate.covariance else None,
        )

    def build(self) -> Model:
        features = tuple(column.build() for column in self.features)
        schema = Schema(features, self.target.build(), self.weight.build() if self.weight else None)
        covariance = self.covariance.build() if self.covariance else None
        estimate = Estimate(floats(self.coefficients), covariance, self.outcome)
        low, high = floats(self.low), floats(self.high)
        return Model(schema, self.design.build(), estimate, LOSSES[self.loss], low, high)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        design, count = self.design.build(), len(self.features)
        require(len({column.name for column in self.features}) == count, "features that differ")
        require(self.suits(self.design), "an encoding of the right kind for each feature")
        labels = (self.target, self.weight or self.target)
        require(all(each.kind != "category" for each in labels), "numbers as target and weights")
        require(len(self.low) == len(self.high) == count, "a range for each feature")
        for feature, category in design.categories.items():
            ends = self.low[feature], self.high[feature]
            require(ends == (0, len(category.levels) - 1), "the range of a category's positions")
        require(self.loss in LOSSES, f"one of the losses {', '.join(LOSSES)}")
        require(len(self.coefficients) == design.width, "a coefficient for each column")
        require((self.outcome == "optimum") == bool(self.covariance), "covariance at an optimum")
        if self.covariance:
            root = self.covariance.root.build()
            require(len(root) == design.width and np.isfinite(root).all(), "a covariance that fits")
        return self

    def suits(self, design: DesignRecord) -> bool:
        """Whether a design encodes these features, with its categories read as they are here."""
        cases = {
            at: each.level_case for at, each in enumerate(self.features) if each.kind == "category"
        }
        own_cases = {at: each.case for at, each in design.build().categories.items()}
        return len(design.encodings) == len(self.features) and own_cases == cases
