"""How features become terms."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, groupby, product
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints, long_rows
from fitline.design.features import Levels
from fitline.numerics.wide import Wide
from fitline.tables.table import match_key

GAP = -1
Factor = tuple[int, int]  # A feature, and its power, its level's position, or GAP.
Term = tuple[Factor, ...]  # A product. The empty one is the constant, and always comes first.


@dataclass(frozen=True, eq=False)
class Design:
    """Terms are products of powers of `(x - centre) / scale`, and indicators of levels.

    Scales are powers of two, so that dividing by one is exact. Each category's first level is
    its reference and has no term. A feature in `gaps` counts as 0 where it is missing, and has a
    GAP factor that is 1 there; this lets a mean be filled in after the rows are gone.
    """

    centre: Floats
    scale: Floats
    levels: Levels
    degree: int = 1
    interactions: bool = False
    gaps: tuple[int, ...] = ()

    @cached_property
    def _plan(self) -> "_Plan":
        sizes = tuple((at, len(levels)) for at, levels in self.levels.items())
        return _plan(len(self.centre), sizes, self.degree, self.interactions, self.gaps)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self._plan.terms

    @cached_property
    def linear(self) -> bool:
        """Whether the terms after the constant are just the features."""
        return not (self.levels or self.gaps or self._plan.products)

    @cached_property
    def _shrink(self) -> Floats:
        return 1 / self.scale

    @cached_property
    def _codes(self) -> dict[int, dict[str, int]]:
        return {
            at: {match_key(level): code for code, level in enumerate(levels)}
            for at, levels in self.levels.items()
        }

    def same(self, other: "Design") -> bool:
        return self is other or (
            self._plan is other._plan
            and self.levels == other.levels
            and np.array_equal(self.centre, other.centre)
            and np.array_equal(self.scale, other.scale)
        )

    def code(self, feature: int, level: str) -> int | None:
        return self._codes[feature].get(match_key(level))

    def recode(self, x: Floats, levels: Levels) -> Floats:
        """`x` with positions among `levels` turned into this design's; -1 for an unseen level."""
        if not levels:
            return x
        x = x.copy("K")
        for at, names in levels.items():
            codes = [-1 if (code := self.code(at, name)) is None else code for name in names]
            x[:, at] = np.array([*codes, np.nan])[np.fmin(x[:, at], len(names)).astype(np.intp)]
        return x

    def centred(self, x: Floats, out: Floats | None = None) -> Floats:
        out = np.empty_like(x) if out is None else out
        if len(x) < 1024 or not (x.flags.c_contiguous and out.flags.c_contiguous):
            np.subtract(x, self.centre, out=out)
            return out
        (long, rest), (long_out, rest_out) = long_rows(x), long_rows(out)
        np.subtract(long, np.tile(self.centre, long.shape[1] // x.shape[1]), out=long_out)
        np.subtract(rest, self.centre, out=rest_out)
        return out

    def expand(self, x: Floats, out: Floats | None = None) -> Floats:
        """[rows, terms], without the constant."""
        if self.linear:
            out = self.centred(x, out)
            out *= self._shrink
            return out
        out = np.empty((len(x), len(self.terms) - 1), order="F") if out is None else out
        self._fill(out, x, (self._observed(x) - self.centre) * self._shrink, out)
        return out

    @cached_property
    def dense(self) -> "Design":
        """Without the indicators of levels, which are cheaper to look up than to multiply."""
        references = {at: levels[:1] for at, levels in self.levels.items()}
        return self if references == self.levels else replace(self, levels=references)

    @cached_property
    def dense_terms(self) -> Ints:
        """Where the terms of `dense` are among these."""
        place = {term: position for position, term in enumerate(self.terms)}
        return np.array([place[term] for term in self.dense.terms])

    def indicators(self, x: Floats) -> Ints:
        """[rows, categories]: the position of the term that is 1, or 0 where none is."""
        first = self._plan.first_level
        codes = x[:, list(first)]
        return np.where(codes > 0, codes + list(first.values()), 0).astype(np.intp)

    def combine(self, x: Floats, weights: Floats) -> Floats:
        """The terms times `weights`, which is [terms] or [terms, k], for a few thousand rows."""
        dense = self.dense
        terms, own = dense.expand(x), weights if dense is self else weights[self.dense_terms]
        # One dot product a row, unlike a matrix product, rounds the same way in any batch.
        values: Floats = own[0] + (
            np.vecdot(np.ascontiguousarray(terms), own[1:]) if own.ndim == 1 else terms @ own[1:]
        )
        for positions in () if dense is self else self.indicators(x).T:
            values += (weights[positions].T * (positions > 0)).T
        return values

    def expand_wide(self, x: Floats, out: Wide) -> None:
        """`expand` without its rounding errors. `out` starts as zeros."""
        self._fill(out, x, Wide.sum(self._observed(x), -self.centre).scaled(self._shrink), out.hi)

    def _observed(self, x: Floats) -> Floats:
        return np.where(np.isnan(x), self.centre, x) if self.gaps else x

    def _fill(self, out: Any, x: Floats, centred: Floats | Wide, leading: Floats) -> None:
        plan = self._plan
        if self.levels:
            leading[...] = 0
        out[:, plan.numeric_terms] = centred[:, plan.numeric]
        for at, first in plan.first_level.items():
            rows = np.flatnonzero(x[:, at] > 0)
            leading[rows, first - 1 + x[rows, at].astype(np.intp)] = 1
        if self.gaps:
            leading[:, plan.gap_terms] = np.isnan(x[:, self.gaps])
        for target, left, right in plan.products:
            out[:, target] = out[:, left] * out[:, right]

    def term_names(self, features: tuple[str, ...]) -> list[str]:
        def name(at: int, power: int) -> str:
            if at in self.levels:
                return f"{features[at]}={self.levels[at][power]}"
            return features[at] if power == 1 else f"{features[at]}^{power}"

        return ["*".join(name(*factor) for factor in term) for term in self.terms[1:]]


def count_terms(features: int, levels: Levels, degree: int, interactions: bool) -> int:
    """Without listing them, as there may be far too many; the constant is not counted."""
    numeric = features - len(levels)
    count = numeric * degree
    if interactions:
        count = math.comb(numeric + max(degree, 2), numeric) - 1 - numeric * (degree == 1)
    return count + sum(max(len(names) - 1, 0) for names in levels.values())


def with_gaps(terms: int, degree: int, interactions: bool, gaps: int) -> int:
    """A bound on the terms once `gaps` features have GAP factors."""
    return terms * 2 ** min(gaps, max(degree, 2)) if interactions else terms + gaps


@dataclass(frozen=True, eq=False)
class _Plan:
    """The terms, and where `expand` puts each; positions do not count the constant."""

    terms: tuple[Term, ...]
    numeric: Ints | slice
    numeric_terms: Ints | slice
    first_level: dict[int, int]
    gap_terms: list[int]
    products: list[tuple[Ints | slice, ...]]  # out[target] = out[left] * out[right], in order.


@lru_cache(maxsize=64)
def _plan(
    features: int, sizes: tuple[Factor, ...], degree: int, interactions: bool, gaps: tuple[int, ...]
) -> _Plan:
    levels = dict(sizes)
    numeric = [at for at in range(features) if at not in levels]
    terms: list[Term] = [()]
    terms += [((at, code),) for at in range(features) for code in range(1, levels.get(at, 2))]
    for order in range(2, max(degree, 1 + interactions) + 1):
        if not interactions:
            terms += [((at, order),) for at in numeric]
            continue
        for chosen in combinations_with_replacement(numeric, order):
            term = tuple((at, len(list(run))) for at, run in groupby(chosen))
            terms += [term] * (degree > 1 or len(term) > 1)
    if gaps:
        terms += [((at, GAP),) for at in gaps]
        for term in tuple(terms):
            terms += product(*([(at, power)] + [(at, GAP)] * (at in gaps) for at, power in term))
        terms = list(dict.fromkeys(terms))
    place = {term: position - 1 for position, term in enumerate(terms)}
    steps: dict[int, list[tuple[int, int, int]]] = {}
    for term in terms[1:]:
        at, power = term[-1]
        order = sum(abs(power) for _, power in term)
        if at not in levels and order > 1:
            left = term[:-1] + ((at, power - 1),) * (power > 1)
            steps.setdefault(order, []).append(
                (place[term], place[left], place[((at, min(power, 1)),)])
            )
    return _Plan(
        tuple(terms),
        _index(numeric),
        _index([place[((at, 1),)] for at in numeric]),
        {at: place[((at, 1),)] for at, size in sizes if size > 1},
        [place[((at, GAP),)] for at in gaps],
        [tuple(map(_index, zip(*steps[order], strict=True))) for order in sorted(steps)],
    )


def _index(positions: Any) -> Ints | slice:
    """A slice where possible, which numpy serves without a copy."""
    if positions and list(positions) == list(range(positions[0], positions[-1] + 1)):
        return slice(positions[0], positions[-1] + 1)
    return np.array(positions, dtype=np.intp)
