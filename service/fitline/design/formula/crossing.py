"""The terms that a formula's signs stand for, by the rules that R has."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fitline.design.formula.syntax import COMPARISONS, Call, Chain, Formula, Leaf, Negated, Node
from fitline.design.shape import MAX_FACTORS, Monomial
from fitline.limits import Limits

Terms = dict[Monomial, None]  # A set that keeps its order.


@dataclass
class Crossing:
    """Expands sums and products. `terms_of` gives the terms of a name, the dot or a function."""

    formula: Formula
    terms_of: Callable[[Leaf | Call], list[Monomial]]
    limits: Limits
    has_intercept: bool | None = field(default=None, init=False)  # None unless it says 0 or 1.

    def terms(self) -> list[Monomial]:
        return list(self._sum(self.formula.right, outermost=True))

    def _sum(self, node: Node, outermost: bool = False) -> Terms:
        addends = [(True, node)]
        if isinstance(node, Chain) and node.token.is_sign("+", "-"):
            addends = [(True, node.first), *((sign.value == "+", each) for sign, each in node.rest)]
        terms: Terms = {}
        for adds, addend in addends:
            while isinstance(addend, Negated):
                adds, addend = not adds, addend.operand
            if outermost and isinstance(addend, Leaf) and addend.token.written in ("0", "1"):
                is_one = addend.token.written == "1"
                self.has_intercept = is_one if adds else not is_one  # As in R, - 0 is + 1.
            elif adds:
                terms |= self._product(addend)
                self._limit(len(terms))
            else:
                for term in self._product(addend):
                    terms.pop(term, None)
        return terms

    def _product(self, node: Node) -> Terms:
        if isinstance(node, Leaf | Call):
            return dict.fromkeys(self.terms_of(node))
        if isinstance(node, Negated) or node.token.is_sign("+", "-"):
            return self._sum(node)
        terms = self._product(node.first)
        for sign, operand in node.rest:
            if sign.is_sign("/", *COMPARISONS):
                problem = f"put arithmetic inside I(), as in I(a {sign.value} b)."
                raise self.formula.mistake(Leaf(sign), problem)
            if sign.is_sign("^", "**"):
                return self._crossed_with_itself(terms, node, operand)
            others = self._product(operand)
            products = self._interactions(terms, others, Leaf(sign))
            terms = products if sign.is_sign(":") else terms | others | products
        return terms

    def _crossed_with_itself(self, terms: Terms, node: Chain, times: Node) -> Terms:
        """`(a + b + c)^2` is the three and their pairs."""
        counts = map(str, range(1, MAX_FACTORS + 1))
        is_count = isinstance(times, Leaf) and times.token.written in counts
        if len(terms) < 2 or not is_count:
            raise self.formula.mistake(
                node, "for powers write poly(x, 2) or I(x^2). Here ^ is for pairs, as in (a + b)^2."
            )
        crossed = terms
        for _ in range(int(times.token.written) - 1):
            crossed = crossed | self._interactions(crossed, terms, node)
        return crossed

    def _interactions(self, left: Terms, right: Iterable[Monomial], place: Node) -> Terms:
        products: Terms = {}
        for second in right:
            for first in left:
                # As in R, a:a is a.
                exponents = dict(sorted([*first, *second]))
                if len(exponents) > MAX_FACTORS:
                    problem = f"a term may multiply up to {MAX_FACTORS} variables."
                    raise self.formula.mistake(place, problem, "limit_exceeded")
                products[tuple(exponents.items())] = None
            self._limit(len(products))
        return products

    def _limit(self, terms: int) -> None:
        self.limits.enforce("max_terms", terms, "Terms of the formula", "Use fewer")
