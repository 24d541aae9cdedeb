"""CatBoost, which has an environment of its own, so is behind a server."""

from urllib.parse import urlencode

from benchmarks.data import HEADERS
from benchmarks.sides.fastapi import ArraysApp
from benchmarks.sides.side import Trial


class CatBoost(ArraysApp):
    label = "CatBoost"
    requirements = "catboost"
    packages = ("catboost",)
    app = "catboost_app:app"

    def learn(self, target, training, scored):
        self.http.post(f"/load?{urlencode({'target': target})}", training, HEADERS["csv"])
        predict = self.http.request("POST", "/predict", scored, HEADERS["csv"])
        return Trial(self.http.request("POST", "/train"), lambda _: predict().json())
