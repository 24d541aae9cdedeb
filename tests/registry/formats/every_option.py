"""Models that use every option, with what the release that stored them answered.

python -m tests.registry.formats.every_option writes them in the current format. Run it once for
each release of a new format. The folders of released formats must never change.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from fitline.record.upgrades import FORMAT_VERSION
from tests.servers import Server

NUMBERS = ["size", "age"]
MIXED = ["size", "zone", "age"]
OPTIONS = {
    "defaults": {},
    "features": {"features": NUMBERS},
    "categorical": {"features": ["size", "floor"], "categorical": ["floor"]},
    "weighted": {"features": MIXED, "weight_column": "weight"},
    "filled": {"features": MIXED, "missing": "mean"},
    "filled-products": {"features": MIXED, "missing": "mean", "degree": 3, "interactions": True},
    "complete": {"features": ["size"], "missing": "error"},
    "cubic": {"features": MIXED, "degree": 3},
    "squared-flag": {"features": ["size", "lift"], "degree": 2},
    "chosen-degree": {"features": NUMBERS, "degree": "auto"},
    "pairs": {"features": [*MIXED, "sold"], "interactions": True},
    "no-intercept": {"features": NUMBERS, "fit_intercept": False, "degree": 2},
    "no-intercept-levels": {"features": MIXED, "fit_intercept": False},
    "ridge": {"features": MIXED, "alpha": 0.1, "normalize": False},
    "lasso": {"features": MIXED, "alpha": "auto", "l1_ratio": 1},
    "elastic": {"features": MIXED, "alpha": 0.5, "l1_ratio": 0.5, "degree": 2},
    "textbook": {"features": NUMBERS, "optimizer": "gd", "num_iterations": 7, "init": "random"},
    "momentum": {"features": NUMBERS, "learning_rate": 0.1, "momentum": 0.5, "tolerance": 1e-3},
    "target-cost": {"features": NUMBERS, "learning_rate": 0.1, "target_cost": 2000},
    "held-out": {"features": MIXED, "test_size": 0.25, "cv": 3, "seed": 7, "confidence": 0.8},
    "unshuffled": {"features": NUMBERS, "test_size": 0.2, "cv": 2, "shuffle": False},
    "no-sample": {"features": NUMBERS, "keep_sample": False},
    "written": {"features": ["area", "visit", "viewed"], "decimal": ",", "day_first": True},
    "date-target": {"target": "sold", "features": NUMBERS},
}


def houses(seed, count):
    """A table with a column of every kind, some with missing values."""
    random = np.random.default_rng(seed)
    size, age = random.normal(90, 20, count).round(1), random.integers(0, 60, count)
    zone, lift = random.choice(["North", "south", "Évry"], count), random.integers(0, 2, count)
    days = [date(2024, 1, 1) + timedelta(day) for day in random.integers(0, 400, count).tolist()]
    price = size**2 / 40 - age + 30 * (zone == "south") + 9 * lift + random.normal(0, 4, count)
    return {
        "size": size.tolist(),
        "zone": [None if row % 11 == 3 else level for row, level in enumerate(zone.tolist())],
        "age": [None if row % 13 == 5 else years for row, years in enumerate(age.tolist())],
        "lift": lift.tolist(),
        "floor": random.integers(1, 4, count).tolist(),
        "sold": [day.isoformat() for day in days],
        "visit": [f"{day:%d/%m/%Y}" for day in reversed(days)],
        "viewed": [f"{hour}:30" for hour in random.integers(10, 20, count).tolist()],
        "area": [f"{area:.1f} m2".replace(".", ",") for area in random.uniform(9, 99, count)],
        "weight": random.uniform(0.5, 2, count).round(2).tolist(),
        "price": price.round(2).tolist(),
    }


def answers(server, name, rows):
    reply = server.http.get(f"/models/{name}").json()
    interval = 0.9 if reply["inference"] else None
    export = server.http.get(f"/models/{name}/export.json").json()
    predicted = server.predict(name, data=rows["predicted"], interval=interval)
    evaluated = server.http.post(f"/models/{name}/evaluate", json={"data": rows["appended"]})
    grown = server.http.post(f"/models/{name}/rows", json={"data": rows["appended"]})
    return {
        "reply": reply,
        "export": export,
        "interval": interval,
        "predicted": predicted,
        "evaluated": evaluated.raise_for_status().json(),
        "appended": grown.raise_for_status().json(),
    }


def write(folder):
    rows = {"fitted": houses(0, 48), "predicted": houses(1, 8), "appended": houses(2, 12)}
    with tempfile.TemporaryDirectory() as scratch, Server(f"sqlite:///{scratch}/db") as server:
        for name, options in OPTIONS.items():
            server.fit(data=rows["fitted"], name=name, **({"target": "price"} | options))
        with closing(sqlite3.connect(f"{scratch}/db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy"])
        models = {name: answers(server, name, rows) for name in OPTIONS}
        files = {
            "every-option.db.gz": Path(scratch, "copy").read_bytes(),
            "every-option.json.gz": json.dumps({"rows": rows, "models": models}).encode(),
        }
    for name, content in files.items():
        (folder / name).write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    write(Path(__file__).with_name(str(FORMAT_VERSION)))
