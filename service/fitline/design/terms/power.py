"""A power of a number."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self, TypeVar

import numpy as np

from fitline.arrays import Floats, as_index
from fitline.design.expression import Expression, Times, minus, scaled
from fitline.design.terms.missing import Missing
from fitline.design.terms.term import CONSTANT, Batch, Combination, DenseTerm, Factor, Key, Term
from fitline.design.variables import Variable
from fitline.numerics.wide import Wide

Matrix = TypeVar("Matrix", Floats, Wide)


@dataclass(frozen=True)
class Power(DenseTerm):
    """`((x - centre) / scale) ** exponent`."""

    variable: int
    centre: float
    scale: float  # A power of two, so that dividing by it is exact.
    fill: float | None = None  # Stands in for a missing x.
    exponent: int = 1

    @property
    def variables(self) -> tuple[int, ...]:
        return (self.variable,)

    @property
    def degree(self) -> int:
        return self.exponent

    @property
    def measured_variables(self) -> tuple[int, ...]:
        return self.variables

    def rescaled(self, centres: Sequence[float], scales: Sequence[float]) -> "Power":
        variable = self.variable
        return Power(variable, centres[variable], scales[variable], self.fill, self.exponent)

    def keys(self) -> list[Key]:
        return [self._key(self.exponent)]

    def _key(self, exponent: int) -> Key:
        return (Factor(self.variable, "power", exponent),) if exponent else CONSTANT

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        name = variables[self.variable]
        return [name if self.exponent == 1 else f"{name}^{self.exponent}"]

    def expression(self, variables: Sequence[Variable]) -> Expression:
        return self.applied_to(variables[self.variable].number(self.fill))

    def applied_to(self, value: Expression) -> Expression:
        standardised = scaled(minus(value, self.centre), 1 / self.scale)
        return standardised if self.exponent == 1 else Times((standardised,) * self.exponent)

    def expressed_in(self, encodings: Mapping[int, Term]) -> list[Combination]:
        other = encodings[self.variable]
        assert isinstance(other, Power)
        # Where the other design has z, this one has slope * z + shift. Expand that binomial.
        slope = Decimal(other.scale) / Decimal(self.scale)
        shift = self._standardised(other.centre)
        combination = {self._key(self.exponent): slope**self.exponent}
        for exponent in range(self.exponent):
            ways = math.comb(self.exponent, exponent)
            combination[self._key(exponent)] = (
                ways * slope**exponent * shift ** (self.exponent - exponent)
            )
        if self.fill is not None and other.fill is not None:
            # On a row with no value, that sum has used the other design's fill.
            wanted, got = self._standardised(self.fill), self._standardised(other.fill)
            combination[Missing(self.variable).key] = wanted**self.exponent - got**self.exponent
        return [combination]

    def _standardised(self, value: float) -> Decimal:
        return (Decimal(value) - Decimal(self.centre)) / Decimal(self.scale)

    @classmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        return _PowerBatch(terms)


class _PowerBatch(Batch):
    """Standardises each variable once, and multiplies its way up to the highest power."""

    def __init__(self, terms: Sequence[Power]) -> None:
        numbers = list({term.variable: term for term in terms}.values())
        self._variables = as_index([number.variable for number in numbers])
        self._centres = np.array([number.centre for number in numbers])
        self._inverse_scales = 1 / np.array([number.scale for number in numbers])
        # numpy is quickest to start on arrays of one shape, which counts for a single row.
        self._as_rows = self._centres[None], self._inverse_scales[None]
        fills = [number.fill for number in numbers]
        self._fills = None if set(fills) == {None} else np.array(fills, dtype=np.float64)
        self._degree = max(term.exponent for term in terms)
        # Where each term is when the first powers, the squares and so on stand side by side.
        place = {number.variable: position for position, number in enumerate(numbers)}
        self._positions = as_index(
            [(term.exponent - 1) * len(numbers) + place[term.variable] for term in terms]
        )

    def columns(self, x: Floats) -> Floats:
        centres, inverse_scales = self._as_rows
        standardised: Floats = self._filled(x) - centres
        standardised *= inverse_scales
        if self._degree == 1:
            return standardised
        return self._powers(standardised, np.empty((self._all_powers, len(x))).T)

    def wide_columns(self, x: Floats) -> Wide:
        standardised = Wide.sum(self._filled(x), -self._centres).scaled(self._inverse_scales)
        if self._degree == 1:
            return standardised
        return self._powers(standardised, Wide.zeros(self._all_powers, len(x)).T)

    def times(self, x: Floats, matrix: Floats) -> Floats:
        shifts = self._centres * self._inverse_scales
        if not self._can_skip_centring:
            return super().times(x, matrix)
        product: Floats = self._filled(x) @ (self._inverse_scales[:, None] * matrix)
        product -= shifts @ matrix
        return product

    def column_sums(self, x: Floats, factors: Floats) -> Floats:
        if not self._can_skip_centring:
            return super().column_sums(x, factors)
        sums = np.dot(factors, self._filled(x)) - factors.sum() * self._centres
        scaled: Floats = sums * self._inverse_scales
        return scaled

    @property
    def _can_skip_centring(self) -> bool:
        """It is most of the work, and numbers near 0 lose no digits that matter without it."""
        return self._degree == 1 and np.abs(self._centres * self._inverse_scales).max() <= 16

    @property
    def _all_powers(self) -> int:
        return self._degree * len(self._centres)

    def _filled(self, x: Floats) -> Floats:
        values = x[:, self._variables]
        return values if self._fills is None else np.where(np.isnan(values), self._fills, values)

    def _powers(self, first_powers: Matrix, out: Matrix) -> Matrix:
        count = len(self._centres)
        out[:, :count] = first_powers
        for start in range(count, self._all_powers, count):
            out[:, start : start + count] = out[:, start - count : start] * out[:, :count]
        return out[:, self._positions]
