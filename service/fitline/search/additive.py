"""Smooth terms fitted to rows in memory, to one target after another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.terms.smooth import Smooth
from fitline.design.waves import DesignWaves
from fitline.limits import Meter
from fitline.numerics.smoothing import Evidence, Posterior, tune


class Additive:
    """An additive model, with the sums that all its fits share. `weights` have a mean of 1."""

    def __init__(self, terms: Sequence[Smooth], x: Floats, weights: Floats, meter: Meter) -> None:
        design = Design(tuple(terms), encodings=())  # Smooth terms need none.
        meter.hold("search", 64 * design.width**2 + 200 * len(x) * len(design.terms))
        meter.spend(len(x) * design.width**2 / 2)
        self.design, self.weights = design, weights
        self.entries = design.entries(x)
        self.means = self.entries.column_sums(weights, design.width) / len(x)
        self.waves = DesignWaves(design, self.means)
        products = np.zeros((design.width, design.width))
        self.entries.scaled(np.sqrt(weights)).add_half_products(products)
        products = products + products.T
        products -= len(x) * np.outer(self.means, self.means)
        self._gram = self.waves.of_columns(self.waves.of_columns(products).T)
        # What centring leaves of a wave that is the same in every row is rounding.
        is_constant = self._gram.diagonal() < 1e-9 * len(x)
        self._gram[is_constant] = self._gram[:, is_constant] = 0
        self._patterns = self.waves.patterns()
        self._heights = self.waves.heights()
        self._meter = meter

    def fit(
        self, target: Floats, steps: int, noise: float | None = None, start: Floats | None = None
    ) -> "AdditiveFit":
        """Tune the penalties and fit. `start` has prior sizes from a fit of the first terms."""
        self._meter.spend(steps * self.waves.count**3)
        mean = float(self.weights @ target) / len(target)
        weighted = self.weights * (target - mean)
        moments = self.entries.column_sums(weighted, self.design.width) @ self._heights
        squares = float(weighted @ (target - mean))
        sizes = np.full(len(self._patterns), 1 / max(len(self._patterns), 1))
        if start is not None:
            sizes[: len(start)] = start
        evidence = Evidence(self._gram, moments, squares, len(target), noise)
        posterior = tune(evidence, self._patterns, sizes, steps)
        coefficients = self._heights[:, posterior.active] @ posterior.coefficients
        coefficients[0] = mean - self.means @ coefficients
        return AdditiveFit(self, target, posterior, coefficients)


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    model: Additive
    target: Floats
    posterior: Posterior
    coefficients: Floats  # Of the design's columns.

    @cached_property
    def fitted(self) -> Floats:
        return float(self.coefficients[0]) + self.model.entries.times(self.coefficients)

    @property
    def residuals(self) -> Floats:
        return self.target - self.fitted

    @property
    def left_out_residuals(self) -> Floats:
        """Approximate leave-one-out residuals, by the average row's leverage."""
        leverage = float(self.posterior.freedom.sum() + 1) / len(self.target)
        return self.residuals / max(1 - leverage, 0.01)

    def importance(self, span: slice) -> float:
        """About the variance of what the term in these columns adds."""
        shares, heights = self.model.means[span], self.coefficients[span]
        return float(shares @ np.square(heights - shares @ heights))

    def added_by(self, span: slice) -> Floats:
        """What the term in these columns adds to each row."""
        coefficients = np.zeros(len(self.coefficients))
        coefficients[span] = self.coefficients[span]
        return self.model.entries.times(coefficients)

    def freedom_of(self, term: Smooth) -> float:
        """The effective degrees of freedom of a term."""
        freedom = np.zeros(self.model.waves.count)
        freedom[self.posterior.active] = self.posterior.freedom
        parts = (part for part in self.model.waves.parts if part.term == term)
        return sum(float(freedom[part.coordinates].sum()) for part in parts)
