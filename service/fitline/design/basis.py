"""One design's columns as linear combinations of another's.

This one map moves a summary to new centres and levels, fills in means, picks a lower degree, and
turns centred coefficients into the user's units.
"""

import decimal
import math
from collections.abc import Mapping
from decimal import Decimal

from fitline.design.design import Design
from fitline.design.terms.missing import Missing
from fitline.design.terms.smooth import SMOOTH
from fitline.design.terms.term import Factor, Key, Term
from fitline.numerics.wide import Wide

_MORE_THAN_WIDE = decimal.Context(prec=50)


def basis_change(summed: Design, new: Design) -> Wide:
    """The matrix by which a summary's columns give those of a design on its variables."""
    return _change(summed, new, dict(enumerate(summed.encodings)))


def rescaling(old: Design, new: Design) -> Wide:
    """The same between designs that differ only in their centres and scales.

    It also takes `new`'s coefficients to `old`'s.
    """
    return _change(old, new, old.numbers)


def _change(old: Design, new: Design, encodings: Mapping[int, Term]) -> Wide:
    matrix = Wide.zeros(old.width, new.width)
    matrix.hi[0, 0] = 1
    always_zero = _absent_indicators(old)
    with decimal.localcontext(_MORE_THAN_WIDE):
        combinations = (each for term in new.terms for each in term.expressed_in(encodings))
        for column, combination in enumerate(combinations, start=1):
            for key, number in combination.items():
                if number and always_zero.isdisjoint(key) and not _is_new_height(key, old):
                    row = old.positions[key]
                    matrix.hi[row, column], matrix.lo[row, column] = _as_two_doubles(number)
    return matrix


def _absent_indicators(design: Design) -> set[Factor]:
    """The indicators of the variables that the design's rows never lack."""
    keys = (Missing(variable).key for variable in range(len(design.encodings)))
    return {key[0] for key in keys if key not in design.positions}


def _is_new_height(key: Key, old: Design) -> bool:
    """Whether it is at a level or a knot that the old design's rows never reach."""
    return key not in old.positions and key[0].kind.startswith(SMOOTH)


def _as_two_doubles(number: Decimal) -> tuple[float, float]:
    nearest = float(number)
    return nearest, float(number - Decimal(nearest)) if math.isfinite(nearest) else 0.0


def centrable_variables(design: Design) -> set[int]:
    """The numbers that can be centred without changing which models the design can be.

    Centring turns a power into a sum of the lower ones, so each term must have those beside it.
    """
    centrable = set(design.numbers)
    for key in design.positions:
        for position, factor in enumerate(key):
            if factor.kind == "power":
                lowered = (factor._replace(number=factor.number - 1),) if factor.number > 1 else ()
                if key[:position] + lowered + key[position + 1 :] not in design.positions:
                    centrable.discard(factor.variable)
    return centrable
