"""Whether a batch of rows is like those that a model was fitted on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from typing_extensions import TypedDict

from fitline.arrays import Flags, Floats
from fitline.design.features import Features, aligned, read_features
from fitline.design.labelled import Labelled, read_labelled
from fitline.design.rows import LARGEST, Rows
from fitline.design.target import checked_target
from fitline.design.variables import with_computed
from fitline.errors import Conflict, Notice, Refusal, listing
from fitline.model.distribution import Histogram
from fitline.model.evaluate import Scores, predicted, weighted_if_possible
from fitline.model.fit import Fit
from fitline.model.profile import error_sizes
from fitline.model.report import Metrics
from fitline.model.two_samples import moved_bins, moved_shares
from fitline.model.watches import Bins, CategoryWatch, ColumnDrift, NumberWatch, note_change
from fitline.tables.names import match_key
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

FALSE_ALARMS = 0.01  # The chance that anything in a batch from the same source is said to drift.
_ERROR_TOLERANCE = 1.1
_ROUNDING = 1e-9  # An error below this share of the target's size is none.


class ErrorDrift(TypedDict):
    """`ratio` is the batch's mean size of error over the one that the training rows promised."""

    drifted: bool
    ratio: float | None
    message: str | None


class Drift(TypedDict):
    """`drifted` names features. `target`, `error` and `metrics` are null without labels."""

    rows: int
    drifted: list[str]
    columns: list[ColumnDrift]
    target: ColumnDrift | None
    error: ErrorDrift | None
    metrics: Metrics | None
    warnings: list[Notice]


@np.errstate(all="ignore")
def find_drift(
    fit: Fit, tables: Iterable[Table], options: ReadOptions, target: str | None = None
) -> Drift:
    batch = _Batch(fit, options, target)
    for table in tables:
        batch.add(table)
    return batch.compare()


