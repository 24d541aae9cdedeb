"""A design: the list of a model's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise

import numpy as np

from fitline.arrays import SHORTEST_CHUNK, Floats, Ints, as_index, chunks
from fitline.cores import both
from fitline.design.expression import Constant, Sum
from fitline.design.terms.batches import batch_of
from fitline.design.terms.levels import Levels
from fitline.design.terms.power import Power
from fitline.design.terms.smooth import Smooth
from fitline.design.terms.smooths import Smooths
from fitline.design.terms.term import CONSTANT, Batch, DenseTerm, Key, SparseTerm, Term
from fitline.design.variables import Variable
from fitline.numerics.entries import Entries
from fitline.numerics.sparse import times
from fitline.numerics.wide import Wide

_MOST_PIECES_ALONE = 16  # The blocks of a pass have fewer, and are side by side already.


@dataclass(frozen=True)
class Design:
    """Its columns are the constant, and then each term's columns in turn."""

    terms: tuple[Term, ...]
    # For each variable: its first power, which has its centre and scale, or its levels.
    encodings: tuple[Power | Levels, ...]

    @cached_property
    def spans(self) -> list[slice]:
        """Where each term's columns are."""
        edges = accumulate((term.width for term in self.terms), initial=1)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @property
    def width(self) -> int:
        """The number of columns, counting the constant."""
        return int(self.spans[-1].stop) if self.terms else 1

    @cached_property
    def degree(self) -> int:
        return max((term.degree for term in self.terms), default=1)

    @cached_property
    def column_terms(self) -> list[Term]:
        """The term of each column after the constant."""
        return [term for term in self.terms for _ in range(term.width)]

    @cached_property
    def positions(self) -> dict[Key, int]:
        """Where the column with each key is."""
        keys = [CONSTANT, *(key for term in self.terms for key in term.keys())]  # noqa: SIM118
        return {key: position for position, key in enumerate(keys)}

    def names(self, variables: Sequence[str], indicator: str = "{}") -> list[str]:
        """The name of each column after the constant."""
        return [name for term in self.terms for name in term.names(variables, indicator)]

    @cached_property
    def numbers(self) -> dict[int, Power]:
        """The encoding of each number, date and time, by variable."""
        return {each.variable: each for each in self.encodings if isinstance(each, Power)}

    @cached_property
    def categories(self) -> dict[int, Levels]:
        return {each.variable: each for each in self.encodings if isinstance(each, Levels)}

    @cached_property
    def variables(self) -> set[int]:
        """Those that some term is made of."""
        return {variable for term in self.terms for variable in term.variables}

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        """Each variable's centre and scale. A category has 0 and 1."""
        centres, scales = np.zeros(len(self.encodings)), np.ones(len(self.encodings))
        for variable, number in self.numbers.items():
            centres[variable], scales[variable] = number.centre, number.scale
        return centres, scales

    def rescaled(self, centres: Floats, scales: Floats) -> "Design":
        units = centres.tolist(), scales.tolist()

        def rescale(factor: Term) -> Term:
            return factor.rescaled(*units)

        encodings = (
            each.rescaled(*units) if isinstance(each, Power) else each for each in self.encodings
        )
        return Design(tuple(term.with_factors(rescale) for term in self.terms), tuple(encodings))

    def in_users_units(self) -> "Design":
        """The same terms, neither centred nor scaled."""
        return self.rescaled(np.zeros(len(self.encodings)), np.ones(len(self.encodings)))

    def without(self, variable: int | None) -> "Design":
        """Without the terms that a variable is in."""
        if variable is None:
            return self
        return replace(
            self, terms=tuple(term for term in self.terms if variable not in term.variables)
        )

    def recode(self, x: Floats, block_levels: Mapping[int, tuple[str, ...]]) -> Floats:
        """Renumber each category, from the levels of one block of rows to its own."""
        if not self.categories:
            return x
        changed = [each for at, each in self.categories.items() if each.levels != block_levels[at]]
        if changed:
            x = x.copy("K")
        for category in changed:
            variable = category.variable
            x[:, variable] = category.recode(x[:, variable], block_levels[variable])
        return x

    @cached_property
    def dense(self) -> Batch:
        """What computes the columns of the dense terms."""
        return batch_of([term for term in self.terms if isinstance(term, DenseTerm)])

    @cached_property
    def dense_positions(self) -> Ints:
        """Where those columns are."""
        placed = zip(self.terms, self.spans, strict=True)
        starts = [span.start for term, span in placed if isinstance(term, DenseTerm)]
        return np.array(starts, dtype=np.intp)

    @cached_property
    def _dense_index(self) -> Ints | slice:
        return as_index(self.dense_positions.tolist())

    @cached_property
    def sparse(self) -> list[tuple[SparseTerm, slice]]:
        """The sparse terms, each with its span."""
        placed = zip(self.terms, self.spans, strict=True)
        return [(term, span) for term, span in placed if isinstance(term, SparseTerm)]

    @cached_property
    def smooth(self) -> list[tuple[Smooth, slice]]:
        """The smooth terms, each with its span."""
        placed = zip(self.terms, self.spans, strict=True)
        return [(term, span) for term, span in placed if isinstance(term, Smooth)]

    @cached_property
    def _smooths(self) -> Smooths | None:
        """What computes their columns."""
        placed = [(term, span.start) for term, span in self.smooth if term.width]
        return Smooths(*zip(*placed, strict=True)) if placed else None

    @cached_property
    def entries_in_a_row(self) -> int:
        """How many columns of the sparse and the smooth terms a row fills."""
        sparse = sum(1 for term, _ in self.sparse if term.width)
        return sparse + (self._smooths.entries_in_a_row if self._smooths else 0)

    def entries(self, x: Floats) -> Entries:
        """Which those columns are, and with what each row fills them."""
        parts = []
        for term, span in self.sparse:
            if term.width:
                columns, values = term.entries(x)
                parts.append(Entries(columns.T + span.start, values.T))
        if self._smooths:
            parts.append(self._smooths.entries(x))
        return Entries.stacked(parts, len(x))

    def write_wide_columns(self, x: Floats, out: Wide) -> None:
        """Write all columns, without rounding errors, into `out`, which starts as zeros."""
        out.hi[:, 0] = 1
        out[:, self._dense_index] = self.dense.wide_columns(x)
        if self.sparse:
            columns, values = self.entries(x)
            out.hi[np.arange(len(x)), columns] = values

    def combine(self, x: Floats, coefficients: Floats) -> Floats:
        """The columns times `coefficients`, which is [columns] or [columns, k].

        A row gives NaN if it has an unseen level, or a missing value with no fill.
        """
        if len(x) <= SHORTEST_CHUNK:
            return self._combine_piece(x, coefficients)
        entries = self._smooths.entries_in_a_row // 2 if self._smooths else 0
        pieces = chunks(len(x), len(self.dense_positions) + entries + coefficients[0].size)
        values = np.empty((len(x), *coefficients.shape[1:]))
        fill = partial(self._combine_into, values, x, coefficients)
        is_shared = len(pieces) > _MOST_PIECES_ALONE
        both(partial(fill, pieces[::2]), partial(fill, pieces[1::2]), is_shared)
        return values

    def _combine_piece(self, x: Floats, coefficients: Floats) -> Floats:
        dense = coefficients[self._dense_index]
        if coefficients.ndim == 1:
            # One dot product a row, unlike a matrix product, rounds the same way in any batch.
            columns = np.ascontiguousarray(self.dense.columns(x))
            values: Floats = np.vecdot(columns, dense) + coefficients[:1]
        else:
            values = coefficients[0] + self.dense.times(x, dense)
        for term, span in self.sparse:
            values += term.combine(x, coefficients[span])
        if self._smooths:
            smooth = self._smooths.entries(x)
            if coefficients.size == len(coefficients):
                values += smooth.times(coefficients.ravel()).reshape(values.shape)
            else:
                values += times(smooth.matrix(self.width), coefficients)
        return values

    def _combine_into(
        self, out: Floats, x: Floats, coefficients: Floats, pieces: list[slice]
    ) -> None:
        for piece in pieces:
            out[piece] = self._combine_piece(x[piece], coefficients)

    def column_sums(self, x: Floats, factors: Floats) -> Floats:
        """Each column's sum, with each row times its factor."""
        sums = self.entries(x).column_sums(factors, self.width)
        sums[0] = factors.sum()
        for piece in chunks(len(x), self.width):
            sums[self.dense_positions] += self.dense.column_sums(x[piece], factors[piece])
        return sums

    def expression(self, coefficients: Floats, variables: Sequence[Variable]) -> Sum:
        """What `combine` computes for one row, for the exports."""
        placed = zip(self.terms, self.spans, strict=True)
        contributions = (term.contribution(coefficients[span], variables) for term, span in placed)
        return Sum((Constant(float(coefficients[0])), *contributions))
