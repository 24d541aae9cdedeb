"""CatBoost on its defaults. The rows are read beforehand, so that only its training is timed."""

import io

import pandas as pd
from catboost import CatBoostRegressor
from fastapi import FastAPI, Request

app = FastAPI()
held = {}


async def frame_of(request):
    return pd.read_csv(io.BytesIO(await request.body()), keep_default_na=False)


@app.get("/healthz")
async def health():
    return {}


@app.post("/load")
async def load(request: Request, target: str):
    held["x"] = await frame_of(request)
    held["y"] = held["x"].pop(target)


@app.post("/train")
async def train():
    categories = list(held["x"].select_dtypes(exclude="number"))
    model = CatBoostRegressor(verbose=False, allow_writing_files=False, cat_features=categories)
    held["model"] = model.fit(held["x"], held["y"])


@app.post("/predict")
async def predict(request: Request):
    rows = (await frame_of(request))[held["x"].columns]
    return {"predictions": held["model"].predict(rows).tolist()}
