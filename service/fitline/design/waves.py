"""A smooth term's table of heights as a sum of waves, and how large each wave is expected to be.

The waves are cosines along each margin. In them, a penalty on the table's first or second
differences is a ridge on each wave, which grows with its frequency. So fast waves are kept small
unless the data insist, and choosing a smoothness is choosing a few sizes.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.design.design import Design
from fitline.design.terms.knots import Knots
from fitline.design.terms.levels import Levels
from fitline.design.terms.missing import Missing
from fitline.design.terms.smooth import Margin, Smooth
from fitline.design.terms.term import Term


@dataclass(frozen=True, eq=False)
class Waves:
    """One part of a term: a curve's straight line, its bends, some levels, or a pair's own part.

    A term that is not smooth is `plain`: each of its columns stands for a wave.
    """

    kind: Literal["line", "bends", "levels", "pair", "plain"]
    heights: Floats  # [the term's columns, waves]
    patterns: Floats  # [components, waves]: each wave's share of a component's variance.


def _waves_of(term: Term, means: Floats, covered: Collection[frozenset[int]]) -> list[Waves]:
    """All but the constant, and the sets of its variables that other terms have `covered`."""
    if not isinstance(term, Smooth):
        # An indicator of missing values is shrunk like a level. Others have no penalty.
        components = 1 if isinstance(term, Missing) else 0
        return [Waves("plain", np.eye(term.width), np.ones((components, term.width)))]
    waves: list[Waves] = []
    shares = dict(zip(term.margins, term.shares(means), strict=True))
    for count in range(1, len(term.margins) + 1):
        for varying in itertools.combinations(term.margins, count):
            variables = frozenset(margin.variable for margin in varying)
            is_own = count == len(term.margins) or variables not in covered
            if is_own and all(margin.width > 1 for margin in varying):
                waves += _waves_along(varying, shares)
    return waves


def has_far_out_values(knots: Knots) -> bool:
    """Whether an end lies outside Tukey's outer fences."""
    low, high = _fences(knots, 3)
    return knots.values[0] < low or knots.values[-1] > high


def _waves_along(varying: Sequence[Margin], shares: Mapping[Margin, Floats]) -> Iterator[Waves]:
    """The waves that vary along just these margins. `shares` has all of the term's, in order."""

    def across_the_others(along: Sequence[Floats]) -> Floats:
        own = dict(zip(varying, along, strict=True))
        tables = (own.get(margin, np.ones((margin.width, 1))) for margin in shares)
        heights = np.ones((1, 1))
        for table in tables:
            heights = np.asarray(np.kron(heights, table), np.float64)
        return heights

    cosines = [_cosines(margin.width) for margin in varying]
    roughness = reduce(np.add.outer, map(_roughness, varying)).ravel()
    if len(varying) > 1:
        # Over the rows they average to 0, so that each variable's own effect is its average one.
        centred = [
            each - shares[margin] @ each for margin, each in zip(varying, cosines, strict=True)
        ]
        yield Waves("pair", across_the_others(centred), _patterns(roughness))
    elif isinstance(knots := varying[0], Knots):
        line = _line(knots)
        yield Waves("line", across_the_others([line]), np.ones((1, 1)))
        if knots.width > 2:
            bends = cosines[0] - line @ (line.T @ cosines[0]) / knots.width
            bends[np.abs(bends) < 1e-12] = 0
            yield Waves("bends", across_the_others([bends]), _patterns(roughness))
    else:
        yield Waves("levels", across_the_others(cosines), _patterns(roughness))


def _cosines(size: int) -> Floats:
    """[positions, waves]: orthogonal to each other and to the constant, with mean square 1."""
    angles = np.outer(np.arange(size) + 0.5, np.arange(1, size)) * (np.pi / size)
    cosines: Floats = np.sqrt(2) * np.cos(angles)
    return cosines


