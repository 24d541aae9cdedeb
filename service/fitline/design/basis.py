"""One design's terms as linear combinations of another's.

This one map moves a summary to new centres and levels, fills in means, picks a lower degree, and
turns centred coefficients into the user's units.
"""

import decimal
import math
from decimal import Decimal
from functools import cache
from itertools import product

import numpy as np

from fitline.arrays import Floats
from fitline.design.design import GAP, Design
from fitline.numerics.wide import Wide

Fills = dict[int, Floats]  # By feature: its mean, or each of its levels' share.
Combination = dict[int, Decimal]  # By power, level position or GAP; 0 is the constant.
_EXACT = decimal.Context(prec=50)
_ONE = Decimal(1)


def express(old: Design, new: Design, fills: Fills | None = None) -> Wide:
    """The matrix for which `new`'s terms are `old`'s terms times it, constants included.

    `fills` stands in for a missing value, or a level, that `new` has no term for.
    """
    fills = fills or {}
    place = {term: position for position, term in enumerate(old.terms)}

    @cache
    def factor(at: int, power: int) -> list[tuple[int, Decimal]]:
        if power == GAP:
            parts = {GAP: _ONE}
        elif at in new.levels:
            parts = _level(old, new, at, power, fills)
        else:
            parts = _power(old, new, at, power, fills)
        return [item for item in parts.items() if item[1] and (item[0] != GAP or at in old.gaps)]

    matrix = Wide.of(np.zeros((len(old.terms), len(new.terms))))
    with decimal.localcontext(_EXACT):
        for column, term in enumerate(new.terms):
            for choice in product(*(factor(*pair) for pair in term)):
                source = tuple(
                    (at, power) for (at, _), (power, _) in zip(term, choice, strict=True) if power
                )
                value = math.prod((weight for _, weight in choice), start=_ONE)
                matrix.hi[place[source], column] = rounded = float(value)
                matrix.lo[place[source], column] = (
                    value - Decimal(rounded) if math.isfinite(rounded) else 0
                )
    return matrix


def _power(old: Design, new: Design, at: int, power: int, fills: Fills) -> Combination:
    centre, scale = Decimal(new.centre[at]), Decimal(new.scale[at])
    slope, shift = Decimal(old.scale[at]) / scale, (Decimal(old.centre[at]) - centre) / scale
    parts = {
        order: math.comb(power, order)
        * slope**order
        * (shift ** (power - order) if order < power else 1)
        for order in range(power + 1)
    }
    filled = ((Decimal(fills[at][0]) - centre) / scale) ** power if at in fills else 0
    return parts | {GAP: filled - parts[0]}


def _level(old: Design, new: Design, at: int, code: int, fills: Fills) -> Combination:
    # The value of the new indicator on rows of each old level, and on rows with none.
    share = Decimal(fills[at][code]) if at in fills else Decimal(0)
    own = old.code(at, new.levels[at][code])
    values = {} if own is None else {own: _ONE}
    if share:
        values |= dict.fromkeys(_unseen(old, new, at), share) | {GAP: share}
    if reference := values.get(0):  # The old reference has no term: it is 1 less all the others.
        others = [*range(1, len(old.levels[at])), GAP]
        return {0: reference} | {other: values.get(other, 0) - reference for other in others}
    return values


def _unseen(old: Design, new: Design, at: int) -> list[int]:
    if len(old.levels[at]) == len(new.levels[at]):
        return []
    return [code for code, level in enumerate(old.levels[at]) if new.code(at, level) is None]
