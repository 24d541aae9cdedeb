"""Every case, as data. The part of a name before the slash is its group."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from benchmarks.accuracy import made_up_table, public_tables
from benchmarks.comparison import compare
from benchmarks.data import Shape
from benchmarks.measures import loaded, started, streamed, timed
from benchmarks.sides.catboost import CatBoost
from benchmarks.sides.dask_ml import DaskML
from benchmarks.sides.fastapi import ArraysApp, Expert, Script, TablesApp
from benchmarks.sides.fitline import Fitline, Library, NumericRow, OneWorker, TwoWorkers
from benchmarks.sides.fixest import Fixest
from benchmarks.sides.glum import Glum
from benchmarks.sides.h2o import H2O
from benchmarks.sides.libraries import ScikitLearn, Textbook
from benchmarks.sides.mlserver import MLServer
from benchmarks.sides.ridge import Cholesky
from benchmarks.sides.side import Side
from benchmarks.soak import soak


@dataclass(frozen=True)
class Case:
    name: str
    work: str  # The method of both adapters that prepares the trial.
    form: str
    shape: Shape
    rival: type[Side]
    targets: dict[str, float] = field(default_factory=dict)  # The least ratio, by figure.
    options: dict = field(default_factory=dict)
    ceilings: dict[str, float] = field(default_factory=dict)  # fitline's most, by figure.
    ours: type[Side] = Fitline
    measure: Callable = timed
    procedure: Callable = compare
    tolerance: float = 1e-8
    fresh: bool = False  # Memory is measured, so the servers must have done nothing else.


def faster(times):
    return {"time": times}


def busier(times):
    return {"throughput": times, "p99": 1}


SMALL, MEDIUM, LARGE = Shape(1000, 4), Shape(100_000, 20), Shape(1_000_000, 20)
ROW, BATCH = Shape(1, 20), Shape(10_000, 20)
PANEL = Shape(1_000_000, 5, levels=200, users=100_000, exact=True)
FIXED_EFFECTS = {"formula": "y ~ x0 + x1 + x2 + x3 + x4 + zone + C(user)", "cluster": "user"}
# Rows of 20 features and a target that make a gigabyte.
GIGABYTE = {"csv": 2_520_000, "parquet": 6_200_000}
SHARDED = {
    group: Shape(round(size * GIGABYTE["parquet"]), 20, exact=True)
    for group, size in (("cluster", 0.2), ("huge", 2))
}

# fmt: off
CASES = [
    Case("fit/csv", "fit", "csv", Shape(126_000, 20), Expert, faster(1.3)),  # About 50 MB.
    Case("fit/csv-large", "fit", "csv", Shape(756_000, 20), Expert, faster(1.6)),  # 300 MB.
    Case("fit/json", "fit", "arrays", MEDIUM, Expert, faster(3.5)),
    Case("fit/json-small", "fit", "arrays", SMALL, Expert, faster(1)),
    Case("fit/redundant", "fit", "csv", Shape(300_000, 17, redundant=True), Expert, faster(1.2)),
    Case("fit/nested", "fit", "csv", Shape(100_000, 5, levels=300, regions=12), Expert, faster(2)),
    Case("fit/few-rows", "fit", "arrays", Shape(50, 1000), Expert, faster(1)),
    Case("fit/wide", "fit", "arrays", Shape(4000, 1000), Expert),
    Case("fit/categorical", "fit", "csv", Shape(100_000, 10, levels=40), Expert),
    Case("fit/dates", "fit", "csv", Shape(100_000, 10, dated=True), Expert),
    *(Case(f"fit/{form}", "fit", form, MEDIUM, Expert)
      for form in ("gzip", "jsonl", "parquet", "arrow")),
    *(Case(f"fit/{form}", "fit", form, MEDIUM, TablesApp)
      for form in ("records", "columns", "multipart")),
    Case("fit/xlsx", "fit", "xlsx", Shape(10_000, 10), TablesApp, faster(1)),
    Case("fit/polynomial", "fit", "arrays", Shape(100_000, 5), ArraysApp,
         options={"degree": 3, "interactions": True}),

    *(Case(f"h2o/{size}", "fit", "csv", Shape(rows, columns, exact=True), H2O, faster(2),
           tolerance=1e-6)
      for size, rows, columns in (("small", 1000, 3), ("medium", 10**5, 20), ("large", 10**6, 20))),

    Case("predict/row", "predict", "arrays", ROW, Expert, busier(2), measure=loaded),
    Case("predict/row-by-id", "predict", "arrays", ROW, ArraysApp, busier(3), measure=loaded),
    Case("predict/row-by-alias", "predict", "arrays", ROW, ArraysApp, busier(3), {"name": "named"},
         measure=loaded),
    Case("predict/row-categorical", "serve_row", "records", replace(ROW, levels=40), NumericRow,
         {"throughput": 0.5}, measure=loaded),
    Case("predict/row-auto", "serve_row", "records", replace(ROW, curved=True), NumericRow,
         {"throughput": 0.5}, {"formula": "auto"}, measure=loaded),
    Case("predict/json", "predict", "arrays", BATCH, Expert, faster(2)),
    Case("predict/json-mlserver", "predict", "arrays", BATCH, MLServer, faster(2)),
    Case("predict/v2-mlserver", "infer", "arrays", BATCH, MLServer),
    Case("predict/records", "predict", "records", BATCH, TablesApp),
    Case("predict/csv", "predict", "csv", MEDIUM, Expert),
    Case("predict/csv-to-csv", "predict_table", "csv", BATCH, TablesApp),

    Case("train/default", "train", "arrays", LARGE, Cholesky, faster(2), ours=Library),
    Case("train/gd", "descend", "arrays", LARGE, Textbook, faster(200),
         {"learning_rate": 0.01, "num_iterations": 1000}, ours=Library, tolerance=1e-9),
    # fitline standardises within each fold, and ElasticNetCV stops short of the optimum.
    Case("train/alpha-auto", "choose_alpha", "arrays", Shape(100_000, 50), ScikitLearn, faster(5),
         {"alpha": "auto", "l1_ratio": 0.5, "cv": 5, "shuffle": False}, ours=Library,
         tolerance=2e-2),

    *(Case(f"loss/{loss}-{name}", "train_glm", "arrays", replace(LARGE, loss=loss), rival,
           faster(2.5), {"loss": loss}, ours=Library, tolerance=1e-5)
      for loss in ("logistic", "poisson")
      for name, rival in (("sklearn", ScikitLearn), ("glum", Glum))),

    Case("auto/public-tables", "learn", "csv", Shape(0, 0, label="11 tables"), CatBoost, faster(10),
         procedure=public_tables),
    Case("auto/million", "train_curves", "arrays", replace(LARGE, curved=True), ScikitLearn,
         faster(1), {"formula": "auto"}, ours=Library, procedure=made_up_table),

    # pyfixest takes out the levels' means by iteration, to a tolerance of 1e-6.
    Case("panel/train", "train_panel", "frame", PANEL, Fixest, faster(3), FIXED_EFFECTS,
         ours=Library, tolerance=1e-6),
    Case("panel/csv", "fit_panel", "csv", PANEL, Fixest, options=FIXED_EFFECTS,
         ceilings={"peak memory": 1000}, measure=streamed, tolerance=1e-6, fresh=True),

    Case("model/evaluate", "evaluate", "csv", MEDIUM, Expert),
    Case("model/append", "append", "csv", MEDIUM, TablesApp),
    Case("model/plot-png", "plot", "predicted.png", SMALL, TablesApp),
    Case("model/plot-svg", "plot", "residuals.svg", SMALL, TablesApp),
    *(Case(f"model/export-{form}", "export", form, Shape(1000, 20), TablesApp)
      for form in ("json", "sql", "onnx")),

    Case("command/fit", "fit_command", "csv", MEDIUM, Script),
    Case("command/predict", "predict_command", "csv", BATCH, Script),

    Case("start/first-prediction", "first_prediction", "arrays", SMALL, ArraysApp,
         {"time": 1, "idle memory": 1}, measure=started, fresh=True),

    *(Case(f"{group}/{form}-{size}gb", "fit", form, Shape(round(size * rows), 20, exact=True),
           Expert, ceilings={"peak memory": 600}, measure=streamed, fresh=True)
      for group, size in (("stream", 0.2), ("huge", 2)) for form, rows in GIGABYTE.items()),
    *(Case(f"{group}/logistic-{size}gb", "fit_glm", "csv",
           Shape(round(size * GIGABYTE["csv"]), 20, loss="logistic", exact=True), Glum,
           options={"loss": "logistic"}, ceilings={"peak memory": 600}, measure=streamed,
           tolerance=1e-5, fresh=True)
      for group, size in (("stream", 0.4), ("huge", 2))),

    *(Case(f"{group}/two-workers", "fit_shards", "parquet", shape, OneWorker, ours=TwoWorkers)
      for group, shape in SHARDED.items()),
    *(Case(f"{group}/dask-ml-{solver}", "fit_shards", "parquet", shape, DaskML, faster(5),
           {"solver": solver}, ours=TwoWorkers, tolerance=tolerance)
      for group, shape in SHARDED.items()
      # ADMM, its default, stops at a relative residual of 1e-2. Newton's method is exact.
      for solver, tolerance in (("admm", 5e-2), ("newton", 1e-8))),

    Case("soak/mixed", "soak", "csv", LARGE, ScikitLearn, ceilings={"memory growth": 5},
         procedure=soak, fresh=True),
]
# fmt: on

# Those that need at most FastAPI, polars and scikit-learn.
LIGHT_RIVALS = (Expert, ArraysApp, NumericRow, Cholesky, ScikitLearn, Textbook)
