"""Which parts of a fit earn their place.

A part is a term's line, its bends, its levels or a pair. Its support is its log Bayes factor: how
much likelier the data are with it than without. The more of its kind were tried in vain, the more
it needs.
"""

import math
from collections.abc import Collection

import numpy as np

from fitline.arrays import Ints
from fitline.design.waves import PlacedWaves
from fitline.numerics.smoothing import Posterior
from fitline.search.additive import AdditiveFit

_NEEDED_BY_A_VARIABLE, _NEEDED_BY_BENDS, _NEEDED_BY_A_PAIR = 0.7, 2.0, 8.0
_CLEAR_SUPPORT = 3.0
_SUPPORT_OF_NOISE, _DEVIATION_OF_NOISE = 0.11, 0.36  # Its mean, and its standard deviation.


def parts_worth_keeping(fit: AdditiveFit, screened_out: int) -> list[PlacedWaves]:
    """Drop the parts one by one, weakest first, so that of two collinear ones one stays.

    `screened_out` variables were tried too, but never reached the fit.
    """
    parts, remaining = fit.model.waves.parts, _Remaining(fit.posterior)
    support = {part: remaining.support(part) for part in parts}
    total_squares = len(fit.target) * float(np.cov(fit.target, aweights=fit.model.weights))
    needed = _support_needed(support, screened_out, total_squares / fit.posterior.noise)
    kept = []
    for part in sorted(parts, key=lambda part: support[part] - needed[part.waves.kind]):
        inflation = _inflation(part, fit) if part.waves.kind == "pair" else 1
        if remaining.support(part) >= inflation * needed[part.waves.kind]:
            kept.append(part)
        else:
            remaining.drop(part)
    return kept


def _inflation(part: PlacedWaves, fit: AdditiveFit) -> float:
    """How much noisier than the average row those are that a part rests on, which flatters it."""
    weights = fit.model.weights
    squares = weights * np.square(fit.added_by(part.columns))
    if not squares.any():
        return 1
    noise = np.average(weights * np.square(fit.left_out_residuals), weights=squares)
    return max(float(noise) / fit.posterior.noise, 1)


def _support_needed(
    support: dict[PlacedWaves, float], screened_out: int, total_squares: float
) -> dict[str, float]:
    """The support that each kind of part needs. `total_squares` are in units of the noise."""
    of_variables = [each for part, each in support.items() if part.waves.kind in ("line", "levels")]
    of_bends = [each for part, each in support.items() if part.waves.kind == "bends"]
    of_variables += [0.0] * screened_out
    of_bends += [0.0] * screened_out
    by_a_variable = _NEEDED_BY_A_VARIABLE + _log_odds_against(of_variables)
    by_a_line = by_a_variable
    if _many_small_effects(of_variables, total_squares):
        by_a_line, by_a_variable = -math.inf, 1e-3
    return {
        "line": by_a_line,
        "levels": by_a_variable,
        "bends": _NEEDED_BY_BENDS + _log_odds_against(of_bends),
        "pair": _NEEDED_BY_A_PAIR,
    }


def _log_odds_against(support: Collection[float]) -> float:
    """The log-odds against one more of these parts being real; 0 if most are."""
    hinted = [each for each in support if each > 0.5]
    clear = [each for each in support if each >= _CLEAR_SUPPORT]
    real = max(len(hinted) - len(support) / 12, len(clear))  # Noise passes 0.5 one time in twelve.
    return max(math.log((len(support) - real + 1) / (real + 1)), 0)


def _many_small_effects(support: Collection[float], total_squares: float) -> bool:
    """Whether the parts without clear support have more, together, than noise would give them.

    It must also be enough to matter: about 0.005 of R², as a unit explains about four of noise.
    """
    weak = [max(each, 0) for each in support if each < _CLEAR_SUPPORT]
    by_chance = _SUPPORT_OF_NOISE * len(weak)
    least = by_chance, 4 * _DEVIATION_OF_NOISE * math.sqrt(len(weak)), 0.005 * total_squares / 4
    return sum(weak) - by_chance > max(least)


class _Remaining:
    """The scores and their covariance, given that the parts dropped so far are 0."""

    def __init__(self, posterior: Posterior) -> None:
        self._active = posterior.active
        self._scores = posterior.scores / math.sqrt(posterior.noise)
        self._covariance = posterior.root.T @ posterior.root

    def _positions(self, part: PlacedWaves) -> slice:
        ends: Ints = self._active.searchsorted([part.coordinates.start, part.coordinates.stop])
        return slice(*ends)

    def support(self, part: PlacedWaves) -> float:
        """Savage and Dickey's ratio: the prior density at 0 over the posterior one."""
        own = self._positions(part)
        scores, covariance = self._scores[own], self._covariance[own, own]
        distance = scores @ np.linalg.solve(covariance, scores)
        return float(distance + np.linalg.slogdet(covariance).logabsdet) / 2

    def drop(self, part: PlacedWaves) -> None:
        own = self._positions(part)
        if own.stop > own.start:
            slopes = np.linalg.solve(self._covariance[own, own], self._covariance[own])
            self._scores = self._scores - self._scores[own] @ slopes
            self._covariance -= self._covariance[:, own] @ slopes
