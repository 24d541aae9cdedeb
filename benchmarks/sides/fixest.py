"""pyfixest, which has an environment of its own, so is behind a server even for work in memory."""

from benchmarks.sides.fastapi import ArraysApp
from benchmarks.sides.side import Trial
from fitline.api.memory import ROOMY


class Fixest(ArraysApp):
    label = "pyfixest"
    requirements = "pyfixest"
    packages = ("pyfixest", "pandas")
    app = "fixest_app:app"
    # The heap that fitline's server gives itself, as the rivals in this process have it.
    variables = tuple((variable, str(value)) for (variable, _), value in ROOMY.items())

    def fit_panel(self, case, data):
        return Trial(self.send("/fit", data, case.form), lambda reply: reply.json())

    def train_panel(self, case, data):
        self.send("/load", data, "parquet")()
        return Trial(self.http.request("POST", "/train", b"{}"), lambda reply: reply.json())