def _roughness(margin: Margin) -> Floats:
    """Each wave's squared first differences; about 1 for the slowest. Levels have no order."""
    if not isinstance(margin, Knots):
        return np.zeros(margin.width - 1)
    halves = np.arange(1, margin.width) * (np.pi / 2 / margin.width)
    roughness: Floats = np.square(np.sin(halves) * (2 * margin.width / np.pi))
    return roughness


def _patterns(roughness: Floats) -> Floats:
    """One component that penalises first differences, and one that penalises second ones."""
    if not roughness.any():
        return np.full((1, len(roughness)), 1 / len(roughness))
    patterns = np.array([1 / roughness, 1 / roughness**2])
    shares: Floats = patterns / patterns.sum(axis=1, keepdims=True)
    return shares


def _line(knots: Knots) -> Floats:
    """[knots, 1], with mean 0 and mean square 1.

    It levels off towards far-out values. Few rows lie there, so a slope that the others have
    shown is no reason to predict extremes.
    """
    values = np.array(knots.values)
    if has_far_out_values(knots):
        values = np.clip(values, *_fences(knots, 1))
    line = (values - values[0]) / (values[-1] - values[0])
    standardised: Floats = (line - line.mean()) / line.std()
    return standardised[:, None]


def _fences(knots: Knots, reach: float) -> tuple[float, float]:
    positions = np.array([0.25, 0.75]) * (knots.width - 1)
    lower, upper = np.interp(positions, range(knots.width), knots.values).tolist()
    return lower - reach * (upper - lower), upper + reach * (upper - lower)


@dataclass(frozen=True, eq=False)
class PlacedWaves:
    term: Term
    waves: Waves
    columns: slice  # The term's, in its design.
    coordinates: slice  # Among the waves of all the terms.


class DesignWaves:
    """The waves of all the terms of a design, which are coordinates to fit it in."""

    def __init__(self, design: Design, means: Floats) -> None:
        """`means` are those of its columns."""
        covered = {frozenset(term.variables) for term, _ in design.smooth}
        covered |= {frozenset(term.variables) for term in design.terms if isinstance(term, Levels)}
        self.parts: list[PlacedWaves] = []
        self.count, self._width = 0, design.width
        for term, span in zip(design.terms, design.spans, strict=True):
            for waves in _waves_of(term, means[span], covered):
                coordinates = slice(self.count, self.count + waves.heights.shape[1])
                self.parts.append(PlacedWaves(term, waves, span, coordinates))
                self.count = coordinates.stop

    def patterns(self) -> Floats:
        """[components, waves]: those of all the parts, each with components of its own."""
        rows = []
        for part in self.parts:
            rows.append(np.zeros((len(part.waves.patterns), self.count)))
            rows[-1][:, part.coordinates] = part.waves.patterns
        return np.vstack([np.empty((0, self.count)), *rows])

    def of_columns(self, columns: Floats) -> Floats:
        """A column for each wave, from a matrix with one for each of the design's."""
        combined = np.empty((len(columns), self.count))
        for part in self.parts:
            combined[:, part.coordinates] = columns[:, part.columns] @ part.waves.heights
        return combined

    def heights(self) -> Floats:
        """[the design's columns, waves]."""
        heights = np.zeros((self._width, self.count))
        for part in self.parts:
            heights[part.columns, part.coordinates] = part.waves.heights
        return heights

    def lengths(self, column_lengths: Floats) -> Floats:
        """About each wave's length, from those of the design's columns."""
        lengths = np.empty(self.count)
        for part in self.parts:
            squares = np.square(column_lengths[part.columns]) @ np.square(part.waves.heights)
            lengths[part.coordinates] = np.sqrt(squares)
        return lengths

    def count_of(self, columns: slice, chosen: Ints) -> int:
        """How many of the chosen waves, which are in order, belong to the term in these columns."""
        ends = (part.coordinates for part in self.parts if part.columns == columns)
        return sum(int(np.ptp(chosen.searchsorted([each.start, each.stop]))) for each in ends)
