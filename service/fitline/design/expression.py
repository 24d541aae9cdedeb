"""Arithmetic on a row's features, as a tree that numpy, SQL and ONNX each translate.

A value that is missing, or outside a function's domain, makes the whole result null.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Function = Literal["log", "log1p", "log10", "sqrt", "exp", "abs", "floor"]
Comparison = Literal["<", "<=", ">", ">=", "==", "!="]


@dataclass(frozen=True, slots=True)
class Constant:
    value: float


@dataclass(frozen=True, slots=True)
class Feature:
    """The value of a number, a date or a time."""

    feature: int


@dataclass(frozen=True, slots=True)
class IsLevel:
    """1 where a category has this level, else 0."""

    feature: int
    level: str


@dataclass(frozen=True, slots=True)
class Sum:
    addends: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Times:
    factors: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Quotient:
    numerator: "Expression"
    denominator: "Expression"


@dataclass(frozen=True, slots=True)
class Raise:
    base: "Expression"
    exponent: float


@dataclass(frozen=True, slots=True)
class Apply:
    function: Function
    argument: "Expression"


@dataclass(frozen=True, slots=True)
class Compare:
    """1 where the comparison holds, else 0."""

    comparison: Comparison
    left: "Expression"
    right: "Expression"


# A formula cannot say the kinds below. Terms use them to spell themselves out for the exports.


@dataclass(frozen=True, slots=True)
class Lookup:
    """One value for each level of a category."""

    feature: int
    levels: tuple[str, ...]
    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Choose:
    """One value for each number that `key` may be."""

    key: "Expression"
    keys: tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Filled:
    """`fill` where any of the features is missing, and otherwise the value."""

    value: "Expression"
    features: tuple[int, ...]
    fill: float | None  # None for null.


@dataclass(frozen=True, slots=True)
class OrZero:
    """The value, or 0 where that is null."""

    value: "Expression"


@dataclass(frozen=True, slots=True)
class Clip:
    """The value, or the nearer bound where it lies outside them."""

    value: "Expression"
    low: float
    high: float


Expression = (
    Constant | Feature | IsLevel | Sum | Times | Quotient | Raise | Apply | Compare
    | Lookup | Choose | Filled | OrZero | Clip
)  # fmt: skip


def minus(value: Expression, amount: float) -> Expression:
    return Sum((value, Constant(-amount)))


def scaled(value: Expression, amount: float) -> Expression:
    return Times((Constant(amount), value))


def inputs_of(expression: Expression) -> Iterator[Feature | IsLevel]:
    """Each place where an expression from a formula reads a feature."""
    operands: tuple[Expression, ...] = ()
    match expression:
        case Feature() | IsLevel():
            yield expression
        case Sum(operands) | Times(operands):
            pass
        case Quotient(left, right) | Compare(_, left, right):
            operands = left, right
        case Raise(operand) | Apply(_, operand):
            operands = (operand,)
    for operand in operands:
        yield from inputs_of(operand)
