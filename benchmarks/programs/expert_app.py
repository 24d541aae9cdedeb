"""The app that an expert would write: native parsers, and the normal equations by Cholesky."""

import uuid
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json
from sklearn.linear_model import Ridge

app = FastAPI()
models = {}
READERS = {
    "text/csv": partial(pl.read_csv, try_parse_dates=True),  # It unpacks gzip too.
    "application/jsonl": pl.read_ndjson,
    "application/vnd.apache.parquet": pl.read_parquet,
    "application/vnd.apache.arrow.file": pl.read_ipc,
}


class Fit(BaseModel):
    X: list[list[float]]
    y: list[float]
    name: str | None = None


class Predict(BaseModel):
    model_id: str
    X: list[list[float]]


@dataclass
class Model:
    ridge: Ridge
    levels: dict[str, pl.Enum]


def terms(features, levels):
    """The numbers and dates, and then a column for each level but a category's first."""
    years = pl.col(pl.Datetime).dt.epoch("s") / 31_536_000 - 50
    numbers = features.drop(levels).with_columns(years).to_numpy()
    if not levels:
        return numbers
    blocks = [numbers]
    for name, kind in levels.items():
        codes = features[name].cast(kind).to_physical().to_numpy()
        blocks.append(codes[:, None] == np.arange(1, len(kind.categories)))
    return np.hstack(blocks)


def scores(predicted, y):
    errors = predicted - y
    mse = float(errors @ errors) / len(y)
    return {"mse": mse, "mae": float(np.abs(errors).mean()), "r2": 1 - mse / float(y.var())}


def reply(content):
    return Response(to_json(content), media_type="application/json")


def is_json(request):
    return request.headers["content-type"] == "application/json"


async def read_table(request):
    return READERS[request.headers["content-type"]](await request.body())


@app.get("/healthz")
async def health():
    return {}


@app.post("/fit")
async def fit(request: Request):
    if is_json(request):
        body = Fit.model_validate_json(await request.body())
        x, y, name, levels = np.array(body.X), np.array(body.y), body.name, {}
    else:
        features, name = await read_table(request), request.query_params.get("name")
        y = features.drop_in_place(request.query_params["target"]).to_numpy()
        texts = features.select(pl.col(pl.String))
        levels = {text.name: pl.Enum(text.unique().sort()) for text in texts}
        x = terms(features, levels)
    ridge = Ridge(alpha=1e-9, solver="cholesky").fit(x, y)
    model_id = name or uuid.uuid4().hex
    models[model_id] = Model(ridge, levels)
    return reply(
        {
            "model_id": model_id,
            "intercept": float(ridge.intercept_),
            "coefficients": ridge.coef_.tolist(),
            "metrics": {"train": scores(ridge.predict(x), y)},
        }
    )


@app.post("/predict")
async def predict(request: Request):
    if is_json(request):
        body = Predict.model_validate_json(await request.body())
        model, x = models[body.model_id], np.array(body.X)
    else:
        model = models[request.query_params["model_id"]]
        x = terms(await read_table(request), model.levels)
    return reply({"predictions": model.ridge.predict(x).tolist()})


@app.post("/models/{ref}/evaluate")
async def evaluate(ref: str, request: Request):
    model, features = models[ref], await read_table(request)
    y = features.drop_in_place("y").to_numpy()
    return reply({"metrics": scores(model.ridge.predict(terms(features, model.levels)), y)})
