"""Unpenalised logistic and Poisson regressions with glum."""

import io

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request
from glum import GeneralizedLinearRegressor

FAMILIES = {"logistic": "binomial", "poisson": "poisson"}
app = FastAPI()
loaded = {}


def arrays(frame):
    y = frame.pop("y").to_numpy(float)
    return np.ascontiguousarray(frame.to_numpy()), y


def parameters(x, y, loss):
    # Its line search can fail to reach a tighter tolerance, and then runs all 100 iterations.
    model = GeneralizedLinearRegressor(family=FAMILIES[loss], alpha=0, gradient_tol=1e-6).fit(x, y)
    return [model.intercept_, *model.coef_]


@app.get("/healthz")
async def health():
    return {}


@app.post("/fit")
async def fit(request: Request, loss: str):
    frame = pd.read_csv(io.BytesIO(await request.body()), engine="pyarrow")
    return parameters(*arrays(frame), loss)


@app.post("/load")
async def load(request: Request):
    loaded["arrays"] = arrays(pd.read_parquet(io.BytesIO(await request.body())))


@app.post("/train")
async def train(request: Request):
    return parameters(*loaded["arrays"], (await request.json())["loss"])
