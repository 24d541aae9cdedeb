"""What a fit does with rows that lack a value, and the count of those rows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from fitline.errors import ROWS_LISTED, Notice, quote

Policy = Literal["drop", "mean", "indicator", "error"]
FILLING: tuple[Policy, ...] = ("mean", "indicator")  # These keep a row that lacks a feature.


@dataclass(frozen=True, slots=True)
class Completeness:
    """Of the rows that have a target: how many have every feature, and how many do not."""

    complete: int = 0
    incomplete: int = 0

    def __add__(self, other: "Completeness") -> "Completeness":
        return Completeness(self.complete + other.complete, self.incomplete + other.incomplete)

    @property
    def automatic_policy(self) -> Policy:
        """What missing=auto does: it drops the incomplete rows if they are at most a quarter."""
        return "drop" if 4 * self.incomplete <= self.complete + self.incomplete else "indicator"


@dataclass(slots=True)
class MissingCounts:
    """The missing values met so far."""

    by_column: Counter[str] = field(default_factory=Counter)
    incomplete: int = 0  # Rows that have their target and weight, but lack a feature.
    dropped: int = 0
    first_dropped: list[int] = field(default_factory=list)

    def __add__(self, other: "MissingCounts") -> "MissingCounts":
        if not other.by_column:
            return self
        return MissingCounts(
            self.by_column + other.by_column,
            self.incomplete + other.incomplete,
            self.dropped + other.dropped,
            (self.first_dropped + other.first_dropped)[:ROWS_LISTED],
        )

    def notices(self, policy: Policy, in_curves: Collection[str] = ()) -> list[Notice]:
        """The warning, if any value was missing. `in_curves` are the features that s() reads."""
        if not self.by_column:
            return []
        counts = ", ".join(
            f"{count} in {quote(name)}" for name, count in self.by_column.most_common(12)
        )
        message = f"Missing values: {counts}. {self._what_was_done(policy)}"
        if policy in FILLING and not self.by_column.keys().isdisjoint(in_curves):
            message += " In an s() term, a missing number took the training median instead."
        return [
            Notice(
                code="missing_values",
                message=message,
                columns=list(self.by_column),
                counts=dict(self.by_column),
                rows=self.first_dropped,
                count=self.dropped,
            )
        ]

    def _what_was_done(self, policy: Policy) -> str:
        if not self.incomplete:
            return f"{_rows_were(self.dropped)} left out."
        if policy == "drop":
            return (
                f"{_rows_were(self.dropped)} left out. missing=indicator or missing=mean would "
                "keep those that lack only features."
            )
        if policy == "mean":
            kept = "Features were filled in with their training mean"
        else:
            kept = (
                f"{_rows_were(self.incomplete, 'incomplete row')} kept: a missing number took the "
                "training mean and a term of its own, and a missing level became a level"
            )
        if self.dropped:
            return (
                f"{kept}; {_rows_were(self.dropped)} left out for lacking what cannot be filled in."
            )
        return f"{kept}."


def _rows_were(count: int, noun: str = "row") -> str:
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
