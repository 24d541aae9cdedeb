"""fitline: as a server, as a command, as a library and on a cluster."""

import os
from dataclasses import replace
from functools import cache, partial
from urllib.parse import urlencode

import orjson

from benchmarks.data import HEADERS, Data, arrays
from benchmarks.processes import run
from benchmarks.sides.cluster import start_cluster
from benchmarks.sides.mlserver import inference
from benchmarks.sides.service import Service
from benchmarks.sides.side import Side, Trial, fitted

# As `fitline serve` sets it, which leaves the other cores to fitline's own threads.
_BLAS_THREADS = max(len(os.sched_getaffinity(0)) // 2, 1)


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

    def serve_row(self, case, data):
        """The answer is the row's prediction over that of the same row in a CSV file."""
        model_id = self.model(data, **case.options)
        request = self.send("/predict", data, case.form, labelled=False, model_id=model_id)
        from_file = self.send("/predict", data, "csv", labelled=False, model_id=model_id)
        (expected,) = from_file().json()["predictions"]
        return Trial(request, lambda reply: [reply.json()["predictions"][0] / expected])

    def fit_panel(self, case, data):
        request = self.send("/fit", data, case.form, **case.options)
        return Trial(request, lambda reply: slopes_and_errors(reply.json(), data))

    def fit_glm(self, case, data):
        request = self.fitting(data, case.form, **case.options)
        return Trial(request, lambda reply: parameters(reply.json()))

    def learn(self, target, training, scored):
        def held_out(reply):
            path = f"/predict?interval=0.9&model_id={reply.json()['model_id']}"
            return self.http.post(path, scored, HEADERS["csv"]).json()

        path = f"/fit?{urlencode({'target': target, 'formula': 'auto'})}"
        return Trial(self.http.request("POST", path, training, HEADERS["csv"]), held_out)

    def fit_command(self, case, data):
        command = self._command("fit", data.file(case.form), "--target", "y")
        return Trial(command, lambda text: fitted(orjson.loads(text), data))

    def predict_command(self, case, data):
        command = self._command("predict", self.model(data), data.file(case.form, labelled=False))
        return Trial(command, lambda text: orjson.loads(text)["predictions"])

    def _command(self, *words):
        return partial(run, self.bin / "fitline", *words, "--url", self.http.url, "--json")


class NumericRow(Fitline):
    label = "fitline, a row of numbers"

    def serve_row(self, case, data):
        shape = replace(data.shape, levels=0, curved=False, exact=True)
        numbers = Data(shape, data.seed, smoke=False, folder=self.folder)
        return super().serve_row(replace(case, form="arrays", options={}), numbers)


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

    def start(self):
        from fitline.api.memory import share_one_heap

        share_one_heap()

    def train(self, case, data):
        return Trial(trainer(case, data), parameters)

    train_glm = train

    def train_curves(self, case, data):
        fresh, _ = arrays(data.training)
        return Trial(
            partial(fit_of, _table(data), case.options), lambda fit: fit.model.predict(fresh)
        )

    def train_panel(self, case, data):
        from fitline.tables.table import Table

        table = Table(tuple(data.rows.columns), tuple(data.rows))
        report = partial(trained, table, case.options)
        return Trial(report, partial(slopes_and_errors, data=data))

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
    return partial(trained, _table(data), case.options)


def _table(data):
    from fitline.tables.names import default_names
    from fitline.tables.table import Table

    x, y = arrays(data.rows)
    return Table(default_names(x.shape[1]), x, named=False, labels={"y": y})


def trained(table, options):
    return fit_of(table, options).report


def fit_of(table, options):
    from fitline.fitting.train import train
    from fitline.options import FitOptions
    from fitline.tables.shards import OneShard

    with _blas().limit(limits=_BLAS_THREADS, user_api="blas"):
        return train(OneShard(list(table.blocks())), FitOptions(**options))


@cache
def _blas():
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def parameters(report):
    return [report["intercept"], *report["coefficients"]]


def slopes_and_errors(report, data):
    """Of the numeric features, which come first."""
    count = data.shape.columns
    errors = [each["std_error"] for each in report["inference"]["coefficients"][:count]]
    return [*report["coefficients"][:count], *errors]
