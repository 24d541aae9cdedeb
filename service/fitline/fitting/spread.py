"""Fits the spread of a smooth model's errors, on a draw of its training rows."""

from dataclasses import replace

import numpy as np
from scipy import special

from fitline.arrays import Floats
from fitline.design.design import Design
from fitline.design.rows import Rows
from fitline.design.terms.knots import Knots, Tally
from fitline.design.terms.levels import Levels
from fitline.design.terms.power import Power
from fitline.design.terms.smooth import Smoothing
from fitline.limits import Meter
from fitline.model.effects import Effects
from fitline.model.intervals import variances_of
from fitline.model.model import Model
from fitline.model.spread import NORMAL_SCORES, Spread
from fitline.search.additive import Additive

_FEWEST_ROWS, _MOST_ROWS = 50, 5000
_MOST_VARIABLES, _MOST_LEVELS, _KNOTS = 8, 50, 24
_PRIOR_ROWS = 50  # The errors are taken for normal with the weight of this many rows.


def fit_spread(model: Model, drawn: Rows, meter: Meter) -> Spread | None:
    """Model the errors' size and shape. None if the rows are too few, or fit exactly."""
    covariance, rows = model.estimate.covariance, drawn[:_MOST_ROWS]
    if covariance is None or len(rows) < _FEWEST_ROWS or not covariance.residual_std:
        return None
    x = model.design.recode(rows.x, rows.levels)
    linear = model.linear_predictor(x)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    # A fit goes part of the way to each of its own rows, so their residuals are too small.
    leverages = weights * variances_of(model, covariance, x)
    residual_variances = np.maximum(1 - leverages, 0.01)
    # Choosing a term's smoothness went further, as far as two more coefficients would.
    residual_variances /= 1 + 4 * len(model.design.smooth) / len(drawn)
    residuals = model.schema.response.transformed(rows.y) - linear
    errors = residuals * np.sqrt(weights / residual_variances) / covariance.residual_std
    if not np.median(np.abs(errors)) > 1e-6:
        return None

    variables = _most_important(model, x)
    own_x = np.column_stack([x[:, variables], linear])
    design = _design(model, variables, own_x)
    coefficients, scales = _fitted_scales(design, own_x, np.abs(errors), meter)
    return Spread(
        variables, design, coefficients, _quantiles(errors / scales), bool(drawn.y.min() >= 0)
    )


def _most_important(model: Model, x: Floats) -> tuple[int, ...]:
    effects, categories = Effects(model), model.design.categories
    deviations = effects.contributions(x[:500]).std(axis=0)
    ranked = (at for effect in np.argsort(-deviations) for at in effects.variables[effect])
    small = (at for at in ranked if at not in categories or categories[at].width <= _MOST_LEVELS)
    return tuple(dict.fromkeys(small))[:_MOST_VARIABLES]


def _design(model: Model, variables: tuple[int, ...], own_x: Floats) -> Design:
    """Make a smooth term of each of the variables and, last, of the linear predictor."""
    encodings: list[Power | Levels] = []
    smooths = []
    for own, values in enumerate(own_x.T):
        is_linear_predictor = own == len(variables)
        category = None if is_linear_predictor else model.design.categories.get(variables[own])
        if category:
            encodings.append(replace(category, variable=own, fill="zero"))
            smooths.append(Smoothing((own,), ()))
            continue
        tally = Tally(values)
        knots = tally.spread_evenly(min(_KNOTS, len(own_x) // 50 + 3))
        encodings.append(Power(own, centre=0, scale=1, fill=0))
        smooths.append(Smoothing((own,), (Knots(own, None, knots, tally.median),)))
    return Design(tuple(smooth.term(encodings) for smooth in smooths), tuple(encodings))


def _fitted_scales(design: Design, x: Floats, sizes: Floats, meter: Meter) -> tuple[Floats, Floats]:
    """Fit a gamma regression to the sizes. Return its coefficients and leave-one-out scales."""
    model = Additive([term for term, _ in design.smooth], x, np.ones(len(x)), meter)
    logarithms = np.full(len(x), np.log(sizes.mean()))
    for _ in range(4):
        ratios = np.minimum(sizes / np.exp(logarithms), 6)  # An outlier must not have the say.
        fit = model.fit(logarithms + ratios - 1, steps=4)
        logarithms = fit.fitted
    return fit.coefficients, np.exp(fit.target - fit.left_out_residuals)


def _quantiles(errors: Floats) -> Floats:
    """The errors' quantiles, shrunk towards normal ones. Tails past the rows go on in scale."""
    probabilities = special.ndtr(NORMAL_SCORES)
    known = np.clip(probabilities, 1 / (len(errors) + 1), len(errors) / (len(errors) + 1))
    own = np.quantile(errors, known, method="weibull")
    beyond, middle = probabilities != known, np.median(errors)
    own[beyond] = middle + (own - middle)[beyond] * (NORMAL_SCORES / special.ndtri(known))[beyond]
    normal = NORMAL_SCORES * np.sqrt(np.pi / 2) * np.abs(errors).mean()
    blended: Floats = (len(errors) * own + _PRIOR_ROWS * normal) / (len(errors) + _PRIOR_ROWS)
    return blended
