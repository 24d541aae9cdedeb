"""The terms that the options `degree` and `interactions` stand for."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fitline.design.terms.levels import Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.product import Product
from fitline.design.terms.term import DenseTerm, Term


@dataclass(frozen=True, slots=True)
class Polynomial:
    """Powers of the numbers up to `degree` and, with `interactions`, their products."""

    degree: int
    interactions: bool

    def terms(
        self, main_effects: Sequence[Power | Levels], highest: Mapping[int, int] | None = None
    ) -> list[Term]:
        """The main effects, then the other terms by degree.

        `highest` has the highest exponent of each feature that cannot take them all.
        """
        terms: list[Term] = list(main_effects)
        for factors in self._higher_terms(main_effects):
            if not highest or all(
                power.exponent <= highest.get(power.feature, power.exponent) for power in factors
            ):
                terms.append(_product(factors))
        return terms

    def missing_terms(
        self, main_effects: Sequence[Power | Levels], incomplete: Collection[int]
    ) -> list[Term]:
        """What lets a summary take any fill for the `incomplete` features once its rows are gone.

        These are their indicators, and each product with indicators in place of some factors.
        """
        terms: list[Term] = [Missing(feature) for feature in sorted(incomplete)]
        for powers in self._higher_terms(main_effects) if incomplete else ():
            choices: list[list[DenseTerm]] = [
                [power, Missing(power.feature)] if power.feature in incomplete else [power]
                for power in powers
            ]
            terms += (_product(each) for each in itertools.product(*choices) if each != powers)
        return list(dict.fromkeys(terms))

    def _higher_terms(self, main_effects: Sequence[Power | Levels]) -> Iterator[tuple[Power, ...]]:
        """The factors of each term that is not a main effect."""
        numbers = [effect for effect in main_effects if isinstance(effect, Power)]
        if self.interactions and self.degree == 1:
            yield from itertools.combinations(numbers, 2)
        for degree in range(2, self.degree + 1):
            if not self.interactions:
                yield from ((number.raised_to(degree),) for number in numbers)
                continue
            for chosen in itertools.combinations_with_replacement(range(len(numbers)), degree):
                yield tuple(numbers[at].raised_to(times) for at, times in Counter(chosen).items())

    def count(self, numbers: int) -> int:
        """How many terms that many numbers make, which may be far too many to list."""
        if not self.interactions:
            return numbers * self.degree
        if self.degree == 1:
            return numbers + math.comb(numbers, 2)
        return math.comb(numbers + self.degree, numbers) - 1

    def count_with_missing(self, terms: int, incomplete: int) -> int:
        """A bound on the terms once `missing_terms` has added its own."""
        if not self.interactions:
            return terms + incomplete
        return terms * int(2 ** min(incomplete, max(self.degree, 2)))


def _product(factors: tuple[DenseTerm, ...]) -> DenseTerm:
    return factors[0] if len(factors) == 1 else Product(factors)
