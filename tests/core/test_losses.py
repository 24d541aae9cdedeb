"""Training takes any loss that says how to to_working_rows the rows."""

from dataclasses import replace

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose

from fitline.fitting.train import train
from fitline.options import FitOptions
from tests.fitting import parameters, predict, source


class Poisson:
    name = "poisson"
    max_passes = 25
    passes = 0

    def working_rows(self, rows, linear_predictor):
        self.passes += 1
        log_mean = np.log(rows.y + 0.5) if linear_predictor is None else linear_predictor
        mean = np.exp(log_mean)
        return replace(rows, y=log_mean + (rows.y - mean) / mean, weights=mean)

    def inverse_link(self, linear_predictor):
        return np.exp(linear_predictor)


def test_reweighted_passes_reach_a_poisson_regression():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 2))
    y = random.poisson(np.exp(1 + x @ [0.5, -0.3]))
    loss, peer = Poisson(), sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit(tol=1e-12)
    model = train(source(x, y), FitOptions(), loss=loss)
    assert_allclose(parameters(model), peer.params, rtol=1e-8)
    assert_allclose(predict(model, x), peer.fittedvalues, rtol=1e-8)
    assert_allclose(model.report["metrics"]["train"]["mse"], np.mean(peer.resid_response**2))
    assert 2 < loss.passes < 10
