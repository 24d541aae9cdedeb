"""Counts the rows that lie far from a fit, and names them in a warning.

`influence.py` and `huber_fallback.py` each bring a fit that outliers have not moved.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import dot
from fitline.design.rows import Rows
from fitline.errors import ROWS_LISTED, Notice, listing
from fitline.fitting.row_predictor import RowPredictor


@dataclass(frozen=True, slots=True)
class Outliers:
    """The rows far from a fit. Squares are those of residuals, in units of the noise."""

    first_rows: list[int]
    count: int = 0
    borderline: int = 0  # Rows that are neither ordinary nor outliers. A long tail has many.
    squares: float = 0.0
    other_squares: float = 0.0  # Of all rows but the outliers.

    def notice(self, predicate: str) -> Notice:
        """Make the warning. `predicate` goes on from "Row 7 lies" or "2 rows (7, 9) lie"."""
        shown = listing((index + 1 for index in self.first_rows), 8)
        subject = f"Row {shown} lies" if self.count == 1 else f"{self.count} rows ({shown}) lie"
        return Notice(
            code="influential_rows",
            message=f"{subject} {predicate}",
            rows=self.first_rows,
            count=self.count,
        )


@dataclass(frozen=True, slots=True)
class OutlierPass:
    """Finds the outliers of a fit. The two thresholds are multiples of `noise_std`."""

    predictor: RowPredictor
    noise_std: float
    borderline_above: float
    outlier_above: float
    numbers_rows = False

    def start(self) -> Outliers:
        return Outliers([])

    def add(self, found: Outliers, rows: Rows, first_row: int) -> Outliers:
        sizes = self.predictor.residual_sizes(rows) / self.noise_std
        is_outlier = sizes > self.outlier_above
        outlying, others = sizes[is_outlier], sizes[~is_outlier]
        in_block = Outliers(
            first_rows=rows.indices()[is_outlier][:ROWS_LISTED].tolist(),
            count=len(outlying),
            borderline=int(np.count_nonzero(others > self.borderline_above)),
            squares=dot(outlying, outlying),
            other_squares=dot(others, others),
        )
        return self.merge(found, in_block)

    def merge(self, first: Outliers, second: Outliers) -> Outliers:
        return Outliers(
            (first.first_rows + second.first_rows)[:ROWS_LISTED],
            first.count + second.count,
            first.borderline + second.borderline,
            first.squares + second.squares,
            first.other_squares + second.other_squares,
        )
