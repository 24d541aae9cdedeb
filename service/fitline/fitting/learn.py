"""The terms that some rows support: their levels, their powers, and what fills a missing value."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.missing import FILLING, Policy
from fitline.design.terms.levels import LevelFill, Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.options import FitOptions
from fitline.passes.frame import Frame
from fitline.passes.summary import Part

_NO_ROWS = 1e-13  # A share of the weight below this is rounding.


@dataclass(frozen=True, eq=False)
class Learnt:
    """What a part shows of each feature. It does not depend on the degree."""

    main_effects: list[Power | Levels]
    indicators: list[Missing]
    means: Floats  # Of each number; 0 for a category.
    highest_exponents: dict[int, int]  # Of the numbers that cannot take every power.

    def design(self, frame: Frame, degree: int) -> Design:
        polynomial = replace(frame.polynomial, degree=degree)
        terms = polynomial.terms(self.main_effects, self.highest_exponents)
        design = Design((*terms, *self.indicators))
        # The frame's own design has its caches filled already.
        return frame.design if design == frame.design and not design.categories else design


def learn(frame: Frame, part: Part, policy: Policy, options: FitOptions) -> Learnt:
    design, sums = frame.design, part.gram.hi[0] / part.weight
    spans = {id(term): span for term, span in zip(design.terms, design.spans, strict=True)}
    # Without an intercept, the first category stands in for it: every level gets a column.
    without_reference = None if options.fit_intercept else _first_category(design)
    main_effects: list[Power | Levels] = []
    indicators, means = [], np.zeros(len(design.main_effects))
    for feature, effect in design.main_effects.items():
        missing = 0.0 if effect.fill is None else sums[design.positions[Missing(feature).key]]
        has_indicator = policy == "indicator" and missing > 0
        if has_indicator:
            indicators.append(Missing(feature))
        present = 1 - missing if 1 - missing > _NO_ROWS else np.inf
        column_means = sums[spans[id(effect)]] / present
        if isinstance(effect, Power):
            means[feature] = mean = effect.centre + effect.scale * float(column_means[0])
            main_effects.append(replace(effect, fill=mean) if policy in FILLING else effect)
        else:
            fill = _level_fill(policy, has_indicator)
            main_effects.append(
                _seen_levels(effect, column_means, fill, feature != without_reference)
            )
    has_constant = options.fit_intercept or without_reference is not None
    return Learnt(main_effects, indicators, means, _supported_exponents(part, has_constant))


def _first_category(design: Design) -> int | None:
    return min(design.categories, default=None)


def _level_fill(policy: Policy, has_indicator: bool) -> LevelFill | None:
    if has_indicator:
        return "zero"  # The missing level is a level of its own.
    return "average" if policy in FILLING else None


def _seen_levels(
    category: Levels, column_means: Floats, fill: LevelFill | None, has_reference: bool
) -> Levels:
    shares = np.append(1 - column_means.sum(), column_means)[: len(category.levels)]
    seen = shares > _NO_ROWS
    levels = tuple(compress(category.levels, seen))
    return replace(
        category,
        levels=levels,
        fill=fill,
        has_reference=has_reference,
        shares=tuple(shares[seen].tolist()),
    )


def _supported_exponents(part: Part, has_constant: bool) -> dict[int, int]:
    """A curve through k values has k coefficients. The constant is one, or else 0 takes one."""
    return {
        feature: len(values) - 1 if has_constant else len(values - {0.0})
        for feature, values in part.extent.few_values.items()
    }
