"""The calls that fitline and the FastAPI apps both answer, so that they get the same bytes."""

import io
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

import numpy as np
import orjson
import polars as pl

from benchmarks.client import JSON, Connection
from benchmarks.data import HEADERS, arrays, document
from benchmarks.processes import free_ports
from benchmarks.sides.side import Side, Trial, fitted


class Service(Side):
    keeping = ()  # The options that let a model be plotted and appended to.
    variables = ()  # For its environment.

    def command(self, port):
        raise NotImplementedError

    def start(self):
        (port,) = free_ports(1)
        self.http = Connection(port)
        self.process = self.spawn(*self.command(port), **dict(self.variables))
        self.cleanup.callback(self.http.close)
        self.process.wait_for(lambda: self.http.get("/healthz"), pause=0.005)

    def send(self, path, data, form, part="rows", labelled=True, accept=(), **options):
        if form in HEADERS:
            body, headers = data.file(form, part, labelled), HEADERS[form]
            path += f"?{urlencode(options)}" * bool(options)
        else:
            body, headers = document(getattr(data, part), form, labelled, **options), JSON
        return self.http.request("POST", path, body, headers | dict(accept))

    def fitting(self, data, form, part="rows", **options):
        target = {} if form == "arrays" else {"target": "y"}
        return self.send("/fit", data, form, part, **target, **options)

    def model(self, data, form="csv", **options):
        """Fit the training rows, and give the model's id."""
        form = "arrays" if form == "arrays" else "csv"
        return self.fitting(data, form, "training", **options)().json()["model_id"]

    def fit(self, case, data):
        request = self.fitting(data, case.form, **case.options)
        return Trial(request, lambda reply: fitted(reply.json(), data))

    def predict(self, case, data):
        model_id = self.model(data, case.form, **case.options)
        reference = case.options.get("name", model_id)
        request = self.send("/predict", data, case.form, labelled=False, model_id=reference)
        return Trial(request, lambda reply: reply.json()["predictions"])

    def predict_table(self, case, data):
        accept = {"Accept": "text/csv"}
        request = self.send(
            "/predict", data, case.form, labelled=False, accept=accept, model_id=self.model(data)
        )
        return Trial(request, lambda reply: pl.read_csv(reply.body).to_numpy().ravel())

    def first_prediction(self, case, data):
        fit, (x, _) = document(data.rows, "arrays", True, name="first"), arrays(data.probe)
        predict = orjson.dumps({"model_id": "first", "X": x[:1].tolist()})

        def run():
            self.http.post("/fit", fit)
            return self.http.post("/predict", predict)

        return Trial(run, lambda reply: reply.json()["predictions"])

    def evaluate(self, case, data):
        request = self.send(f"/models/{self.model(data)}/evaluate", data, case.form)
        keys = ("mse", "mae", "r2")
        return Trial(request, lambda reply: [reply.json()["metrics"][key] for key in keys])

    def append(self, case, data):
        """The shape is that of the earlier rows; the training rows are added to them."""
        earlier = self.fitting(data, case.form, **dict(self.keeping))().json()["model_id"]
        request = self.send(f"/models/{earlier}/rows", data, case.form, "training")
        return Trial(request, lambda reply: fitted(reply.json(), data))

    def plot(self, case, data):
        return self._download(data, f"plots/{case.form}", _is_picture)

    def export(self, case, data):
        def predictions(reply):
            if case.form == "json":
                model_id = self.http.post("/models", reply.body).json()["model_id"]
                request = self.send("/predict", data, "csv", "probe", False, model_id=model_id)
                return request().json()["predictions"]
            return (_run_sql if case.form == "sql" else _run_onnx)(reply.body, data.probe)

        return self._download(data, f"export.{case.form}", predictions)

    def _download(self, data, path, answer):
        """From a new model each time, so that no cache can answer."""
        refit = self.fitting(data, "csv", name="shown", **dict(self.keeping))
        return Trial(self.http.request("GET", f"/models/shown/{path}"), answer, refit)


def _is_picture(reply):
    """Two plots cannot agree to the pixel, but each must be whole and show something."""
    from xml.etree import ElementTree

    from matplotlib.image import imread

    if reply.body.startswith(b"\x89PNG"):
        shows = imread(io.BytesIO(reply.body)).std() > 0.01
    else:
        shows = len(ElementTree.fromstring(reply.body).findall(".//{*}path")) > 5
    if not shows:
        raise RuntimeError("The plot is blank.")
    return []


def _run_sql(expression, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(frame.columns)})")
        database.executemany(f"INSERT INTO t VALUES ({','.join('?' * frame.width)})", frame.rows())
        return np.ravel(database.execute(f"SELECT\n{expression.decode()}\nFROM t").fetchall())


def _run_onnx(graph, frame):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(graph)
    return session.run(None, {session.get_inputs()[0].name: arrays(frame)[0]})[0].ravel()
