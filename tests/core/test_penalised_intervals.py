"""Intervals for models that are not an unpenalised optimum."""

import numpy as np
import pytest
from scipy import stats

from tests.fitting import fit, predict


def sparse_rows(rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return x, x[:, :3] @ [3, -2, 1] + rng.normal(size=rows)


def test_ridge_has_the_bayesian_interval():
    (x, y), (fresh, _) = sparse_rows(40, 6, 0), sparse_rows(5, 6, 1)
    columns, new = (np.column_stack([np.ones(len(each)), each]) for each in (x, fresh))
    inverse = np.linalg.inv(columns.T @ columns + 40 * 0.3 * np.diag([0, *x.var(axis=0)]))
    hat = columns @ inverse @ columns.T
    df = 40 - round(np.trace(hat))
    variances = np.sum(np.square(y - hat @ y)) / df * (1 + np.vecdot(new @ inverse, new))
    expected = new @ inverse @ columns.T @ y + stats.t.ppf(0.95, df) * np.sqrt(variances)
    assert predict(fit(x, y, alpha=0.3), fresh, 0.9)["upper"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (20, {"alpha": 1}),
        (20, {"alpha": "auto"}),
        (400, {"alpha": 0.15, "l1_ratio": 1}),
        (20, {"alpha": 100, "l1_ratio": 1}),
        (20, {"learning_rate": 0.01, "num_iterations": 50}),
    ],
)
def test_they_cover_new_rows(columns, options):
    (x, y), (fresh, fresh_y) = sparse_rows(300, columns, 0), sparse_rows(3000, columns, 1)
    limits = predict(fit(x, y, **options), fresh, 0.9)
    assert 0.85 < np.mean((limits["lower"] < fresh_y) & (fresh_y < limits["upper"])) < 0.95
