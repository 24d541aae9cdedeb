"""fitline: as a server, as a command, as a library and on a cluster."""

from functools import partial

import orjson

from benchmarks.data import arrays
from benchmarks.processes import run
from benchmarks.sides.cluster import start_cluster
from benchmarks.sides.mlserver import inference
from benchmarks.sides.service import Service
from benchmarks.sides.side import Side, Trial, fitted


class Fitline(Service):
    label = "fitline"
    packages = ("fitline", "numpy", "polars", "fastapi", "uvicorn")

    def command(self, port):
        # The default kind of store, but not in the user's data folder.
        store = f"sqlite:///{self.folder / 'models.db'}"
        return [self.bin / "fitline", "serve", "--port", port, "--store", store, "--no-access-log"]

    def infer(self, case, data):
        self.model(data, name="tensors")
        return inference(self.http, "tensors", data)

    def fit_command(self, case, data):
        command = self._command("fit", data.file(case.form), "--target", "y")
        return Trial(command, lambda text: fitted(orjson.loads(text), data))

    def predict_command(self, case, data):
        command = self._command("predict", self.model(data), data.file(case.form, labelled=False))
        return Trial(command, lambda text: orjson.loads(text)["predictions"])

    def _command(self, *words):
        return partial(run, self.bin / "fitline", *words, "--url", self.http.url, "--json")


class TwoWorkers(Fitline):
    packages = (*Fitline.packages, "distributed")
    workers = 2

    def start(self):
        super().start()
        self.scheduler = start_cluster(self, self.workers)

    def fit_shards(self, case, data):
        command = self._command("fit", data.shards, "--target", "y", "--scheduler", self.scheduler)
        return Trial(command, lambda text: orjson.loads(text)["coefficients"])


class OneWorker(TwoWorkers):
    label = "fitline, one worker"
    workers = 1


class Library(Side):
    label = "fitline"
    packages = ("fitline", "numpy")

    def train(self, case, data):
        return Trial(
            trainer(case, data), lambda report: [report["intercept"], *report["coefficients"]]
        )

    def descend(self, case, data):
        """The textbook loop runs a tenth of the steps, so those are the ones to compare."""
        steps = case.options["num_iterations"] // 10
        return Trial(trainer(case, data), lambda report: report["cost_history"][:steps])

    def choose_alpha(self, case, data):
        def answer(report):
            scores = [candidate["mse"] for candidate in report["training"]["candidates"]]
            return [*scores, *report["coefficients"]]

        return Trial(trainer(case, data), answer)


def trainer(case, data):
    from fitline.fitting.train import train
    from fitline.options import FitOptions
    from fitline.tables.shards import OneShard
    from fitline.tables.table import Table, default_names

    x, y = arrays(data.rows)

    def report():
        table = Table(default_names(x.shape[1]), x, named=False, labels={"y": y})
        return train(OneShard(list(table.blocks())), FitOptions(**case.options)).report

    return report
