"""The passes that pick some of the rows: to keep for plots, and to make a profile of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.design import Design
from fitline.design.rows import Rows, joined_rows
from fitline.options import FitOptions
from fitline.passes.splits import Split


@dataclass(frozen=True, eq=False)
class Sample:
    x: Floats  # The features, without what a formula computes from them.
    levels: dict[int, tuple[str, ...]]  # What the positions in `x` mean, by category.
    y: Floats
    held_out: Flags

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints) -> "Sample":
        return Sample(self.x[rows], self.levels, self.y[rows], self.held_out[rows])

    def all_trained(self) -> "Sample":
        return replace(self, held_out=np.zeros(len(self), bool))


def sample_size(features: int, options: FitOptions) -> int:
    return min(max(10_000 // features, 200), 500) if options.keep_sample else 0


def pick_rows(rows: int, size: int, seed: int) -> Ints:
    """The indices of a sample of up to `size` of that many rows, in order."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def join_samples(samples: Sequence[Sample]) -> Sample | None:
    """One sample, which lists only the levels that it has; None if there is no row."""
    if not any(samples):
        return None
    x, levels = np.concatenate([sample.x for sample in samples]), {}
    for feature in samples[0].levels:
        names = [name for sample in samples for name in _level_names(sample, feature)]
        levels[feature] = tuple(sorted({name for name in names if name is not None}))
        codes = {name: code for code, name in enumerate(levels[feature])}
        x[:, feature] = [np.nan if name is None else codes[name] for name in names]
    y = np.concatenate([sample.y for sample in samples])
    return Sample(x, levels, y, np.concatenate([sample.held_out for sample in samples]))


def _level_names(sample: Sample, feature: int) -> list[str | None]:
    codes = sample.x[:, feature].tolist()
    return [None if math.isnan(code) else sample.levels[feature][int(code)] for code in codes]


@dataclass(frozen=True, slots=True)
class SamplePass:
    """Gives the picked rows of each block."""

    picked: Ints
    split: Split
    features: int

    @property
    def numbers_rows(self) -> bool:
        return True

    def start(self) -> list[Sample]:
        return []

    def add(self, samples: list[Sample], rows: Rows, first_row: int) -> list[Sample]:
        start, stop = self.picked.searchsorted((first_row, first_row + len(rows)))
        if start == stop:
            return samples
        picked = self.picked[start:stop] - first_row
        held_out = self.split.parts(rows, first_row)[picked] == self.split.holdout
        levels = {at: names for at, names in rows.levels.items() if at < self.features}
        sample = Sample(rows.x[picked, : self.features], levels, rows.y[picked], held_out)
        return [*samples, *filter(None, [join_samples([sample])])]

    def merge(self, first: list[Sample], second: list[Sample]) -> list[Sample]:
        return first + second


@dataclass(frozen=True, slots=True)
class PickPass:
    """Gives the picked rows of each block, with all their variables, recoded for a design."""

    picked: Ints
    design: Design
    numbers_rows = True

    def start(self) -> list[Rows]:
        return []

    def add(self, blocks: list[Rows], rows: Rows, first_row: int) -> list[Rows]:
        start, stop = self.picked.searchsorted((first_row, first_row + len(rows)))
        if start == stop:
            return blocks
        if stop - start < len(rows):
            rows = rows[self.picked[start:stop] - first_row]
        x = rows.x.copy("K") if rows.levels else rows.x
        for at, category in self.design.categories.items():
            if category.levels != rows.levels[at]:  # They may be very many, and few are picked.
                known = np.flatnonzero(~np.isnan(x[:, at]))
                present, codes = np.unique(x[known, at], return_inverse=True)
                spellings = [rows.levels[at][int(code)] for code in present.tolist()]
                x[known, at] = category.recode(codes.astype(np.float64), spellings)
        return [*blocks, Rows(x, {}, rows.y, rows.weights)]

    def merge(self, first: list[Rows], second: list[Rows]) -> list[Rows]:
        return first + second

    def joined(self, blocks: list[Rows]) -> Rows:
        """The blocks that it gave as one, with the design's levels."""
        rows = blocks[0] if len(blocks) == 1 else joined_rows(blocks)
        levels = {at: category.levels for at, category in self.design.categories.items()}
        return Rows(rows.x, levels, rows.y, rows.weights)
