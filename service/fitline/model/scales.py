"""The warning that a new version has a column in other units than the version before."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from fitline.errors import Notice, quote
from fitline.model.distribution import Histogram, histograms
from fitline.model.fit import Fit
from fitline.tables.names import match_key

_CODE = "scale_changed"
_LEAST_LOG_SIZE_RATIO, _LEAST_LOG_STD_RATIO = math.log(2), math.log(1.5)
_FALSE_ALARMS = 0.001


def with_scale_warning(fit: Fit, previous: Fit) -> Fit:
    before = {
        match_key(name): histogram for name, histogram in _histograms_by_name(previous).items()
    }
    now, factors = _histograms_by_name(fit), {}
    for name, histogram in now.items():
        old = before.get(match_key(name))
        if old and (factor := _scale_factor(old, histogram, _FALSE_ALARMS / len(now))):
            factors[name] = factor
    if not factors:
        return fit
    changes = ", ".join(_in_words(*each) for each in list(factors.items())[:12])
    message = (
        f"Beside the version before, {changes}. Check the units before callers use this version."
    )
    # An import may bring such a warning, about a version somewhere else.
    others = (each for each in fit.report["warnings"] if each["code"] != _CODE)
    warnings = [Notice(code=_CODE, message=message, columns=list(factors)), *others]
    return replace(fit, report=fit.report | {"warnings": warnings})


def _histograms_by_name(fit: Fit) -> dict[str, Histogram]:
    """Histograms of the columns that have a scale. A model of 0.1.0 gets them from its sample."""
    schema = fit.model.schema
    if fit.profile:
        found = [fit.profile.target, *fit.profile.features]
    elif fit.sample:
        found = [*histograms(np.vstack([fit.sample.y, fit.sample.x.T]))]
    else:
        return {}
    return {
        column.name: histogram
        for column, histogram in zip((schema.target, *schema.features), found, strict=True)
        if isinstance(histogram, Histogram) and column.kind == "number" and not fit.moves_on(column)
    }


def _scale_factor(old: Histogram, new: Histogram, significance: float) -> float | None:
    """The ratio of the typical sizes, if it is large, beyond chance, and shown by the spread too.

    The sizes are geometric means, which a few outliers hardly move.
    """
    before, after = old.log_sizes, new.log_sizes
    growth = after.mean - before.mean
    if abs(growth) < _LEAST_LOG_SIZE_RATIO or min(before.count, after.count) < 2:
        return None
    if not (old.moments.std and new.moments.std):
        return None
    spread_growth = math.log(new.moments.std) - math.log(old.moments.std)
    if (spread_growth if growth > 0 else -spread_growth) < _LEAST_LOG_STD_RATIO:
        return None
    df = before.count + after.count - 2
    variance = (before.count * before.std**2 + after.count * after.std**2) / df
    std_error = math.sqrt(variance * (1 / before.count + 1 / after.count))
    if abs(growth) < -special.stdtrit(df, significance / 2) * std_error:
        return None
    return math.exp(min(max(growth, -700), 700))


def _in_words(name: str, factor: float) -> str:
    rounded = float(f"{max(factor, 1 / factor):.2g}")
    return f"{quote(name)} is about {rounded:g} times {'larger' if factor > 1 else 'smaller'}"
