"""What a fit's rows were like, kept so that later rows can be compared with them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.design.missing import FILLING, MissingCounts, Policy
from fitline.design.rows import LARGEST, Rows
from fitline.model.distribution import NO_VALUES, Histogram, LevelShares, histograms
from fitline.model.losses import Likelihood
from fitline.model.model import Model

Distribution = Histogram | LevelShares

PROFILED_ROWS = 2000  # More would only resolve changes that are too small to report.
_FEWEST_SPARE_ROWS = 0.2  # As a share of all. With fewer, training errors say little of new ones.
_MOST_GROWTH = 1000  # Past this, the old errors were those of an exact fit, and say nothing.


@dataclass(frozen=True, slots=True)
class Gaps:
    """The missing values of all the rows that were sent, whether the fit used them or not."""

    rows: int
    by_column: Counter[str]
    dropped_incomplete: bool  # Whether rows were left out for lacking a feature.

    @staticmethod
    def of(missing: MissingCounts, policy: Policy, used_rows: int) -> "Gaps":
        dropped_incomplete = policy not in FILLING and missing.incomplete > 0
        return Gaps(used_rows + missing.dropped, missing.by_column, dropped_incomplete)

    def __add__(self, other: "Gaps") -> "Gaps":
        dropped_incomplete = self.dropped_incomplete or other.dropped_incomplete
        return Gaps(self.rows + other.rows, self.by_column + other.by_column, dropped_incomplete)


@dataclass(frozen=True, eq=False)
class Profile:
    """The distributions are of a draw from the rows that the fit used. Each row counts once."""

    rows: int  # Those that were drawn from.
    gaps: Gaps
    features: list[Distribution]
    target: Histogram
    errors: Histogram  # The `error_sizes` to expect in new rows. It is empty if none can tell.

    @property
    def size(self) -> int:
        """An estimate of its bytes in memory."""
        levels = sum(len(each.shares) for each in self.features if isinstance(each, LevelShares))
        return 2000 * (len(self.features) + 2) + 120 * levels


@dataclass(frozen=True, eq=False)
class Profiled:
    """Some rows that stand for all those of a fit or an append. It is not kept."""

    rows: Rows
    out_of: int
    gaps: Gaps


@np.errstate(all="ignore")
def profile_of(model: Model, training_rows: int, profiled: Profiled) -> Profile:
    rows, categories = profiled.rows, model.design.categories
    x = model.design.recode(rows.x, rows.levels)
    numbers = [at for at in range(len(model.names)) if at not in categories]
    columns = np.empty((len(numbers) + 2, len(rows)))
    columns[:-2], columns[-2] = x.T[numbers], rows.y
    columns[-1] = _errors_to_expect(model, training_rows, x, rows.y)
    *of_numbers, target, errors = histograms(columns)
    by_feature = dict(zip(numbers, of_numbers, strict=True))
    features = [
        LevelShares.of(x[:, at], categories[at].levels) if at in categories else by_feature[at]
        for at in range(len(model.names))
    ]
    return Profile(profiled.out_of, profiled.gaps, features, target, errors)


@np.errstate(all="ignore")
def appended_profile(
    old: Profile, error_growth: float, model: Model, training_rows: int, profiled: Profiled
) -> Profile:
    """The profile after an append, which has made the old rows' errors grow by a factor."""
    rows, share = profiled.rows, profiled.out_of / (old.rows + profiled.out_of)
    x, categories = model.design.recode(rows.x, rows.levels), model.design.categories
    features = [
        each.with_more(x[:, at], share)
        if isinstance(each, Histogram)
        else each.mixed(LevelShares.of(x[:, at], categories[at].levels), share)
        for at, each in enumerate(old.features)
    ]
    old_errors = old.errors.scaled(error_growth) if error_growth < _MOST_GROWTH else NO_VALUES
    return Profile(
        old.rows + profiled.out_of,
        old.gaps + profiled.gaps,
        features,
        old.target.with_more(rows.y, share),
        old_errors.with_more(_errors_to_expect(model, training_rows, x, rows.y), share),
    )


def error_sizes(model: Model, y: Floats, linear: Floats) -> Floats:
    """Each row's absolute error or, for a likelihood, the root of its deviance; NaN for none."""
    if isinstance(model.loss, Likelihood):
        sizes = np.sqrt(2 * np.maximum(model.loss.costs(y, linear, None), 0))
    else:
        sizes = np.abs(model.mean(linear) - y)
    capped: Floats = np.minimum(sizes, LARGEST / 1e6)
    return capped


def _errors_to_expect(model: Model, training_rows: int, x: Floats, y: Floats) -> Floats:
    """A fit of p terms to n rows errs about n / (n - p) times as much on new rows as on its own."""
    spare = model.spare_rows(training_rows) / training_rows
    if spare < _FEWEST_SPARE_ROWS or model.estimate.outcome == "separated":
        return np.full(len(y), np.nan)
    return error_sizes(model, y, model.linear_predictor(x)) / spare
