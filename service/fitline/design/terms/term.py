"""What every kind of term provides.

A term makes columns of the design matrix from `x`, which is [rows, variables]. In `x` a missing
value is NaN, and a category holds the position of its level, or -1 for an unseen one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, Self

from fitline.arrays import Floats, Ints
from fitline.design.expression import Expression, scaled
from fitline.design.variables import Variable
from fitline.numerics.wide import Wide


class Factor(NamedTuple):
    """One variable's part in a column."""

    variable: int
    kind: str
    number: float  # Which column of that kind: an exponent, a knot, or the position of a level.


# A key finds a column in a design, wherever the design has put it.
Key = tuple[Factor, ...]
CONSTANT: Key = ()
Combination = dict[Key, Decimal]  # A sum of columns, each times its number.


class Term(ABC):
    @property
    @abstractmethod
    def variables(self) -> tuple[int, ...]:
        """The variables that it reads."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of its columns."""

    @property
    def degree(self) -> int:
        return 1

    @property
    def measured_variables(self) -> tuple[int, ...]:
        """The variables whose size matters to it, not only their level or their presence."""
        return ()

    @abstractmethod
    def keys(self) -> list[Key]:
        """A key for each column."""

    @abstractmethod
    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        """A name for each column. The name of an indicator goes through that template."""

    @abstractmethod
    def contribution(self, coefficients: Floats, variables: Sequence[Variable]) -> Expression:
        """The sum of its columns, each times its coefficient, for the exports."""

    @abstractmethod
    def expressed_in(self, encodings: Mapping[int, "Term"]) -> list[Combination]:
        """Each column as a sum of the columns of another design, which has these encodings.

        A variable that is not among them is encoded there as it is here.
        """

    def rescaled(self, centres: Sequence[float], scales: Sequence[float]) -> "Term":
        """The same factor with its variable measured from another centre, in another unit."""
        return self

    def each_factor(self) -> tuple["Term", ...]:
        """Most terms are their own only factor."""
        return (self,)

    def with_factors(self, change: Callable[["Term"], "Term"]) -> "Term":
        """The term with `change` applied to each of its factors."""
        return change(self)


class Batch(ABC):
    """Computes the columns of several dense terms at once, which spares a loop over them."""

    @abstractmethod
    def columns(self, x: Floats) -> Floats:
        """A new [rows, terms] matrix."""

    def wide_columns(self, x: Floats) -> Wide:
        """The same without rounding errors. A kind whose columns can have any overrides this."""
        return Wide.of(self.columns(x))

    def times(self, x: Floats, matrix: Floats) -> Floats:
        """The columns times a matrix. A kind may have a quicker way than to compute them."""
        return self.columns(x) @ matrix

    def column_sums(self, x: Floats, factors: Floats) -> Floats:
        """A vector times the columns, for which the same holds."""
        return factors @ self.columns(x)


class DenseTerm(Term):
    """A term of one column, which any row may have a value in."""

    @property
    def width(self) -> int:
        return 1

    @classmethod
    @abstractmethod
    def batch(cls, terms: Sequence[Self]) -> Batch:
        """What computes the columns of these terms."""

    @abstractmethod
    def expression(self, variables: Sequence[Variable]) -> Expression:
        """Its column, for the exports."""

    def contribution(self, coefficients: Floats, variables: Sequence[Variable]) -> Expression:
        return scaled(self.expression(variables), float(coefficients[0]))


class SparseTerm(Term):
    """A term of many columns, nearly all of which are 0 in any one row."""

    @abstractmethod
    def entries(self, x: Floats) -> tuple[Ints, Floats]:
        """Which columns each row fills, and with what. Both are [rows, entries in a row]."""

    @abstractmethod
    def combine(self, x: Floats, coefficients: Floats) -> Floats:
        """Its columns times `coefficients`, which is [columns] or [columns, k]."""
