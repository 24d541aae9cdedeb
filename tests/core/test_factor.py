"""Factors of matrices, against numpy's."""

import numpy as np
import pytest

from fitline.numerics.factor import inverse_cholesky


@pytest.mark.parametrize("size", [1, 64, 65, 301])
def test_inverse_cholesky(size):
    columns = np.random.default_rng(size).normal(size=(2 * size, size))
    matrix = columns.T @ columns
    expected = np.linalg.inv(np.linalg.cholesky(matrix))
    np.testing.assert_allclose(inverse_cholesky(matrix), expected, atol=1e-12)
