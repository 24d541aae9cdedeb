"""A panel regression with pyfixest: two sets of fixed effects, and errors clustered by user."""

import io

import pandas as pd
import pyfixest
from fastapi import FastAPI, Request

app = FastAPI()
loaded = {}


def slopes_and_errors(frame):
    numbers = " + ".join(name for name in frame if name.startswith("x"))
    fit = pyfixest.feols(
        f"y ~ {numbers} | user + zone",
        frame,
        vcov={"CRV1": "user"},
        ssc=pyfixest.ssc(k_fixef="full"),  # Count every level, as statsmodels does.
        fixef_rm="none",
        copy_data=False,
        store_data=False,
        lean=True,
    )
    return [*fit.coef(), *fit.se()]


@app.get("/healthz")
async def health():
    return {}


@app.post("/fit")
async def fit(request: Request):
    return slopes_and_errors(pd.read_csv(io.BytesIO(await request.body()), engine="pyarrow"))


@app.post("/load")
async def load(request: Request):
    frame = pd.read_parquet(io.BytesIO(await request.body()))
    loaded["frame"] = frame.astype({"zone": "category"})


@app.post("/train")
async def train():
    return slopes_and_errors(loaded["frame"])
