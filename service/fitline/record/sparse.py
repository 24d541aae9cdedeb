"""A matrix with a row for each group of an absorbed category, in a record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fitline.numerics.sparse import Sparse, sparse
from fitline.record.values import Count, Matrix, require


@dataclass(frozen=True)
class SparseMatrix:
    """Compressed sparse rows. Each of the three arrays is a matrix of one row."""

    shape: tuple[Count, Count]
    values: Matrix
    columns: Matrix
    row_starts: Matrix

    @classmethod
    def of(cls, matrix: Sparse) -> Self:
        arrays = (
            Matrix.of(each[None], repeats=True)
            for each in (matrix.data, matrix.indices, matrix.indptr)
        )
        return cls((matrix.shape[0], matrix.shape[1]), *arrays)

    def build(self) -> Sparse:
        return self._matrix

    @cached_property
    def _matrix(self) -> Sparse:
        arrays = (
            each.build().ravel().copy() for each in (self.values, self.columns, self.row_starts)
        )
        return sparse(tuple(arrays), self.shape)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        types = self.values.type, self.columns.type, self.row_starts.type
        require(
            types == ("float64", "int32", "int32"), "doubles, and whole numbers for their places"
        )
        self.build().check_format(full_check=True)  # It raises a ValueError too.
        require(np.isfinite(self.build().data).all(), "finite numbers")
        return self
