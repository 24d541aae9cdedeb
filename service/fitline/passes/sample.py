"""The pass that keeps some of the rows, for plots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.design import Design
from fitline.design.rows import Rows
from fitline.options import FitOptions
from fitline.passes.splits import Split


@dataclass(frozen=True, eq=False)
class Sample:
    x: Floats
    levels: dict[int, tuple[str, ...]]  # What the positions in `x` mean, by category.
    y: Floats
    held_out: Flags

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints) -> "Sample":
        return Sample(self.x[rows], self.levels, self.y[rows], self.held_out[rows])


def sample_size(features: int, options: FitOptions) -> int:
    return min(max(10_000 // features, 200), 500) if options.keep_sample else 0


def pick_rows(rows: int, size: int, seed: int) -> Ints:
    """The indices of a sample of up to `size` of that many rows, in order."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))


def join_samples(samples: Sequence[Sample], design: Design) -> Sample | None:
    """One sample, in the levels of `design`; None if there is no row."""
    if not any(samples):
        return None
    return Sample(
        np.concatenate([design.recode(sample.x, sample.levels) for sample in samples]),
        {feature: category.levels for feature, category in design.categories.items()},
        np.concatenate([sample.y for sample in samples]),
        np.concatenate([sample.held_out for sample in samples]),
    )


@dataclass(frozen=True, slots=True)
class SamplePass:
    """Gives the picked rows of each block."""

    picked: Ints
    split: Split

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
        held_out = self.split.parts(first_row, len(rows))[picked] == self.split.holdout
        return [*samples, Sample(rows.x[picked], rows.levels, rows.y[picked], held_out)]

    def merge(self, first: list[Sample], second: list[Sample]) -> list[Sample]:
        return first + second
