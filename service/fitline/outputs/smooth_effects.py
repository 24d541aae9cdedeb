"""What a smooth effect does, in a few words, read from the heights in a model's report."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from typing import Any

_LEVEL_FUNCTIONS = ("month(", "weekday(", "hour(", "C(")
_KNOT = re.compile(r"-?\d+(\.\d+)?(e[+-]\d+)?")
_FIRST_DAY = date(1970, 1, 1).toordinal()
_WOBBLE = 0.1  # A curve whose ends are within this share of its extremes runs one way.


class SmoothEffects:
    """Describes effects by their heights: the terms like `s(age=40)` or `s(bmi=30, sex=f)`."""

    def __init__(self, reply: Mapping[str, Any]) -> None:
        self._kinds = {column["name"]: column["kind"] for column in reply["columns"]}
        lookalikes = tuple(name for name in self._kinds if name.startswith("s("))
        self.heights: dict[str, float] = {
            term: float(height)
            for term, height in zip(reply["terms"], reply["coefficients"], strict=True)
            if term.startswith("s(") and "=" in term and not term.startswith(lookalikes)
        }
        self._plain = set(reply["terms"]) - self.heights.keys()
        self._by_first_word: dict[str, list[str]] = defaultdict(list)
        for term in self.heights:
            self._by_first_word[_first_word(term.removeprefix("s("))].append(term)

    def describe(self, effect: str) -> str:
        """Say what an effect does, or nothing if it has no smooth term."""
        places = self._heights_by_place(effect)
        if not places:
            return ""
        if (variables := max(map(len, places))) > 1:
            return self._describe_product(
                effect, [each for each in places if len(each) == variables]
            )
        heights = {place: height for (place,), height in places.items()}
        if self._has_levels(effect):
            return _describe_levels(heights)
        heights = {knot: height for knot, height in heights.items() if _KNOT.fullmatch(knot)}
        if not heights:
            return ""
        words = self._describe_curve(effect, heights)
        return f"beside its line, {words}" if effect in self._plain else words

    def _heights_by_place(self, effect: str) -> dict[tuple[str, ...], float]:
        """Find an effect's heights. A place has a knot or a level for each of its variables."""
        # In an effect's name a colon parts two variables, unless it belongs to one's name.
        pattern = re.compile(
            r"s\(" + "(?::|=((?s:.*)), )".join(map(re.escape, effect.split(":"))) + "="
        )
        places: dict[tuple[str, ...], float] = {}
        for term in self._by_first_word[_first_word(effect)]:
            if found := pattern.match(term):
                earlier = (each for each in found.groups() if each is not None)
                places[*earlier, term[found.end() : -1]] = self.heights[term]
        # The heights of a pair start as those of its first variable do, and are not that one's.
        return {
            place: height
            for place, height in places.items()
            if not self._names_another_variable(place[-1])
        }

    def _names_another_variable(self, place: str) -> bool:
        """Whether the text after an equals sign names a further variable."""
        names = re.findall(r", (.+?)=", place)
        return any(name in self._kinds or "(" in name for name in names)

    def _has_levels(self, variable: str) -> bool:
        if variable in self._kinds:
            return bool(self._kinds[variable] == "category")
        return variable.startswith(_LEVEL_FUNCTIONS)

    def _describe_curve(self, variable: str, heights: dict[str, float]) -> str:
        def at(knot: str) -> str:
            day = _FIRST_DAY + float(knot)
            if self._kinds.get(variable) == "date" and 1 <= day <= date.max.toordinal():
                return date.fromordinal(int(day)).isoformat()
            whole_part = knot.partition(".")[0]
            return f"{float(knot):.{len(whole_part) + 3}g}"

        knots = list(heights)
        first, last = knots[0], knots[-1]
        lowest, highest = min(knots, key=heights.__getitem__), max(knots, key=heights.__getitem__)
        span, change = heights[highest] - heights[lowest], heights[last] - heights[first]
        if not span:
            return "flat"
        if abs(change) >= (1 - _WOBBLE) * span:
            direction = "rises" if change > 0 else "falls"
            return f"{direction} by {_figure(abs(change))} from {at(first)} to {at(last)}"
        return f"{_figure(span)} higher at {at(highest)} than at {at(lowest)}"

    def _describe_product(self, effect: str, places: list[tuple[str, ...]]) -> str:
        sizes = [len(set(along)) for along in zip(*places, strict=True)]
        variables = effect.split(":")
        categories = [at for at, name in enumerate(variables) if self._has_levels(name)]
        if len(variables) == len(sizes) == 2 and len(categories) == 1:
            return f"a curve for each of {sizes[categories[0]]:,} levels"
        noun = "table" if categories else "surface"
        return f"a {noun} of {' by '.join(f'{size:,}' for size in sizes)} heights"


def _describe_levels(heights: dict[str, float]) -> str:
    lowest, highest = min(heights, key=heights.__getitem__), max(heights, key=heights.__getitem__)
    span = heights[highest] - heights[lowest]
    words = f"{_figure(span)} higher for {highest} than for {lowest}" if span else "flat"
    return f"{len(heights):,} levels; {words}" if len(heights) > 2 else words


def _first_word(name: str) -> str:
    return re.split("[:=]", name, maxsplit=1)[0]


def _figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
