"""scikit-learn's fastest least squares, in this process."""

from benchmarks.data import arrays
from benchmarks.sides.side import Side, Trial


class Cholesky(Side):
    label = "scikit-learn's Ridge"
    packages = ("scikit-learn", "numpy")

    def train(self, case, data):
        from sklearn.linear_model import Ridge

        x, y = arrays(data.rows)
        ridge = Ridge(alpha=1e-9, solver="cholesky")
        return Trial(lambda: ridge.fit(x, y), lambda fit: [fit.intercept_, *fit.coef_])
