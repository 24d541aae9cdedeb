"""The numbers behind the plots of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Flags, Floats, Ints
from fitline.design.features import Features
from fitline.design.formula.seasons import DAYS_IN_A_CYCLE
from fitline.design.terms.term import Term
from fitline.design.variables import with_computed
from fitline.errors import Refusal, listing, quote, suggestion
from fitline.model.fit import Fit
from fitline.model.losses import Likelihood, LogLinked
from fitline.model.model import Model
from fitline.tables.names import match_key

_MOST_CHANGES = 150  # A season whose level changes more often along a curve would blur it.


@dataclass(frozen=True, eq=False)
class Points:
    """The rows of a model's sample that it can predict."""

    model: Model
    x: Floats
    actual: Floats
    predicted: Floats
    held_out: Flags

    @classmethod
    def of(cls, fit: Fit) -> "Points":
        model, sample = fit.model, fit.sample
        if sample is None:
            raise Refusal(
                "no_sample",
                "This plot shows rows, and the model has none: it was fitted with "
                "keep_sample=false, or imported. Fit it again with keep_sample=true, or ask for "
                "the cost plot.",
            )
        x = recoded_variables(model, sample.x, sample.levels)
        predicted = model.predict(x)
        kept = np.isfinite(sample.y - predicted)
        if not kept.any():
            raise Refusal(
                "no_sample",
                "The model can predict none of the rows it kept. Ask for the cost plot.",
            )
        return cls(model, x[kept], sample.y[kept], predicted[kept], sample.held_out[kept])

    @property
    def residuals(self) -> Floats:
        """The residuals on the fitted scale: a transform's, or a likelihood's root deviance."""
        loss, linear = self.model.loss, self.model.linear_predictor(self.x)
        if isinstance(loss, Likelihood):
            deviances = 2 * np.maximum(loss.costs(self.actual, linear, None), 0)
            roots: Floats = np.copysign(np.sqrt(deviances), self.actual - self.predicted)
            return roots
        return self.model.schema.response.transformed(self.actual) - linear

    def most_influential(self) -> int:
        """The feature whose terms move the prediction most over these rows."""
        model, design = self.model, self.model.unabsorbed_design
        coefficients = model.estimate.coefficients
        by_feature = np.zeros((design.width, len(model.names)))
        for term, span in zip(design.terms, design.spans, strict=True):
            by_feature[span, self._features_in(term)] = coefficients[span, None]
        moves = design.combine(self.x, by_feature)
        if model.absorbed is not None:  # As rows of `by_feature`, its terms would fill memory.
            of_others = design.combine(self.x, coefficients[: design.width])
            of_levels = model.design.combine(self.x, coefficients) - of_others
            moves[:, model.schema.variables[model.absorbed].features] += of_levels[:, None]
        return int(moves.std(axis=0).argmax())

    def crossed_category(self, feature: int) -> int | None:
        """The first category whose levels each have their own curve along a feature."""
        for term in self.model.design.terms:
            features = self._features_in(term)
            categories = [at for at in features if at in self.model.design.categories]
            if feature in features and categories:
                return categories[0]
        return None

    def _features_in(self, term: Term) -> list[int]:
        return [at for each in term.variables for at in self.model.schema.variables[each].features]

    def predict_at(self, values: Mapping[int, Floats]) -> Floats:
        """Predict at these values of some features, the others being typical."""
        return self.model.predict(self._rows_with(values))

    def adjusted(self, *features: int) -> Floats:
        """Each row's target, had its other features been typical: it keeps its residual.

        Under a log link it keeps its ratio to the prediction. A class stays what it is.
        """
        if self.model.positive is not None:
            return self.actual
        rows = self._rows_with({at: self.x[:, at] for at in features})
        if isinstance(self.model.loss, LogLinked):
            change = self.model.linear_predictor(rows) - self.model.linear_predictor(self.x)
            return self.actual * np.exp(change)
        transformed = self.model.linear_predictor(rows) + self.residuals
        return self.model.schema.response.restored(transformed)

    def _rows_with(self, values: Mapping[int, Floats]) -> Floats:
        given = np.column_stack(list(values.values()))
        rows = np.tile(self._typical, (len(given), 1))
        rows[:, list(values)] = given
        levels = {at: each.levels for at, each in self.model.design.categories.items()}
        x = recoded_variables(self.model, rows, levels)
        if held := [season for feature in values for season in self.quick_seasons(feature)]:
            x[:, held] = recoded_variables(self.model, self._typical[None], levels)[:, held]
        return x

    def quick_seasons(self, feature: int) -> list[int]:
        """A date's seasons that change too often to be drawn along it, and so are held still."""
        days = self.model.high[feature] - self.model.low[feature]
        return [
            at
            for at, variable in enumerate(self.model.schema.variables)
            if variable.labels
            and variable.features == (feature,)
            and self.model.schema.features[feature].kind == "date"
            and days / DAYS_IN_A_CYCLE[variable.labels] * len(variable.labels) > _MOST_CHANGES
        ]

    @cached_property
    def _typical(self) -> Floats:
        """A row with each category's commonest level and each number's median.

        That is a value that some row has: halfway between two dates may be a month with no term.
        """
        x = self.x if self.held_out.all() else self.x[~self.held_out]
        x = x[:, : len(self.model.names)]
        row, known = np.full(x.shape[1], np.nan), ~np.isnan(x).all(axis=0)
        row[known] = np.nanquantile(x[:, known], 0.5, axis=0, method="lower")
        for at in self.model.design.categories.keys() & range(len(row)):
            row[at] = level_counts(self.model, x, at).argmax()
        return row


def recoded_variables(model: Model, features: Floats, levels: dict[int, tuple[str, ...]]) -> Floats:
    variables = with_computed(Features(features, levels), model.schema.variables)
    return model.design.recode(variables.x, variables.levels)


def level_counts(model: Model, x: Floats, feature: int) -> Floats:
    codes = x[x[:, feature] >= 0, feature].astype(np.intp)
    return np.bincount(codes, minlength=len(model.design.categories[feature].levels)).astype(float)


def commonest_levels(points: Points, feature: int, most: int) -> Ints:
    """The positions of up to that many of a category's levels, in order."""
    counts = level_counts(points.model, points.x, feature)
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def find_feature(model: Model, name: str) -> int:
    if name in model.names:
        return model.names.index(name)
    if match_key(name) in (folded := [match_key(each) for each in model.names]):
        return folded.index(match_key(name))
    raise Refusal(
        "unknown_column",
        f"The model has no feature {quote(name)}.{suggestion(name, model.names)} "
        f"Its features are {listing(model.names)}.",
        {"option": "feature", "column": name[:200]},
    )
