"""The numbers behind the plots of rows."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Flags, Floats
from fitline.errors import Refusal, listing, quote, suggestion
from fitline.model.fit import Fit
from fitline.model.model import Model
from fitline.tables.table import match_key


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
        x = model.design.recode(sample.x, sample.levels)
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
        return self.actual - self.predicted

    def most_influential(self) -> int:
        """The feature whose terms move the prediction most over these rows."""
        design, coefficients = self.model.design, self.model.estimate.coefficients
        by_feature = np.zeros((design.width, len(self.model.names)))
        for term, span in zip(design.terms, design.spans, strict=True):
            by_feature[span, list(term.features)] = coefficients[span, None]
        return int(design.combine(self.x, by_feature).std(axis=0).argmax())

    def along(self, feature: int, values: Floats) -> Floats:
        """The model at these values of one feature, the others being typical."""
        rows = np.tile(self._typical(), (len(values), 1))
        rows[:, feature] = values
        return self.model.predict(rows)

    def adjusted(self, feature: int) -> Floats:
        """Each row's target, had its other features been typical: it keeps its residual."""
        return self.along(feature, self.x[:, feature]) + self.residuals

    def _typical(self) -> Floats:
        """Each number's median and each category's commonest level."""
        x = self.x if self.held_out.all() else self.x[~self.held_out]
        row, known = np.full(x.shape[1], np.nan), ~np.isnan(x).all(axis=0)
        row[known] = np.nanmedian(x[:, known], axis=0)
        for at in self.model.design.categories:
            row[at] = level_counts(self.model, x, at).argmax()
        return row


def level_counts(model: Model, x: Floats, feature: int) -> Floats:
    codes = x[x[:, feature] >= 0, feature].astype(np.intp)
    return np.bincount(codes, minlength=len(model.design.categories[feature].levels)).astype(float)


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
