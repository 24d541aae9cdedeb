"""glum, which has an environment of its own, so is behind a server even for work in memory."""

import orjson

from benchmarks.sides.fastapi import ArraysApp
from benchmarks.sides.side import Trial


class Glum(ArraysApp):
    label = "glum"
    requirements = "glum"
    packages = ("glum", "tabmat")
    app = "glum_app:app"

    def train_glm(self, case, data):
        self.send("/load", data, "parquet")()
        request = self.http.request("POST", "/train", orjson.dumps(case.options))
        return Trial(request, lambda reply: reply.json())

    def fit_glm(self, case, data):
        return Trial(self.send("/fit", data, case.form, **case.options), lambda reply: reply.json())
