"""Arithmetic on a row's features, as a tree that the SQL and ONNX exports translate.

A value that cannot be had, such as a missing number with no fill, makes the whole result null.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Constant:
    value: float


@dataclass(frozen=True, slots=True)
class Number:
    """The value of a number, date or time, or `fill` where it is missing."""

    feature: int
    fill: float | None


@dataclass(frozen=True, slots=True)
class Lookup:
    """One value for each level of a category, and `fill` where the level is missing."""

    feature: int
    levels: tuple[str, ...]
    values: tuple[float, ...]
    fill: float | None


@dataclass(frozen=True, slots=True)
class IsMissing:
    """1 where the feature has no value, else 0."""

    feature: int


@dataclass(frozen=True, slots=True)
class Sum:
    addends: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Times:
    factors: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Clip:
    """The value, or the nearer bound where it lies outside them."""

    value: "Expression"
    low: float
    high: float


Expression = Constant | Number | Lookup | IsMissing | Sum | Times | Clip


def minus(value: Expression, amount: float) -> Expression:
    return Sum((value, Constant(-amount)))


def scaled(value: Expression, amount: float) -> Expression:
    return Times((Constant(amount), value))
