"""One column of a batch, tallied block by block and then compared with the training rows."""

from abc import ABC, abstractmethod
from collections import Counter
from typing import Literal, NotRequired

import numpy as np
from typing_extensions import TypedDict

from fitline.arrays import Floats
from fitline.design.terms.levels import UNSEEN, Levels
from fitline.errors import listing, quote
from fitline.model.distribution import Histogram, LevelShares, Moments
from fitline.model.two_samples import SMALLEST_EFFECT, moved_bins, moved_shares
from fitline.tables.cells.columns import Column, Kind

Change = Literal["missing", "shift", "spread", "shape", "earlier", "levels", "new_levels"]
_LEVELS_SHOWN = 20
_NEW_LEVELS_KEPT = 1000
_LEAST_STD_RATIO = 1.2  # Standard deviations that differ by more than this factor are reported.


class Figures(TypedDict):
    """`missing` and `levels` are shares. A number has `mean` and `std`; a category, `levels`."""

    missing: NotRequired[float]
    mean: NotRequired[float | None]
    std: NotRequired[float | None]
    levels: NotRequired[dict[str, float]]


class ColumnDrift(TypedDict):
    """`shift` is that of the mean, in training standard deviations. `new_levels` counts rows."""

    name: str
    kind: Kind
    drifted: bool
    changes: list[Change]
    message: str | None
    training: Figures
    batch: Figures
    shift: NotRequired[float | None]
    spread_ratio: NotRequired[float | None]
    new_levels: NotRequired[dict[str, int]]


class Watch(ABC):
    """Tallies one column of a batch, to tell whether it has drifted."""

    def __init__(self, column: Column) -> None:
        self._column = column

    @abstractmethod
    def compare(self, significance: float) -> ColumnDrift:
        """Compare with the training rows. `significance` is the chance of a false alarm."""

    def _unchanged(self, training: Figures, batch: Figures) -> ColumnDrift:
        return ColumnDrift(
            name=self._column.name,
            kind=self._column.kind,
            drifted=False,
            changes=[],
            message=None,
            training=training,
            batch=batch,
        )


def note_change(drift: ColumnDrift, change: Change, sentence: str) -> None:
    drift["drifted"] = True
    drift["changes"].append(change)
    drift["message"] = f"{drift['message']} {sentence}" if drift["message"] else sentence


class Bins:
    """Counts values in the bins of a training histogram."""

    def __init__(self, training: Histogram) -> None:
        self._cuts = np.array(training.cuts)
        self.counts = np.zeros(len(self._cuts) + 1)
        self.moments = Moments()

    def add(self, values: Floats) -> None:
        values = np.sort(values[~np.isnan(values)])
        self.counts += np.diff(values.searchsorted(self._cuts), prepend=0, append=len(values))
        self.moments += Moments.of(values)


class NumberWatch(Watch):
    """Watches a number. One that `moves_on`, as a date does, has drifted only if it goes back."""

    def __init__(self, column: Column, training: Histogram, moves_on: bool) -> None:
        super().__init__(column)
        self._training, self._moves_on = training, moves_on
        self.bins = Bins(training)

    def compare(self, significance: float) -> ColumnDrift:
        old, new = self._training.moments, self.bins.moments
        drift = self._unchanged(_number_figures(old), _number_figures(new))
        has_ratios = old.std > 0 and new.count > 0
        drift["shift"] = (new.mean - old.mean) / old.std if has_ratios else None
        drift["spread_ratio"] = new.std / old.std if has_ratios else None
        below, counts = np.array(self._training.below), self.bins.counts
        if self._moves_on:
            if moved_shares(below[:1], old.count, counts[:1], new.count, significance, "up").any():
                share = counts[0] / new.count
                note_change(drift, "earlier", f"{share:.1%} of it is before the training rows.")
        elif moved_bins(below, old.count, counts, significance):
            _describe_move(drift, old, new)
        return drift


def _number_figures(moments: Moments) -> Figures:
    if not moments.count:
        return Figures(mean=None, std=None)
    return Figures(mean=moments.mean, std=moments.std)


def _describe_move(drift: ColumnDrift, old: Moments, new: Moments) -> None:
    if abs(new.mean - old.mean) > SMALLEST_EFFECT * max(old.std, new.std):
        size = f", by {drift['shift']:+.3g} standard deviations" if old.std else ""
        note_change(drift, "shift", f"Its mean went from {old.mean:.6g} to {new.mean:.6g}{size}.")
    if max(old.std, new.std) > _LEAST_STD_RATIO * min(old.std, new.std):
        sentence = f"Its standard deviation went from {old.std:.6g} to {new.std:.6g}."
        note_change(drift, "spread", sentence)
    if not drift["changes"]:
        sentence = "Its values are distributed differently, with much the same mean and spread."
        note_change(drift, "shape", sentence)


class CategoryWatch(Watch):
    def __init__(self, column: Column, training: LevelShares, category: Levels) -> None:
        super().__init__(column)
        self._training, self._category = training, category
        self._counts = np.zeros(len(category.levels))
        self._new_levels: Counter[str] = Counter()  # The commonest so far.
        self._rows = 0

    def add(self, codes: Floats, spellings: tuple[str, ...]) -> None:
        """Count a block's levels. `codes` are positions among its own `spellings`."""
        counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(spellings))
        positions = self._category.recode(np.arange(float(len(spellings))), spellings)
        known = positions != UNSEEN
        np.add.at(self._counts, positions[known].astype(np.intp), counts[known])
        self._rows += int(counts.sum())
        for at in np.flatnonzero(~known & (counts > 0)).tolist():
            self._new_levels[spellings[at][:200]] += int(counts[at])
        self._new_levels = Counter(dict(self._new_levels.most_common(_NEW_LEVELS_KEPT)))

    def compare(self, significance: float) -> ColumnDrift:
        training, levels, rows = self._training, self._category.levels, self._rows
        old = self._training_shares()
        new = self._counts / max(rows, 1)
        most_changed = np.lexsort((old - new, -np.abs(new - old).round(12)))
        shown = np.sort(most_changed[:_LEVELS_SHOWN]).tolist()
        drift = self._unchanged(
            Figures(levels={levels[at]: float(old[at]) for at in shown}),
            Figures(levels={levels[at]: float(new[at]) for at in shown}),
        )
        drift["new_levels"] = dict(self._new_levels.most_common(_LEVELS_SHOWN))

        unseen = rows - self._counts.sum(keepdims=True)
        expected = np.array([training.chance_of_a_new_level])
        if moved_shares(expected, training.count, unseen, rows, significance / 2, "up").any():
            names = listing(drift["new_levels"], 5)
            note_change(drift, "new_levels", f"{unseen[0] / rows:.1%} has new levels: {names}.")
        moved = moved_shares(old, training.count, self._counts, rows, significance / 2)
        if moved.any():
            moves = (
                f"{quote(levels[at])} went from {old[at]:.1%} to {new[at]:.1%}"
                for at in most_changed[moved[most_changed]][:3].tolist()
            )
            note_change(drift, "levels", f"{'; '.join(moves)}.")
        return drift

    def _training_shares(self) -> Floats:
        """The training share of each of the model's levels, which an append may have respelt."""
        by_level = self._training.shares
        positions = self._category.recode(np.arange(float(len(by_level))), tuple(by_level))
        known, shares = positions != UNSEEN, np.zeros(len(self._counts))
        np.add.at(shares, positions[known].astype(np.intp), np.array([*by_level.values()])[known])
        return shares
