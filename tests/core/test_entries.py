"""Sparse cross-products against dense ones, at sizes that take each way of multiplying."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from fitline.numerics.entries import Entries, gram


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
def test_gram_with_full_columns_and_full_rows(rows, full):
    random = np.random.default_rng(full)
    is_filled = random.random((rows, 40)) < 0.05
    is_filled[:, :full] = is_filled[1::100] = True
    dense = np.where(is_filled, random.normal(size=is_filled.shape), 0)
    np.testing.assert_allclose(gram(csr_array(dense)), dense.T @ dense, atol=1e-8)
