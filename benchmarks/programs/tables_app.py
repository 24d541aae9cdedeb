"""The app that a user would write for tables, with pandas' fastest reader for each format."""

import io
import uuid
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from fastapi import Depends, FastAPI, Request, Response
from matplotlib.figure import Figure
from pydantic import BaseModel
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression

app = FastAPI()
models = {}
read_csv = partial(pd.read_csv, engine="pyarrow")
READERS = {
    "text/csv": read_csv,
    "application/jsonl": partial(pd.read_json, lines=True, engine="pyarrow"),
    "application/vnd.apache.parquet": pd.read_parquet,
    "application/vnd.apache.arrow.file": pd.read_feather,
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": partial(
        pd.read_excel, engine="calamine"
    ),
}


class Options(BaseModel):
    target: str = "y"
    name: str | None = None
    model_id: str | None = None
    keep_rows: bool = False


class Document(Options):
    data: list[dict[str, Any]] | dict[str, list[Any]]


class Exported(BaseModel):
    features: list[str]
    intercept: float
    coefficients: list[float]


@dataclass
class Model:
    features: list[str]
    levels: dict[str, list[str]]
    linear: LinearRegression
    target: str = "y"
    rows: pd.DataFrame | None = None

    def terms(self, frame):
        if list(frame.columns) != self.features:
            frame = frame[self.features]
        if not self.levels and all(kind.kind == "f" for kind in frame.dtypes):
            return frame.to_numpy()
        columns = []
        for name, column in frame.items():
            if name in self.levels:
                codes = pd.Index(self.levels[name]).get_indexer(column)
                columns.append(codes[:, None] == np.arange(1, len(self.levels[name])))
            elif column.dtype.kind == "M":
                columns.append((column - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=365))
            else:
                columns.append(column)
        return np.column_stack(columns)

    def predict(self, frame):
        return self.linear.predict(self.terms(frame))


async def read(request: Request):
    media = request.headers["content-type"]
    if media == "application/json":
        document = Document.model_validate_json(await request.body())
        return pd.DataFrame(document.data), document
    options = Options(**request.query_params)
    if media.startswith("multipart/"):
        async with request.form() as form:
            return read_csv(form["file"].file), options
    packed = {"compression": "gzip"} if "content-encoding" in request.headers else {}
    return READERS[media](io.BytesIO(await request.body()), **packed), options


Rows = Annotated[tuple, Depends(read)]


def scores(predicted, y):
    errors = predicted - y
    mse = float(np.mean(errors**2))
    return {"mse": mse, "mae": float(np.abs(errors).mean()), "r2": 1 - mse / float(y.var())}


def store(model, name=None):
    model_id = name or uuid.uuid4().hex
    models[model_id] = model
    return model_id


def train(frame, options):
    features, y = frame.drop(columns=options.target), frame[options.target].to_numpy()
    levels = {name: sorted(text.unique()) for name, text in features.select_dtypes("str").items()}
    model = Model(list(features.columns), levels, LinearRegression(), options.target)
    model.rows = frame if options.keep_rows else None
    x = model.terms(features)
    linear = model.linear.fit(x, y)
    return {
        "model_id": store(model, options.name),
        "intercept": float(linear.intercept_),
        "coefficients": linear.coef_.tolist(),
        "metrics": {"train": scores(linear.predict(x), y)},
    }


@app.get("/healthz")
async def health():
    return {}


@app.post("/fit")
async def fit(rows: Rows) -> dict:
    return train(*rows)


@app.post("/models/{ref}/rows")
async def append(ref: str, rows: Rows) -> dict:
    frame, options = rows
    return train(pd.concat([models[ref].rows, frame], ignore_index=True), options)


@app.post("/predict")
async def predict(request: Request, rows: Rows) -> dict[str, list[float]]:
    frame, options = rows
    predictions = models[options.model_id].predict(frame)
    if request.headers.get("accept") == "text/csv":
        table = frame.assign(prediction=predictions)
        return Response(table.to_csv(index=False), media_type="text/csv")
    return {"predictions": predictions.tolist()}


@app.post("/models/{ref}/evaluate")
async def evaluate(ref: str, rows: Rows) -> dict:
    (frame, _), model = rows, models[ref]
    return {"metrics": scores(model.predict(frame), frame[model.target].to_numpy())}


@app.get("/models/{ref}/plots/{kind}.{suffix}")
async def plot(ref: str, kind: str, suffix: str):
    model = models[ref]
    sample = model.rows.sample(min(len(model.rows), 500))
    actual, predicted = sample[model.target], model.predict(sample)
    figure = Figure(figsize=(5.6, 3.85), dpi=160)  # As large as fitline's.
    axes = figure.subplots()
    if kind == "residuals":
        axes.scatter(predicted, actual - predicted, s=12, alpha=0.6)
        axes.axhline(0)
        axes.set(xlabel="predicted", ylabel="residual", title="Residuals")
    else:
        axes.scatter(actual, predicted, s=12, alpha=0.6)
        axes.axline((actual.mean(), actual.mean()), slope=1)
        axes.set(xlabel="actual", ylabel="predicted", title="Predicted against actual")
    figure.savefig(picture := io.BytesIO(), format=suffix)
    return Response(picture.getvalue())


@app.get("/models/{ref}/export.json")
async def export_json(ref: str) -> Exported:
    features, linear = models[ref].features, models[ref].linear
    return Exported(features=features, intercept=linear.intercept_, coefficients=linear.coef_)


@app.post("/models")
async def import_json(body: Exported) -> dict:
    linear = LinearRegression()
    linear.intercept_, linear.coef_ = body.intercept, np.array(body.coefficients)
    return {"model_id": store(Model(body.features, {}, linear))}


@app.get("/models/{ref}/export.sql")
async def export_sql(ref: str):
    features, linear = models[ref].features, models[ref].linear
    terms = [f'{slope} * "{name}"' for slope, name in zip(linear.coef_, features, strict=True)]
    return Response(" + ".join([str(linear.intercept_), *terms]))


@app.get("/models/{ref}/export.onnx")
async def export_onnx(ref: str):
    model = models[ref]
    return Response(to_onnx(model.linear, np.zeros((1, len(model.features)))).SerializeToString())
