"""A matrix with a row for each group of an absorbed category, in a record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator

from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.sparse import sparse
from fitline.record.values import Count, Matrix, require


@dataclass(frozen=True)
class GroupMatrixRecord:
    """The last three fields are the other columns as compressed sparse rows, each in one row."""

    shape: tuple[Count, Count]
    full_columns: list[Count]
    full: Matrix  # A row for each of those columns.
    values: Matrix
    columns: Matrix
    row_starts: Matrix

    @classmethod
    def of(cls, matrix: GroupMatrix) -> Self:
        scattered = matrix.scattered
        arrays = (
            Matrix.of(each[None], repeats=True)
            for each in (scattered.data, scattered.indices, scattered.indptr)
        )
        return cls(matrix.shape, matrix.full_columns.tolist(), Matrix.of(matrix.full.T), *arrays)

    def build(self) -> GroupMatrix:
        return self._matrix

    @cached_property
    def _matrix(self) -> GroupMatrix:
        arrays = (
            each.build().ravel().copy() for each in (self.values, self.columns, self.row_starts)
        )
        full_columns = np.array(self.full_columns, np.intp)
        return GroupMatrix(full_columns, self.full.build().T, sparse(tuple(arrays), self.shape))

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        types = self.values.type, self.columns.type, self.row_starts.type
        require(
            types == ("float64", "int32", "int32"), "doubles, and whole numbers for their places"
        )
        (groups, width), scattered = self.shape, self.build().scattered
        scattered.check_format(full_check=True)  # It raises a ValueError too.
        require(np.isfinite(scattered.data).all() and self.full.is_finite(), "finite numbers")
        different = {column for column in self.full_columns if column < width}
        require(self.full.shape == (len(different), groups), "each full column for each group")
        is_apart = not np.isin(scattered.indices, self.full_columns).any()
        require(is_apart and len(different) == len(self.full_columns), "no column twice")
        return self
