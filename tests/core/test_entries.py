"""Sparse cross-products against dense ones, at sizes that take each way of multiplying."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from fitline.numerics.entries import Entries
from fitline.numerics.group_matrix import GroupMatrix


@pytest.mark.parametrize(("rows", "count"), [(50, 3), (9000, 8), (300, 30)])
def test_half_products(rows, count):
    random, width = np.random.default_rng(rows), 80
    columns, values = random.integers(width, size=(count, rows)), random.normal(size=(count, rows))
    dense, half = np.zeros((rows, width)), np.zeros((width, width))
    np.add.at(dense, (np.arange(rows), columns), values)
    Entries(columns, values).add_half_products(half)
    np.testing.assert_allclose(half + half.T, dense.T @ dense, atol=1e-9)


@pytest.mark.parametrize("full", [0, 20, 40])
@pytest.mark.parametrize("rows", [1, 60_000])
def test_a_group_matrix_with_full_columns_and_full_rows(rows, full):
    random = np.random.default_rng(full)
    is_filled = random.random((rows, 40)) < 0.05
    is_filled[:, :full] = is_filled[1::100] = True
    dense = np.where(is_filled, random.normal(size=is_filled.shape), 0)
    matrix = GroupMatrix.of(dense, random.permutation(full))
    np.testing.assert_allclose(matrix.gram(), dense.T @ dense, atol=1e-8)

    factors, identity = random.normal(size=rows), np.eye(40)
    weights, change = csr_array(random.normal(size=(3, rows))), random.normal(size=(40, 40))
    for found, expected in [
        (matrix + matrix.rows_scaled(factors), dense * (1 + factors[:, None])),
        (matrix[np.array([0, 0])], dense[[0, 0]]),
        (matrix.rows_combined(weights), weights @ dense),
        (matrix.columns_combined(change, np.array([7, 2])), dense @ change),
    ]:
        np.testing.assert_allclose(found.times(identity), expected, atol=1e-8)
    np.testing.assert_allclose(matrix.column_sums(factors), factors @ dense, atol=1e-8)
