"""A model's linear predictor, taken apart into what each variable, or product of some, adds."""

from collections import Counter, defaultdict
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, chunks
from fitline.design.basis import rescaling
from fitline.design.centring import Centring
from fitline.design.design import Design
from fitline.design.formula.tokens import written_name
from fitline.model.model import Model


def columns_by_effect(design: Design) -> dict[tuple[int, ...], list[int]]:
    """Group the columns by effect. Its key has its variables, in its first term's order."""
    orders: dict[frozenset[int], tuple[int, ...]] = {}
    columns: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for term, span in zip(design.terms, design.spans, strict=True):
        variables = orders.setdefault(frozenset(term.variables), term.variables)
        columns[variables] += range(span.start, span.stop)
    return columns


def effect_names(model: Model) -> dict[tuple[int, ...], str]:
    """Name each effect. If two names would be the same, columns' names go in backticks."""
    names, effects = list(model.variable_names), list(columns_by_effect(model.design))
    plain = Counter(":".join(names[at] for at in effect) for effect in effects)
    offset = model.schema.response.offset
    if offset is not None:
        plain[names[offset]] += 1
    if max(plain.values()) > 1:
        names[: len(model.names)] = map(written_name, model.names)
    return {effect: ":".join(names[at] for at in effect) for effect in effects}


class Effects:
    """A model's effects, each centred to a mean of 0 over the training rows.

    So `baseline` is the mean linear predictor; or the intercept, for a model of release 0.1.0,
    which does not know its rows' means. Methods take rows that are recoded for the model's design.
    """

    def __init__(self, model: Model) -> None:
        self._model, estimate = model, model.estimate
        self._design, self._coefficients = model.design, estimate.coefficients.copy()
        self._root = estimate.covariance.root if estimate.covariance else None
        self._means = np.zeros(model.design.width)
        if estimate.averages:
            self._means = estimate.averages.columns
            self._move_to(*estimate.averages.units)
        self._centring = centring = Centring(self._design.without(model.absorbed))
        self._means = centring.centred_columns(self._means)
        self._coefficients = centring.centred_coefficients(self._coefficients)
        by_effect = columns_by_effect(self._design)
        self.variables = list(by_effect)
        self.names = list(effect_names(model).values())
        self._columns = list(by_effect.values())
        products = self._means * self._coefficients
        self._effect_means = np.array([products[columns].sum() for columns in self._columns])
        self.baseline = float(self._coefficients[0] + self._effect_means.sum())

    def _move_to(self, centres: Floats, scales: Floats) -> None:
        """Take the terms about these centres, on which a product's share depends."""
        old = self._model.unabsorbed_design
        if (new := old.rescaled(centres, scales)) != old:
            change = rescaling(new, old).hi
            self._design = self._design.rescaled(centres, scales)
            self._coefficients[: old.width] = change @ self._coefficients[: old.width]
            self._root = None if self._root is None else change @ self._root

    def contributions(self, x: Floats) -> Floats:
        """What each effect adds to the baseline and any offset, as [rows, effects]."""
        added: Floats = self._design.combine(x, self._own_coefficients) - self._effect_means
        return added

    @cached_property
    def _own_coefficients(self) -> Floats:
        """[columns, effects]: for each, the coefficients that give it alone."""
        own = np.zeros((self._design.width, len(self._columns)))
        for effect, columns in enumerate(self._columns):
            own[columns, effect] = self._coefficients[columns]
        return self._centring.plain_coefficients(own)

    def contribution(self, effect: int, x: Floats) -> Floats:
        """One column of `contributions`. It reads only that effect's variables."""
        return self._centred(effect, x, self._coefficients)

    def std_errors(self, effect: int, x: Floats) -> Floats | None:
        """The standard errors of `contribution`. An absorbed category has none."""
        covariance, root = self._model.estimate.covariance, self._centred_root
        if covariance is None or root is None or self._model.absorbed in self.variables[effect]:
            return None
        pieces = (self._centred(effect, x[piece], root) for piece in chunks(len(x), len(root)))
        lengths: Floats = np.concatenate([np.linalg.norm(piece, axis=1) for piece in pieces])
        return covariance.residual_std * lengths

    @cached_property
    def _centred_root(self) -> Floats | None:
        """The root of the centred coefficients' covariance, which only plots need."""
        return None if self._root is None else self._centring.centred_coefficients(self._root)

    def _centred(self, effect: int, x: Floats, coefficients: Floats) -> Floats:
        """One effect's columns, less their means, times their rows of `coefficients`."""
        variables, columns = set(self.variables[effect]), self._columns[effect]
        own = np.zeros(coefficients.shape)
        own[columns] = coefficients[columns]
        own[0] = -self._means[columns] @ own[columns]
        # A centred product is made of its own term and the lower ones of the same variables.
        placed = zip(self._design.terms, self._design.spans, strict=True)
        spans = {term: span for term, span in placed if variables.issuperset(term.variables)}
        own = self._centring.plain_coefficients(own)[np.r_[0, *spans.values()]]
        return Design(tuple(spans), self._design.encodings).combine(x, own)
