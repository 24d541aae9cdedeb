"""The shape of a model: which variables are multiplied, to what powers, and which are smoothed.

A formula and the options `degree` and `interactions` are two ways to say one.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fitline.design.terms.crossed import Crossed
from fitline.design.terms.levels import Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.product import Product
from fitline.design.terms.smooth import Smooth, Smoothing
from fitline.design.terms.term import DenseTerm, Term

MAX_FACTORS = 8
Monomial = tuple[tuple[int, int], ...]  # Variables, each with its exponent. A category's is 1.
Encodings = Sequence[Power | Levels]  # For each variable, its first power or its levels.


@dataclass(frozen=True)
class Shape:
    monomials: tuple[Monomial, ...]
    smooths: tuple[Smoothing, ...] = ()

    @staticmethod
    def polynomial(
        variables: int, numbers: Sequence[int], degree: int, interactions: bool
    ) -> "Shape":
        """Every variable, the numbers' powers up to `degree`, and perhaps their products."""
        monomials: list[Monomial] = [((variable, 1),) for variable in range(variables)]
        if interactions and degree == 1:
            monomials += (
                ((one, 1), (other, 1)) for one, other in itertools.combinations(numbers, 2)
            )
        for total in range(2, degree + 1):
            if interactions:
                chosen = itertools.combinations_with_replacement(numbers, total)
                monomials += (tuple(Counter(each).items()) for each in chosen)
            else:
                monomials += (((number, total),) for number in numbers)
        return Shape(tuple(monomials))

    @staticmethod
    def count_polynomial(numbers: int, degree: int, interactions: bool) -> int:
        """How many terms that many numbers make, which may be far too many to list."""
        if not interactions:
            return numbers * degree
        if degree == 1:
            return numbers + math.comb(numbers, 2)
        return math.comb(numbers + degree, numbers) - 1

    @cached_property
    def highest_exponent(self) -> int:
        return max((exponent for monomial in self.monomials for _, exponent in monomial), default=1)

    @cached_property
    def smoothed_variables(self) -> set[int]:
        return {variable for smooth in self.smooths for variable in smooth.variables}

    def stands_alone(self, variable: int) -> bool:
        """Whether the variable is a term, and is in no other."""
        having = [len(each) for each in self.monomials if variable in dict(each)]
        having += (len(each.variables) for each in self.smooths if variable in each.variables)
        return having == [1]

    def without(self, variable: int | None) -> "Shape":
        if variable is None:
            return self
        return Shape(
            tuple(each for each in self.monomials if variable not in dict(each)),
            tuple(each for each in self.smooths if variable not in each.variables),
        )

    def up_to(self, degree: int) -> "Shape":
        """The polynomial of a lower degree. With interactions, degree 1 has the pairs."""
        if degree >= self.highest_exponent:
            return self
        kept = (each for each in self.monomials if _degree(each) <= degree or _is_pair(each))
        return Shape(tuple(kept))

    def within(self, highest_exponents: Mapping[int, int]) -> "Shape":
        """Without the higher powers that some variables cannot take."""

        def is_within(monomial: Monomial) -> bool:
            return all(power <= max(highest_exponents.get(at, power), 1) for at, power in monomial)

        if not highest_exponents:
            return self
        return Shape(tuple(filter(is_within, self.monomials)), self.smooths)

    @cached_property
    def closure(self) -> "Shape":
        """With every monomial that divides one of these, as a change of centre makes those too."""
        closed = dict.fromkeys(self.monomials)
        unchecked = [monomial for monomial in closed if _degree(monomial) > 1]
        while unchecked:
            for lower in _one_lower(unchecked.pop()):
                if lower and lower not in closed:
                    closed[lower] = None
                    unchecked.append(lower)
        return Shape(tuple(closed), self.smooths)

    @property
    def is_closed(self) -> bool:
        """Whether it is its own closure. It never lists more monomials than it has."""
        monomials = {(), *self.monomials}
        return all(lower in monomials for each in self.monomials for lower in _one_lower(each))

    def count_columns(self, levels: Mapping[int, int], incomplete: Collection[int] = ()) -> int:
        """The columns of `summary_terms`, given each category's number of levels."""

        def columns(variable: int, exponent: int) -> int:
            own = max(levels[variable] - 1, 0) if variable in levels else 1
            return own + 1 if exponent == 1 and variable in incomplete else own

        products = sum(math.prod(itertools.starmap(columns, each)) for each in self.monomials)
        smooths = sum(smooth.count_columns(levels) for smooth in self.smooths)
        return products + smooths + len(self.smoothed_variables.intersection(incomplete))

    def summary_terms(self, encodings: Encodings, incomplete: Collection[int]) -> list[Term]:
        """The terms of a summary, in which every category has a reference.

        Each term comes again with indicators in place of the `incomplete` variables. That lets the
        summary take any fill for them once its rows are gone.
        """
        terms: list[Term] = []
        with_indicators: list[Term] = []
        for monomial in self.monomials:
            factors = _factors(monomial, encodings)
            terms.append(product_of(factors))
            if incomplete:
                choices = [
                    [factor, Missing(variable)]
                    if exponent == 1 and variable in incomplete
                    else [factor]
                    for factor, (variable, exponent) in zip(factors, monomial, strict=True)
                ]
                _, *others = itertools.product(*choices)
                with_indicators += map(product_of, others)
        terms += (smooth.term(encodings) for smooth in self.smooths)
        indicators = map(Missing, sorted(self.smoothed_variables.intersection(incomplete)))
        return (
            terms + with_indicators + [each for each in indicators if each not in with_indicators]
        )

    def model_terms(self, encodings: Encodings, has_intercept: bool) -> list[Term]:
        """The terms of a model, with no column that earlier ones imply.

        A category has a reference where the term without it is there already, or is the intercept.
        """
        # By the numbers that multiply them: the sets of categories that have their columns.
        covered: dict[Monomial, set[frozenset[int]]] = defaultdict(set)
        if has_intercept:
            covered[()].add(frozenset())
        terms = []
        for monomial in self.monomials:
            factors = _factors(monomial, encodings)
            categories = [factor.variable for factor in factors if isinstance(factor, Levels)]
            numbers = tuple(each for each in monomial if each[0] not in categories)
            for has_reference in _codings(categories, covered[numbers]):
                terms.append(product_of(list(_coded(factors, has_reference))))
        return [*terms, *(smooth.term(encodings) for smooth in self.smooths)]


