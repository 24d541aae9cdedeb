"""What a fit does with rows that lack a value, and the count of those rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from fitline.errors import ROWS_LISTED, Notice, quote

Policy = Literal["drop", "mean", "indicator", "error"]
FILLING: tuple[Policy, ...] = ("mean", "indicator")  # These keep a row that lacks a feature.


@dataclass(slots=True)
class MissingCounts:
    """The missing values met so far."""

    by_column: Counter[str] = field(default_factory=Counter)
    incomplete: int = 0  # Rows that have their target and weight, but lack a feature.
    dropped: int = 0
    first_dropped: list[int] = field(default_factory=list)

    def __add__(self, other: "MissingCounts") -> "MissingCounts":
        return MissingCounts(
            self.by_column + other.by_column,
            self.incomplete + other.incomplete,
            self.dropped + other.dropped,
            (self.first_dropped + other.first_dropped)[:ROWS_LISTED],
        )

    def notices(self, missing: Policy) -> list[Notice]:
        if not self.by_column:
            return []
        counts = ", ".join(
            f"{count} in {quote(name)}" for name, count in self.by_column.most_common(12)
        )
        done = {
            "drop": f"{self.dropped} rows were left out. missing=mean would fill features in.",
            "mean": f"Features were filled in with their training mean; {self.dropped} rows with "
            "no target or weight were left out.",
        }
        return [
            Notice(
                code="missing_values",
                message=f"Missing values: {counts}. {done[missing]}",
                columns=list(self.by_column),
                counts=dict(self.by_column),
                rows=self.first_dropped,
                count=self.dropped,
            )
        ]
