"""One design's columns as linear combinations of another's.

This one map moves a summary to new centres and levels, fills in means, picks a lower degree, and
turns centred coefficients into the user's units.
"""

import decimal
import math
from decimal import Decimal

from fitline.design.design import Design
from fitline.design.terms.missing import Missing
from fitline.design.terms.term import Factor
from fitline.numerics.wide import Wide

_MORE_THAN_WIDE = decimal.Context(prec=50)


def basis_change(old: Design, new: Design) -> Wide:
    """The matrix by which `old`'s columns give `new`'s, and `new`'s coefficients give `old`'s."""
    matrix = Wide.zeros(old.width, new.width)
    matrix.hi[0, 0] = 1
    always_zero = _absent_indicators(old)
    with decimal.localcontext(_MORE_THAN_WIDE):
        combinations = (each for term in new.terms for each in term.expressed_in(old.main_effects))
        for column, combination in enumerate(combinations, start=1):
            for key, number in combination.items():
                if number and always_zero.isdisjoint(key):
                    row = old.positions[key]
                    matrix.hi[row, column], matrix.lo[row, column] = _as_two_doubles(number)
    return matrix


def _absent_indicators(design: Design) -> set[Factor]:
    """The indicators of the features that the design's rows never lack."""
    keys = (Missing(feature).key for feature in design.main_effects)
    return {key[0] for key in keys if key not in design.positions}


def _as_two_doubles(number: Decimal) -> tuple[float, float]:
    nearest = float(number)
    return nearest, float(number - Decimal(nearest)) if math.isfinite(nearest) else 0.0
