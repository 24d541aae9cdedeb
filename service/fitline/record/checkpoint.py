"""The part of a record that appends."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fitline.design.missing import Completeness
from fitline.design.polynomial import Polynomial
from fitline.model.fit import Checkpoint
from fitline.numerics.wide import Wide
from fitline.options import FitOptions
from fitline.passes.extent import Extent
from fitline.passes.frame import Frame
from fitline.passes.summary import Part, Summary
from fitline.record.design import DesignRecord, Exponent
from fitline.record.values import Cell, Count, Matrix, Scale, floats, nullable, require


@dataclass(frozen=True)
class PartRecord:
    number: Count
    rows: Annotated[Count, Field(gt=0)]
    low: list[Cell | None]  # For each feature, then the target.
    high: list[Cell | None]
    middle: list[Cell | None]
    incomplete: list[Count]  # The features that some row lacks.
    few_values: list[tuple[Count, list[Cell]]]  # A feature, and all its values.
    log_weight: float
    gram: Matrix
    gram_remainder: Matrix  # What rounding to doubles left out of `gram`.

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
            few_values=[(feature, sorted(values)) for feature, values in extent.few_values.items()],
            log_weight=part.log_weight,
            gram=Matrix.of(part.gram.hi),
            gram_remainder=Matrix.of(part.gram.lo),
        )

    def build(self) -> Part:
        few_values = {feature: frozenset(values) for feature, values in self.few_values}
        ends = floats(self.low), floats(self.high), floats(self.middle)
        gram = Wide(self.gram.build(), self.gram_remainder.build())
        return Part(
            Extent(self.rows, *ends, frozenset(self.incomplete), few_values), gram, self.log_weight
        )

    def suits(self, design: DesignRecord) -> bool:
        features, columns = len(design.encodings), design.build().width + 1
        return (
            len(self.low) == len(self.high) == len(self.middle) == features + 1
            and all(feature in design.build().numbers for feature, _ in self.few_values)
            and self.gram.shape == self.gram_remainder.shape == (columns, columns)
            and self.gram.is_finite()
            and self.gram_remainder.is_finite()
            and self.build().weight > 0
        )


@dataclass(frozen=True)
class CheckpointRecord:
    options: dict[str, Any]  # As /fit takes them. One that is absent has its default.
    missing: Literal["drop", "mean", "indicator", "error"]
    complete_rows: Count
    incomplete_rows: Count
    degree: Exponent
    design: DesignRecord
    target_centre: Cell
    target_scale: Scale
    parts: Annotated[list[PartRecord], Field(min_length=1)]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        frame, parts = checkpoint.summary.frame, checkpoint.summary.parts
        return cls(
            options=vars(checkpoint.options),
            missing=checkpoint.policy,
            complete_rows=checkpoint.completeness.complete,
            incomplete_rows=checkpoint.completeness.incomplete,
            degree=frame.polynomial.degree,
            design=DesignRecord.of(frame.design),
            target_centre=frame.target_centre,
            target_scale=frame.target_scale,
            parts=[PartRecord.of(number, part) for number, part in parts.items()],
        )

    def build(self) -> Checkpoint:
        options = FitOptions.model_validate(self.options)
        polynomial = Polynomial(self.degree, options.interactions)
        frame = Frame(self.design.build(), polynomial, self.target_centre, self.target_scale)
        summary = Summary(frame, {part.number: part.build() for part in self.parts})
        completeness = Completeness(self.complete_rows, self.incomplete_rows)
        return Checkpoint(options, summary, self.missing, completeness)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(all(part.suits(self.design) for part in self.parts), "parts that fit the design")
        checkpoint = self.build()
        options = checkpoint.options
        numbers = [part.number for part in self.parts]
        require(len(set(numbers)) == len(numbers), "no part twice")
        require(max(numbers) <= options.folds, "a part for each fold, and the holdout")
        require(options.degree == "auto" or options.degree <= self.degree, "powers for the degree")
        require(options.missing in ("auto", self.missing), "`missing` as the options have it")
        require(
            _is_whole(checkpoint.summary),
            "all the terms that the degree and the missing values call for",
        )
        return self


def _is_whole(summary: Summary) -> bool:
    """Whether it has the very terms that a summary takes, in any order."""
    design, polynomial = summary.frame.design, summary.frame.polynomial
    incomplete = {feature for part in summary.parts.values() for feature in part.extent.incomplete}
    if polynomial.count(len(design.numbers)) > len(design.terms):
        return False
    for category in design.categories.values():
        if category.fill == "average" or not category.has_reference:
            return False
    effects = list(design.main_effects.values())
    if incomplete != {effect.feature for effect in effects if effect.fill is not None}:
        return False
    terms = polynomial.terms(effects) + polynomial.missing_terms(effects, incomplete)
    return set(terms) == set(design.terms)
