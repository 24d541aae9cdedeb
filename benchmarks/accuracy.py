"""formula=auto beside gradient boosting. The answers cannot agree, so each side's is scored."""

import gzip
import json
import time
from statistics import median

import numpy as np
import polars as pl

from benchmarks import REFERENCE_DATA
from benchmarks.figures import Figure

FOLDS = 3


def public_tables(case, data, sides, smoke):
    """Row i is in fold i mod 3. A table's time is that of one fit, and its R² is pooled."""
    if REFERENCE_DATA is None:
        raise RuntimeError("Set FITLINE_TEST_DATA to the folder that has sets/index.json.")
    entries = json.loads((REFERENCE_DATA / "sets/index.json").read_text())
    if smoke:
        entries = sorted(entries, key=lambda entry: entry["seconds_a_fit"]["catboost"])[:1]
    _held_out(sides[0], entries[0])  # Warms the server.
    seconds, scores, coverages = [], [], []
    for entry in entries:
        ours, theirs = (_held_out(side, entry) for side in sides)
        seconds.append([ours["seconds"], theirs["seconds"]])
        scores.append([ours["r2"], theirs["r2"]])
        coverages.append(100 * ours["coverage"])
    ours, theirs = np.transpose(scores)
    lines = np.array([entry["r2"]["linear"] for entry in entries])
    return [
        Figure("time", *np.sum(seconds, axis=0).tolist(), case.targets["time"], series=seconds),
        Figure("mean R²", ours.mean(), theirs.mean(), floor=0.76, series=scores),
        Figure("most R² below rival", (theirs - ours).max(), ceiling=0.04),
        Figure("most R² below a line", (lines - ours).max(), ceiling=0.01),
        Figure("least 90% coverage", min(coverages), floor=87, series=coverages),
        Figure("most 90% coverage", max(coverages), ceiling=93),
    ]


def _held_out(side, entry):
    text = gzip.decompress((REFERENCE_DATA / "sets" / entry["file"]).read_bytes())
    header, *lines = text.splitlines()
    lines = np.array(lines, dtype=object)
    y = pl.read_csv(text, columns=[entry["target"]], infer_schema_length=None).to_numpy()[:, 0]
    found, seconds = (
        {name: np.full(len(y), np.nan) for name in ("predictions", "lower", "upper")},
        0,
    )
    for fold in range(FOLDS):
        scored = np.arange(len(y)) % FOLDS == fold
        files = (b"\n".join([header, *lines[rows]]) for rows in (~scored, scored))
        trial = side.learn(entry["target"], *files)
        taken, result = _timed(trial)
        seconds += taken / FOLDS
        reply = trial.answer(result)
        for name in found.keys() & reply.keys():
            found[name][scored] = reply[name]
    coverage = float(np.mean((found["lower"] <= y) & (y <= found["upper"])))
    return {"seconds": seconds, "r2": _r2(y, found["predictions"]), "coverage": coverage}


def made_up_table(case, data, sides, smoke):
    """Each side trains on the rows, and is scored on more of their kind."""
    trials = [getattr(side, case.work)(case, data) for side in sides]
    rounds = [[_timed(trial) for trial in trials] for _ in range(2 if smoke else 4)][1:]
    seconds = [[taken for taken, _ in turns] for turns in rounds]
    y = data.training["y"].to_numpy()
    scores = [_r2(y, trial.answer(turn[1])) for trial, turn in zip(trials, rounds[0], strict=True)]
    times = (median(each) for each in zip(*seconds, strict=True))
    return [Figure("time", *times, case.targets["time"], series=seconds), Figure("R²", *scores)]


def _timed(trial):
    time.sleep(0.1)  # The other side's threads spin for a while.
    began = time.perf_counter()
    result = trial.run()
    return time.perf_counter() - began, result


def _r2(y, predictions):
    return float(1 - np.mean(np.square(y - predictions)) / y.var())
