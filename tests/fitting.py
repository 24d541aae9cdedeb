"""Fits through the library, for tests of the numerics that need no server."""

import numpy as np

from fitline.fitting.append import append, read_new_rows
from fitline.fitting.train import train
from fitline.limits import Meter
from fitline.model.predict import Interval, Predictor
from fitline.options import FitOptions
from fitline.tables.names import default_names
from fitline.tables.options import Reading, ReadOptions
from fitline.tables.reader import open_data
from fitline.tables.shards import OneShard
from fitline.tables.table import Table


def table(x, y=None, weights=None):
    x = np.asarray(x, dtype=float).reshape(len(x), -1)
    labels = {"y": y, "sample_weight": weights}
    labels = {key: np.asarray(at, dtype=float) for key, at in labels.items() if at is not None}
    return Table(default_names(x.shape[1]), x, named=False, pointer="/X", labels=labels)


def source(x, y, weights=None, block=None):
    whole = table(x, y, weights)
    if block is None:
        return OneShard(list(whole.blocks()))
    return OneShard([whole.slice(first, block) for first in range(0, len(whole), block)])


def fit(x, y, weights=None, block=None, **options):
    return train(source(x, y, weights, block), FitOptions(**options))


def add_rows(model, x, y, weights=None):
    new_rows = read_new_rows(model, source(x, y, weights), ReadOptions(), Meter())
    return append(model, new_rows, Meter())


def predict(model, x, interval=None):
    result = Predictor(model.model, ReadOptions(), interval and Interval(interval))(table(x))
    return result if interval else result["predictions"]


def blocks_of(frame, block=None):
    """A pandas frame as the reader gives its Parquet file."""
    tables = open_data([frame.to_parquet(index=False)], Reading())
    step = block or len(frame)
    return [each.slice(first, step) for each in tables for first in range(0, len(each), step)]


def fit_frame(frame, block=None, **options):
    return train(OneShard(blocks_of(frame, block)), FitOptions(**options))


def add_frame(model, frame):
    new_rows = read_new_rows(model, OneShard(blocks_of(frame)), ReadOptions(), Meter())
    return append(model, new_rows, Meter())


def predict_frame(model, frame, *interval):
    predictor = Predictor(model.model, ReadOptions(), Interval(*interval) if interval else None)
    result = predictor(*blocks_of(frame))
    return result if interval else result["predictions"]


def by_term(model):
    """Each term's coefficient and inference; of a model or of a reply."""
    report = getattr(model, "report", model)
    entries = zip(report["coefficients"], report["inference"]["coefficients"], strict=True)
    figures = ({"coefficient": coefficient, **inference} for coefficient, inference in entries)
    return dict(zip(report["terms"], figures, strict=True))


def parameters(model):
    """The intercept, then the coefficients; of a model or of a reply."""
    report = getattr(model, "report", model)
    return np.array([report["intercept"], *report["coefficients"]])


def codes(model):
    return [warning["code"] for warning in getattr(model, "report", model)["warnings"]]


def problem(seed, rows=60, features=3, noise=1.0):
    """Correlated features of mixed sizes and offsets, and a noisy linear target."""
    random = np.random.default_rng(seed)
    base = random.normal(size=(rows, features)) + 0.5 * random.normal(size=(rows, 1))
    y = base @ random.normal(size=features) * 2 + 3 + noise * random.normal(size=rows)
    return base * random.uniform(0.3, 3, features) + random.normal(size=features), y


def without_bias(metrics):
    """The metrics of /evaluate that a fit reports too."""
    return {name: value for name, value in metrics.items() if name != "bias"}
