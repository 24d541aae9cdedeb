"""The terms that some rows support: their levels, their powers, and what fills a missing value."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Floats
from fitline.design.basis import centrable_variables
from fitline.design.design import Design
from fitline.design.missing import FILLING, Policy
from fitline.design.shape import Shape
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import LevelFill, Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.power import Power
from fitline.design.terms.smooth import Smooth
from fitline.design.terms.term import Term
from fitline.fitting.summarise import SplitSummary
from fitline.numerics.wide import power_of_two
from fitline.options import FitOptions
from fitline.passes.frame import Frame
from fitline.passes.summary import Part

_NO_ROWS = 1e-13  # A share of the weight below this is rounding.


@dataclass(frozen=True, eq=False)
class Learnt:
    """What a part shows of each variable. It does not depend on the degree."""

    frame: Frame
    part: Part
    options: FitOptions
    encodings: tuple[Power | Levels, ...]
    indicators: list[Missing]
    absorbed_terms: tuple[Term, ...]  # These follow the design's in a model.
    means: Floats  # Of each number that a term has; else 0.
    highest_exponents: dict[int, int]  # Of the numbers that cannot take every power.
    times: list[int]  # The variables that are dates, or what order_by names.

    def shape(self, degree: int) -> Shape:
        """The one that was asked for, without the absorbed category."""
        shape = self.frame.shape.without(self.frame.absorbed)
        return shape if self.options.formula else shape.up_to(degree)

    def design(self, degree: int) -> Design:
        shape = self.shape(degree).within(self.highest_exponents)
        terms = shape.model_terms(self.encodings, self.options.fit_intercept)
        design = Design((*terms, *self.indicators), self.encodings)
        if self.options.formula and design.degree > 1:
            return self._centred_where_possible(design)
        if design == self.frame.design and not design.categories:
            return self.frame.design  # It has its caches filled already.
        return design

    def _centred_where_possible(self, design: Design) -> Design:
        centres, scales = (each.copy() for each in design.units)
        uncentred = list(design.numbers.keys() - centrable_variables(design))
        centres[uncentred] = 0
        scales[uncentred] = power_of_two(self.part.extent.magnitude[uncentred])
        return design.rescaled(centres, scales)


def learn(sums: SplitSummary, part: Part, options: FitOptions) -> Learnt:
    frame, policy = sums.frame, sums.policy
    encodings = list(frame.design.encodings)
    indicators: dict[tuple[int, ...], Missing] = {}  # By the features whose absence they mark.
    absorbed_terms: tuple[Term, ...] = ()
    means = np.zeros(len(encodings))
    for variable, (column_means, missing) in _observed_means(frame, part).items():
        encoding = encodings[variable]
        # An absorbed category has no columns to fill with shares.
        has_indicator = missing > 0 and (policy == "indicator" or variable == frame.absorbed)
        if isinstance(encoding, Power):
            means[variable] = mean = encoding.centre + encoding.scale * float(column_means[0])
            encodings[variable] = replace(encoding, fill=mean) if policy in FILLING else encoding
        else:
            encodings[variable] = _seen_levels(encoding, column_means, _fill(policy, has_indicator))
        if variable == frame.absorbed:
            smooths = (each for each in frame.shape.smooths if variable in each.variables)
            levels = next((each.term(encodings) for each in smooths), encodings[variable])
            absorbed_terms = (levels, Missing(variable)) if has_indicator else (levels,)
        elif has_indicator:
            indicators.setdefault(sums.schema.variables[variable].features, Missing(variable))
    # Without an intercept, a category that is a term of its own stands in for one.
    has_constant = options.fit_intercept or any(
        ((variable, 1),) in frame.shape.monomials for variable in frame.design.categories
    )
    times = []
    if options.searches:
        times = [at for at in frame.design.numbers if sums.schema.is_time(at, options.order_by)]
    return Learnt(
        frame,
        part,
        options,
        tuple(encodings),
        list(indicators.values()),
        absorbed_terms,
        means,
        _supported_exponents(part, has_constant),
        times,
    )


def _observed_means(frame: Frame, part: Part) -> dict[int, tuple[Floats, float]]:
    """By variable: its columns' means over the rows that have it, and the share that lack it."""
    design, means = frame.design, part.gram.hi[0] / part.weight
    sums, missing = {}, {}
    for term, span in zip(design.terms, design.spans, strict=True):
        if isinstance(term, Missing):
            missing[term.variable] = float(means[span.start])
        elif term.degree == 1 and isinstance(term, Power | Levels):  # A variable's encoding.
            sums[term.variables[0]] = means[span]
    for smooth, span in design.smooth:
        for variable, margin_means in _margin_means(smooth, means[span], design).items():
            sums.setdefault(variable, margin_means)
    if frame.absorbed is not None:
        shares = part.group_weights / part.weight
        sums[frame.absorbed], missing[frame.absorbed] = shares[:-1], float(shares[-1])
    observed = {}
    for variable in sums:
        absent = missing.get(variable, 0.0)
        present = 1 - absent if 1 - absent > _NO_ROWS else np.inf  # With no rows, the mean is 0.
        observed[variable] = sums[variable] / present, absent
    return observed


def _margin_means(smooth: Smooth, means: Floats, design: Design) -> dict[int, Floats]:
    """The means that its variables' encodings would have, from those of its own columns."""
    margin_means = {}
    for margin, shares in zip(smooth.margins, smooth.shares(means), strict=True):
        if isinstance(margin, Knots):
            number = design.numbers[margin.variable]
            shares = shares @ (np.array(margin.values)[:, None] - number.centre) / number.scale
        margin_means[margin.variable] = shares
    return margin_means


def _fill(policy: Policy, has_indicator: bool) -> LevelFill | None:
    if has_indicator:
        return "zero"  # The missing level is a level of its own.
    return "average" if policy in FILLING else None


def _seen_levels(category: Levels, shares: Floats, fill: LevelFill | None) -> Levels:
    """`shares` may leave out the reference's, which is then what the others leave."""
    if len(shares) < len(category.levels):
        shares = np.append(1 - shares.sum(), shares)
        shares[shares <= _NO_ROWS] = 0
    seen = shares > 0
    levels = category.levels if seen.all() else tuple(compress(category.levels, seen))
    return replace(category, levels=levels, fill=fill, shares=tuple(shares[seen].tolist()))


def _supported_exponents(part: Part, has_constant: bool) -> dict[int, int]:
    """A curve through k values has k coefficients. The constant is one, or else 0 takes one."""
    return {
        variable: len(values) - 1 if has_constant else len(values - {0.0})
        for variable, values in part.extent.few_values.items()
    }
