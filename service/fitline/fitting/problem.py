"""A part of a summary as a cost to descend, and the way back from its coordinates."""

from dataclasses import replace
from functools import cached_property
from itertools import compress

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.design.basis import Fills, express
from fitline.design.design import GAP, Design
from fitline.errors import Refusal
from fitline.numerics.descent.cost import Cost
from fitline.numerics.descent.curvature import Curvature
from fitline.numerics.wide import Wide, power_of_two
from fitline.options import FitOptions
from fitline.passes.summary import Part, Summary


class Problem:
    """Three sets of numbers describe one fit, all in units of the target's scale:

    - `w`, the coordinates of descent: one for each term that varies, standardised;
    - `u = standardise @ w`, the coefficients of the terms of `origin`, which are those that the
      user's options speak of: centred on the mean, or raw;
    - the coefficients of the summary's terms, in which the cost is known.

    With an intercept, the first of each leaves out the target's centre.
    """

    def __init__(self, summary: Summary, part: Part, degree: int, options: FitOptions) -> None:
        self.summary, self.part, self.options = summary, part, options
        self.intercept = options.fit_intercept
        self.raw = not options.normalize and (options.method == "gd" or options.alpha != 0)
        self.design, self.fills = _learn(summary.design, part, degree)
        self.origin = self._origin()
        same = self.origin.same(summary.design)
        self._to_summary = None if same else express(summary.design, self.origin, self.fills)
        self.offset = summary.target_centre / summary.target_scale
        factor = part.factor
        self.terms = (
            factor[:, :-1] if self._to_summary is None else factor[:, :-1] @ self._to_summary.hi
        )
        self.target = factor[:, -1] + (0 if self.intercept else self.offset * factor[:, 0])
        self._standardise()

    def _origin(self) -> Design:
        design, extent = self.design, self.part.extent
        if self.raw or not self.intercept:
            size = np.fmax(extent.high, -extent.low)[:-1]
            scale = np.ones_like(size) if self.raw else power_of_two(size)
            return replace(design, centre=np.zeros_like(size), scale=scale)
        if design.degree == 1 and not design.interactions:
            return design  # Standardising the terms centres them anyway.
        means = [
            0 if at in design.levels else self.fills[at][0] for at in range(len(design.centre))
        ]
        return replace(design, centre=np.array(means, dtype=np.float64))

    def _standardise(self) -> None:
        terms, ones = self.terms, self.terms[:, 0]
        self.mean = ones @ terms / (ones @ ones)
        centred = terms - ones[:, None] * self.mean
        size, spread = np.linalg.norm(terms, axis=0), np.linalg.norm(centred, axis=0)
        if not np.isfinite(size).all():
            raise overflow()
        varies = (spread > 1e-13 * size) & ~self._on_constant_features()
        self.spread: Floats = spread * varies + size * ~varies
        self.live = varies if self.intercept else size > 0
        self.live[0] = self.intercept
        if not self.live.any():
            raise Refusal(
                "no_features",
                "Every feature is 0 and there is no intercept, so there is nothing to fit. "
                "Leave fit_intercept true, or send features that vary.",
            )
        standardise = np.diag(1 / np.where(self.live, self.spread, 1))
        if self.intercept:
            standardise[0] = -self.mean * standardise.diagonal()
            standardise[0, 0], centred[:, 0] = 1, ones
        self.standardise = standardise[:, self.live]
        columns = centred if self.intercept else terms
        self._columns = columns[:, self.live] / self.spread[self.live]

    def _on_constant_features(self) -> Flags:
        constant = self.constant_features
        on = np.zeros(len(self.origin.terms), bool)
        if constant:
            check = any if self.intercept else all
            on[1:] = [check(at in constant for at, _ in term) for term in self.origin.terms[1:]]
        return on

    @cached_property
    def constant_features(self) -> set[int]:
        levels = self.design.levels
        numbers = set(np.flatnonzero(self.part.extent.constant[:-1]).tolist()).difference(levels)
        return numbers | {at for at, names in levels.items() if len(names) < 2}

    def cost(self, alpha: float | Floats) -> Cost:
        """In the coordinates `w`. A column of alphas gives a stack of costs."""
        weights = 1 / self.spread if self.raw else np.ones(len(self.live))
        return self._penalised(self._columns, weights, self.live, alpha)

    def raw_cost(self, alpha: float) -> Cost:
        """In the coefficients `u`; without an intercept, in all but the first."""
        used = np.arange(len(self.live)) >= (not self.intercept)
        return self._penalised(self.terms[:, used], np.ones(len(used)), used, alpha)

    def _penalised(
        self, columns: Floats, weights: Floats, used: Flags, alpha: float | Floats
    ) -> Cost:
        weights[0] = 0
        weights, share = weights[used], self.options.l1_ratio
        l1 = alpha * share / self.summary.target_scale * weights
        return Cost(columns, self.target, l1, alpha * (1 - share) * weights * weights)

    def curvature(self, cost: Cost) -> Curvature:
        # A value far from 0 is stored less exactly, for its spread, than one near it.
        offset = np.abs(self.origin.centre) / self.origin.scale
        sizes = [max((offset[at] for at, _ in term), default=0) for term in self.origin.terms]
        return Curvature.of(
            cost, np.minimum(4e-15 * np.divide(sizes, self.spread)[self.live], 1e-7)
        )

    def coefficients(self, w: Floats) -> Wide:
        """`u` for `w`."""
        return Wide.of(self.standardise @ w)

    def coordinates(self, u: Floats) -> Floats:
        """`w` for `u`."""
        every = u * self.spread
        every[0] = u @ self.mean
        w: Floats = every[self.live]
        return w

    def misfit(self, u: Wide) -> Wide:
        """Prediction minus target, as a combination of the summary's terms and target."""
        combination = Wide.of(np.full((len(self.part.gram.hi), *u.hi.shape[1:]), -1.0))
        combination[:-1] = u if self._to_summary is None else self._to_summary @ u
        if not self.intercept:
            combination[0] = combination[0] + Wide.sum(-self.offset, 0.0)
        return combination

    def gradient(self, cost: Cost, u: Wide, w: Floats) -> Floats:
        """From the wide cross-products, so it points downhill where doubles see only noise."""
        moments = (self.part.gram @ self.misfit(u))[:-1]
        if self._to_summary is not None:
            moments = self._from_summary @ moments
        gradient: Floats = moments.hi @ self.standardise / self.part.weight + cost.l2 * w
        return gradient

    @cached_property
    def _from_summary(self) -> Wide:
        assert self._to_summary is not None
        return self._to_summary.T


def overflow() -> Refusal:
    return Refusal(
        "overflow",
        "The fit needs numbers too large for double precision. Rescale the columns, lower the "
        "degree, or keep normalize true.",
    )


def _learn(design: Design, part: Part, degree: int) -> tuple[Design, Fills]:
    """The levels that these rows have, and each feature's mean over them."""
    sums = dict(zip(design.terms, part.gram.hi[0, :-1].tolist(), strict=True))
    levels, fills = {}, {}
    for at in range(len(design.centre)):
        observed = sums[()] - sums.get(((at, GAP),), 0)
        observed = observed if observed > 1e-13 * sums[()] else np.inf
        if at not in design.levels:
            fills[at] = np.array(
                [design.centre[at] + design.scale[at] * sums[((at, 1),)] / observed]
            )
            continue
        shares = np.array(
            [sums[((at, code),)] / observed for code in range(1, len(design.levels[at]))]
        )
        shares = np.append(1 - shares.sum(), shares)
        seen = shares > 1e-13
        levels[at], fills[at] = tuple(compress(design.levels[at], seen)), shares[seen]
    if levels == design.levels and degree == design.degree and not design.gaps:
        return design, fills
    return replace(design, levels=levels, degree=degree, gaps=()), fills
