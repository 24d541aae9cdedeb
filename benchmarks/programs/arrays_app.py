"""The app that a user would write for JSON arrays."""

import uuid

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

app = FastAPI()
models = {}


class Fit(BaseModel):
    X: list[list[float]]
    y: list[float]
    degree: int = 1
    name: str | None = None


class Predict(BaseModel):
    model_id: str
    X: list[list[float]]


class Predictions(BaseModel):
    predictions: list[float]


@app.get("/healthz")
async def health():
    return {}


@app.post("/fit")
async def fit(body: Fit) -> dict:
    x, y = np.array(body.X), np.array(body.y)
    model = linear = LinearRegression()
    if body.degree > 1:
        model = make_pipeline(PolynomialFeatures(body.degree, include_bias=False), linear)
    mse = float(np.mean((model.fit(x, y).predict(x) - y) ** 2))
    model_id = body.name or uuid.uuid4().hex
    models[model_id] = model
    return {
        "model_id": model_id,
        "intercept": float(linear.intercept_),
        "coefficients": linear.coef_.tolist(),
        "metrics": {"train": {"mse": mse, "r2": 1 - mse / float(y.var())}},
    }


@app.post("/predict")
async def predict(body: Predict) -> Predictions:
    return Predictions(predictions=models[body.model_id].predict(np.array(body.X)).tolist())
