"""One batch for dense terms of any kinds."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats, as_index
from fitline.design.terms.term import Batch, DenseTerm
from fitline.numerics.wide import Wide


def batch_of(terms: Sequence[DenseTerm]) -> Batch:
    kinds = {type(term) for term in terms}
    return kinds.pop().batch(terms) if len(kinds) == 1 else _MixedBatch(terms)


class _MixedBatch(Batch):
    """Computes each kind's columns in that kind's own batch, and puts them in order."""

    def __init__(self, terms: Sequence[DenseTerm]) -> None:
        by_kind: dict[type[DenseTerm], list[int]] = defaultdict(list)
        for position, term in enumerate(terms):
            by_kind[type(term)].append(position)
        self._width = len(terms)
        self._batches = [
            (as_index(positions), kind.batch([terms[position] for position in positions]))
            for kind, positions in by_kind.items()
        ]

    def columns(self, x: Floats) -> Floats:
        columns = np.empty((len(x), self._width), order="F")
        for positions, batch in self._batches:
            columns[:, positions] = batch.columns(x)
        return columns

    def times(self, x: Floats, matrix: Floats) -> Floats:
        product = np.zeros((len(x), matrix.shape[1]))
        for positions, batch in self._batches:
            product += batch.times(x, matrix[positions])
        return product

    def wide_columns(self, x: Floats) -> Wide:
        columns = Wide.zeros(self._width, len(x)).T
        for positions, batch in self._batches:
            columns[:, positions] = batch.wide_columns(x)
        return columns