def monomial_of(term: Term) -> Monomial | None:
    """None for a smooth term, and for one with an indicator that a value is missing."""
    factors = term.each_factor()
    if any(isinstance(factor, Missing | Smooth) for factor in factors):
        return None
    return tuple((factor.variables[0], factor.degree) for factor in factors)


def in_order(monomials: Iterable[Monomial]) -> list[Monomial]:
    """Main effects first, and so on by degree, as `Shape.polynomial` has them."""

    def key(monomial: Monomial) -> tuple[int, list[int]]:
        return _degree(monomial), [at for at, exponent in monomial for _ in range(exponent)]

    return sorted(monomials, key=key)


def _degree(monomial: Monomial) -> int:
    return sum(exponent for _, exponent in monomial)


def _is_pair(monomial: Monomial) -> bool:
    return len(monomial) == _degree(monomial) == 2


def _one_lower(monomial: Monomial) -> Iterator[Monomial]:
    for position, (variable, exponent) in enumerate(monomial):
        lowered = ((variable, exponent - 1),) if exponent > 1 else ()
        yield monomial[:position] + lowered + monomial[position + 1 :]


def _factors(monomial: Monomial, encodings: Encodings) -> list[DenseTerm | Levels]:
    factors: list[DenseTerm | Levels] = []
    for variable, exponent in monomial:
        encoding = encodings[variable]
        if isinstance(encoding, Power) and exponent > 1:
            encoding = replace(encoding, exponent=exponent)
        factors.append(encoding)
    return factors


def product_of(factors: Sequence[DenseTerm | Levels]) -> Term:
    if len(factors) == 1:
        return factors[0]
    dense = tuple(factor for factor in factors if isinstance(factor, DenseTerm))
    return Product(dense) if len(dense) == len(factors) else Crossed(tuple(factors))


def _codings(categories: list[int], covered: set[frozenset[int]]) -> list[dict[int, bool]]:
    """For the terms that a product of categories adds: whether each category has a reference.

    The product spans one block of columns for each subset of the categories, all with references.
    Those that are not `covered` yet are wanted. Two that differ by one category join into a block
    in which it has no reference.
    """
    sizes = range(len(categories) + 1)
    subsets = [each for size in sizes for each in itertools.combinations(categories, size)]
    blocks = [dict.fromkeys(each, True) for each in subsets if frozenset(each) not in covered]
    covered.update(map(frozenset, subsets))
    while pair := _joinable(blocks):
        smaller, larger = pair
        (added,) = larger.keys() - smaller.keys()
        blocks.remove(smaller)
        larger[added] = False
    return blocks


def _joinable(blocks: list[dict[int, bool]]) -> tuple[dict[int, bool], dict[int, bool]] | None:
    for smaller, larger in itertools.combinations(blocks, 2):
        added = larger.keys() - smaller.keys()
        if len(added) == 1 and larger == smaller | dict.fromkeys(added, True):
            return smaller, larger
    return None


def _coded(
    factors: Sequence[DenseTerm | Levels], has_reference: dict[int, bool]
) -> Iterator[DenseTerm | Levels]:
    for factor in factors:
        if not isinstance(factor, Levels):
            yield factor
        elif factor.variable in has_reference:
            yield replace(factor, has_reference=has_reference[factor.variable])