class _Batch:
    """The tallies of a batch's features, target and errors."""

    def __init__(self, fit: Fit, options: ReadOptions, target: str | None) -> None:
        if fit.profile is None:
            raise Conflict(
                "no_profile",
                "This model has no figures on its training rows to compare these with: release "
                "0.1.0 fitted it, or the model that it was appended to. Fit it anew.",
            )
        self._model, self._profile = model, profile = fit.model, fit.profile
        self._spare_rows = model.spare_rows(fit.report["metrics"]["train"]["rows"])
        self._options, self._must_have_target = options, target is not None
        self._schema = model.schema.with_target(target)
        self._features: list[NumberWatch | CategoryWatch] = [
            NumberWatch(column, training, fit.moves_on(column))
            if isinstance(training, Histogram)
            else CategoryWatch(column, training, model.design.categories[at])
            for at, (column, training) in enumerate(
                zip(model.schema.features, profile.features, strict=True)
            )
        ]
        self._target = NumberWatch(
            model.schema.target, profile.target, fit.moves_on(model.schema.target)
        )
        self._errors, self._scores = Bins(profile.errors), Scores(model.loss)
        self._rows, self._missing = 0, np.zeros(len(model.names))
        self._unreadable: dict[str, int] = {}

    def add(self, table: Table) -> None:
        """Tally a block. A cell that cannot be used is missing here, where a fit would refuse."""
        model = self._model
        if not self._is_labelled(table):
            table, positions = aligned(table, model.names, self._schema.target.name)
            features = read_features(table, positions, model.schema.features, self._options)
            self._add_features(features, np.ones(len(table), bool))
            return
        block = read_labelled(table, weighted_if_possible(self._schema, table), self._options)
        counted = np.ones(len(block.y), bool) if block.weights is None else block.weights != 0
        self._add_labels(block, self._add_features(block.features, counted))

    def _is_labelled(self, table: Table) -> bool:
        if table.labels or self._must_have_target:
            return True
        others = (name for name in table.names if name not in self._model.names)
        has_target = match_key(self._schema.target.name) in map(match_key, others)
        return has_target and (table.named or len(table.names) > len(self._model.names))

    def _add_features(self, features: Features, counted: Flags) -> Flags:
        """Tally the features. Return the rows that the fit would not have left out."""
        for at, cells in features.unreadable.items():
            self._note_unreadable(self._model.names[at], cells & counted)
        absent = ~(np.abs(features.x) <= LARGEST)
        self._rows += int(np.count_nonzero(counted))
        self._missing += np.count_nonzero(absent & counted[:, None], axis=0)
        if self._profile.gaps.dropped_incomplete:
            counted = counted & ~absent.any(axis=1)
        for at, watch in enumerate(self._features):
            values = features.x[:, at][counted & ~absent[:, at]]
            if isinstance(watch, NumberWatch):
                watch.bins.add(values)
            else:
                watch.add(values, features.levels[at])
        return counted

    def _add_labels(self, block: Labelled, counted: Flags) -> None:
        model, name = self._model, self._schema.target.name
        if (unreadable := block.unreadable.get(block.target_at)) is not None:
            self._note_unreadable(name, unreadable & counted)
        variables = with_computed(block.features, model.schema.variables)
        rows = Rows(variables.x, variables.levels, block.y, block.weights)
        rows = rows[np.flatnonzero(counted & (np.abs(block.y) <= LARGEST))]
        if model.schema.response.classes or model.schema.response.bound:
            y, outside = checked_target(rows.y, block)
            self._note_unreadable(name, outside)
            rows = replace(rows, y=y)[np.flatnonzero(~outside)]
        self._target.bins.add(rows.y)
        if rows.weights is not None:
            rows = rows[np.flatnonzero((rows.weights > 0) & (rows.weights <= LARGEST))]
        if len(rows):
            scored = predicted(model, rows)
            self._scores.add(scored)
            self._errors.add(self._less_tolerance(error_sizes(model, scored.rows.y, scored.linear)))

    def _less_tolerance(self, sizes: Floats) -> Floats:
        """Shrink the sizes of errors by what is tolerated: rounding, and a tenth."""
        target = self._profile.target.moments
        rounding = _ROUNDING * (target.std + 1e-3 * abs(target.mean))
        return np.maximum(sizes - rounding, 0) / _ERROR_TOLERANCE

    def _note_unreadable(self, name: str, cells: Flags) -> None:
        if count := int(np.count_nonzero(cells)):
            self._unreadable[name] = self._unreadable.get(name, 0) + count

    def compare(self) -> Drift:
        if not self._rows:
            raise Refusal("no_rows", "No row is left to compare: every weight is 0.")
        significance = FALSE_ALARMS / (len(self._features) + 2)
        columns = [self._feature_drift(at, significance) for at in range(len(self._features))]
        is_scored = self._scores.sums.rows > 0
        return Drift(
            rows=self._rows,
            drifted=[column["name"] for column in columns if column["drifted"]],
            columns=columns,
            target=self._target.compare(significance) if self._target.bins.moments.count else None,
            error=self._error_drift(significance) if is_scored else None,
            metrics=self._scores.metrics() if is_scored else None,
            warnings=self._notices(),
        )

    def _feature_drift(self, at: int, significance: float) -> ColumnDrift:
        drift, gaps = self._features[at].compare(0.8 * significance), self._profile.gaps
        old = gaps.by_column[self._model.names[at]] / gaps.rows
        new = float(self._missing[at]) / self._rows
        drift["training"]["missing"], drift["batch"]["missing"] = old, new
        missing = self._missing[at : at + 1]
        if moved_shares(
            np.array([old]), gaps.rows, missing, self._rows, 0.2 * significance, "up"
        ).any():
            note_change(drift, "missing", f"Missing values went from {old:.1%} to {new:.1%}.")
        return drift

    def _error_drift(self, significance: float) -> ErrorDrift:
        expected = self._profile.errors
        if not expected.cuts:
            message = "The model follows its own rows too closely to say what error to expect."
            return ErrorDrift(drifted=False, ratio=None, message=message)
        old, mean = expected.moments, self._errors.moments.mean * _ERROR_TOLERANCE
        ratio = mean / old.mean if old.mean else None
        old_rows = min(old.count, self._spare_rows)  # Each term uses up a row's error.
        if not moved_bins(
            np.array(expected.below), old_rows, self._errors.counts, significance, "up"
        ):
            return ErrorDrift(drifted=False, ratio=ratio, message=None)
        message = f"The mean size of an error is {mean:.6g}, where {old.mean:.6g} was expected."
        return ErrorDrift(drifted=True, ratio=ratio, message=message)

    def _notices(self) -> list[Notice]:
        if not (counts := self._unreadable):
            return []
        total = sum(counts.values())
        message = f"{total} cells of {listing(counts)} cannot be read, and count as missing."
        return [
            Notice(code="unreadable_value", message=message, columns=list(counts), counts=counts)
        ]
