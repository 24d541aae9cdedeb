"""What the functions and the arithmetic in a formula compute."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast, get_args

import polars as pl

from fitline.design.expression import (
    Apply,
    Compare,
    Comparison,
    Constant,
    Expression,
    Feature,
    Function,
    IsLevel,
    Quotient,
    Raise,
    Sum,
    Times,
    scaled,
)
from fitline.design.formula.syntax import (
    COMPARISONS,
    Call,
    Chain,
    Formula,
    Leaf,
    Negated,
    Node,
    is_name,
)
from fitline.errors import quote, suggestion
from fitline.tables.cells.columns import Column
from fitline.tables.cells.dates import read_iso

FUNCTIONS = tuple(function for function in get_args(Function) if function != "floor")
# These cannot be nested in arithmetic.
TERM_FUNCTIONS = ("s", "C", "poly", "month", "weekday", "hour", "offset")


@dataclass(frozen=True)
class Arithmetic:
    """Turns the arithmetic inside a formula's functions into an `Expression`.

    `column_of` gives the position and the reading of the column that a name means.
    """

    formula: Formula
    column_of: Callable[[Node], tuple[int, Column]]

    def expression(self, node: Node) -> Expression:
        match node:
            case Leaf():
                return self._leaf(node)
            case Negated(operand=operand):
                return scaled(self.expression(operand), -1)
            case Call():
                return self._call(node)
        if node.token.is_sign(*COMPARISONS):
            return self._comparison(node)
        if node.token.is_sign(":"):
            raise self.formula.mistake(node, "inside a function, multiply with *.")
        if node.token.is_sign("^", "**"):
            return Raise(self.expression(node.first), self._exponent(node.rest[0][1]))
        return self._chain(node)

    def only_argument(self, call: Call, *keywords: str) -> Node:
        if len(call.arguments) != 1 or call.keywords.keys() - keywords:
            more = "".join(f", and perhaps {keyword}=" for keyword in keywords)
            raise self.formula.mistake(call, f"{call.token.value}() takes one argument{more}.")
        return call.arguments[0]

    def _leaf(self, leaf: Leaf) -> Expression:
        if leaf.token.kind == "number" and math.isfinite(number := float(leaf.token.value)):
            return Constant(number)
        if not is_name(leaf):
            problem = "expected a column or a number. A column's name goes in `backticks`."
            raise self.formula.mistake(leaf, problem)
        position, column = self.column_of(leaf)
        if column.kind == "category":
            raise self.formula.mistake(
                leaf,
                f"{quote(column.name)} is a category, so it has no number to compute with. "
                f"Compare it with a level, as in I({leaf.token.written} == 'north').",
            )
        return Feature(position)

    def _call(self, call: Call) -> Expression:
        function = call.token.value
        if function == "I":
            return self.expression(self.only_argument(call))
        if function in FUNCTIONS:
            return Apply(cast(Function, function), self.expression(self.only_argument(call)))
        if function in TERM_FUNCTIONS:
            raise self.formula.mistake(call, f"{function}() cannot be inside another function.")
        known = ("I", *FUNCTIONS, *TERM_FUNCTIONS)
        hint = suggestion("log" if function == "ln" else function, known)
        raise self.formula.mistake(
            call,
            f"there is no function {quote(function)}.{hint} The functions are {', '.join(known)}.",
        )

    def _chain(self, chain: Chain) -> Expression:
        direct = [self.expression(chain.first)]
        inverse: list[Expression] = []  # Those that are subtracted, or divided by.
        for sign, operand in chain.rest:
            (direct if sign.is_sign("+", "*") else inverse).append(self.expression(operand))
        if chain.token.is_sign("+", "-"):
            return Sum((*direct, *(scaled(each, -1) for each in inverse)))
        product = Times(tuple(direct))
        return Quotient(product, Times(tuple(inverse))) if inverse else product

    def _exponent(self, node: Node) -> float:
        if isinstance(node, Negated):
            return -self._exponent(node.operand)
        if isinstance(exponent := self.expression(node), Constant):
            return exponent.value
        raise self.formula.mistake(node, "an exponent must be a plain number, as in x^0.5.")

    def _comparison(self, chain: Chain) -> Expression:
        (sign, right), *more = chain.rest
        if more:
            problem = "compare two things at a time, as in I((0 < x) * (x < 9))."
            raise self.formula.mistake(Leaf(more[0][0]), problem)
        comparison = cast(Comparison, sign.value)
        if not (isinstance(right, Leaf) and right.token.kind == "text" and is_name(chain.first)):
            return Compare(comparison, self.expression(chain.first), self.expression(right))
        position, column = self.column_of(chain.first)
        if column.kind == "category" and comparison in ("==", "!="):
            return Compare(comparison, IsLevel(position, right.token.value), Constant(1))
        days = read_iso(pl.Series([right.token.value])) if column.kind == "date" else None
        if days is None:
            raise self.formula.mistake(
                right,
                "compare a number with a number, a date with one such as '2024-01-31', and a "
                "category with a level, by == or !=.",
            )
        return Compare(comparison, Feature(position), Constant(float(days[0])))
