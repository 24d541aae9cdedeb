"""The script that a user would write: script.py fit|predict FILE.csv MODEL.joblib"""

import json
import sys

import joblib
import pandas as pd
from sklearn.linear_model import LinearRegression

action, file, saved = sys.argv[1:]
frame = pd.read_csv(file, engine="pyarrow")
if action == "fit":
    y = frame.pop("y").to_numpy()
    x = frame.to_numpy()
    model = LinearRegression().fit(x, y)
    joblib.dump(model, saved)
    mse = ((model.predict(x) - y) ** 2).mean()
    train = {"mse": mse, "r2": 1 - mse / y.var()}
    print(json.dumps({"coefficients": model.coef_.tolist(), "metrics": {"train": train}}))
else:
    print(json.dumps(joblib.load(saved).predict(frame.to_numpy()).tolist()))
