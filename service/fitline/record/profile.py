"""The profile of a fit's rows, in a record."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from fitline.model.distribution import Histogram, LevelShares, Moments
from fitline.model.model import Model
from fitline.model.profile import Gaps, Profile
from fitline.record.values import Count, Text, require

Share = Annotated[float, Field(ge=0, le=1)]
Rows = Annotated[float, Field(ge=0, lt=2**40)]  # After an append, not a whole number.
Figure = Annotated[float, Field(gt=-1e153, lt=1e153)]  # Its square is a double.
MomentsRecord = tuple[Rows, Figure, Annotated[Figure, Field(ge=0)]]  # Count, mean and deviation.


@dataclass(frozen=True)
class HistogramRecord:
    moments: MomentsRecord
    log_sizes: MomentsRecord
    cuts: Annotated[list[Figure], Field(max_length=100)]
    below: list[Share]

    @classmethod
    def of(cls, histogram: Histogram) -> Self:
        moments, sizes = histogram.moments, histogram.log_sizes
        return cls(
            (moments.count, moments.mean, moments.std),
            (sizes.count, sizes.mean, sizes.std),
            histogram.cuts,
            histogram.below,
        )

    def build(self) -> Histogram:
        return Histogram(Moments(*self.moments), Moments(*self.log_sizes), self.cuts, self.below)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        require(len(self.cuts) == len(self.below), "a share for each cut")
        require(bool(self.cuts) == bool(self.moments[0]), "cuts if there are values")
        require(self.cuts == sorted(self.cuts), "cuts in order")
        require(self.below == sorted(self.below), "shares in order")
        return self


@dataclass(frozen=True)
class LevelSharesRecord:
    count: Rows
    shares: dict[Text, Share]

    def build(self) -> LevelShares:
        return LevelShares(self.count, self.shares)


@dataclass(frozen=True)
class ProfileRecord:
    rows: Annotated[Count, Field(gt=0)]
    rows_sent: Annotated[Count, Field(gt=0)]
    missing: dict[Text, Count]
    dropped_incomplete: bool
    features: list[HistogramRecord | LevelSharesRecord]
    target: HistogramRecord
    errors: HistogramRecord

    @classmethod
    def of(cls, profile: Profile) -> Self:
        gaps = profile.gaps
        features = [
            HistogramRecord.of(each)
            if isinstance(each, Histogram)
            else LevelSharesRecord(each.count, each.shares)
            for each in profile.features
        ]
        return cls(
            profile.rows,
            gaps.rows,
            dict(gaps.by_column),
            gaps.dropped_incomplete,
            features,
            HistogramRecord.of(profile.target),
            HistogramRecord.of(profile.errors),
        )

    def build(self) -> Profile:
        gaps = Gaps(self.rows_sent, Counter(self.missing), self.dropped_incomplete)
        features = [each.build() for each in self.features]
        return Profile(self.rows, gaps, features, self.target.build(), self.errors.build())

    def suits(self, model: Model) -> bool:
        has_levels = [isinstance(each, LevelSharesRecord) for each in self.features]
        return has_levels == [column.kind == "category" for column in model.schema.features]
