"""A fitted model: all that is kept of a fit."""

from dataclasses import dataclass
from functools import cached_property

from fitline.arrays import Floats
from fitline.design.basis import Fills
from fitline.design.design import Design
from fitline.design.features import Levels
from fitline.design.schema import Schema
from fitline.model.report import Report
from fitline.options import FitOptions
from fitline.passes.summary import Summary


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A prediction's variance is `residual_std² · (1 + ‖terms @ spread‖²)`."""

    residual_std: float
    df_residual: int
    spread: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of the rows, for plots."""

    x: Floats
    levels: Levels
    y: Floats
    held_out: Floats  # 1 or 0.


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    design: Design
    weights: Floats  # One for each of the design's terms, the constant first.
    fills: Fills  # What stands in for a missing value; empty unless fitted with missing=mean.
    low: Floats  # The range of each feature over the training rows.
    high: Floats
    uncertainty: Uncertainty | None
    options: FitOptions  # As asked for, so that appending rows can choose again.
    report: Report
    summary: Summary | None = None
    sample: Sample | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.schema.features)
