"""Rows of totals and subtotals, told from data by their label and by their sums."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Flags, Floats
from fitline.design.labelled import Labelled
from fitline.errors import Refusal, quote
from fitline.tables.cells.arrays import blanked, is_text, text_of
from fitline.tables.table import Table

_LABEL = (
    r"(?i)(?:^|[^a-z])(?:(?:sub|grand)?total[se]?|sum|(?:zwischen)?summe|(?:ins)?gesamt[a-z]*"
    r"|ergebnis)(?:[^a-z]|$)|[合小总總][计計]"
)
_LABEL_STEMS = ["total", "sum", "gesamt", "ergebnis", "计", "計"]  # Far quicker to look for.
_PLAIN_LABEL = re.compile(r"(?i)\s*(?:totals?|summe?|gesamt)(?::|\s*\(.*\))?\s*")
_SURE_LABEL = re.compile(r"(?i)\b(?:sub|grand)[- ]?totals?\b")
_LABEL_COLUMNS = 3
_SUMMED_COLUMNS = 4  # The target and the first features.
_REACH = 64  # A total may span this many others, or reach an end of the file.
_MOST_ROWS = 1_000_000  # Labelled rows that are remembered.


def _text_columns(table: Table) -> list[int]:
    """The columns in which a label may stand. Arrays are made by programs, and have none."""
    columns = table.cells if isinstance(table.cells, tuple) and not table.labels else ()
    return [at for at, cells in enumerate(columns) if is_text(cells)][:_LABEL_COLUMNS]


def _has_a_stem(text: pl.Series) -> bool:
    return text.str.contains_any(_LABEL_STEMS, ascii_case_insensitive=True).any()


def has_total_labels(block: Labelled) -> bool:
    """Whether `total_labels` finds any. A category's few spellings can rule that out quickly."""
    spellings = {
        block.positions[at]: pl.Series(list(counts), dtype=pl.String)
        for at, counts in block.features.spellings.items()
        if sum(counts.values()) == len(block.table)  # Else a label may have been read as missing.
    }
    table = block.table
    texts = (spellings.get(at, text_of(table.column(at))) for at in _text_columns(table))
    return any(map(_has_a_stem, texts)) and bool(total_labels(table))


def total_labels(table: Table) -> dict[int, str]:
    """The rows that are labelled like a total, each with its label."""
    labels: dict[int, str] = {}
    for at in _text_columns(table):
        if _has_a_stem(text := text_of(table.column(at))):
            rows = text.str.contains(_LABEL).arg_true()
            labels = dict(zip(rows, text.gather(rows), strict=True)) | labels
    return dict(sorted(labels.items()))


def rows_labelled(table: Table, labels: Collection[str]) -> Flags:
    rows = np.zeros(len(table), bool)
    rows[[row for row, label in total_labels(table).items() if label in labels]] = True
    return rows


def without_rows(table: Table, rows: Flags) -> Table:
    """The table with these rows emptied, so that the others keep their numbers."""
    if not rows.any():
        return table
    cells = tuple(blanked(table.column(at), rows) for at in range(len(table.names)))
    return replace(table, cells=cells)


class Ledger:
    """Running sums of one file's blocks, against which its labelled rows are checked."""

    def __init__(self) -> None:
        self._labels: list[str] = []
        self._rows: list[int] = []
        self._places: dict[str, str] = {}  # Of each label's first row.
        self._values: list[Floats] = []  # Of the labelled rows.
        self._sums: list[Floats] = []  # Of the other rows above each; the last column counts them.
        self._running: Floats | float = 0.0
        self._largest: Floats | float = 0.0
        self._span = range(0)

    def add(self, block: Labelled) -> None:
        table = block.table
        features = [at for at in block.numbers() if at != block.target_at]
        summed = [block.target_at, *features][:_SUMMED_COLUMNS]
        values = np.column_stack([*map(block.values, summed), np.ones(len(table))])
        labels = total_labels(table) if len(self._labels) < _MOST_ROWS else {}
        rows = list(labels)
        data = np.where(np.isfinite(values), values, 0)
        data[rows] = 0
        sums = self._running + np.cumsum(data, axis=0)
        self._values.append(values[rows])
        self._sums.append(sums[rows])
        self._running = sums[-1].copy()
        self._largest = np.maximum(self._largest, np.abs(data).max(axis=0))
        self._labels += labels.values()
        self._rows += [table.start + row for row in rows]
        self._span = range(
            self._span.start if self._span else table.start, table.start + len(table)
        )
        for row, label in labels.items():
            if label not in self._places:
                self._places[label] = table.place(row)

    def totals(self) -> dict[int, str]:
        """The rows that are totals, with their labels. A likely one that is none is refused."""
        if not self._labels:
            return {}
        counts = Counter(self._labels)
        adding_up = Counter(np.array(self._labels, object)[self._adds_up()])
        # A brand called Total has a row or two that add up by chance.
        sums = {label for label, count in counts.items() if adding_up[label] >= 0.9 * count}
        blank = np.isnan(np.concatenate(self._values)[:, 0])
        for row, label, no_target in zip(self._rows, self._labels, blank, strict=True):
            if label not in sums and not no_target and self._is_likely(row, label, counts[label]):
                raise Refusal(
                    "totals_row",
                    f"The label {quote(label)} in {self._places[label]} suggests a total, but the "
                    "rows beside it do not add up to it. Remove that row or, if it is data, "
                    "rename it.",
                    {"row": row},
                )
        pairs = zip(self._rows, self._labels, strict=True)
        return {row: label for row, label in pairs if label in sums}

    def _is_likely(self, row: int, label: str, count: int) -> bool:
        if _SURE_LABEL.search(label):
            return True
        if self._span.start:  # The rows that it sums may be in a block that has gone by.
            return count == 1
        at_an_end = row == 0 or row >= self._span.stop - 3
        return count == 1 and at_an_end and _PLAIN_LABEL.fullmatch(label) is not None

    def _adds_up(self) -> Flags:
        """For each labelled row, whether it is the sum of a run of rows that it starts or ends."""
        values = np.concatenate(self._values)[:, :-1]
        outsize = np.abs(values) > np.atleast_1d(self._largest)[:-1]
        found = np.zeros(len(values), bool)
        for run in self._runs():
            rows = run[:, -1]
            equal = np.isclose(run[:, :-1], values, rtol=1e-3, atol=0)  # Reports round.
            copies_one_row = (rows == 1) & (equal | np.isnan(values)).all(axis=1)
            found |= equal[:, 0] & ((rows > 1) | copies_one_row)
            found |= (equal & outsize).any(axis=1)  # The target may be a mean.
        return found

    def _runs(self) -> Iterator[Floats]:
        """For each labelled row, the sums from it to one boundary after another."""
        sums = np.concatenate(self._sums)
        end = np.atleast_1d(self._running)
        yield sums
        yield end - sums
        yield np.broadcast_to(end, sums.shape)
        boundaries = np.vstack([np.zeros_like(end), sums, end])
        own = np.arange(1, len(sums) + 1)
        for step in range(1, min(_REACH, len(sums)) + 1):
            yield sums - boundaries.take(own - step, axis=0, mode="clip")
            yield boundaries.take(own + step, axis=0, mode="clip") - sums
