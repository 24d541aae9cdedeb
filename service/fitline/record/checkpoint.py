"""The part of a record that appends."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fitline.design.missing import Completeness
from fitline.design.shape import Shape, monomial_of
from fitline.model.fit import Checkpoint
from fitline.numerics.wide import Wide
from fitline.options import FitOptions
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame
from fitline.passes.summary import Part, Summary
from fitline.record.design import DesignRecord, Exponent, SmoothRecord
from fitline.record.group_matrix import GroupMatrixRecord
from fitline.record.values import Cell, Count, Matrix, Scale, floats, nullable, require


@dataclass(frozen=True)
class PartRecord:
    number: Count
    rows: Annotated[Count, Field(gt=0)]
    low: list[Cell | None]  # For each variable, then the target.
    high: list[Cell | None]
    middle: list[Cell | None]
    incomplete: list[Count]  # The variables that some row lacks.
    few_values: list[tuple[Count, list[Cell]]]  # A variable, and all its values.
    log_weight: float
    gram: Matrix
    gram_remainder: Matrix  # What rounding to doubles left out of `gram`.
    group_sums: GroupMatrixRecord | None = None

    @classmethod
    def of(cls, number: int, part: Part) -> Self:
        extent = part.extent
        return cls(
            number=number,
            rows=extent.rows,
            low=nullable(extent.low),
            high=nullable(extent.high),
            middle=nullable(extent.middle),
            incomplete=sorted(extent.incomplete),
            few_values=[
                (variable, sorted(values)) for variable, values in extent.few_values.items()
            ],
            log_weight=part.log_weight,
            gram=Matrix.of(part.gram.hi, symmetric=True),
            gram_remainder=Matrix.of(part.gram.lo, symmetric=True),
            group_sums=None if part.group_sums is None else GroupMatrixRecord.of(part.group_sums),
        )

    def build(self) -> Part:
        few_values = {variable: frozenset(values) for variable, values in self.few_values}
        ends = floats(self.low), floats(self.high), floats(self.middle)
        gram = Wide(self.gram.build(), self.gram_remainder.build())
        return Part(
            Extent(self.rows, *ends, frozenset(self.incomplete), few_values),
            gram,
            self.log_weight,
            self.group_sums.build() if self.group_sums else None,
        )

    def suits(self, frame: Frame) -> bool:
        variables, columns = len(frame.design.encodings), frame.design.width + 1
        return (
            len(self.low) == len(self.high) == len(self.middle) == variables + 1
            and all(variable in frame.design.numbers for variable, _ in self.few_values)
            and self.gram.shape == self.gram_remainder.shape == (columns, columns)
            and self.gram.is_finite()
            and self.gram_remainder.is_finite()
            and self._has_groups_of(frame)
            and self._has_weight()
        )

    def _has_groups_of(self, frame: Frame) -> bool:
        if self.group_sums is None or frame.absorbed is None:
            return self.group_sums is None and frame.absorbed is None
        has_shape = self.group_sums.shape == (frame.group_count, frame.design.width + 1)
        return has_shape and self.group_sums.full_columns == frame.dense_columns.tolist()

    def _has_weight(self) -> bool:
        part = self.build()
        return part.weight > 0 and (part.group_sums is None or part.group_weights.min() >= 0)


@dataclass(frozen=True)
class CheckpointRecord:
    options: dict[str, Any]  # As /fit takes them. One that is absent has its default.
    missing: Literal["drop", "mean", "indicator", "error"]
    complete_rows: Count
    incomplete_rows: Count
    split: Literal["shuffled", "consecutive", "ordered", "clustered", "dated"]
    holdout: Count  # The number of that part.
    # For each term that was asked for: its variables, with their exponents.
    shape: list[Annotated[list[tuple[Count, Exponent]], Field(min_length=1)]]
    design: DesignRecord
    target_centre: Cell
    target_scale: Scale
    parts: Annotated[list[PartRecord], Field(min_length=1)]
    absorbed: Count | None = None
    mse: Annotated[float, Field(ge=0)] | None = None  # Only a logarithm as the target needs it.
    smooths: tuple[SmoothRecord, ...] = ()  # The rest of the shape.

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        frame, parts = checkpoint.summary.frame, checkpoint.summary.parts
        return cls(
            options=vars(checkpoint.options),
            missing=checkpoint.policy,
            complete_rows=checkpoint.completeness.complete,
            incomplete_rows=checkpoint.completeness.incomplete,
            split=checkpoint.split_kind,
            holdout=checkpoint.holdout,
            shape=[list(monomial) for monomial in frame.shape.monomials],
            smooths=tuple(map(SmoothRecord.of, frame.shape.smooths)),
            absorbed=frame.absorbed,
            mse=checkpoint.mse,
            design=DesignRecord.of(frame.design),
            target_centre=frame.target_centre,
            target_scale=frame.target_scale,
            parts=[PartRecord.of(number, part) for number, part in parts.items()],
        )

    def build(self) -> Checkpoint:
        options = FitOptions.model_validate(self.options)
        summary = Summary(self._frame(), {part.number: part.build() for part in self.parts})
        completeness = Completeness(self.complete_rows, self.incomplete_rows)
        return Checkpoint(
            options, summary, self.split, self.holdout, self.missing, completeness, self.mse or 0.0
        )

    def _frame(self) -> Frame:
        design = self.design.build()
        smooths = tuple(smooth.build(design.encodings) for smooth in self.smooths)
        shape = Shape(tuple(map(tuple, self.shape)), smooths)
        return Frame(design, shape, self.absorbed, self.target_centre, self.target_scale)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        frame = self._frame()
        if self.absorbed is not None:
            is_category = self.absorbed in frame.design.categories
            is_alone = is_category and frame.shape.stands_alone(self.absorbed)
            require(
                is_alone and frame.absorbed_category.levels,
                "an absorbed category that is in no product",
            )
        require(all(part.suits(frame) for part in self.parts), "parts that fit the design")
        options, numbers = self.build().options, [part.number for part in self.parts]
        require(len(set(numbers)) == len(numbers), "no part twice")
        require(
            min(numbers) < self.holdout >= max(numbers), "parts that train, and the holdout last"
        )
        if self.split == "shuffled":
            is_split = options.shuffle and not (options.order_by or options.cluster)
            is_whole = options.folds == 1 and not options.test_size
            require(self.holdout == options.folds and (is_split or is_whole), "the options' split")
        require(options.missing in ("auto", self.missing), "`missing` as the options have it")
        is_polynomial = frame.shape.is_closed and not frame.shape.smooths
        require(options.formula or is_polynomial, "a formula, as the terms are no polynomial")
        incomplete = {variable for part in self.parts for variable in part.incomplete}
        require(_is_whole(frame, incomplete), "all the terms that the shape calls for")
        return self


def _is_whole(frame: Frame, incomplete: set[int]) -> bool:
    """Whether it has the very terms that a summary takes, in any order."""
    design, shape = frame.design, frame.shape.without(frame.absorbed)
    filled = {encoding.variable for encoding in design.encodings if encoding.fill is not None}
    if filled != incomplete or any(each.fill == "average" for each in design.categories.values()):
        return False
    listed = Shape(tuple(filter(None, map(monomial_of, design.terms))))
    has_terms = frame.shape.monomials or frame.shape.smooths
    if not (has_terms and listed.is_closed and set(shape.monomials) <= set(listed.monomials)):
        return False
    return set(shape.closure.summary_terms(design.encodings, incomplete)) == set(design.terms)
