"""Numbers that stand for a missing value, such as -999, told by their distance from the rest."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from fitline.arrays import Floats

_POSITIVE_NINES = {
    float("9" * digits + decimals)
    for digits in range(2, 11)
    for decimals in ("", ".9", ".99", ".999", ".9999")
}
# Codes by custom, so that one cell is enough. -999.25 is that of well logs.
_NINES = frozenset({*_POSITIVE_NINES, *(-value for value in _POSITIVE_NINES), -999.25})
CUSTOMARY_CODES = frozenset(value for value in _NINES if value < -99)  # Hardly ever real.
_SMALL_NINES = (-9.0, -9.9, -9.99, -9.999)
_KEPT = 16  # Distinct values at each end of a column: room for its codes and ten more.
_VARIED = 5  # Distinct values that show what is ordinary in a column.
_SAMPLE = 64


def _may_be_low_code(value: float) -> bool:
    """-100 is left out: it is a real floor, for a return in percent."""
    if value in _NINES or value in _SMALL_NINES:
        return value < 0
    return value < -100 and value.is_integer()


@dataclass(frozen=True, slots=True)
class Extremes:
    """The lowest and highest values of a column, with their counts. Those of blocks add up."""

    counts: Counter[float] = field(default_factory=Counter)

    @staticmethod
    def of(values: Floats) -> "Extremes":
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        if len(distinct) > 2 * _KEPT:
            ends = np.arange(-_KEPT, _KEPT)
            distinct, counts = distinct[ends], counts[ends]
        return Extremes(Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True))))

    def __add__(self, other: "Extremes") -> "Extremes":
        counts = self.counts + other.counts
        for middle in sorted(counts)[_KEPT:-_KEPT]:
            del counts[middle]
        return Extremes(counts)

    def suspects(self) -> list[float]:
        """The values that have the look of a code and lie well beyond the others.

        What is no suspect among some of a column's rows is no code among all of them.
        """
        nines = sorted(_NINES.intersection(self.counts))
        others = sorted(self.counts.keys() - _NINES)
        if not others:
            return nines
        found = [value for value in nines if value < 0 and value <= 2 * others[0]]
        lowest = others[0]
        if _may_be_low_code(lowest) and (len(others) == 1 or lowest <= 2 * others[1]):
            found.append(lowest)
            others = others[1:]
        largest = max(map(abs, others), default=0)
        return found + [value for value in nines if value > 4 * largest]

    def codes(self, known: Collection[float] = ()) -> tuple[float, ...]:
        """The suspects that are clearly codes. `known` ones are, as other columns have them."""
        suspects, ordinary = self.suspects(), self._ordinary()
        if len(ordinary) < 2:
            return ()
        return tuple(code for code in suspects if code in known or self._is_clear(code, ordinary))

    def doubtful_code(self, known: Collection[float] = ()) -> float | None:
        """A repeated negative number, alone below a column of others, that is no clear code."""
        ordinary = self._ordinary()
        if len(ordinary) < _VARIED or ordinary[0] < 0:
            return None
        spread_nearby = ordinary[:10][-1] - ordinary[0]
        for value in sorted(set(self.suspects()).difference(self.codes(known))):
            if self.counts[value] > 1 and value < 0 and ordinary[0] - value > spread_nearby:
                return value
        return None

    def _ordinary(self) -> list[float]:
        return sorted(self.counts.keys() - self.suspects())

    def _is_clear(self, value: float, ordinary: list[float]) -> bool:
        low, high = ordinary[0], ordinary[-1]
        repeated, varied = self.counts[value] > 1, len(ordinary) >= _VARIED
        if value > 0:
            prices = all(f"{each:.15g}".endswith("9") for each in ordinary)  # 149, 199 and 999.
            return not prices and (repeated or value >= 999)
        far = low - value > high - low
        if value in _NINES:
            return far or varied
        return far and varied and repeated


def columns_with_suspects(matrix: Floats, low: Floats, high: Floats) -> list[int]:
    """The columns that may hold a code, given the ends of each. Most cost two comparisons."""
    found = []
    for at, (lowest, highest) in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        if (lowest <= -9 and _may_be_low_code(lowest)) or highest in _POSITIVE_NINES:
            values = matrix[:, at]
            sample = np.append(values[:: len(values) // _SAMPLE + 1], (lowest, highest))
            if Extremes.of(sample).suspects() and Extremes.of(values).suspects():
                found.append(at)
    return found
