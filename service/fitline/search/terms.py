"""The search of formula=auto: from a draw of the rows to a list of terms and the target's scale.

1. Every variable gets a curve, or shrunken levels, and these are fitted on each scale.
2. On each scale, the residuals suggest pairs.
3. The promising scales are fitted with those pairs, and the one that predicts best is chosen.
4. Whatever the data do not support is dropped, and a curve that loses its bends is a line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from fitline.arrays import Floats
from fitline.design.response import Transform
from fitline.design.terms.knots import Knots
from fitline.design.terms.smooth import Margin, Smooth
from fitline.design.waves import has_far_out_values
from fitline.limits import Meter
from fitline.model.losses import SQUARED_ERROR, Loss
from fitline.passes.summary_pass import MOST_DENSE_LEVELS
from fitline.search.additive import Additive, AdditiveFit
from fitline.search.candidates import Candidates
from fitline.search.cells import CellMeans, Grid, Residuals
from fitline.search.knots import KNOTS_OF_A_PAIR, KNOTS_OF_ALL_CURVES
from fitline.search.pairs import MOST_PAIRS, Pair, PairFinder, Pairs
from fitline.search.pruning import parts_worth_keeping
from fitline.search.screening import screened
from fitline.search.targets import Target, best_scale, scales_of, working_target

_STEPS, _STEPS_TO_COMPARE = 4, 2  # Of tuning. A search needs far fewer than the final fit.
_MOST_ERROR_RATIO = 1.5  # A transform is dropped if its error is over this many times the least.


@dataclass(frozen=True)
class Found:
    transform: Transform | None
    lines: list[int]
    smooths: list[Smooth]
    is_nothing: bool = False  # Whether its one term is there only because a formula needs one.

    @property
    def variables(self) -> set[int]:
        return {*self.lines, *(variable for term in self.smooths for variable in term.variables)}


@dataclass(frozen=True, eq=False)
class _Trial:
    """One scale, with its fit of the variables alone and the pairs that this suggests."""

    target: Target
    fit: AdditiveFit
    pairs: Pairs

    @cached_property
    def error(self) -> float:
        return float(self.target.errors_in_own_units(self.pairs.residuals).mean())


def find_terms(candidates: Candidates, loss: Loss, meter: Meter) -> Found:
    """Run the four steps above."""
    x, rows = candidates.x, candidates.placer.draw.rows
    few_levels = [each for each in candidates.margins if each.width <= MOST_DENSE_LEVELS]
    margins = screened(few_levels, x, rows.y, Target.of(rows).weights)
    if not (margins and np.ptp(rows.y)):
        own = Target.of(rows)
        large = _best_large_category(candidates, own.values - own.values.mean(), own.weights)
        return Found(None, [], large) if large else _nothing(candidates)
    alone = [Smooth((margin,)) for margin in margins]
    trials = sorted(_trials(candidates, alone, loss, meter), key=lambda trial: trial.error)
    too_much = _MOST_ERROR_RATIO * trials[0].error
    trials = [trial for trial in trials if trial.error <= too_much or not trial.target.transform]

    # Coarse grids show as well as fine ones whether a pair matters.
    pairs = {pair.term(candidates.placer, KNOTS_OF_A_PAIR): pair for pair in _pairs_of(trials)}
    best, fit = _best_with_pairs(trials, [*alone, *pairs], x, meter)
    kept = parts_worth_keeping(fit, screened_out=len(few_levels) - len(margins))

    kept_pairs = [pairs[part.term].term(candidates.placer) for part in kept if part.term in pairs]
    needed = {candidates.indicated.get(at, at) for part in kept for at in part.term.variables}
    bent = {part.term for part in kept if part.waves.kind == "bends"}
    lines, smooths = [], _best_large_category(candidates, best.fit.residuals, best.target.weights)
    for variable in sorted(needed):
        term = candidates.term_of(variable)
        if _line_will_do(term, term in bent, fit, x):
            lines.append(variable)
        else:
            smooths.append(term)
    if not (lines or smooths):
        return _nothing(candidates)
    kept_pairs = _pairs_with_room(kept_pairs, smooths, len(needed), meter.limits.max_terms)
    return Found(best.target.transform, lines, smooths + kept_pairs)


def _pairs_with_room(
    pairs: Sequence[Smooth], smooths: Sequence[Smooth], variables: int, max_terms: int
) -> list[Smooth]:
    """The first pairs, as many as `max_terms` allows beside the other terms."""
    # Curves get more knots once they are fewer, and each variable may need an indicator.
    taken = sum(term.width for term in smooths if term.width <= MOST_DENSE_LEVELS)
    room = max_terms - taken - KNOTS_OF_ALL_CURVES - 2 * variables
    widths = accumulate(term.width for term in pairs)
    return [term for term, width in zip(pairs, widths, strict=True) if width <= room]


def _nothing(candidates: Candidates) -> Found:
    return Found(None, [], [candidates.term_of(0)], is_nothing=True)


def _trials(
    candidates: Candidates, alone: Sequence[Smooth], loss: Loss, meter: Meter
) -> list[_Trial]:
    x, draw, schema = candidates.x, candidates.placer.draw, candidates.placer.schema
    if loss is not SQUARED_ERROR:
        targets = [working_target(draw.rows, loss, partial(_fitted, alone, x, meter))]
    elif schema.target.kind == "number":
        targets = scales_of(draw.rows, draw.low[-1])
    else:
        targets = [Target.of(draw.rows)]
    model = Additive(alone, x, targets[0].weights, meter)
    pairable = [each.margins[0] for each in alone if each.variables[0] not in candidates.indicated]
    finder, trials = PairFinder(candidates.placer, x, pairable), []
    start = _fit(model, targets[0], _STEPS_TO_COMPARE, None)
    for target in targets:
        fit = _fit(model, target, _STEPS_TO_COMPARE, start)
        trials.append(_Trial(target, fit, finder.find(fit)))
    return trials


def _pairs_of(trials: Sequence[_Trial]) -> list[Pair]:
    """The first trial's pairs, and those of the others as far as there is room."""
    pairs: dict[frozenset[Margin], Pair] = {}
    for trial in trials:
        for pair in trial.pairs.pairs:
            pairs.setdefault(frozenset(pair.margins), pair)
    return list(pairs.values())[:MOST_PAIRS]


