"""A model as the sum that the exports spell out: products of numbers, and a value per level."""

import re
from dataclasses import dataclass

from fitline.model.model import Model
from fitline.tables.cells.numbers import is_missing
from fitline.tables.table import match_key

_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True, slots=True)
class Product:
    weight: float
    factors: tuple[int, ...]  # Features, centred and scaled; a power is a repeat.


@dataclass(frozen=True, slots=True)
class Formula:
    constant: float
    products: list[Product]
    lookups: dict[int, dict[str, float]]  # By category: what each spelling adds. "" is missing.


def formula(model: Model) -> Formula:
    design = model.design
    products, effects = [], {at: [0.0] * len(levels) for at, levels in design.levels.items()}
    for term, weight in zip(design.terms[1:], model.weights[1:].tolist(), strict=True):
        if term[0][0] in effects:
            effects[term[0][0]][term[0][1]] = weight
        else:
            products.append(Product(weight, tuple(at for at, power in term for _ in range(power))))
    lookups = {at: _lookup(design.levels[at], values) for at, values in effects.items()}
    for at, values in effects.items() if model.fills else ():
        lookups[at][""] = float(model.fills[at][1:] @ values[1:])
    return Formula(float(model.weights[0]), products, lookups)


def _lookup(levels: tuple[str, ...], effects: list[float]) -> dict[str, float]:
    """No runtime can compute `match_key`, so list the likely spellings of each level."""
    found = {
        spelling: effect
        for level, effect in zip(levels, effects, strict=True)
        for spelling in _spellings(level)
    }
    # A flag is true in one database and 1 in the next.
    for twins in (_TRUTH, {digit: word for word, digit in _TRUTH.items()}):
        if set(map(match_key, levels)) <= twins.keys():
            found |= {twins[match_key(level)]: found[level] for level in levels}
    return found


def _spellings(level: str) -> list[str]:
    if re.fullmatch(r"-?[0-9]+", level):
        return [level, f"{level}.0", f"{level}.00"]
    cases = (level.lower(), level.upper(), level.title(), level.capitalize(), match_key(level))
    return [
        level,
        *(case for case in cases if match_key(case) == match_key(level) and not is_missing(case)),
    ]
