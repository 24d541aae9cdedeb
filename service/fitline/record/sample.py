"""The rows that are kept for plots, in a record."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from fitline.design.rows import LARGEST
from fitline.passes.sample import Sample
from fitline.record.values import Cell, Matrix, Text, floats, require


@dataclass(frozen=True)
class SampleRecord:
    x: Matrix  # NaN is a missing value.
    levels: list[tuple[Text, ...] | None]  # For each category, what its numbers in `x` stand for.
    y: Annotated[list[Cell], Field(max_length=10_000)]
    held_out: list[bool]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        levels = [sample.levels.get(feature) for feature in range(sample.x.shape[1])]
        return cls(Matrix.of(sample.x), levels, sample.y.tolist(), sample.held_out.tolist())

    def build(self) -> Sample:
        levels = {at: names for at, names in enumerate(self.levels) if names is not None}
        return Sample(self.x.build(), levels, floats(self.y), np.array(self.held_out))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        sample = self.build()
        require(sample.x.shape == (len(sample), len(self.levels)), "a row of x for each y")
        require(len(self.held_out) == len(sample), "held_out for each y")
        require(self.x.type == "float64", "doubles in x")
        require(not (np.abs(sample.x) > LARGEST).any(), "values that rows could have held")
        for feature, names in sample.levels.items():
            codes = sample.x[:, feature]
            require((np.isin(codes, range(len(names))) | np.isnan(codes)).all(), "known levels")
        return self
