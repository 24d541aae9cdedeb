"""Sparse cross-products against dense ones, at sizes that take each way of multiplying."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from fitline.numerics.entries import Entries
from fitline.numerics.group_matrix import GroupMatrix
from fitline.numerics.sparse import add_at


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


@pytest.mark.parametrize("count", [10, 50_000])
def test_values_are_added_at_their_places_and_nowhere_else(count):
    random = np.random.default_rng(count)
    places, values, totals = (
        random.integers(90, size=count),
        random.normal(size=count),
        np.ones(100),
    )
    add_at(totals, places, values)
    np.testing.assert_allclose(totals, 1 + np.bincount(places, values, 100), atol=1e-9)
    with pytest.raises((IndexError, ValueError)):
        add_at(totals, places + 100, values)


def test_a_column_that_a_row_has_twice_counts_as_their_sum():
    random = np.random.default_rng(0)
    columns, values = random.integers(60, size=200_000), random.normal(size=200_000)
    scattered = csr_array((values, columns, np.arange(0, 200_001, 5)), shape=(40_000, 60))
    matrix = GroupMatrix(np.empty(0, np.intp), np.empty((40_000, 0)), scattered)
    dense = scattered.toarray()
    np.testing.assert_allclose(matrix.gram(), dense.T @ dense, atol=1e-8)
