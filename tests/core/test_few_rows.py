"""Far fewer rows than terms, where the summary's factor has no more rows than the data."""

import numpy as np
import pytest

from fitline.numerics.factor import factor
from fitline.numerics.wide import Wide
from tests.fitting import fit, predict, problem


@pytest.mark.parametrize("block", [None, 7])
@pytest.mark.parametrize("seed", range(3))
def test_ridge_agrees_with_the_dual_solution(seed, block):
    x, y = problem(seed, rows=20, features=150)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    dual = np.linalg.solve(z @ z.T + 0.3 * len(y) * np.eye(len(y)), y - y.mean())
    report = fit(x, y, block=block, alpha=0.3, l1_ratio=0).report
    assert report["coefficients"] == pytest.approx(dual @ z / x.std(axis=0), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_without_a_penalty_it_is_the_shortest_solution(seed):
    x, y = problem(seed, rows=20, features=150)
    x[-1], y[-1] = x[0], y[0]  # So the rank is below the number of rows.
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    shortest = np.linalg.lstsq(z, y - y.mean(), rcond=1e-10)[0] / x.std(axis=0)
    model = fit(x, y)
    assert model.report["coefficients"] == pytest.approx(shortest, rel=1e-8, abs=1e-11)
    assert predict(model, x) == pytest.approx(y, abs=1e-9)


def test_the_factor_keeps_directions_that_doubles_would_lose():
    random, values = np.random.default_rng(0), np.logspace(0, -10, 11)
    left, right = (np.linalg.qr(random.normal(size=(size, 11)))[0] for size in (11, 200))
    columns = Wide.of(right * values @ left)
    found = np.linalg.svd(factor(columns.dot(columns), 11), compute_uv=False)
    assert found == pytest.approx(values, rel=1e-4, abs=0)
