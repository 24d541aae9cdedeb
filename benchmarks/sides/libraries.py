"""Rivals that run in this process, on arrays."""

import numpy as np

from benchmarks.data import arrays
from benchmarks.sides.fitline import trainer
from benchmarks.sides.side import Side, Trial


class ScikitLearn(Side):
    label = "scikit-learn"
    packages = ("scikit-learn", "numpy")

    def train(self, case, data):
        from sklearn.linear_model import LinearRegression

        x, y = arrays(data.rows)
        return Trial(lambda: LinearRegression().fit(x, y), lambda fit: [fit.intercept_, *fit.coef_])

    def train_glm(self, case, data):
        from sklearn.linear_model import LogisticRegression, PoissonRegressor

        x, y = arrays(data.rows)
        how = {"solver": "newton-cholesky", "tol": 1e-8}
        if case.options["loss"] == "logistic":
            model = LogisticRegression(C=np.inf, **how)
        else:
            model = PoissonRegressor(alpha=0, **how)
        return Trial(lambda: model.fit(x, y), lambda fit: np.append(fit.intercept_, fit.coef_))

    def train_curves(self, case, data):
        from sklearn.ensemble import HistGradientBoostingRegressor

        (x, y), (fresh, _) = arrays(data.rows), arrays(data.training)
        return Trial(
            lambda: HistGradientBoostingRegressor().fit(x, y), lambda fit: fit.predict(fresh)
        )

    def choose_alpha(self, case, data):
        from sklearn.linear_model import ElasticNetCV

        grid = [each["alpha"] for each in trainer(case, data)()["training"]["candidates"]]
        search = ElasticNetCV(alphas=grid, l1_ratio=case.options["l1_ratio"], cv=case.options["cv"])
        x, y = arrays(data.rows)
        z = np.asfortranarray(_standardised(x))  # The layout that coordinate descent wants.
        return Trial(
            lambda: search.fit(z, y),
            lambda fit: [*fit.mse_path_.mean(axis=1), *fit.coef_ / x.std(axis=0)],
        )


class Textbook(Side):
    label = "textbook loop (a tenth of the steps, × 10)"
    packages = ("numpy",)

    def descend(self, case, data):
        x, y = arrays(data.rows)
        z, rate = _standardised(x), case.options["learning_rate"]

        def costs():
            weights, intercept, error, history = np.zeros(z.shape[1]), 0.0, -y, []
            for _ in range(case.options["num_iterations"] // 10):
                weights -= rate * (error @ z) / len(y)
                intercept -= rate * error.mean()
                error = z @ weights + intercept - y
                history.append(error @ error / (2 * len(y)))
            return history

        return Trial(costs, list, scale=10)


def _standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)