def _best_with_pairs(
    trials: Sequence[_Trial], terms: Sequence[Smooth], x: Floats, meter: Meter
) -> tuple[_Trial, AdditiveFit]:
    model = trials[0].fit.model
    if len(terms) > len(model.design.terms):
        model = Additive(terms, x, model.weights, meter)
    fits = {
        trial.target: _fit(model, trial.target, _STEPS_TO_COMPARE, trial.fit) for trial in trials
    }
    best = best_scale({target: fit.left_out_residuals for target, fit in fits.items()})
    trial = next(trial for trial in trials if trial.target is best)
    return trial, _fit(model, best, _STEPS, fits[best])


def _fit(model: Additive, target: Target, steps: int, start: AdditiveFit | None) -> AdditiveFit:
    return model.fit(target.values, steps, target.noise, start.posterior.sizes if start else None)


def _fitted(terms: Sequence[Smooth], x: Floats, meter: Meter, target: Target) -> Floats:
    model = Additive(terms, x, target.weights, meter)
    return _fit(model, target, _STEPS, None).fitted


def _line_will_do(term: Smooth, has_bends: bool, fit: AdditiveFit, x: Floats) -> bool:
    """Whether a line can stand in for a curve. Mostly it can if the curve has no bends.

    With far-out values, which pull a line more than a curve, it must fit as well by AIC.
    """
    (margin,) = term.margins
    if not isinstance(margin, Knots):
        return False
    span = dict(fit.model.design.smooth).get(term)
    if span is None or not has_far_out_values(margin):
        return not has_bends
    weights, values = fit.model.weights, np.nan_to_num(x[:, margin.variable], nan=margin.fill or 0)
    covariance = np.cov(
        values / np.abs(values).max(), fit.residuals + fit.added_by(span), aweights=weights, ddof=0
    )
    left_by_line = covariance[1, 1] - covariance[0, 1] ** 2 / covariance[0, 0]
    left_by_curve = np.average(np.square(fit.residuals), weights=weights)
    allowance = 2 * fit.posterior.noise * (fit.freedom_of(term) - 1) / len(x)
    return bool(left_by_line < left_by_curve + allowance)


def _best_large_category(candidates: Candidates, errors: Floats, weights: Floats) -> list[Smooth]:
    """Of the categories that are too large for columns, the one that explains most, if any does."""
    residuals = Residuals(errors, weights)
    gains = {}
    for margin in candidates.margins:
        if margin.width > MOST_DENSE_LEVELS:
            means = CellMeans(Grid.along(margin, candidates.x), residuals)
            if means.z > 3:
                gains[Smooth((margin,))] = means.gain
    by_gain = sorted(gains, key=lambda term: gains[term])
    return by_gain[-1:]
